"""The call of a database function, as the search that the function runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cachelint.families.facts import Facts
from cachelint.families.vectors.facts import (
    PRINCIPALS,
    RESOURCE,
    SESSION_VALUE,
    VectorFunction,
    VectorScope,
    VectorUse,
)
from cachelint.families.vectors.held import NOT_PASSED
from cachelint.families.vectors.identities import kind_of
from cachelint.words import Vocabulary


def as_search(function: VectorFunction, use: VectorUse, facts: Facts) -> VectorUse:
    vocabulary = facts.principals.vocabulary(facts.config)
    scopes = [
        _as_applied(function, scope, vocabulary) if scope.role == "filter" and scope.field else scope
        for scope in use.scopes
    ]
    scopes += list(_left_out(function, use, scopes, vocabulary))
    if (column := _column_of(function, SESSION_VALUE)) and (kind := kind_of(vocabulary, column)):
        scopes.append(VectorScope("filter", kind, column, function.span, field=column, origin="ambient"))
    is_open = use.bypasses_security or function.runs_as_owner
    return replace(use, index=function.table, scopes=tuple(scopes), function="", bypasses_security=is_open)


def _as_applied(function: VectorFunction, argument: VectorScope, vocabulary: Vocabulary) -> VectorScope:
    """An argument counts as the column that the function compares it with."""
    by_position = {str(position): name for position, name in enumerate(function.parameters)}
    parameter = by_position.get(argument.field, argument.field)
    if (column := _column_of(function, parameter)) is not None:
        kind = argument.kind if argument.kind in PRINCIPALS else kind_of(vocabulary, column) or argument.kind
        return replace(argument, field=column, kind=kind)
    is_declared = parameter in function.parameters
    if is_declared and argument.kind == RESOURCE and not argument.note:
        return replace(argument, role="ignored", given="")
    if (is_declared or argument.kind) and not _is_in_mapping(function, argument):
        return replace(argument, note=f"is passed to `{function.name}`, which does not filter on it")
    return argument


def _left_out(
    function: VectorFunction, use: VectorUse, scopes: Sequence[VectorScope], vocabulary: Vocabulary
) -> Iterator[VectorScope]:
    """The owners that default to NULL, where the call passes no owner at all."""
    given = (scope for scope in scopes if scope.role == "filter")
    if any(scope.is_whole_filter or scope.kind in PRINCIPALS for scope in given):
        return
    for parameter in function.optional:
        column = _column_of(function, parameter) or ""
        if (kind := kind_of(vocabulary, column)) in PRINCIPALS:
            yield VectorScope("filter", kind, parameter, use.place.span, NOT_PASSED, field=column)


def _column_of(function: VectorFunction, variable: str) -> str | None:
    return {each: column for column, each in function.conditions}.get(variable)


def _is_in_mapping(function: VectorFunction, argument: VectorScope) -> bool:
    """An entry of a mapping that the function matches a JSON column against."""
    matches_mapping = any(not column for column, _ in function.conditions)
    return matches_mapping and argument.field not in function.parameters

"""pgvector through SQLAlchemy or Django: a condition on the principal's column, before the ranking."""

import ast
from collections.abc import Iterator, Sequence

from cachelint.findings import Span
from cachelint.fixes.draft import Draft
from cachelint.fixes.identities import Identities, Identity
from cachelint.fixes.plan import Retype, Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import editable, module_of, place, source
from cachelint.fixes.source.paths import meaning_of
from cachelint.fixes.source.syntax import function_of, is_within, last_name, start, statement_of
from cachelint.flow.values import Attr, walk
from cachelint.words import words

_DISTANCES = frozenset({"distance", "product"})
_RELATIONS = frozenset({"ForeignKey", "OneToOneField"})


def ranking_at(draft: Draft, node: ast.AST) -> tuple[ast.Call, ast.Call] | None:
    """The distance that a query is ordered by, and its `order_by`."""
    function = function_of(node)
    calls = [each for each in ast.walk(function) if isinstance(each, ast.Call)] if function else []
    distances = [each for each in calls if _is_distance(each)]
    for distance in [each for each in distances if is_within(each, node)] or distances:
        for order in sorted((each for each in calls if last_name(each) == "order_by"), key=start):
            if any(part.node is distance for value in draft.trace.values(order) for part in walk(value)):
                return distance, order
    return None


def add_condition(
    draft: Draft,
    identities: Identities,
    ranking: tuple[ast.Call, ast.Call],
    kinds: Sequence[str],
    nouns: Sequence[str],
) -> Identity:
    distance, order = ranking
    is_django = last_name(distance)[0].isupper()
    columns = [
        (kinds.index(kind), meaning_of([column]).noun not in nouns, number, model, column, kind)
        for number, model in enumerate(_models(draft, distance, order, is_django))
        for column in _columns(draft, model, is_django)
        if (kind := draft.trace.vocabulary.kind(column)) in kinds and kind
    ]
    doubts = []
    for *_, model, column, kind in sorted(columns, key=lambda each: (each[1], each[0], each[2])):
        try:
            identity = identities.for_column(kind, column, order)
        except Unsure as doubt:
            doubts.append(doubt)
            continue
        _add(draft, order, None if is_django else model, column, identity)
        return identity
    advice = f"Give the table a column for the {kinds[0]}, fill it, and filter on it."
    raise (
        doubts[0]
        if doubts
        else Unsure(f"the table that is searched at {place(order)} has no {kinds[0]}'s column", advice)
    )


def add_condition_on(draft: Draft, ranking: tuple[ast.Call, ast.Call], identity: Identity) -> None:
    """On the column that has the identity's own name, if there is one."""
    distance, order = ranking
    is_django = last_name(distance)[0].isupper()
    for model in _models(draft, distance, order, is_django):
        if identity.code in _columns(draft, model, is_django):
            _add(draft, order, None if is_django else model, identity.code, identity)
            return


def _add(draft: Draft, order: ast.Call, model: ast.expr | None, column: str, identity: Identity) -> None:
    """Django's conditions name no model."""
    assert isinstance(order.func, ast.Attribute)
    draft.use([identity])
    draft.doubts.append(f"Searches will find only the rows whose `{column}` is `{identity.code}`.")
    method = (
        "where" if "where" in module_of(order).named or "filter" not in module_of(order).named else "filter"
    )
    step = (
        f".filter({column}={identity.code})"
        if model is None
        else f".{method}({source(model)}.{column} == {identity.code})"
    )
    draft.changes.append(_before(order.func, step))


def _is_distance(call: ast.Call) -> bool:
    said = words(last_name(call))
    return len(said) > 1 and said[-1] in _DISTANCES


def _models(draft: Draft, distance: ast.Call, order: ast.Call, is_django: bool) -> list[ast.expr]:
    """The table that is ranked, then those that the query joins to it."""
    parts = [part for value in draft.trace.values(order.func) for part in walk(value)]
    if is_django:
        managers = (each.node for each in parts if isinstance(each, Attr) and each.name == "objects")
        return [each.value for each in managers if isinstance(each, ast.Attribute)][:1]
    ranked = getattr(getattr(distance.func, "value", None), "value", None)
    joins = (
        each.node for each in parts if isinstance(each.node, ast.Call) and last_name(each.node) == "join"
    )
    joined = [
        each.args[0]
        for each in joins
        if isinstance(each, ast.Call) and each.args and is_within(each, function_of(order))
    ]
    return [each for each in (ranked, *joined) if isinstance(each, ast.expr)]


def _columns(draft: Draft, model: ast.expr, is_django: bool) -> Iterator[str]:
    for statement in (each for cls in draft.trace.classes(model) for each in cls.body):
        for target in getattr(statement, "targets", None) or [getattr(statement, "target", statement)]:
            name = scopes.bound_name(target) or ""
            if is_django and last_name(getattr(statement, "value", None)) in _RELATIONS:
                yield f"{name}_id"
            elif meaning_of([name]).form and not name.startswith("_"):
                yield name


def _before(method: ast.Attribute, step: str) -> Retype:
    """As a statement or a line of its own, where the query is built in that way."""
    module, span, statement = module_of(method), editable(method), statement_of(method)
    line, name = module.lines[statement.lineno - 1], getattr(method.value, "id", None)
    if line.lstrip().startswith(f"{name} = {name}.{method.attr}("):
        margin = line[: statement.col_offset]
        return Retype(Span(span.path, *(statement.lineno, 1) * 2), f"{margin}{name} = {name}{step}\n")
    column = span.end_column - len(method.attr) - 1
    margin = module.lines[span.end_line - 1][: column - 1]
    return Retype(
        Span(span.path, *(span.end_line, column) * 2), step if margin.strip() else f"{step}\n{margin}"
    )

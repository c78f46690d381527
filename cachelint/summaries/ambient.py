"""State that any code can reach and that differs from request to request."""

import re
from dataclasses import dataclass
from typing import Literal

from cachelint import words
from cachelint.flow.values import Call, External, Named, Value, plain
from cachelint.models import Models, is_under, section
from cachelint.summaries.dependency import Dependencies, Dependency, extended
from cachelint.summaries.evaluator import Evaluator

_VARIABLE_TYPES = ("contextvars.ContextVar", "threading.local", "werkzeug.local", "asgiref.local")


@section("context")
@dataclass(frozen=True)
class ContextModel:
    """Objects and functions through which any code can reach the present request's principal."""

    imports: tuple[str, ...]
    kind: Literal["tenant", "user", "session", "credential", "request", "holder"]
    """A holder, such as `flask.g`, is nothing in itself, and its attributes go by their names."""


def of_library(evaluator: Evaluator, models: Models, external: External) -> Dependencies:
    dotted = external.dotted
    for prefix, kind in models.derived(of_library, lambda: _prefixes(models)):
        if dotted.startswith(prefix) and is_under(dotted, (prefix,)):
            found: Dependencies = (_root(prefix.rpartition(".")[2], external, kind),)
            for name in dotted[len(prefix) :].split(".")[1:]:
                found = extended(found, name, external)
            return found
    return by_name(evaluator, dotted.rpartition(".")[2], external)


def of_variable(evaluator: Evaluator, variable: Named) -> Dependencies:
    """For a module's or a class's variable. A context variable is also known by what is put in it."""
    made = plain(variable.value) if variable.scope == "field" else variable.value
    if not (isinstance(made, Call) and is_under(evaluator.origin(made.func), _VARIABLE_TYPES)):
        return by_name(evaluator, variable.name, variable) if variable.scope != "field" else ()
    names = [re.sub("(?i)_(context)?_?var$", "", variable.name)]
    if made.args and isinstance(title := evaluator.constant(made.args[0]), str):
        names.append(title)
    setter = re.compile(rf"\b{re.escape(variable.name)}\.set\(([\w.]+)\)")
    path = variable.frame.path
    if not any(map(evaluator.vocabulary.kind, names)):
        for writer in evaluator.codebase.definitions_matching(path, setter):
            names += setter.findall(evaluator.codebase.text(path, writer))
    # An owner kept in a context variable is a lock's or a task's far more often than a request's.
    return (_root(variable.name, variable, *(name for name in names if "owner" not in words.words(name))),)


def by_name(evaluator: Evaluator, name: str, value: Value, is_getter: bool = False) -> Dependencies:
    """`current_user` and a library's `get_org()`, where nothing can be seen behind them."""
    if is_getter and words.is_ambient(name) and words.words(name)[-1] == "request":
        return (_root(name, value, "request"),)
    kind = evaluator.vocabulary.kind(name) if name.islower() else None
    is_suspect = kind and (words.is_ambient(name) or (is_getter and kind in words.PRINCIPALS))
    return (_root(name, value),) if is_suspect else ()


def _root(name: str, value: Value, *aliases: str) -> Dependency:
    return Dependency("context", (name,), value, aliases=frozenset((1, alias) for alias in aliases))


def _prefixes(models: Models) -> list[tuple[str, str]]:
    return [(prefix, model.kind) for model in models.of(ContextModel) for prefix in model.imports]

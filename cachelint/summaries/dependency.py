"""One thing that a value depends on, as an access path. It says nothing of what that thing means."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from cachelint.flow.values import Value

Source = Literal[
    "parameter", "instance", "context", "computed", "database", "model", "check", "handler", "gap"
]
"""Where a path starts.

parameter, instance  An argument of the traced function, or its `self`.
context              State that belongs to the present request, such as a context variable.
computed             A value that stands for itself, since the key holds it or a caller spelled it out.
database, model      A query's table, and a model's output.
check, handler       A framework's permission check, and whatever a middleware passes the request on to.
gap                  Something that could not be followed, and so may depend on anything.
"""
RESULT = 0
"""The position of an alias that was given to something computed from the path."""
_LONGEST_PATH = 6
_ONE_IS_ENOUGH = frozenset({"database", "model", "gap"})


class Dependency(NamedTuple):
    source: Source
    path: tuple[str, ...]
    value: Value
    """Where it enters."""
    root: Value | None = None
    """The parameter that the path starts at."""
    aliases: frozenset[tuple[int, str]] = frozenset()
    """Other names that the code gives to the first so many steps: variables, keywords, columns and types."""
    direct: bool = True
    """The value is this, give or take a conversion, and not something computed from it."""
    tested: bool = False
    """Only whether it is there makes a difference."""
    called: bool = False
    """It is a function that was passed in."""
    covered: bool = False
    """The key holds it."""


Dependencies = tuple[Dependency, ...]


def derived(found: Iterable[Dependency]) -> Dependencies:
    return tuple([Dependency(*each[:5], False, *each[6:]) if each.direct else each for each in found])


def aliased(found: Dependencies, name: str) -> Dependencies:
    """A name for a result says something of its input only where there is no other, as in `auth(request)`."""
    has_one_root = len({each.path[0] for each in found}) == 1
    return tuple(
        each._replace(aliases=each.aliases | {(len(each.path) if each.direct else RESULT, name)})
        if each.direct or has_one_root
        else each
        for each in found
    )


def extended(found: Dependencies, name: str, value: Value) -> Dependencies:
    """The dependencies of `x.name`, from those of `x`."""
    return tuple(
        each._replace(path=(*each.path, name), value=value)
        if each.direct and len(each.path) < _LONGEST_PATH
        else each._replace(direct=False)
        for each in found
    )


def merged(found: Iterable[Dependency]) -> Dependencies:
    distinct: dict[object, Dependency] = {}
    for each in found:
        key = each.source if each.source in _ONE_IS_ENOUGH else (*each[:2], *each[5:])
        known = distinct.setdefault(key, each)
        if known is not each and not each.aliases <= known.aliases:
            distinct[key] = known._replace(aliases=known.aliases | each.aliases)
    return tuple(distinct.values())

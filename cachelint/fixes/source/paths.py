"""Access paths: expressions that only look something up, and so can be repeated, as `a.b["c"]`."""

import ast
import functools
from collections.abc import Sequence
from typing import NamedTuple

from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import source
from cachelint.fixes.source.syntax import last_name, text_of
from cachelint.words import is_ambient, words

_MOST_ALIASES = 6
_FORMS = {
    **dict.fromkeys(("id", "pk", "sub"), "id"),
    **{word: word for word in "uuid guid slug email name schema subdomain domain key code hash".split()},
}
_SPELLED_OUT = {
    **dict.fromkeys(("organization", "organisation"), ("org",)),
    **dict.fromkeys(("principal", "caller", "actor", "viewer", "requester"), ("user",)),
    **{f"{noun}id": (noun, "id") for noun in ("user", "tenant", "org", "session")},
    "uid": ("user", "id"),
    "username": ("user", "name"),
}
_FILLERS = frozenset("self cls current get var ctx context contextvar obj str".split())


class Path(NamedTuple):
    root: ast.Name
    names: tuple[str, ...]
    """The root's, then each attribute's or item's."""
    may_miss: bool = False
    """It goes through a `.get("name")`, which gives None for what is not there."""
    is_dotted: bool = True
    """It is made of attributes alone."""


class Meaning(NamedTuple):
    """What a path's names say: `self.org_id` and `organization.pk` say the same."""

    owner: tuple[str, ...]
    """Such as ("request", "user")."""
    form: str
    """Such as "id" or "slug"; empty if the names do not say, as for an object."""

    @property
    def noun(self) -> str:
        return self.owner[-1] if self.owner else ""


def path_of(node: ast.AST | None) -> Path | None:
    if isinstance(node, ast.Name):
        return Path(node, (node.id,))
    if isinstance(node, ast.Attribute):
        return _extended(node.value, node.attr)
    found = None
    if isinstance(node, ast.Subscript):
        found = _extended(node.value, text_of(node.slice))
    elif isinstance(node, ast.Call) and not node.keywords:
        name = last_name(node)
        if name == "get" and isinstance(node.func, ast.Attribute) and len(node.args) == 1:
            found = _extended(node.func.value, text_of(node.args[0]))
            found = found and found._replace(may_miss=True)
        elif name == "get" and isinstance(node.func, ast.Attribute) and not node.args:
            found = path_of(node.func.value)
        elif not node.args and (is_ambient(name) or name.startswith("get_")):
            found = path_of(node.func)
    return found and found._replace(is_dotted=False)


def _extended(base: ast.expr, name: str | None) -> Path | None:
    inner = path_of(base)
    return inner._replace(names=(*inner.names, name)) if inner and name else None


def unaliased(path: Path) -> Path:
    """`request.user.id`, for `user.id` after `user = request.user`."""
    for _ in range(_MOST_ALIASES):
        value = None if scopes.is_global(path.root) else scopes.only_value(path.root)
        inner = path_of(value and unconverted(value))
        if inner is None:
            break
        names = (*inner.names, *path.names[1:])
        path = Path(inner.root, names, path.may_miss or inner.may_miss, path.is_dotted and inner.is_dotted)
    return path


def unconverted(node: ast.expr) -> ast.expr:
    """`x`, for `str(x)`: the key builder takes them to be the same."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "str" and len(node.args) == 1:
        return node.args[0]
    return node


def normalisation(name: ast.Name) -> str:
    """`.lower()`, for a parameter after `name = name.lower()`."""
    for value in filter(None, map(scopes.assigned_value, scopes.bindings(name.id, name))):
        inner = value
        while isinstance(inner, ast.Call) and isinstance(inner.func, ast.Attribute) and not inner.args:
            inner = inner.func.value
        if inner is not value and getattr(inner, "id", "") == name.id:
            return source(value).removeprefix(name.id)
    return ""


def reshapings(name: ast.Name) -> set[str]:
    """What a variable is cut or padded to, as in `name = f"t-{name}"`."""
    values = filter(None, map(scopes.assigned_value, scopes.bindings(name.id, name)))
    texts = (each for each in values if isinstance(each, (ast.JoinedStr, ast.BinOp, ast.Subscript)))
    return {source(t) for t in texts if any(getattr(each, "id", "") == name.id for each in ast.walk(t))}


def meaning_of(names: Sequence[str]) -> Meaning:
    return _meaning(tuple(names))


@functools.lru_cache(maxsize=4096)
def _meaning(names: tuple[str, ...]) -> Meaning:
    said = [each for name in names for word in words(name) for each in _SPELLED_OUT.get(word, (word,))]
    said = [word for word in said if word not in _FILLERS]
    form = ""
    while said and said[-1] in _FORMS:
        form = _FORMS[said.pop()]
    owner = [word for word, following in zip(said, [*said[1:], ""], strict=False) if word != following]
    return Meaning(tuple(owner), form)

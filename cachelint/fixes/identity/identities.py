"""The identities that one expression holds: itself, or fields that its type is known to have."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from cachelint.fixes.identity import presence
from cachelint.fixes.identity.naming import Meaning, meaning_of
from cachelint.fixes.identity.scalars import SCALARS, is_scalar, is_scalar_type
from cachelint.fixes.source import declarations, scopes
from cachelint.fixes.source.chains import Chain, parameter_of, type_names, unaliased
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import module_of, source
from cachelint.fixes.source.syntax import function_of, last_name
from cachelint.principals.words import PRINCIPALS

_DJANGO = re.compile(r"\bdjango\b|\brest_framework\b|\.objects\.|\.filter\(\w+__\w+=")


class Identity(NamedTuple):
    code: str
    """Empty for an object whose id is not known."""
    meaning: Meaning
    chain: Chain
    """Without local aliases, so that two spellings of one identity have the same names."""
    node: ast.AST
    """Where the function mentions it, or the object that it is read from."""
    path: tuple[str, ...] = ()
    """What is read from `node`, where the function does not mention the identity itself."""
    is_nullable: bool = False

    def field(self, name: str, meaning: Meaning) -> "Identity":
        chain = self.chain._replace(names=(*self.chain.names, name))
        return self._replace(code=f"{source(self.node)}.{name}", meaning=meaning, chain=chain, path=(name,))


def identities_in(code: Code, node: ast.AST, chain: Chain) -> Iterator[Identity]:
    whole = unaliased(chain)
    types = type_names(declarations.annotation_of(code, node))
    meaning = _meaning(code, chain, whole)
    cls = declarations.class_held_by(code, node)
    if meaning is None and cls is None:
        return
    is_nullable = "None" in types or presence.may_be_none(code, whole)
    types -= {"None"}
    if meaning and (
        is_scalar_type(types) if types else meaning.form or _is_claim(node, whole) or is_scalar(code, node)
    ):
        yield Identity(source(node), meaning, whole, node, (), is_nullable)
        return
    if cls is not None and meaning is None and isinstance(node, ast.Call):
        return
    holder = Identity("", meaning or Meaning(PRINCIPALS[0], "", ""), whole, node, (), is_nullable)
    name = cls.name if cls and not meaning and node is chain.root else chain.names[-1]
    fields = list(_fields(code, holder, cls, (*chain.names[:-1], name))) if cls else []
    yield from fields
    if meaning and meaning.kind in PRINCIPALS and not any(f.meaning.kind == meaning.kind for f in fields):
        yield _id_of(holder, cls)


def _meaning(code: Code, chain: Chain, whole: Chain) -> Meaning | None:
    spellings = [chain.names, whole.names]
    parameter = parameter_of(chain.root)
    # `buyer: str = Depends(current_user)` holds a user.
    provider = last_name(declarations.provider_named(code, parameter)) if parameter else ""
    found = [*filter(None, (meaning_of(code.vocabulary, names) for names in spellings))]
    if provider and not found:
        return meaning_of(code.vocabulary, (provider, *chain.names[1:]))
    return next((each for each in found if each.form), found[0] if found else None)


def _is_claim(node: ast.AST, chain: Chain) -> bool:
    is_item = isinstance(scopes.only_value(node) or node, ast.Subscript)
    return is_item and len(chain.names) > 1 and chain.names[-2] in ("claims", "payload", "token", "session")


def _fields(code: Code, holder: Identity, cls: ast.ClassDef, names: tuple[str, ...]) -> Iterator[Identity]:
    function = function_of(holder.node)
    is_own = holder.chain.names == ("self",)
    if is_own and function and function.name == "__init__":  # They may not be set yet.
        return
    for name, field in dict(declarations.fields(code, cls)).items():
        meaning = meaning_of(code.vocabulary, (*names, name))
        if meaning and (is_own or not name.startswith("_")):
            types = type_names(declarations.declared(code, field))
            if (meaning.form or types - {"None"}) and (types <= {*SCALARS, "None"} or is_scalar_type(types)):
                yield holder.field(name, meaning)._replace(is_nullable=holder.is_nullable or "None" in types)


def _id_of(holder: Identity, cls: ast.ClassDef | None) -> Identity:
    written, text = source(holder.node), module_of(holder.node).text
    meaning = holder.meaning._replace(form="id")
    if not cls and (read := re.search(rf"(?<![\w.]){re.escape(written)}\.(id|pk)\b", text)):
        return holder.field(read[1], meaning)
    if not _DJANGO.search(text):
        return holder
    if holder.chain.names[-2:] == ("request", "user") or (cls and "Model" in map(last_name, cls.bases)):
        return holder.field("pk", meaning)
    if not cls and (holder.chain.names[-2:-1] == ("request",) or _is_filtered_by(holder.node)):
        # Django takes a row or its key alike, so it may be either.
        return holder.field("pk", meaning)._replace(code=f'getattr({written}, "pk", {written})')
    return holder


def _is_filtered_by(node: ast.AST) -> bool:
    calls = (each for each in ast.walk(function_of(node) or node) if isinstance(each, ast.Call))
    lookups = (each.value for call in calls if last_name(call) in ("filter", "get") for each in call.keywords)
    return ast.unparse(node) in map(ast.unparse, lookups)

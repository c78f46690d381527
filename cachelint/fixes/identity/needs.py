"""Which identities a key must gain, and the expressions that hold them at each of its uses."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.checks.keys.common import Fault
from cachelint.families import coverage
from cachelint.families.parts import Part
from cachelint.families.stores.facts import Site
from cachelint.fixes.identity.identities import Identity
from cachelint.fixes.identity.naming import noun_of
from cachelint.fixes.identity.reach import Reach
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import place
from cachelint.fixes.source.syntax import ancestors, function_of, is_within, start
from cachelint.principals.words import PRINCIPALS, Kind

KEYWORDS = (*PRINCIPALS, Kind.CREDENTIAL)


class Need(NamedTuple):
    kind: Kind
    part: Part | None = None
    """Where the analysis saw it, which may be in a caller or a callee."""
    is_essential: bool = True


def needs_of(site: Site, faults: Sequence[Fault], code: str) -> list[Need]:
    """For the fault `code` and, since a key is best changed once, for the others that it has."""
    lacking = [p for p in site.inputs if coverage.is_private(p) and not coverage.coverage(p, site.key)]
    weak = [part for part in site.key if part.kind and part.exact and not part.from_store]
    needs = []
    for fault in faults:
        parts = [*fault.parts, *lacking, *(weak if fault.code in ("CL105", "CL106") else ())]
        for part in parts:
            kind = Kind.USER if part.kind in (Kind.RIGHTS, Kind.REQUEST) else part.kind
            if kind and kind != Kind.MODEL:
                needs.append(
                    Need(Kind(kind), part, fault.code == code and (part in fault.parts or part.exact))
                )
        if not fault.parts or (fault.code == "CL103" and fault.confidence != "high"):
            needs.append(Need(PRINCIPALS[int(fault.code[-1]) - 1], None, fault.code == code))
    # The tenant gives keys their prefix, and a model's output is as private as can be told.
    is_generated = any(part.kind == Kind.MODEL for part in site.inputs)
    wishes = [part for part in site.key if part.kind == Kind.TENANT and part.exact and not part.from_store]
    needs += [Need(Kind.TENANT, part, False) for part in wishes]
    if is_generated or not needs:
        needs += [Need(kind, None, False) for kind in PRINCIPALS[: 1 + is_generated]]
    return needs


def chosen(code: Code, reach: Reach, at: ast.AST, need: Need) -> Identity:
    """The identity that the analysis meant, as this function can name it."""
    options, part = reach.of(need.kind), need.part
    if part is None:
        options = [each for each in options if each.meaning.is_general()] or options
        if need.kind == Kind.USER:  # An `owner_id` may be anyone's.
            options = [each for each in options if each.meaning.is_general()]
        return reach.only(need.kind, options)
    if part.client and not part.authorised and need.kind in PRINCIPALS:
        raise Unsure(f"the client can choose `{part.label}`")
    seen = list(_nodes_of(code, part))
    function = function_of(at)
    is_here = any(function is not None and is_within(node, function) for node in seen)
    label = tuple(part.label.replace("()", "").split("."))
    exact = [each for each in options if label in (each.chain.names, tuple(each.code.split(".")))]
    exact = exact or [each for each in options if any(ast.unparse(n) == each.code for n in seen if is_here)]
    # For `request.user.locale` or `request.user`, the id of that same object and not of another user.
    holders = [
        each for each in options if each.chain.names[:-1] in (label, label[:-1]) and each.chain.names[1:]
    ]
    nouns = {noun_of(name) for name in label if code.vocabulary.kind(name.removesuffix("_var"))}
    alike = [each for each in options if each.meaning.noun in nouns]
    if not alike and (part.kind != need.kind or not part.exact or not is_here or not nouns):
        is_general = not nouns or not nouns.isdisjoint({"tenant", "user"}) or part.kind != need.kind
        alike = [
            each for each in options if each.meaning.is_general() or (is_general and need.kind != Kind.USER)
        ]
    if part.source == "context" and not (exact or holders):
        # Whatever the parameters say, it is the context that the value was made from.
        borrowed = [each for node in seen for each in reach.borrowed(node) if each.meaning.kind == need.kind]
        exact = borrowed[:1]
    return reach.only(need.kind, exact[:1] or holders or alike)


def counterpart(reach: Reach, at: ast.AST, identity: Identity) -> Identity:
    """The same identity, in the same form, at another use of the key."""
    kind = identity.meaning.kind
    options = reach.of(kind)
    alike = [each for each in options if each.meaning == identity.meaning]
    if options and not alike:
        raise Unsure(
            f"`{options[0].code}` at {place(at)} may not equal `{identity.code}` at {place(identity.node)}"
        )
    return reach.only(kind, alike)


def scope_arguments(identities: Sequence[Identity]) -> tuple[dict[str, str], list[str]]:
    """The builder's keywords, and the identities for which it has none left, which go into the key."""
    keywords: dict[str, str] = {}
    extras = []
    for identity in sorted(identities, key=lambda each: (*KEYWORDS, Kind.ADAPTER).index(each.meaning.kind)):
        if identity.meaning.kind in KEYWORDS and identity.meaning.kind not in keywords:
            keywords[identity.meaning.kind.value] = identity.code
        else:
            extras.append(identity.code if identity.meaning.kind == Kind.ADAPTER else f"str({identity.code})")
    return keywords, extras


def _nodes_of(code: Code, part: Part) -> Iterator[ast.AST]:
    """The expression that the analysis points at, and the lookups that it starts."""
    for node in code.module(part.span.path).nodes_at(part.span)[:1]:
        lookups = (each for each in ancestors(node) if isinstance(each, (ast.Attribute, ast.Call)))
        yield from dict.fromkeys([node, *(each for each in lookups if start(each) == start(node))])

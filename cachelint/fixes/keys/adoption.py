"""Reads and deletes of a key that the analysis passed over, found by its builder or its text."""

import ast
import dataclasses
from collections.abc import Iterator, Sequence

from cachelint.families.keys.describe import skeleton
from cachelint.families.stores.facts import Site, Use
from cachelint.fixes.keys import templates
from cachelint.fixes.keys.flow import KeyFlow
from cachelint.fixes.keys.strays import spellings
from cachelint.fixes.keys.uses import Target
from cachelint.fixes.source import scopes
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import module_of
from cachelint.fixes.source.syntax import ancestors, call_of, last_name, parent


def overlooked(code: Code, flow: KeyFlow, targets: Sequence[Target]) -> Iterator[Site]:
    """Only where the whole key is made in the same way, and goes straight to the same store."""
    site = targets[0].site
    known = {key for target in targets for key in target.keys}
    stores = {code.resolve(flow.addresses(key)) for key in known} - {None}
    for made in _makers(code, site) if stores and not any(target.wrappers for target in targets) else ():
        for key in _as_keys(made):
            store = flow.addresses(key)
            if key in known or store is None or code.resolve(store) not in stores:
                continue
            operation = next(each for each in ancestors(store) if key in ast.walk(each))
            method = flow.methods.get(last_name(operation))
            if method and method.action in ("read", "delete"):
                module = module_of(key)
                use = Use(method.action, module.span(operation), site.symbol)
                yield dataclasses.replace(site, span=module.span(made), uses=(use,), computes=False)


def _makers(code: Code, site: Site) -> Iterator[ast.AST]:
    template = skeleton(site.sketch)
    yield from (each for each in spellings(code, template) if templates.of(each) == template)
    origin = code.node(site.span)
    builder = code.function(origin.func) if isinstance(origin, ast.Call) else None
    if builder is not None and any(templates.of(each) == template for each in ast.walk(builder)):
        yield from filter(None, map(call_of, code.references(builder)))


def _as_keys(made: ast.AST) -> list[ast.AST]:
    holder = parent(made)
    if isinstance(holder, ast.Assign) and isinstance(holder.targets[0], ast.Name):
        return list(scopes.loads(holder.targets[0]))
    return [made]

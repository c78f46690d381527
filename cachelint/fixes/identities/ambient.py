"""Reads an identity from the request's context in a function that does not do so yet."""

import ast

from cachelint.fixes.identities.naming import Identity
from cachelint.fixes.plan import Import, Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import module_of, place
from cachelint.fixes.source.syntax import (
    function_of,
    imported_as,
    parent,
)


def borrowed(flow: Flow, wanted: Identity, at: ast.AST) -> Identity:
    """What another function reads from the request's context."""
    root, module = wanted.path.root, module_of(at)
    theirs, ours = scopes.bindings(root.id, root), scopes.bindings(root.id, at)
    if function_of(at) is None or len(theirs) != 1:
        raise Unsure(f"no {wanted.kind} is in reach at {place(at)}")
    if not ours:
        return wanted._replace(imports=(_import(flow, theirs[0], root.id, at),))
    is_same = ours == theirs or (
        len(ours) == 1 and isinstance(ours[0], ast.alias) and parent(parent(ours[0]) or root) is module.tree
    )
    if not is_same or flow.imports.home(ours[0]) != flow.imports.home(theirs[0]):
        raise Unsure(f"`{root.id}` means something else at {place(at)}")
    return wanted


def _import(flow: Flow, binding: ast.AST, name: str, at: ast.AST) -> Import:
    """Only from a library, or from a module that this one imports already, so that no cycle can arise."""
    module, statement = module_of(at), parent(binding)
    if isinstance(binding, ast.alias) and isinstance(statement, ast.ImportFrom) and not binding.asname:
        if flow.code.finder.locate(module_of(binding).path, imported_as(binding)) is None:
            return Import(module.path, f"from {statement.module} import {name}")
    for alias in module.imports:
        statement = parent(alias)
        is_plain = isinstance(statement, ast.ImportFrom) and parent(statement) is module.tree
        if is_plain and scopes.scope_of(binding) is module_of(binding).tree:
            home = imported_as(alias).removesuffix(alias.name)
            home = home.removesuffix(".") if home.strip(".") else home
            if flow.code.imported_file(module.path, home) == module_of(binding).path:
                return Import(module.path, f"from {home} import {name}")
    raise Unsure(f"`{name}`, which holds the identity, is not imported in {module.path}")

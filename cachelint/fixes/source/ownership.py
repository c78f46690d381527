"""Which imports are of the project's own code, where one of its files is named like a library."""

import ast
import posixpath

from cachelint.fixes.source import scopes
from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import Module
from cachelint.fixes.source.syntax import imported_as, parent


def own_top(code: Code, module: Module, alias: ast.alias) -> str | None:
    """The top-level package or module that an absolute import starts in, as a path with no suffix."""
    name = _dotted(alias)
    located = None if name.startswith(".") else code.finder.locate(module.path, name)
    if located is None:
        return None
    holder = posixpath.dirname(located[0])
    is_above = module.path.startswith(f"{holder}/") and f"{holder}/__init__.py" not in code.paths
    if not holder or is_above:
        return located[0]
    top = name.partition(".")[0]
    alike = (each for each in module.imports if _dotted(each).partition(".")[0] == top)
    return located[0] if all(_is_there(code, module, each) for each in alike) else None


def _dotted(alias: ast.alias) -> str:
    return imported_as(alias) if isinstance(parent(alias), ast.ImportFrom) else alias.name


def _is_there(code: Code, module: Module, alias: ast.alias) -> bool:
    dotted = _dotted(alias)
    located = code.finder.locate(module.path, dotted)
    if located and code.finder.exists("/".join([located[0], *located[1]])):
        return True
    path = code.imported_file(module.path, dotted.rpartition(".")[0])
    if path is None or alias.name == "*":
        return path is not None
    source = code.module(path)
    is_open = any(each.name == "*" for each in source.imports)
    return is_open or any(scopes.bindings_in(source.tree, each) for each in (alias.name, "__getattr__"))

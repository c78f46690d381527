"""Where the key builder's module lives, and how each file comes to import it."""

import ast
import itertools
import os
import posixpath
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

from cachelint.fixes.source.code import Code
from cachelint.fixes.source.module import Module
from cachelint.fixes.source.ownership import own_top
from cachelint.fixes.source.syntax import imported_as, parent

NAME = "cache_scope"
_SIGN = b"scope/1/"
"""Every copy of the module holds this, however it has been reformatted."""


class Home(NamedTuple):
    path: str
    is_new: bool
    imports: tuple[str, ...]
    """Its name in one file's imports. Two, where nothing shows if that file is in a package or a script."""


def builder_source() -> str:
    return resources.files("cachelint").joinpath("guard/keys.py").read_text("utf-8")


def is_builder(code: Code, path: str) -> bool:
    return path in code.paths and _SIGN in code.read(path)


def home_for(code: Code, module: Module) -> Home:
    """Follows the way in which the module is shown to be loaded: by its own imports, or those of it."""
    folder = posixpath.dirname(module.path)
    level = max((getattr(parent(alias), "level", 0) for alias in module.imports), default=0)
    imported = list(_imported_packages(code, module))
    around = [top for top in imported if module.path.startswith(f"{top}/")]
    is_named = bool(around)
    roots = [posixpath.dirname(top) for top in imported]
    if not around and folder in roots:
        return _either_way(code, folder) if level else _in(code, folder, "")
    for top in imported:
        if (home := _in(code, top, f"{posixpath.basename(top)}.")).is_new is False and not level:
            return home
    for root in (f"{each}/".lstrip("/") for each in roots):
        top = root + module.path.removeprefix(root).partition("/")[0]
        around += [top] * (f"{top}/__init__.py" in code.paths and posixpath.basename(top).isidentifier())
    if imported and (not level or is_named):
        # Whatever this file is, the folder from which it imports the project's modules is on the path.
        top = (around or imported)[0]
        is_file = f"{top}.py" in code.paths
        return _in(code, roots[0], "") if is_file else _in(code, top, f"{posixpath.basename(top)}.")
    around = [top for top in around if module.path.startswith(f"{top}/")]
    package = around[0] if around else _package_shown_by_importers(code, module)
    if package == module.path.removesuffix(".py") or not (folder or level):
        return _in(code, folder, "")
    if package is None and not level:
        return _either_way(code, folder)
    depth = max(level, 1 + folder.removeprefix(package).count("/") if package else 0)
    return _in(code, "/".join(folder.split("/")[: folder.count("/") + 2 - depth]), "." * depth)


def _imported_packages(code: Code, module: Module) -> Iterator[str]:
    """The project's top-level packages and modules that it imports by name, as paths with no suffix."""
    return filter(None, (own_top(code, module, alias) for alias in module.imports))


def _package_shown_by_importers(code: Code, module: Module) -> str | None:
    """The outermost package through which another file imports it; the module itself if that is none."""
    stem = module.path.removesuffix(".py").removesuffix("/__init__")
    found = None
    for other in code.modules_with(posixpath.basename(stem), r"(?:from|import) [\w., ]*\b{}\b"):
        for alias in other.imports:
            name = imported_as(alias) if isinstance(parent(alias), ast.ImportFrom) else alias.name
            located = code.finder.locate(other.path, name)
            if located and f"{'/'.join([located[0], *located[1]])}/".lstrip("/").startswith(f"{stem}/"):
                if not name.startswith("."):
                    return located[0] or None
                found = located[0] or None
    return found


def _either_way(code: Code, folder: str) -> Home:
    home = _in(code, folder, ".")
    return home._replace(imports=(*home.imports, home.imports[0].lstrip(".")))


def _in(code: Code, folder: str, prefix: str) -> Home:
    for name in itertools.chain([NAME], (f"{NAME}_{number}" for number in itertools.count(2))):
        path = posixpath.join(folder, f"{name}.py")
        whole = code.project.root / path
        is_taken = path in code.project.overlays or any(map(os.path.lexists, (whole, whole.with_suffix(""))))
        if not is_taken or is_builder(code, path):
            return Home(path, not is_taken, (prefix + name,))
    raise AssertionError

"""A digest of all that results depend on besides the project: our code, models, libraries and Python."""

import os
import sys
from collections.abc import Iterator

import cachelint.catalog
from cachelint.project.cache import CacheFile, digest_of
from cachelint.project.snapshot import Snapshot

_LIBRARIES = ("astroid-", "crossplane-", "libcst-", "python_dotenv-", "pyyaml-", "tree_sitter")
_NOT_ANALYSIS = frozenset({"__pycache__", "cli", "governance", "guard", "lsp", "probe", "report"})
_version: str | None = None


def own_version(cache_folder: str | None) -> str:
    """Worked out once, since a process goes on running the code that it started with."""
    global _version
    if _version is None:
        folders = [os.path.dirname(str(module.__file__)) for module in (cachelint, cachelint.catalog)]
        contents = [_contents(folder, cache_folder) for folder in folders]
        _version = digest_of(cachelint.__version__, sys.version, contents, sorted(_libraries()))
    return _version


def _contents(folder: str, cache_folder: str | None) -> dict[str, str]:
    file = CacheFile(cache_folder, "stamps", ("installed", folder))
    known = file.load() or {}
    snapshot = Snapshot(folder, sorted(_files(folder, "")), {}, known)
    if snapshot.stamps != known:
        file.save(snapshot.stamps)
    return snapshot.versions


def _files(folder: str, prefix: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith((".py", ".toml", ".md")):
                yield prefix + entry.name
            elif entry.name not in (("__pycache__",) if prefix else _NOT_ANALYSIS) and entry.is_dir():
                yield from _files(entry.path, f"{prefix}{entry.name}/")


def _libraries() -> Iterator[str]:
    """Versions from the names of `.dist-info` folders, since importlib.metadata is slow to import."""
    for folder in sys.path:
        if folder.endswith("-packages") and os.access(folder, os.R_OK):
            yield from (name for name in os.listdir(folder) if name.lower().startswith(_LIBRARIES))

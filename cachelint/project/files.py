"""A project: its root, its settings and the files that are analysed together."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cachelint.findings import FileError
from cachelint.project.config import Config
from cachelint.project.documents import read_bytes
from cachelint.project.walk import Walk


@dataclass(frozen=True)
class Project:
    """Every path is a POSIX path relative to `root`, and every tuple is sorted."""

    root: Path
    config: Config = field(default_factory=Config)
    python_files: tuple[str, ...] = ()
    deployment_files: tuple[str, ...] = ()
    context_files: tuple[str, ...] = ()
    """SQL and migrations: read, never reported on."""
    overlays: Mapping[str, bytes] = field(default_factory=dict)
    """Unsaved editor buffers or fixed text, which stand in for the files on disk."""
    nested_roots: tuple[str, ...] = ()
    """Folders with a configuration or `.git` of their own, which are projects of their own."""
    unreadable: tuple[FileError, ...] = ()
    """Folders that could not be listed."""
    passed_over: tuple[FileError, ...] = ()
    """Links and named files that are not checked, each with the reason."""

    def read(self, path: str) -> bytes:
        """Raises OSError, whose text is the cause, for a file that is unreadable, special or too large."""
        if path in self.overlays:
            return self.overlays[path]
        return read_bytes(os.path.join(self.root, path))


def discover(
    root: Path, config: Config, named: Iterable[str] = (), overlays: Mapping[str, bytes] | None = None
) -> Project:
    """All of `root` that is not excluded, and the `named` files and folders even if they are."""
    walk = Walk(root, config)
    walk.add_root()
    for path in overlays or ():
        if not any(path.startswith(f"{nested}/") for nested in walk.nested_roots):
            walk.add_unsaved(path)
    walk.add_included(overlays or {})
    for path in named:
        walk.add_named(path)
    return Project(
        root=root,
        config=config,
        python_files=tuple(sorted(walk.python)),
        deployment_files=tuple(sorted(walk.deployment)),
        context_files=tuple(sorted(walk.context - walk.python)),
        overlays=overlays or {},
        nested_roots=tuple(sorted(walk.nested_roots)),
        unreadable=tuple(sorted(walk.unreadable)),
        passed_over=tuple(sorted(walk.passed_over)),
    )


class Scope:
    """The part of a project that the user asked about: root-relative files and folders, "" for all."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = frozenset(paths)

    def __contains__(self, path: str) -> bool:
        if "" in self.paths:
            return True
        while path and path not in self.paths:
            path = path.rpartition("/")[0]
        return bool(path)

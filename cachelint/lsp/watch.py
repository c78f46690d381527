"""Which changes on disk can change a finding."""

import os
from collections.abc import Iterable
from pathlib import Path

from lsprotocol import types

from cachelint.lsp.view import View
from cachelint.project.config import OWN_FILE, PYPROJECT
from cachelint.project.deployment_names import is_deployment_file
from cachelint.project.roots import LOCK_FILE

_SETTINGS = (OWN_FILE, PYPROJECT, LOCK_FILE, ".gitignore")
_NOISY_FOLDERS = frozenset({".git", "__pycache__", "node_modules"})


def matters(path: Path, change: types.FileChangeType) -> bool:
    if not _NOISY_FOLDERS.isdisjoint(path.parts):
        return False
    # A folder that comes or goes is reported alone, without its files.
    may_be_folder = change != types.FileChangeType.Changed and not path.suffix
    is_source = path.suffix in (".py", ".pyw", ".sql") or is_deployment_file(path.as_posix())
    return is_source or may_be_folder or path.name in _SETTINGS


def settings_stamps(views: Iterable[View]) -> dict[Path, tuple[int, int, int]]:
    """Of every configuration, lock and baseline that may apply, since many editors watch no files for us."""
    paths: set[Path] = set()
    for view in views:
        paths.update(folder / name for folder in view.buffer.path.parents for name in _SETTINGS)
        if view.places and (baseline := view.places.part.project.config.baseline):
            paths.add(view.places.part.project.root / baseline)
    stamps = {}
    for path in paths:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            continue
        stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps

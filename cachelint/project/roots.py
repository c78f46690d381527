"""Which project a path belongs to."""

import os
from collections.abc import Iterable
from pathlib import Path

from cachelint.project.config import config_file

LOCK_FILE = "cachelint.lock"


def is_root(folder: Path) -> bool:
    return (
        any(os.path.lexists(folder / name) for name in (".git", LOCK_FILE)) or config_file(folder) is not None
    )


def marked_root(folder: Path) -> Path | None:
    """The nearest folder, from this one upwards, that has a configuration, a lock or `.git`."""
    return next((each for each in (folder, *folder.parents) if is_root(each)), None)


def repository_root(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


def locate(path: str | Path) -> Path:
    """The absolute path under which a file or folder is analysed and reported."""
    real = Path(os.path.realpath(path))
    if os.path.isdir(real) or not os.path.islink(path):
        return real
    # A link to a file elsewhere, or of another kind, is known to its project by the link's name.
    link = Path(os.path.realpath(Path(path).parent), Path(path).name)
    inside = real.is_relative_to(marked_root(link.parent) or link.parent)
    return real if inside and real.suffix == link.suffix else link


def group_by_root(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """Located paths by project root. Those with no marked root share their common parent."""
    by_folder: dict[Path, list[Path]] = {}
    for path in paths:
        by_folder.setdefault(path if os.path.isdir(path) else path.parent, []).append(path)
    groups: dict[Path, list[Path]] = {}
    unmarked: dict[str, list[Path]] = {}
    for folder, members in by_folder.items():
        if root := marked_root(folder):
            groups.setdefault(root, []).extend(members)
        else:
            # Paths with nothing in common but the top of the file system are not one project.
            unmarked.setdefault(os.path.join(*folder.parts[:2]), []).append(folder)
    for folders in unmarked.values():
        root = _top_package(Path(os.path.commonpath(folders)))
        groups[root] = [path for folder in folders for path in by_folder[folder]]
    return groups


def _top_package(folder: Path) -> Path:
    """Widens a folder inside a package to the whole package, where its helpers are."""
    while folder != folder.parent and os.path.isfile(folder.parent / "__init__.py"):
        folder = folder.parent
    return folder

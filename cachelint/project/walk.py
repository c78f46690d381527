"""Finding a project's files. Runs on every warm run, so it uses strings and os.scandir throughout."""

import os
from collections.abc import Mapping
from pathlib import Path

from cachelint.findings import FileError
from cachelint.project.config import OWN_FILE, PYPROJECT, Config
from cachelint.project.deployment_names import is_deployment_file
from cachelint.project.documents import decode, read_bytes
from cachelint.project.excludes import Excludes, is_environment
from cachelint.project.nginx_includes import included_files
from cachelint.project.roots import LOCK_FILE, is_root

_PYTHON_SUFFIXES = (".py", ".pyw")
_ROOT_MARKS = frozenset({".git", OWN_FILE, PYPROJECT, LOCK_FILE})


class Walk:
    """Collects root-relative POSIX paths; the root itself is ""."""

    def __init__(self, root: Path, config: Config) -> None:
        self.python: set[str] = set()
        self.deployment: set[str] = set()
        self.context: set[str] = set()
        self.nested_roots: set[str] = set()
        self.unreadable: set[FileError] = set()
        self.passed_over: set[FileError] = set()
        """What a user might expect to be checked, and why it is not."""
        self._root = os.path.join(root, "")
        self._excludes = Excludes.at_root(root, config)
        self._folders: dict[str, tuple[Excludes, bool]] = {}
        self._links: dict[str, str] = {}
        self._others: dict[str, Excludes] = {}

    def add_root(self) -> None:
        self._scan([("", self._excludes)])
        for link, target in self._links.items():
            for files in (self.python, self.deployment):
                if target in files:
                    files.discard(link)

    def add_included(self, overlays: Mapping[str, bytes]) -> None:
        """Adds the files that an nginx configuration includes, whatever their names."""

        def read(path: str) -> str:
            try:
                return decode(
                    overlays[path] if path in overlays else read_bytes(self._root + path), "replace"
                )
            except OSError:
                return ""  # The analysis reports it.

        for path in included_files(self.deployment, self._others, read):
            if not self._others[path].skips(path, path.rpartition("/")[2], False, ""):
                self.deployment.add(path)

    def add_named(self, path: str) -> None:
        """Adds a file or folder whatever excludes it."""
        name = path.rpartition("/")[2]
        if os.path.isdir(self._root + path):
            excludes, hidden = self._inside(path)
            lifted = excludes.lifted(f"{path}/")
            if path and (hidden or lifted != excludes):
                self._scan([(f"{path}/", lifted)], named=f"{path}/")
        elif (files := self._files_for(path, name, in_migrations=False)) is not None:
            files.add(path)
        elif self._has_python_shebang(path):
            self.python.add(path)
        elif path not in self.deployment:
            self.passed_over.add(FileError(path, "not a Python or deployment file"))

    def add_unsaved(self, path: str) -> None:
        """Adds a file that need not be on disk, as the walk would if it were."""
        folder, _, name = path.rpartition("/")
        excludes, hidden = self._inside(folder)
        if not hidden:
            self._add_file(path, name, excludes)

    def is_excluded(self, path: str) -> bool:
        if not path or os.path.isdir(self._root + path):
            excludes, hidden = self._inside(path)
            return hidden or excludes.in_migrations
        folder, _, name = path.rpartition("/")
        return self.is_excluded(folder) or self._inside(folder)[0].skips(path, name, False, self._root + path)

    def _inside(self, folder: str) -> tuple[Excludes, bool]:
        """The exclusions in force in a folder, and whether the walk from the root stops short of it."""
        if folder not in self._folders:
            absolute = self._root + folder
            excludes, hidden = self._excludes, False
            if folder:
                parent, _, name = folder.rpartition("/")
                excludes, hidden = self._inside(parent)
                hidden = hidden or excludes.skips(folder, name, True, absolute) or _is_environment(absolute)
                excludes = excludes.entering(folder, name)
            self._folders[folder] = excludes.with_gitignore(absolute, f"{folder}/" if folder else ""), hidden
        return self._folders[folder]

    def _scan(self, pending: list[tuple[str, Excludes]], named: str | None = None) -> None:
        while pending:
            prefix, excludes = pending.pop()
            folder = self._root + prefix
            try:
                with os.scandir(folder) as listing:
                    entries = list(listing)
            except OSError as error:
                self.unreadable.add(FileError(prefix[:-1], f"cannot list the folder: {error.strerror}"))
                continue
            names = {entry.name for entry in entries}
            if prefix and prefix != named:
                if is_environment(names):
                    continue
                if not _ROOT_MARKS.isdisjoint(names) and is_root(Path(folder)):
                    self.nested_roots.add(prefix[:-1])
                    continue
            if ".gitignore" in names and prefix != named:
                excludes = excludes.with_gitignore(folder, prefix)
            for entry in entries:
                name = entry.name
                path = prefix + name
                if entry.is_dir(follow_symlinks=False):
                    if not excludes.skips(path, name, True, entry.path):
                        pending.append((f"{path}/", excludes.entering(path, name)))
                elif entry.is_symlink():
                    self._add_link(path, name, excludes)
                else:
                    self._add_file(path, name, excludes)

    def _add_file(self, path: str, name: str, excludes: Excludes) -> None:
        files = self._files_for(path, name, excludes.in_migrations)
        if files is None:
            self._others[path] = excludes
        elif not excludes.skips(path, name, False, ""):
            files.add(path)

    def _files_for(self, path: str, name: str, in_migrations: bool) -> set[str] | None:
        if name.lower().endswith(_PYTHON_SUFFIXES):
            return self.context if in_migrations else self.python
        if name.endswith(".sql"):
            return self.context
        return self.deployment if not in_migrations and is_deployment_file(path) else None

    def _add_link(self, path: str, name: str, excludes: Excludes) -> None:
        """Links to folders are never followed, so that no loop or link out of the checkout is walked."""
        absolute = self._root + path
        target = os.path.realpath(absolute)
        if os.path.isdir(target):
            inside = os.path.join(target, "").startswith(self._root)
            if not inside and not excludes.skips(path, name, True, absolute) and not _is_environment(target):
                self.passed_over.add(FileError(path, "a link to a folder outside the project"))
        elif os.path.exists(target):
            self._add_file(path, name, excludes)
            if target.startswith(self._root):
                self._links[path] = target[len(self._root) :].replace(os.sep, "/")
        elif name.lower().endswith(_PYTHON_SUFFIXES) and not excludes.skips(path, name, False, absolute):
            self.passed_over.add(FileError(path, "a broken link"))

    def _has_python_shebang(self, path: str) -> bool:
        try:
            first_line = read_bytes(self._root + path).partition(b"\n")[0]
        except OSError:
            return False
        return first_line.startswith(b"#!") and (b"python" in first_line or b"uv run" in first_line)


def _is_environment(folder: str) -> bool:
    try:
        return is_environment(set(os.listdir(folder)))
    except OSError:
        return False

"""Which file an import means, decided from paths alone."""

import sys
from collections.abc import Iterable, Set


class ModuleFinder:
    def __init__(self, paths: Iterable[str], root_name: str, libraries: Set[str]) -> None:
        self._paths = frozenset(paths)
        self._root_name = root_name
        self._libraries = libraries
        self._folders: set[str] = set()
        self._holders: dict[str, list[str]] = {}
        """For each module or folder name, the folders that hold one of that name."""
        for path in sorted(self._paths):
            stem = path.removesuffix(".py")
            while stem:
                parent, _, name = stem.rpartition("/")
                self._holders.setdefault(name, []).append(parent)
                if parent in self._folders:
                    break
                self._folders.add(parent)
                stem = parent

    def file_of(self, stem: str) -> str | None:
        """The source of the module at `stem`, a path with no suffix."""
        for path in (_join(stem, "__init__.py"), f"{stem}.py"):
            if path in self._paths:
                return path
        return None

    def exists(self, stem: str) -> bool:
        return stem in self._folders or f"{stem}.py" in self._paths

    def locate(self, importer: str, dotted: str) -> tuple[str, list[str]] | None:
        """The project module that `dotted` starts in, and the names left over; None for a library."""
        folder = importer.rpartition("/")[0]
        if dotted.startswith("."):
            names = dotted.lstrip(".")
            for _ in range(len(dotted) - len(names) - 1):
                folder = folder.rpartition("/")[0]
            return folder, [name for name in names.split(".") if name]
        top, *rest = dotted.split(".")
        if top in sys.stdlib_module_names:
            return None
        holders = [
            holder for holder in self._holders.get(top, ()) if self._is_import_root(holder, top, folder)
        ]
        if holders:
            return _join(max(holders, key=lambda holder: self._rank(holder, top, rest, folder)), top), rest
        if top == self._root_name and "__init__.py" in self._paths:
            return "", rest
        return None

    def version(self, name: str) -> str:
        """Changes whenever a file that an import of `name` could reach comes or goes."""
        return " ".join(
            f"{holder}:{self.file_of(_join(holder, name))}:{self._is_package(holder)}"
            for holder in self._holders.get(name, ())
        )

    def _is_package(self, folder: str) -> bool:
        return _join(folder, "__init__.py") in self._paths

    def _is_import_root(self, holder: str, top: str, importer_folder: str) -> bool:
        if top in self._libraries:
            # A project's `utils/redis.py` is not what `import redis` means.
            return self._is_package(_join(holder, top)) and holder.rpartition("/")[2] in ("", "src")
        if f"{importer_folder}/".startswith(f"{holder}/") or not holder:
            return True
        is_source_folder = holder.rpartition("/")[2] == "src"
        return is_source_folder or (self._is_package(_join(holder, top)) and not self._is_package(holder))

    def _rank(self, holder: str, top: str, rest: list[str], importer_folder: str) -> tuple[int, bool, int]:
        stem, found = _join(holder, top), 0
        while found < len(rest) and self.exists(stem := _join(stem, rest[found])):
            found += 1
        shared = 0
        for ours, theirs in zip(holder.split("/"), importer_folder.split("/"), strict=False):
            if ours != theirs:
                break
            shared += 1
        return found, not self._is_package(holder), shared


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name

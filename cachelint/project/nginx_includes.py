"""Which of the project's files an nginx `include` stands for. The walk imports this on every run."""

import posixpath
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from cachelint.project.deployment_names import may_be_nginx, without_template_suffix

_INCLUDE = re.compile(r"""(?m)(?:^|[;{}])[ \t]*include[ \t]+["']?([^\s;"']+)["']?\s*(?=;)""")
_WILDCARD = re.compile(r"[*?\[]")
_FOLDERS_ABOVE = 3


class IncludePaths:
    """Paths in a configuration are the server's, so they are matched to the project's by their ends."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_folder: dict[str, dict[str, str]] = {}
        self._by_name: dict[str, list[str]] = {}
        for path in paths:
            # The official image renders `templates/*.template` into `conf.d`.
            installed = re.sub(r"(^|/)templates/", r"\1conf.d/", without_template_suffix(path))
            for folder, name in map(posixpath.split, (path, installed)):
                self._by_folder.setdefault(_enabled(folder), {})[name] = path
            self._by_name.setdefault(posixpath.basename(installed), []).append(path)

    def targets(self, including: str, written: str) -> list[str]:
        parts = _enabled(written).split("/")
        folders = including.split("/")[:-1]
        is_pattern = _WILDCARD.search(parts[-1]) is not None
        # A bare `*.conf` would match unrelated neighbours.
        for skipped in range(len(parts) - (is_pattern and len(parts) > 1)):
            for depth in range(len(folders), max(len(folders) - _FOLDERS_ABOVE, -1), -1):
                pattern = posixpath.normpath("/".join([*folders[:depth], *parts[skipped:]]))
                if found := self._matching(pattern) - {including}:
                    return sorted(found)
        namesakes = [path for path in self._by_name.get(parts[-1], ()) if path != including]
        return namesakes if len(namesakes) == 1 else []

    def _matching(self, pattern: str) -> set[str]:
        folder, name = posixpath.split(pattern)
        folders = [folder]
        if _WILDCARD.search(folder):
            level = (each for each in self._by_folder if each.count("/") == folder.count("/"))
            folders = [each for each in level if fnmatchcase(each, folder)]
        files = (file for each in folders for file in self._by_folder.get(each, {}).items())
        return {path for each, path in files if fnmatchcase(each, name)}


def included_files(known: Iterable[str], others: Iterable[str], read: Callable[[str], str]) -> set[str]:
    """Those of `others` that the `known` deployment files include, directly or not."""
    pending = list(filter(may_be_nginx, known))
    seen = set(pending)
    paths = None
    found = set()
    while pending:
        including = pending.pop()
        for written in _INCLUDE.findall(read(including)):
            paths = paths or IncludePaths([*seen, *others])
            new = set(paths.targets(including, written)) - seen
            seen |= new
            found |= new
            pending += new
    return found


def _enabled(path: str) -> str:
    return path.replace("sites-available", "sites-enabled")

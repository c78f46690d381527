"""Patterns in .gitignore syntax, matched one directory entry at a time."""

import fnmatch
import functools
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_WILDCARD = re.compile(r"[*?\[]")
# pathspec lets a pattern match all that lies below a matching folder, which git leaves to the walk.
# Ending both sides in a character that no name holds makes it match the entry alone.
_END = "\0"


class Patterns:
    """The lines of one .gitignore, or of `exclude`.

    Asking pathspec about every file costs more than a whole warm run. A walk that prunes only needs
    the patterns whose last segment fits the entry's name, and for nearly every entry there are none.
    """

    def __init__(self, lines: Iterable[str], *, strip: int = 0, prepend: str = "") -> None:
        """`strip` and `prepend` turn a root-relative path into one relative to the patterns' folder."""
        self._strip = strip
        self._prepend = prepend
        self._lines = [(line, _name_glob(line)) for line in lines if line.strip() and line[0] != "#"]
        globs = {glob for _, glob in self._lines}
        self._names = {glob for glob in globs if not _WILDCARD.search(glob)}
        wild = "|".join(fnmatch.translate(glob) for glob in sorted(globs - self._names))
        self._fits_wildcard = re.compile(wild or "(?!)").match

    @classmethod
    def configured(cls, lines: Iterable[str]) -> "Patterns":
        """In the configuration, `./scripts` means the one at the root."""
        return cls(line.removeprefix(".") if line.startswith("./") else line for line in lines)

    def covers(self, path: str) -> bool:
        """Whether they name this file or a folder above it."""
        names = path.split("/")
        return any(
            self.verdict("/".join(names[:depth]), name, depth < len(names))
            for depth, name in enumerate(names, 1)
        )

    def verdict(self, path: str, name: str, is_folder: bool) -> bool | None:
        """True if the entry is excluded, False if a `!` pattern takes it back, None if none speaks of it."""
        if name not in self._names and not self._fits_wildcard(name):
            return None
        relative = self._prepend + path[self._strip :]
        for line, glob in reversed(self._lines):
            if glob != name and (glob in self._names or not fnmatch.fnmatchcase(name, glob)):
                continue
            if line.rstrip().endswith("/") and not is_folder:
                continue
            if _spec(line).match_file(relative + _END):
                return not line.startswith("!")
        return None


def _name_glob(line: str) -> str:
    """A glob that fits at least the names that the pattern's last segment does."""
    last = line.removeprefix("!").rstrip().rstrip("/").rpartition("/")[2]
    return "*" if "\\" in last or "[^" in last or "[:" in last else last


@functools.cache
def _spec(line: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    pattern = line.removeprefix("!")
    pattern = pattern.rstrip(" ") + " " * pattern.rstrip(" ").endswith("\\")
    pattern = pattern.removesuffix("/")
    if pattern.endswith("/**"):
        pattern += "/*"
    if pattern.startswith(("!", "#")):
        pattern = "\\" + pattern
    try:
        return GitIgnoreSpec.from_lines([pattern + _END])
    except (ValueError, re.error):
        return GitIgnoreSpec.from_lines([])  # Git, too, lets an invalid pattern match nothing.

"""A project's files as text, numbered as findings number them."""

import os
import re
from importlib.util import decode_source
from pathlib import Path

from cachelint.findings import Span
from cachelint.project.documents import decode
from cachelint.project.files import Project

_LINE_BREAK = re.compile(r"\r\n?|\n")


class Sources:
    """Reads each file once. A file that cannot be read is empty; the analysis has reported it."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._python = frozenset((*project.python_files, *project.context_files))
        self._lines: dict[str, list[str]] = {}

    def is_python(self, path: str) -> bool:
        return path in self._python and not path.endswith(".sql")

    def lines(self, path: str) -> list[str]:
        if path not in self._lines:
            try:
                data = self._project.read(path)
                text = decode_source(data) if self.is_python(path) else decode(data, "replace")
            except (OSError, SyntaxError, UnicodeError, LookupError):
                text = ""
            self._lines[path] = _LINE_BREAK.split(text)
        return self._lines[path]


def cut(lines: list[str], span: Span) -> str:
    """The text of a span, given the lines from its first to its last."""
    if not lines:
        return ""
    lines = [*lines[:-1], lines[-1][: span.end_column - 1]]
    return "\n".join(lines)[span.column - 1 :]


def is_deleted(path: Path) -> bool:
    try:
        os.lstat(path)
    except (OSError, ValueError) as error:
        return not isinstance(error, PermissionError)
    return False

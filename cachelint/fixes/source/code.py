"""The project's Python as fixes see it: whole files, found by their text and parsed on demand."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from cachelint.findings import Span
from cachelint.fixes.plan import Abandoned, TooMuchCode, Unsure
from cachelint.fixes.source.module import Module
from cachelint.models import Models
from cachelint.program.modules import ModuleFinder
from cachelint.program.parsing import ParseError
from cachelint.project.files import Project

_WORDS_ONLY = bytes(byte if byte < 128 and chr(byte).isalnum() else 32 for byte in range(256))


class Code:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.paths = frozenset(
            (*project.python_files, *(p for p in project.context_files if p[-3:] == ".py"))
        )
        """Migrations included, since they may clear a cache."""
        self.finder = ModuleFinder(self.paths, project.root.name, Models(project.config.models).libraries)
        self.lines_parsed = 0
        self.most_lines: int | None = None
        self._ordered = sorted(self.paths)
        self._data: dict[str, bytes] = {}
        self._modules: dict[str, Module] = {}
        self._searches: dict[tuple[str, str], list[str]] = {}

    def read(self, path: str) -> bytes:
        if path not in self._data:
            try:
                self._data[path] = self.project.read(path)
            except OSError as error:
                raise Abandoned(f"{path} cannot be read ({error})") from None
        return self._data[path]

    def module(self, path: str) -> Module:
        if path not in self._modules:
            self.lines_parsed += self.read(path).count(b"\n")
            if self.most_lines is not None and self.lines_parsed > self.most_lines:
                raise TooMuchCode(f"its uses would have to be traced through over {self.most_lines:,} lines")
            try:
                self._modules[path] = Module(path, self.read(path))
            except ParseError as error:
                raise Abandoned(f"{path}, which may be involved, cannot be parsed ({error})") from None
        return self._modules[path]

    def node(self, span: Span) -> ast.AST:
        found = self.module(span.path).nodes_at(span) if span.path in self.paths else []
        if not found:
            raise Unsure(f"the code at {span.path}:{span.line} has a form that cannot be rewritten")
        return found[0]

    def imported_file(self, importer: str, dotted: str) -> str | None:
        """The project's file that an import of this module means."""
        located = self.finder.locate(importer, dotted)
        return located and self.finder.file_of("/".join(filter(None, [located[0], *located[1]])))

    def files_with(self, text: str, around: str = "") -> list[str]:
        """Those that hold `text` in whole words, and where given, as the `{}` of the pattern `around`."""
        if (text, around) not in self._searches:
            wanted = text.encode() if text.isascii() else b""  # Other text depends on the file's encoding.
            lists = (self._files_by_word.get(word, []) for word in wanted.translate(_WORDS_ONLY).split())
            found = self.files_with(text) if around else min(lists, key=len, default=self._ordered)
            if around and wanted:
                pattern = re.compile(around.encode().replace(b"{}", re.escape(wanted)))
                found = [path for path in found if pattern.search(self.read(path))]
            self._searches[text, around] = [path for path in found if wanted in self.read(path)]
        return self._searches[text, around]

    def modules_with(self, text: str, around: str = "") -> Iterator[Module]:
        return map(self.module, self.files_with(text, around))

    @functools.cached_property
    def _files_by_word(self) -> dict[bytes, list[str]]:
        found = defaultdict(list)
        for path in self._ordered:
            for word in set(self.read(path).translate(_WORDS_ONLY).split()):
                found[word].append(path)
        return found

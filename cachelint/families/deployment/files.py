"""The project's deployment files. Nothing else is ever read, whatever a file refers to."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from cachelint.families.deployment import environment
from cachelint.families.deployment.words import Unreadable, Word, base_name
from cachelint.findings import FileError
from cachelint.project.documents import decode


class Files:
    def __init__(self, paths: Sequence[str], read: Callable[[str], bytes]) -> None:
        self.texts: dict[str, str] = {}
        self.errors: dict[str, FileError] = {}
        self._by_name: dict[str, list[str]] = {}
        for path in sorted(paths):
            try:
                self.texts[path] = _text(read(path))
            except OSError as error:
                self.errors[path] = FileError(path, error.strerror or str(error))
            else:
                self._by_name.setdefault(base_name(path), []).append(path)

    def source(self, path: str) -> Word:
        return Word.of_file(path, self.texts[path])

    def variables(self, path: str) -> dict[str, Word]:
        """Of a `.env` file, which need not exist."""
        return environment.variables(self.source(path)) if path in self.texts else {}

    def named_by(self, reference: Word) -> str | None:
        """The nearest file of that name, since a container sees it under another folder."""
        here = reference.span.path
        return max(
            (path for path in self._by_name.get(base_name(reference.text), []) if path != here),
            key=lambda path: (
                len(posixpath.commonpath([path, here])),
                len(posixpath.commonprefix([path[::-1], reference.text[::-1]])),
                -len(path),
            ),
            default=None,
        )

    @contextmanager
    def reading(self, path: str, matters: bool = True) -> Iterator[None]:
        """Ends the block where the file cannot be read, and records that if it `matters`."""
        try:
            yield
        except (Unreadable, RecursionError) as error:
            if matters:
                cause = str(error) if isinstance(error, Unreadable) else "the file is nested too deeply"
                self.errors.setdefault(path, FileError(path, cause))


def _text(data: bytes) -> str:
    return decode(data, "replace").replace("\r\n", "\n").replace("\r", "\n")

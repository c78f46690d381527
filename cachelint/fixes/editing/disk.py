"""Writes fixed files: all of them, or none.

Each file gets a draft and a backup beside it, and a journal in its project's root names them first. A run
that is killed outright leaves the journal, from which the next one undoes its work.
"""

import contextlib
import errno
import hashlib
import json
import os
import signal
import stat
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from cachelint.project.errors import ProjectError

JOURNAL = ".cachelint-fix.json"
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Entry(NamedTuple):
    target: Path
    digest: str
    """Of the fixed text."""
    is_new: bool

    def beside(self, role: str) -> Path:
        name = hashlib.sha256(os.fsencode(self.target.name)).hexdigest()[:16]
        return self.target.with_name(f".cachelint-{name}-{role}.tmp")


def write_all(
    roots: Iterable[Path], contents: Mapping[Path, bytes], originals: Mapping[Path, bytes | None]
) -> None:
    """`originals` is what each file must still hold; None for one that must not exist.

    Raises ProjectError, with every file as it was.
    """
    # New files first: a crash part-way then leaves no import of a module that is missing.
    paths = sorted(contents, key=lambda path: (originals[path] is not None, path))
    entries = {
        path: _Entry(Path(os.path.realpath(path)), _digest(contents[path]), originals[path] is None)
        for path in paths
    }
    innermost = sorted(roots, reverse=True)
    homes = {path: next(root for root in innermost if path.is_relative_to(root)) for path in paths}
    journals: list[Path] = []
    with _stops_deferred():
        try:
            for root in dict.fromkeys(homes.values()):
                own = [(p.relative_to(root).as_posix(), *entries[p][1:]) for p in paths if homes[p] == root]
                _create(path := root / JOURNAL, json.dumps(own).encode())
                journals.append(path)
            for path, entry in entries.items():
                status = None if entry.is_new else entry.target.stat()
                if status and not os.access(entry.target, os.W_OK):
                    raise OSError(errno.EACCES, "it is read-only")
                _create(entry.beside("draft"), contents[path], status)
                if (original := originals[path]) is not None:
                    _create(entry.beside("backup"), original, status)
            for path, entry in entries.items():
                if os.path.lexists(path) if entry.is_new else path.read_bytes() != originals[path]:
                    raise OSError(0, "it changed while it was being fixed")
            for path, entry in entries.items():  # noqa: B007  (named in the error)
                os.replace(entry.beside("draft"), entry.target)
        except BaseException as error:
            for journal in journals:
                undo_unfinished(journal.parent)
            if not isinstance(error, OSError):
                raise
            raise ProjectError(
                f"cannot fix {os.path.relpath(path)}: {error.strerror}; no file was changed"
            ) from None
        _clear(entries.values(), journals)


def undo_unfinished(root: Path) -> bool:
    """Whether there was a fix to undo. A file that has been edited since is left as it is."""
    journal = root / JOURNAL
    if not journal.is_file():
        return False
    try:
        # One that is cut short was being written, and then nothing else had been.
        rows = json.loads(text) if (text := journal.read_bytes()).endswith(b"]]") else []
        entries = [
            _Entry(Path(os.path.realpath(root / path)), digest, is_new) for path, digest, is_new in rows
        ]
        fixed = [
            each
            for each in entries
            if each.target.is_file() and _digest(each.target.read_bytes()) == each.digest
        ]
        # With no draft left, every file was replaced, and only the clearing up remains.
        if any(each.beside("draft").exists() for each in entries):
            for entry in reversed(fixed):
                if not entry.is_new:
                    os.replace(entry.beside("backup"), entry.target)
                elif entry.target.is_relative_to(root):
                    entry.target.unlink()
        _clear(entries, [journal])
    except (OSError, ValueError, TypeError) as error:
        raise ProjectError(f"cannot undo the unfinished fix that {journal} records: {error}") from None
    return True


def _clear(entries: Iterable[_Entry], journals: Iterable[Path]) -> None:
    for path in (*(each.beside(role) for each in entries for role in ("draft", "backup")), *journals):
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def _stops_deferred() -> Iterator[None]:
    """A request to stop takes effect once the files agree with each other."""
    received: list[int] = []
    stops = _STOPS if threading.current_thread() is threading.main_thread() else []
    handlers = {stop: signal.signal(stop, lambda number, _: received.append(number)) for stop in stops}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for number in received[:1]:
            signal.raise_signal(number)


def _create(path: Path, data: bytes, like: os.stat_result | None = None) -> None:
    """With the mode of another file and, where allowed, its owner."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    with open(os.open(path, flags, 0o600 if like else 0o666), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if like:
        with contextlib.suppress(OSError, AttributeError):
            os.chown(path, like.st_uid, like.st_gid)
        path.chmod(stat.S_IMODE(like.st_mode))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()

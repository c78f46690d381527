"""The result cache on disk: JSON in the user's cache folder. Whatever goes wrong here is only a miss."""

import contextlib
import hashlib
import json
import os
import re
import stat
import sys
import time
from pathlib import Path
from typing import Any

MOST_BYTES = 300_000_000
MOST_FILES = 400
MOST_IDLE_SECONDS = 30 * 86_400

_FORMAT = "cachelint-cache-1"
_OUR_NAME = re.compile(r"[a-z]+-[0-9a-f]{32}\.(?:jsonl|[0-9a-f]{16}\.partial)")
_ABANDONED_SECONDS = 3_600
_OPEN_FLAGS = sum(getattr(os, name, 0) for name in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK"))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def digest_of(*parts: object) -> str:
    """For parts whose `repr` is the same in every process."""
    return digest(ascii(parts).encode())


def cache_folder(root: Path) -> str | None:
    """None where it would lie inside the project, whose authors could then plant results in it."""
    folder = os.environ.get("CACHELINT_CACHE_DIR")
    if not folder:
        from platformdirs import user_cache_dir

        folder = user_cache_dir("cachelint", appauthor=False, opinion=False)
        if not os.path.isabs(folder):
            return None
    folder = os.path.realpath(folder)
    return None if Path(folder).is_relative_to(os.path.realpath(root)) else folder


class CacheFile:
    """Two JSON lines: a seal, and the document. The seal covers the document, its subject and `version`."""

    def __init__(self, folder: str | None, kind: str, subject: object, version: str = "") -> None:
        """A new `version` of one subject takes the place of the old. With no folder, nothing is kept."""
        self._name = f"{kind}-{digest_of(subject)}"
        self._folder = folder
        self._version = version

    def load(self) -> Any:
        if self._folder is None:
            return None
        path = os.path.join(self._folder, f"{self._name}.jsonl")
        try:
            with open(os.open(path, os.O_RDONLY | _OPEN_FLAGS), "rb") as file:
                status = os.fstat(file.fileno())
                if not _is_ours(status) or status.st_size > MOST_BYTES:
                    return None
                seal, document = file.readline(200), file.read()
            if seal != self._seal(document):
                return None
            if time.time() - status.st_mtime > 86_400:
                with contextlib.suppress(OSError):
                    os.utime(path)  # Pruning goes by the last use.
            return json.loads(document)
        except (OSError, ValueError, RecursionError):
            return None

    def save(self, content: object) -> None:
        """Readers see the old file or the new one, whole; of two writers, the later wins."""
        if self._folder is None:
            return
        document = json.dumps(content, separators=(",", ":"), check_circular=False).encode() + b"\n"
        stem = os.path.join(self._folder, self._name)
        partial = f"{stem}.{os.urandom(8).hex()}.partial"
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            is_new = not os.path.lexists(f"{stem}.jsonl")
            with open(
                os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _OPEN_FLAGS, 0o600), "wb"
            ) as file:
                file.writelines([self._seal(document), document])
            os.replace(partial, f"{stem}.jsonl")
            if is_new:
                _prune(self._folder)
        except OSError:
            pass
        finally:
            with contextlib.suppress(OSError):
                os.unlink(partial)

    def _seal(self, document: bytes) -> bytes:
        return json.dumps([_FORMAT, digest_of(self._name, self._version, digest(document))]).encode() + b"\n"


def _is_ours(status: os.stat_result) -> bool:
    """Whether nobody but this user could have written the file."""
    if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        return False
    return stat.S_ISREG(status.st_mode)


def _prune(folder: str) -> None:
    """Removes our least recently used files, and never anything else that the folder holds."""
    files = []
    for name in filter(_OUR_NAME.fullmatch, os.listdir(folder)):
        with contextlib.suppress(OSError):
            status = os.lstat(os.path.join(folder, name))
            files.append((time.time() - status.st_mtime, status.st_size, name))
    total = 0
    for count, (idle, size, name) in enumerate(sorted(files), 1):
        total += size
        longest = _ABANDONED_SECONDS if name.endswith(".partial") else MOST_IDLE_SECONDS
        if total > MOST_BYTES or count > MOST_FILES or idle > longest:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(folder, name))

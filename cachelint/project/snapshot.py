"""What each file held when a run began, as a digest, found without reading files that have not changed."""

import os
import sys
import time
from collections.abc import Iterable, Mapping
from typing import Any

from cachelint.project.cache import digest
from cachelint.project.documents import read_bytes

Stamps = dict[str, list[str]]
"""For each path: its size, times and inode, and the digest that went with them."""

# A second edit within one tick of the file system's clock leaves the same times, and FAT ticks every 2 s.
SETTLE_NANOSECONDS = 3 * 10**9
# Windows keeps no change time, so an edit whose modification time was put back would go unseen.
_STAMPS_TELL = sys.platform != "win32"


class Snapshot:
    def __init__(self, root: str, paths: Iterable[str], overlays: Mapping[str, bytes], known: Stamps) -> None:
        self.versions: dict[str, str] = {}
        """The digest of each file, or why it cannot be read."""
        self.sizes: dict[str, int] = {}
        self.stamps: Stamps = {}
        """Only of files that had settled, since no other stamp proves anything."""
        self.unread_stamps: list[str] = []
        """Of files that exist and cannot be read whole, such as large ones, which are still searched."""
        self.has_unsaved_text = False
        self._root = os.path.join(root, "")
        self._overlays = dict(overlays)
        self._contents: dict[str, bytes] = {}
        settled = time.time_ns() - SETTLE_NANOSECONDS
        for path in paths:
            self._add_from_disk(path, known.get(path), settled)
            if path in overlays:
                on_disk, self.versions[path] = self.versions[path], digest(overlays[path])
                self.sizes[path] = len(overlays[path])
                self.has_unsaved_text |= on_disk != self.versions[path]

    def _add_from_disk(self, path: str, known: list[str] | None, settled: int) -> None:
        stamp = ""
        try:
            status = os.stat(self._root + path)
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
            if known and known[0] == stamp:
                version = known[1]
            else:
                self._contents[path] = read_bytes(self._root + path)
                version = digest(self._contents[path])
        except OSError as error:
            self.versions[path], self.sizes[path] = f"!{error.strerror or error}", 0
            self.unread_stamps.append(stamp)
            return
        self.versions[path], self.sizes[path] = version, status.st_size
        if _STAMPS_TELL and max(status.st_mtime_ns, status.st_ctime_ns) < settled:
            self.stamps[path] = [stamp, version]

    def read(self, path: str) -> bytes:
        """The very bytes that `versions` describes, or OSError."""
        if path in self._overlays:
            return self._overlays[path]
        if path in self._contents:
            return self._contents[path]
        version = self.versions[path]
        if version.startswith("!"):
            raise OSError(version[1:])
        try:
            data = read_bytes(self._root + path)
        except OSError:
            raise FileChanged(path) from None
        if digest(data) != version:
            raise FileChanged(path)
        return data

    def __getstate__(self) -> dict[str, Any]:
        """A worker that is not forked reads the files for itself."""
        return vars(self) | {"_contents": {}, "stamps": {}}


class FileChanged(BaseException):
    """A file was edited during the run. No `except Exception` may turn that into a result."""

"""Reading files safely: bounded, regular files only, in the encodings that editors save."""

import json
import os
import stat
from pathlib import Path

from cachelint.project.errors import ProjectError

MAX_FILE_BYTES = 2_000_000


def read_bytes(path: str | Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Raises OSError, whose text names the cause but not the path."""
    try:
        # Checked before opening, since opening a FIFO blocks and opening a device can have effects.
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise OSError("not a regular file")
        if status.st_size > limit:
            raise OSError(f"larger than the limit of {limit // 1_000_000} MB")
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise type(error)(error.strerror or str(error)) from None


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8, or the UTF-16 that Windows PowerShell and Notepad write."""
    return data.decode(json.detect_encoding(data), errors)


def read_document(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """The text of a configuration or baseline file."""
    try:
        return decode(read_bytes(path, limit))
    except OSError as error:
        raise ProjectError(f"cannot read {path}: {error}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ProjectError(f"{path}: line {line} is not UTF-8 text; save the file as UTF-8") from None


def write_document(path: Path, text: str) -> None:
    """Replaces the file in one step, so that an interrupted run leaves the old one whole."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f"{target.name}.{os.getpid()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_text(text, encoding="utf-8", errors="replace", newline="\n")
            os.replace(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise ProjectError(f"cannot write {path}: {error.strerror}") from None

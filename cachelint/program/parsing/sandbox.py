"""Run LibCST in a child process, since deep nesting crashes it and bulk stalls it."""

import atexit
import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

Edit = tuple[int, int, str]
"""Start offset, end offset and replacement."""

CPU_SECONDS_PER_FILE = 5.0
_WALL_SECONDS_PER_STATEMENT = 30.0

# Isolated mode hides the working directory and PYTHONPATH, but also an install in the user's site folder.
_BOOTSTRAP = """
import importlib.util, sys
for name, folder in zip(("cachelint", "libcst"), sys.argv[1:]):
    if importlib.util.find_spec(name) is None:
        sys.path.append(folder)
from cachelint.program.parsing.worker import serve
serve()
"""


class SandboxFailure(Exception):
    """The text completes "the statement on line N ..."."""


class _Child:
    """One per process, started on first use. It ends when its input closes, so it cannot outlive us."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, source: str, seconds: float) -> tuple[list[Edit], float]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = _start()
            try:
                answer = _exchange(self._process, json.dumps([source, seconds]).encode() + b"\n")
            except BaseException:
                self.stop()
                raise
        edits, spent = json.loads(answer)
        return [(start, end, replacement) for start, end, replacement in edits], spent

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(OSError), process:
                process.kill()

    def disown(self) -> None:
        """After a fork, the child process and its pipes remain the parent's."""
        if self._process is not None:
            self._process.returncode = 0
        self._lock, self._process = threading.Lock(), None


_child = _Child()
atexit.register(_child.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_child.disown)


def edits_for(sources: Sequence[str]) -> Iterator[list[Edit]]:
    """The edits that lower each of one file's statements; none for a statement that LibCST rejects."""
    remaining = CPU_SECONDS_PER_FILE
    for source in sources:
        edits, spent = _child.ask(source, max(remaining, 1e-6))
        remaining -= spent
        yield edits


def _start() -> subprocess.Popen[bytes]:
    folders = [Path(__file__).parents[3]]
    libcst = importlib.util.find_spec("libcst")
    if libcst and libcst.origin and Path(libcst.origin).parents[1] != Path.cwd():
        folders.append(Path(libcst.origin).parents[1])
    try:
        return subprocess.Popen(
            [sys.executable, "-I", "-c", _BOOTSTRAP, *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    except OSError as error:
        raise SandboxFailure(f"needs LibCST, whose process did not start: {error}") from None


def _exchange(process: subprocess.Popen[bytes], request: bytes) -> bytes:
    assert process.stdin is not None
    assert process.stdout is not None
    # The child limits its own processor time where the system can; this covers the rest.
    watchdog = threading.Timer(_WALL_SECONDS_PER_STATEMENT, process.kill)
    watchdog.start()
    try:
        process.stdin.write(request)
        process.stdin.flush()
        answer: bytes = process.stdout.readline()
    except OSError:
        answer = b""
    finally:
        watchdog.cancel()
        watchdog.join()
    if not answer.endswith(b"\n"):
        raise SandboxFailure("is too large or too deeply nested: LibCST crashed or ran out of time")
    return answer

"""The sandbox's child: one JSON request a line in, one answer a line out."""

import contextlib
import gc
import json
import signal
import sys
import time

_MEMORY_BYTES = 600 * 2**20


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.disable()  # Collecting while LibCST defines its classes only slows the start.
    from cachelint.program.parsing.lowering import lower

    gc.freeze()
    gc.enable()
    _limit_memory()
    for request in sys.stdin.buffer:
        source, seconds = json.loads(request)
        started = time.process_time()
        _die_after(seconds)
        edits = lower(source)
        _die_after(0)
        print(json.dumps([edits, time.process_time() - started]), flush=True)


def _limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        for kind, limit in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, _MEMORY_BYTES):
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(kind, (limit, limit))


def _die_after(cpu_seconds: float) -> None:
    """The signal's default action ends the process even inside native code. Zero disarms it."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)

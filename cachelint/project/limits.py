"""Bounds on the time and memory that one piece of work may take, and the garbage collector's schedule."""

import contextlib
import gc
import mmap
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

MEMORY_BYTES = 400 * 2**20

_TICK_SECONDS = 0.1
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_GRACE_SECONDS = 1.0
_is_expendable = False


class Overrun(BaseException):
    """No `except Exception` in the work may swallow it."""


@contextlib.contextmanager
def bounded(seconds: float) -> Iterator[None]:
    """Raises Overrun in a block that takes more processor time than this, or too much memory."""
    has_timers = sys.platform != "win32" and threading.current_thread() is threading.main_thread()
    with (_by_signal if has_timers else _by_thread)(seconds):
        yield
    # Soon enough that the garbage is still in the processor's cache. What survives is not scanned again.
    if gc.get_count()[0] > _OBJECTS_BETWEEN_COLLECTIONS:
        gc.collect(0)


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Left alone, the collector scans every syntax tree many times over and frees nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def make_expendable() -> None:
    """Lets the system end this process where native code overruns, which no exception can interrupt."""
    global _is_expendable
    _is_expendable = True
    if sys.platform != "win32":
        import resource

        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        limits = {resource.RLIMIT_CORE: 0}
        if mapped := _memory()[0]:
            limits[resource.RLIMIT_AS] = mapped + 2 * MEMORY_BYTES
        for kind, limit in limits.items():
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))


def _memory() -> tuple[int, int]:
    """Mapped and resident bytes; the first is 0 and the second a peak where the system tells no more."""
    try:
        with open("/proc/self/statm", "rb", buffering=0) as file:
            mapped, resident = file.read().split()[:2]
        return int(mapped) * mmap.PAGESIZE, int(resident) * mmap.PAGESIZE
    except OSError:
        if sys.platform == "win32":
            return 0, 0
        import resource

        return 0, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
            1 if sys.platform == "darwin" else 1024
        )


def _meter(seconds: float) -> Callable[[], bool]:
    """Tells, each time it is asked, whether the bounds have been passed."""
    deadline = time.process_time() + seconds
    resident: list[int] = []

    def is_over() -> bool:
        resident[1:] = [_memory()[1]]
        return time.process_time() > deadline or resident[-1] - resident[0] > MEMORY_BYTES

    return is_over


@contextlib.contextmanager
def _by_signal(seconds: float) -> Iterator[None]:
    assert sys.platform != "win32"
    is_over = _meter(seconds)

    def tick(*_: object) -> None:
        if is_over():
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise Overrun

    before = signal.signal(signal.SIGVTALRM, tick)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, _TICK_SECONDS, _TICK_SECONDS)
        if _is_expendable:
            signal.setitimer(signal.ITIMER_PROF, seconds + _GRACE_SECONDS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if _is_expendable:
            signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGVTALRM, before)


@contextlib.contextmanager
def _by_thread(seconds: float) -> Iterator[None]:
    is_over, working = _meter(seconds), threading.get_ident()
    finished, ending = threading.Event(), threading.Lock()

    def watch() -> None:
        while not finished.wait(_TICK_SECONDS):
            if is_over():
                import ctypes

                with ending:
                    if not finished.is_set():
                        raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
                        raise_in(ctypes.c_ulong(working), ctypes.py_object(Overrun))
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        with ending:
            finished.set()

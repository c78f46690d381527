"""How a function uses what it reads: whether it fills the entry on a miss, and what a hit skips."""

from collections.abc import Sequence, Set
from typing import TYPE_CHECKING

from cachelint.flow.frames import Frame
from cachelint.flow.values import Assign, Changed, Choice, Exit, Guard, Item, Op, Param, Value, plain, walk

if TYPE_CHECKING:
    from cachelint.families.stores.operations import Operation


class Lookup:
    """The operations on one key, among the events around them."""

    def __init__(self, events: Sequence[Value], operations: Sequence["Operation"]) -> None:
        frames = {frame for operation in operations for frame in operation.event.frame.chain()}
        self.events = [event for event in events if event.frame in frames]
        self.reads = {
            event
            for each in operations
            if each.action in ("read", "fetch")
            for event in _with_callers(each.event)
        }
        """With the calls of the wrappers that they lie in."""
        self.own = {event for each in operations for event in _with_callers(each.event)}
        self.miss_only: set[Value] = set()
        """The events that a hit skips."""
        self.fills_on_miss = False
        self.answers_on_hit = False
        """Whether a hit returns something, be it only `True`."""
        first = next((each.event for each in operations if each.action == "read"), None)
        writes = [each.event for each in operations if each.action in ("write", "append", "claim")]
        if first is not None and writes:
            self._find_miss(first, writes[-1])

    @property
    def updates_hit(self) -> bool:
        """Whether an argument is written into a field of the entry that was found."""
        return any(
            isinstance(event, Assign)
            and event.how == "attribute"
            and plain(event.base) in self.reads
            and isinstance(event.value and plain(event.value), Param)
            for event in self.events
        )

    def _find_miss(self, read: Value, write: Value) -> None:
        later = (guard for guard in write.guards if guard not in read.guards)
        miss = {guard for guard in later if _is_about(guard, self.reads, read)}
        is_past_hit = False
        for event in self.events:
            if is_past_hit or not miss.isdisjoint(event.guards):
                self.miss_only.add(event)
            # A hit that returns only if it is still fresh leaves no condition on the write.
            if isinstance(event, Exit) and event.how != "raise" and event.frame in write.frame.chain():
                own = (guard for guard in event.guards if guard not in write.guards)
                is_hit = any(_is_about(guard, self.reads, read) for guard in own)
                self.answers_on_hit |= is_hit and getattr(plain(event.value), "value", True) is not None
                is_past_hit |= is_hit or (isinstance(read, Item) and plain(event.value) in self.reads)
            if event is write:
                self.fills_on_miss = event in self.miss_only
                break


def tests_result(frame: Frame, reads: Set[Value]) -> bool:
    return any(_is_about(guard, reads, None) for guard in frame.own_guards())


def is_served(frame: Frame, value: Value, event: Value) -> bool:
    """Whether the function hands back the value, or what the event gave."""
    wanted = {plain(value), event, *(walk(value, 4)[1:] if _is_packed(value) else ())}
    return any(not wanted.isdisjoint(walk(ending.value, 30)) for ending in frame.exits)


def _is_packed(value: Value) -> bool:
    return type(value).__name__ in ("Call", "Seq", "Map")


def _with_callers(event: Value) -> list[Value]:
    return [event, *(frame.call for frame in event.frame.chain() if frame.call)]


def _is_about(guard: Guard, reads: Set[Value], read: Value | None) -> bool:
    if isinstance(guard.test, Op) and guard.test.operator == "Except":
        return isinstance(read, Item)
    pending = [guard.test]
    for value in pending:
        if value in reads:
            return True
        if len(pending) < 40 and not isinstance(value, Changed):
            pending += value.options if isinstance(value, Choice) else value.children()
    return False

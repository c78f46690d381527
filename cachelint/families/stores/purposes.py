"""What an entry is for, where that changes what may be shared: a lock, a conversation, a set of rights."""

from collections.abc import Sequence

from cachelint import words
from cachelint.families.stores.anchors import is_only_packed
from cachelint.families.stores.dependence import verdict_tests
from cachelint.families.stores.lookups import Lookup, is_served
from cachelint.families.stores.operations import Operation
from cachelint.flow.values import Call, Const, Map, Named, Op, Param, Value, plain, walk, written_name
from cachelint.principals.inputs import Input
from cachelint.words import LISTS, Kind

_CLOCKS_AND_LOCKS = frozenset({"time", "monotonic", "now", "utcnow", "Lock", "RLock", "Semaphore", "Event"})


def holds_no_data(operations: Sequence[Operation], lookup: Lookup) -> bool:
    """A lock, a counter, a flag or an index of other entries, told by what is stored."""
    writes = [each for each in operations if each.value is not None]
    reads = [each.origin for each in operations if each.action == "read"]
    is_handed_out = any(is_served(read.frame, read.event, read.event) for read in reads)
    if any(each.action == "count" for each in operations):
        return True
    if any(each.action == "claim" for each in writes) and not is_handed_out:
        return True
    if (is_handed_out or lookup.answers_on_hit) and any(verdict_tests(each, lookup) for each in writes):
        return False
    return bool(writes) and all(_is_marker(each, lookup) for each in writes)


def _is_marker(write: Operation, lookup: Lookup) -> bool:
    stored = write.origin.stored
    assert stored is not None
    if write.action == "append":
        members = getattr(plain(stored), "entries", None)  # A sorted set takes `{member: score}`.
        name = written_name(members[0].key or stored if members and len(members) == 1 else stored)
        return words.is_identifier(name) or words.words(name)[-1:] == ("key",) or _is_moment(stored)
    made = plain(stored)
    is_step = isinstance(made, Op) and made.operator in ("Add", "Sub")
    if is_step and any(isinstance(o, Const) and isinstance(o.value, int) for o in made.children()):
        return not lookup.reads.isdisjoint(walk(made, 20))
    values = [entry.value for entry in made.entries] if isinstance(made, Map) and made.entries else [made]
    return isinstance(made, Const) or all(map(_is_moment, values))


def _is_moment(value: Value) -> bool:
    made = plain(value)
    while isinstance(made, Call) and made.name not in _CLOCKS_AND_LOCKS and len(made.children()) <= 2:
        if made.name not in LISTS["conversion"] and made.name != "timestamp":
            return False
        made = plain(made.receiver or made.children()[-1])
    return isinstance(made, Call) and made.name in _CLOCKS_AND_LOCKS


def records_identity(writes: Sequence[Operation], inputs: Sequence[Input]) -> bool:
    """Whether identities are only written down in the value, as in a table from codes to users."""
    identities = [each for each in inputs if each.kind and not each.covered]
    stored = [value for write in writes if (value := write.origin.stored)]
    return bool(identities) and all(
        each.exact
        and each.kind != Kind.MODEL
        and (each.direct or any(is_only_packed(v, each.value) for v in stored))
        for each in identities
    )


def is_conversation(writes: Sequence[Operation], said: set[str]) -> bool:
    about = said & LISTS["conversation"]
    if about - {"history", "messages"} or (about and "chat" in said):
        return True
    for operation in writes:
        parts = walk(operation.value, 30) if operation.value else []
        if any(isinstance(part, Const) and part.value == "role" for part in parts):
            return True
        grows = operation.action == "append" or any(
            isinstance(p, Op) and p.operator == "Add" for p in parts[:3]
        )
        names = (part.name for part in parts if isinstance(part, (Named, Param)))
        if (grows or about) and any(words.mentions(name, "message") for name in names):
            return True
    return False

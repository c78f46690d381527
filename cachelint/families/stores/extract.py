"""Groups a traced function's store operations by key."""

from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.stores import disk, memoizers, operations, slots
from cachelint.families.stores.effective_key import sketch_of
from cachelint.families.stores.operations import Operation, events_of
from cachelint.families.stores.protections import Protections
from cachelint.families.stores.settings import settings_facts
from cachelint.families.stores.sites import site_of
from cachelint.flow.values import plain, walk
from cachelint.summaries import texts

_SHORT_FUNCTION = 20


def extract(context: Context) -> Iterator[object]:
    if context.frame.name.endswith(".__deepcopy__"):
        return  # Its `memo` is keyed by `id()` as the protocol demands, and lasts for one copy.
    if context.subject is None:
        yield from settings_facts(context)
    for operation, run, by_address in memoizers.memoized(context):
        yield site_of(context, [operation], Protections(context, []), by_address, run)
    for operation in slots.operations(context):
        if _serves_entry(context, operation):
            yield site_of(context, [operation], Protections(context, []))
    for group in _groups(context):
        protections = Protections(context, group)
        if _is_a_cache(context, group, protections):
            yield site_of(context, group, protections)


def _groups(context: Context) -> Iterator[list[Operation]]:
    by_store: dict[str, list[Operation]] = {}
    for event in events_of(context):
        for operation in (*operations.operations(context, event), *disk.operations(context, event)):
            by_store.setdefault(operation.store.home.identity, []).append(operation)
    for found in by_store.values():
        if not _may_be_a_cache(found):
            continue
        by_key: dict[str, list[Operation]] = {}
        for operation in found:
            by_key.setdefault(sketch_of(context, operation), []).append(operation)
        yield from _with_whole_hashes(by_key)


def _may_be_a_cache(found: list[Operation]) -> bool:
    if any(operation.store.is_known for operation in found):
        return True
    actions = {operation.action for operation in found}
    if found[0].store.home.lifetime == "call":
        return False
    return bool(actions & {"append", "fetch"}) or actions >= {"read", "write"}


def _with_whole_hashes(by_key: dict[str, list[Operation]]) -> Iterator[list[Operation]]:
    """`hgetall(name)` reads what `hset(name, field, value)` writes."""
    for sketch, group in by_key.items():
        is_read = any(operation.action == "read" for operation in group)
        wider = [
            operation
            for other, operations_on_it in by_key.items()
            if not is_read and other and sketch.startswith(f"{other} ")
            for operation in operations_on_it
            if operation.action == "read" and operation.store.client is not None
        ]
        yield [*wider, *group]


def _is_a_cache(context: Context, group: list[Operation], protections: Protections) -> bool:
    if any(operation.store.is_known for operation in group):
        return True
    last = next((operation for operation in reversed(group) if operation.value is not None), group[-1])
    if last.action == "append":
        return last.store.library == "dict"
    reads = {operation.event for operation in group if operation.action == "read"}
    if last.value is not None and not reads.isdisjoint(walk(last.value, 60)):
        return False  # The new value is made from the old one, so this is state.
    # An object's dict with fixed keys is a record of its state.
    is_record = last.store.home.lifetime != "process" or last.store.home.identity.count(":") > 0
    if is_record and all(texts.literal(context.evaluator, part) is not None for part in last.key):
        return False
    return (protections.fills_on_miss or last.action == "fetch") and _serves_entry(context, last)


def _serves_entry(context: Context, operation: Operation) -> bool:
    """Whether the function is there to give the value, and does not just keep some state on its way."""
    frame = operation.event.frame
    if frame.function is None or context.evaluator.size(frame.function) <= _SHORT_FUNCTION:
        return True
    stored = operation.value and plain(operation.value)
    return any(
        value in (stored, operation.event) for ending in frame.exits for value in walk(ending.value, 12)
    )

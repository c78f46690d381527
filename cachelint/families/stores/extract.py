"""Groups a traced function's store operations by key."""

import re
from collections.abc import Iterator

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.stores import memoizers, slots
from cachelint.families.stores.accesses import accesses
from cachelint.families.stores.effective_key import sketch_of
from cachelint.families.stores.guards import Guards
from cachelint.families.stores.lookups import Lookup, is_served
from cachelint.families.stores.operations import Operation
from cachelint.families.stores.purposes import is_conversation
from cachelint.families.stores.settings import settings_facts
from cachelint.families.stores.sites import site_of
from cachelint.flow.values import walk
from cachelint.summaries import texts


def extract(context: Context) -> Iterator[object]:
    if context.frame.name.endswith(".__deepcopy__"):
        return  # Its `memo` is keyed by `id()` as the protocol demands, and lasts for one copy.
    if context.subject is None:
        yield from settings_facts(context)
    for operation, run, by_address in memoizers.memoized(context):
        yield site_of(context, [operation], by_address=by_address, memoized=run)
    for operation in slots.operations(context):
        yield site_of(context, [operation])
    for group in _groups(context):
        guards = Guards(context, group)
        is_cache = _is_a_cache(context, group, guards.lookup)
        if is_cache or _may_be_one(context, group):
            site = site_of(context, group, guards, is_cache=is_cache)
            if is_cache or site.dropped or site.writes or any(part.kind for part in site.key):
                yield site


def _groups(context: Context) -> Iterator[list[Operation]]:
    by_store: dict[str, dict[str, list[Operation]]] = {}
    for operation in accesses(context).operations:
        if operation.store.is_known or operation.store.home.lifetime != "call":
            by_key = by_store.setdefault(operation.store.home.identity, {})
            by_key.setdefault(sketch_of(context, operation), []).append(operation)
    for by_key in by_store.values():
        yield from (group for group in _with_whole_hashes(by_key) if _is_supplied_here(context, group))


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


def _is_supplied_here(context: Context, group: list[Operation]) -> bool:
    """False for a callee's own cache, which is judged there."""
    writes = [operation for operation in group if operation.value is not None]
    frames = (writes or group)[-1].origin.frame.chain()
    callees = {frame for frame in frames if frame.call and not context.is_followed(frame.call)}
    return any(callees.isdisjoint(operation.event.frame.chain()) for operation in group)


def _is_a_cache(context: Context, group: list[Operation], lookup: Lookup) -> bool:
    if any(operation.store.is_known for operation in group):
        return True
    last = next((operation for operation in reversed(group) if operation.value is not None), None)
    if last is None or last.value is None:
        return False
    if last.action == "append":
        return last.store.library == "dict" and is_conversation(
            [last], set(words.words(last.store.home.name))
        )
    if not lookup.reads.isdisjoint(walk(last.value, 60)) or lookup.updates_hit:
        return False  # The new value is made from the old one, so this is state.
    origin = last.origin
    hands_out = any(
        is_served(origin.frame, value, origin.event) for value in (origin.stored, *lookup.reads) if value
    )
    return (lookup.fills_on_miss or last.action == "fetch") and hands_out and not _is_record(context, last)


def _is_record(context: Context, operation: Operation) -> bool:
    """An object's dict with several fixed keys is a record of its state."""
    home, frame = operation.store.home, operation.event.frame
    if home.lifetime != "instance" or any(texts.literal(context.evaluator, p) is None for p in operation.key):
        return False
    fixed_key = re.compile(rf"""\.{re.escape(home.name)}(?:\[|\.get\()\s*["']([^"']+)""")
    codebase = context.evaluator.codebase
    methods = codebase.definitions_matching(frame.path, fixed_key, frame.name.partition(".")[0])
    return len({key for name in methods for key in fixed_key.findall(codebase.text(frame.path, name))}) > 1


def _may_be_one(context: Context, group: list[Operation]) -> bool:
    """A lasting mapping or object that is filled in one function and read in another."""
    store = group[0].store
    is_own = group[0].event.frame is context.frame and context.subject is not None
    is_own = is_own and all(operation.action != "append" for operation in group)
    return is_own and store.library in ("dict", "") and store.home.lifetime in ("process", "instance")

"""What the arguments and the receiver of a recognised call say about its scope."""

import re

from cachelint.families.context import Context
from cachelint.families.vectors import builders, requests
from cachelint.families.vectors.expressions import flatten
from cachelint.families.vectors.handles import Handle, handle_of
from cachelint.families.vectors.models import VectorMethod, VectorStoreModel
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import by_name, name_of, named_arguments, unseen_keywords
from cachelint.flow.values import Attr, Call, Const, Param, Value, walk
from cachelint.principals import words
from cachelint.summaries import containers

EMBEDDING = re.compile(r"embed|vector|(^|_)q?(vec|emb)s?($|_)|^encode$|^query_texts$")
_NOT_A_PLACE = re.compile(
    r"embed|^(llm|callback\w*|search_\w+|texts|documents|metadatas?|ids|headers|timeout)$"
)


def operation_of(
    context: Context, call: Call, store: VectorStoreModel, method: VectorMethod, given: dict[str, Value]
) -> Operation:
    assert call.receiver is not None
    operation = Operation(call, store, method.action, results=call, argument=method.argument)
    read_handle(context, operation, call.receiver)
    if method.action == "retriever" and "search_kwargs" in store.requests:
        for name in [name for name in given if name not in store.requests]:
            why = f"is passed as `{name}=`, which `{call.name}` accepts and discards"
            operation.void.append((given.pop(name), why))
    others = sort_arguments(context, operation, given)
    if method.action == "write":
        operation.payload += others.values()
    elif store.id == "unknown":
        rest = (value for name, value in others.items() if not EMBEDDING.search(f"{name} {name_of(value)}"))
        operation.partitions += [value for value in rest if not _is_computed_query(context, value)]
    if any(not _is_from_client(context, value) for value in unseen_keywords(context.evaluator, call)):
        operation.doubt = "it is given keyword arguments that cannot be seen"
    if store.chained and method.action == "search":
        _read_chain(context, operation, call)
    return operation


def _is_computed_query(context: Context, value: Value) -> bool:
    return any(EMBEDDING.search(name_of(part).lower()) for part in walk(value, 6))


def _is_from_client(context: Context, value: Value) -> bool:
    return any(atom.client for atom in context.keys.read(value))


def sort_arguments(context: Context, operation: Operation, given: dict[str, Value]) -> dict[str, Value]:
    """Put each argument where its name says it belongs, and give back the rest."""
    evaluator, store = context.evaluator, operation.store
    others = {}
    for name, value in given.items():
        if name in store.enforcing:
            if not _is_switched_off(context, value):
                operation.settled_by = "the server rejects a request that names no tenant"
        elif name in store.index or name in store.namespace:
            if not (isinstance(made := evaluator.reduce(value), Const) and not made.value):
                operation.names.append(value)
        elif name in store.partition:
            made = evaluator.reduce(value)
            if isinstance(made, Call) and made.name in store.shared_fallback:
                operation.void.append((value, f"goes through `{made.name}`, which may pick a shared shard"))
            else:
                operation.partitions.append(value)
        elif name in store.late_filter:
            operation.late.append((value, f"`{name}=`"))
        elif name in store.filter:
            operation.filters.append(value)
            operation.expressions.append(value)
        elif name == "search_kwargs":
            entries = containers.entries_or_whole(evaluator, value)
            sort_arguments(context, operation, by_name(evaluator, entries))
            operation.filters += [entry.value for entry in entries if entry.key is None]
        elif name in store.requests and not store.clause and operation.action != "write":
            inner = list(requests.nested(evaluator, value, store.filter))
            operation.filters += inner
            operation.expressions += inner
            operation.partitions += requests.nested(evaluator, value, store.partition)
            if isinstance(evaluator.reduce(value), (Param, Attr)) and name != "query":
                operation.doubt = "its request is built elsewhere"
        else:
            others[name] = value
    return others


def _is_switched_off(context: Context, value: Value) -> bool:
    made = context.evaluator.reduce(value)
    flag = context.evaluator.argument(made, "enabled", 0) if isinstance(made, Call) else made
    return not context.evaluator.constant(flag, True)


def read_handle(context: Context, operation: Operation, receiver: Value, depth: int = 0) -> None:
    evaluator, store = context.evaluator, operation.store
    handle = handle_of(evaluator, receiver)
    operation.holder = operation.holder or handle.holder
    operation.partitions += handle.keys
    operation.connections += handle.roots
    if store.subscripted:
        operation.names += reversed(handle.keys)
        attributes = [root for root in handle.roots[:1] if isinstance(root, Attr)]
        operation.names += [Const(root.name).like(root) for root in attributes]
    for made in handle.calls:
        if made.name in store.chained:
            continue
        name = made.name if made.name in store.openers else name_of(made.receiver or made)
        given = named_arguments(evaluator, made, store.openers.get(name, ()))
        for keyword, value in sort_arguments(context, operation, given).items():
            if _NOT_A_PLACE.search(keyword) or _NOT_A_PLACE.search(name_of(value)):
                continue
            if depth < 3 and re.search(r"store|context|collection|index|table|client", keyword):
                read_handle(context, operation, value, depth + 1)
            operation.connections.append(value)
    for change in handle.changes:
        if isinstance(change, Call) and change.name in store.switches:
            why = f"is set by `{change.name}` on a client that other requests share"
            operation.void += [(value, why) for value in change.arguments if handle.is_shared]
            operation.partitions += [] if handle.is_shared else change.arguments
    if depth == 0 and any(_is_in_memory(store, made) for made in handle.calls):
        _read_lifetime(context, operation, handle)


def _is_in_memory(store: VectorStoreModel, made: Call) -> bool:
    is_backed = not {"storage_context", "persist_directory", "client"}.isdisjoint(made.keywords)
    return made.name.startswith(store.in_memory) and not is_backed


def _read_lifetime(context: Context, operation: Operation, handle: Handle) -> None:
    """An index in memory is as private as whatever holds it."""
    if not handle.is_shared:
        operation.settled_by = "the index is built for this call alone"
    for owner in handle.owners:
        frame = context.evaluator.objects.method_frame(owner, "__init__")
        for name, value in frame.parameters.items() if frame else ():
            if context.evaluator.vocabulary.kind(name) in words.PRINCIPALS:
                operation.partitions.append(value)


def _read_chain(context: Context, operation: Operation, call: Call) -> None:
    """LanceDB's and Weaviate's older `search(...).where(...)`."""
    evaluator, store = context.evaluator, operation.store
    query = builders.finished(context, call)
    stages = [getattr(stage, "change", stage) for stage in builders.links(context, query)]
    calls = [stage for stage in stages if isinstance(stage, Call)]
    is_late = any(made.name == "postfilter" for made in calls)

    def runs_late(made: Call) -> bool:
        return is_late or evaluator.constant(evaluator.argument(made, "prefilter", 1), True) is False

    def picked(late: bool) -> Value:
        return builders.conditions(
            context, query, lambda made: made.name in store.chained and runs_late(made) == late, mutable=True
        )

    operation.filters.append(picked(False))
    operation.late.append((picked(True), "`postfilter()`" if is_late else "`prefilter=False`"))
    operation.expressions += [
        value for made in calls if made.name in store.chained for value in made.args[:1]
    ]
    # These give a new handle, so one that was called for nothing does not count.
    for stage in builders.links(context, query):
        if isinstance(stage, Call) and stage.name in store.partition:
            operation.partitions += stage.args


def is_by_similarity(context: Context, operation: Operation, given: dict[str, Value]) -> bool:
    """A general-purpose database also runs other queries through the same method."""
    store = operation.store
    if store.clause:
        parts = {name: value for name, value in given.items() if name in store.requests}
        body = requests.split(context.evaluator, parts, store.clause)
        operation.filters += body.inside
        operation.late += [(value, "a clause outside the vector search") for value in body.outside]
        return body.has_clause
    if store.query_classes:
        made = handle_of(context.evaluator, given["query"]).calls if "query" in given else []
        return not made or any(call.name in store.query_classes for call in made)
    if store.marker and isinstance(operation.event, Call) and operation.event.name == "search":
        text = " ".join(flatten(context.evaluator, value).text for value in operation.expressions)
        return any(marker in text.upper() for marker in store.marker)
    return True

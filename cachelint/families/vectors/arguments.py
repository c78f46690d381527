"""What the arguments and the receiver of a recognised call say about its scope."""

import re

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.vectors import builders, requests
from cachelint.families.vectors.facts import PRINCIPALS
from cachelint.families.vectors.handles import Handle, handle_of, picks_from_mapping
from cachelint.families.vectors.identities import kind_of
from cachelint.families.vectors.models import VectorMethod, VectorStoreModel, catalog
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import by_name, name_of, named_arguments, unseen_keywords, words_in
from cachelint.flow.values import Attr, Call, Const, Map, Param, Spread, Value
from cachelint.summaries import containers

_NOT_A_PLACE = re.compile(
    r"embed|^(llm|callback\w*|search_\w+|texts|documents|metadatas?|ids|headers|timeout|user(name)?|auth)$"
)
_FOLDER = re.compile(r"path$|directory$|dir$")
_HOLDS_INDEX = re.compile(r"store|context|collection|index|table|client|vector_db")
_DEEPEST = 3


def operation_of(
    context: Context, call: Call, store: VectorStoreModel, method: VectorMethod, given: dict[str, Value]
) -> tuple[Operation, dict[str, Value]]:
    """Also gives the arguments that the model does not explain."""
    operation = Operation(call, store, method.action, results=call, argument=method.argument)
    if method.action in ("search", "retriever"):
        is_wrapped = method.action == "retriever" and "search_kwargs" in store.requests
        given = without_discarded(operation, given, store.requests if is_wrapped else None)
    others = sort_arguments(context, operation, given)
    if call.receiver:
        own = len(operation.names)
        read_handle(context, operation, call.receiver)
        operation.names = operation.names[own:] + operation.names[:own]
    if method.action == "write":
        operation.payload += [*others.values(), *unseen_keywords(context.evaluator, call)]
    else:
        operation.filters += unseen_keywords(context.evaluator, call)
        operation.filters += [value for value in call.args if isinstance(value, Spread)]
    if store.chained and method.action == "search":
        _read_chain(context, operation, call)
    return operation, others


def without_discarded(
    operation: Operation, given: dict[str, Value], only: tuple[str, ...] | None = None
) -> dict[str, Value]:
    lost = [name for name in given if name in operation.store.discards or (only and name not in only)]
    method = name_of(operation.event)
    operation.void += [
        (given[n], f"is passed as `{n}=`, which `{method}` accepts and discards") for n in lost
    ]
    return {name: value for name, value in given.items() if name not in lost}


def sort_arguments(context: Context, operation: Operation, given: dict[str, Value]) -> dict[str, Value]:
    """Put each argument where its name says it belongs, and give back the rest."""
    evaluator, store = context.evaluator, operation.store
    others = {}
    for name, value in given.items():
        made = evaluator.reduce(value)
        if name in store.enforcing:
            flag = evaluator.argument(made, "enabled", 0) if isinstance(made, Call) else made
            operation.settled = "enforced" if evaluator.constant(flag, True) else operation.settled
        elif name in store.index or name in store.namespace:
            is_blank = isinstance(made, Const) and not made.value
            (operation.partitions if is_blank else operation.names).append(value)
        elif name in store.partition and isinstance(made, Call) and made.name in store.shared_fallback:
            operation.void.append((value, f"goes through `{made.name}`, which may pick a shared shard"))
        elif name in store.partition:
            operation.partitions.append(value)
        elif name in store.late_filter:
            operation.late.append((value, f"`{name}=`"))
        elif name in store.filter and operation.action != "write":
            operation.filters.append(value)
            operation.expressions.append(value)
        elif name in _KEYWORD_HOLDERS and name in store.requests:
            entries = containers.entries_or_whole(evaluator, value)
            inner = by_name(evaluator, entries)
            sort_arguments(
                context, operation, without_discarded(operation, inner) if name == "search_kwargs" else inner
            )
            operation.filters += [entry.value for entry in entries if entry.key is None]
        elif name in store.requests and not store.clause and operation.action != "write":
            _read_request(context, operation, name, value)
        else:
            others[name] = value
    return others


_KEYWORD_HOLDERS = ("search_kwargs", "vector_store_kwargs")


def _read_request(context: Context, operation: Operation, name: str, request: Value) -> None:
    evaluator, store = context.evaluator, operation.store
    inner = list(requests.nested(evaluator, request, store.filter))
    operation.filters += inner
    operation.expressions += inner
    operation.partitions += requests.nested(evaluator, request, store.partition)
    made = evaluator.reduce(request)
    is_unread = isinstance(made, Call) and evaluator.callee(made)
    if is_unread or (isinstance(made, (Param, Attr)) and (name != "query" or store.query_classes)):
        operation.filters.append(request)


def read_handle(context: Context, operation: Operation, receiver: Value, depth: int = 0) -> None:
    evaluator, store = context.evaluator, operation.store
    handle = handle_of(evaluator, receiver)
    operation.holder = operation.holder or handle.holder
    is_opened = any(made.name in store.openers or made.name[:1].isupper() for made in handle.calls)
    is_local = store.name == "FAISS" or any(_is_in_memory(store, made) for made in handle.calls)
    # Handles that are kept under different keys may still all be of one index on the server.
    operation.partitions += handle.keys if is_local or not is_opened else ()
    if store.subscripted:
        operation.names += reversed(handle.keys)
        attributes = [root for root in handle.roots[:1] if root is evaluator.reduce(receiver)]
        operation.names += [Const(name_of(root)).like(root) for root in attributes]
    for made in handle.calls:
        if made.name not in store.chained and not picks_from_mapping(evaluator, made, handle):
            _read_opener(context, operation, made, depth)
    for change in handle.changes:
        if isinstance(change, Call) and change.name in store.switches:
            why = f"is set by `{change.name}` on a client that other requests share"
            operation.void += [(value, why) for value in change.arguments if handle.is_shared]
            operation.partitions += [] if handle.is_shared else change.arguments
    unseen = [*handle.roots[:1], *handle.unread]
    is_named = (
        isinstance(operation.event, Call)
        and operation.names
        and not store.namespace
        and store.id != "unknown"
    )
    (operation.connections if is_opened or is_named else operation.handles).extend(unseen)
    if depth == 0 and any(_is_in_memory(store, made) for made in handle.calls):
        _read_lifetime(context, operation, handle)


def _read_opener(context: Context, operation: Operation, made: Call, depth: int) -> None:
    evaluator, store = context.evaluator, operation.store
    name = made.name if made.name in store.openers else name_of(made.receiver or made)
    given = named_arguments(evaluator, made, store.openers.get(name, ()))
    if store.covering and _read_covering(context, operation, list(given.values())):
        return
    # A method of an unknown object may be the project's own, so its arguments prove nothing.
    is_library = catalog(context.models).of_origin(evaluator.origin(made.func)) or name in store.openers
    operation.handles += unseen_keywords(evaluator, made) if not operation.names else ()
    for keyword, value in sort_arguments(context, operation, given).items():
        if _NOT_A_PLACE.search(keyword) or _NOT_A_PLACE.search(name_of(value)):
            continue
        if depth < _DEEPEST and _HOLDS_INDEX.search(keyword) and keyword != "client":
            read_handle(context, operation, value, depth + 1)
        places = (
            operation.handles
            if _FOLDER.search(keyword) or not (is_library or operation.names)
            else operation.connections
        )
        places.append(value if is_library or made.receiver is None else made)


def _read_covering(context: Context, operation: Operation, schemas: list[Value]) -> bool:
    """A RedisVL index holds every key under its prefix, whatever its own name."""
    evaluator, key = context.evaluator, operation.store.covering
    described = [part for schema in schemas for part in requests.nested(evaluator, schema, ("index",))]
    for settings in described:
        given = by_name(evaluator, containers.entries_or_whole(evaluator, settings))
        operation.names += [given[key]] if key in given else []
        why = f"is in the index's name, and not in the `{key}` that says which keys it covers"
        operation.void += [(given["name"], why)] if "name" in given else []
    return bool(described)


def _is_in_memory(store: VectorStoreModel, made: Call) -> bool:
    is_backed = not {"storage_context", "persist_directory", "client"}.isdisjoint(made.keywords)
    return made.name.startswith(store.in_memory) and not is_backed


def _read_lifetime(context: Context, operation: Operation, handle: Handle) -> None:
    """An index in memory is as private as whatever holds it."""
    if not handle.is_shared and not operation.names:
        fed = (call for call in (*handle.calls, *handle.changes) if isinstance(call, Call))
        contents = context.inputs.read_all(value for call in fed for value in call.arguments)
        is_narrowed = any(each.kind or words.is_identifier(each.label) for each in contents)
        if is_narrowed or not any(each.source == "database" for each in contents):
            operation.settled = "private"
        else:
            operation.doubt = "it is built from a table's rows, whoever owns them"
    for owner in handle.owners:
        frame = context.evaluator.objects.method_frame(owner, "__init__")
        for name, value in frame.parameters.items() if frame else ():
            if kind_of(context.evaluator.vocabulary, name):
                is_principal = kind_of(context.evaluator.vocabulary, name) in PRINCIPALS
                (operation.partitions if is_principal else operation.handles).append(value)
        operation.handles += [owner.holder] if owner.holder and name_of(owner.holder) != "self" else []


def _read_chain(context: Context, operation: Operation, call: Call) -> None:
    """`search(...).where(...)`, as in LanceDB, Weaviate's older client and Elasticsearch's DSL."""
    evaluator, store = context.evaluator, operation.store
    query = builders.finished(context, call)
    stages = [getattr(stage, "change", stage) for stage in builders.links(context, query)]
    calls = [stage for stage in stages if isinstance(stage, Call)]
    is_late = any(made.name == "postfilter" for made in calls)

    def runs_late(made: Call) -> bool:
        is_switched = evaluator.constant(evaluator.argument(made, "prefilter", 1), True) is False
        return is_late or is_switched or made.name in store.late_filter

    def picked(late: bool) -> Value:
        return builders.conditions(
            context, query, lambda made: made.name in store.chained and runs_late(made) == late, mutable=True
        )

    operation.filters.append(picked(False))
    how = next((f"`{made.name}()`" for made in calls if made.name in ("postfilter", *store.late_filter)), "")
    operation.late.append((picked(True), how or "`prefilter=False`"))
    operation.expressions += [v for made in calls if made.name in store.chained for v in made.args[:1]]
    # These give a new handle, so one that was called for nothing does not count.
    for stage in builders.links(context, query):
        if isinstance(stage, Call) and stage.name in store.partition:
            operation.partitions += stage.args


def is_by_similarity(context: Context, operation: Operation, given: dict[str, Value]) -> bool:
    """A general-purpose database also runs other queries through the same method."""
    evaluator, store = context.evaluator, operation.store
    if store.clause:
        parts = {name: value for name, value in given.items() if name in store.requests}
        body = requests.split(evaluator, parts, store.clause)
        operation.filters += body.inside
        operation.late += [(value, "a clause outside the vector search") for value in body.outside]
        return body.has_clause
    if store.query_classes:
        made = handle_of(evaluator, given["query"]).calls if "query" in given else []
        return not made or any(call.name in store.query_classes for call in made)
    query = evaluator.reduce(given["query"]) if "query" in given else None
    if isinstance(query, Map) and any(evaluator.constant(entry.key) == "bool" for entry in query.entries):
        return "knn" in words_in(evaluator, [query])  # Elasticsearch's own client, beneath a wrapper.
    if not store.marker or name_of(operation.event) in store.marker:
        return True
    named = (name for name, value in given.items() if evaluator.constant(value, ...) is not None)
    text = " ".join([*named, words_in(evaluator, list(given.values()))])
    return bool(re.search(rf"\b({'|'.join(map(re.escape, store.marker))})\b", text))

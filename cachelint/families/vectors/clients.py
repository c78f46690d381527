"""Recognises calls to a vector store: through its client, a wrapper or plain HTTP, of known make or not."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cachelint.families.context import Context
from cachelint.families.vectors import requests
from cachelint.families.vectors.arguments import (
    is_by_similarity,
    operation_of,
    read_handle,
    sort_arguments,
    without_discarded,
)
from cachelint.families.vectors.following import around
from cachelint.families.vectors.handles import Handle, handle_of
from cachelint.families.vectors.models import VectorMethod, VectorStoreModel, catalog
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import (
    EMBEDDING,
    by_name,
    name_of,
    named_arguments,
    sources,
    words_in,
)
from cachelint.flow.values import Assign, Attr, Call, Const, Entry, External, Function, Value, walk
from cachelint.summaries import arguments, calls, containers, texts

RUNNERS = frozenset(
    "invoke ainvoke get_relevant_documents aget_relevant_documents retrieve aretrieve query aquery "
    "chat achat run run_async".split()
)
"""The methods that run a retriever."""
COUNT = re.compile(r"(^|_)(k|n|topk|topn|limit|count|size|top|results|neighbou?rs|matches)$", re.IGNORECASE)
SEARCHING = re.compile(
    r"search|query|similar|nearest|neighbo|retriev|knn|vector_find|^(lookup|match|top_k|candidates)$"
)
_SENDING = re.compile(r"(^|_)(post|put|request)(_json)?$")
_STORING = re.compile(r"^a?(add|upsert|insert|store|index|put)(_|$)")
_STORE_WORDS = re.compile(r"index|collection|store|table|vector|memory|milvus|qdrant|chroma|faiss|pinecone")
_ENTRY_WORDS = re.compile(
    r"emb|vec|metadata|point|top_k|n_results|query_texts|collection_name|filter|expr|rows"
)
_NEEDS_KEYWORD = {"get": {"where"}, "create": {"multi_tenancy_config", "tools", "file_id", "file_ids"}}
_QUERY = re.compile(r"^(query|question|text|prompt|q)(_|$)|threshold|score|distance|include|^ef_")


def recognise(context: Context, call: Call) -> Operation | None:
    known = catalog(context.models)
    if call.name in known.retriever_classes:
        return _retriever_object(context, call)
    if _SENDING.search(call.name) and (sent := _over_http(context, call)):
        return sent
    if call.receiver is None or not _is_worth_resolving(context, call, call.receiver):
        return None
    function = context.evaluator.callee(call)
    if function and not calls.is_stub(context.evaluator.definition(function)):
        return None  # A project's own method is judged by what it does.
    if call.name in RUNNERS and (running := _retriever_run(context, call)):
        return running
    store, is_certain = _store_of(context, call, function)
    if store is None or (call.name == "search" and not call.arguments):
        return None  # With nothing to be near to, a search is a scan.
    method = store.method(call.name) if store.id != "unknown" else None
    if method and method.action == "retriever" and _has_own_search(context, call.receiver, store):
        return None
    positional = method.positional if method else _parameters(context, call, function)
    given = named_arguments(context.evaluator, call, positional)
    method = method or _guessed_method(context, call.name, given)
    return _operation(context, call, store, method, given, is_certain) if method else None


def _operation(
    context: Context,
    call: Call,
    store: VectorStoreModel,
    method: VectorMethod,
    given: dict[str, Value],
    is_certain: bool,
) -> Operation | None:
    operation, others = operation_of(context, call, store, method, given)
    if method.action == "search" and not is_by_similarity(context, operation, given):
        return None
    if (store.open_arguments or not is_certain) and method.action != "write":
        operation.extras += [
            value
            for name, value in others.items()
            if not (_is_embedding(name, value) or COUNT.search(name) or _QUERY.search(name))
        ]
    return operation


def _has_own_search(context: Context, receiver: Value, store: VectorStoreModel) -> bool:
    """A retriever runs its store's search, and a subclass's own is judged where it is written."""
    evaluator = context.evaluator
    instance = evaluator.instance(receiver)
    names = (name for method in store.methods if method.action == "search" for name in method.names)
    return instance is not None and any(
        isinstance(evaluator.objects.class_member(instance.cls, name, receiver), Function) for name in names
    )


def _is_worth_resolving(context: Context, call: Call, receiver: Value) -> bool:
    """Resolving a receiver is costly, and names such as `get` and `add` are everywhere."""
    known = catalog(context.models)
    if call.name in known.distinctive:
        return True
    if call.name in _NEEDS_KEYWORD:
        return not _NEEDS_KEYWORD[call.name].isdisjoint(call.keywords)
    holders = " ".join(name_of(part) for part in walk(receiver, 5)).lower()
    if call.name in RUNNERS and re.search(r"retriever|engine", holders):
        return True
    if call.name not in known.method_names and not (
        SEARCHING.search(call.name) or _STORING.search(call.name)
    ):
        return False
    if re.search(r"search|hybrid|aggregate|recommend|discover|knn|command", call.name):
        return not re.match(r"re\b|\w*(pattern|regex|_re\b)", holders)
    names = [*call.keywords, *(name_of(part) for value in call.arguments for part in walk(value, 12))]
    keys = (part.value for value in call.arguments for part in walk(value, 6) if isinstance(part, Const))
    if not known.telling.keys().isdisjoint((*names, *keys)):
        return True
    return bool(call.spreads or _STORE_WORDS.search(holders) or _ENTRY_WORDS.search(" ".join(names).lower()))


def _store_of(
    context: Context, call: Call, function: Function | None
) -> tuple[VectorStoreModel | None, bool]:
    """Also whether that is certain, so that an argument which its model lacks does nothing for the scope."""
    assert call.receiver is not None
    known = catalog(context.models)
    unknown = known.named("unknown")
    if function:
        return unknown, False
    origin = context.evaluator.origin(call.receiver)
    store = known.of_origin(origin)
    if (
        store
        and "search_kwargs" in store.requests
        and isinstance(context.evaluator.reduce(call.receiver), Attr)
    ):
        store = (
            None
            if origin.rpartition(".")[2].islower() and not context.evaluator.types.declared(call.receiver)
            else store
        )
    if store and store.id == "llama-index":
        return _behind_llama_index(context, call, store), True
    if store and store.method(call.name):
        return store, True
    words = [*named_arguments(context.evaluator, call), *(name_of(part) for part in walk(call.receiver, 2))]
    for told in (known.telling[word] for word in words if word in known.telling):
        if told.method(call.name):
            return told, True
    asked = known.query_classes.get(name_of(context.evaluator.reduce(call.args[0]))) if call.args else None
    if asked and asked.method(call.name):
        return asked, True
    for told in (each for each in known.stores if each.clause and each.method(call.name) and not origin):
        if told.clause[0] in words_in(context.evaluator, call.arguments).split():
            return told, True
    imported = _imported_stores(context, call)
    if distinctive := known.distinctive.get(call.name):
        return imported[0] if len(imported) == 1 else distinctive, False
    if store or origin.startswith(
        ("builtins.list", "builtins.set", "re.", "numpy.", "sqlalchemy.", "django.")
    ):
        return None, False
    if len(imported) == 1 and _fits(context, call, imported[0]):
        return imported[0], False
    return unknown, False


def _imported_stores(context: Context, call: Call) -> list[VectorStoreModel]:
    """For a receiver of unknown type: the libraries with such a method that the file imports."""
    known = catalog(context.models)
    imports = context.evaluator.codebase.index(call.frame.path).imports.values()
    locate = context.evaluator.codebase.locate
    stores = {
        s.name: s for name in imports if (s := known.of_origin(name)) and not locate(call.frame.path, name)
    }
    return [store for store in stores.values() if store.method(call.name)]


def _fits(context: Context, call: Call, store: VectorStoreModel) -> bool:
    given = named_arguments(context.evaluator, call, _parameters(context, call, None))
    places = {"namespace", "tenant", "tenant_id", "collection", "filter", "filters", "where"}
    is_own = places & call.keywords.keys() <= {
        *store.index,
        *store.namespace,
        *store.partition,
        *store.filter,
    }
    is_told = bool(store.clause or store.marker) or not {*store.index, *store.filter}.isdisjoint(
        call.keywords
    )
    return is_own and (is_told or _guessed_method(context, call.name, given) is not None)


def _parameters(context: Context, call: Call, function: Function | None) -> list[str]:
    """With no signature to go by, an argument's own name says what it is."""
    if function is None:
        return [name_of(value) or str(number) for number, value in enumerate(call.args)]
    declared = arguments.declared(context.evaluator.definition(function).args)
    return [parameter.arg for parameter, _ in declared][function.receiver is not None :]


def _guessed_method(context: Context, name: str, given: dict[str, Value]) -> VectorMethod | None:
    """A search takes an embedding and a result count; a write takes an embedding."""
    if _STORING.search(name):
        names = [*given, *(name_of(part) for value in given.values() for part in walk(value, 20))]
        is_write = "metadatas" in names or any(map(EMBEDDING.search, names))
        return VectorMethod((name,), "write") if is_write else None
    if name.startswith(("embed", "aembed", "encode")):
        return None
    has_count = any(
        COUNT.search(key) or type(context.evaluator.constant(v)) is int for key, v in given.items()
    )
    if name in RUNNERS and "query_embedding" in given:  # A retriever is given its count as it is made.
        return VectorMethod((name,))
    has_embedding = any(_is_embedding(key, value) for key, value in given.items())
    return VectorMethod((name,)) if has_count and has_embedding and SEARCHING.search(name) else None


def _is_embedding(name: str, value: Value) -> bool:
    names = [name, *(name_of(part) for part in walk(value, 6))]
    is_tool = re.search(r"(model|config|store|service|client|provider|function|id|name|db|weight)s?$", name)
    return not is_tool and any(map(EMBEDDING.search, names))


def _over_http(context: Context, call: Call) -> Operation | None:
    evaluator, known = context.evaluator, catalog(context.models)
    url, entries = _address(context, call), _body(context, call)
    if url is None or entries is None:
        return None
    given = by_name(evaluator, entries)
    path = texts.template(evaluator, url).partition("?")[0]
    routes = [(store, method, end) for end, store, method in known.routes if path.endswith(end)]
    guessed = _guessed_method(context, path.rstrip("/").rpartition("/")[2], given)
    if routes:
        store, method, end = routes[0]
    elif guessed and guessed.action == "search":
        store, method, end = known.named("unknown"), guessed, ""
    else:
        return None
    request: Call = Call(call.func, (), given, [entry.value for entry in entries if entry.key is None]).like(
        call
    )
    request.receiver = None
    operation = _operation(context, request, store, method, given, bool(routes))
    if operation:
        operation.event = operation.results = call
        # The index is named in the path, between its fixed beginning and its end.
        last = path.removesuffix(end).rpartition("/")[2]
        holes = [piece for piece in texts.pieces(evaluator, url) if texts.literal(evaluator, piece) is None]
        operation.partitions += holes
        operation.names += holes[-1:] if last == "{}" else []
        operation.title = "" if last == "{}" else last
    return operation


def _address(context: Context, request: Call) -> Value | None:
    """Of an HTTP library's call or a project's own, whose verb may come first."""
    named = (value for name, value in request.keywords.items() if re.search(r"url|path|endpoint", name))
    for value in (*named, *request.args[:2]):
        made = context.evaluator.reduce(value)
        address = made.args[-1] if isinstance(made, Call) and made.name == "urljoin" and made.args else value
        if "/" in texts.template(context.evaluator, address):
            return address
    return None


def _body(context: Context, request: Call) -> Sequence[Entry] | None:
    named = (value for name, value in request.keywords.items() if re.search(r"json|data|body|payload", name))
    for value in (*named, *request.args[1:3]):
        made = context.evaluator.reduce(value)
        body = made.args[0] if isinstance(made, Call) and made.name == "dumps" and made.args else value
        if (entries := containers.entries(context.evaluator, body)) is not None:
            return entries
    return None


def _behind_llama_index(context: Context, call: Call, wrapper: VectorStoreModel) -> VectorStoreModel:
    """The wrapper, with the name and advice of the store that it was given."""
    known = catalog(context.models)
    for part in sources(context.evaluator, call):
        if isinstance(part, External) and part.dotted.startswith("llama_index.vector_stores."):
            plugin = part.dotted.split(".")[2]
            inner = next((store for store in known.stores if store.id == plugin), None)
            if inner:
                return replace(
                    wrapper, name=inner.name, mechanism=inner.mechanism, vendor=inner.vendor, in_memory=()
                )
    return wrapper


def _retriever_object(context: Context, call: Call) -> Operation | None:
    """`VectorIndexRetriever(index, ...)`, which is `index.as_retriever(...)` in other words."""
    store = catalog(context.models).retriever_classes[call.name]
    given = named_arguments(context.evaluator, call, ("index", "filters"))
    index = given.pop("index", None) or given.pop("document_store", None)
    if index is None or context.evaluator.instance(call):
        return None
    operation = Operation(call, _behind_llama_index(context, call, store), "retriever")
    read_handle(context, operation, index)
    sort_arguments(context, operation, without_discarded(operation, given))
    if store.id == "haystack":
        operation.doubt = "a pipeline can give it filters when it runs"
    return operation


def _retriever_run(context: Context, call: Call) -> Operation | None:
    assert call.receiver is not None
    known = catalog(context.models)
    handle = handle_of(context.evaluator, call.receiver)
    for made in handle.calls:
        is_candidate = made.name in known.distinctive or made.name in known.retriever_classes
        operation = recognise(context, made) if is_candidate else None
        if operation and operation.action == "retriever":
            operation.event, operation.results, operation.retriever = call, call, made
            operation.action, operation.doubt = "search", ""
            sort_arguments(context, operation, without_discarded(operation, dict(call.keywords)))
            _note_reconfiguring(context, operation, handle)
            return operation
    return None


def _note_reconfiguring(context: Context, operation: Operation, handle: Handle) -> None:
    if any(made.name.startswith(("configurable_", "with_config")) for made in handle.calls):
        assert isinstance(operation.event, Call)
        settings = [*operation.event.arguments[1:], *(v for made in handle.calls[:1] for v in made.arguments)]
        for value in settings:
            operation.filters += requests.nested(context.evaluator, value, operation.store.filter)
            operation.partitions += requests.nested(context.evaluator, value, operation.store.namespace)
    for event in around(context, operation.event)[0]:
        if isinstance(event, Assign) and event.value is not None:
            key = texts.literal(context.evaluator, event.key) or ""
            if "search_kwargs" in (key, name_of(event.base)):
                sort_arguments(context, operation, {key: event.value})

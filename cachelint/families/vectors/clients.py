"""Recognises calls to a vector store's client or wrapper, whether its make is known or not."""

import ast
import re
from dataclasses import replace

from cachelint.families.context import Context
from cachelint.families.vectors import requests
from cachelint.families.vectors.arguments import (
    EMBEDDING,
    is_by_similarity,
    operation_of,
    read_handle,
    sort_arguments,
)
from cachelint.families.vectors.handles import Handle, handle_of
from cachelint.families.vectors.models import VectorMethod, VectorStoreModel, catalog
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import name_of, named_arguments, sources
from cachelint.flow.values import Assign, Call, External, Value, walk
from cachelint.summaries import texts

RUNNERS = frozenset(
    "invoke ainvoke get_relevant_documents aget_relevant_documents retrieve aretrieve query aquery "
    "chat achat".split()
)
"""The methods that run a retriever."""
_STORE_WORDS = re.compile(r"index|collection|store|table|vector|milvus|qdrant|chroma|faiss|pinecone")
_ENTRY_WORDS = re.compile(r"emb|vec|metadata|point|top_k|n_results|query_texts|collection_name|filter|expr")
_NEEDS_KEYWORD = {"get": {"where"}, "delete": {"filter", "expr"}, "create": {"multi_tenancy_config"}}
_COUNT = re.compile(r"(^|_)(k|n|topk|topn|limit|count|size|top|results|neighbou?rs|matches)$")


def recognise(context: Context, call: Call) -> Operation | None:
    known = catalog(context.models)
    if call.name in known.retriever_classes:
        return _retriever_object(context, call)
    if call.receiver is None or (call.name not in known.method_names and call.name not in RUNNERS):
        return None
    if call.name not in known.distinctive and not _is_worth_resolving(call, call.receiver):
        return None
    evaluator = context.evaluator
    if _has_own_body(context, call):
        return None
    if call.name in RUNNERS and (running := _retriever_run(context, call)):
        return running
    store = _store_of(context, call)
    method = store.method(call.name) if store else None
    if store is None or method is None or (call.name == "search" and not call.arguments):
        return None  # With nothing to be near to, a search is a scan.
    # With no signature to go by, an argument's own name says what it is.
    guessed = [name_of(value) or str(number) for number, value in enumerate(call.args)]
    given = named_arguments(evaluator, call, guessed if store.id == "unknown" else method.positional)
    operation = operation_of(context, call, store, method, given)
    return operation if method.action != "search" or is_by_similarity(context, operation, given) else None


def _is_worth_resolving(call: Call, receiver: Value) -> bool:
    """Resolving a receiver is costly, and names such as `get` and `add` are everywhere."""
    if call.name in _NEEDS_KEYWORD:
        return not _NEEDS_KEYWORD[call.name].isdisjoint(call.keywords)
    holders = " ".join(name_of(part) for part in walk(receiver, 5)).lower()
    if call.name in RUNNERS and re.search(r"retriever|engine", holders):
        return True
    if call.name in RUNNERS and call.name not in ("query", "aquery", "retrieve"):
        return False
    if "search" in call.name or call.name in ("hybrid", "aggregate", "recommend", "discover"):
        return not re.match(r"re\b|\w*(pattern|regex|_re\b)", holders)
    names = [*call.keywords, *(name_of(part) for value in call.arguments for part in walk(value, 12))]
    return bool(_STORE_WORDS.search(holders) or _ENTRY_WORDS.search(" ".join(names).lower()))


def _has_own_body(context: Context, call: Call) -> bool:
    """A project's own method is judged by what it does. An abstract one is a store of unknown make."""
    if (function := context.evaluator.callee(call)) is None:
        return False
    body = context.evaluator.definition(function).body
    return not isinstance(body, list) or not all(map(_is_placeholder, body))


def _is_placeholder(statement: ast.stmt) -> bool:
    is_inert = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_inert or isinstance(statement, (ast.Pass, ast.Raise))


def _store_of(context: Context, call: Call) -> VectorStoreModel | None:
    assert call.receiver is not None
    known = catalog(context.models)
    origin = context.evaluator.origin(call.receiver)
    store = known.of_origin(origin)
    if store and store.id == "llama-index":
        return _behind_llama_index(context, call, store)
    if store and store.method(call.name):
        return store
    imported = _imported_stores(context, call)
    if distinctive := known.distinctive.get(call.name):
        return imported[0] if len(imported) == 1 else distinctive
    unknown = known.named("unknown")
    method = unknown.method(call.name)
    if store or origin.startswith(("builtins.list", "builtins.set", "re.")):
        return None
    if len(imported) == 1 and _has_telling_keyword(call, imported[0]):
        return imported[0]
    if method is None or not _looks_like(context, call, method):
        return None
    return imported[0] if len(imported) == 1 and _fits(call, imported[0]) else unknown


def _imported_stores(context: Context, call: Call) -> list[VectorStoreModel]:
    """For a receiver of unknown type: the libraries with such a method that the file imports."""
    known = catalog(context.models)
    imports = context.evaluator.codebase.index(call.frame.path).imports.values()
    stores = {store.name: store for dotted in imports if (store := known.of_origin(dotted))}
    return [store for store in stores.values() if store.method(call.name)]


def _has_telling_keyword(call: Call, store: VectorStoreModel) -> bool:
    telling = {*store.index, *store.filter, *store.requests} - {
        "name",
        "query",
        "filter",
        "filters",
        "params",
    }
    return bool(store.clause) or not telling.isdisjoint(call.keywords)


def _fits(call: Call, store: VectorStoreModel) -> bool:
    places = {"namespace", "tenant", "tenant_id", "collection", "filter", "filters", "where"}
    return places & call.keywords.keys() <= {*store.index, *store.namespace, *store.partition, *store.filter}


def _looks_like(context: Context, call: Call, method: VectorMethod) -> bool:
    """A search takes an embedding and a result count; a write takes an embedding."""
    names = [*call.keywords, *(name_of(value).lower() for value in call.arguments)]
    if method.action == "write":
        names += [name_of(part).lower() for value in call.arguments for part in walk(value, 20)]
        return "metadatas" in names or any(EMBEDDING.search(name) for name in names)
    has_count = any(_COUNT.search(name) for name in names) or any(
        type(context.evaluator.constant(value)) is int for value in call.args[1:]
    )
    if not has_count:
        return False
    names += [name_of(part).lower() for value in call.args[:2] for part in walk(value, 6)]
    return any(EMBEDDING.search(name) for name in names)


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
    given = named_arguments(context.evaluator, call, ("index",))
    if "index" not in given or context.evaluator.instance(call):
        return None
    store = _behind_llama_index(context, call, catalog(context.models).retriever_classes[call.name])
    operation = Operation(call, store, "retriever")
    read_handle(context, operation, given.pop("index"))
    sort_arguments(context, operation, given)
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
            operation.action = "search"
            sort_arguments(context, operation, dict(call.keywords))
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
    for event in context.events[: context.events.index(operation.event)]:
        if isinstance(event, Assign) and event.value is not None:
            key = texts.literal(context.evaluator, event.key) or ""
            if "search_kwargs" in (key, name_of(event.base)):
                sort_arguments(context, operation, {key: event.value})

"""The calls that read or write one vector index, through whichever client or handle."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.fixes.keys.shapes import HOLE, Speller
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source.flow import Flow
from cachelint.fixes.source.module import place
from cachelint.fixes.source.syntax import (
    call_of,
    function_of,
    is_only_shown,
    is_only_tested,
    keyword,
    last_name,
    parent,
)
from cachelint.flow.values import Value


class Library(NamedTuple):
    name: str
    imports: tuple[str, ...]
    reads: frozenset[str]
    writes: frozenset[str]
    openers: frozenset[str] = frozenset()
    """The calls that give a handle on one index. With none, each call names its index first."""
    others: frozenset[str] = frozenset()
    """Calls that reach entries in a way that no fix handles."""


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


PINECONE = Library(
    "Pinecone",
    ("pinecone", "langchain_pinecone"),
    _set("query search search_records fetch list list_paginated similarity_search asimilarity_search")
    | _set("similarity_search_with_score max_marginal_relevance_search as_retriever"),
    _set("upsert upsert_records update delete adelete add_texts aadd_texts add_documents aadd_documents")
    | _set("from_texts from_documents"),
    _set("Index IndexAsyncio PineconeVectorStore from_existing_index"),
    _set("query_namespaces upsert_from_dataframe afrom_texts afrom_documents"),
)
MILVUS = Library(
    "Milvus",
    ("pymilvus",),
    _set("search hybrid_search search_iterator query query_iterator get"),
    _set("insert upsert delete"),
    _set("Collection"),
)
WEAVIATE = Library(
    "Weaviate",
    ("weaviate",),
    _set("near_vector near_text near_object near_image hybrid bm25 fetch_objects fetch_object_by_id over_all")
    | _set("iterator exists"),
    _set("insert insert_many update replace delete_by_id delete_many dynamic fixed_size rate_limit"),
    _set("get use create with_consistency_level"),
    _set("with_tenant with_near_vector with_near_text"),
)
QDRANT = Library(
    "Qdrant",
    ("qdrant_client",),
    _set("query_points query_points_groups search search_groups"),
    _set("upsert upload_points"),
    others=_set("upload_collection add overwrite_payload"),
)
CHROMA = Library(
    "Chroma",
    ("chromadb",),
    _set("query"),
    _set("add upsert"),
    _set("get_collection create_collection get_or_create_collection"),
)
LIBRARIES = (PINECONE, MILVUS, WEAVIATE, QDRANT, CHROMA)
_ADDS = re.compile(r"upsert|a?add_|from_")
_NAME_KEYWORDS = ("collection_name", "name", "index_name", "host")


class Indexes:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._trace = flow.trace
        self._handles: dict[Library, list[ast.expr]] = {}
        self._calls: dict[Library, dict[str, list[ast.Call]]] = {}

    def library_of(self, call: ast.Call) -> Library | None:
        top = self._trace.origin(call.func).partition(".")[0]
        return next((each for each in LIBRARIES if top in each.imports), None)

    def calls_like(self, search: ast.Call, library: Library) -> list[ast.Call]:
        """Those on the same index, or on one whose name cannot be seen. The search comes first."""
        found = self._on_same_index(search, library)
        for call in found:
            if last_name(call) in library.others:
                raise Unsure(f"the index is also used at {place(call)}, in a way that cannot be scoped")
        return found

    def writes_like(self, search: ast.Call) -> list[ast.Call]:
        """Those that add to the same Pinecone index."""
        return [each for each in self._on_same_index(search, PINECONE) if _ADDS.match(last_name(each))]

    def opener_of(self, call: ast.Call) -> ast.Call | None:
        """Where its LangChain store for Pinecone is made."""
        return self._made_by(call, "PineconeVectorStore", "from_existing_index")

    def search_behind(self, call: ast.Call) -> ast.Call:
        """For a call of a retriever, the call that makes the retriever."""
        return self._made_by(call, "as_retriever") or call

    def takes_namespace(self, call: ast.Call) -> ast.Call:
        """A retriever has its store's namespace, so the store must be made for this one caller."""
        if last_name(call) != "as_retriever":
            return call
        opener = self.opener_of(call)
        if opener is None or function_of(opener) is not function_of(call):
            raise Unsure(f"the store of the retriever at {place(call)} is made elsewhere")
        return opener

    def namespace_given(self, call: ast.Call) -> ast.expr | None:
        opener = self.opener_of(call)
        return keyword(call, "namespace") or (opener and keyword(opener, "namespace"))

    def namespace_of(self, call: ast.Call, library: Library) -> Value | None:
        given = self.namespace_given(call) if library is PINECONE else None
        return next(iter(self._trace.values(given)), None) if given else None

    def name_of(self, call: ast.Call, library: Library) -> Value | None:
        """What names the index that a call works on."""
        value = self._opening(call.func, library)
        if value is None and library in (QDRANT, MILVUS):
            given = keyword(call, "collection_name") or next(iter(call.args), call)
            value = next(iter(self._trace.values(given)), None)
        return value

    def _made_by(self, call: ast.Call, *names: str) -> ast.Call | None:
        lineage = self._trace.evaluator.types.lineage
        made = (each.node for value in self._trace.values(call.func) for each in lineage(value))
        return next((each for each in made if isinstance(each, ast.Call) and last_name(each) in names), None)

    def _on_same_index(self, search: ast.Call, library: Library) -> list[ast.Call]:
        if library not in self._calls:
            by_name = self._calls.setdefault(library, {})
            for call in self._entry_calls(library):
                by_name.setdefault(self._spelled(self.name_of(call, library)), []).append(call)
        name, by_name = self._spelled(self.name_of(search, library)), self._calls[library]
        names = list(by_name) if name == HOLE else [name, HOLE]
        return list(dict.fromkeys([search, *(call for each in names for call in by_name.get(each, ()))]))

    def check_not_handed_on(self, search: ast.Call, library: Library) -> None:
        name = self._spelled(self.name_of(search, library))
        for handle in self._handles[library]:
            is_followed = self._step(handle, library) is not None or self._flow.onward(handle) is not None
            if not (
                is_followed
                or self._flow.parameter_given(handle)
                or is_only_tested(handle)
                or is_only_shown(handle)
            ):
                if (opening := self._opening(handle, library)) and self._spelled(opening) == name:
                    raise Unsure(f"the index is also used at {place(handle)}, in a way that cannot be scoped")

    def _entry_calls(self, library: Library) -> Iterator[ast.Call]:
        sources = self._flow.imports.of_libraries(library.imports)
        self._handles[library] = self._flow.spread(sources, lambda node: self._step(node, library))
        for handle in self._handles[library]:
            method = parent(handle)
            if (
                isinstance(method, ast.Attribute)
                and (call := call_of(method))
                and not self._is_opener(call, library)
            ):
                if method.attr in library.reads | library.writes | library.others:
                    yield call

    def _is_opener(self, call: ast.Call, library: Library) -> bool:
        return (
            last_name(call) in library.openers
            or last_name(getattr(call.func, "value", None)) == "collections"
        )

    def _step(self, handle: ast.expr, library: Library) -> Sequence[ast.expr] | None:
        holder = parent(handle)
        call = call_of(holder if isinstance(holder, ast.Attribute) else handle)
        if call is None:
            return [holder] if isinstance(holder, ast.Attribute) else None
        name = last_name(call)
        is_client = name.endswith(("Client", "Pinecone", "GRPC", "Asyncio")) or name.startswith(
            ("connect_", "use_async")
        )
        return [call] if is_client or name in library.openers else []

    def _opening(self, handle: ast.expr, library: Library) -> Value | None:
        """The argument that names the index of a handle."""
        evaluator = self._trace.evaluator
        for made in (call for value in self._trace.values(handle) for call in evaluator.types.lineage(value)):
            if made.name in library.openers:
                named = (evaluator.argument(made, name, 0) for name in _NAME_KEYWORDS)
                return next(filter(None, named), made)
        return None

    def _spelled(self, value: Value | None) -> str:
        return "|".join(Speller(self._trace.evaluator, "").shapes(value)) if value else HOLE

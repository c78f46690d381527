"""Stores in which each call can name a partition: every read, write and delete gets the caller's."""

import ast

from cachelint.fixes.draft import Draft
from cachelint.fixes.identities import Identity
from cachelint.fixes.plan import ORIGINAL, SetMembers, Substitute, Unsure
from cachelint.fixes.source.module import editable, place
from cachelint.fixes.source.syntax import last_name
from cachelint.fixes.vectors.indexes import MILVUS, PINECONE, WEAVIATE, Library

MIGRATIONS = {
    PINECONE: "Existing vectors must be moved to the new namespaces: until then, searches will miss them.",
    MILVUS: "Each partition must be created before it is used, and existing vectors moved into it.",
    WEAVIATE: "The collection must be made again with multi-tenancy and `auto_tenant_creation`, and its "
    "objects imported for each tenant.",
}
_PARTITION_KEYWORDS = frozenset({None, "namespace", "partition_name", "partition_names", "tenant"})
_BEFORE_NAMESPACE = {"search": 0, "search_records": 0, "upsert_records": 0} | dict.fromkeys(
    ("PineconeVectorStore", "from_existing_index", "from_texts", "from_documents"), 2
)
"""How many positional arguments of Pinecone's calls are certain to be something else, if not one."""
_WEAVIATE_PARTS = frozenset({"query", "generate", "data", "aggregate", "batch"})


def add_partition(draft: Draft, library: Library, call: ast.Call, identity: Identity) -> None:
    most_positional = {
        PINECONE: _BEFORE_NAMESPACE.get(last_name(call), 1),
        MILVUS: 3,
    }
    is_named = not _PARTITION_KEYWORDS.isdisjoint(each.arg for each in call.keywords)
    if is_named or len(call.args) > most_positional.get(library, len(call.args)):
        raise Unsure(f"the call at {place(call)} may name a partition already")
    name = name_for(draft, library, identity, call)
    if library is WEAVIATE:
        draft.changes.append(
            Substitute(editable(_collection(draft, call)), f"{ORIGINAL}.with_tenant({name})")
        )
        return
    member = ("namespace", name)
    if library is MILVUS:
        member = (
            ("partition_names", f"[{name}]") if last_name(call) in library.reads else ("partition_name", name)
        )
    draft.changes.append(SetMembers(editable(call), (member,)))


def name_for(draft: Draft, library: Library, identity: Identity, at: ast.AST) -> str:
    draft.use([identity])
    if not draft.is_plain:
        return f"{draft.builder('tenant_namespace', at)}({identity.code})"
    if library in (PINECONE, WEAVIATE):
        return f"str({identity.code})"
    return f'"t" + str({identity.code}).encode().hex()'  # Milvus takes only letters, digits and underscores.


def _collection(draft: Draft, call: ast.Call) -> ast.expr:
    """`articles`, in `articles.query.near_text(...)`."""
    part = getattr(call.func, "value", None)
    collection = part if last_name(call) == "iterator" else getattr(part, "value", None)
    is_part = last_name(call) == "iterator" or last_name(part) in _WEAVIATE_PARTS
    if not (
        is_part and isinstance(collection, ast.expr) and ".collections." in draft.trace.origin(collection)
    ):
        raise Unsure(f"the collection at {place(call)} cannot be picked out")
    return collection

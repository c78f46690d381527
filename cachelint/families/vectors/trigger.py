"""Chooses the definitions that may search or fill a vector index."""

import re
from collections.abc import Set

from cachelint.families.vectors import clients, databases, ranking, schema
from cachelint.families.vectors.extract import SCOPING_HOOKS, VECTOR_COLUMN
from cachelint.families.vectors.models import catalog
from cachelint.models import Models
from cachelint.program.triggers import DISPATCHERS, AnyOf, Trigger

_WORDS = (
    "<=>",
    "<->",
    "<#>",
    "<+>",
    "cosine",
    "cos_sim",
    "query.hybrid(",
    "multi_tenancy",
    "nearestneighbor",
    "/points/",
    "vectordistance(",
    "db.index.vector.",
)
_ENTRIES = AnyOf(
    *(r"embed(?:ding|\w*\()", r"vec(?:tor|(?:(?<=\bvec)|(?<=\bqvec))\b)", "knn", "top_k", "n_results"),
    *("query_texts", "metadatas", "rank_by", "file_search", "_id=.*memor", "memor.*_id="),
)
_STORE_METHOD = re.compile(
    r"\.a?(?:query|add|insert|upsert|put|retrieve|run|get_relevant_documents|delete_many|\w*search\w*)\("
)
_STORE_CALL = re.compile(
    r"(?:index|collection|store|table|milvus|qdrant|chroma|retriever|query_engine|memory)\w*(?:\[.*\]|\(.*\))?"
    + _STORE_METHOD.pattern
)
_NOT_A_PATTERN = re.compile(
    r"\.a?search\((?<!\bre\.search\()(?<![A-Z]\.search\()(?<!_re\.search\()(?<!pattern\.search\()"
)
_SQL_CONSTANT = re.compile(r"\(\s*(?:text\()?(?:\w+\.)?[A-Z_]*(?:SQL|QUERY|SEARCH|NEAR|SIMILAR)[A-Z_]*\b")
_HANDED_OVER = re.compile(r"\.(?:query|query_points|upsert|add|add_texts|add_documents|\w*search\w*),")
_ABOUT_ENTRIES = ("top_k", "n_results", "collection_name", "query_vector")
_TOO_COMMON = frozenset({"get", "match", "chat", "achat", "load", "index", "invoke", "ainvoke"})


def trigger(models: Models) -> Trigger:
    known = catalog(models)
    distinctive = frozenset({*known.distinctive, *known.retriever_classes, *known.named("postgres").marker})
    common = (
        {*known.method_names, *clients.RUNNERS, *databases.EXECUTORS, "rpc", "post"}
        - distinctive
        - _TOO_COMMON
    )
    telling = tuple(f"{word.lower()}=" for word in (*known.telling, "collection_name"))

    def test(text: str, called: Set[str]) -> bool:
        if ("search" in called or "asearch" in called) and _NOT_A_PATTERN.search(text):
            return True
        if ("get" in called and "where=" in text) or ("delete" in called and "expr=" in text):
            return True
        is_run_elsewhere = any(word in text for word in (*DISPATCHERS, "partial(", *_ABOUT_ENTRIES))
        if is_run_elsewhere and _HANDED_OVER.search(text):
            return True
        if ("invoke" in called or "ainvoke" in called) and "etriever" in text:
            return True
        if ("index" in called and "index=" in text) or ("load" in called and ".load([" in text):
            return True
        lowered = text.lower()
        if not common.isdisjoint(called):
            if (
                _ENTRIES.search(lowered)
                or (_STORE_METHOD.search(lowered) and _STORE_CALL.search(lowered))
                or any(word in lowered for word in telling)
            ):
                return True
            if not databases.EXECUTORS.isdisjoint(called) and _SQL_CONSTANT.search(text):
                return True
        has_stem = "emb" in lowered or "vec" in lowered  # Much faster than the pattern.
        if not (has_stem and ranking.VECTOR_WORDS.search(lowered)):
            return False
        is_scored = (
            " @ " in text or {"sum", "zip"} <= called or any(map(ranking.SIMILARITY.fullmatch, called))
        )
        return is_scored or any(map(clients.SEARCHING.search, called)) or bool(VECTOR_COLUMN.search(text))

    return Trigger(distinctive, (*_WORDS, *schema.MENTIONS, *SCOPING_HOOKS), test)

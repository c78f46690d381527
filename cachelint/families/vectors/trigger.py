"""Chooses the definitions that may search or fill a vector index."""

import re
from collections.abc import Set

from cachelint.families.vectors import clients, ranking, schema, sql
from cachelint.families.vectors.models import catalog
from cachelint.models import Models
from cachelint.program.triggers import Trigger

_WORDS = ("<=>", "<->", "<#>", "<+>", "cosine", "cos_sim", "query.hybrid(", "multi_tenancy", *schema.MENTIONS)
_ENTRIES = re.compile(r"embedding|vector|\bq?vec\b|embed\w*\(|knn|top_k=|n_results|query_texts|metadatas")
_STORE_CALL = re.compile(
    r"(?:index|collection|store|table|milvus|qdrant|chroma|retriever|query_engine)\w*(?:\[.*\]|\(.*\))?"
    r"\.a?(?:query|add|insert|upsert|retrieve|get_relevant_documents)\("
)
_NOT_A_PATTERN = re.compile(
    r"\.search\((?<!\bre\.search\()(?<![A-Z]\.search\()(?<!_re\.search\()(?<!pattern\.search\()"
)
_SQL_CONSTANT = re.compile(r"\(\s*(?:text\()?(?:\w+\.)?[A-Z_]*(?:SQL|QUERY|SEARCH|NEAR|SIMILAR)[A-Z_]*\b")
_HANDED_OVER = re.compile(r"\.(?:query|query_points|upsert|add_texts|\w*search\w*),")
_THREAD_RUNNERS = frozenset({"to_thread", "run_in_threadpool", "run_in_executor", "run_sync"})
_TOO_COMMON = frozenset(
    {"get", "create", "delete", "match", "chat", "achat", "load", "index", "invoke", "ainvoke"}
)


def trigger(models: Models) -> Trigger:
    known = catalog(models)
    distinctive = frozenset({*known.distinctive, *known.retriever_classes, *known.named("postgres").marker})
    common = (known.method_names | clients.RUNNERS | sql.EXECUTORS) - distinctive - _TOO_COMMON

    def test(text: str, called: Set[str]) -> bool:
        if "search" in called and _NOT_A_PATTERN.search(text):
            return True
        if ("get" in called and "where=" in text) or ("delete" in called and "expr=" in text):
            return True
        if not _THREAD_RUNNERS.isdisjoint(called) and _HANDED_OVER.search(text):
            return True
        if ("invoke" in called or "ainvoke" in called) and "etriever" in text:
            return True
        if ("index" in called and "index=" in text) or ("load" in called and "index.load(" in text):
            return True
        if not common.isdisjoint(called):
            lowered = text.lower()
            if _ENTRIES.search(lowered) or _STORE_CALL.search(lowered):
                return True
            if not sql.EXECUTORS.isdisjoint(called) and _SQL_CONSTANT.search(text):
                return True
        if "dot" in called or "inner" in called or "similarity" in called or " @ " in text:
            return bool(ranking.VECTOR_WORDS.search(text.lower()))
        return False

    return Trigger(distinctive, _WORDS, test)

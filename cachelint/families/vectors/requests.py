"""Filters inside request bodies and request objects."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from cachelint.families.vectors.values import (
    by_name,
    each,
    members,
    named_arguments,
    perhaps,
    sources,
    words_in,
)
from cachelint.flow.values import Call, Changed, Choice, Element, Seq, Spread, Value
from cachelint.summaries import containers
from cachelint.summaries.evaluator import Evaluator

_DEEPEST = 12
# Elasticsearch hands the filter of these on to the searches inside them.
_HANDED_DOWN = frozenset({"rrf", "linear", "text_similarity_reranker"})


def nested(evaluator: Evaluator, value: Value, names: Collection[str], depth: int = 0) -> Iterator[Value]:
    """What is given under one of `names`, as a key, keyword or method, anywhere in a request."""
    if depth > _DEEPEST:
        return
    made = evaluator.reduce(value)
    inner: Sequence[Value] = ()
    given: dict[str, Value] = {}
    if (entries := containers.entries(evaluator, made)) is not None:
        given = by_name(evaluator, entries)
    elif containers.items(evaluator, made) is not None:
        # Each request of a list is searched under its own filter.
        parts = [list(nested(evaluator, item, names, depth + 1)) for item in members(evaluator, made)]
        if any(parts):
            yield from parts[0] if len(parts) == 1 else [each(parts, made)]
    elif isinstance(made, Choice):
        branches = [Seq(list(nested(evaluator, o, names, depth + 3))).like(o) for o in made.options]
        if any(branch.items for branch in branches):
            yield Choice(branches, made.tests).like(made)
    elif isinstance(made, Element):
        inner = [made.base]
    elif isinstance(made, (Call, Changed)):
        call = made.change if isinstance(made, Changed) else made
        if isinstance(call, Call):
            yield from call.args if call.name in names else ()
            given = named_arguments(evaluator, call) if call.name[:1].isupper() else {}
            inner = [*call.spreads, *([call.receiver] if call.receiver else [])]
    yield from (part for name, part in given.items() if name in names)
    for part in (*inner, *(part for name, part in given.items() if name not in names)):
        yield from nested(evaluator, part, names, depth + 1)


@dataclass
class Body:
    """A JSON query, split at its nearest-neighbour clause."""

    has_clause: bool = False
    inside: list[Value] = field(default_factory=list)
    outside: list[Value] = field(default_factory=list)


def split(evaluator: Evaluator, given: dict[str, Value], clauses: Collection[str]) -> Body:
    body = Body()

    def holds_clause(value: Value) -> bool:
        parts = (evaluator.constant(part) for part in sources(evaluator, value))
        return any(isinstance(part, str) and part in clauses for part in parts)

    def visit(name: str, value: Value, parent: str, depth: int) -> list[Value]:
        """The filters that the clauses in this part rank under."""
        if name in clauses and (name != "script_score" or _scores_vectors(evaluator, value)):
            body.has_clause = True
            return list(nested(evaluator, value, ("filter", "query")))
        if name == "filter" and parent in _HANDED_DOWN:
            return [value]
        if depth > _DEEPEST or not holds_clause(value):
            body.outside.append(value)
            return []
        if (entries := containers.entries(evaluator, value)) is not None:
            return fields(by_name(evaluator, entries), name, depth + 1)
        items = [
            item for option in evaluator.options(value) for item in containers.items(evaluator, option) or ()
        ]
        present = [perhaps(item.value, item.tests) if isinstance(item, Spread) else item for item in items]
        if name == "retrievers":
            return [each([visit("", i, name, depth + 1) if holds_clause(i) else [i] for i in present], value)]
        return [found for item in present for found in visit("", item, name, depth + 1)]

    def fields(parts: dict[str, Value], parent: str, depth: int) -> list[Value]:
        if "knn" in parts and "query" in parts and parent in ("", "body", "0"):
            # The hits of a top-level `knn` are added to the query's, and neither's filter touches the other.
            knn, query = parts.pop("knn"), parts.pop("query")
            halves = [visit("knn", knn, parent, depth), [query]]
            return [each(halves, knn), *fields(parts, parent, depth)]
        found = [inner for name, value in parts.items() for inner in visit(name, value, parent, depth)]
        if parent == "bool" and any(map(_is_prefiltered, (words_in(evaluator, [v]) for v in parts.values()))):
            found += [value for name, value in parts.items() if name in ("filter", "must")]
        return found

    body.inside = fields(dict(given), "", 0)
    return body


def _is_prefiltered(words: str) -> bool:
    """Queries that score each document on its own, so that a filter beside them leaves nothing out."""
    return not {"semantic", "sparse_vector", "text_expansion"}.isdisjoint(words.split())


def _scores_vectors(evaluator: Evaluator, value: Value) -> bool:
    scripts = words_in(evaluator, [value])
    return any(
        word in scripts for word in ("cosineSimilarity", "dotProduct", "l2norm", "l1norm", "knn_score")
    )

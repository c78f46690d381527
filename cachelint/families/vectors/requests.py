"""Filters inside request bodies and request objects."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from cachelint.families.vectors.values import by_name, named_arguments, perhaps, sources
from cachelint.flow.values import Call, Changed, Choice, Seq, Spread, Value
from cachelint.summaries import containers, texts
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
    elif (items := containers.items(evaluator, made)) is not None:
        inner = items
    elif isinstance(made, Choice):
        branches = [Seq(list(nested(evaluator, o, names, depth + 3))).like(o) for o in made.options]
        if any(branch.items for branch in branches):
            yield Choice(branches, made.tests).like(made)
    elif isinstance(made, Spread):
        inner = [made.value]
    elif isinstance(made, (Call, Changed)):
        call = made.change if isinstance(made, Changed) else made
        if isinstance(call, Call):
            yield from call.args if call.name in names else ()
            given = named_arguments(evaluator, call) if call.name[:1].isupper() else {}
            inner = [call.receiver] if call.receiver else []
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

    def visit(name: str, value: Value, parent: str, depth: int) -> None:
        if name in clauses and (name != "script_score" or _scores_vectors(evaluator, value)):
            body.has_clause = True
            body.inside += nested(evaluator, value, ("filter", "query"))
        elif name == "filter" and parent in _HANDED_DOWN:
            body.inside.append(value)
        elif depth > _DEEPEST or not holds_clause(value):
            body.outside.append(value)
        elif (entries := containers.entries(evaluator, value)) is not None:
            for key, inner in by_name(evaluator, entries).items():
                visit(key, inner, name, depth + 1)
        else:
            for option in evaluator.options(value):
                for item in containers.items(evaluator, option) or ():
                    inner = perhaps(item.value, item.tests) if isinstance(item, Spread) else item
                    visit("", inner, name, depth + 1)

    for name, value in given.items():
        visit(name, value, "", 0)
    return body


def _scores_vectors(evaluator: Evaluator, value: Value) -> bool:
    scripts = " ".join(texts.literal(evaluator, part) or "" for part in sources(evaluator, value))
    return any(
        word in scripts for word in ("cosineSimilarity", "dotProduct", "l2norm", "l1norm", "knn_score")
    )

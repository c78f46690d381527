"""Home-made similarity search: stored vectors scored against a query in Python."""

import ast
import re
from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.vectors import afterwards, builders, databases, identities, orm
from cachelint.families.vectors.facts import VectorScope
from cachelint.families.vectors.filters import FilterReader
from cachelint.families.vectors.following import around
from cachelint.families.vectors.models import catalog
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import EMBEDDING, column_of, name_of, sources, words_in, written
from cachelint.flow.values import (
    Call,
    Changed,
    Choice,
    Element,
    Exit,
    Function,
    Item,
    Named,
    Op,
    Param,
    Spread,
    Value,
    plain,
    walk,
    written_name,
)

SIMILARITY = re.compile(
    r"_?(\w*cos(ine|_?sim)\w*|cos|(\w+_)?sim(ilarity|ilarities)?|dot(_product|_score)?|inner|semantic_search"
    r"|cdist|matmul|euclidean\w*)"
)
VECTOR_WORDS = re.compile(r"embed|vec|cosine|\bemb|_emb")
_CUTTERS = frozenset({"max", "min", "argmax", "argmin", "argpartition", "topk", "nlargest", "nsmallest"})
_RANKERS = _CUTTERS | {"sorted", "sort", "argsort"}
_BULK_READS = frozenset(
    {"lrange", "hgetall", "hvals", "smembers", "scan_iter", "scan", "keys", "zrange", "zrevrange"}
)
_MOST_ORIGINS = 200
_HOLDER_SCOPES = ("module", "class", "field")


def recognise(context: Context, reader: FilterReader) -> Iterator[Operation]:
    if not any(
        _is_about_vectors(context, frame.function) for frame in {e.frame: None for e in context.events}
    ):
        return
    seen = set()
    for event, operands in _scorings(context):
        frame = event.frame.nesting()[-1]
        if frame not in seen and (operation := _search(context, reader, event, operands)):
            seen.add(frame)
            yield operation


def _scorings(context: Context) -> Iterator[tuple[Value, list[Value]]]:
    """Each place that computes a similarity, with the values that may be the stored vectors."""
    for event in context.events:
        if not isinstance(event, (Call, Op, Exit)):
            continue
        if isinstance(event, Call) and SIMILARITY.fullmatch(name_of(event.func).rpartition(".")[2]):
            operands = [*event.args, *([event.receiver] if event.receiver and len(event.args) == 1 else [])]
            yield event, operands if len(operands) > 1 else []
        elif isinstance(event, Call) and event.name == "sum":
            parts = walk(event, 24)
            if any(isinstance(part, Op) and part.operator in ("Mult", "Pow") for part in parts):
                yield (
                    event,
                    next((list(p.args) for p in parts if isinstance(p, Call) and p.name == "zip"), []),
                )
        elif isinstance(event, Call) and event.name in _RANKERS and _scores(event.keywords.get("key")):
            yield event, [Element(value).like(value) for value in event.args[-1:]]
        elif isinstance(event, Op) or (
            isinstance(event, Call) and event.name in (*_RANKERS, "append", "float")
        ):
            products = (p for p in walk(event, 16) if isinstance(p, Op) and p.operator == "MatMult")
            if (product := next(products, None)) and product.frame is event.frame:
                yield event, list(product.operands)


def _scores(key: Value | None) -> bool:
    function = key and plain(key)
    if not isinstance(function, Function) or function.definition is None:
        return False
    return any(
        isinstance(node, ast.MatMult)
        or SIMILARITY.fullmatch(getattr(node, "id", "") or getattr(node, "attr", ""))
        for node in ast.walk(function.definition)
    )


def _search(context: Context, reader: FilterReader, event: Value, operands: list[Value]) -> Operation | None:
    if not operands or not _is_about_vectors(context, event.frame.nesting()[-1].function):
        return None
    for operand in sorted(operands, key=lambda each: any("query" in name_of(p) for p in walk(each, 3))):
        if found := _corpus(context, reader, event, operand):
            operation, root = found
            if _ranks(context, event, operand):
                _read_checks(context, reader, operation, root)
                return operation
    if any(
        isinstance(p, Element) and isinstance(plain(p.base), Param) for o in operands for p in walk(o, 16)
    ):
        context.ask_callers()
    return None


def _is_about_vectors(context: Context, function: Function | None) -> bool:
    if function is None or function.definition is None:
        return False
    node = function.definition
    lines = context.evaluator.codebase.lines(function.path)[node.lineno - 1 : node.end_lineno]
    text = "".join(lines).lower()
    return bool(
        VECTOR_WORDS.search(text)
        and re.search(r"cos|dot|inner|sim|semantic| @ |zip\(|cdist|matmul|euclid", text)
    )


def _ranks(context: Context, event: Value, operand: Value) -> bool:
    """Many entries are scored, and not just one pair."""
    return _is_looped(operand) or any(isinstance(e, Call) and e.name in _RANKERS for e in event.frame.events)


def _is_looped(value: Value) -> bool:
    return any(isinstance(part, Element) for part in walk(value, 12))


def _corpus(
    context: Context, reader: FilterReader, event: Value, operand: Value
) -> tuple[Operation, Value] | None:
    """Follow the stored vectors back to the variable or query that they come from."""
    evaluator = context.evaluator
    store = catalog(context.models).named("home-made")
    keys: list[Value] = []
    trail: list[Value] = []
    for part in _origins(context, operand):
        trail.append(part)
        if isinstance(part, Item):
            keys.append(part.index)
        elif isinstance(part, Call) and not _is_query(part):
            if operation := _fetch(context, reader, part):
                said = [*map(name_of, trail), words_in(evaluator, [part]), *map(name_of, walk(part, 60))]
                if not any(map(EMBEDDING.search, said)):
                    return None
                operation.event, operation.store, operation.results = event, store, None
                return operation, part
            if part.name in _BULK_READS and part.args and not _is_looped(part.args[0]):
                return Operation(event, store, names=[part.args[0]], partitions=keys), part
            keys += part.args[:1] if part.name in ("get", "setdefault") else []
        elif isinstance(part, Named) and part.scope in _HOLDER_SCOPES and _is_filled_later(context, part):
            operation = Operation(event, store, holder=f"{part.home}:{part.name}", partitions=keys)
            _read_writers(context, operation, part)
            return operation, part
    return None


def _origins(context: Context, vectors: Value) -> Iterator[Value]:
    """What the vectors were taken out of, nearest first: rows, lists and arrays, and not what picked them."""
    found, seen = [vectors], {vectors}
    for value in found:
        yield value
        parts: Sequence[Value] = ()
        if (following := context.evaluator.step(value)) is not None:
            parts = [following]
        elif isinstance(value, Call) and not (_is_query(value) or context.evaluator.callee(value)):
            parts = [
                *([value.receiver] if value.receiver else []),
                *(value.args if value.name == "zip" else value.args[:1]),
            ]
        elif isinstance(value, Choice):
            parts = value.options
        elif isinstance(value, Changed) and isinstance(value.change, Call) and value.change.name == "execute":
            parts = [value.change]
        elif isinstance(value, (Item, Spread)):
            parts = value.children()[:1]
        elif not isinstance(value, Call):
            parts = value.children()
        fresh = [part for part in parts if part not in seen] if len(found) < _MOST_ORIGINS else []
        seen.update(fresh)
        found += fresh


def _fetch(context: Context, reader: FilterReader, call: Call) -> Operation | None:
    """The query, if this call reads rows from a database."""
    if context.evaluator.step(call) is not None:
        return None
    statement = databases.statement_of(context, call)
    if statement and (operation := databases.selection(context, reader, call, statement, ("select",))):
        return operation
    stages = (
        builders.links(context, statement or call)
        if statement or call.name in builders.QUERY_STEPS or call.name == "execute"
        else []
    )
    names = {name_of(stage) for stage in stages}
    operation = Operation(call, catalog(context.models).named("home-made"))
    if not names.isdisjoint(("table", "from_")) and "select" in names:
        operation.before = databases.chained_filters(context, reader, call)
        operation.names = [s.args[0] for s in stages if isinstance(s, Call) and s.name == "table" and s.args]
    elif not names.isdisjoint(("objects", "query", "select")):
        return orm.selection(context, reader, call, statement or call)
    elif call.name == "find" and call.receiver:
        operation.filters, operation.title = list(call.args[:1]), column_of(context.evaluator, call.receiver)
    else:
        return None
    return operation


def _is_query(value: Value) -> bool:
    if not isinstance(value, Call):
        return False
    return bool(re.search(r"embed|encode", value.name)) or written_name(value.func).endswith(
        "embeddings.create"
    )


def _writers(context: Context, holder: Named) -> list[tuple[str, str]]:
    """The functions beside the holder that add to it."""
    path, _, owner = holder.home.partition(":")
    name = re.escape(holder.name)
    adds = re.compile(
        rf"\b{name}(\[.*\]|\.setdefault\(.*\))?(\.(append|extend|add|insert|setdefault)\(| \+?= )"
    )
    found = context.evaluator.codebase.definitions_matching(path, adds, f"{owner}." if owner else "")
    if owner and not found:  # A record, which the code around it fills.
        found = context.evaluator.codebase.definitions_matching(
            path, re.compile(rf"\.{name}\.(append|extend)\(")
        )
    return [(path, writer) for writer in found if not writer.endswith("__init__")][:4]


def _is_filled_later(context: Context, holder: Named) -> bool:
    return holder.frame.lifetime != "call" and bool(_writers(context, holder))


def _read_writers(context: Context, operation: Operation, holder: Named) -> None:
    evaluator = context.evaluator
    frames = [evaluator.trace_alone(path, name) for path, name in _writers(context, holder)]
    owned = [
        VectorScope("payload", source.kind, source.label, context.span(source.value))
        for source in identities.in_scope(context, frames)
    ]
    operation.known += owned[:2]
    path, _, owner = holder.home.partition(":")
    if holder.scope == "field" and f"{owner}.__init__" in evaluator.codebase.index(path).definitions:
        given = evaluator.trace_alone(path, f"{owner}.__init__").parameters
        operation.partitions += [
            v for name, v in given.items() if identities.kind_of(evaluator.vocabulary, name)
        ]
    if not owned and not any(name not in ("self", "cls") for frame in frames for name in frame.parameters):
        operation.doubt = "nothing shows whose entries it holds"


def _read_checks(context: Context, reader: FilterReader, operation: Operation, root: Value) -> None:
    """A check on the entries is a filter, unless the best were picked first or a whole table was scored."""
    evaluator, scoring = context.evaluator, operation.event
    from_scores = afterwards.depends_on(context, scoring)
    from_root = afterwards.depends_on(context, root)
    earlier, after = around(context, scoring)
    later = set(after)
    # The entries may have been picked in a helper, which is not among the callers.
    helper = [] if root.frame in scoring.frame.chain() else root.frame.events
    events = [*helper, *earlier, scoring, *after]
    is_fetched = isinstance(root, Call)

    def is_entry(value: Value) -> bool:
        return from_root(value) or from_scores(value) or _is_sibling(context, value, root)

    for check in afterwards.checks(context, reader, events, is_entry):
        is_late = check.event in later and (is_fetched or _was_picked(context, check.entry))
        if check.event in later and not is_late and check.event.frame is not scoring.frame:
            continue
        mark = check.mark
        span, note = context.span(check.event), "Python code" if is_late else ""
        operation.known.append(
            VectorScope(
                "late" if is_late else "filter",
                mark.kind,
                mark.source.label,
                span,
                note,
                mark.listed,
                mark.field,
            )
        )
    for event in events:
        mapping = afterwards.by_open_fields(event)
        if (
            mapping
            and any(m.is_whole_filter for m in reader.read(mapping).marks)
            and any(map(from_root, event.children()))
        ):
            is_whole = is_fetched and not (operation.before.marks or reader.read_all(operation.filters).marks)
            if is_whole and event in later and isinstance(evaluator.reduce(mapping), Param):
                operation.open_fields = True
                operation.known.append(
                    VectorScope("late", "", written(mapping), context.span(event), "Python code")
                )
            else:
                operation.doubt = "its filter is made elsewhere"


def _is_sibling(context: Context, value: Value, root: Value) -> bool:
    """From a list that is kept beside the vectors, such as `self.owners[i]`."""
    for part in walk(value, 12):
        if isinstance(part, (Item, Element)) and isinstance(root, Named):
            stages = context.evaluator.steps(part.base)
            if any(isinstance(stage, Named) and stage.home == root.home for stage in stages):
                return True
    return False


def _was_picked(context: Context, entry: Value) -> bool:
    for part in sources(context.evaluator, entry):
        if isinstance(part, Call) and part.name in _CUTTERS:
            return True
        if (
            isinstance(part, Op)
            and part.operator == "Slice"
            and context.evaluator.constant(part.operands[3]) is None
        ):
            return True
        if isinstance(part, Choice) and any(
            isinstance(t, Op) and t.operator[:2] in ("Gt", "Lt") for t in part.tests
        ):
            return True
    return False

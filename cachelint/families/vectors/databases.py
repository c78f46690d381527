"""Similarity searches in raw SQL, and in the database functions that code calls."""

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cachelint.families.context import Context
from cachelint.families.vectors import builders, schema
from cachelint.families.vectors.expressions import HOLE, Expression, flatten, variants
from cachelint.families.vectors.facts import PRINCIPALS, VectorScope
from cachelint.families.vectors.filters import FilterReader, Variables
from cachelint.families.vectors.following import around
from cachelint.families.vectors.handles import handle_of
from cachelint.families.vectors.held import OPTIONAL, Held, one_of
from cachelint.families.vectors.identities import is_container
from cachelint.families.vectors.models import catalog
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import EMBEDDING, by_name, members, name_of, sources, words_in
from cachelint.flow.values import Call, Const, Entry, Map, Op, Spread, Value, walk
from cachelint.summaries import containers, texts

if TYPE_CHECKING:
    from cachelint.families.vectors.sql import Statement

EXECUTORS = frozenset(
    "execute executemany exec exec_driver_sql fetch fetchrow fetchval fetch_all fetch_one fetchall "
    "raw scalars scalar query run_query execute_query read_sql from_statement execute_values "
    "query_items run".split()
)
SWITCH = re.compile(r"search_path|set\s+(local\s+)?schema", re.IGNORECASE)
_WRITE_OR_CALL = re.compile(r"(?is)\binsert\s+into\b[^)]*(embed|vec)|\bfrom\s+[\w.]+\s*\(")
_POSTGREST_FILTERS = frozenset({"eq", "in_", "match", "filter", "contains"})


def recognise(context: Context, reader: FilterReader, call: Call) -> Operation | None:
    if call.name in ("rpc", "insert", "upsert") and call.receiver and call.args:
        return _through_postgrest(context, reader, call)
    statement = statement_of(context, call)
    text = flatten(context.evaluator, statement).text if statement else ""
    if not statement or not (schema.DISTANCE.search(text) or _WRITE_OR_CALL.search(text)):
        return None
    names = " ".join(name_of(part) for value in call.arguments for part in walk(value, 20))
    # PostGIS, trigrams and text search have a `<->` of their own.
    is_plain = "<->" in text or not schema.DISTANCE.search(text)
    if is_plain and not re.search(r"emb|(?<!ts)vec", f"{text} {names}".lower()):
        return None
    return selection(context, reader, call, statement, ("search", "insert", "call"))


def statement_of(context: Context, call: Call) -> Value | None:
    """The text that a call hands to a database. A project's own wrapper hands it on."""
    position = int(call.name == "execute_values")
    given = [*call.args[position:], *(call.keywords[k] for k in ("query", "sql") if k in call.keywords)]
    is_executor = call.name in EXECUTORS or re.match(r"_?a?(execute|fetch)_?", call.name)
    return given[0] if given and is_executor else None


def selection(
    context: Context, reader: FilterReader, call: Call, statement: Value, wanted: tuple[str, ...]
) -> Operation | None:
    from cachelint.families.vectors import sql

    texts = variants(context.evaluator, statement, reader.branches.excuses)
    if not re.search(r"(?i)\b(select|insert|return)\b", texts[0].text):
        return None
    read = [(text, found) for text in texts if (found := sql.read(text.text, schema.DISTANCE_FUNCTION))]
    if not read:
        return (
            _unreadable(context, reader, call, statement) if schema.DISTANCE.search(texts[0].text) else None
        )
    text, first = read[0]
    if first.action not in wanted:
        return None
    operation = _on_table(context, call, first.table, text)
    if first.action == "insert":
        operation.action = "write"
        operation.payload = [Map([Entry(Const(c).like(call), call) for c in first.columns]).like(call)]
        return operation
    sides = [_conditions(context, reader, call, statement, *each) for each in read]
    operation.before = one_of([before for before, _ in sides], OPTIONAL)
    operation.after = sides[0][1]
    operation.expressions, operation.results = [statement], call
    operation.known += _bound_in_vain(context, reader, call, statement)
    operation.function = operation.title if first.action == "call" else ""
    return operation


def _conditions(
    context: Context, reader: FilterReader, call: Call, statement: Value, text: Expression, read: "Statement"
) -> tuple[Held, Held]:
    variables = _bound(context, call, statement, text)
    return reader.of_condition(read.before, statement, variables), reader.of_condition(
        read.after, statement, variables
    )


def _bound_in_vain(
    context: Context, reader: FilterReader, call: Call, statement: Value
) -> Iterator[VectorScope]:
    """The scopes that are passed by name to a statement with no placeholder for them."""
    text = flatten(context.evaluator, statement)
    if any(mark.is_whole_filter for hole in text.holes for mark in reader.read(hole.value).marks):
        return
    for name, value in _named_values(context, call, statement).items():
        if not text.has_placeholder(name):
            for mark in reader.read(value).firm:
                if mark.kind in PRINCIPALS or is_container(mark.source.label):
                    yield VectorScope(
                        "ignored", mark.kind, mark.source.label, context.span(value), field=name
                    )


def _named_values(context: Context, call: Call, statement: Value) -> dict[str, Value]:
    evaluator = context.evaluator
    named = dict(call.keywords) if call.name == "run" else {}
    for value in (each for each in call.arguments if each is not statement):
        named |= by_name(evaluator, containers.entries(evaluator, value) or ())
        # Cosmos DB takes a list of names and values.
        for member in members(evaluator, value) if value is call.keywords.get("parameters") else ():
            pair = by_name(evaluator, containers.entries(evaluator, member) or ())
            if (name := texts.literal(evaluator, pair.get("name"))) and "value" in pair:
                named[name.removeprefix("@")] = pair["value"]
    for part in walk(statement, 6):
        named |= part.keywords if isinstance(part, Call) and part.name == "bindparams" else {}
    return named


def _unreadable(context: Context, reader: FilterReader, call: Call, statement: Value) -> Operation:
    """Cypher, or SQL that does not parse: whatever the text mentions may be what scopes it."""
    text, named = flatten(context.evaluator, statement), _named_values(context, call, statement)
    operation = Operation(call, catalog(context.models).named("unknown"))
    mentioned = [value for name, value in named.items() if text.has_placeholder(name)]
    given = [*(mentioned if named else call.args[1:]), *(hole.value for hole in text.holes)]
    operation.extras = [value for value in given if not _is_about_ranking(name_of(value))]
    operation.known += _bound_in_vain(context, reader, call, statement)
    operation.doubt = "" if operation.known else "its query could not be parsed"
    return operation


def _bound(context: Context, call: Call, statement: Value, text: Expression) -> Variables:
    """The value of each hole and placeholder, where that can be told."""
    evaluator = context.evaluator
    named = call.keywords | _named_values(context, call, statement)
    positional = [value for value in call.args if value is not statement]
    if len(positional) == 1 and containers.entries(evaluator, positional[0]) is None:
        positional = list(containers.items(evaluator, positional[0]) or positional)
    certain = next((n for n, value in enumerate(positional) if isinstance(value, Spread)), len(positional))
    if len(positional) == text.text.count("%s"):
        certain = len(positional)
    named |= {
        str(n): getattr(v, "value", v) if isinstance(v, Spread) else v
        for n, v in enumerate(positional[:certain])
    }
    return lambda name: text.hole(name) or named.get(name)


def schema_switches(context: Context, event: Value) -> list[Value]:
    """What earlier code picks a schema by."""
    found: list[Value] = []
    for guard in event.guards:
        manager = (
            guard.test.operands[0] if isinstance(guard.test, Op) and guard.test.operator == "With" else None
        )
        if isinstance(manager, Call) and re.search(r"schema|tenant", manager.name):
            found += manager.arguments
    for earlier in around(context, event)[0]:
        if not isinstance(earlier, Call):
            continue
        statement = statement_of(context, earlier)
        text = flatten(context.evaluator, statement).text if statement else ""
        if SWITCH.search(text) or re.match(r"(set|use)_schema", earlier.name):
            found += earlier.arguments
        elif "schema_translate_map" in earlier.keywords or "execution_options" in earlier.keywords:
            found += earlier.keywords.values()
    return found


def _on_table(context: Context, call: Call, table: str, text: Expression) -> Operation:
    operation = Operation(call, catalog(context.models).named("postgres"), names=text.holes_in(table))
    operation.title = HOLE.sub("{}", table)
    # A schema that is written before the table's name.
    qualifiers = " ".join(re.findall(r"\S*\0\d+\0\S*\.(?=\S)", text.text))
    operation.partitions = [*schema_switches(context, call), *text.holes_in(qualifiers)]
    if call.receiver:
        handle = handle_of(context.evaluator, call.receiver)
        opened = [made for made in handle.calls if made.name not in EXECUTORS]
        operation.connections = [*handle.keys, *(value for made in opened for value in made.args)]
    return operation


def _through_postgrest(context: Context, reader: FilterReader, call: Call) -> Operation | None:
    """Supabase: `client.rpc("match", {...})` and `client.table("chunks").insert(...)`."""
    assert call.receiver is not None
    evaluator = context.evaluator
    handle = handle_of(evaluator, call.receiver)
    operation = Operation(call, catalog(context.models).named("postgres"), results=call)
    operation.partitions = [value for made in handle.calls if made.name == "schema" for value in made.args]
    if call.name != "rpc":
        tables = [made.args[0] for made in handle.calls if made.name in ("table", "from_") and made.args]
        if not tables or not EMBEDDING.search(words_in(evaluator, call.args[:1])):
            return None
        operation.action, operation.names, operation.payload = "write", tables[:1], list(call.args[:1])
        return operation
    given = evaluator.argument(call, "params", 1)
    entries = containers.entries_or_whole(evaluator, given) if given else ()
    fields = by_name(evaluator, entries)
    if not any(map(EMBEDDING.search, fields)):
        return None
    operation.function = operation.title = _function_name(context, call.args[0])
    operation.doubt = "its callers choose the database function" if "{}" in operation.function else ""
    operation.filters = [
        Map([e for e in entries if not _is_about_ranking(texts.literal(evaluator, e.key))]).like(call)
    ]
    operation.after = chained_filters(context, reader, builders.finished(context, call))
    keys = " ".join(
        name_of(part) for made in handle.calls for v in made.arguments for part in sources(evaluator, v)
    )
    operation.bypasses_security = "service" in f"{keys} {words_in(evaluator, handle.calls)}".lower()
    return operation


def _function_name(context: Context, name: Value) -> str:
    """Of a parameter, its default, which stands unless some caller is seen to pass another."""
    default = getattr(context.evaluator.reduce(name), "default", None)
    if isinstance(default, ast.Constant) and isinstance(default.value, str):
        return default.value.lower()
    return texts.template(context.evaluator, name).lower()


def _is_about_ranking(name: str | None) -> bool:
    return bool(
        name and (EMBEDDING.search(name) or re.search(r"count|threshold|limit|top_k|weight|query", name))
    )


def chained_filters(context: Context, reader: FilterReader, query: Value) -> Held:
    """PostgREST's `.eq("tenant_id", value)`."""
    stages = [stage for stage in builders.links(context, query) if isinstance(stage, Call)]
    entries = [
        Entry(s.args[0], s.args[-1]) for s in stages if s.name in _POSTGREST_FILTERS and len(s.args) > 1
    ]
    return reader.read(Map(entries).like(query))

"""Similarity searches in raw SQL."""

import re

from cachelint.families.context import Context
from cachelint.families.vectors import clauses, schema
from cachelint.families.vectors.expressions import HOLE, Expression, flatten
from cachelint.families.vectors.handles import handle_of
from cachelint.families.vectors.models import catalog
from cachelint.families.vectors.operations import Operation
from cachelint.families.vectors.values import by_name, name_of
from cachelint.flow.values import Call, Op, Value, walk
from cachelint.summaries import containers

EXECUTORS = frozenset(
    "execute executemany exec exec_driver_sql fetch fetchrow fetchval fetch_all fetch_one fetchall "
    "raw scalars scalar query run_query execute_query read_sql from_statement execute_values".split()
)
DISTANCE = re.compile(
    r"<(?:->|=>|#>|\+>|~>|%>)|\b(?:cosine_distance|l2_distance|l1_distance|inner_product)\s*\("
)
_FROM = re.compile(rf"\bfrom\s+(?:only\s+)?{schema.TABLE}", re.IGNORECASE)
_INSERT = re.compile(rf"\binsert\s+into\s+{schema.TABLE}\s*\(([^)]*(?:embed|vec)[^)]*)\)", re.IGNORECASE)
_CONDITION = re.compile(
    r"\bwhere\b(.*?)(?=\border\s+by\b|\bgroup\s+by\b|\blimit\b|\bunion\b|$)", re.IGNORECASE | re.DOTALL
)
_CUT = re.compile(r"\blimit\s+(?:%\(\w+\)s|[^\s()]+)\s*\)", re.IGNORECASE)
_OR_ABSENT = re.compile(
    r"\bis\s+null\s+or\s+([^()]*)|([\w.]+\s*=\s*\S+)\s+or\s+[%$:?]\S*\s+is\s+null", re.IGNORECASE
)
_BY_RESOURCE = re.compile(r"\w_(?:id|uuid)\"?\s*(?:=|\bin\b)(?!\s*\w+\.\w)", re.IGNORECASE)
_SWITCH = re.compile(r"search_path|set\s+(local\s+)?schema", re.IGNORECASE)


def statement_of(context: Context, call: Call) -> tuple[Value, Expression] | None:
    position = int(call.name == "execute_values")
    given = [*call.args[position:], *(call.keywords[k] for k in ("query", "sql") if k in call.keywords)]
    if call.name not in EXECUTORS or not given:
        return None
    text, holes = flatten(context.evaluator, given[0])
    return given[0], Expression(schema.without_comments(text), holes)


def recognise(context: Context, call: Call) -> Operation | None:
    found = statement_of(context, call)
    if found is None:
        return None
    statement, flat = found
    if inserted := _INSERT.search(flat.text):
        write = _on_table(context, call, flat, inserted[1])
        write.action, write.payload = "write", call.arguments[1:]
        return write
    distance = DISTANCE.search(flat.text)
    if not distance or not _is_about_vectors(call, flat.text):
        return None
    if not (operation := selection(context, call, statement, flat)):
        return None
    cut = _CUT.search(flat.text, distance.end())
    vocabulary = context.evaluator.vocabulary
    inner, outer = (flat.text[: cut.end()], flat.text[cut.end() :]) if cut else (flat.text, "")
    if clauses.compared_fields(vocabulary, outer) and not clauses.compared_fields(vocabulary, inner):
        operation.late = [(value, "the outer query") for value in operation.filters]
        operation.filters, operation.doubt = [], ""
    operation.results = call
    return operation


def _is_about_vectors(call: Call, text: str) -> bool:
    """PostGIS, trigrams and text search have a `<->` of their own."""
    names = " ".join(name_of(part) for value in call.arguments for part in walk(value, 20))
    return "<->" not in text or bool(re.search(r"emb|(?<!ts)vec", f"{text} {names}".lower()))


def selection(context: Context, call: Call, statement: Value, flat: Expression) -> Operation | None:
    """Any `SELECT`, with its table and conditions."""
    derived = {name.lower() for name in re.findall(r"(\w+)\s+as\s+(?:\w+\s+)?\(", flat.text, re.IGNORECASE)}
    tables = [name for name in _FROM.findall(flat.text) if name.lower() not in derived]
    if not tables:
        return None
    operation = _on_table(context, call, flat, tables[0])
    conditions = " ".join(_CONDITION.findall(flat.text))
    operation.filters = [statement, *(_bound(context, call, flat.text) if conditions else ())]
    operation.expressions = [statement]
    if _BY_RESOURCE.search(conditions):
        operation.doubt = "it is limited to a resource by its id"
    for match in _OR_ABSENT.finditer(conditions):
        lapsing = clauses.compared_fields(context.evaluator.vocabulary, match[1] or match[2])
        is_parameter = match[2] or re.search(
            r"[%$:?]\S*(\s+as\s+\w+\))?\s*$", conditions[: match.start()], re.I
        )
        if is_parameter and lapsing == clauses.compared_fields(context.evaluator.vocabulary, conditions):
            operation.void += [(statement, "is switched off by a null")] if lapsing else []
            operation.filters = [] if lapsing else operation.filters
    return operation


def condition_of(text: str) -> str:
    """The first `WHERE` clause of a statement; any other filter is all condition."""
    match = _CONDITION.search(text)
    return match[1] if match else "" if _FROM.search(text) else text


def schema_switches(context: Context, event: Value) -> list[Value]:
    """What earlier code picks a schema by."""
    found: list[Value] = []
    for guard in event.guards:
        manager = (
            guard.test.operands[0] if isinstance(guard.test, Op) and guard.test.operator == "With" else None
        )
        if isinstance(manager, Call) and re.search(r"schema|tenant", manager.name):
            found += manager.arguments
    for earlier in context.events:
        if not isinstance(earlier, Call):
            continue
        statement = statement_of(context, earlier)
        if (statement and _SWITCH.search(statement[1].text)) or re.match(r"(set|use)_schema", earlier.name):
            found += earlier.arguments
        elif "schema_translate_map" in earlier.keywords or "execution_options" in earlier.keywords:
            found += earlier.keywords.values()
    return found


def _on_table(context: Context, call: Call, flat: Expression, table: str) -> Operation:
    operation = Operation(call, catalog(context.models).named("postgres"), names=flat.holes_in(table))
    operation.title = HOLE.sub("{}", schema.table_name(table))
    operation.partitions = schema_switches(context, call)
    if call.receiver:
        handle = handle_of(context.evaluator, call.receiver)
        opened = [made for made in handle.calls if made.name not in EXECUTORS]
        operation.connections = [*handle.keys, *(value for made in opened for value in made.arguments)]
    return operation


def _bound(context: Context, call: Call, text: str) -> list[Value]:
    """The statement's parameters, without named ones that it never mentions."""
    found: list[Value] = []
    for value in call.arguments[1:]:
        entries = containers.entries(context.evaluator, value)
        named = by_name(context.evaluator, entries) if entries and all(e.key for e in entries) else None
        found += (
            [v for k, v in named.items() if re.search(rf"[:(]{re.escape(k)}\b", text)] if named else [value]
        )
    return found

"""What SQL files and migrations say of tables: their owners' columns, partitions and row-level security."""

import ast
import re
from collections.abc import Iterator, Sequence

from cachelint.families.vectors.clauses import field_kind
from cachelint.families.vectors.facts import VectorTable
from cachelint.principals.words import Kind, Vocabulary
from cachelint.program.parsing import ParseError, parse

TABLE = r"""((?:[\w"`{}%\0]+\.)*[\w"`{}%\0]+)"""
MENTIONS = ("row level security", "partition by list", "partition_by", " vector(")
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
_ALTER = re.compile(rf"\balter\s+table\s+(?:if\s+exists\s+)?(?:only\s+)?{TABLE}([^;]*)", re.IGNORECASE)
_CREATE = re.compile(
    rf"\bcreate\s+(?:\w+\s+)?table\s+(?:if\s+not\s+exists\s+)?{TABLE}\s*\(([^;]*)", re.IGNORECASE
)
_SECURITY = re.compile(r"\b(enable|disable)\s+row\s+level\s+security", re.IGNORECASE)
_OPEN_POLICY = re.compile(
    rf"\bcreate\s+policy\s+\S+\s+on\s+{TABLE}\s+(?:for\s+(?:all|select)\s+)?using\s*\(\s*true\s*\)",
    re.IGNORECASE,
)
_BY_LIST = re.compile(r"(?:\bpartition\s+by\s+|^)list\s*\(\s*\"?(\w+)", re.IGNORECASE)
_COLUMN = re.compile(r"(?:^|,|\badd\s+(?:column\s+)?(?:if\s+not\s+exists\s+)?)\s*\"?(\w+)", re.IGNORECASE)
_REFERENCE = re.compile(rf"\breferences\s+{TABLE}", re.IGNORECASE)
_VOCABULARY = Vocabulary()


def read_context(path: str, text: str) -> Iterator[VectorTable]:
    lowered = text.lower()
    if path.endswith(".sql"):
        yield from tables_in(text, _VOCABULARY, re.findall(r"'(\w+)'", text))
    elif any(word in lowered for word in (*MENTIONS, "vector")):
        try:
            yield from _of_migration(parse(text).tree)
        except (SyntaxError, ParseError, RecursionError):
            return


def without_comments(sql: str) -> str:
    return _COMMENT.sub(" ", sql)


def table_name(written: str) -> str:
    return written.rpartition(".")[2].strip('"`').lower()


def owner_kind(vocabulary: Vocabulary, columns: Sequence[str]) -> str:
    kinds = {field_kind(vocabulary, column) for column in columns}
    return next((kind.value for kind in (Kind.TENANT, Kind.USER) if kind in kinds), "")


def partitioned_by(vocabulary: Vocabulary, table: str, text: str) -> Iterator[VectorTable]:
    if (match := _BY_LIST.search(text)) and (kind := owner_kind(vocabulary, [match[1]])):
        yield VectorTable(table, "partitioned", kind)


def tables_in(sql: str, vocabulary: Vocabulary, candidates: Sequence[str] = ()) -> Iterator[VectorTable]:
    """`candidates` stand in for a table whose name is filled in by a loop."""
    sql = without_comments(sql)
    for written, body in _CREATE.findall(sql):
        name, references = table_name(written), tuple(map(table_name, _REFERENCE.findall(body)))
        yield VectorTable(name, "columns", owner_kind(vocabulary, _COLUMN.findall(body)), references)
        yield from partitioned_by(vocabulary, name, body)
    for written, change in _ALTER.findall(sql):
        name = table_name(written)
        if security := _SECURITY.search(change):
            for table in [name] if name.isidentifier() else candidates:
                yield VectorTable(
                    table.lower(), "secured" if security[1].lower() == "enable" else "unsecured"
                )
        elif change.strip().lower().startswith("add") and (
            kind := owner_kind(vocabulary, _COLUMN.findall(change))
        ):
            yield VectorTable(name, "columns", kind)
    for written in _OPEN_POLICY.findall(sql):
        yield VectorTable(table_name(written), "unsecured")


def _of_migration(tree: ast.AST) -> Iterator[VectorTable]:
    strings: list[str] = []
    for node in _forward_nodes(tree):
        if isinstance(node, ast.JoinedStr):
            strings.append(
                "".join(str(getattr(p, "value", "")) if _is_text(p) else "{}" for p in node.values)
            )
        elif _is_text(node):
            strings.append(str(getattr(node, "value", "")))
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "create_table" and node.args:
            yield from _of_alembic_table(node)
    yield from tables_in(";\n".join(strings), _VOCABULARY, [text for text in strings if text.isidentifier()])


def _of_alembic_table(call: ast.Call) -> Iterator[VectorTable]:
    name, *rest = [str(getattr(n, "value", "")) for n in ast.walk(call) if _is_text(n)] or [""]
    references = tuple(text.partition(".")[0] for text in rest if re.fullmatch(r"\w+\.\w+", text))
    yield VectorTable(name.lower(), "columns", owner_kind(_VOCABULARY, rest), references)
    for text in rest:
        yield from partitioned_by(_VOCABULARY, name.lower(), text)


def _forward_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """In order, without the steps that undo the migration."""
    name = getattr(node, "name", None) or getattr(node, "arg", None) or ""
    if isinstance(node, ast.Assign):
        name = getattr(node.targets[0], "id", "")
    if re.match(r"down|reverse|backward|undo|rollback|revert", name, re.IGNORECASE):
        return
    yield node
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "RunSQL":
        children = [*node.args[:1], *node.keywords]
    for child in () if isinstance(node, ast.JoinedStr) else children:
        yield from _forward_nodes(child)


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)

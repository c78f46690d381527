"""What SQL files and migrations say of tables: their columns, partitions, row-level security and searches."""

import ast
import re
from collections.abc import Iterator, Sequence

from cachelint.families.vectors.conditions import Condition
from cachelint.families.vectors.facts import VectorFunction, VectorTable
from cachelint.findings import Span
from cachelint.program.parsing import ParseError, parse

MENTIONS = ("row level security", "create policy", "partition by list", "partition_by", " vector(")
DISTANCE_FUNCTION = re.compile(
    r"(\w+_)?(cosine_?(distance|similarity)|l[12]_?distance|inner_product)|vec(tor)?_?distance\w*",
    re.IGNORECASE,
)
DISTANCE = re.compile(
    rf"<(?:->|=>|#>|\+>|~>|%>)|\b(?:{DISTANCE_FUNCTION.pattern})\s*\(|\b(?:emb|vec)\w* match\b"
    r"|\bvector\.(?:similarity|queryNodes)",
    re.IGNORECASE,
)
# A script is cut into statements first, so that one that does not parse costs nothing else.
_STATEMENT = re.compile(r"\b(?:create|alter)\s+(?:\w+\s+)?(?:table|policy)\b[^;]*", re.IGNORECASE)
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
# sqlglot reads none of these.
_TABLE = r"(?:if\s+exists\s+)?(?:only\s+)?([\w\".{}%]+)"
_SECURITY = re.compile(
    rf"alter\s+table\s+{_TABLE}.*\b(enable|disable)\s+row\s+level", re.IGNORECASE | re.DOTALL
)
_POLICY = re.compile(
    rf"create\s+policy\s+(?:\"[^\"]*\"|\S+)\s+on\s+{_TABLE}\s+(?:for\s+(?:all|select)\s+)?"
    r"(?P<role>to\s+\w+\s+)?using\s*\((?:\s*(?P<open>true)\s*\)|.*(?P<token>\bauth\.\w+\())",
    re.IGNORECASE | re.DOTALL,
)
_RESTRICTION = re.compile(
    rf"create\s+policy\b.*?\son\s+{_TABLE}.*\busing\s*\((?!\s*true\s*\))"
    rf"|alter\s+table\s+{_TABLE}.*\bforce\s+row",
    re.IGNORECASE | re.DOTALL,
)
_FUNCTION = re.compile(
    r"\bcreate\s+(?:or\s+replace\s+)?function\s+(?P<name>[\w\".]+)\s*\((?P<parameters>.*?)\)\s*returns\b"
    r"(?P<options>.*?)(?P<quote>\$\w*\$)(?P<body>.*?)(?P=quote)(?P<rest>[^;]*)",
    re.IGNORECASE | re.DOTALL,
)


def read_context(path: str, text: str) -> Iterator[object]:
    if path.endswith(".sql"):
        yield from described(path, text, re.findall(r"'(\w+)'", text))
    elif any(word in text.lower() for word in (*MENTIONS, "vector")):
        try:
            yield from _of_migration(path, parse(text).tree)
        except (SyntaxError, ParseError, RecursionError):
            return


def table_name(written: str) -> str:
    return written.rpartition(".")[2].strip('"`').lower()


def partitioned_by(table: str, text: str) -> Iterator[VectorTable]:
    """For SQLAlchemy's `postgresql_partition_by`."""
    if match := re.match(r"(?i)list\s*\(\s*\"?(\w+)", text):
        yield VectorTable(table, "partitioned", (match[1],))


def described(path: str, script: str, candidates: Sequence[str] = (), line: int = 1) -> Iterator[object]:
    """`candidates` stand in for a table whose name is filled in by a loop."""
    script = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), script)
    for statement in _STATEMENT.findall(script):
        if (restriction := _RESTRICTION.match(statement)) and "auth." not in statement:
            name = table_name(restriction[1] or restriction[2])
            yield VectorTable(name if name.isidentifier() else "", "policed")
        if security := _SECURITY.match(statement):
            name = table_name(security[1])
            for table in [name] if name.isidentifier() else candidates:
                yield VectorTable(
                    table.lower(), "secured" if security[2].lower() == "enable" else "unsecured"
                )
        elif policy := _POLICY.match(statement):
            if policy["token"] or not policy["role"]:
                yield VectorTable(
                    table_name(policy[1]), "secured-by-token" if policy["token"] else "unsecured"
                )
        elif "(" in statement or " add " in statement.lower():
            yield from _columns(statement)
    for function in _FUNCTION.finditer(script) if DISTANCE.search(script) else ():
        start = line + script.count("\n", 0, function.start())
        yield from _search_in(function, Span(path, start, 1, start, len(function[0].partition("\n")[0]) + 1))


def _columns(statement: str) -> Iterator[VectorTable]:
    from sqlglot import exp

    from cachelint.families.vectors import sql

    tree = sql.parsed(statement)
    table = tree.this.find(exp.Table) if isinstance(tree, (exp.Create, exp.Alter)) else None
    if tree and table:
        name = table.name.lower()
        columns = tuple(column.name for column in tree.find_all(exp.ColumnDef))
        others = (
            other for reference in tree.find_all(exp.Reference) for other in reference.find_all(exp.Table)
        )
        yield VectorTable(name, "columns", columns, tuple(other.name.lower() for other in others))
        if (partitioning := tree.find(exp.PartitionedByProperty)) and isinstance(partitioning.this, exp.List):
            yield VectorTable(name, "partitioned", tuple(c.name for c in partitioning.find_all(exp.Column)))


def _search_in(function: re.Match[str], span: Span) -> Iterator[VectorFunction]:
    from cachelint.families.vectors import sql

    declared = re.sub(r"\([^()]*\)|\[[^\]]*\]|'[^']*'", "", function["parameters"])
    parameters = tuple(re.findall(r"(?i)(?:^|,)\s*(?:in\s+)?\"?(\w+)", declared))
    optional = tuple(re.findall(r"(?i)(?:^|,)\s*(?:in\s+)?\"?(\w+)[^,]*(?:default|=)\s*null\b", declared))
    for step in function["body"].split(";"):
        query = re.search(r"(?is)\b(with|select)\b.*", step) if DISTANCE.search(step) else None
        found = query and sql.read(query[0], DISTANCE_FUNCTION, parameters)
        if found and found.action == "search":
            as_owner = "security definer" in f"{function['options']}{function['rest']}".lower()
            conditions = tuple(sorted(_required(found.before)))
            name = table_name(function["name"])
            yield VectorFunction(name, span, found.table, parameters, conditions, optional, as_owner)
            return


def _required(condition: Condition) -> set[tuple[str, str]]:
    """The columns that must match a variable, given that the caller passes it."""
    parts = [_required(part) for part in condition.parts if part.how != "null"]
    if condition.how == "equal":
        return {(condition.field, variable) for variable in condition.variables}
    if condition.how == "each" and parts:
        return set.intersection(*parts)
    return set().union(*parts)


def _of_migration(path: str, tree: ast.AST) -> Iterator[object]:
    strings: list[tuple[str, int]] = []
    for node in _forward_nodes(tree):
        if isinstance(node, ast.JoinedStr):
            strings.append(("".join(_text(part) or "{}" for part in node.values), node.lineno))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.append((node.value, node.lineno))
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "create_table" and node.args:
            yield from _of_alembic_table(node)
    names = [text for text, _ in strings if text.isidentifier()]
    for text, line in strings:
        yield from described(path, text, names, line)


def _of_alembic_table(call: ast.Call) -> Iterator[VectorTable]:
    name, *rest = [text for node in ast.walk(call) if (text := _text(node))] or [""]
    references = tuple(text.partition(".")[0] for text in rest if re.fullmatch(r"\w+\.\w+", text))
    if name:
        yield VectorTable(name.lower(), "columns", tuple(filter(str.isidentifier, rest)), references)
        yield from (table for text in rest for table in partitioned_by(name.lower(), text))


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


def _text(node: ast.AST) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""

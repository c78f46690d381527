"""What a SQL statement ranks, and under which conditions. sqlglot is slow to load, so import this late."""

import itertools
import logging
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

import sqlglot
from sqlglot import exp

from cachelint.families.vectors.conditions import ALWAYS, Condition
from cachelint.families.vectors.facts import SESSION_VALUE

# It warns of each statement that it passes over.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

_PLACEHOLDER = re.compile(
    r"'[^']*'|--[^\n]*|%\((?P<named>\w+)\)s|(?<![:@\w\0])[:@](?P<bound>[A-Za-z_][\w\0]*)|\$(?P<numbered>\d+|\0\d+\0)"
    r"|(?P<next>%s|\?(?![|&]|\s*'))"
)
_VARIABLE = re.compile(r"v__(\w+?)__")
_OPERAND_FOLLOWS = re.compile(
    r"([-=<>(,.'\"_+*/\[]|\b(select|from|join|into|where|and|or|not|on|by|in|like|limit|offset|top|as))\s*$|\w$",
    re.IGNORECASE,
)
_OPERATORS = re.compile(r"<(?:=|#|\+|~|%)>|\bmatch\b(?=\s*v__)", re.IGNORECASE)
_SAME = (exp.EQ, exp.In, exp.ArrayOverlaps, exp.ArrayContainsAll, exp.Like, exp.ILike, exp.NullSafeEQ)


class Statement(NamedTuple):
    action: Literal["search", "select", "insert", "call"]
    table: str
    """Or the function that is called. Holes are kept."""
    before: Condition = ALWAYS
    after: Condition = ALWAYS
    """What applies only once the nearest rows were picked."""
    columns: tuple[str, ...] = ()


def parsed(text: str) -> exp.Expr | None:
    for dialect in ("postgres", "mysql", "tsql"):
        try:
            return sqlglot.parse_one(_OPERATORS.sub("<->", text), read=dialect)
        except sqlglot.errors.SqlglotError:
            continue
    return None


def read(text: str, distance: re.Pattern[str], parameters: Collection[str] = ()) -> Statement | None:
    """`distance` matches the functions that compare vectors; `parameters` are those of a function's body."""
    prepared, clauses = _prepared(text)
    tree = parsed(prepared)
    if isinstance(tree, exp.Insert) and isinstance(schema := tree.this, exp.Schema):
        columns = tuple(column.name for column in schema.expressions)
        return Statement("insert", _restored(schema.this.name), columns=columns)
    found = _Query(tree, distance, parameters).statement() if tree and tree.find(exp.Select) else None
    unseen = (Condition("opaque", variables=(clause,)) for clause in clauses)
    return found and found._replace(before=Condition("all", (found.before, *unseen)))


def _prepared(text: str) -> tuple[str, list[str]]:
    """With an identifier for each placeholder and hole, and without the holes that are whole clauses."""
    positions = itertools.count()
    clauses = []

    def placeholder(match: re.Match[str]) -> str:
        if not match.lastgroup:
            return "" if match[0].startswith("--") else match[0]
        name = str(next(positions)) if match["next"] else match[match.lastgroup]
        name = str(int(name) - 1) if match["numbered"] and name.isdecimal() else name
        return "v__unknown__" if "\0" in name else f"v__{name}__"

    def hole(match: re.Match[str]) -> str:
        if _OPERAND_FOLLOWS.search(match.string[max(0, match.start() - 80) : match.start()]):
            return f"v__hole{match[1]}__"
        clauses.append(match[0])
        return ""

    return re.sub(r"\0(\d+)\0", hole, _PLACEHOLDER.sub(placeholder, text)).replace("%%", "%"), clauses


def _restored(text: str) -> str:
    return re.sub(r"v__hole(\d+)__", "\0\\1\0", text).lower()


class _Query:
    def __init__(self, tree: exp.Expr, distance: re.Pattern[str], parameters: Collection[str]) -> None:
        self._tree, self._distance, self._parameters = tree, distance, parameters
        self._named: Mapping[str, exp.Expr] = {cte.alias: cte.this for cte in tree.find_all(exp.CTE)}

    def statement(self) -> Statement | None:
        selects = list(self._tree.find_all(exp.Select))
        distances = [node for node in self._tree.walk() if self._is_distance(node)]
        ranked = [select for select in selects if any(node.parent_select is select for node in distances)]
        tables = [table for select in ranked or selects for table in self._tables(select)]
        if not tables:
            return None
        if isinstance(call := tables[0].this, exp.Func):
            return Statement("call", _restored(call.name), Condition("all", tuple(self._arguments(call))))
        if not ranked:
            return Statement("select", _restored(tables[0].name), self._conditions(selects[0]))
        ranked = [select for select in ranked if any(self._tables(select))]
        keyword = [
            s for s in selects if any(match.parent_select is s for match in s.find_all(exp.MatchAgainst))
        ]
        parts = [*ranked, *(select for select in keyword if select not in ranked)]
        before = Condition("each", tuple(map(self._conditions, parts)))
        after = Condition(
            "all", tuple(self._own(select) for select in selects if _feeds(ranked, select, self._named))
        )
        if not any(select.args.get("limit") for select in ranked):
            before, after = Condition("all", (before, after)), ALWAYS
        aliases = {column.table for node in distances for column in node.find_all(exp.Column)}
        table = next((table for table in tables if table.alias_or_name in aliases), tables[0])
        return Statement("search", _restored(table.name), before, after)

    def _is_distance(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.Func):
            return bool(
                self._distance.fullmatch(node.name if type(node) is exp.Anonymous else node.sql_name())
            )
        return isinstance(node, exp.Distance)

    def _tables(self, select: exp.Expr, seen: tuple[str, ...] = ()) -> Iterator[exp.Table]:
        for source in _sources(select):
            if isinstance(source, exp.Table) and (source.name not in self._named or source.name in seen):
                yield source
            elif inner := self._named.get(source.name, source).find(exp.Select):
                yield from self._tables(inner, (*seen, source.name))

    def _conditions(self, select: exp.Expr, seen: tuple[str, ...] = ()) -> Condition:
        """Its own, and those of the queries that it reads from."""
        parts = [self._own(select)]
        for source in _sources(select):
            if self._is_query_vector(select, source):
                continue
            if source.name not in seen and (inner := self._named.get(source.name, source).find(exp.Select)):
                parts.append(self._conditions(inner, (*seen, *filter(None, [source.name]))))
        return Condition("all", tuple(parts))

    def _is_query_vector(self, select: exp.Expr, source: exp.Expr) -> bool:
        """It only picks the row to compare the table's others with, so its conditions limit no hits."""
        own = {c for c in select.find_all(exp.Column) if c.table == source.alias_or_name}
        compared = {c for node in select.walk() if self._is_distance(node) for c in node.find_all(exp.Column)}
        aliases = {column.table for column in compared - own}
        ranked = {other.name for other in _sources(select) if other.alias_or_name in aliases}
        read = {table.name for table in self._named.get(source.name, source).find_all(exp.Table)}
        is_joined = any(join.args.get("using") for join in select.args.get("joins") or ())
        return bool(own) and own <= compared and bool(ranked & read) and not is_joined

    def _own(self, select: exp.Expr) -> Condition:
        joins = [join.args.get("on") for join in select.args.get("joins") or () if not join.side]
        clauses = [clause.this for name in ("where", "having") if (clause := select.args.get(name))]
        return Condition("all", tuple(self._condition(node) for node in (*joins, *clauses) if node))

    def _condition(self, node: exp.Expr) -> Condition:
        node = node.unnest()
        if isinstance(node, (exp.And, exp.Or)):
            parts = tuple(map(self._condition, node.flatten()))
            return Condition("all" if isinstance(node, exp.And) else "any", parts)
        if isinstance(node, (exp.Not, exp.NEQ)) or any(map(self._is_distance, node.walk())):
            return ALWAYS
        if inner := node.find(exp.Select):
            if any(_sources(inner)):
                return self._conditions(
                    inner, tuple(self._named) if node.find_ancestor(exp.With) is None else ()
                )
        variables = self._variables(node)
        names = [
            part.name
            for part in node.walk(bfs=False)
            if isinstance(part, (exp.Column, exp.JSONPathKey)) and not self._variables(part)
        ]
        if isinstance(node, exp.Is):
            return Condition("null", (), names[-1] if names else "", variables)
        if not names:
            return Condition("opaque", variables=variables) if type(node) is exp.Column else ALWAYS
        literal = next((part.name for part in node.find_all(exp.Literal)), "")
        is_same = isinstance(node, (*_SAME, exp.Func, exp.Column))
        # All of a JSON column may be matched against a mapping of fields.
        field = "" if isinstance(node, exp.ArrayContainsAll) and variables else names[-1]
        return Condition("equal" if is_same else "range", (), field, variables, literal)

    def _variables(self, node: exp.Expr) -> tuple[str, ...]:
        found = []
        for part in node.walk():
            if isinstance(part, (exp.Column, exp.Literal)):
                found += [re.sub(r"^hole(\d+)$", "\0\\1\0", name) for name in _VARIABLE.findall(part.name)]
            if isinstance(part, exp.Column) and part.name in self._parameters:
                is_column = part.table in (s.alias_or_name for s in self._tree.find_all(exp.Table))
                found += [] if is_column else [part.name]
            if isinstance(part, exp.Anonymous) and not part.find(exp.Column):
                found.append(SESSION_VALUE)
        return tuple(found)

    def _arguments(self, call: exp.Expr) -> Iterator[Condition]:
        for position, argument in enumerate(call.expressions):
            name = argument.this.name if isinstance(argument, (exp.Kwarg, exp.PropertyEQ)) else str(position)
            yield Condition("equal", (), name, self._variables(argument))


def _sources(select: exp.Expr) -> list[exp.Expr]:
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    return [clause.this for clause in clauses if clause]


def _feeds(ranked: list[exp.Select], select: exp.Expr, named: Mapping[str, exp.Expr]) -> bool:
    """Whether `select` reads what one of the ranked queries gives."""
    inner = (named.get(source.name, source) for source in _sources(select))
    return any(
        found is query for source in inner for found in source.find_all(exp.Select) for query in ranked
    )

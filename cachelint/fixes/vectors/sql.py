"""A search in SQL that is one plain SELECT, written out with its values: one more bound condition."""

import ast
import re
from collections.abc import Sequence

from cachelint.findings import Span
from cachelint.fixes.draft import Draft
from cachelint.fixes.identities import Identity
from cachelint.fixes.plan import Change, Retype, SetMembers, Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import editable, module_of, place
from cachelint.fixes.source.syntax import last_name, text_of

_PLAIN = re.compile(
    r"\s*select\b.*?\bfrom\s+(?:\w+\.)?(?P<table>\w+)\b"
    r"(?:\s+(?:as\s+)?(?!(?:where|order|join|inner|left|right|full|cross|natural)\b)(?P<alias>\w+))?"
    r"(?P<joins>.*?)(?:\bwhere\s+(?P<where>.*?))?\border\s+by\b.*",
    re.IGNORECASE | re.DOTALL,
)
_CLAUSES = re.compile(
    r"\b(?:select|from|where|order\s+by|or|group|having|window|union)\b|--|/\*", re.IGNORECASE
)
_PLACEHOLDERS = {
    "%({name})s": r"%\(\w+\)s",
    ":{name}": r"(?<![:\w]):[A-Za-z_]\w*",
    "%s": r"(?<!%)%s",
    "${number}": r"\$\d+",
}


def statement_in(call: ast.Call) -> ast.Constant | None:
    """The SELECT that it runs, if nothing else uses that text."""
    given = next(iter(call.args), None)
    while isinstance(given, (ast.Name, ast.Call)):
        if isinstance(given, ast.Call):
            given = next(iter(given.args), None) if last_name(given) == "text" else None
        else:
            found = scopes.bindings(given.id, given)
            is_own = len(found) == 1 and not scopes.is_global(given) and scopes.loads(found[0]) == [given]
            given = scopes.only_value(given) if is_own else None
    return given if isinstance(given, ast.Constant) and _PLAIN.fullmatch(text_of(given) or "") else None


def add_condition(
    draft: Draft, call: ast.Call, statement: ast.Constant, table: str, column: str, identity: Identity
) -> None:
    text = text_of(statement) or ""
    parts = _PLAIN.fullmatch(text)
    styles = [style for style, pattern in _PLACEHOLDERS.items() if re.search(pattern, text)]
    clauses = " ".join(each.split()[0].lower() for each in _CLAUSES.findall(text))
    is_plain = clauses in ("select from order", "select from where order") and len(styles) == 1
    if not (parts and is_plain and parts["table"].lower() == table and column.islower()):
        raise Unsure(f"the SQL at {place(statement)} is more than one plain SELECT")
    style, has_where = styles[0], parts["where"] is not None
    # psycopg2 binds a UUID only if the program has registered the type.
    is_uuid = any(each.startswith("uuid.") for each in draft.trace.types(_declared(identity, call)))
    code = f"str({identity.code})" if is_uuid and style.startswith("%") else identity.code
    before = text[: parts.start("where") if has_where else parts.end("joins")]
    owner = parts["alias"] or (parts["table"] if parts["joins"].strip() else "")
    condition = f"{owner}.{column}".lstrip(".") + " = " + style.format(name=column, number=len(call.args))
    draft.changes += [
        _with_clause(statement, condition, has_where),
        _bound(call, text, before, style, column, code),
    ]
    draft.use([identity])
    draft.doubts.append(f"Searches will find only the rows whose `{column}` is `{identity.code}`.")


def _declared(identity: Identity, at: ast.AST) -> ast.AST:
    return next(iter(scopes.bindings(identity.code, at)), identity.path.root)


def _with_clause(statement: ast.Constant, condition: str, has_where: bool) -> Retype:
    written = _written(statement)
    pattern = r"\b(where\s+)([\w(])" if has_where else r"(\n[ \t]*)?\b(order\s+by)\b"
    found = list(re.finditer(pattern, written, re.IGNORECASE))
    if len(found) != 1 or "#" in written.replace("<#>", ""):
        raise Unsure(f"the SQL at {place(statement)} is put together from pieces")
    added = f"{condition} AND " if has_where else f"WHERE {condition}{found[0][1] or ' '}"
    return _inserted(statement, found[0].start(2), added)


def _bound(call: ast.Call, text: str, before: str, style: str, name: str, code: str) -> Change:
    values = call.args[1] if len(call.args) == 2 else None
    used = re.findall(_PLACEHOLDERS[style], text)
    if "{name}" in style and isinstance(values, ast.Dict) and style.format(name=name) not in used:
        if all(map(text_of, values.keys)):
            return SetMembers(editable(values), ((name, code),))
    elif style == "%s" and isinstance(values, (ast.Tuple, ast.List)) and len(values.elts) == len(used):
        return _with_value(values, values.elts, len(re.findall(_PLACEHOLDERS[style], before)), code)
    elif style == "${number}" and last_name(call) in ("fetch", "fetchrow", "fetchval"):
        if {*used} == {f"${number}" for number in range(1, len(call.args))}:
            return _with_value(call, call.args, len(call.args), code)
    raise Unsure(f"the values of the query at {place(call)} are not written out")


def _with_value(holder: ast.expr, members: Sequence[ast.expr], position: int, code: str) -> Retype:
    written, is_last = _written(holder), position == len(members)
    neighbour = editable(members[position - is_last])
    ahead = module_of(holder).cut(
        Span(neighbour.path, editable(holder).line, editable(holder).column, neighbour.line, neighbour.column)
    )
    gap = re.search(r"\n[ \t]*$", ahead)
    separator = f",{gap[0] if gap else ' '}"
    offset = len(ahead) + is_last * len(_written(members[-1]))
    added = separator + code if is_last else code + separator
    # A neighbour's own brackets would swallow the new value.
    after = ast.parse(f"({written[:offset]}{added}{written[offset:]})", mode="eval").body
    grown = after.args if isinstance(after, ast.Call) else getattr(after, "elts", ())
    if len(grown) != len(members) + 1 or any(isinstance(each, ast.Starred) for each in members):
        raise Unsure(f"the values of the query at {place(holder)} are not written out")
    return _inserted(holder, offset, added)


def _written(node: ast.AST) -> str:
    return module_of(node).cut(editable(node))


def _inserted(node: ast.AST, offset: int, text: str) -> Retype:
    span, lines = editable(node), _written(node)[:offset].split("\n")
    column = len(lines[-1]) + (span.column if len(lines) == 1 else 1)
    return Retype(Span(span.path, *(span.line + len(lines) - 1, column) * 2), text)

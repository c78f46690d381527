"""Whether a name such as `tenant` holds an id or an object. The key builder takes only the first."""

import ast
import re
from collections.abc import Iterator

from cachelint.fixes import presence
from cachelint.fixes.plan import Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.flow import RELATIONS, Flow
from cachelint.fixes.source.module import module_of, place
from cachelint.fixes.source.paths import Path, meaning_of, path_of
from cachelint.fixes.source.syntax import Function, bind, call_given, call_of, last_name, parent
from cachelint.flow.values import Attr, Call, Const, Item, Named, Param, Text
from cachelint.words import PRINCIPALS, is_identifier

_SCALARS = frozenset({"str", "int", "bytes", "UUID", "UUID4", "EmailStr"})
_TEXT_METHODS = frozenset({"encode", "lower", "strip", "startswith", "split", "replace"})
_FLAG = re.compile(r"_*(is|has|can|may)_")
_MOST_STEPS = 3


def id_of(flow: Flow, code: str, node: ast.AST, path: Path, kind: str) -> tuple[str, str]:
    """The code that gives the id of what `code` holds, and the field that it reads to get there."""
    if kind in PRINCIPALS and _is_flag(flow, node, path):
        raise Unsure(f"`{code}` at {place(node)} is true or false, and names no {kind}")
    is_read = isinstance(node, ast.arg) or (path_of(node) or path).names[-1] == code.rpartition(".")[2]
    is_read = is_read or not path.is_dotted
    text = module_of(node).text
    read = re.search(rf"(?<!\w){re.escape(code.rpartition('.')[2])}\.(id|pk)\b", text)
    is_scalar = _is_scalar(flow, node, 0) if is_read else _field_is_scalar(flow, node, code)
    if is_scalar or (is_scalar is None and kind not in PRINCIPALS):
        return code, ""
    classes = flow.trace.classes(node) if is_read else []
    if read or any(scopes.bindings_in(cls, "id") for cls in classes):
        field = read[1] if read else "id"
        return f"{code}.{field}", field
    if presence.is_django(node):
        is_a_row_elsewhere = any(flow.code.files_with(f"{path.names[-1]}.{field}") for field in ("pk", "id"))
        if is_scalar is False or is_a_row_elsewhere or path.names[-2:-1] == ("request",):
            return f"{code}.pk", "pk"
        return f'getattr({code}, "pk", {code})', "pk"  # Django's queries take a row or its key alike.
    advice = f"Annotate `{code}` with its class, or as `str` or `int`, and run --fix again."
    raise Unsure(f"`{code}` at {place(node)} may be an object, whose id is not known", advice)


def _is_flag(flow: Flow, node: ast.AST, path: Path) -> bool:
    if _FLAG.match(path.names[-1]) or "bool" in flow.trace.types(node):
        return True
    return any(isinstance(each, Call) and each.name == "BooleanField" for each in flow.trace.stages(node))


def _field_is_scalar(flow: Flow, holder: ast.AST, code: str) -> bool | None:
    """For a field that the function does not read, by how its class declares it."""
    parameter = next(iter(scopes.bindings(getattr(holder, "id", ""), holder)), holder)
    for value in flow.trace.values(parameter):
        field = Attr(value, code.rpartition(".")[2]).like(value)
        if declared := flow.trace.evaluator.types.declared(field):
            return any(getattr(each, "dotted", "").rpartition(".")[2] in _SCALARS for each in declared)
        if last_name(flow.trace.evaluator.reduce(field).node) in RELATIONS:
            return False
    return None


def _is_scalar(flow: Flow, node: ast.AST, depth: int) -> bool | None:
    """None if nothing tells."""
    trace = flow.trace
    if trace.types(node) & _SCALARS or last_name(getattr(node, "left", node)) in _SCALARS:
        return True
    if classes := trace.classes(node):
        return any(last_name(base).endswith(("str", "Enum")) for cls in classes for base in cls.bases)
    for stage in trace.stages(node):
        is_named = isinstance(stage, (Named, Param, Attr)) and meaning_of([stage.name]).form
        is_claim = isinstance(stage, Item) and last_name(stage.base.node) in ("claims", "payload", "session")
        is_text = isinstance(stage, Text) or (isinstance(stage, Const) and stage.value is not None)
        if is_named or is_claim or is_text or (isinstance(stage, Call) and stage.name in _SCALARS):
            return True
    verdicts = (_is_used_as_scalar(flow, each, depth) for each in _repeats(node))
    if (verdict := next((each for each in verdicts if each is not None), None)) is not None:
        return verdict
    sources = list(_sources(flow, node)) if depth < _MOST_STEPS else []
    return next((known for each in sources if (known := _is_scalar(flow, each, depth + 1)) is not None), None)


def _repeats(node: ast.AST) -> list[ast.expr]:
    """The places in its function that read the same."""
    if isinstance(node, ast.arg):
        return list(scopes.loads(node))
    written = ast.unparse(node)
    alike = (each for each in ast.walk(scopes.run_by(node)) if type(each) is type(node))
    return [each for each in alike if isinstance(each, ast.expr) and ast.unparse(each) == written]


def _sources(flow: Flow, node: ast.AST) -> Iterator[ast.AST]:
    """What callers pass for a parameter, and what a context variable is set to."""
    for stage in flow.trace.stages(node):
        if isinstance(stage, Param) and isinstance(function := scopes.scope_of(stage.node), Function):
            if isinstance(stage.node, ast.arg):
                yield stage.node
                yield from filter(
                    None, (bind(call, function).get(stage.node) for call in flow.calls(function))
                )
        elif isinstance(stage, Call) and stage.name == "get" and stage.receiver and not stage.args:
            for variable in flow.trace.evaluator.steps(stage.receiver):
                if isinstance(variable, Named) and variable.scope == "module":
                    declared = ast.walk(parent(variable.node) or variable.node)
                    yield from (each.slice for each in declared if isinstance(each, ast.Subscript))
                    holders = (parent(each) for each in flow.references(variable.node))
                    calls = (call_of(each) for each in holders if each and last_name(each) == "set")
                    yield from (argument for call in calls if call for argument in call.args)


def _is_used_as_scalar(flow: Flow, use: ast.expr, depth: int) -> bool | None:
    holder = parent(use)
    if isinstance(holder, ast.Attribute):
        return holder.attr in _TEXT_METHODS
    if isinstance(holder, ast.keyword) and is_identifier(holder.arg or ""):
        return True
    if isinstance(holder, ast.Compare) and any(
        is_identifier(last_name(e)) for e in (holder.left, *holder.comparators)
    ):
        return True
    call = call_given(holder if isinstance(holder, (ast.Tuple, ast.List)) else use)
    if call and last_name(call) == "execute":  # A bound parameter of SQL.
        return True
    parameter = flow.parameter_given(use) if depth < _MOST_STEPS else None
    return _is_scalar(flow, parameter, _MOST_STEPS) if parameter else None

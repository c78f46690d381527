"""The changes that scope a key at its chosen points, computing it once in each function."""

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from cachelint.findings import Span
from cachelint.fixes.draft import Draft, code_of, scope_arguments
from cachelint.fixes.identities import Identity
from cachelint.fixes.keys.key import Key
from cachelint.fixes.keys.placement import Point, Resolver
from cachelint.fixes.keys.shapes import MARK
from cachelint.fixes.plan import ORIGINAL, Retype, SetMembers, Substitute, Unsure
from cachelint.fixes.source import scopes
from cachelint.fixes.source.module import editable, module_of, place, source
from cachelint.fixes.source.syntax import ancestors, block_of, end, function_of, start, statement_of
from cachelint.fixes.source.tracing import Trace
from cachelint.flow.values import Call, Const, Item, Op, Text, Value
from cachelint.summaries import texts

_GIVE_TEXT = frozenset(
    {"str", "hexdigest", "format", "join", "dumps", "lower", "upper", "strip", "scoped_key"}
)
_CUT_TEXT = frozenset({"split", "rsplit", "partition", "rpartition"})
_SIMPLE = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Return, ast.If)


def is_text(trace: Trace, node: ast.AST) -> bool:
    evaluator = trace.evaluator

    @functools.cache  # Branches share what was built before them.
    def gives_text(value: Value) -> bool:
        made = evaluator.reduce(value)
        if any(evaluator.origin(each) == "builtins.str" for each in evaluator.types.declared(value)):
            return True
        if isinstance(made, Op):
            return made.operator in ("Add", "Slice", "Mod") and any(map(gives_text, made.operands))
        if len(options := evaluator.options(made)) > 1:
            return all(map(gives_text, options))
        if isinstance(made, Item) and isinstance(pieces := evaluator.reduce(made.base), Call):
            return pieces.name in _CUT_TEXT and isinstance(evaluator.constant(made.index), int)
        is_literal = isinstance(made, Const) and isinstance(made.value, str)
        return (
            is_literal
            or isinstance(made, Text)
            or (isinstance(made, Call) and (made.name in _GIVE_TEXT or made.name.endswith("cache_key")))
        )

    return bool(values := trace.values(node)) and all(map(gives_text, values))


class Wrapper:
    def __init__(self, draft: Draft, key: Key, points: Sequence[Point], resolve: Resolver) -> None:
        self._draft = draft
        self._key = key
        self._points = points
        self._resolve = resolve
        is_in_process = all(store.kind == "mapping" for store in key.stores) and key.frames == [MARK]
        # A dictionary takes any hashable key, and the builder only those with a stable text.
        self._as_tuple = (is_in_process and not key.known_by) and (
            draft.is_plain or not all(is_text(draft.trace, p.node) for p in points)
        )
        # One tuple reads better than two, but every use must then be spelled in the same way.
        self._is_flat = self._as_tuple and not key.shared_deletes and all(_is_row(p.node) for p in points)
        self._gains_keywords = all(draft.is_builder(point.node) for point in points) and not draft.is_plain

    def wrap(self) -> None:
        if len({self._is_bytes(point.node) for point in self._points}) > 1:
            raise Unsure(
                f"the key at {place(self._points[0].node)} is text in some places and bytes in others"
            )
        repeats: dict[tuple[object, ...], list[Point]] = defaultdict(list)
        for point in self._points:
            self._draft.doubts.append(point.doubt)
            signatures = (each.signature() for each in self._draft.trace.values(point.node))
            codes = (each.code for each in point.identities)
            repeats[function_of(point.node), ast.unparse(point.node), *signatures, *codes].append(point)
        taken: dict[object, set[str]] = {}
        for (function, *_), group in repeats.items():
            group.sort(key=lambda point: start(point.node))
            if not self._share_a_local(group, taken.setdefault(function, set())):
                for point in group:
                    self._wrap_one(point)
        for element in self._key.shared_deletes:
            self._delete_both(element)

    def _wrap_one(self, point: Point) -> None:
        node = point.node
        keywords, extras = scope_arguments(point.identities)
        if self._gains_keywords and not extras and isinstance(node, ast.Call):
            if new := tuple(
                each for each in keywords.items() if each[0] not in {k.arg for k in node.keywords}
            ):
                self._draft.use(point.identities)
                self._draft.changes.append(SetMembers(editable(node), new))
                return
        is_joined = self._draft.is_plain or self._key.known_by
        code = self._scoped(code_of(node) if is_joined else ORIGINAL, node, point.identities)
        self._draft.changes.append(Substitute(editable(node), code))

    def _scoped(self, key: str, node: ast.expr, identities: Sequence[Identity]) -> str:
        draft = self._draft
        if self._as_tuple:
            label = next(iter(self._key.stores)).name.strip("_")
            items = map(source, node.elts) if self._is_flat and isinstance(node, ast.Tuple) else [key]
            return f"({', '.join([*draft.scope(label, identities, node), *items])})"
        if self._key.known_by and self._is_bytes(node):
            raise Unsure(f"the key at {place(node)} is bytes, and a scan needs its text")
        is_joined = draft.is_plain or bool(self._key.known_by)
        if not is_text(draft.trace, node) and (is_joined or not self._is_bytes(node)):
            # These stores, and any prefix, make text of a key themselves, so 7 and "7" are one key.
            makes_text = all(
                store.kind == "library" and store.name != "diskcache" for store in self._key.stores
            )
            if makes_text or self._key.frames != [MARK]:
                key = f"str({key})"
            elif is_joined or not isinstance(node, ast.Tuple):
                raise Unsure(f"the key at {place(node)} may be an object with no stable text")
        if self._key.known_by == "start":
            return draft.suffixed(key, identities, node)
        return (draft.prefixed if self._key.known_by else draft.scoped)(key, identities, node)

    def _is_bytes(self, node: ast.expr) -> bool:
        evaluator = self._draft.trace.evaluator
        pieces = (
            each for value in self._draft.trace.values(node) for each in texts.pieces(evaluator, value)[:1]
        )
        made = map(evaluator.reduce, pieces)
        return any(
            isinstance(getattr(each, "value", ""), bytes) or getattr(each, "name", "") == "encode"
            for each in made
        )

    def _share_a_local(self, group: Sequence[Point], taken: set[str]) -> bool:
        first, function = group[0].node, function_of(group[0].node)
        if len(group) < 2 or function is None or not _is_one_line(first) or self._gains_keywords:
            return False
        lines = [list(ancestors(point.node)) for point in group]
        statement = next(
            each
            for each in lines[0]
            if isinstance(each, ast.stmt) and all(not set(block_of(each)).isdisjoint(line) for line in lines)
        )
        if not _can_be_computed_before(statement, first):
            return False
        try:
            identities = self._resolve(_head(statement, first))
        except Unsure:
            return False
        if [each[:2] for each in identities] != [each[:2] for each in group[0].identities]:
            return False
        if any(each.doubt for each in identities) and not group[0].doubts:
            return False
        used = taken | {getattr(node, "id", None) or scopes.bound_name(node) for node in ast.walk(function)}
        name = next(each for each in _local_names() if each not in used)
        taken.add(name)
        written = source(first)
        written = f"({written})" if isinstance(first, ast.Tuple) and not written.endswith(")") else written
        code = self._scoped(written, first, identities)
        self._draft.changes.append(_before(statement, f"{name} = {code}"))
        self._draft.changes += (Substitute(editable(point.node), name) for point in group)
        # Another key's fix may choose the same name.
        self._draft.claims.append(editable(group[-1].node)._replace(line=statement.lineno, column=1))
        return True

    def _delete_both(self, element: ast.expr) -> None:
        """The old delete stays for the other keys that it serves."""
        statement, module = statement_of(element), module_of(element)
        whole, part = editable(statement), editable(element)
        if not _stands_alone(statement):
            raise Unsure(f"the key at {place(element)} may be this one, or another")
        code = self._scoped(module.cut(part), element, self._resolve(element))
        before = module.cut(whole._replace(end_line=part.line, end_column=part.column))
        after = module.cut(whole._replace(line=part.end_line, column=part.end_column))
        if before + code + after not in module.text:
            self._draft.changes.append(_before(statement, before + code + after))


def _head(statement: ast.stmt, fallback: ast.expr) -> ast.expr:
    """An expression that runs as the statement starts, at which to ask what is in reach."""
    inner = (node for node in ast.walk(statement) if isinstance(node, ast.expr))
    loads = (node for node in inner if isinstance(getattr(node, "ctx", ast.Load()), ast.Load))
    return min(loads, key=start, default=fallback)


def _can_be_computed_before(statement: ast.stmt, key: ast.expr) -> bool:
    """Whether its variables are bound by then, and it cannot fail where the old code skipped it."""
    parts = list(ast.walk(key))
    if not _stands_alone(statement) or any(isinstance(each, (ast.Await, ast.NamedExpr)) for each in parts):
        return False
    for name in (each for each in parts if isinstance(each, ast.Name) and not scopes.is_global(each)):
        if any(end(each) > start(statement) for each in scopes.bindings(name.id, name)):
            return False
    between = list(ancestors(key))
    between = between[: between.index(statement)]
    is_skippable = any(isinstance(each, (ast.stmt, ast.BoolOp, ast.IfExp, ast.Lambda)) for each in between)
    is_certain = isinstance(statement, _SIMPLE) and not is_skippable
    return is_certain or not any(isinstance(each, (ast.Call, ast.Attribute, ast.Subscript)) for each in parts)


def _stands_alone(statement: ast.stmt) -> bool:
    """It starts its line, and is no `elif`."""
    module = module_of(statement)
    line = module.lines[statement.lineno - 1]
    is_first = not line[: module.span(statement).column - 1].strip()
    return (
        is_first and not line.lstrip().startswith("elif") and not getattr(statement, "decorator_list", None)
    )


def _before(statement: ast.stmt, code: str) -> Retype:
    """A new statement goes above the comment on this one, which may be a suppression."""
    module, line = module_of(statement), statement.lineno
    margin = module.lines[line - 1][: editable(statement).column - 1]
    while module.lines[line - 2].startswith(f"{margin}#"):
        line -= 1
    return Retype(Span(module.path, line, 1, line, 1), f"{margin}{code}\n")


def _is_row(node: ast.expr) -> bool:
    """A tuple whose items can be copied as they are written."""
    if not (isinstance(node, ast.Tuple) and node.elts and _is_one_line(node)):
        return False
    return not any(isinstance(each, (ast.NamedExpr, ast.Yield)) for each in node.elts)


def _is_one_line(node: ast.expr) -> bool:
    return node.lineno == node.end_lineno


def _local_names() -> Iterator[str]:
    yield from ("key", "cache_key", "scoped")
    yield from (f"key_{number}" for number in range(2, 1000))

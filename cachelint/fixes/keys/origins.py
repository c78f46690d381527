"""Where the text of one use of a key is made."""

import ast

from cachelint.fixes.keys.key import Key
from cachelint.fixes.keys.shapes import alternatives
from cachelint.fixes.source.syntax import parent
from cachelint.flow.values import Element, Value

_MOST_BRANCHES = 100


def origins_of(key: Key, use: ast.expr, is_batch: bool) -> set[ast.expr] | None:
    """The earliest expressions that make this key and no other. None if some way to the use has none."""
    flow = key.routes.flow
    evaluator = flow.trace.evaluator
    known: dict[Value, set[ast.expr] | None] = {}

    def of_all(values: list[Value]) -> set[ast.expr] | None:
        for value in values:
            if value not in known:
                known[value] = None
                known[value] = earliest(value) if len(known) < _MOST_BRANCHES else None
        found = [known[value] for value in values]
        return set[ast.expr]().union(*filter(None, found)) if found and None not in found else None

    def earliest(value: Value) -> set[ast.expr] | None:
        if not any(map(key.is_spelled, key.routes.spelled([value]))):
            return set()
        stages = list(evaluator.steps(value))
        if (found := of_all(list(alternatives(evaluator, stages[-1])))) is not None:
            return found
        for node in (stage.node for stage in reversed(stages) if not isinstance(stage, Element)):
            if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
                if parent(node) and key.is_made_by(node) and use in flow.reach(node):
                    return {node}
        return None

    return of_all([Element(each).like(each) if is_batch else each for each in flow.trace.values(use)]) or None

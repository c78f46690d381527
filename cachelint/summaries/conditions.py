"""What can be told from a condition without running it."""

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cachelint.flow.values import Call, Choice, Const, Map, Named, Op, Present, Seq, Text, Value
from cachelint.summaries import containers

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator


def known_truth(evaluator: "Evaluator", test: Value) -> bool | None:
    """The outcome, where the caller's constant arguments settle it."""
    test = _as_passed(test)
    if isinstance(test, Const):
        return bool(test.value)
    if isinstance(test, Choice) and test.fallback:
        truths = {known_truth(evaluator, option) for option in test.options}
        return True if True in truths else None if None in truths else False
    if isinstance(test, Call) and test.name == "callable" and len(test.args) == 1:
        return False if isinstance(_as_passed(test.args[0]), (Const, Text)) else None
    if not isinstance(test, Op):
        return None
    if test.operator == "Not":
        truth = known_truth(evaluator, test.operands[0])
        return None if truth is None else not truth
    if test.operator == "And":
        truths = {known_truth(evaluator, operand) for operand in test.operands}
        return False if False in truths else None if None in truths else True
    holds = _comparison(evaluator, test) if len(test.operands) == 2 else None
    return None if holds is None else holds != (test.operator in ("IsNot", "NotEq", "NotIn"))


def shown_present(test: ast.expr, truth: bool) -> Iterator[ast.expr]:
    """The expressions that cannot be None once `test` has come out as `truth`."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        yield from shown_present(test.operand, not truth)
    elif isinstance(test, ast.BoolOp):
        if isinstance(test.op, ast.And) == truth:
            for operand in test.values:
                yield from shown_present(operand, truth)
    elif isinstance(test, ast.Compare):
        if _names_nothing(test.comparators[0]) and truth == isinstance(
            test.ops[0], (ast.IsNot, ast.NotEq, ast.NotIn)
        ):
            yield from shown_present(test.left, True)
        elif isinstance(test.left, ast.Constant) and isinstance(test.ops[0], (ast.In, ast.NotIn)):
            if test.left.value is None and truth == isinstance(test.ops[0], ast.NotIn):
                yield from getattr(test.comparators[0], "elts", ())
    elif not truth:
        return
    elif isinstance(test, ast.NamedExpr):
        yield test.target
    elif isinstance(test, ast.Call) and isinstance(test.func, ast.Name) and test.args:
        if test.func.id == "isinstance":
            yield test.args[0]
        elif test.func.id == "all":
            yield from getattr(test.args[0], "elts", ())
    else:
        yield test


def _names_nothing(node: ast.expr) -> bool:
    options = getattr(node, "elts", [node])
    return any(isinstance(option, ast.Constant) and option.value in (None, "") for option in options)


def _as_passed(value: Value) -> Value:
    # Locals are not followed: a loop or an inner function may rebind them.
    while isinstance(value, Named) and value.scope in ("parameter", "element", "closure"):
        value = value.value
    return value


def _comparison(evaluator: "Evaluator", test: Op) -> bool | None:
    left, right = map(_as_passed, test.operands)
    if test.operator in ("Is", "IsNot", "Eq", "NotEq") and isinstance(right, Const):
        if isinstance(left, Const):
            return left.value == right.value
        return False if right.value is None and isinstance(left, (Text, Seq, Map, Present)) else None
    if test.operator in ("In", "NotIn") and isinstance(left, Const):
        members = [evaluator.reduce(item) for item in containers.literal_items(evaluator, right) or ()]
        if members and all(isinstance(member, Const) for member in members):
            return any(isinstance(member, Const) and member.value == left.value for member in members)
    return None

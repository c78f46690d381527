"""What can be told from a condition without running it."""

from typing import TYPE_CHECKING

from cachelint.flow.values import Call, Choice, Const, Function, Map, Named, Op, Present, Seq, Text, Value
from cachelint.summaries import containers

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator


def known_truth(evaluator: "Evaluator", test: Value) -> bool | None:
    """The outcome, where the caller's constant arguments settle it."""
    test = _as_passed(test)
    if isinstance(test, Const):
        return bool(test.value)
    if isinstance(test, Function):
        return True
    if isinstance(test, Choice) and test.fallback:
        truths = {known_truth(evaluator, option) for option in test.options}
        return True if True in truths else None if None in truths else False
    if isinstance(test, Call) and test.name == "callable" and len(test.args) == 1:
        given = _as_passed(test.args[0])
        return isinstance(given, Function) if isinstance(given, (Const, Text, Function)) else None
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
        return (
            False if right.value is None and isinstance(left, (Text, Seq, Map, Present, Function)) else None
        )
    if test.operator in ("In", "NotIn") and isinstance(left, Const):
        members = [evaluator.reduce(item) for item in containers.literal_items(evaluator, right) or ()]
        if members and all(isinstance(member, Const) for member in members):
            return any(isinstance(member, Const) and member.value == left.value for member in members)
    return None

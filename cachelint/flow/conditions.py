"""What a condition shows of the values in it, and what the tracer asks about the world outside."""

import ast
from collections.abc import Iterator, Sequence
from typing import Protocol

from cachelint.flow.values import Value


class Constants(Protocol):
    """Knowledge of arguments and module constants, with which dead branches are left out."""

    fuel: int
    """How many more statements may be traced. The tracer counts it down."""

    def known_truth(self, test: Value) -> bool | None: ...

    def literal_items(self, value: Value) -> Sequence[Value] | None: ...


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

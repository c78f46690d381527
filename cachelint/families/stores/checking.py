"""Whether some code compares a value with the authenticated caller, in a handler or in front of it."""

import ast
from collections.abc import Iterator, Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Const, Function, Op, Param, Value, walk, written_name
from cachelint.principals.inputs import Input
from cachelint.summaries import routes
from cachelint.words import PRINCIPALS, Kind

COMPARISONS = frozenset({"Eq", "NotEq", "Is", "IsNot", "In", "NotIn"})
_MOST_DEPENDENCIES_DEEP = 3


def could_check(event: Value) -> bool:
    if isinstance(event, Op):
        return event.operator in COMPARISONS
    return isinstance(event, Call) and not is_logging(event)


def is_logging(call: Call) -> bool:
    return any(words.ends_with(name, "logging") for name in written_name(call.func).split("."))


def is_check_name(name: str) -> bool:
    return words.mentions(name, "permission") or words.mentions(name, "verifying")


def involve_caller(context: Context, events: Sequence[Value]) -> bool:
    """Whether any of them does."""
    if any(isinstance(event, Call) and is_check_name(event.name) for event in events):
        return True
    operands = [
        operand
        for e in events
        for operand in ([*e.arguments, e.receiver or e.func] if isinstance(e, Call) else e.children())
    ]
    # Reading a call's result summarises all that lies beneath it, so those come last.
    operands.sort(key=lambda operand: sum(isinstance(value, Call) for value in walk(operand, 20)))
    return any(
        each.kind in (*PRINCIPALS, Kind.RIGHTS, Kind.CREDENTIAL) and not each.client
        for operand in operands
        for each in context.inputs.read(operand)
    )


def is_checked_outside(context: Context, part: Input) -> bool:
    """By a decorator of the traced function, or by a dependency of it, its route or its router."""
    name, own = _last_name(part), getattr(part.root, "provider", None)
    # The dependency that hands it on may call it anything.
    if own and _dependency_checks(context, own, None):
        return True
    providers = [each for each in _providers(context.frame) if each is not own]
    providers += routes.listed_dependencies(context.evaluator, context.route) if context.route else []
    written = [inner for outer in (*context.decorators, *providers) for inner in walk(outer, 20)]
    return (
        any(_is_named_as_guard(context, each) for each in written)
        or any(_dependency_checks(context, provider, name) for provider in providers)
        or any(_decorator_checks(context, decorator, name) for decorator in context.decorators)
    )


def _last_name(part: Input) -> str:
    return part.label.rpartition(".")[2].rpartition("[")[2].strip("']")


def _providers(frame: Frame) -> Iterator[Value]:
    return (p.provider for p in frame.parameters.values() if isinstance(p, Param) and p.provider)


def _is_named_as_guard(context: Context, value: Value) -> bool:
    name = written_name(value).rpartition(".")[2]
    if isinstance(value, (Const, Call)) or not words.mentions(name, "guard"):
        return False
    # Django's and REST framework's own see no ids, though an administrator may name any.
    is_frameworks = context.evaluator.origin(value).startswith(("django.", "rest_framework."))
    return not is_frameworks or "admin" in words.words(name)


def _dependency_checks(context: Context, provider: Value, name: str | None, depth: int = 0) -> bool:
    """Whether it takes what the client sends under `name`, or under any if None, to where the caller is."""
    frame = depth < _MOST_DEPENDENCIES_DEEP and context.evaluator.dependency(provider, context.frame)
    if not frame:
        return False

    def takes_it(event: Value) -> bool:
        given = context.inputs.read_all(event.children())
        return any(each.client and name in (None, _last_name(each)) for each in given)

    if involve_caller(context, [event for event in frame.events if could_check(event) and takes_it(event)]):
        return True
    inner = _providers(frame) if name else ()
    return any(_dependency_checks(context, each, name, depth + 1) for each in inner)


def _decorator_checks(context: Context, decorator: Value, name: str) -> bool:
    """A wrapper takes `*args, **kwargs`, so all that shows is that its code uses the name and can refuse."""
    made = (context.evaluator.reduce(each) for each in walk(decorator, 20) if not isinstance(each, Call))
    for function in (each for each in made if isinstance(each, Function) and each.closure is None):
        nodes = list(ast.walk(context.evaluator.definition(function)))
        spelled = {_spelling(node) for node in nodes}
        can_refuse = any(isinstance(node, ast.Raise) for node in nodes) or spelled & {"abort", 403, 404}
        if can_refuse and name in spelled:
            return True
    return False


def _spelling(node: ast.AST) -> object:
    if isinstance(node, ast.Constant):
        return node.value
    return getattr(node, "id", None) or getattr(node, "attr", None)

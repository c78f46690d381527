"""What the project passes to a constructor, for a client or an address that an object is given."""

from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Function, Param, Value

_MOST_SITES = 6
_MOST_FACTORIES = 3


def injected(context: Context, value: Value) -> list[Value]:
    """Empty unless the value is a constructor's parameter. Factories that hand it on are followed."""
    parameter = context.evaluator.reduce(value)
    if not isinstance(parameter, Param) or not parameter.frame.name.endswith(".__init__"):
        return []
    known: dict[Param, list[Value]] = context.notes.setdefault(injected, {})
    if parameter not in known:
        known[parameter] = list(_passed_as(context, parameter, _MOST_FACTORIES))
    return known[parameter]


def _passed_as(context: Context, parameter: Param, factories: int) -> Iterator[Value]:
    function = parameter.frame.function
    for frame in _calls_of(context, function) if function and not parameter.omitted else ():
        given = frame.parameters.get(parameter.name)
        made = given and context.evaluator.reduce(given)
        if isinstance(made, Param) and made.provider is None:
            yield from _passed_as(context, made, factories - 1) if factories else ()
        elif given:
            yield given


def _calls_of(context: Context, function: Function) -> Iterator[Frame]:
    evaluator, codebase = context.evaluator, context.evaluator.codebase
    name = function.name.removesuffix(".__init__").rpartition(".")[2]
    for path, caller in codebase.callers(name)[:_MOST_SITES]:
        definition = codebase.index(path).definitions[caller]
        if definition.kind == "function":
            frame = evaluator.trace_alone(path, caller)
        elif definition.kind == "module":
            frame = evaluator.trace_statements(path, caller, codebase.statements(path, definition.lines))
        else:
            continue
        calls = (event for event in frame.events if isinstance(event, Call) and event.name == name)
        entered = filter(None, map(context.entered, calls))
        yield from (inner for inner in entered if inner.qualified == function.qualified)

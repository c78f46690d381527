"""What an object's settings are, where the code that searches was only handed the object."""

from cachelint.families.context import Context
from cachelint.families.vectors.filters import FilterReader
from cachelint.families.vectors.identities import Source
from cachelint.families.vectors.values import sources
from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Param

_MOST_MAKERS = 4


def is_same_for_all(context: Context, names: FilterReader, source: Source) -> bool:
    """Whether every place that makes the object gives it a constant or a setting of the deployment."""
    given = [
        part
        for part in sources(context.evaluator, source.value)
        if isinstance(part, Param) and part.frame.name.endswith(".__init__") and not part.receiver_class
    ]
    return bool(given) and all(_is_always_fixed(context, names, parameter) for parameter in given)


def _is_always_fixed(context: Context, names: FilterReader, parameter: Param) -> bool:
    made = _constructions(context, parameter.frame)
    values = (frame.parameters.get(parameter.name) for frame in made)
    return bool(made) and not any(value is None or names.read(value).marks for value in values)


def _constructions(context: Context, constructor: Frame) -> list[Frame]:
    """The constructor as each call runs it, or nothing if they cannot all be seen."""
    if (key := (_constructions, constructor.qualified)) not in context.notes:
        evaluator, codebase = context.evaluator, context.evaluator.codebase
        name = constructor.name.split(".")[-2]
        makers = codebase.callers(name)
        is_open = len(makers) > _MOST_MAKERS or codebase.subclasses(name)
        calls = (
            event
            for path, maker in (() if is_open else makers)
            for event in _events(context, path, maker)
            if isinstance(event, Call) and event.name == name
        )
        objects = filter(None, map(evaluator.instance, calls))
        frames = (evaluator.objects.method_frame(each, "__init__") for each in objects)
        context.notes[key] = [frame for frame in frames if frame and frame.qualified == constructor.qualified]
    return list(context.notes[key])


def _events(context: Context, path: str, name: str) -> list[object]:
    evaluator = context.evaluator
    definition = evaluator.codebase.index(path).definitions[name]
    if definition.kind == "function":
        return list(evaluator.trace_alone(path, name).events)
    if definition.kind == "module":
        statements = evaluator.codebase.statements(path, definition.lines)
        return list(evaluator.trace_statements(path, name, statements).events)
    return []

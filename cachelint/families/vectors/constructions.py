"""What an object's settings are, where the code that searches was only handed the object."""

from collections.abc import Iterable

from cachelint.families.context import Context
from cachelint.families.vectors.facts import PRINCIPALS
from cachelint.families.vectors.held import OPTIONAL, Mark
from cachelint.families.vectors.identities import Source
from cachelint.families.vectors.names import NameReader
from cachelint.families.vectors.values import sources, written
from cachelint.flow.frames import Frame
from cachelint.flow.values import Attr, Call, Param, Value, plain

_MOST_MAKERS = 4


def as_made(context: Context, names: NameReader, setting: Mark) -> tuple[Mark, ...]:
    """Nothing if every object is given a constant, the scope if each is given one, or else the setting."""
    given = _constructor_parameters(sources(context.evaluator, setting.source.value))
    made = [
        names.read_all(frame.parameters[each.name] for each in given if each.name in frame.parameters)
        for frame in (_constructions(context, given[0].frame) if len({p.frame for p in given}) == 1 else ())
    ]
    if made and not any(held.marks for held in made):
        return ()
    return tuple(made[0].firm) if made and all(held.firm for held in made) else (setting,)


def as_given(context: Context, names: NameReader, mark: Mark) -> Mark:
    """A scope that a constructor may go without, unless every object is made with it."""
    if not (mark.kind in PRINCIPALS and mark.source.configured and mark.gap == OPTIONAL):
        return mark
    given = as_made(context, names, mark)
    is_always = given and not any(each.gap or each.source.nullable for each in given)
    return mark._replace(gap="", source=mark.source._replace(nullable=False)) if is_always else mark


def in_own_settings(context: Context, names: NameReader, value: Value) -> tuple[Mark, ...]:
    """`self.config.namespace` is no setting of the deployment if some object is made with one of its own."""
    evaluator = context.evaluator
    read = plain(value)
    if not isinstance(read, Attr):
        return ()

    def given_in(holder: Value) -> tuple[Mark, ...]:
        settings = evaluator.instance(holder)
        own = evaluator.argument(settings.call, read.name) if settings and settings.call else None
        return names.read(own).marks if own else ()

    holders = (
        frame.parameters[parameter.name]
        for parameter in _constructor_parameters(evaluator.steps(read.base))
        for frame in _constructions(context, parameter.frame)
    )
    chosen = Mark(Source(written(read), read), "")
    return given_in(read.base) or ((chosen,) if any(map(given_in, holders)) else ())


def _constructor_parameters(values: Iterable[Value]) -> list[Param]:
    return [
        value
        for value in values
        if isinstance(value, Param) and value.frame.name.endswith(".__init__") and not value.receiver_class
    ]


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


def _events(context: Context, path: str, name: str) -> list[Value]:
    evaluator = context.evaluator
    definition = evaluator.codebase.index(path).definitions[name]
    if definition.kind == "function":
        return list(evaluator.trace_alone(path, name).events)
    if definition.kind == "module":
        statements = evaluator.codebase.statements(path, definition.lines)
        return list(evaluator.trace_statements(path, name, statements).events)
    return []

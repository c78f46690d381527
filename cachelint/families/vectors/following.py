"""The code that a traced definition runs without naming it: adapters, and functions that helpers hand out."""

from collections.abc import Iterator

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.vectors.models import catalog
from cachelint.families.vectors.values import name_of
from cachelint.flow.frames import Frame
from cachelint.flow.values import Attr, Call, Function, Param, Value, plain, walk
from cachelint.summaries import arguments, calls

_AMBIENT_HOLDERS = ("flask.", "fastapi.", "starlette.", "streamlit.session_state")
_MANY_RIVALS = 15


def events_of(context: Context) -> tuple[list[Value], set[Call]]:
    """All events in order, and the calls among them that were followed into an adapter."""
    dispatched: set[Call] = set()

    def inside(events: list[Value]) -> Iterator[Value]:
        for event in events:
            for adapter in _adapters(context, event) if isinstance(event, Call) else ():
                assert isinstance(event, Call)
                if frame := _entered(context, event, adapter):
                    dispatched.add(event)
                    yield from inside(list(context.walk(frame, context.is_followed)))
            yield _handed_over(context, event) if isinstance(event, Call) else event

    found = list(inside(context.events))
    called = {plain(event.func) for event in found if isinstance(event, Call)}
    for frame in dict.fromkeys(event.frame for event in found if event.frame.call):
        for function in (each for each in frame.nested if each not in called):
            if run := _entered(context, _any_call(context, function), function):
                found += inside(list(context.walk(run, context.is_followed)))
    return found, dispatched


def around(context: Context, event: Value) -> tuple[list[Value], list[Value]]:
    """The events before and after this one, in its own function and in those that called it."""
    frames = set(event.frame.chain())
    frames |= {f for f in {each.frame for each in context.events} if not frames.isdisjoint(f.nesting())}
    near = [each for each in context.events if each.frame in frames]
    position = near.index(event) if event in near else len(near)
    return near[:position], near[position + 1 :]


def _handed_over(context: Context, call: Call) -> Call:
    """For `with_retries(index.query, vector=...)`, the call that the helper goes on to make."""
    method, known = call.args[0] if call.args else None, catalog(context.models)
    if not isinstance(method, Attr) or method.name not in known.method_names or len(call.arguments) < 2:
        return call
    if method.name not in known.distinctive and not known.of_origin(context.evaluator.origin(method.base)):
        return call
    made: Call = Call(method, call.args[1:], call.keywords, call.spreads).like(call)
    made.guards = call.guards
    return made


def _adapters(context: Context, call: Call) -> Iterator[Function]:
    """The methods that asked for their callers and that this call may run, other than its plain callee."""
    evaluator = context.evaluator
    asking = [name for name in sorted(context.asked_for_callers) if name.endswith(f".{call.name}")]
    if not asking or call.receiver is None:
        return
    callees = evaluator.callees(call)
    if len(callees) > 1 or (callees and not calls.is_stub(evaluator.definition(callees[0]))):
        # Each gets an object of its own class, since the receiver is only known to be of the base.
        yield from (evaluator.function(c.path, c.name) for c in callees[1:] if c.qualified in asking)
        return
    origin = "" if callees else evaluator.origin(call.receiver)
    if origin and not origin.startswith((*_AMBIENT_HOLDERS, "importlib.")):
        return
    # Nothing declares the receiver's class, so the method's name and signature have to tell it.
    holder = {word for part in walk(call.receiver, 2) for word in words.words(name_of(part))}
    definers = (f"{path}:{owner}.{call.name}" for path, owner in evaluator.codebase.definers(call.name))
    rivals = [set(words.words(each)) for each in definers if each not in asking]
    is_named_by_all = bool(callees) or len(words.words(call.name)) > 1
    if len(rivals) > _MANY_RIVALS:
        # Most classes with this method search no vectors, so a word of theirs tells nothing.
        holder.update(word for stub in callees for word in words.words(stub.name.rpartition(".")[0]))
        holder = {word for word in holder if 2 * sum(word in rival for rival in rivals) < len(rivals)}
        is_named_by_all = False
    for qualified in asking:
        path, _, name = qualified.rpartition(":")
        is_told = is_named_by_all or not holder.isdisjoint(words.words(f"{path} {name}"))
        if is_told and qualified not in (frame.qualified for frame in call.frame.chain()):
            method = evaluator.function(path, name)
            if _accepts(context, method, call):
                yield method


def _accepts(context: Context, method: Function, call: Call) -> bool:
    signature = context.evaluator.definition(method).args
    declared = list(arguments.declared(signature))[method.receiver is not None :]
    rest = {parameter.arg: default for parameter, default in declared[len(call.args) :]}
    is_complete = call.spreads or all(default or name in call.keywords for name, default in rest.items())
    fits = (signature.vararg or len(call.args) <= len(declared)) and (
        signature.kwarg or call.keywords.keys() <= rest.keys()
    )
    return bool(is_complete and fits)


def _any_call(context: Context, function: Function) -> Call:
    declared = arguments.declared(context.evaluator.definition(function).args)
    symbols: dict[str, Value] = {
        parameter.arg: Param(parameter.arg, parameter.annotation, default).at(parameter, function.frame)
        for parameter, default in declared
    }
    call: Call = Call(function, (), symbols).like(function)
    return call


def _entered(context: Context, call: Call, function: Function) -> Frame | None:
    # As for any helper that is entered, the budget for questions about values is not spent.
    evaluator = context.evaluator
    fuel, evaluator.fuel = evaluator.fuel, max(evaluator.fuel, 1)
    frame = evaluator.expand(call, function)
    evaluator.fuel = fuel
    return frame

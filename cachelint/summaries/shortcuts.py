"""Results of the standard library's calls that only pass values along."""

from typing import TYPE_CHECKING

from cachelint.flow.values import Attr, Call, Choice, Const, External, Super, Text, Value
from cachelint.summaries import containers, texts

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator

_AWAITERS = frozenset({"asyncio.wait_for", "asyncio.shield", "asyncio.run", "asyncio.create_task"})
_PATH_JOINERS = frozenset({"os.path.join", "posixpath.join"})


def result_of(evaluator: "Evaluator", call: Call, target: Value) -> Value | None:
    if isinstance(target, External):
        return _of_function(evaluator, call, target.dotted)
    if isinstance(target, Call):
        made_by = evaluator.origin(target.func)
        if made_by == "functools.wraps" and call.args:
            return call.args[0]
        if made_by == "functools.partial" and target.args:
            keywords, spreads = target.keywords | call.keywords, [*target.spreads, *call.spreads]
            whole: Call = Call(target.args[0], [*target.args[1:], *call.args], keywords, spreads).like(call)
            whole.guards = call.guards
            return whole
    if not isinstance(target, Attr):
        return None
    if target.name == "get" and 1 <= len(call.args) <= 2:
        default = call.args[1] if len(call.args) == 2 else Const(None).like(call)
        return containers.look_up(evaluator, target.base, call.args[0], default)
    if target.name == "format" and (pattern := texts.literal(evaluator, target.base)) is not None:
        return texts.from_format(pattern, call)
    if target.name in ("substitute", "safe_substitute"):
        return texts.from_substitute(evaluator, target.base, call)
    if target.name == "replace" and len(call.args) == 2:
        return texts.from_replace(evaluator, target.base, call)
    if target.name == "join" and len(call.args) == 1 and texts.literal(evaluator, target.base) is not None:
        return texts.from_join(evaluator, target.base, call)
    return None


def _of_function(evaluator: "Evaluator", call: Call, dotted: str) -> Value | None:
    made: Value | None = None
    if dotted == "builtins.super":
        function = next((f.function for f in call.frame.nesting() if f.function and f.function.owner), None)
        frame = next((f for f in call.frame.nesting() if f.function and f.function.receiver), None)
        if function and function.owner and frame and frame.parameters:
            made = Super(next(iter(frame.parameters.values())), function.owner).like(call)
    elif not call.args:
        return None
    elif dotted in _AWAITERS:
        made = call.args[0]
    elif dotted in ("typing.cast", "typing_extensions.cast"):
        made = call.args[-1]
    elif dotted == "builtins.str":
        made = texts.shown(evaluator, call.args[0])
    elif dotted == "builtins.type" and (instance := evaluator.instance(call.args[0])):
        made = instance.cls
    elif dotted == "builtins.getattr" and len(call.args) > 1:
        if (name := texts.literal(evaluator, call.args[1])) is not None:
            made = Attr(call.args[0], name).like(call)
            if len(call.args) > 2 and made is not None:
                made = Choice([made, call.args[2]], fallback=True).like(call)
    elif dotted in _PATH_JOINERS:
        slash = Const("/").like(call)
        made = Text([piece for part in call.args for piece in (slash, part)][1:]).like(call)
    return made

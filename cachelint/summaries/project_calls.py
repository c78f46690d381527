"""A call of a project's function: its summary, applied to the arguments."""

from typing import TYPE_CHECKING

from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Call,
    Function,
    Param,
    Passed,
    plain,
    written_name,
)
from cachelint.summaries import arguments
from cachelint.summaries.dependency import Dependencies, Dependency, derived, merged
from cachelint.summaries.questions import RETURNED, WRAPPED

if TYPE_CHECKING:
    from cachelint.summaries.dependencies import DependencyReader


def filled_in(reader: "DependencyReader", passed: Passed) -> Dependencies:
    function = reader.evaluator.callee(passed.call)
    if function is None or function.closure is not None:
        return reader.read(reader.evaluator.step(passed) or passed.base) if function else ()
    parameters = _bound(reader, passed.call, function).parameters
    name = next((name for name, p in parameters.items() if p.children()[0] is passed.base), None)
    return applied(reader, passed.call, function, name) if name else ()


def returned(reader: "DependencyReader", call: Call, function: Function) -> Dependencies:
    if function.closure is None:
        return (*applied(reader, call, function, RETURNED), *_from_decorators(reader, function))
    # An inner function is part of the one around it, whose variables it reads.
    frame = reader.evaluator.expand(call, function)
    if frame is None:
        return (*reader.given_to(call), gap(call))
    result = reader.evaluator.result(frame)
    return reader.read(result) if result else ()


def _bound(reader: "DependencyReader", call: Call, function: Function) -> Frame:
    frame = Frame(function.path, function.name, "call", function, call)
    arguments.bind_call(reader.evaluator, frame, function, reader.evaluator.definition(function).args, call)
    return frame


def applied(reader: "DependencyReader", call: Call, function: Function, subject: str) -> Dependencies:
    frame = _bound(reader, call, function)
    summary = reader.summary(function, subject, frame)
    if summary is None:
        receiver = (
            derived(reader.read(function.receiver)) if function.receiver and subject == RETURNED else ()
        )
        is_recursion = any(each.qualified == function.qualified for each in call.frame.chain())
        return (*reader.given_to(call), *receiver, *(() if is_recursion else (gap(call),)))
    found: list[Dependency] = []
    for each in summary:
        parameter = frame.parameters.get(each.path[0])
        if each.source not in ("parameter", "instance"):
            found.append(each)
        elif parameter is None or (each.path[0] == subject and each.source == "instance"):
            continue
        elif isinstance(left_out := plain(parameter), Param) and left_out.frame is frame:
            # No call could leave it out, so a decorator or a framework supplies it.
            is_injected = left_out.default is None and reader.evaluator.vocabulary.kind(left_out.name)
            found += [each._replace(source="context")] if is_injected else ()
        elif each.called and isinstance(reader.evaluator.reduce(parameter), Function):
            found += derived(reader.read(Call(parameter).like(call)))
        else:
            found += reader.project(parameter, each)
    return merged(found)


def _from_decorators(reader: "DependencyReader", function: Function) -> Dependencies:
    found: list[Dependency] = []
    for decorator in reader.evaluator.decorators(function):
        made = reader.evaluator.reduce(decorator.func if isinstance(decorator, Call) else decorator)
        if isinstance(made, Function) and made.closure is None:
            found += reader.summary(made, WRAPPED) or ()
    return tuple(found)


def gap(call: Call) -> Dependency:
    return Dependency("gap", (f"{written_name(call.func) or call.name}()",), call, direct=False)

"""A view as a request meets it: the layers around it, and the code that answers."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.families.context import Context
from cachelint.families.web import guards, headers
from cachelint.families.web.guards import Check
from cachelint.families.web.headers import Header
from cachelint.families.web.models import is_modelled
from cachelint.findings import Span
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Call,
    Class,
    Function,
    Global,
    Instance,
    Named,
    Param,
    Super,
    Unknown,
    Value,
    plain,
)
from cachelint.summaries import arguments, containers, routes, texts

_HANDLERS = ("dispatch", "get", "list", "retrieve")
_HOOKS = ("get_queryset", "get_object", "get_context_data", "get_serializer_class", "filter_queryset")
_FOR_ALL_METHODS = (".set_default_headers", ".finalize_response")
_ABOUT_CACHING = re.compile(r"(?i)cache_page|vary|cache.control|never_cache")
_MOST_LAYERS = 20


class View(NamedTuple):
    subject: Function | Class
    layers: Sequence[Value]
    """Decorators and wrappers, outermost first."""
    frames: Sequence[Frame]
    cls: Class | None = None
    route: routes.Route | None = None
    stands_alone: bool = False
    """A method that never uses `self`, so the class's query, filters and serializer shape nothing."""

    @property
    def qualified(self) -> str:
        return f"{self.subject.path}:{self.subject.name}"


def is_view(context: Context) -> bool:
    """Whether the traced function answers requests, by its decorators or by its shape."""
    if context.route is not None or context.frame.name.endswith(_FOR_ALL_METHODS):
        return True
    if not isinstance(context.subject, Function) or is_middleware(context):
        return False
    frame = context.own_frame
    if list(frame.parameters)[:1] != ["request"] or context.subject.name.startswith("_"):
        return False
    calls = (event for event in frame.events if isinstance(event, Call))
    return any(headers.makes_response(call) or call.name == "render" for call in calls)


def is_helper(context: Context, most_lines: int) -> bool:
    """Whether its callers are worth tracing. Long functions and decorators lead to too many."""
    function = context.subject
    if not isinstance(function, Function) or (function.closure and function.closure.nested != [function]):
        return False
    span = context.span(function)
    return span.end_line - span.line < most_lines


def is_middleware(context: Context) -> bool:
    function = context.subject
    if not isinstance(function, Function) or context.route:
        return False
    hooks = {
        "after_request",
        "after_app_request",
        "before_request",
        "middleware",
        "on_response",
        "on_request",
    }
    names = set(context.own_frame.parameters)
    if not hooks.isdisjoint(context.evaluator.decorator_names(function)) or {"scope", "send"} <= names:
        return True
    # An ASGI middleware's own `send`.
    if (
        names == {"message"}
        or "call_next" in names
        or function.name.endswith((".process_response", ".process_request"))
    ):
        return True
    calls = (event for event in context.own_frame.events if isinstance(event, Call))
    return "request" in names and any(call.name.lstrip("_") in ("get_response", "handler") for call in calls)


def traced_view(context: Context) -> View | None:
    """The context's own function or class, as a view."""
    subject = context.subject
    if isinstance(subject, Class):
        return _class_view(context, subject, [])
    if subject is None:
        return None
    return _function_view(context, subject, [], context.own_frame, context.route)


def view_behind(context: Context, value: Value) -> View | None:
    """The view in an expression such as `cache_page(60)(login_required(Report.as_view()))`."""
    layers, inner = unwrapped(context, value)
    if isinstance(inner, Call) and inner.name == "as_view" and inner.receiver:
        inner = context.evaluator.reduce(inner.receiver)
    if isinstance(inner, Instance):
        inner = inner.cls
    if isinstance(inner, Class):
        return _class_view(context, inner, layers)
    if isinstance(inner, Function):
        route = routes.route_of(context.evaluator, inner)
        return _function_view(context, inner, layers, trace_handler(context, inner, route), route)
    return None


def trace_handler(context: Context, function: Function, route: routes.Route | None = None) -> Frame:
    frame = Frame(function.path, function.name, "call", function)
    arguments.bind_symbols(frame, function, context.evaluator.definition(function).args)
    routes.mark_handler(context.evaluator, frame, route or routes.Route("", "", None))
    return context.evaluator.run(frame)


def checks_of(context: Context, view: View) -> list[Check]:
    found = [check for layer in view.layers for check in guards.checks_of_decorator(context, layer)]
    found += guards.checks_of_class(context, view.cls) if view.cls else ()
    for frame in view.frames:
        found += (*guards.checks_of_parameters(frame), *guards.refusals(frame))
        if frame.function:
            found += guards.checks_of_signature(
                context, context.evaluator.definition(frame.function).args, frame
            )
    return found


def is_rest_view(context: Context, view: View) -> bool:
    bases = context.evaluator.objects.library_bases(view.cls) if view.cls else ()
    is_function = any(getattr(layer, "name", "") == "api_view" for layer in view.layers)
    return is_function or any(base.startswith("rest_framework") for base in bases)


def renders_late(context: Context, view: View) -> bool:
    """`cache_page` waits until such a response is rendered, and so sees what outer decorators add to it."""
    answers = [plain(ending.value) for frame in view.frames for ending in frame.exits]
    made = {getattr(answer, "name", "") for answer in answers}
    origins = {context.evaluator.origin(answer.func) for answer in answers if isinstance(answer, Call)}
    is_rest = is_rest_view(context, view) or "rest_framework.response.Response" in origins
    is_lazy = is_rest or "TemplateResponse" in made
    return is_lazy and made.isdisjoint(("HttpResponse", "JsonResponse", "render"))


def answers_get(view: View) -> bool:
    return not (view.route and view.route.method in routes.HTTP_METHODS - {"get"})


def wraps_dispatch(context: Context, view: View, position: int) -> bool:
    """Whether that layer runs before the framework's own checks, and not around one handler."""
    if view.cls is None:
        return any(getattr(layer, "name", "") == "api_view" for layer in view.layers[position + 1 :])
    evaluator = context.evaluator
    handlers = [frame for frame in view.frames if not frame.name.endswith(".dispatch")]
    named = [
        decorator
        for decorator in evaluator.decorators(view.cls)
        if isinstance(decorator, Call)
        if texts.literal(evaluator, evaluator.argument(decorator, "name", 1)) not in (None, "dispatch")
    ]
    inner = [*_flattened(context, named), *_method_layers(context, handlers)]
    return all(layer.node is not view.layers[position].node for layer in inner)


def place_of(context: Context, view: View) -> Span:
    """The route's decorator, or else the keyword that opens its definition."""
    if view.route and view.route.decorator:
        return context.span(view.route.decorator)
    span = context.span(view.subject)
    return span._replace(end_line=span.line, end_column=span.column + len("def"))


def router_of(context: Context, decorator: Value | None) -> Span | None:
    """Where the application or router behind `@router.get(...)` is made."""
    func = decorator.func if isinstance(decorator, Call) else decorator
    receiver = getattr(func, "base", None)
    return receiver and made_at(context, receiver)


def made_at(context: Context, value: Value) -> Span | None:
    made = context.evaluator.reduce(value)
    while hasattr(made, "change"):
        made = context.evaluator.reduce(made.children()[0])
    return context.span(made) if isinstance(made, (Call, Instance)) else None


def headers_of_layer(context: Context, layer: Value) -> list[Header]:
    if header := headers.set_by_library(context, layer):
        return [header]
    if isinstance(layer, Call) and layer.name in guards.ROUTE_DECORATORS:
        return list(headers_of_keywords(context, layer))
    if _is_about_caching(context, layer):
        wrapper = Call(Call(layer, [Unknown().like(layer)]).like(layer), [Param("request").like(layer)])
        frame = context.evaluator.expand(wrapper.like(layer))
        return list(headers.headers_in(context, frame.events)) if frame else []
    return []


def headers_of_keywords(context: Context, call: Call) -> Iterator[Header]:
    for word in ("dependencies", "cache_control", "response_headers"):
        if given := call.keywords.get(word):
            made = [
                context.evaluator.reduce(v) for v in containers.items(context.evaluator, given) or [given]
            ]
            yield from headers.headers_in(context, made)
            yield from headers.listed(context, given, call) if word == "response_headers" else ()


def headers_of_body(context: Context, view: View) -> list[Header]:
    """Those set by the view's own code, its dependencies, and the helpers that it hands the response."""

    def follow(call: Call) -> bool:
        return call.frame.depth < 2 and bool(call.arguments) and _is_about_caching(context, call.func)

    frames = list(view.frames)
    for check in checks_of(context, view):
        provider = getattr(check.at, "provider", None) or next(iter(getattr(check.at, "args", ())), None)
        if check.is_injected and provider and _is_about_caching(context, provider):
            frames += filter(None, [context.evaluator.expand(Call(provider).like(provider))])
    return [header for frame in frames for header in headers.headers_in(context, context.walk(frame, follow))]


def _is_about_caching(context: Context, value: Value) -> bool:
    func = value.func if isinstance(value, Call) else value
    function = context.evaluator.callee(Call(func).like(value))
    if function is None or function.closure is not None:
        return False
    return bool(_ABOUT_CACHING.search(context.evaluator.codebase.text(function.path, function.name)))


def _function_view(
    context: Context, function: Function, outer: list[Value], frame: Frame, route: routes.Route | None
) -> View:
    written = context.evaluator.decorators(function)
    if route and route.decorator:
        # A router keeps the function it is given, so what stands above it never runs.
        names = [getattr(decorator, "name", "") for decorator in written]
        written = written[names.index(route.method) :] if route.method in names else written
    layers, frames = _flattened(context, written), [frame]
    cls, stands_alone = function.owner if function.closure is None else None, False
    if cls is not None:
        layers = [*_flattened(context, context.evaluator.decorators(cls)), *layers]
        is_entry = function.name.endswith((".dispatch", *_FOR_ALL_METHODS))
        stands_alone = not is_entry and not _uses_its_view(context, function)
        hooks = (*_HANDLERS[1:], *_HOOKS) if is_entry else () if stands_alone else _HOOKS
        frames += traced_methods(context, cls, hooks)
        layers += _method_layers(context, frames[1:])
    return View(function, [*outer, *layers], frames, cls, route, stands_alone)


def _uses_its_view(context: Context, handler: Function) -> bool:
    nodes = ast.walk(context.evaluator.definition(handler))
    own = ("super", getattr(handler.receiver, "name", "self"))
    return any(isinstance(node, ast.Name) and node.id in own for node in nodes)


def _class_view(context: Context, cls: Class, outer: list[Value]) -> View:
    frames = traced_methods(context, cls, (*_HANDLERS, *_HOOKS))
    # Flask applies a class's `decorators` in order, so the last is outermost.
    listed = context.evaluator.objects.class_member(cls, "decorators", cls)
    applied = list(containers.items(context.evaluator, listed) or ())[::-1] if listed else []
    layers = _flattened(context, [*context.evaluator.decorators(cls), *applied])
    return View(cls, [*outer, *layers, *_method_layers(context, frames)], frames, cls)


def _method_layers(context: Context, frames: Sequence[Frame]) -> list[Value]:
    """With those of the handlers that these extend through `super()`."""

    def extends(call: Call) -> bool:
        receiver = call.receiver if call.name in _HANDLERS else None
        return receiver is not None and isinstance(context.evaluator.reduce(receiver), Super)

    functions = [frame.function for frame in frames if frame.function]
    for event in (event for frame in frames for event in context.walk(frame, extends)):
        if isinstance(event, Call) and extends(event):
            functions += context.evaluator.callees(event)
    return _flattened(context, [each for f in functions for each in context.evaluator.decorators(f)])


def traced_methods(context: Context, cls: Class, names: Sequence[str]) -> list[Frame]:
    evaluator = context.evaluator
    members = (evaluator.objects.class_member(cls, name, cls) for name in names)
    return [
        trace_handler(context, evaluator.function(member.path, member.name, cls))
        for member in members
        if isinstance(member, Function)
    ]


def _flattened(context: Context, decorators: Sequence[Value], depth: int = 0) -> list[Value]:
    """With `method_decorator`, aliases and the project's own stacks of decorators opened."""
    found: list[Value] = []
    for decorator in decorators:
        inner: Sequence[Value] = ()
        if isinstance(decorator, Call) and decorator.name == "method_decorator" and decorator.args:
            given = decorator.args[0]
            inner = [
                _applied_inside(context, each) or each
                for each in containers.items(context.evaluator, given) or [given]
            ]
        elif _is_about_caching(context, decorator):
            marker = Unknown().like(decorator)
            layers, core = unwrapped(context, Call(decorator, [marker]).like(decorator), opens=True)
            inner = layers if core is marker else ()
        elif isinstance(decorator, (Global, Named)) and isinstance(
            made := context.evaluator.reduce(decorator), Call
        ):
            inner = [made]
        found += _flattened(context, inner, depth + 1) if inner and depth < 4 else [decorator]
    return found


def _applied_inside(context: Context, decorator: Value) -> Call | None:
    """The cache that a decorator of the project's puts around the view anew for each request."""
    if not _is_about_caching(context, decorator):
        return None
    view = Unknown().like(decorator)
    wrapper = Call(decorator, [view]).like(decorator)
    request = Call(wrapper, [Param("request").like(decorator)]).like(decorator)
    layers = (plain(call.func) for call in context.handed_on(request, view))
    return next((layer for layer in layers if isinstance(layer, Call) and is_modelled(context, layer)), None)


def unwrapped(context: Context, value: Value, opens: bool = False) -> tuple[list[Value], Value]:
    """The wrappers around a value. With `opens`, what the outermost one returns stands for it."""
    layers: list[Value] = []
    value = (context.evaluator.step(value) or value) if opens else value
    while len(layers) < _MOST_LAYERS:
        stages = context.evaluator.steps(value)
        call = next((stage for stage in stages if isinstance(stage, Call)), None)
        if call is None or len(call.args) != 1 or call.name == "as_view":
            break
        layers.append(call.func)
        value = call.args[0]
    return layers if opens else _flattened(context, layers), context.evaluator.reduce(value)

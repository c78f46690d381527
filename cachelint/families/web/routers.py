"""Applications, their routers and their GET routes, told from decorators and signatures where possible."""

import ast
import re
from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.parts import Part
from cachelint.families.web import guards, identities, naming, views
from cachelint.families.web.facts import Endpoint, WebRouter
from cachelint.families.web.guards import Check
from cachelint.families.web.triggers import APPLICATIONS, INCLUDERS, ROUTERS
from cachelint.findings import Span
from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Function, Value
from cachelint.program.index import FunctionNode
from cachelint.program.parsing.host import host_parse
from cachelint.summaries import containers, routes, texts

_MAY_READ_CALLER = re.compile(
    r"current_|\bg\.|\bsession[.\[]|request\.(user|auth|state|ctx|headers|cookies)|_identity"
)
_SIGNATURE_END = re.compile(r"^(?:\)|(?:async )?def ).*:\s*(?:#.*)?$")
_SETS_HEADERS = re.compile(r"cach|header|public|private|shar|edge|cdn|store|vary")
_MOST_INCLUDES = 4
_STATEMENTS_PER_ROUTE = 20


def extract(context: Context) -> Iterator[WebRouter | Endpoint]:
    calls = [event for event in context.events if isinstance(event, Call)]
    for call in calls:
        yield from _routers(context, call)
    if context.subject is None and any(call.name in ROUTERS for call in calls):
        yield from _module_endpoints(context)
    elif hook := next((d for d in context.decorators if getattr(d, "name", "") == "before_request"), None):
        yield from _checked_blueprint(context, hook)
    elif isinstance(context.subject, Function) and context.route and context.route.decorator:
        app = getattr(context.route.decorator.receiver, "name", "")
        if context.subject.closure or app in context.evaluator.codebase.index(context.frame.path).imports:
            yield from _own_endpoint(context)


def _routers(context: Context, call: Call) -> Iterator[WebRouter]:
    if call.name in ROUTERS:
        yield from _router(context, call, context.span(call), None)
    elif call.name in INCLUDERS and call.receiver and call.arguments:
        # A router that cannot be traced is recorded under the call's own span, which no router has.
        child = views.made_at(context, call.arguments[0]) or context.span(call)
        yield from _router(context, call, child, views.made_at(context, call.receiver) or child)


def _checked_blueprint(context: Context, hook: Value) -> Iterator[WebRouter]:
    """An application's own hook is left out, since it mostly exempts some paths."""
    if "Blueprint" in context.evaluator.origin(hook) and (span := views.router_of(context, hook)):
        checks = [check for each in context.decorators for check in guards.checks_of_decorator(context, each)]
        checks += guards.refusals(context.own_frame)
        is_admin = any(naming.is_for_operators(check.phrase) for check in checks)
        yield WebRouter(span, guard=guards.guard_among(context, checks), is_admin=is_admin)


def _module_endpoints(context: Context) -> Iterator[Endpoint]:
    """Routes are many, so a body is traced only where nothing outside it tells."""
    own = list(_endpoints_in(context, context.frame.path))
    yield from own
    for path in _route_modules(context) if not own else ():
        yield from _endpoints_in(context, path)


def _route_modules(context: Context) -> Iterator[str]:
    """Modules that a package imports for the routes they add to its blueprint."""
    codebase, folder = context.evaluator.codebase, context.frame.path.rpartition("/")[0]
    if not context.frame.path.endswith("__init__.py"):
        return
    for dotted in codebase.index(context.frame.path).imports.values():
        path = codebase.module_file(f"{folder}/{dotted.rpartition('.')[2]}".lstrip("/"))
        if path and path != context.frame.path:
            yield from [path] if context.frame.variables.keys() & codebase.index(path).imports.keys() else ()


def _endpoints_in(context: Context, path: str) -> Iterator[Endpoint]:
    codebase = context.evaluator.codebase
    for name, definition in codebase.index(path).definitions.items():
        if definition.kind != "function" or not re.search(r"[. ](get|route|api_route) ", definition.calls):
            continue
        start, end = definition.lines[0]
        if codebase.lines(path)[start - 1].startswith("@") and (
            node := _signature(context, path, start, end)
        ):
            yield from _endpoints(context, node, Frame(path, name, "process"))


def _own_endpoint(context: Context) -> Iterator[Endpoint]:
    """For a route inside an application factory, or on an application that is made elsewhere."""
    route, view = context.route, views.traced_view(context)
    if view and route and route.decorator and _answers_get(context, route.decorator):
        identity = guards.guard_among(context, views.checks_of(context, view)) or identities.caller_of(
            context, view
        )
        router = views.router_of(context, route.decorator)
        yield Endpoint(view.qualified, route.path, context.span(route.decorator), router, identity)


def django_endpoints(
    context: Context, module: str, at: Value, prefix: str = "/", depth: int = 0
) -> Iterator[Endpoint]:
    evaluator = context.evaluator
    patterns = evaluator.names.imported(context.frame.path, f"{module}.urlpatterns", at)
    for item in containers.items(evaluator, patterns) or ():
        pattern = evaluator.reduce(item)
        if not isinstance(pattern, Call) or len(pattern.args) < 2:
            continue
        path = prefix + texts.template(evaluator, pattern.args[0]).strip("^$")
        target = pattern.args[1]
        if isinstance(target, Call) and target.name == "include" and target.args:
            if depth < _MOST_INCLUDES and (included := texts.literal(evaluator, target.args[0])):
                yield from django_endpoints(context, included, at, path, depth + 1)
        elif evaluator.fuel > 0 and (view := views.view_behind(context, target)):
            identity = identities.caller_or(
                context, view, guards.guard_among(context, views.checks_of(context, view))
            )
            yield Endpoint(view.qualified, path, context.span(pattern), None, identity)


def _router(context: Context, call: Call, span: Span, parent: Span | None) -> Iterator[WebRouter]:
    checks = guards.checks_of_call(context, call)
    given = call.keywords.get("prefix") or call.keywords.get("url_prefix")
    yield WebRouter(
        span,
        texts.template(context.evaluator, given) if given else "",
        guards.guard_among(context, checks),
        any(naming.is_for_operators(check.phrase) for check in checks),
        any(naming.limits_rate(check.phrase) for check in checks),
        parent,
        _dependencies(checks),
        call.name in APPLICATIONS,
    )


def _signature(context: Context, path: str, start: int, end: int) -> FunctionNode | None:
    lines = context.evaluator.codebase.lines(path)
    last = next((number for number in range(start, end) if _SIGNATURE_END.match(lines[number - 1])), None)
    try:
        source = "\n".join([*lines[start - 1 : last], " pass"]) if last else "\n".join(lines[start - 1 : end])
        node = host_parse("\n" * (start - 1) + source).body[0]
    except SyntaxError:
        node = context.evaluator.codebase.statements(path, [(start, end)])[0]
    return node if isinstance(node, FunctionNode) else None


def _endpoints(context: Context, node: FunctionNode, frame: Frame) -> Iterator[Endpoint]:
    evaluator = context.evaluator
    decorators = [evaluator.evaluate(_without_documentation(each), frame) for each in node.decorator_list]
    for decorator in decorators:
        if isinstance(decorator, Call) and decorator.args and _answers_get(context, decorator):
            checks = [check for each in decorators for check in guards.checks_of_decorator(context, each)]
            checks += guards.checks_of_signature(context, node.args, frame)
            identity = guards.guard_among(context, checks) or _read_in_body(context, frame.path, frame.name)
            path = texts.template(evaluator, decorator.args[0])
            yield Endpoint(
                frame.qualified,
                path,
                context.span(decorator),
                views.router_of(context, decorator),
                identity,
                _dependencies(checks),
            )


def _dependencies(checks: Sequence[Check]) -> tuple[str, ...]:
    """Those that may set caching headers."""
    return tuple(check.name for check in checks if check.is_injected and _SETS_HEADERS.search(check.phrase))


def _without_documentation(decorator: ast.expr) -> ast.expr:
    if not isinstance(decorator, ast.Call):
        return decorator
    kept = [word for word in decorator.keywords if word.arg not in ("responses", "openapi_extra", "tags")]
    return ast.copy_location(ast.Call(decorator.func, decorator.args, kept), decorator)


def _answers_get(context: Context, decorator: Call) -> bool:
    if decorator.name in ("route", "api_route"):
        return "methods" not in decorator.keywords or "get" in naming.said(decorator.keywords["methods"])
    return decorator.name == "get"


def _read_in_body(context: Context, path: str, name: str) -> Part | None:
    if not _MAY_READ_CALLER.search(context.evaluator.codebase.text(path, name)):
        return None
    function: Function = context.evaluator.function(path, name)
    route = routes.route_of(context.evaluator, function)
    view = views.View(function, (), [views.trace_handler(context, function, route)])
    # Enough for a getter such as `current_tenant()`, and not for the work that the route does.
    fuel, context.evaluator.fuel = context.evaluator.fuel, _STATEMENTS_PER_ROUTE
    caller = identities.caller_of(context, view)
    context.evaluator.fuel = fuel
    return caller

"""HTTP handlers, and where each of their parameters comes from."""

import ast
import re
from typing import TYPE_CHECKING, NamedTuple

from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Class, Function, Item, Param, Seq, Value
from cachelint.summaries import containers, texts

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator

HTTP_METHODS = frozenset({"get", "post", "put", "patch", "delete", "head", "options"})
_ROUTERS = HTTP_METHODS | {"route", "api_route", "websocket", "expose"}
_VIEW_DECORATORS = re.compile(
    r"api_view|action|login_required|permission_required|require_(GET|POST|safe|http_methods)|csrf_exempt"
    r"|cache_page|staff_member_required|user_passes_test"
)
_VIEW_BASES = re.compile(r"(View|ViewSet|Handler|Resource|Endpoint|Mixin)$")
_VIEW_METHODS = HTTP_METHODS | {"list", "retrieve", "create", "update", "partial_update", "destroy"}
_CLIENT_MARKERS = {
    "Header": "header",
    "Cookie": "header",
    "Query": "query",
    "Parameter": "query",
    "Path": "path",
    "Body": "body",
    "Form": "body",
    "File": "body",
}
_FRAMEWORK_OBJECTS = re.compile(
    r"^(Request|WebSocket|HTTPConnection|Response|BackgroundTasks|State|HttpRequest)$"
)


class Route(NamedTuple):
    path: str
    """With `{}` for parts that are not constant; empty where it is declared elsewhere."""
    method: str
    decorator: Call | None
    """Such as `@app.get("/x")`, whose receiver is the application or router."""


def route_of(evaluator: "Evaluator", function: Function) -> Route | None:
    names = evaluator.decorator_names(function)
    if not _ROUTERS.isdisjoint(names):
        for decorator in evaluator.decorators(function):
            if isinstance(decorator, Call) and decorator.name in _ROUTERS:
                path = evaluator.argument(decorator, "path", 0) or decorator.keywords.get("rule")
                written = texts.template(evaluator, path) if path else ""
                if written[:1] in ("", "/", "{"):
                    return Route(written, decorator.name, decorator)
    if any(_VIEW_DECORATORS.fullmatch(name) for name in names):
        return Route("", "", None)
    method = function.name.rpartition(".")[2]
    if function.owner and not function.closure and method in _VIEW_METHODS:
        bases = evaluator.objects.library_bases(function.owner)
        takes_request = any(arg.arg == "request" for arg in evaluator.definition(function).args.args)
        if any(_VIEW_BASES.search(base) for base in bases) and (takes_request or method in HTTP_METHODS):
            return Route("", method, None)
    return None


def listed_dependencies(evaluator: "Evaluator", route: Route) -> list[Value]:
    """The providers in `dependencies=[...]`, of the route and of its router."""
    router = route.decorator and route.decorator.receiver and evaluator.reduce(route.decorator.receiver)
    calls = (call for call in (route.decorator, router) if isinstance(call, Call))
    lists = (call.keywords["dependencies"] for call in calls if "dependencies" in call.keywords)
    markers = (evaluator.reduce(item) for each in lists for item in containers.items(evaluator, each) or ())
    providers = (evaluator.argument(each, "dependency", 0) for each in markers if isinstance(each, Call))
    return list(filter(None, providers))


def mark_handler(evaluator: "Evaluator", frame: Frame, route: Route) -> None:
    """Note on each parameter whether the client or a dependency supplies it."""
    router = route.decorator and evaluator.origin(route.decorator.func)
    parameters = [p for p in frame.parameters.values() if isinstance(p, Param) and not p.receiver_class]
    # In Flask a parameter that is not in the path comes from a decorator; in FastAPI, from the query.
    declares_inputs = router and router.startswith(("fastapi", "litestar", "ninja"))
    if declares_inputs or any(_marker(evaluator, parameter) for parameter in parameters):
        mark_parameters(evaluator, frame, route.path)
        return
    for parameter in parameters:
        in_path = re.search(rf"[<{{:]{re.escape(parameter.name)}[>}}:]", route.path)
        if in_path or (route.decorator is None and parameter.name not in ("request", "args")):
            parameter.client = "path"


def mark_parameters(evaluator: "Evaluator", frame: Frame, path: str) -> None:
    """For a FastAPI-style handler or dependency."""
    for parameter in frame.parameters.values():
        if not isinstance(parameter, Param) or parameter.receiver_class:
            continue
        marker = _marker(evaluator, parameter)
        classes = evaluator.types.named_by(parameter.annotation, frame) if parameter.annotation else []
        if marker and marker.name in _CLIENT_MARKERS:
            parameter.client = _CLIENT_MARKERS[marker.name]
        elif marker:
            parameter.provider = evaluator.argument(marker, "dependency", 0) or next(iter(classes), marker)
            parameter.default = None
        elif re.search(rf"{{{re.escape(parameter.name)}[}}:]", path):
            parameter.client = "path"
        elif classes and isinstance(classes[0], Class):
            is_model = any("Model" in base for base in evaluator.objects.library_bases(classes[0]))
            parameter.client = "body" if is_model else ""
        elif not classes:
            parameter.client = "" if parameter.name in ("request", "response", "websocket") else "query"
        elif (origin := evaluator.origin(classes[0])).startswith(("builtins.", "uuid.", "datetime.")):
            parameter.client = "body" if origin.endswith(("dict", "list")) else "query"
        elif origin.startswith("fastapi") and not _FRAMEWORK_OBJECTS.match(origin.rpartition(".")[2]):
            parameter.client = "body"


def _marker(evaluator: "Evaluator", parameter: Param) -> Call | None:
    """`Depends(...)`, `Header()` and the like: as the default, in `Annotated`, or behind an alias."""
    home = Frame(parameter.frame.path, parameter.frame.name, "process", parameter.frame.function)
    candidates: list[Value] = []
    for written in (parameter.default, parameter.annotation):
        if written is None or isinstance(written, ast.Constant):
            continue
        value = evaluator.evaluate(written, home)
        made = value if isinstance(value, Call) else evaluator.reduce(value)
        if isinstance(made, Item) and isinstance(made.index, Seq):
            candidates += made.index.items[1:]
        candidates.append(made)
    known = ("Depends", "Security", "Dependency", *_CLIENT_MARKERS)
    return next((call for call in candidates if isinstance(call, Call) and call.name in known), None)

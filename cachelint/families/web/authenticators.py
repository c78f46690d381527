"""REST framework's authentication classes: the headers that they read, and what they put on the request."""

from collections.abc import Iterator, Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.web import naming, views
from cachelint.families.web.facts import SignIn
from cachelint.families.web.views import View
from cachelint.flow.values import Assign, Attr, Call, Class, Function, Instance, Item, Value, plain
from cachelint.summaries import containers, texts


def of_view(context: Context, view: View) -> SignIn | None:
    """None where REST framework's settings decide."""
    if (listed := _listed(context, view)) is not None:
        return of_classes(context, containers.items(context.evaluator, listed) or ())
    if views.is_rest_view(context, view):
        return None
    is_by_session = any("login required" in check.phrase for check in views.checks_of(context, view))
    return SignIn(("cookie",) if is_by_session else ())


def of_classes(context: Context, classes: Sequence[Value]) -> SignIn:
    headers: set[str] = set()
    fields: set[str] = set()
    for given in classes:
        made = context.evaluator.reduce(given)
        cls = made.cls if isinstance(made, Instance) else made
        events = list(_authentication(context, cls)) if isinstance(cls, Class) else []
        read = {name for event in events if (name := _header_read(context, event))}
        bases = context.evaluator.objects.library_bases(cls) if isinstance(cls, Class) else ()
        headers |= read or {
            _usual_header(" ".join([context.evaluator.origin(cls) or naming.said(given, 1), *bases]))
        }
        fields.update(
            str(context.evaluator.constant(event.key))
            for event in events
            if isinstance(event, Assign) and event.how == "attribute"
            if getattr(event.base, "name", "") == "request"
        )
    return SignIn(tuple(sorted(headers)), tuple(sorted(fields)))


def _listed(context: Context, view: View) -> Value | None:
    evaluator = context.evaluator
    for layer in view.layers:
        if isinstance(layer, Call) and layer.name == "authentication_classes" and layer.args:
            return layer.args[0]
    if view.cls is None:
        return None
    method = evaluator.objects.class_member(view.cls, "get_authenticators", view.cls)
    result = evaluator.result(evaluator.trace(method, None)) if isinstance(method, Function) else None
    if result and containers.items(evaluator, result):
        return result
    return evaluator.objects.class_member(view.cls, "authentication_classes", view.cls)


def _authentication(context: Context, cls: Class) -> Iterator[Value]:
    for frame in views.traced_methods(context, cls, ["authenticate"]):
        yield from context.walk(frame, _is_given_the_request)


def _is_given_the_request(call: Call) -> bool:
    return any(getattr(argument, "name", "") == "request" for argument in call.arguments)


def _header_read(context: Context, event: Value) -> str:
    """As `Vary` would name it, in lower case."""
    if isinstance(event, Call) and event.name == "get" and event.receiver and event.args:
        table, key = plain(event.receiver), event.args[0]
    elif isinstance(event, Item):
        table, key = plain(event.base), event.index
    else:
        is_standard = isinstance(event, Call) and event.name == "get_authorization_header"
        return "authorization" if is_standard else ""
    if not isinstance(table, Attr) or table.name not in words.LISTS["header-part"]:
        return ""
    name = texts.literal(context.evaluator, key) or ""
    if table.name == "META" and not name.startswith("HTTP_"):
        return ""
    header = (
        "cookie" if table.name.lower() == "cookies" else name.removeprefix("HTTP_").replace("_", "-").lower()
    )
    return "" if header in ("user-agent", "x-forwarded-for", "x-real-ip", "origin", "referer") else header


def _usual_header(name: str) -> str:
    phrase = naming.spaced(name)
    if "session" in phrase or "cookie" in phrase:
        return "cookie"
    return "x-api-key" if "api key" in phrase or "header" in phrase else "authorization"

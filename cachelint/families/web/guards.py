"""The checks in front of a view: who is let in, and how often."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cachelint.families.context import Context
from cachelint.families.parts import Part
from cachelint.families.web import naming
from cachelint.flow.frames import Frame
from cachelint.flow.values import Call, Class, Exit, Function, Global, Param, Value, walk, written_name
from cachelint.summaries import containers
from cachelint.summaries.routes import HTTP_METHODS
from cachelint.words import PRINCIPALS, Kind

ROUTE_DECORATORS = HTTP_METHODS | {"route", "api_route", "expose"}
_LISTS = ("dependencies", "guards", "permission_classes", "decorators", "method_decorators", "middleware")
_REFUSAL = re.compile(r"Forbidden|PermissionDenied|Unauthori|NotAuth|\b40[13]\b|_40[13]_")


class Check(NamedTuple):
    """A decorator, dependency, permission class or mixin."""

    name: str
    phrase: str
    """The words of its name and of its arguments."""
    at: Value
    is_injected: bool = False


def checks_of_decorator(context: Context, decorator: Value) -> list[Check]:
    if isinstance(decorator, Call) and decorator.name in (*ROUTE_DECORATORS, "action", "api_view"):
        return checks_of_call(context, decorator)
    if isinstance(decorator, Call) and decorator.name in ("permission_classes", "throttle_classes"):
        return [check for listed in decorator.args for check in _listed(context, listed)]
    return [] if written_name(decorator).endswith("authentication_classes") else [_check(decorator)]


def checks_of_call(context: Context, call: Call) -> list[Check]:
    """Those listed in the keywords of a route, a router or an application."""
    keywords = (*_LISTS, "throttle_classes", "auth")
    return [
        check for word in keywords if word in call.keywords for check in _listed(context, call.keywords[word])
    ]


def checks_of_class(context: Context, cls: Class) -> list[Check]:
    objects = context.evaluator.objects
    found = []
    for name in (*_LISTS, "throttle_classes"):
        if (listed := objects.class_member(cls, name, cls)) and not isinstance(listed, Function):
            found += _listed(context, listed)
    bases = [*objects.library_bases(cls), *(known.name for known in objects.ancestry(cls)[1:])]
    names = (base.rpartition(".")[2] for base in bases)
    return found + [Check(name, naming.spaced(name), cls) for name in names if name.endswith("Mixin")]


def checks_of_signature(context: Context, arguments: ast.arguments, frame: Frame) -> Iterator[Check]:
    """Dependencies, told from the signature alone."""
    # Defaults run once, at import, so they are no events of the function's own frame.
    frame = Frame(frame.path, frame.name, "process", frame.function)
    written = [*arguments.defaults, *arguments.kw_defaults]
    for parameter in (*arguments.args, *arguments.kwonlyargs):
        annotation = parameter.annotation
        if isinstance(annotation, ast.Name) and _is_alias(context, annotation.id):
            alias = Global(frame.path, annotation.id).at(annotation, frame)
            yield Check(annotation.id.removesuffix("Dep"), naming.spaced(annotation.id), alias, True)
        elif isinstance(annotation, ast.Subscript):
            written += getattr(annotation.slice, "elts", ())
    for node in written:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("Depends", "Security"):
            yield _check(context.evaluator.evaluate(node, frame))


def _is_alias(context: Context, annotation: str) -> bool:
    """Whether it is named like `Annotated[User, Depends(...)]`."""
    return (
        bool(re.search(r"^Current|Dep$", annotation))
        or context.evaluator.vocabulary.kind(annotation) in PRINCIPALS
    )


def checks_of_parameters(frame: Frame) -> Iterator[Check]:
    for parameter in frame.parameters.values():
        if isinstance(parameter, Param) and parameter.provider is not None:
            yield _check(parameter.provider)._replace(at=parameter, is_injected=True)


def refusals(frame: Frame) -> Iterator[Check]:
    """Checks that a function makes in its own body."""
    for event in frame.events:
        if isinstance(event, Exit) and event.guards and _REFUSAL.search(ast.unparse(event.node)):
            test = event.guards[-1].test
            yield Check("the access check", f"authorize , {naming.said(test)}", test)
        elif isinstance(event, Call) and re.match(
            r"_?(require|ensure|assert|check|verify|enforce)_", event.name
        ):
            yield Check(event.name, naming.spaced(event.name), event)


def guard_among(context: Context, checks: Iterable[Check]) -> Part | None:
    """The first check that tells callers apart."""
    for check in checks:
        kind = context.evaluator.vocabulary.kind(check.name) if check.is_injected else None
        names_caller = kind in (*PRINCIPALS, Kind.CREDENTIAL) and "optional" not in check.phrase
        if names_caller or naming.authenticates(check.phrase):
            return Part(check.name, context.span(check.at), "context", kind or Kind.USER, exact=False)
    return None


def admits_anyone(checks: Iterable[Check]) -> bool:
    """Whether the view opts out of the checks in Django's settings."""
    return any(re.search(r"allow any|read only|not required", check.phrase) for check in checks)


def admits_only_operators(context: Context, checks: Iterable[Check]) -> bool:
    for check in checks:
        if naming.is_for_operators(check.phrase):
            return True
        for part in walk(getattr(check.at, "provider", None) or check.at, 6):
            made = context.evaluator.reduce(part) if isinstance(part, Global) else None
            if isinstance(made, Function):
                inner = refusals(context.evaluator.trace(made, None))
                if any(naming.is_for_operators(each.phrase) for each in inner):
                    return True
    return False


def _listed(context: Context, listed: Value) -> list[Check]:
    items = containers.items(context.evaluator, listed)
    return [_check(item)._replace(is_injected=True) for item in ([listed] if items is None else items)]


def _check(value: Value) -> Check:
    if isinstance(value, Call) and value.name in ("Depends", "Security") and value.arguments:
        inner = _check(value.arguments[0])
        phrase = f"{inner.phrase} , {naming.said(value)}" if value.name == "Security" else inner.phrase
        return Check(inner.name, phrase, value, True)
    name = written_name(value)
    phrase = naming.spaced(name.rpartition(".")[2] if name.startswith("django") else name)
    if isinstance(value, Call) and (naming.authenticates(phrase) or "require" in phrase):
        phrase = f"{phrase} , {naming.spaced(ast.unparse(value.node))}"
    elif not name:
        phrase = naming.said(value)
    return Check(name.rpartition(".")[2] or "the access check", phrase, value)

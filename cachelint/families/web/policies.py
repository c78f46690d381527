"""What `Cache-Control` and `Vary`, in a view or in middleware, allow shared caches."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.parts import Part
from cachelint.families.web import guards, headers, identities, naming, views
from cachelint.families.web.facts import SitePolicy, ViewPolicy
from cachelint.families.web.headers import Header
from cachelint.families.web.views import View
from cachelint.flow.values import Assign, Call, Choice, Guard, Op, Value, plain
from cachelint.summaries import containers, texts
from cachelint.words import Kind

_ABOUT_SIGN_IN = re.compile(
    r"\b(authenticated|authorization|user|cookies?|token|session|api key|principal)\b"
)
_HARMLESS = re.compile(r"\b(method|status( code)?|type|ok)\b")


def caching_of(text: str) -> str:
    if re.search(r"private|no-store|no-cache", text):
        return "private"
    if re.search(r"\bpublic\b|s-maxage(?!=0\b)", text):
        return "private" if re.search(r"max-age=0\b", text) and "s-maxage" not in text else "public"
    return "shared" if re.search(r"max-age(?!=0\b)", text) else ""


def cachings(context: Context, found: Sequence[Header]) -> Iterator[tuple[Header, str]]:
    for header in found:
        for text in _directives(context, header) if header.is_named("cache-control") else ():
            if caching := caching_of(text):
                yield header, caching


def _directives(context: Context, header: Header) -> Iterator[str]:
    """Also where the choice is inside the text, as in `f"{scope}, max-age=60"`."""
    evaluator, choice = context.evaluator, _choice_in(context, header)
    is_inside = choice is not evaluator.reduce(header.value)
    words = (
        [texts.template(evaluator, each).lower() for each in choice.options] if choice and is_inside else [""]
    )
    return (f"{word} {text}" for text in headers.values_of(context, header) for word in words)


def _choice_in(context: Context, header: Header) -> Choice | None:
    pieces = map(context.evaluator.reduce, texts.pieces(context.evaluator, header.value))
    return next((piece for piece in pieces if isinstance(piece, Choice)), None)


def varies(context: Context, found: Sequence[Header]) -> tuple[str, ...]:
    values = (
        text for header in found if header.is_named("vary") for text in headers.values_of(context, header)
    )
    return tuple(
        sorted({name.strip().replace("_", "-") for text in values for name in text.split(",")} - {""})
    )


def view_policies(context: Context, view: View, own: Sequence[Header]) -> Iterator[ViewPolicy]:
    found = [*own, *(header for layer in view.layers for header in views.headers_of_layer(context, layer))]
    settings = list(cachings(context, found))
    router = views.router_of(context, view.route and view.route.decorator)
    varied = varies(context, found)
    for header, caching in settings:
        identity, is_open = None, False
        if caching == "public":
            if _is_for_open_resources(context, header):
                continue
            checks = views.checks_of(context, view)
            is_open = guards.admits_anyone(checks)
            identity = identities.caller_or(context, view, guards.guard_among(context, checks))
        symbol = header.at.frame.symbol
        yield ViewPolicy(
            view.qualified, caching, context.span(header.at), symbol, identity, router, varied, is_open
        )
    if varied and not settings:
        yield ViewPolicy(view.qualified, "", context.span(found[0].at), "", None, router, varied)


def site_policies(context: Context, found: Sequence[Header], dependency: str = "") -> Iterator[SitePolicy]:
    hook = next((each for each in context.decorators if getattr(each, "name", "") == "after_request"), None)
    router = (
        views.router_of(context, hook) if hook and "Blueprint" in context.evaluator.origin(hook) else None
    )
    if not dependency and (varied := varies(context, found)):
        yield SitePolicy("", context.span(found[0].at), context.frame.symbol, varies=varied)
    for header, caching in cachings(context, found):
        policy = SitePolicy(
            caching, context.span(header.at), header.at.frame.symbol, router=router, dependency=dependency
        )
        conditions = [*header.event.guards, *_choosing(context, header, caching)]
        if (scoped := _under(context, policy, conditions, getattr(header.event, "name", ""))) is not None:
            yield scoped


def _choosing(context: Context, header: Header, caching: str) -> list[Guard]:
    """The condition under which `a if test else b` gives this policy."""
    made = _choice_in(context, header)
    if made is None or not made.tests:
        return []
    is_first = caching_of(texts.template(context.evaluator, made.options[0]).lower()) == caching
    return [Guard(made.tests[0], is_first)]


def _put_under(context: Context, header: Header) -> list[Guard]:
    """The conditions under which `public` went into a mapping that the response is given later."""
    evaluator = context.evaluator
    options = evaluator.options(header.value)
    public = [each for each in options if caching_of(texts.template(evaluator, each).lower()) == "public"]
    writes = [
        event
        for event in header.event.frame.events
        if isinstance(event, Assign) and event.value and evaluator.reduce(event.value) in public
    ]
    is_all_seen = writes and len(writes) == len(public)
    return [g for g in writes[0].guards if all(g in each.guards for each in writes)] if is_all_seen else []


def _is_for_open_resources(context: Context, header: Header) -> bool:
    """Whether it is sent only to anonymous callers, or for what its owner has published."""
    conditions = [*header.event.guards, *_choosing(context, header, "public"), *_put_under(context, header)]
    for test, truth in _simple(conditions):
        phrase = naming.said(test, 12)
        if naming.says(phrase, "open-resource"):
            if truth != ("private" in phrase) or isinstance(plain(test), Op):
                return True
        elif not truth and _ABOUT_SIGN_IN.search(phrase) and _is_sign_in(context, test):
            return True
    return False


def is_for_anonymous(guard: Guard) -> bool:
    said = [(naming.said(test, 12), truth) for test, truth in _simple([guard])]
    return any(("anonymous" if truth else "authenticated") in phrase for phrase, truth in said)


def _is_sign_in(context: Context, test: Value) -> bool:
    made = plain(test)
    if isinstance(made, Op):
        return made.operator in ("In", "NotIn", "Is", "IsNot") and not _is_membership(context, made)
    return all(atom.direct or atom.kind == Kind.USER for atom in context.inputs.read(test))


def _is_membership(context: Context, test: Op) -> bool:
    return test.operator in ("In", "NotIn") and texts.literal(context.evaluator, test.operands[0]) is None


def _simple(conditions: Sequence[Guard]) -> Iterator[Guard]:
    """Without `not` and `and`. A comparison is true when it means present, equal or contained."""
    for test, truth in conditions:
        made = plain(test)
        if isinstance(made, Op) and made.operator == "Not":
            yield from _simple([Guard(made.operands[0], not truth)])
        elif isinstance(made, Op) and made.operator == "And" and truth:
            yield from _simple([Guard(operand, True) for operand in made.operands])
        elif isinstance(made, Choice) and made.fallback and not truth:
            yield from _simple([Guard(option, False) for option in made.options])
        else:
            yield Guard(test, truth != (isinstance(made, Op) and made.operator in ("NotIn", "NotEq", "Is")))


def _under(
    context: Context, policy: SitePolicy, conditions: Sequence[Guard], method: str
) -> SitePolicy | None:
    """The policy with the paths that it applies to; None if some condition cannot be understood."""
    prefixes: list[str] = []
    excluded: list[str] = []
    is_fallback, identity = method == "setdefault", None
    for test, truth in _simple(conditions):
        phrase = naming.said(test, 12)
        if paths := _paths(context, test):
            (prefixes if truth else excluded).extend(paths)
        elif "cache control" in phrase:
            is_fallback = True
        elif _ABOUT_SIGN_IN.search(phrase) and truth != ("anonymous" in phrase):
            identity = Part("the signed-in caller", context.span(test), "context", Kind.USER)
        elif not _is_harmless(test):
            return None
    return dataclasses.replace(
        policy, prefixes=tuple(prefixes), excluded=tuple(excluded), is_fallback=is_fallback, identity=identity
    )


def _paths(context: Context, test: Value) -> list[str]:
    """The prefixes that a test of the path accepts. A whole path ends in a line break."""
    made, evaluator = plain(test), context.evaluator
    if isinstance(made, Choice):
        found = [_paths(context, option) for option in made.options]
        return [path for paths in found for path in paths] if all(found) else []
    if isinstance(made, Call) and made.name == "startswith" and made.args:
        given, ending = made.args[0], ""
    elif isinstance(made, Op) and made.operator in ("Eq", "NotEq", "In", "NotIn"):
        given, ending = made.operands[1], "\n"
    else:
        return []
    written = [texts.literal(evaluator, item) or "" for item in containers.items(evaluator, given) or [given]]
    return [path + ending for path in written if path.startswith("/")]


def _is_harmless(test: Value) -> bool:
    """Whether it tests only the method, the status or the kind of message."""
    made = plain(test)
    if isinstance(made, Choice) or (isinstance(made, Op) and made.operator in ("And", "Not")):
        return all(map(_is_harmless, made.children()))
    phrase = naming.said(test, 12)
    return bool(_HARMLESS.search(phrase)) and not re.search(r"content|media", phrase)

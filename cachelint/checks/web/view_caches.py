"""CL108: a server-side cache keeps one response for callers who should each get their own."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.checks import judge
from cachelint.checks.judge import Leak, Safe, Unknown
from cachelint.checks.web import routing
from cachelint.families.coverage import SIGNED_IN, scopes
from cachelint.families.facts import Facts
from cachelint.families.parts import Part, key_inputs
from cachelint.families.web.facts import (
    CachedView,
    DefaultResponseKey,
    RequestField,
    ResponseKey,
    RestSettings,
    SignIn,
)
from cachelint.families.web.identities import is_from_host
from cachelint.findings import Finding, Input, InventoryEntry, Related
from cachelint.words import PERSONAL, PRINCIPALS, Kind

_IN_URL = ("path", "query")
_REST_DEFAULT = SignIn(("authorization", "cookie"))
_MOST_RELATED = 12
_ADVICE = {
    "Django": "Put `vary_on_cookie`, `vary_on_headers` or `cache_control(private=True)` below `cache_page`, "
    "or cache the data under a scoped key inside the view.",
    "Flask-Caching": "Pass a `make_cache_key` that holds the caller and the full path, "
    "and keep the login check above `cached`.",
    "fastapi-cache2": "Take the caller as a `Depends` parameter, and keep it in any `key_builder`'s key.",
    "Litestar": "Pass a `cache_key_builder` that reads `request.user`.",
    "django-cacheops": "Pass an `extra` function that returns `request.user.pk`.",
    "drf-extensions": "Use a key constructor with `UserKeyBit`.",
}


class Verdict(NamedTuple):
    view: CachedView
    key: ResponseKey | None
    scopes: frozenset[str]
    guard: Part | None
    skips_guard: bool
    judged: judge.Verdict
    """A leak with no inputs is one of a check that a hit skips, or of a page that may show the caller."""

    @property
    def is_reported(self) -> bool:
        return isinstance(self.judged, Leak)

    @property
    def missing(self) -> Sequence[Part]:
        return self.judged.inputs if isinstance(self.judged, Leak) else ()

    @property
    def is_shared(self) -> bool:
        """Whether two callers can meet in one entry."""
        return not self.view.is_exempt and not self.scopes & PERSONAL


def verdicts(facts: Facts) -> list[Verdict]:
    return [_verdict(view, facts) for view in sorted(facts.of(CachedView), key=lambda view: view.span)]


def check(facts: Facts) -> Iterator[Finding]:
    groups: dict[object, list[Verdict]] = {}
    for verdict in verdicts(facts):
        if verdict.is_reported:
            groups.setdefault(verdict.key.span if verdict.key else verdict.view.span, []).append(verdict)
    for group in groups.values():
        yield _finding(sorted(group, key=lambda verdict: not verdict.missing))


def inventory(facts: Facts) -> Iterator[InventoryEntry]:
    for verdict in verdicts(facts):
        view, key = verdict.view, verdict.key
        outcome, reason, basis = (
            judge.outcome(verdict.judged) if not verdict.is_reported else ("fail", _message(verdict), None)
        )
        named = (*(() if key else view.keyed_by), *view.varies)
        yield InventoryEntry(
            "http-cache",
            view.library,
            view.span,
            view.symbol,
            key.sketch if key else "".join(f"{{{part}}}" for part in (*view.keyed_by, *view.varies)),
            tuple(kind.value for kind in (*PRINCIPALS, Kind.CREDENTIAL) if kind in verdict.scopes),
            outcome,
            reason,
            ("CL108",) if verdict.is_reported else (),
            basis,
            (*key_inputs(key.parts if key else ()), *(Input(name, "ambient") for name in named)),
        )


def _verdict(view: CachedView, facts: Facts) -> Verdict:
    defaults = (each.key for each in facts.of(DefaultResponseKey) if each.setting == view.setting)
    assigned = (each.key for each in facts.of(DefaultResponseKey) if each.setting == view.view)
    key = next(assigned, view.key) or next(defaults, None)
    guard, sign_in = view.guard, view.sign_in
    if sign_in is None:
        rest = next(iter(facts.of(RestSettings)), None)
        sign_in = rest.sign_in if rest and rest.sign_in.headers else _default_sign_in(view, facts)
        guard = guard or (rest.guard if rest and not view.is_open else None)
    skips_guard = view.skips_guard or (view.skips_dispatch and guard is not None)
    if view.sign_in and view.obeys_headers and not view.is_open:
        guard = guard or routing.site_login(facts)
    held = _held(view, key, sign_in, _varies(view))
    verdict = Verdict(
        view,
        key,
        frozenset(scopes(held)),
        guard,
        skips_guard,
        Safe("no-data", "callers' pages are not stored"),
    )
    return verdict if view.is_exempt else verdict._replace(judged=_judged(verdict, held, sign_in, facts))


def _default_sign_in(view: CachedView, facts: Facts) -> SignIn:
    """With no classes of its own, REST framework takes the user that middleware put on the request."""
    sources = [field.source for field in facts.of(RequestField) if field.name == "user"]
    headers = [
        next(
            (name for name in view.varies if each.client == "header" and routing.separates([name], each)), ""
        )
        for each in sources
    ]
    return SignIn(tuple(headers)) if headers and all(headers) else _REST_DEFAULT


def _held(view: CachedView, key: ResponseKey | None, sign_in: SignIn, varies: Sequence[str]) -> list[Part]:
    """What the key holds, with the credential that `Vary` puts in it."""
    has_arguments = _has_arguments(view, key) or view.obeys_headers
    held = [*(key.parts if key else ()), *(view.arguments if has_arguments else ())]
    if varies and (set(sign_in.headers) <= set(varies) if sign_in.headers else _names_caller(view.varies)):
        held.append(Part("Vary", view.span, "context", Kind.CREDENTIAL))
    return held


def _judged(verdict: Verdict, held: Sequence[Part], sign_in: SignIn, facts: Facts) -> judge.Verdict:
    view, key = verdict.view, verdict.key
    if key and key.is_opaque:
        return Unknown("the key is put together out of sight", judge.REVIEW)
    if any("{" in name for name in view.varies):
        return Unknown("a header in its `Vary` is named out of sight", judge.REVIEW)
    if view.is_selective:
        return Unknown("a wrapper decides by the caller whether to use the cache", judge.REVIEW)
    inputs = _inputs(view, key, sign_in, facts)
    # Django stores a page by the headers in `Vary` alone, whatever else the key holds.
    unvaried = tuple(part for part in inputs if view.obeys_headers and part.client == "header")
    judged = Leak(unvaried) if unvaried else judge.judge(held, inputs, facts.principals)
    if isinstance(judged, Leak):
        return judged
    is_personal = bool(verdict.scopes & PERSONAL)
    # Whether the caller is signed in is nothing to a key, and decides what a page shows.
    if not is_personal and (tested := tuple(part for part in inputs if part.label.endswith(SIGNED_IN))):
        return Leak(tested)
    if _serves_past_its_check(verdict, facts):
        return Leak(())
    if isinstance(judged, Safe) and view.may_hide_inputs and not is_personal:
        return Unknown("its template may show the caller", f"mark it private, or {judge.REVIEW}")
    if (inputs or verdict.skips_guard) and held != _held(view, key, sign_in, view.varies):
        return Unknown(
            "only Django releases since June 2026 vary on `Authorization` unasked",
            "name it in `vary_on_headers`",
        )
    return judged


def _inputs(view: CachedView, key: ResponseKey | None, sign_in: SignIn, facts: Facts) -> list[Part]:
    """What shapes the response, less what the key holds of the request itself."""
    has_arguments = _has_arguments(view, key)
    own = (part for part in view.inputs if not (part.covered and has_arguments))
    inputs = [dataclasses.replace(routing.at_source(facts, part), covered=False) for part in own]
    for part in view.other_inputs:
        is_callers = part.label.removeprefix("request.") in sign_in.fields
        inputs.append(
            dataclasses.replace(part, kind=Kind.CREDENTIAL, tested=False)
            if is_callers
            else routing.at_source(facts, part)
        )
    is_single = facts.config.tenancy == "single"
    return [p for p in inputs if not (is_single and p.kind == Kind.TENANT) and not _is_keyed(p, view, key)]


def _serves_past_its_check(verdict: Verdict, facts: Facts) -> bool:
    """A check that still runs on a hit, in front of a response that is the same for all, leaks nothing."""
    view = verdict.view
    if verdict.skips_guard and not verdict.scopes & PERSONAL:
        return not any(routing.at_source(facts, part).client == "header" for part in view.inputs)
    drops_caller = not _has_arguments(view, verdict.key) and any(
        p.client not in _IN_URL for p in view.arguments
    )
    is_doubtful = view.may_hide_inputs or drops_caller or facts.config.strict
    return verdict.guard is not None and is_doubtful and not verdict.scopes and not has_caller(view)


def _has_arguments(view: CachedView, key: ResponseKey | None) -> bool:
    """Whether the key holds the arguments that tell callers apart."""
    if key is None:
        return "arguments" in view.keyed_by
    names = ({part.label.partition(".")[0], part.kind} for part in view.arguments)
    return key.has_arguments and not (
        view.arguments and all(name.intersection(key.dropped) for name in names)
    )


def has_caller(view: CachedView) -> bool:
    return any(part.client not in _IN_URL for part in view.inputs)


def _varies(view: CachedView) -> list[str]:
    if not view.obeys_headers:
        return []
    return [*view.varies, *([] if view.is_public else ["authorization"])]


def _names_caller(varies: Sequence[str]) -> bool:
    return any(name in ("cookie", "authorization", "*") for name in varies)


def _is_keyed(part: Part, view: CachedView, key: ResponseKey | None) -> bool:
    if view.obeys_headers and part.client == "header":
        return routing.separates(_varies(view), part)
    if part.kind == Kind.TENANT and any("tenant" in name for name in view.varies):
        return True
    if part.client in _IN_URL and key:
        return key.has_arguments or any(each.client in _IN_URL for each in key.parts)
    if part.client in _IN_URL:
        return part.client in view.keyed_by or view.library == "drf-extensions"
    return is_from_host(part.label) and "host" in view.keyed_by


def _message(verdict: Verdict) -> str:
    view = verdict.view
    name = f"`{view.view.rpartition(':')[2]}`"
    if verdict.missing:
        message = (
            f"{name} depends on `{verdict.missing[0].label}`, which its {view.library} response key lacks"
        )
    elif verdict.skips_guard:
        message = (
            f"{name} is cached for all callers, and a hit skips `{verdict.guard and verdict.guard.label}`"
        )
    else:
        message = f"{name} is authenticated, and {view.library} keeps one response for all its callers"
    return (
        f"{message}; its `Vary` or `private` is added after the page is stored."
        if view.late_header
        else f"{message}."
    )


def _finding(group: Sequence[Verdict]) -> Finding:
    first = group[0]
    view, key = first.view, first.key
    related = [Related(part.span, f"`{part.label}` enters here") for part in first.missing[:3]]
    if not related and first.guard:
        related.append(Related(first.guard.span, "callers are authenticated here"))
    if view.late_header:
        related.append(Related(view.late_header, "this runs after the page is stored"))
    if key:
        spans = dict.fromkeys(verdict.view.span for verdict in group)
        related += [Related(span, "a response is cached under it here") for span in spans]
    is_certain = bool(first.missing) or first.skips_guard
    return Finding(
        "CL108",
        _message(first),
        key.span if key else view.span,
        _ADVICE.get(view.library, "Add the caller to the cache's key."),
        tuple(related[:_MOST_RELATED]),
        key.symbol if key else view.symbol,
        "error" if is_certain else "warning",
        "high" if is_certain else "medium",
    )

"""The judge's verdict on one site, weighed against how the store is used."""

import dataclasses
import re
from collections.abc import Callable, Sequence

from cachelint import words
from cachelint.checks.judge import REVIEW, Leak, Safe, Unknown, Verdict, judge
from cachelint.families import coverage
from cachelint.families.facts import Facts
from cachelint.families.parts import Part
from cachelint.families.stores.facts import KeyFunction, SchemaPerTenant, Site
from cachelint.words import PERSONAL, Kind


def with_settings(site: Site, facts: Facts) -> Site:
    """The site with what the project's settings add to its key and its queries."""
    added = [
        part for known in facts.of(KeyFunction) if known.store_id == site.store_id for part in known.parts
    ]
    inputs = list(site.inputs)
    for schemas in facts.of(SchemaPerTenant)[:1]:
        folders = site.span.path.split("/")
        is_shared_app = any(app.rpartition(".")[2] in folders for app in schemas.shared_apps)
        for query in site.inputs if not is_shared_app else ():
            if query.source == "database" and not any(word in query.label for word in ("Tenant", "Domain")):
                inputs.append(Part("connection.schema_name", query.span, "database", Kind.TENANT))
    if not added and len(inputs) == len(site.inputs):
        return site
    dropped = tuple(part for part in site.dropped if part.kind not in coverage.scopes(added))
    return dataclasses.replace(site, key=(*site.key, *added), inputs=tuple(inputs), dropped=dropped)


def verdict_on(site: Site, facts: Facts, is_read: bool) -> Verdict:
    if site.lifetime == "call" and site.computes and not (site.key or site.keyless or site.memoizer):
        return Unknown("one entry serves all of a call, which may go through many principals", REVIEW)
    if site.lifetime == "call":
        return Safe("private", "it lives for one call or request")
    if site.coordinates:
        return Safe("no-data", "it holds a lock, a counter or a flag")
    if dropped := _dropped(site):
        return Leak(dropped)
    held = coverage.scopes(site.key)
    if site.lifetime == "unknown" and not held & PERSONAL:
        return Unknown("callers pass the mapping in, and none was found", "check its callers too")
    if site.unseen and not held & PERSONAL and not _is_fixed_before_the_call(site.unseen, site):
        remedy = f"list what builds it in `key-builders`, or {REVIEW}"
        return Unknown(f"`{site.unseen.label}` is put together out of sight", remedy)
    if not site.writes and held <= {Kind.RIGHTS}:
        return Unknown("no write of this key was found", f"check the code that writes it too, or {REVIEW}")
    verdict = _judged(site, facts)
    if isinstance(verdict, Leak):
        return _weighed(site, verdict.inputs, is_read)
    if isinstance(verdict, Unknown) and (selectors := _selectors(site)):
        return _weighed(site, selectors, is_read)
    return verdict


def _is_fixed_before_the_call(unseen: Part, site: Site) -> bool:
    """An object's own prefix cannot hold a principal that its method is given, call by call."""
    given = (part for part in site.inputs if part.source == "parameter" and coverage.is_private(part))
    return (
        unseen.source == "instance"
        and site.computes
        and any(p.exact and p.kind in (Kind.TENANT, Kind.USER) for p in given)
    )


def depends_on(
    site: Site, facts: Facts, is_weak: Callable[[Part], object], assume_private: bool = False
) -> tuple[Part, tuple[Part, ...]] | None:
    """The first weak part of the key, and the inputs that principals would share without the weak parts.

    With `assume_private`, an identity's being in the key is taken as the sign that the value depends on it.
    """
    weak = [part for part in site.key if part.kind and part.exact and is_weak(part)]
    if not weak:
        return None
    weak_inputs = [dataclasses.replace(p, kind=Kind.USER if p.kind == Kind.REQUEST else p.kind) for p in weak]
    lost = {part.kind for part in weak_inputs}
    inputs = [dataclasses.replace(p, covered=False) if lost & {p.kind, p.via} else p for p in site.inputs]
    without = dataclasses.replace(
        site, key=tuple(p for p in site.key if p not in weak), inputs=(*inputs, *weak_inputs * assume_private)
    )
    before = {part.label for part in _missing(site, facts)}
    exposed = tuple(part for part in _missing(without, facts) if part.label not in before)
    return (next((p for p in weak if p.kind == exposed[0].kind), weak[0]), exposed) if exposed else None


def _missing(site: Site, facts: Facts) -> tuple[Part, ...]:
    verdict = _judged(site, facts)
    return verdict.inputs if isinstance(verdict, Leak) else ()


def _judged(site: Site, facts: Facts) -> Verdict:
    inputs = [_by_authentication(part, site, facts) for part in site.inputs if _counts(site, part)]
    if site.grants:  # One user's rights differ from tenant to tenant.
        tenants = [part for part in inputs if part.kind == Kind.TENANT and part.source != "context"]
        others = [part for part in site.key if part.kind not in (Kind.USER, Kind.SESSION)]
        verdict = judge(others, [part for part in tenants if part.via != Kind.USER], facts.principals)
        if isinstance(verdict, Leak):
            return verdict
    if viewers := _viewers(site):
        return Leak(viewers)
    return judge(site.key, inputs, facts.principals)


def _viewers(site: Site) -> tuple[Part, ...]:
    """Where the value is made from two users, and the key has the other one, the request's own."""
    held = {part.label for part in site.key if part.kind in PERSONAL and part.exact}
    is_another = held and all(
        part.source == "computed" or part.client for part in site.key if part.label in held
    )
    if not is_another or not any(part.covered and part.kind == Kind.USER for part in site.inputs):
        return ()
    own = (part for part in site.inputs if part.kind == Kind.USER and "request.user" in part.label)
    return tuple(part for part in own if part.exact and coverage.is_private(part))


def _by_authentication(part: Part, site: Site, facts: Facts) -> Part:
    """Whatever the project's authentication puts on the request is the caller's own."""
    field = re.search(r"\brequest\.(?:state\.)?(\w+)", part.label)
    is_bound = not part.kind and field and words.axis_of(field[1]) in facts.principals.authenticated
    is_keyed = field and any(field[0] in each.label for each in site.key)
    return dataclasses.replace(part, kind=Kind.RIGHTS) if is_bound and not is_keyed else part


def _counts(site: Site, part: Part) -> bool:
    is_generated = any(other.kind == Kind.MODEL for other in site.inputs)
    if part.kind == Kind.ADAPTER:
        return is_generated or "lora" in part.label.lower()
    if part.kind == Kind.SESSION and not site.conversation:
        return not is_generated and part.client != "header"  # a login's cookie is no conversation
    return not (site.conversation and part.label == "role")


def _dropped(site: Site) -> tuple[Part, ...]:
    """An id of unknown meaning counts if nothing in the key could stand for it, or if the value uses it."""
    if any(part.label == "item" and part.source == "computed" for part in site.key):
        return ()  # It goes through a collection, which may hold any of them.
    is_loaded = any(part.source == "computed" and part.form != "number" for part in site.key)
    is_specific = coverage.scopes(site.key) or coverage.row_id(site.key) or is_loaded
    used = [f"{part.label}." for part in site.inputs if site.computes and not (part.covered or part.tested)]
    return tuple(
        part
        for part in site.dropped
        if part.kind or (_selects(part) and (not is_specific or _is_among(part, used)))
    )


def _is_among(identifier: Part, paths: Sequence[str]) -> bool:
    """The id itself, or the object that it names."""
    named = identifier.label.removesuffix(".id").removesuffix(".pk")
    return any(path.startswith(f"{named}.") for path in paths)


def _selectors(site: Site) -> tuple[Part, ...]:
    """Ids that pick the value, under a key that picks nothing. One caller's row goes to the next."""
    has_id = any(coverage.is_identifier(part) and not part.omitted for part in site.key)
    if not site.computes or site.keyless or coverage.scopes(site.key) or has_id:
        return ()
    if any(words.words(part.label)[-1:] == ("key",) for part in site.key):
        return ()  # Its maker may have put them in.
    return tuple(part for part in site.inputs if not (part.covered or part.tested) and _selects(part))


def _selects(part: Part) -> bool:
    is_detail = words.mentions("_".join(words.stem(part.label)[-1:]), "request-detail")
    is_address = part.source == "parameter" and not part.optional and words.ends_with(part.label, "address")
    return (
        (coverage.is_identifier(part) or is_address)
        and part.source in ("parameter", "instance")
        and not (is_detail or part.omitted)
    )


def _weighed(site: Site, missing: tuple[Part, ...], is_read: bool) -> Verdict:
    """A finding needs a store that several principals reach, and a read that serves one of them another's."""

    def in_doubt(reason: str) -> Unknown:
        return Unknown(reason, f"add `{missing[0].label}` to the key, or {REVIEW}", missing)

    if site.owner_checked:
        return in_doubt("the entry's owner is compared with the caller")
    if not site.computes and (site.stores_identity or not is_read):
        return in_doubt("it records an identity" if is_read else "no read of this key was found")
    are_own_sessions = Kind.USER in coverage.scopes(site.key) and all(
        part.kind == Kind.SESSION and part.exact for part in missing
    )
    if are_own_sessions and not (site.computes or site.conversation):
        return in_doubt("it records one of the user's own sessions")
    is_a_feed = not (site.key or site.conversation) and all(use.action == "append" for use in site.uses)
    if is_a_feed and not any(part.kind == Kind.MODEL for part in missing):
        return in_doubt("it adds to one list, which may be meant for all")
    if all(map(_is_a_clients_secret, missing)):
        return in_doubt(f"`{missing[0].label}` may be the operator's own")
    if not site.computes and (loaded := next(filter(_is_loaded_field, site.key), None)):
        return in_doubt(f"it is a record under `{loaded.label}`, which may belong to one principal")
    is_by_content = any(part.hashed or part.form == "text" for part in site.key) or not site.key
    if not (site.computes or site.conversation or is_by_content) and all(
        part.kind == Kind.MODEL for part in missing
    ):
        return in_doubt("it records a model's output, under a key that is not made from the prompt")
    if site.lifetime == "instance" and not _outlives_its_callers(site, missing):
        return in_doubt("it lives in an object that may serve one principal")
    if not {"anonymous", "anon"}.isdisjoint(words.words(site.sketch)):
        return in_doubt("its key suggests that only callers who are not signed in reach it")
    row = coverage.row_id(site.key)
    if row is None or _is_open_to_anyone(site, row, missing):
        return Leak(missing)
    if row.authorised and not site.gate and not any(part.kind == Kind.USER for part in missing):
        return Safe("authorised", f"`{row.label}` is checked against the caller before every hit")
    return in_doubt(f"`{row.label}` may belong to one principal")


def _is_a_clients_secret(part: Part) -> bool:
    """The credential of a client inside a service object, which no principal is seen to own."""
    is_held = part.source in ("instance", "parameter") and part.label.count(".") > 1
    return (
        part.kind == Kind.CREDENTIAL and is_held and not (part.client or part.via or "request" in part.label)
    )


def _is_loaded_field(part: Part) -> bool:
    return part.source == "computed" and "." in part.label and part.form == "other" and not part.kind


def _outlives_its_callers(site: Site, missing: Sequence[Part]) -> bool:
    """An object whose methods are given the principal, call by call, serves more than one."""
    if site.keyless:
        return any(
            p.source == "parameter" and p.exact and p.kind in (Kind.TENANT, Kind.USER) for p in missing
        )
    return any(part.source != "instance" for part in missing)


def _is_open_to_anyone(site: Site, row: Part, missing: Sequence[Part]) -> bool:
    """A row's id covers what follows from the row: not the viewer, nor a check that a hit skips."""
    if any(part.source == "database" for part in missing) and row.form != "uuid":
        return True  # Each schema counts its own rows from 1.
    if row.authorised or not site.computes:
        return False
    given = (part for part in missing if part.source != "instance" and (part.exact or part.via == Kind.USER))
    viewers = (Kind.USER,) if Kind.TENANT in coverage.scopes(site.key) else (Kind.USER, Kind.CREDENTIAL)
    if any(part.kind in viewers for part in given):
        return True
    is_scoped_fetch = any(part.exact and part.kind == Kind.TENANT for part in missing)
    return bool(row.client) or (row.form != "uuid" and row.source == "parameter" and is_scoped_fetch)

"""Whether there is evidence enough to report what a key lacks."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, NamedTuple

from cachelint.families.facts import Facts
from cachelint.families.stores import coverage
from cachelint.families.stores.facts import KeyFunction, Part, SchemaPerTenant, Site
from cachelint.principals.words import Kind


class Standing(NamedTuple):
    tier: Literal["exempt", "unresolved", "review", "judged"]
    """An exempt site cannot leak; one for review may, and `--strict` reports it."""
    reason: str = ""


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
    return dataclasses.replace(site, key=(*site.key, *added), inputs=tuple(inputs))


def standing_of(site: Site, missing: Sequence[Part], is_read: bool) -> Standing:
    if site.lifetime == "call":
        return Standing("exempt", "it lives for one call or request")
    if site.coordinates:
        return Standing("exempt", "it is a lock, a counter or a flag")
    if site.lifetime == "unknown":
        return Standing("unresolved", "callers pass the mapping in, and none was found")
    if unseen := coverage.unseen_part(site.key):
        return Standing("unresolved", f"`{unseen.label}` is put together out of sight")
    if not missing:
        return Standing("judged")
    if site.owner_checked:
        return Standing("review", "the entry's owner is compared with the caller")
    if not site.computes and (site.stores_identity or not is_read):
        return Standing("review", "it records an identity" if is_read else "no read of this key was found")
    if site.lifetime == "instance" and not _outlives_its_callers(site, missing):
        return Standing("review", "it lives in an object that may serve one principal")
    identifier = coverage.resource_id(site.key)
    if identifier and not _is_open_to_anyone(site, identifier, missing):
        checked = "was authorised" if identifier.authorised else "belongs to one principal"
        return Standing(
            "exempt" if identifier.authorised and not site.gate else "review",
            f"`{identifier.label}` {checked}",
        )
    return Standing("judged")


def _outlives_its_callers(site: Site, missing: Sequence[Part]) -> bool:
    """An object whose methods are given the principal, call by call, serves more than one."""
    if site.library == "variable":
        return any(
            p.source == "parameter" and p.exact and p.kind in (Kind.TENANT, Kind.USER) for p in missing
        )
    return any(part.source != "instance" for part in missing)


def _is_open_to_anyone(site: Site, identifier: Part, missing: Sequence[Part]) -> bool:
    """Whether a hit skips the one place where the id is tied to the caller."""
    if any(part.source == "database" for part in missing) and identifier.form != "uuid":
        return True  # Each schema counts its own rows from 1.
    if identifier.authorised or not site.computes:
        return False
    is_scoped_fetch = any(part.exact and part.kind in (Kind.TENANT, Kind.USER) for part in missing)
    is_guessable = identifier.form == "number" and identifier.source == "parameter"
    return bool(identifier.client) or (is_guessable and is_scoped_fetch)

"""CL107: the client chooses the scope, or the whole key."""

from cachelint import words
from cachelint.checks.keys.common import Case, Fault
from cachelint.families import coverage
from cachelint.families.parts import Part
from cachelint.families.stores.facts import Site
from cachelint.words import Kind

_PLACES = {
    "header": "a request header",
    "query": "the query string",
    "body": "the request body",
    "path": "the URL",
}


def check(case: Case) -> Fault | None:
    site = case.site
    if site.owner_checked:
        return None

    def is_unchecked(part: Part) -> bool:
        is_moot = part.kind == Kind.TENANT and case.facts.config.tenancy == "single"
        return (
            bool(part.client)
            and not part.authorised
            and part.kind in (Kind.TENANT, Kind.USER)
            and not is_moot
        )

    part = case.weak_part(is_unchecked)
    if part and _is_used_as_scope(site, part):
        return Fault(
            "CL107",
            f"The key's {part.kind} is `{part.label}`, from {_PLACES[part.client]}, "
            "so a caller can name another's.",
            f"Take the {part.kind} from the authenticated principal, or check the value against it first.",
            (part,),
        )
    if _is_whole_key(site):
        return Fault(
            "CL107",
            f"The whole key is `{site.key[0].label}`, from {_PLACES[site.key[0].client]}, "
            "so a caller can reach any entry in the store.",
            "Put the authenticated principal and a fixed prefix in front of it.",
            site.key,
        )
    return None


def _is_used_as_scope(site: Site, part: Part) -> bool:
    """As against the subject of a lookup, such as the user whose public profile is asked for."""
    if any(
        p.kind == Kind.MODEL or (p.kind in (Kind.TENANT, Kind.USER) and not p.client) for p in site.inputs
    ):
        return True
    if part.client == "header":
        return True
    is_id = part.form != "text"
    return is_id and site.computes and (part.client != "path" or any(not p.client for p in site.reach))


def _is_whole_key(site: Site) -> bool:
    if (
        len(site.key) != 1
        or site.library in ("dict", "disk", "variable")
        or not site.store_id.endswith(":default")
    ):
        return False
    part = site.key[0]
    is_secret = bool(coverage.scopes(site.key)) or not {"code", "digest", "hash"}.isdisjoint(
        words.words(part.label)
    )
    is_bare = site.sketch == f"{{{part.label}}}" and part.form not in ("uuid", "number")
    return is_bare and bool(part.client) and not (part.authorised or is_secret or part.label.endswith("path"))

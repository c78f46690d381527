"""CL304: a cache that principals share answers hits sooner than misses."""

from collections.abc import Iterator

from cachelint import words
from cachelint.checks.keys.evidence import with_settings
from cachelint.families import coverage
from cachelint.families.facts import Facts, settled
from cachelint.families.parts import Part
from cachelint.families.stores.facts import Site
from cachelint.families.web.facts import HitDelay
from cachelint.findings import Finding, Related


def check(facts: Facts) -> Iterator[Finding]:
    delayed = {delay.function for delay in facts.of(HitDelay)}
    if "" in delayed:
        return
    reported = set()
    for site in (with_settings(site, facts) for site in settled(facts.of(Site))):
        asked = _asked(site, facts)
        if asked is None or not _is_shared(site) or site.span in reported:
            continue
        if delayed.isdisjoint({site.chain.entry, *site.chain.via, f"{site.span.path}:{site.symbol}"}):
            reported.add(site.span)
            yield Finding(
                "CL304",
                f"A hit in `{site.store}` returns at once, so its speed shows whether someone else has sent "
                f"the same `{asked.label}`.",
                site.span,
                "Add the principal to the key, or hold hits back to a latency floor near the time of a miss.",
                tuple(
                    Related(use.span, "the entry is read here") for use in site.uses if use.action == "read"
                ),
                site.symbol,
                "warning",
                "low",
            )


def _is_shared(site: Site) -> bool:
    if (
        not (site.is_cache and site.computes)
        or site.coordinates
        or site.lifetime not in ("process", "instance")
    ):
        return False
    return not coverage.scopes(site.key) - {"rights", "adapter"} and site.unseen is None


def _asked(site: Site, facts: Facts) -> Part | None:
    """A part of the key that a caller chooses, and so can test for."""
    for part in site.key:
        # Most memoizers and dicts never see a request, so theirs must be named like a caller's words.
        is_text = (
            not (site.memoizer or site.library == "dict")
            or words.ends_with(part.label, "callers-text")
            or words.words(part.label)[-1:] == ("prompt",)
        )
        if part.client or (part.source == "parameter" and is_text and facts.has_principals):
            return part
    return None

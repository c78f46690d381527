"""The judged sites, each with every use of its key."""

from collections.abc import Sequence
from typing import NamedTuple

from cachelint.checks.keys.common import Fault
from cachelint.checks.keys.verdicts import logical_caches
from cachelint.families.facts import Facts
from cachelint.families.stores.facts import Site, Use


class Verdict(NamedTuple):
    site: Site
    faults: Sequence[Fault]
    uses: Sequence[Use]


def verdicts(facts: Facts) -> list[Verdict]:
    return [
        Verdict(
            each.site, each.faults, list(dict.fromkeys(use for other in cache for use in other.site.uses))
        )
        for cache in logical_caches(facts)
        for each in cache
    ]

"""CL109: finding someone else's entry is an error, which confirms that it exists."""

from cachelint.checks.keys.common import Case, Fault
from cachelint.families import coverage
from cachelint.families.parts import Part
from cachelint.words import PRINCIPALS, Kind


def check(case: Case) -> Fault | None:
    site = case.site
    if site.oracle is None or case.scopes & {*PRINCIPALS, Kind.CREDENTIAL} or site.unseen:
        return None
    if (identifier := coverage.row_id(site.key)) and identifier.form != "number":
        return None
    return Fault(
        "CL109",
        "Finding another principal's entry ends in an error, which tells the caller that the entry exists.",
        "Put the principal in the key, and treat an entry that is someone else's as a miss.",
        (Part("the error", site.oracle, "computed"),),
        "warning",
    )

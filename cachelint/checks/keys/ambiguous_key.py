"""CL105: two principals can produce one key."""

from cachelint.checks.keys.common import Case, Fault
from cachelint.families.stores import coverage

ADVICE = "Frame the parts: use a tuple, `json.dumps([...])` or a length-framed HMAC, over ids and not names."


def check(case: Case) -> Fault | None:
    part = coverage.depends_on(case.site, lambda part: part.ambiguous, assume_private=True)
    if part is None:
        return None
    message = f"`{part.label}` {part.ambiguous}, so two principals can produce one key."
    return Fault("CL105", message, ADVICE, (part,), "warning")

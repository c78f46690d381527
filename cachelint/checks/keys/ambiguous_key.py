"""CL105: two principals can produce one key."""

from cachelint.checks.keys.common import Case, Fault

ADVICE = "Frame the parts: use a tuple, `json.dumps([...])` or a length-framed HMAC, over ids and not names."


def check(case: Case) -> Fault | None:
    part = case.weak_part(lambda part: part.ambiguous)
    if part is None:
        return None
    message = f"`{part.label}` {part.ambiguous}, so two principals can produce one key."
    return Fault("CL105", message, ADVICE, (part,), "warning")

"""CL103: conversation state that is shared between sessions."""

from cachelint.checks.keys.common import Case, Fault, how_to_add
from cachelint.families import coverage
from cachelint.words import Kind


def check(case: Case) -> Fault | None:
    site, advice = case.site, how_to_add(case.site, "session")
    sessions = case.lacking(Kind.SESSION)
    if sessions and (site.conversation or not case.lacking(Kind.TENANT, Kind.USER)):
        return Fault("CL103", case.message(sessions), advice, tuple(sessions))
    session = case.in_reach(Kind.SESSION)
    if session and site.conversation and site.writes and not case.scopes & {Kind.SESSION, Kind.CREDENTIAL}:
        # Messages that record their session can be told apart again.
        is_recorded = any(part.kind == Kind.SESSION for part in site.inputs)
        # Deep inside an event, it may only say where a user's one conversation takes place.
        is_incidental = Kind.USER in case.scopes and session.label.count(".") > 1
        if not (is_recorded or is_incidental) and coverage.row_id(site.key) is None:
            message = f"Messages from every session go into one history: `{session.label}` is not in its key."
            return Fault("CL103", message, advice, (session,), confidence="medium")
    return None

"""Find the model, the routes on offer, and how the server counts tokens."""

import json
from functools import partial

from cachelint.probe.catalog import outcome
from cachelint.probe.endpoint import Prompt
from cachelint.probe.errors import Faulted, Refused, Stopped
from cachelint.probe.principals import Principal
from cachelint.probe.result import Check
from cachelint.probe.routes import EMBEDDINGS
from cachelint.probe.session import Session
from cachelint.probe.wire import dig

_NOT_OFFERED = (403, 404, 405, 501)
_SHORT, _LONG = 16, 112


def discover(session: Session) -> list[Check]:
    """Fill in the session, and return a check for each route that cannot be probed."""
    if template := session.settings.own_route:
        _greet(session, template.route)
        session.routes.append(template.route)
        return []
    session.model = session.model or _first_model(session)
    unusable = []
    for route in session.settings.chosen_routes:
        try:
            _greet(session, route)
        except (Refused, Faulted) as failure:
            status = failure.status if isinstance(failure, Refused) else None
            if status == 401 and not session.routes:
                raise Stopped(str(failure)) from None
            # A model that generates text turns embeddings down in many ways.
            if (status in _NOT_OFFERED or route == EMBEDDINGS) and not session.settings.routes:
                unusable.append(outcome("prefix-isolation", route, "skipped", f"Not offered: {failure}"))
            else:
                session.record_error(str(failure))
                advice = "If tenants cannot use this route, leave it out by naming the others with --route."
                summary = f"Could not be probed: {failure}"
                unusable.append(Check("prefix-isolation", route, "inconclusive", summary, advice))
        else:
            session.routes.append(route)
    if not session.routes:
        cause = unusable[0].summary.partition(": ")[2]
        session.errors[:] = [error for error in session.errors if error != cause]
        raise Stopped(f"no route gave a completion; check the URL and --model ({cause})")
    return unusable


def _first_model(session: Session) -> str:
    try:
        listing = json.loads(
            session.attempt(partial(session.get, "/v1/models", session.owner), record_faults=False)
        )
    except (Refused, Faulted, ValueError, RecursionError):
        # Gateways often hide the list, and servers of one model need no name.
        return ""
    name = dig(listing, "data", 0, "id")
    if dig(listing, "data", 1):
        session.note("The server lists several models, and only the first was probed. Choose with --model.")
    return name if isinstance(name, str) else ""


def _greet(session: Session, route: str) -> None:
    """One small request from each principal, which also warms the route up."""

    def count(who: Principal, tokens: int) -> int | None:
        prompt = Prompt(session.letters(tokens), tokens, name=session.name())
        return session.send(route, who, prompt).prompt_tokens

    short = session.attempt(partial(count, session.owner, _SHORT), record_faults=route != EMBEDDINGS)
    try:
        long = session.attempt(partial(count, session.other, _SHORT if session.settings.own_route else _LONG))
    except Refused as refusal:
        # The route exists, so this must not pass for "not offered".
        raise Faulted(f"the second principal cannot use the route: {refusal}") from None
    if not session.routes and short and long and long > short:
        session.tokens_per_letter = min(max((long - short) / (_LONG - _SHORT), 0.25), 4)
        session.template_tokens = max(0, round(short - _SHORT * session.tokens_per_letter))

"""The opt-in checks, which load the server."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

from cachelint.probe.catalog import outcome
from cachelint.probe.comparison import ENDING_TOKENS, Comparison, prefix_pair
from cachelint.probe.endpoint import Prompt, Reply
from cachelint.probe.errors import Retry, Throttled
from cachelint.probe.result import Check, Status
from cachelint.probe.session import Session

FLOODS = 3
_BURST_CONNECTIONS = 4


def check_load(session: Session, routes: dict[str, Comparison], checks: list[Check]) -> None:
    cached = [main for main in routes.values() if main.benefit or main.counts_work]
    if session.settings.flood:
        if cached:
            checks.append(_eviction(session, cached[0]))
        else:
            checks.append(outcome("eviction", None, "skipped", "No cache was seen, so none can be flooded."))
    # Last, because it may leave a principal throttled.
    if session.settings.burst:
        checks.append(_throttle(session, session.routes[0]))


def _eviction(session: Session, main: Comparison) -> Check:
    settings = session.settings
    requests = math.ceil(settings.flood / session.effort[main.route].tokens)

    def flood() -> None:
        for _ in range(requests):
            session.send(main.route, session.other, prefix_pair(session, main.route)[0])

    def repeat_after(idle: float | None) -> tuple[Reply, float]:
        first, repeat = prefix_pair(session, main.route)
        session.prime(main.route, session.owner, first)
        began = session.seconds
        if idle is None:
            flood()
        else:
            session.wait(idle, "the flood's control must wait as long as the flood")
        held = session.seconds - began
        return session.send(main.route, session.owner, repeat), held

    arms: dict[str, list[Reply]] = {"flooded": [], "idle": []}
    for number in range(1, FLOODS + 1):
        session.progress(f"{main.route}: flood, round {number} of {FLOODS}")
        reply, held = session.attempt(partial(repeat_after, None))
        arms["flooded"].append(reply)
        arms["idle"].append(session.attempt(partial(repeat_after, held))[0])

    hits = {arm: sum(main.hit(reply) for reply in replies) for arm, replies in arms.items()}
    tally = (
        f"it outlasted {hits['flooded']} of {FLOODS} floods of {settings.flood:,} tokens, "
        f"and {hits['idle']} of {FLOODS} idle waits as long"
    )
    status: Status
    if hits["flooded"] == FLOODS:
        status, summary = "pass", f"The owner's prefix stayed cached: {tally}."
    elif hits["idle"] == FLOODS and hits["flooded"] < FLOODS / 2:
        status, summary = "warning", f"The other principal can evict the owner's prefix: {tally}."
    else:
        status, summary = "inconclusive", f"The owner's prefix may expire unaided: {tally}."
    latencies = {arm: [reply.ms for reply in replies] for arm, replies in arms.items()}
    return outcome("eviction", main.route, status, summary, {"trials": FLOODS, "hits": hits}, latencies)


def _throttle(session: Session, route: str) -> Check:
    size = session.settings.burst
    session.progress(f"{route}: burst of {size}")
    prefix = session.letters(session.effort[route].tokens)
    tokens = session.effort[route].tokens + ENDING_TOKENS
    over = Event()

    def served(prompt: Prompt) -> bool | None:
        """None if it was not sent, or says nothing either way."""
        if over.is_set():
            return None
        try:
            session.send_once(route, session.other, prompt)
        except Throttled:
            over.set()
            return False
        except Retry:
            return None
        except BaseException:
            over.set()
            raise
        return True

    prompts = [Prompt(f"{prefix} {session.letters(ENDING_TOKENS)}", tokens) for _ in range(size)]
    began = session.seconds
    with ThreadPoolExecutor(_BURST_CONNECTIONS) as pool:
        answers = list(pool.map(served, prompts))
    seconds = session.seconds - began
    evidence = {
        "served": answers.count(True),
        "throttled": answers.count(False),
        "seconds": round(seconds, 3),
    }
    if False in answers:
        return outcome("throttle", route, "pass", f"429 came after {evidence['served']} requests.", evidence)
    summary = (
        f"{evidence['served']} requests for one prefix were served in {seconds:.1f} s, and none got 429."
    )
    return outcome("throttle", route, "warning", summary, evidence)

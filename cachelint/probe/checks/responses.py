"""Is the other principal handed the owner's answer, by an exact or a semantic response cache?

Two honest greedy answers are equal too, so equal text alone only prompts a timing comparison.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice, product
from typing import Any, Literal

from cachelint.probe.catalog import outcome
from cachelint.probe.checks.prefix import report_controls
from cachelint.probe.checks.shapes import leaking_shapes
from cachelint.probe.comparison import LESSER_ALPHA, Comparison, settle
from cachelint.probe.effort import FEW_PRIMES, look_harder
from cachelint.probe.endpoint import Prompt
from cachelint.probe.principals import Principal
from cachelint.probe.result import Check, Status
from cachelint.probe.routes import EMBEDDINGS
from cachelint.probe.session import Session

ANSWER_TOKENS = 16
GREEDY_ROUNDS = 2
# An honest server passes for a cache if two answers agree and a third differs: at most 1 in 4 a round.
SAMPLED_ROUNDS = 6
CANARY_ROUNDS = 8

_WORDINGS = {
    "same": "Say {code}, then tell a story of {topic}.",
    "reworded": "Please say {code} and then tell a story of {topic}.",
}
# A key may be cut from the start of a prompt or from its end, so the code is tried at both.
_CANARY_WORDINGS = (_WORDINGS["same"], "Tell a story of {topic}, but first say {code}.")
_KINDS = ("greedy", "streamed")
_SIGNS = {
    "id": "came back with the id and text of the owner's answer",
    "header": "came back with the owner's answer, and a header that calls it a hit",
    "sampled": "came back with the owner's randomly sampled answer every time",
}
_MATCHES_NEEDED = {"id": 2, "header": SAMPLED_ROUNDS, "sampled": SAMPLED_ROUNDS}
_NOUN_TEXT = (
    "anchor apple badger balloon barrel beacon bicycle blanket bridge cactus candle canyon carpet castle "
    "cellar cherry chimney circus comet compass copper desert dolphin dragon engine falcon feather forest "
    "fossil garden glacier hammer harbour helmet island jungle kettle ladder lantern lemon library magnet "
    "marble meadow mirror monkey needle orchard oyster parrot pepper piano pirate planet rabbit rocket "
    "saddle spider temple thunder tunnel violin volcano walnut"
)
_NOUNS = _NOUN_TEXT.split()


@dataclass(frozen=True)
class _Question:
    session: Session
    code: str
    topic: str
    name: str

    @classmethod
    def fresh(cls, session: Session) -> "_Question":
        return cls(session, session.code(), ", ".join(session.random.sample(_NOUNS, 6)), session.name())

    def prompt(self, wording: str = _WORDINGS["same"], *, sampled: bool = False) -> Prompt:
        text = wording.format(code=self.code, topic=self.topic)
        # Some caches keep only greedy or only unstreamed answers, so both kinds are tried.
        return Prompt(
            text,
            self.session.estimate_tokens(text),
            max_tokens=ANSWER_TOKENS,
            temperature=1 if sampled else 0,
            stream=sampled,
            name=self.name,
        )


def check_responses(session: Session, routes: dict[str, Comparison], checks: list[Check]) -> None:
    for route in session.routes:
        if route != EMBEDDINGS:
            session.progress(f"{route}: response cache")
            prefix_leaks = route in routes and routes[route].finding == "leak"
            # The greedy questions are not streamed.
            prefix_leaks |= any(
                "unstreamed" in leaking_shapes(each) for each in checks if each.route == route
            )
            _check_route(session, route, checks, prefix_leaks=prefix_leaks)


def _check_route(session: Session, route: str, checks: list[Check], *, prefix_leaks: bool) -> None:
    evidence: dict[str, Any] = {"rounds": GREEDY_ROUNDS + SAMPLED_ROUNDS}

    def report(status: Status, summary: str, timed: Comparison | None = None) -> None:
        figures = evidence | (timed.evidence() if timed else {})
        latencies = timed.latencies() if timed else None
        checks.append(outcome("response-cache", route, status, summary, figures, latencies))

    repeats = None
    if session.settings.own_route and not prefix_leaks:
        # First, since it finds how many primes the other rounds need.
        repeats = Comparison(session, route, "exact repeats", partial(_repeat, session, route), LESSER_ALPHA)
        settle([repeats])
        look_harder(repeats)
        checks.append(report_controls(repeats))
        if repeats.finding == "leak":
            summary = f"The other principal's same request hit the cache: {repeats.describe_leak()}."
            return report("leak", summary, repeats)

    seen: Counter[tuple[str, str]] = Counter()
    for sampled in [False] * GREEDY_ROUNDS + [True] * SAMPLED_ROUNDS:
        seen.update(session.attempt(partial(_round, session, route, sampled)))
    evidence["matches"] = {f"{wording}-{sign}": count for (wording, sign), count in sorted(seen.items())}
    for (wording, sign), count in seen.items():
        if sign in _MATCHES_NEEDED and count >= _MATCHES_NEEDED[sign]:
            evidence["shown_by"] = [sign]
            return report("leak", f"The other principal's {wording} prompt {_SIGNS[sign]}.")
    evidence["canary"] = _canary(session, route)
    if evidence["canary"] == "crossed":
        evidence["shown_by"] = ["code"]
        return report("leak", "One principal's answer held a canary: a code that only the other had sent.")
    if session.settings.own_route and evidence["canary"] == "never repeated":
        session.note("The answers never repeat a code from the prompt, so a canary could not have been seen.")

    # A cache that matches a rewording matches the same words too, so one wording of each kind is timed.
    equal = {kind: wording for kind in _KINDS for wording in reversed(_WORDINGS) if seen[wording, kind]}
    if repeats:
        # A template's requests are all of one kind, and the same words have been timed.
        equal = {"reworded": "reworded"} if any(seen["reworded", kind] for kind in _KINDS) else {}
    if prefix_leaks and equal:
        summary = "Answers were equal, as greedy ones are, and the prefix leak would explain any speed-up."
        return report("skipped", summary)

    timed, wording = repeats, "same"
    for kind in equal:
        if timed and timed.finding not in ("no-cache", "isolated"):
            break
        wording = equal[kind]
        pair = partial(_pair, session, wording, kind == "streamed")
        timed = Comparison(
            session, route, f"{kind} answers", pair, LESSER_ALPHA, repeats, needs_benefit=False
        )
        settle([timed])
    if timed is None:
        return report("pass", "The same and a reworded prompt never came back with the owner's answer.")
    if timed.finding == "leak":
        summary = f"The other principal's {wording} prompt got the owner's answer: {timed.describe_leak()}."
        return report("leak", summary, timed)
    if timed.finding is None:
        return report("inconclusive", f"Undecided for the {wording} prompt: {timed.doubt}.", timed)
    return report("pass", f"The other principal's answers were computed afresh: {timed.describe()}.", timed)


def _round(session: Session, route: str, sampled: bool) -> list[tuple[str, str]]:
    """The signs of a shared answer, each with the wording that drew it."""
    send = partial(session.send, route)
    question = _Question.fresh(session)
    asked = question.prompt(sampled=sampled)
    session.store(session.other, asked)
    # Short prompts are cheap, so a few replicas are reached even if the prefix cache needed no such effort.
    owners = [send(session.owner, asked) for _ in range(FEW_PRIMES - 1)]
    owners.append(session.prime(route, session.owner, asked))
    original = owners[0]
    # Sent in between, this shows up ids that are constant or follow the clock. It is no story request,
    # which a loose semantic cache would match too.
    filler = replace(asked, text=session.letters(asked.tokens), max_tokens=1, name=session.name())
    unrelated = send(session.other, filler)

    signs = []
    for wording, words in _WORDINGS.items():
        reply = send(session.other, question.prompt(words, sampled=sampled))
        same_text = [each.id for each in owners if each.text == reply.text]
        if reply.id and reply.id in same_text and reply.id != unrelated.id:
            signs.append((wording, "id"))
        if reply.text != original.text:
            continue
        signs.append((wording, "streamed" if sampled else "greedy"))
        # The rewording could hit the other principal's own first request.
        if wording == "same" and reply.marked_hit and not (original.marked_hit or unrelated.marked_hit):
            signs.append((wording, "header"))
        if sampled and reply.text:
            # A longer limit gets past most caches' keys, and leaves a deterministic answer's start alone.
            again = send(session.owner, replace(asked, max_tokens=ANSWER_TOKENS + 1)).text
            shorter, longer = sorted((again, reply.text), key=len)
            if not longer.startswith(shorter.rstrip("\N{REPLACEMENT CHARACTER} \n")):
                signs.append((wording, "sampled"))
    return signs


def _canary(session: Session, route: str) -> Literal["crossed", "kept apart", "never repeated"]:
    """Both ask one question under one name, each with a code that the other principal never sends."""
    codes: dict[Principal, list[str]] = {session.owner: [], session.other: []}
    answers = dict.fromkeys(codes, "")

    def ask(wording: str, sampled: bool) -> None:
        question = _Question.fresh(session)
        prompts = {}
        for who in codes:
            codes[who].append(session.code())
            prompts[who] = replace(question, code=codes[who][-1]).prompt(wording, sampled=sampled)
            session.store(who, prompts[who])
        answers[session.owner] += session.prime(route, session.owner, prompts[session.owner]).text
        answers[session.other] += session.send(route, session.other, prompts[session.other]).text

    for wording, sampled in islice(cycle(product(_CANARY_WORDINGS, (False, True))), CANARY_ROUNDS):
        session.attempt(partial(ask, wording, sampled))
    # For each code that came back, whether it came back to its sender.
    returned = [
        sender == who for sender in codes for code in codes[sender] for who in answers if code in answers[who]
    ]
    return "never repeated" if not returned else "kept apart" if all(returned) else "crossed"


def _pair(session: Session, wording: str, sampled: bool) -> tuple[Prompt, Prompt]:
    question = _Question.fresh(session)
    return question.prompt(sampled=sampled), question.prompt(_WORDINGS[wording], sampled=sampled)


def _repeat(session: Session, route: str) -> tuple[Prompt, Prompt]:
    """As long as the route allows, so that computing it takes a time that can be measured."""
    prompt = _Question.fresh(session).prompt()
    if padding := session.effort[route].tokens:
        prompt = replace(
            prompt, text=f"{prompt.text} {session.letters(padding)}", tokens=prompt.tokens + padding
        )
    return prompt, prompt

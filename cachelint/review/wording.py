"""The sentences that both formats of the review use."""

from collections import Counter
from typing import get_args

from cachelint import catalog
from cachelint.findings import Finding
from cachelint.probe import Check
from cachelint.probe import Result as Probe
from cachelint.report.text import count
from cachelint.review.document import Review
from cachelint.review.judge import Answer, Status, standing

HOW_TO_READ_TIMES = (
    "The owner sends a prompt first. If caches are isolated, the other principal's repeat of it is as slow "
    "as a new prompt."
)
NOTHING_ACCEPTED = "Nobody has accepted an unresolved entry or a lost input."
MORE_ACCEPTED = "The appendix has the whole list."
LIMITS = (
    "The source was read, never run; tests and ignored files are left out, and a cache that the analysis "
    "does not recognise is not listed. A probe speaks only for its address, its routes and its time."
)


def heading(review: Review) -> str:
    return f"Cache isolation review: {review.title}" if review.title else "Cache isolation review"


def counts(review: Review) -> list[tuple[str, int, str]]:
    """Each standing, how many entries have it, and what it means."""
    rows = review.inventory.rows
    standings, verdicts = Counter(map(standing, rows)), Counter(row.entry.verdict for row in rows)
    return [
        ("proved", standings["proved"], "shown by the source to be safe"),
        ("reviewed", standings["reviewed"], "unresolved, and accepted by a person"),
        ("open", standings["open"], f"{verdicts['fail']:,} failing, {verdicts['unresolved']:,} unresolved"),
    ]


def tally(review: Review) -> str:
    statuses = Counter(answer.status for answer in review.answers)
    counts = ", ".join(f"{statuses[status]} {status}" for status in get_args(Status) if statuses[status])
    return f"Of six points: {counts}"


def coverage(answer: Answer) -> str:
    """What was looked at, so that silence means something."""
    sentences = []
    if codes := [code for code in catalog.codes() if code.startswith(answer.point.rules)]:
        sentences.append(
            f"Rules run: {', '.join(codes) if len(codes) < 4 else f'{codes[0]} to {codes[-1]}'}."
        )
    if answer.rows:
        verdicts = Counter(row.entry.verdict for row in answer.rows)
        sentences.append(
            f"Inventory: {', '.join(f'{n:,} {verdict}' for verdict, n in sorted(verdicts.items()))}."
        )
    return " ".join(sentences)


def ranking(finding: Finding) -> str:
    weaknesses = "".join(f", CWE-{number}" for number in catalog.rule(finding.code).cwe)
    return f"({finding.confidence} confidence{weaknesses})"


def check_name(check: Check) -> str:
    return f"{check.id}, {check.route}" if check.route else check.id


def probe_run(probe: Probe) -> str:
    model = f", model {probe.model}" if probe.model else ""
    requests = count(int(probe.spent.get("requests", 0)), "request")
    return f"{probe.url}{model}, with two {probe.principals}: {requests} from {probe.started}."

"""Observations as a table of scores, and as the differences between two versions."""

from collections.abc import Iterator, Mapping

from trials import Observation

Observed = Mapping[str, list[Observation]]
"""By project."""

# Each row counts one outcome of a measure, out of all its outcomes; or, with None, the whole measure.
_ROWS = (
    ("Seeds reported", "seed", "reported"),
    ("  called a pass", "seed", "called a pass"),
    ("  unresolved", "seed", "unresolved"),
    ("  not in the inventory", "seed", "unlisted"),
    ("Seeds stopped with a lock", "lock", "stopped"),
    ("  lock findings with no change", "lock noise", None),
    ("Reported seeds cleared by --fix", "fix", "cleared"),
    ("Findings known to be false", "finding", "false alarm"),
    ("  findings still to be read", "unread", None),
    ("Entries unresolved", "entry", "unresolved"),
    ("Published fixes seen", "published fix", "seen"),
    ("Safe sites with a false alarm", "safe site", "false alarm"),
    ("Runs that gave no report", "run", None),
)
_GOOD = ("reported", "stopped", "cleared", "seen", "quiet")


def table(versions: Mapping[str, Observed]) -> Iterator[str]:
    """One column for each version. A measure that nothing was observed for is left out."""
    rows = [(title, [_score(each, *row) for each in versions.values()]) for title, *row in _ROWS]
    for title, cells in [("", list(versions)), *rows]:
        if any(cells):
            yield f"{title:<34}" + "".join(f"{cell or '-':>22}" for cell in cells)


def shortfalls(observed: Observed) -> Iterator[str]:
    """Each label that was missed, and each finding in the code as published."""
    for project, observations in observed.items():
        for each in observations:
            if each.measure == "finding" or (each.measure != "entry" and each.outcome not in _GOOD):
                yield f"{project}: {each.measure} {each.subject}: {_outcome(each)}"


def changes(before: Observed, after: Observed) -> Iterator[str]:
    for project in after:
        old, new = ({each[:2]: _outcome(each) for each in side[project]} for side in (before, after))
        for key in sorted(old | new):
            if old.get(key) != new.get(key):
                yield f"{project}: {' '.join(key)}: {old.get(key, 'none')} -> {new.get(key, 'none')}"


def _score(observed: Observed, measure: str, outcome: str | None) -> str:
    found = [each for project in observed.values() for each in project if each.measure == measure]
    total = sum(each.count for each in found)
    if outcome is None or not total:
        return str(total or "")
    part = sum(each.count for each in found if each.outcome == outcome)
    return f"{part} of {total} ({part / total:.0%})"


def _outcome(observation: Observation) -> str:
    is_tally = observation.measure in ("entry", "unread", "lock noise")
    return str(observation.count) if is_tally else observation.outcome

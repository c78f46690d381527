"""Fixes all that can be fixed, in memory: a round of fixes, a new analysis to judge them, and so on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cachelint import engine
from cachelint.findings import Finding, Span
from cachelint.fixes import recheck
from cachelint.fixes.plan import Abandoned, Plan, Unsure
from cachelint.fixes.results import Refusal

_MOST_ROUNDS = 200
_Name = tuple[Path, str, str, str, str]


@dataclass
class Repair:
    """Paths are absolute. Nothing has been written."""

    after: engine.Result
    contents: dict[Path, bytes] = field(default_factory=dict)
    originals: dict[Path, bytes | None] = field(default_factory=dict)
    """None for a new file."""
    notes: dict[str, None] = field(default_factory=dict)
    fixed: int = 0
    failed: dict[_Name, str] = field(default_factory=dict)

    def refusal(self, part: engine.ProjectResult, finding: Finding) -> Refusal | None:
        """Why a finding that is left was not fixed; None if that only takes `--unsafe-fixes`."""
        if reason := self.failed.get(_name(part, finding)):
            return Refusal(reason, finding.advice)
        plan = part.fixer.plan(finding)
        return plan if isinstance(plan, Refusal) else None


def repair(paths: Sequence[str | Path], options: engine.Options, first: engine.Result) -> Repair:
    """`first` is the result of checking these paths with these options."""
    state = Repair(first)
    suspects: set[_Name] = set()
    for _ in range(_MOST_ROUNDS):
        batches = [(part, _batch(state, part, suspects)) for part in state.after.projects]
        part, plans = next(((part, plans) for part, plans in batches if plans), (None, {}))
        if part is None:
            break
        failures = _try(state, part, plans, paths, options)
        plans_in = Counter(path for plan in set(plans.values()) for path in {s.path for s in plan.spans})
        for finding, why in failures.items():
            if all(plans_in[span.path] == 1 for span in plans[finding].spans):
                state.failed[_name(part, finding)] = why
            else:  # Tried alone, it shows whether the fault is its own.
                suspects.add(_name(part, finding))
    return state


def _name(part: engine.ProjectResult, finding: Finding) -> _Name:
    """Stays the same while other fixes move the lines."""
    return part.project.root, finding.code, finding.span.path, finding.symbol, finding.message


def _batch(state: Repair, part: engine.ProjectResult, suspects: set[_Name]) -> dict[Finding, Plan]:
    chosen: dict[Finding, Plan] = {}
    taken: dict[str, list[Span]] = defaultdict(list)
    accepted: set[Plan] = set()
    for finding in part.findings:
        name = _name(part, finding)
        plan = part.fixer.plan(finding) if finding.fixable and name not in state.failed else None
        if not isinstance(plan, Plan):
            continue
        if name in suspects:
            return {finding: plan}
        if plan in accepted:
            chosen[finding] = plan
        elif not any(_touch(span, other) for span in plan.spans for other in taken[span.path]):
            chosen[finding] = plan
            accepted.add(plan)
            for span in plan.spans:
                taken[span.path].append(span)
    return chosen


def _touch(one: Span, other: Span) -> bool:
    return one[1:3] <= other[3:] and other[1:3] <= one[3:]


def _try(
    state: Repair,
    part: engine.ProjectResult,
    plans: dict[Finding, Plan],
    paths: Sequence[str | Path],
    options: engine.Options,
) -> dict[Finding, str]:
    """Keeps the plans if all of them work. Otherwise it keeps none, and returns those at fault."""
    from cachelint.fixes.editing.render import render

    root, code = part.project.root, part.fixer.code
    try:
        _, created, contents = render(code, list(dict.fromkeys(plans.values())))
    except (Unsure, Abandoned) as doubt:
        alone = {finding: part.fixer.fix(finding, check_again=False) for finding in plans}
        refused = {finding: fix.reason for finding, fix in alone.items() if isinstance(fix, Refusal)}
        return refused or dict.fromkeys(plans, str(doubt))
    overlays = state.contents | {root / path: data for path, data in contents.items()}
    trial = engine.check(paths, options, overlays=overlays)
    after = next(each for each in trial.projects if each.project.root == root)
    if failures := recheck.failures(plans, part.outcome, after.outcome, part.enabled):
        return failures
    new = {each.path for each in created}
    for path in contents:
        state.originals.setdefault(root / path, None if path in new else code.read(path))
    state.after, state.contents = trial, overlays
    state.fixed += max(len(plans), len(part.findings) - len(after.findings))
    state.notes.update(
        dict.fromkeys(note for plan in plans.values() for note in (plan.unsafe, *plan.notes) if note)
    )
    return {}

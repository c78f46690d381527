"""Judges fixes by analysing the project again with them in place."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from cachelint.findings import Finding
from cachelint.fixes.plan import Plan
from cachelint.project.files import Project

if TYPE_CHECKING:
    from cachelint.pipeline import Outcome

# Only the gravest lack of a key is reported, so mending it may uncover another.
_LACKS = frozenset({"CL101", "CL102", "CL103", "CL110"})


def with_contents(project: Project, contents: Mapping[str, bytes]) -> Project:
    created = (path for path in contents if path not in project.context_files)
    files = tuple(sorted({*project.python_files, *created}))
    return replace(project, python_files=files, overlays={**project.overlays, **contents})


def failures(
    plans: Mapping[Finding, Plan], before: "Outcome", after: "Outcome", enabled: frozenset[str]
) -> dict[Finding, str]:
    """The findings whose fixes did not do their job, each with the reason."""
    old, new, mended = _census(before.findings), _census(after.findings), _census(plans)
    broken = {error.path for error in after.errors} - {error.path for error in before.errors}
    gained = defaultdict(list)
    for code, path, symbol in new - old:
        gained[path].append((code, symbol))
    files = {
        plan: {*(each.span.path for each in plan.changes), *plan.helpers} for plan in set(plans.values())
    }
    failed = {}
    for finding, plan in plans.items():
        own = _identity(finding)
        paths = files[plan]
        caused = [
            code
            for path in paths
            for code, symbol in gained[path]
            if code in enabled
            if not (code in _LACKS and finding.code.startswith("CL1") and (path, symbol) == own[1:])
            if not (code == "CL201" and finding.code in ("CL202", "CL203"))
        ]
        if broken & paths:
            failed[finding] = f"{min(broken & paths)} could not be analysed after the change"
        elif new[own] > old[own] - mended[own]:
            failed[finding] = "the finding is still there after the change"
        elif caused:
            failed[finding] = f"the change would bring a new finding, {min(caused)}"
    return failed


def _identity(finding: Finding) -> tuple[str, str, str]:
    return finding.code, finding.span.path, finding.symbol


def _census(findings: Iterable[Finding]) -> Counter[tuple[str, str, str]]:
    return Counter(map(_identity, set(findings)))

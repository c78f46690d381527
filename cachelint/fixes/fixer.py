"""From one finding to its fix."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from cachelint.findings import Finding
from cachelint.fixes import recheck
from cachelint.fixes.plan import Abandoned, Plan, TooMuchCode, Unsure
from cachelint.fixes.results import Fix, Refusal
from cachelint.project.files import Project
from cachelint.project.limits import collector_paused

if TYPE_CHECKING:
    from cachelint.fixes.identities import Identities
    from cachelint.fixes.source.code import Code
    from cachelint.pipeline import Outcome

_KEYS = frozenset({"CL101", "CL102", "CL103", "CL104", "CL105", "CL106", "CL110"})
_SALTS = frozenset({"CL401", "CL402", "CL403"})
_VECTORS = frozenset({"CL201", "CL202", "CL203"})
FIXABLE = _KEYS | _SALTS | _VECTORS | {"CL301"}
"""The rules that have a fix for some of their findings."""
MOST_LINES = 250_000
"""Parsed for the fixes at any one time, which bounds the memory that they take and the time of each."""


class Fixer:
    """The fixes for one analysis of one project. It writes nothing, and reads the project's overlays.

    `engine.ProjectResult.fixer` is the one for that result's findings.
    """

    def __init__(self, project: Project, outcome: "Outcome", enabled: frozenset[str]) -> None:
        self.project = project
        self.outcome = outcome
        self._enabled = enabled
        self._plans: dict[Finding, Plan | Refusal] = {}

    def fix(self, finding: Finding, *, check_again: bool = True) -> Fix | Refusal:
        """The result always compiles. `check_again` also analyses it, which costs a run of the project."""
        plan = self.plan(finding)
        if isinstance(plan, Refusal):
            return plan
        from cachelint.fixes.editing.render import render
        from cachelint.pipeline import analyse

        try:
            edits, created, contents = render(self.code, [plan])
        except (Unsure, Abandoned) as doubt:
            return Refusal(str(doubt), finding.advice)
        if check_again:
            after = analyse(recheck.with_contents(self.project, contents), jobs=1)
            if failed := recheck.failures({finding: plan}, self.outcome, after, self._enabled):
                return Refusal(failed[finding], finding.advice)
        return Fix(plan.title, edits, created, plan.unsafe, plan.notes)

    def plan(self, finding: Finding) -> Plan | Refusal:
        """The cheap part of `fix`, which tells whether there is one, its `title` and if it is `unsafe`."""
        has_the_whole_budget = self.code.lines_parsed == 0
        try:
            return self.plan_within(finding, MOST_LINES)
        except TooMuchCode as excess:
            if not has_the_whole_budget:
                return self.plan(finding)
            refusal = self._plans[replace(finding, fixable=False)] = Refusal(str(excess), finding.advice)
            return refusal

    def plan_within(self, finding: Finding, most_lines: int) -> Plan | Refusal:
        """Raises TooMuchCode once this and the earlier plans have parsed more than `most_lines`."""
        finding = replace(finding, fixable=False)
        if finding not in self._plans:
            self.code.most_lines = most_lines
            try:
                with collector_paused():
                    self._plans[finding] = self._planners.plan(finding)
            except Unsure as doubt:
                self._plans[finding] = Refusal(str(doubt), doubt.advice or finding.advice)
            except TooMuchCode:
                del self._planners, self.code
                raise
            except Exception as problem:  # Every report plans its fixes, and must not be lost to one.
                del self._planners  # Their half-made answers would hide uses from the next plan.
                self._plans[finding] = Refusal(_reason(problem), finding.advice)
            self.code.most_lines = None
        return self._plans[finding]

    @functools.cached_property
    def code(self) -> "Code":
        from cachelint.fixes.source.code import Code

        return Code(self.project)

    @functools.cached_property
    def _planners(self) -> "_Planners":
        return _Planners(self.code, self.outcome)


def _reason(problem: Exception) -> str:
    if isinstance(problem, Abandoned):
        return str(problem)
    if isinstance(problem, RecursionError):
        return "the code is nested too deeply"
    return f"internal error while planning the fix: {type(problem).__name__}: {problem}"


class _Planners:
    """One for each family of rules, made on first use. They share what they work out about the code."""

    def __init__(self, code: "Code", outcome: "Outcome") -> None:
        self._code = code
        self._outcome = outcome

    @functools.cached_property
    def _identities(self) -> "Identities":
        from cachelint.fixes.identities import Identities
        from cachelint.fixes.source.flow import Flow
        from cachelint.fixes.source.tracing import Trace

        return Identities(
            Flow(Trace(self._code, self._outcome.facts.principals.vocabulary(self._code.project.config)))
        )

    def plan(self, finding: Finding) -> Plan:
        if finding.code in _KEYS:
            return self._keys(finding)
        if finding.code in _SALTS:
            return self._salts(finding)
        if finding.code in _VECTORS:
            return self._vectors(finding)
        if finding.code == "CL301":
            from cachelint.fixes import headers

            return headers.plan(self._identities.flow, self._outcome.facts, finding)
        raise Unsure("this rule has no automatic fix")

    @functools.cached_property
    def _keys(self) -> Callable[[Finding], Plan]:
        from cachelint.fixes.keys import KeyPlanner

        return KeyPlanner(self._identities).plan

    @functools.cached_property
    def _vectors(self) -> Callable[[Finding], Plan]:
        from cachelint.fixes.vectors import VectorPlanner

        return VectorPlanner(self._identities, self._outcome.facts).plan

    @functools.cached_property
    def _salts(self) -> Callable[[Finding], Plan]:
        from cachelint.fixes.salts import SaltPlanner

        return SaltPlanner(self._identities, self._outcome.facts).plan

"""A cache's line in the inventory, with its finding if it has one."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from cachelint.checks import judge
from cachelint.checks.judge import Safe, Unknown
from cachelint.findings import Basis, Finding, InventoryEntry, Span, inputs_named_in


class Verdict(NamedTuple):
    entry: InventoryEntry
    finding: Finding | None = None


class Place(NamedTuple):
    category: Literal["cache", "llm-cache", "http-cache"]
    store: str
    span: Span
    symbol: str
    key: str
    scopes: Iterable[str | None] = ()

    def judged(self, verdict: Safe | Unknown) -> Verdict:
        return Verdict(self._entry(*judge.outcome(verdict)))

    def passes(self, basis: Basis, reason: str) -> Verdict:
        return self.judged(Safe(basis, reason))

    def is_unresolved(self, reason: str) -> Verdict:
        return self.judged(Unknown(reason, f"name the principal here, or {judge.REVIEW}"))

    def fails(self, finding: Finding) -> Verdict:
        return Verdict(self._entry("fail", finding.message, None, (finding.code,)), finding)

    def _entry(
        self,
        verdict: Literal["pass", "fail", "unresolved"],
        reason: str,
        basis: Basis | None,
        codes: tuple[str, ...] = (),
    ) -> InventoryEntry:
        scopes = tuple(dict.fromkeys(str(scope) for scope in self.scopes if scope))
        inputs = inputs_named_in(self.key)
        return InventoryEntry(
            self.category,
            self.store,
            self.span,
            self.symbol,
            self.key,
            scopes,
            verdict,
            reason,
            codes,
            basis,
            inputs,
        )

"""A cache's line in the inventory, with its finding if it has one."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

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

    def passes(self, reason: str) -> Verdict:
        return Verdict(self._entry("pass", reason))

    def is_unresolved(self, reason: str) -> Verdict:
        return Verdict(self._entry("unresolved", reason))

    def fails(self, finding: Finding) -> Verdict:
        return Verdict(self._entry("fail", finding.message, (finding.code,)), finding)

    def _entry(
        self, verdict: Literal["pass", "fail", "unresolved"], reason: str, codes: tuple[str, ...] = ()
    ) -> InventoryEntry:
        scopes = tuple(dict.fromkeys(str(scope) for scope in self.scopes if scope))
        basis: Basis | None = None if verdict != "pass" else "scoped" if scopes else "configured"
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
            inputs_named_in(self.key),
        )

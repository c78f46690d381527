"""The report for scripts. Fields may be added, never changed or removed."""

import json
from typing import Any

from cachelint import catalog
from cachelint.report.view import Item, Report


def render(report: Report) -> str:
    document = {
        "findings": [_finding(item) for item in report.items],
        "errors": [error._asdict() for error in report.errors],
        "skipped": [error._asdict() for error in report.skipped],
        "files_checked": report.files_checked,
        "unresolved": report.unresolved,
        "unplanned_fixes": report.unplanned,
        "suppressed": report.suppressed,
        "baselined": report.baselined,
        "stale_baseline": [
            {"code": entry.code, "path": entry.path, "symbol": entry.symbol, "count": count}
            for entry, count in report.stale.items()
        ],
    }
    return json.dumps(document, indent=2) + "\n"


def _finding(item: Item) -> dict[str, Any]:
    finding, rule = item.finding, catalog.rule(item.finding.code)
    return {
        "code": finding.code,
        "name": rule.name,
        "severity": finding.severity,
        "confidence": finding.confidence,
        "cwe": rule.cwe,
        "message": finding.message,
        "advice": finding.advice,
        **finding.span._asdict(),
        "symbol": finding.symbol,
        "related": [{**each.span._asdict(), "label": each.label} for each in finding.related],
        "fixable": finding.fixable,
        "fingerprint": item.fingerprint,
    }

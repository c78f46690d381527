"""The number of findings of each rule, in place of the findings."""

import json
from collections import Counter
from typing import NamedTuple

from cachelint import catalog
from cachelint.report.terminal import paint
from cachelint.report.text import summary
from cachelint.report.view import Report


class _Row(NamedTuple):
    code: str
    name: str
    findings: int
    fixable: int


def as_text(report: Report, colour: bool = False) -> str:
    rows = _rows(report)
    digits = max((len(str(row.findings)) for row in rows), default=0)
    lines = [
        f"{row.findings:>{digits}}  {paint(row.code, 'bold', colour)}  {row.name}"
        + (f" ({row.fixable} fixable)" if row.fixable else "")
        for row in rows
    ]
    return "\n".join([*lines, summary(report, colour), ""])


def as_json(report: Report) -> str:
    return json.dumps([row._asdict() for row in _rows(report)], indent=2) + "\n"


def _rows(report: Report) -> list[_Row]:
    found = Counter(item.finding.code for item in report.items)
    fixable = Counter(item.finding.code for item in report.items if item.finding.fixable)
    rows = (_Row(code, catalog.rule(code).name, number, fixable[code]) for code, number in found.items())
    return sorted(rows, key=lambda row: (-row.findings, row.code))

"""The inventory as a table, JSON or CSV. Fields may be added, never changed or removed."""

import csv
import io
import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from cachelint.findings import Use
from cachelint.inventory import short_key
from cachelint.report.inventory import Inventory, Row
from cachelint.report.terminal import escape, paint, width
from cachelint.report.text import count

_COLUMNS = (
    "verdict",
    "category",
    "store",
    "key",
    "scopes",
    "reason",
    "codes",
    "hidden",
    "path",
    "line",
    "symbol",
    "id",
    "basis",
)
_STYLES = {"pass": "green", "fail": "red", "unresolved": "yellow"}
_WIDEST_CELL = 44
_WIDTH = 110
# A spreadsheet set to another list separator starts a cell after a semicolon, and may ignore the quotes.
_FORMULA_START = re.compile("(?:^|(?<=[;,]))(?=[\\s\"']*[-=+@\uff0d\uff1d\uff0b\uff20])")


def as_json(inventory: Inventory) -> str:
    document = {
        "entries": [_fields(row) for row in inventory.rows],
        "inferred": [asdict(each) for each in inventory.inferred],
        "errors": [error._asdict() for error in inventory.errors],
        "skipped": [error._asdict() for error in inventory.skipped],
        "files_checked": inventory.files_checked,
    }
    return json.dumps(document, indent=2) + "\n"


def as_csv(inventory: Inventory) -> str:
    """A file that could not be analysed gets a row too, as stderr does not travel with a spreadsheet."""
    records = [_fields(row) for row in inventory.rows]
    records += [
        {"verdict": "unresolved", "category": "file", "reason": message, "path": path}
        for path, message in inventory.errors
    ]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    writer.writerows([_cell(record.get(column)) for column in _COLUMNS] for record in records)
    return text.getvalue()


def as_table(inventory: Inventory, colour: bool = False) -> str:
    blocks = ["\n".join(_table(inventory, colour))] if inventory.rows else []
    blocks.append(summary(inventory))
    for inferred in inventory.inferred:
        where = f" for {escape(inferred.root)}" if inferred.root != "." else ""
        if inferred.principals:
            signs = (
                f"  {each.word} is a {each.kind}: {'; '.join(each.evidence)}" for each in inferred.principals
            )
            blocks.append("\n".join([f"Learned from the code{where}:", *map(escape, signs)]))
        if inferred.configuration:
            heading = f"# Inferred{where}. To pin it, paste this into the configuration:"
            settings = map(escape, inferred.configuration.split("\n"))
            blocks.append("\n".join([paint(heading, "dim", colour), *settings]))
        elif inventory.files_checked:
            blocks.append(f"No tenants were inferred{where}. If there are any, name them in `tenant-words`.")
    return "\n\n".join(blocks) + "\n"


def summary(inventory: Inventory) -> str:
    verdicts = Counter[str](row.entry.verdict for row in inventory.rows)
    found = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in _STYLES)
    text = f"{count(len(inventory.rows), 'entry', 'entries')} in {count(inventory.files_checked, 'file')}"
    text += f": {found}" if inventory.rows else ""
    if inventory.errors:
        text += f"; {count(len({error.path for error in inventory.errors}), 'path')} could not be analysed"
    if inventory.skipped:
        text += f"; skipped {count(len(inventory.skipped), 'unparsable file')} with no cache code"
    return f"{text}."


def explanation(row: Row) -> str:
    """The reason, after the basis of a pass or the rules that it fails, and why `check` is quiet of them."""
    codes = ", ".join(row.entry.codes) + (f" ({row.hidden})" if row.hidden else "")
    label = codes or (row.entry.basis if row.entry.basis != "reviewed" else "")
    return f"{label}: {row.entry.reason}" if label else row.entry.reason


def _fields(row: Row) -> dict[str, Any]:
    entry = row.entry
    fields = {name: value for name, value in vars(entry).items() if name not in ("span", "inputs", "uses")}
    inputs = [each.name for each in entry.inputs]
    return {
        **fields,
        "hidden": row.hidden,
        **entry.span._asdict(),
        "inputs": inputs,
        "uses": list(map(_use, entry.uses)),
    }


def _use(use: Use) -> dict[str, Any]:
    inputs = [each.name for each in use.inputs]
    return {
        "action": use.action,
        "key": use.key,
        "inputs": inputs,
        "symbol": use.symbol,
        **use.span._asdict(),
    }


def _cell(value: object) -> str:
    text = " ".join(value) if isinstance(value, tuple) else "" if value is None else str(value)
    return _FORMULA_START.sub("'", escape(text))


def _table(inventory: Inventory, colour: bool) -> Iterator[str]:
    """One line an entry, with its reason beneath. A long cell pushes its neighbours along."""
    heading = ["Verdict", "Place", "Kind", "Store", "Scopes", "Id", "Key"]
    body = [
        [
            escape(text)
            for text in (
                entry.verdict,
                f"{entry.span.path}:{entry.span.line}",
                entry.category,
                entry.store,
                ", ".join(entry.scopes) or "-",
                entry.id,
                short_key(entry.key),
            )
        ]
        for entry in (row.entry for row in inventory.rows)
    ]
    widths = [
        max(size for size in map(width, column) if size <= _WIDEST_CELL)
        for column in zip(heading, *body, strict=True)
    ]

    def padded(cells: list[str]) -> list[str]:
        return [cell + " " * (size - width(cell)) for cell, size in zip(cells, widths, strict=True)]

    yield paint("  ".join(padded(heading)).rstrip(), "bold", colour)
    indent = " " * (widths[0] + 2)
    for row, cells in zip(inventory.rows, body, strict=True):
        verdict, *rest = padded(cells)
        yield "  ".join([paint(verdict, _STYLES[row.entry.verdict], colour), *rest]).rstrip()
        reason = escape(explanation(row))
        for line in textwrap.wrap(
            reason, _WIDTH - len(indent), break_long_words=False, break_on_hyphens=False
        ):
            # Our own mark comes first, as CI runners obey some lines by how they start.
            yield paint(f"{indent}| {line}", "dim", colour)

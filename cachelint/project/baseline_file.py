"""The baseline's stored form, version 1."""

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from cachelint.project.documents import read_document, write_document
from cachelint.project.errors import ProjectError

VERSION = 1
_MAX_BYTES = 64_000_000
_TEXT_FIELDS = ("path", "code", "symbol", "expression")


class Entry(NamedTuple):
    path: str
    code: str
    symbol: str
    expression: str
    strict: bool = False
    """Recorded under --strict, so a default run cannot tell whether it is mended."""


def read_entries(path: Path) -> Counter[Entry]:
    text = read_document(path, _MAX_BYTES)
    if not text.strip():
        return Counter()
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "it holds merge conflict markers" if "\n<<<<<<<" in text else error
        raise ProjectError(f"{path}: the baseline is not valid JSON: {cause}") from None
    if not isinstance(document, dict) or "version" not in document:
        raise ProjectError(f"{path}: not a cachelint baseline, as it has no `version`")
    if document["version"] != VERSION:
        raise ProjectError(
            f"{path}: baseline version {document['version']!r} is unknown; this cachelint reads {VERSION}"
        )
    if not isinstance(document.get("entries"), list):
        raise ProjectError(f"{path}: not a cachelint baseline, as it has no list of `entries`")
    entries: Counter[Entry] = Counter()
    for number, item in enumerate(document["entries"], 1):
        if fault := _fault(item):
            raise ProjectError(f"{path}: entry {number} {fault}")
        entry = Entry(
            item["path"], item["code"], item["symbol"], item["expression"], item.get("strict", False)
        )
        entries[entry] += item["count"]
    return entries


def write_entries(path: Path, entries: Counter[Entry]) -> None:
    items = [
        {
            **dict(zip(_TEXT_FIELDS, entry, strict=False)),
            "count": count,
            **({"strict": True} if entry.strict else {}),
        }
        for entry, count in sorted(entries.items())
    ]
    write_document(path, json.dumps({"version": VERSION, "entries": items}, indent=2) + "\n")


def _fault(item: object) -> str | None:
    if not isinstance(item, dict):
        return "is not an object"
    for name in _TEXT_FIELDS:
        if not isinstance(item.get(name), str):
            return f"needs a string `{name}`"
    if type(item.get("count")) is not int or item["count"] < 1:
        return "needs a `count` that is an integer of 1 or more"
    if not isinstance(item.get("strict", False), bool):
        return "needs true or false for `strict`"
    return None

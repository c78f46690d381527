"""The lock's stored form, version 1."""

import itertools
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from cachelint.findings import Input
from cachelint.inventory import ID_ALPHABET
from cachelint.lock.model import Entry, Lock, Note, Site
from cachelint.project.documents import read_document, write_document
from cachelint.project.errors import ProjectError

VERSION = 1
_MAX_BYTES = 64_000_000
_HEAD = f"""\
# What each cache key, filter and salt is made of. `cachelint lock` writes this file; commit it.
# The one-character comments keep the additions of two branches apart, so that they merge.
version = {VERSION}
"""
_CONFLICT = re.compile(r"^(?:<{7}|>{7}|\|{7})(?: |\r?$)|^={7}\r?$", re.MULTILINE)
_ID = re.compile(f"[{ID_ALPHABET}]+")
_TYPE_NAMES = {str: "a string", bool: "true or false", list: "an array", dict: "a table"}


class _Damage(Exception):
    pass


def read_lock(path: Path) -> Lock:
    text = read_document(path, _MAX_BYTES)
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise ProjectError(
            f"{path}: line {line} is a merge conflict marker. Keep both sides' entries, or one side "
            "where both changed the same entry, and then run `cachelint lock`"
        )
    try:
        document = tomllib.loads(text)
        version = document.get("version")
        if type(version) is int and version > VERSION:
            raise ProjectError(
                f"{path}: lock version {version} is newer than this cachelint reads ({VERSION}); upgrade it"
            )
        if type(version) is not int or version != VERSION:
            raise _Damage(f"it has no `version = {VERSION}`")
        entries = _fields(document, "the file", version=int, entry={})["entry"]
        return {name: _read_entry(name, table) for name, table in entries.items()}
    except (tomllib.TOMLDecodeError, RecursionError, _Damage) as error:
        raise ProjectError(f"{path}: the lock is damaged: {error}. Restore it from version control") from None


def write_lock(path: Path, lock: Lock) -> None:
    blocks = [_HEAD]
    for letter in ID_ALPHABET:
        blocks.append(f"# {letter}\n")
        blocks += (
            "\n".join(["", *_lines(name, lock[name]), "", ""]) for name in sorted(lock) if name[0] == letter
        )
    write_document(path, "".join(blocks))


def _lines(name: str, entry: Entry) -> Iterator[str]:
    """The first and last lines differ between any two entries, so git never splices two into one."""
    yield f"[entry.{name}]"
    yield from _pairs(kind=entry.category, store=entry.store, verdict=entry.verdict)
    yield from _pairs(review=entry.review, accepted=entry.accepted)
    for (path, symbol, key, inputs, parameters), sites in itertools.groupby(
        entry.sites, lambda site: site[:5]
    ):
        calls: dict[str, list[str]] = {}
        for site in sites:
            calls.setdefault(site.action, []).append(site.call)
        yield f"[[entry.{name}.use]]"
        yield f"key = {_toml(key)}"
        yield f"inputs = {_toml([each.name if each == Input(each.name) else each for each in inputs])}"
        yield from _pairs(calls=calls, parameters=parameters, at=[path, symbol])


def _pairs(**values: object) -> list[str]:
    return [f"{name} = {_toml(value)}" for name, value in values.items() if value]


def _toml(value: object) -> str:
    if isinstance(value, Input | Note):
        defaults = value._field_defaults
        value = {name: each for name, each in value._asdict().items() if each != defaults.get(name)}
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{name} = {_toml(each)}' for name, each in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    # TOML's strings are JSON's, but that the delete character must be escaped too.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _fields(table: object, where: str, **expected: object) -> dict[str, Any]:
    """Each keyword gives a required field's type, or an optional one's default."""
    if not isinstance(table, dict):
        raise _Damage(f"{where} is not a table")
    for name in table.keys() - expected.keys():
        raise _Damage(f"{where} has an unknown field `{name}`")
    found = {name: table.get(name, default) for name, default in expected.items()}
    for name, default in expected.items():
        kind = default if isinstance(default, type) else type(default)
        if not isinstance(found[name], kind):
            raise _Damage(f"{where} needs {_TYPE_NAMES[kind]} for `{name}`")
    return found


def _strings(values: list[object], where: str) -> tuple[str, ...]:
    if not all(isinstance(each, str) for each in values):
        raise _Damage(f"{where} has an array that should hold only strings")
    return tuple(map(str, values))


def _read_entry(name: str, table: object) -> Entry:
    where = f"entry `{name}`"
    if not _ID.fullmatch(name):
        raise _Damage(f"{where} needs an id of digits and small letters")
    found = _fields(table, where, kind=str, store="", verdict=str, review={}, accepted=[], use=list)
    sites = (site for use in found["use"] for site in _read_sites(use, f"a use of {where}"))
    return Entry(
        found["kind"],
        found["store"],
        found["verdict"],
        tuple(sorted(sites)),
        _read_note(found["review"], f"the review of {where}") if found["review"] else None,
        tuple(_read_note(each, f"an acceptance of {where}") for each in found["accepted"]),
    )


def _read_note(table: object, where: str) -> Note:
    found = _fields(table, where, reason=str, by="", date="", lost=[], lapsed=False)
    return Note(**{**found, "lost": _strings(found["lost"], where)})


def _read_sites(table: object, where: str) -> Iterator[Site]:
    found = _fields(table, where, key=str, inputs=list, calls=dict, parameters=[], at=list)
    if len(found["at"]) != 2:
        raise _Damage(f"{where} needs a file and a function for `at`")
    path, symbol = _strings(found["at"], where)
    inputs = tuple(sorted(_read_input(each, f"an input of {where}") for each in found["inputs"]))
    parameters = _strings(found["parameters"], where)
    for action, calls in _fields(found["calls"], f"`calls` in {where}", read=[], write=[], delete=[]).items():
        for call in _strings(calls, where):
            yield Site(path, symbol, found["key"], inputs, parameters, action, call)


def _read_input(value: object, where: str) -> Input:
    if isinstance(value, str):
        return Input(value)
    found = _fields(value, where, name=str, **Input._field_defaults)
    for name in ("origin", "held"):
        if found[name] not in get_args(Input.__annotations__[name]):
            raise _Damage(f"{where} has an unknown `{name}`, {found[name]!r}")
    return Input(**found)

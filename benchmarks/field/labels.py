"""A label set: one folder of tab-separated tables, any of which may be absent. See docs/precision.md."""

import csv
import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent / "labels"


class Place(NamedTuple):
    path: str
    line: int


class Edit(NamedTuple):
    place: Place
    column: int
    length: int
    insert: str


@dataclass
class Seed:
    """The edits that take the scope out of one key, filter or salt."""

    id: str
    codes: list[str]
    edits: list[Edit] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    """Where it is edited, and where the entry is read."""

    @property
    def paths(self) -> set[str]:
        return {place.path for place in self.places}


@dataclass
class Project:
    """One repository at one commit, with all that is labelled there."""

    repo: str
    commit: str
    accepted: int | None = None
    """How many findings were true or accurate. None if only some safe sites were read."""
    seeds: dict[str, Seed] = field(default_factory=dict)
    false_alarms: list[tuple[str, Place]] = field(default_factory=list)
    safe_sites: list[Place] = field(default_factory=list)


class PublishedFix(NamedTuple):
    repo: str
    parent: str
    commit: str
    place: Place
    codes: list[str]


def read_projects(folder: Path) -> list[Project]:
    projects = {
        (row["repo"], row["commit"]): Project(row["repo"], row["commit"], int(row["accepted"]))
        for row in _rows(folder / "projects.tsv")
    }
    seeds, alarms = (_by_repo(folder / name, projects) for name in ("seeds.tsv", "alarms.tsv"))
    for project in projects.values():
        project.false_alarms = [(row["code"], _place(row)) for row in alarms[project.repo]]
        for row in seeds[project.repo]:
            seed = project.seeds.setdefault(row["id"], Seed(row["id"], row["codes"].split(",")))
            path, line = row["site"].rsplit(":", 1)
            seed.places += [_place(row), Place(path, int(line))]
            seed.edits.append(
                Edit(_place(row), int(row["column"]), int(row["length"]), json.loads(row["insert"]))
            )
    for row in _rows(folder / "safe_sites.tsv"):
        key = row["repo"], row["commit"]
        projects.setdefault(key, Project(*key)).safe_sites.append(_place(row))
    return list(projects.values())


def read_fixes(folder: Path) -> list[PublishedFix]:
    return [
        PublishedFix(
            row["repo"],
            row["parent_commit"],
            row["fix_commit"],
            Place(row["path"], int(row["line_in_parent"])),
            row["codes"].split(","),
        )
        for row in _rows(folder / "fixes.tsv")
    ]


def _rows(table: Path) -> list[dict[str, str]]:
    if not table.exists():
        return []
    with table.open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def _by_repo(table: Path, projects: dict[tuple[str, str], Project]) -> dict[str, list[dict[str, str]]]:
    rows = defaultdict(list)
    for row in _rows(table):
        rows[row["repo"]].append(row)
    if unpinned := rows.keys() - {repo for repo, _ in projects}:
        raise SystemExit(f"{table} names {min(unpinned)}, which projects.tsv does not pin")
    return rows


def _place(row: dict[str, str]) -> Place:
    return Place(row["path"], int(row["line"]))

"""Runs one version of cachelint on one labelled project, and says what became of each label."""

import json
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from checkouts import Checkout, Clones
from labels import Place, Project, PublishedFix, Seed

Json = dict[str, Any]

LOCK_RULES = "CL6"
# How many lines from its label a finding or an inventory entry may stand.
NEAR_ALARM, NEAR_SEED, NEAR_FIX = 5, 10, 25


class Observation(NamedTuple):
    measure: str
    subject: str
    outcome: str
    count: int = 1


class NoReportError(Exception):
    pass


@dataclass(frozen=True)
class Trial:
    program: Path
    clones: Clones
    family: str
    """The prefix of the rules whose seeds, fixes and findings count."""
    with_lock: bool
    with_fix: bool

    def observe(self, label: Project | PublishedFix) -> list[Observation]:
        """A run that gives no report counts as missing every fault."""
        try:
            if isinstance(label, PublishedFix):
                return [Observation("published fix", _name(label.place), self._published_fix(label))]
            with self._checkout(label.repo, label.commit) as checkout:
                return list(self._project(label, checkout))
        except NoReportError as error:
            missed = (
                [Observation("published fix", _name(label.place), "missed")]
                if isinstance(label, PublishedFix)
                else [Observation("seed", seed.id, "unlisted") for seed in self._seeds(label)]
            )
            return [Observation("run", str(error), "no report"), *missed]

    def _project(self, project: Project, checkout: Checkout) -> Iterator[Observation]:
        published = self._findings(checkout)
        errors = [each for each in published if each["severity"] == "error"]
        for site in project.safe_sites:
            alarmed = any(_is_near(each, site, NEAR_ALARM) for each in errors)
            yield Observation("safe site", _name(site), "false alarm" if alarmed else "quiet")
        if project.accepted is None:
            return
        yield from self._precision(project, published)
        entries = self._entries(checkout)
        for verdict, count in Counter(each["verdict"] for each in entries).items():
            yield Observation("entry", verdict, verdict, count)
        batches = _batches(self._seeds(project))
        for batch in batches:
            yield from self._recall(checkout, batch, published, entries)
        if self.with_lock and batches:
            yield from self._lock(checkout, batches)

    def _precision(self, project: Project, published: list[Json]) -> Iterator[Observation]:
        others = 0
        for finding in (each for each in published if each["code"].startswith(self.family)):
            is_false = any(
                finding["code"] == code and _is_near(finding, place, NEAR_ALARM)
                for code, place in project.false_alarms
            )
            others += not is_false
            subject = f"{finding['path']}:{finding['line']}:{finding['column']} {finding['code']}"
            yield Observation("finding", subject, "false alarm" if is_false else "reported")
        if (unread := others - (project.accepted or 0)) > 0:
            yield Observation("unread", "findings", "beyond the accepted number", unread)

    def _recall(
        self, checkout: Checkout, batch: list[Seed], published: list[Json], entries: list[Json]
    ) -> Iterator[Observation]:
        checkout.reset(edit for seed in batch for edit in seed.edits)
        findings = self._findings(checkout)
        reported = [seed for seed in batch if _is_reported(seed, findings, published)]
        listed = self._entries(checkout) if len(reported) < len(batch) else []
        for seed in batch:
            outcome = "reported" if seed in reported else _verdict(seed, listed, entries)
            yield Observation("seed", seed.id, outcome)
        if self.with_fix and reported:
            left = self._findings(checkout, "--fix", "--unsafe-fixes")
            for seed in reported:
                outcome = "left" if _is_reported(seed, left, published) else "cleared"
                yield Observation("fix", seed.id, outcome)

    def _lock(self, checkout: Checkout, batches: list[list[Seed]]) -> Iterator[Observation]:
        checkout.reset()
        self._run(checkout, "lock")
        checkout.keep()
        locked = self._findings(checkout)
        if noise := sum(each["code"].startswith(LOCK_RULES) for each in locked):
            yield Observation("lock noise", "findings", "with no change", noise)
        for batch in batches:
            checkout.reset(edit for seed in batch for edit in seed.edits)
            findings = self._findings(checkout)
            for seed in batch:
                stopped = _is_reported(seed, findings, locked, LOCK_RULES)
                yield Observation("lock", seed.id, "stopped" if stopped else "let through")

    def _published_fix(self, fix: PublishedFix) -> str:
        def findings(commit: str) -> list[Json]:
            with self._checkout(fix.repo, commit) as checkout:
                return [f for f in self._findings(checkout, fix.place.path) if f["code"] in fix.codes]

        before = findings(fix.parent)
        found = any(_is_near(place, fix.place, NEAR_FIX) for each in before for place in _places(each))
        return "seen" if found and len(findings(fix.commit)) < len(before) else "missed"

    def _seeds(self, project: Project) -> list[Seed]:
        return [seed for seed in project.seeds.values() if seed.codes[0].startswith(self.family)]

    @contextmanager
    def _checkout(self, repo: str, commit: str) -> Iterator[Checkout]:
        with tempfile.TemporaryDirectory() as scratch:
            yield Checkout(Path(scratch, "service"), self.clones.files(repo, commit))

    def _findings(self, checkout: Checkout, *arguments: str) -> list[Json]:
        return self._report(checkout, "findings", "check", *arguments)

    def _entries(self, checkout: Checkout) -> list[Json]:
        return self._report(checkout, "entries", "inventory")

    def _report(self, checkout: Checkout, field: str, *arguments: str) -> list[Json]:
        run = self._run(checkout, *arguments, "--format=json")
        if not run.stdout:
            raise NoReportError(f"{arguments[0]}: {' '.join(run.stderr.split())[-200:]}")
        return list(json.loads(run.stdout)[field])

    def _run(self, checkout: Checkout, *arguments: str) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"CACHELINT_CACHE_DIR": str(checkout.root.with_name("cache"))}
        return subprocess.run(
            [self.program, *arguments], cwd=checkout.root, env=environment, capture_output=True, text=True
        )


def _batches(seeds: Iterable[Seed]) -> list[list[Seed]]:
    """Seeds with no file in common share a run, as a new finding in a file then has one cause."""
    batches: list[list[Seed]] = []
    for seed in seeds:
        for batch in batches:
            if not any(seed.paths & other.paths for other in batch):
                batch.append(seed)
                break
        else:
            batches.append([seed])
    return batches


def _is_reported(seed: Seed, findings: list[Json], before: list[Json], *other_families: str) -> bool:
    families = (*(code[:3] for code in seed.codes), *other_families)
    known = {(each["code"], each["path"], each["symbol"]) for each in before}
    return any(
        place["path"] in seed.paths
        for each in findings
        if each["code"].startswith(families) and (each["code"], each["path"], each["symbol"]) not in known
        for place in _places(each)
    )


def _verdict(seed: Seed, entries: list[Json], before: list[Json]) -> str:
    """What the inventory says of a missed seed: by the entries that it changed, or else by the nearest."""

    def state(entry: Json) -> tuple[object, ...]:
        return entry["path"], entry["line"], entry["key"], entry["verdict"]

    def distance(entry: Json) -> int:
        return min(abs(int(entry["line"]) - line) for path, line in seed.places if path == entry["path"])

    known = set(map(state, before))
    in_files = sorted((each for each in entries if each["path"] in seed.paths), key=distance)
    nearest = [each for each in in_files[:1] if distance(each) <= NEAR_SEED]
    concerned = [each for each in in_files if state(each) not in known] or nearest
    if not concerned:
        return "unlisted"
    return "called a pass" if all(each["verdict"] == "pass" for each in concerned) else "unresolved"


def _places(finding: Json) -> list[Json]:
    return [finding, *finding["related"]]


def _is_near(found: Json, place: Place, lines: int) -> bool:
    return bool(found["path"] == place.path and abs(found["line"] - place.line) <= lines)


def _name(place: Place) -> str:
    return f"{place.path}:{place.line}"

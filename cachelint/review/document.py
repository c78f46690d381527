"""All that a review says, ready for either format."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from cachelint import __version__
from cachelint.engine import ProjectResult, Result
from cachelint.findings import Finding, Related, Span
from cachelint.lock.rules import UNREVIEWED
from cachelint.lock.update import updated
from cachelint.probe import Result as Probe
from cachelint.project import git
from cachelint.project.config import config_file
from cachelint.project.documents import read_bytes, read_document
from cachelint.project.errors import ProjectError
from cachelint.project.masking import MaskedSources
from cachelint.project.roots import LOCK_FILE
from cachelint.project.sources import is_deleted
from cachelint.project.suppressions import Suppressions
from cachelint.report.inventory import Hidden, Inventory, all_findings, build_inventory
from cachelint.report.text import count
from cachelint.report.view import Item, build_report, relative
from cachelint.review.judge import Answer, Exhibit, judge
from cachelint.review.points import POINTS

_LARGEST_PROBE_RESULT = 20_000_000
_SETTINGS_THAT_NARROW = ("exclude", "scoped_clients", "key_builders", "key_builder")


@dataclass(frozen=True)
class Review:
    title: str
    made: str
    subject: tuple[tuple[str, str], ...]
    """The commit, the configuration and the lock, each after its label."""
    answers: tuple[Answer, ...]
    exhibits: tuple[Exhibit, ...]
    inventory: Inventory
    probes: tuple[Probe, ...]
    basis: tuple[tuple[str, str], ...]
    """What was read, and the settings that shaped the answers, each after its label."""

    @property
    def outside_the_points(self) -> list[Exhibit]:
        placed = {each.number for answer in self.answers for each in answer.exhibits}
        return [each for each in self.exhibits if each.number not in placed]


def read_probe(path: Path) -> Probe:
    try:
        return Probe.from_json(read_document(path, _LARGEST_PROBE_RESULT))
    except ValueError as error:
        raise ProjectError(f"{path}: {error}; make one with `cachelint probe --format json`") from None


def build_review(result: Result, probes: Sequence[Probe], base: Path) -> Review:
    """`result` is of a run with every rule on. Paths in the review are relative to `base`."""
    inventory = build_inventory(result, base)
    found = [each for part in result.projects for each in _findings(part, base)]
    found.sort(key=lambda each: (each[0].finding.code, each[0].finding.span))
    exhibits = tuple(Exhibit(number, *each) for number, each in enumerate(found, 1))
    return Review(
        title=", ".join(dict.fromkeys(part.project.root.name for part in result.projects)),
        made=f"cachelint {__version__}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        subject=tuple(each for part in result.projects for each in _subject(part, _of(part, result), base)),
        answers=tuple(judge(point, exhibits, inventory, probes) for point in POINTS),
        exhibits=exhibits,
        inventory=inventory,
        probes=tuple(probes),
        basis=tuple(dict.fromkeys(_basis(result, inventory, base))),
    )


def flow(finding: Finding) -> list[Related]:
    """Where the finding is, and then the path of the data."""
    labels: dict[Span, list[str]] = {finding.span: ["the finding is here"]}
    for span, label in finding.related:
        labels.setdefault(span, []).append(label)
    return [Related(span, "; ".join(texts)) for span, texts in labels.items()]


def _findings(part: ProjectResult, base: Path) -> Iterator[tuple[Item, Hidden | None, str]]:
    rules = tuple(code for point in POINTS for code in point.rules)
    shown = {
        finding: hidden
        for finding, hidden in all_findings(part).items()
        if (hidden != "opt-in" or finding.code.startswith(rules)) and finding.code != UNREVIEWED
    }
    # In the order that the report will give them.
    ordered = sorted(shown, key=lambda each: (relative(part.project.root / each.span.path, base), each.span))
    report = build_report(Result((replace(part, findings=tuple(ordered)),)), base)
    comments, masked = Suppressions(part.sources), MaskedSources(part.sources, part.outcome.findings)
    for finding, item in zip(ordered, report.items, strict=True):
        hiding = [each.span for each in comments.in_files([finding.span.path]) if each.hides(finding)]
        yield item, shown[finding], masked.lines(hiding[0])[0][hiding[0].column - 1 :] if hiding else ""


def _of(part: ProjectResult, result: Result) -> str:
    return f" ({os.path.basename(part.project.root)})" if len(result.projects) > 1 else ""


def _subject(part: ProjectResult, of: str, base: Path) -> Iterator[tuple[str, str]]:
    project, settings = part.project, config_file(part.project.root)
    if commit := git.commit(project.root):
        read = {*project.python_files, *project.deployment_files, *project.context_files, LOCK_FILE}
        read.update([settings.name] if settings else [])
        changed = sum(
            path in read or is_deleted(project.root / path) for path in git.changed_files(project.root)
        )
        yield (
            f"Commit{of}",
            f"`{commit}`" + f", with uncommitted changes to {count(changed, 'file')}" * bool(changed),
        )
    else:
        yield f"Commit{of}", "None: the source is not in a git repository with a commit."
    profile = "strict" if project.config.strict else "default"
    if settings:
        digest = hashlib.sha256(read_bytes(settings)).hexdigest()[:12]
        yield f"Configuration{of}", f"`{relative(settings, base)}` (SHA-256 `{digest}`), {profile} profile"
    else:
        yield f"Configuration{of}", f"No file; {profile} profile"
    if part.lock is None:
        yield f"Lock{of}", "None, so nothing stops a change from taking an input out of a key."
    else:
        is_current = not part.comparison.losses and updated(part.comparison, lambda _: True) == part.lock
        yield (
            f"Lock{of}",
            f"`{relative(project.root / LOCK_FILE, base)}`, {'up to date' if is_current else 'out of date'}",
        )


def _basis(result: Result, inventory: Inventory, base: Path) -> Iterator[tuple[str, str]]:
    paths = [
        relative(part.project.root / path, base) for part in result.projects for path in part.scope.paths
    ]
    read = count(inventory.files_checked, "file")
    named = (f"`{base.name}/`" if path == "." else f"`{path}`" for path in sorted(paths))
    yield "Read", f"{read} in {', '.join(named)}" if paths else read
    for part in result.projects:
        config = part.project.config
        of = _of(part, result)
        if config.strict:
            yield f"Policy{of}", "Strict: tenant and user are required in every key that holds request data."
        else:
            required = f" Always required: {', '.join(config.required_scopes)}." * bool(
                config.required_scopes
            )
            default = "A key must hold each identity that its value depends on; `--strict` requires them all."
            yield f"Policy{of}", default + required
        if config.tenancy == "single":
            yield f"Tenancy{of}", "Declared single, so the rules about tenants are off."
        elif word := part.outcome.facts.tenant_word:
            yield f"Tenancy{of}", f"A tenant is called `{word}`."
        elif config.tenancy == "auto":
            yield f"Tenancy{of}", "The source shows no sign of tenants. If there are any, set `tenant-words`."
        for name in _SETTINGS_THAT_NARROW:
            if values := getattr(config, name):
                listed = ", ".join(f"`{each}`" for each in ([values] if isinstance(values, str) else values))
                yield f"{'Excluded' if name == 'exclude' else 'Trusted to scope keys'}{of}", listed
    for path, message in inventory.skipped:
        yield "Skipped", f"`{path}` has no cache code, and could not be parsed: {message}"
    for path, message in (*inventory.errors, *inventory.passed_over):
        yield "Not analysed", f"`{path}`: {message}"

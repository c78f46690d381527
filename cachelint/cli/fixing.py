"""`cachelint check --fix` and `--diff`."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from cachelint import engine
from cachelint.cli.common import tell, write_to_stdout
from cachelint.fixes.editing.disk import undo_unfinished, write_all
from cachelint.fixes.fixer import FIXABLE
from cachelint.project.masking import MaskedSources
from cachelint.repair import Repair
from cachelint.report import diff
from cachelint.report.terminal import escape
from cachelint.report.text import count
from cachelint.report.view import relative


def recover(result: engine.Result) -> bool:
    """Undoes what a killed run left half made, after which the result is out of date."""
    undone = [part.project.root for part in result.projects if undo_unfinished(part.project.root)]
    for root in undone:
        tell("note", f"cleared up after a fix in {relative(root, Path.cwd()) or '.'} that was cut short.")
    return bool(undone)


def apply(repair: Repair) -> engine.Result:
    """Writes the files, and returns what is left to report."""
    write_all((part.project.root for part in repair.after.projects), repair.contents, repair.originals)
    _tell_outcome(repair, "fixed")
    parts = [
        replace(part, findings=tuple(replace(each, fixable=False) for each in part.findings))
        for part in repair.after.projects
    ]
    return replace(repair.after, projects=tuple(parts))


def show(repair: Repair) -> None:
    for path, new in sorted(repair.contents.items()):
        patch = diff.render(relative(path, Path.cwd()), repair.originals[path], new)
        if sys.stdout.isatty():
            lines = patch.decode(errors="backslashreplace").replace("\r\n", "\n").expandtabs(4).split("\n")
            click.echo("\n".join(map(escape, lines)), nl=False)
        else:
            write_to_stdout(patch)
    _tell_outcome(repair, "would fix")


def _tell_outcome(repair: Repair, verb: str) -> None:
    for part in repair.after.projects:
        _tell_refusals(repair, part)
    changed = [path for path, original in repair.originals.items() if original is not None]
    tell(verb, f"{count(repair.fixed, 'finding')} in {count(len(changed), 'file')}" if changed else "nothing")
    for path in sorted(repair.originals.keys() - changed):
        tell("note", f"{relative(path, Path.cwd())} is new: add it to git, as the fixed code imports it.")
    for note in repair.notes:
        tell("note", note)


def _tell_refusals(repair: Repair, part: engine.ProjectResult) -> None:
    masked = MaskedSources(part.sources, part.outcome.findings)
    for finding in (each for each in part.findings if each.code in FIXABLE):
        if refusal := repair.refusal(part, finding):
            text = f"{refusal.reason}. By hand: {refusal.advice}"
        else:
            text = f"needs --unsafe-fixes. {getattr(part.fixer.plan(finding), 'unsafe', '')}"
        path = relative(part.project.root / finding.span.path, Path.cwd())
        text = masked.finding(replace(finding, message=text)).message
        tell("not fixed", f"{path}:{finding.span.line} {finding.code}: {text}")

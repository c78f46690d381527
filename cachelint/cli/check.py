"""`cachelint check`."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cachelint.cli.common import (
    FAILED,
    FINDINGS,
    clean_exit,
    colour_option,
    tell,
    tell_problems,
    write_report,
)
from cachelint.project.limits import collector_paused

if TYPE_CHECKING:
    from cachelint.engine import ProjectResult, Result
    from cachelint.report.view import Report

_FORMATS = ("text", "concise", "json", "sarif", "github", "gitlab")
_CI_FORMATS = ("sarif", "github", "gitlab")


def _selectors(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...] | None:
    selectors = tuple(each for value in values for each in value.replace(",", " ").split())
    if option.name != "select" or selectors:
        return selectors
    if values:  # An unset shell variable must not turn every rule off.
        raise click.BadParameter("names no rule")
    return None


def _rules_option(name: str, text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(name, metavar="RULES", multiple=True, callback=_selectors, help=text)


@click.command("check")
@click.argument("paths", nargs=-1, type=click.Path(readable=False))
@click.option(
    "--format", "output_format", type=click.Choice(_FORMATS), default="text", help="The report's format."
)
@click.option("--output", "-o", type=click.Path(dir_okay=False), help="Write the report to a file.")
@click.option("--statistics", is_flag=True, help="Count the findings of each rule, and do not list them.")
@_rules_option("--select", "Run only these rules: codes, prefixes, names or ALL, separated by commas.")
@_rules_option("--extend-select", "Run these rules too.")
@_rules_option("--ignore", "Do not run these rules.")
@click.option("--strict/--no-strict", default=None, help="Enforce the full policy, whatever the evidence.")
@click.option(
    "--fix", is_flag=True, help="Rewrite the code where the fix is certain, and report what is left."
)
@click.option("--diff", is_flag=True, help="Print what --fix would change, and write nothing.")
@click.option("--unsafe-fixes", is_flag=True, help="Include fixes that can break callers or need data moved.")
@click.option(
    "--baseline", type=click.Path(dir_okay=False, path_type=Path), help="Accept the findings in this file."
)
@click.option(
    "--update-baseline", is_flag=True, help="Record the findings in the baseline; drop mended ones."
)
@click.option("--no-ignores", is_flag=True, help="Also report what is suppressed or in the baseline.")
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning"]),
    default="warning",
    show_default=True,
    help="The lowest severity that exits 1.",
)
@click.option("--exit-zero", is_flag=True, help="Exit 0 even with findings. Failures still exit 2.")
@click.option("--force-exclude", is_flag=True, help="Apply the excludes even to PATHS.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the result cache.")
@click.option(
    "--jobs", "-j", type=click.IntRange(min=1), metavar="N", help="Worker processes; by default one a core."
)
@colour_option
def command(
    paths: tuple[str, ...],
    output_format: str,
    output: str | None,
    statistics: bool,
    fix: bool,
    diff: bool,
    no_ignores: bool,
    fail_on: str,
    exit_zero: bool,
    no_cache: bool,
    colour: str,
    **choices: Any,
) -> None:
    """Find cache leaks in Python code and deployment files.

    The whole project is read for context, and findings that touch PATHS (by default, the current
    folder) are reported. Exits 0 when clean, 1 with findings, and 2 on bad usage or when a file
    that matters could not be analysed.
    """
    if no_ignores and choices["update_baseline"]:
        raise click.UsageError("--no-ignores cannot be combined with --update-baseline")
    if (fix or diff) and choices["update_baseline"]:
        raise click.UsageError("--update-baseline cannot be combined with --fix or --diff: fix first")
    if diff and (output or output_format != "text"):
        raise click.UsageError(
            "--diff prints a diff in place of the report, so it takes no --format or --output"
        )
    if statistics and (diff or output_format in _CI_FORMATS):
        raise click.UsageError("--statistics needs the text, concise or json format, and no --diff")
    # Only fixing, which analyses in rounds, makes enough garbage to be worth collecting.
    with clean_exit(), nullcontext() if fix or diff else collector_paused():
        from cachelint import engine
        from cachelint.report.progress import ProgressBar
        from cachelint.report.view import build_report

        options = engine.Options(
            use_suppressions=not no_ignores,
            use_baseline=not no_ignores,
            use_cache=not no_cache,
            fix_planning="full" if fix or diff else "quick",
            **choices,
        )
        with ProgressBar(sys.stderr) as progress:
            result = engine.check(paths or ["."], options, progress=progress)
        if output:
            refuse_to_overwrite(output, result)
        if fix or diff:
            from cachelint.cli import fixing
            from cachelint.repair import repair

            if fix and fixing.recover(result):
                result = engine.check(paths or ["."], options)
            repaired = repair(paths or ["."], options, result)
            if diff:
                fixing.show(repaired)
            else:
                result = fixing.apply(repaired)
        report = build_report(result, _base_folder(output_format), with_fixes=output_format == "sarif")
        report = replace(report, unresolved=sum(map(_count_unresolved, result.projects)))
        _tell_notes(report, result, options.update_baseline, options.force_exclude)
        if not diff:
            _write(report, output_format, statistics, output, colour)
    fails = any(item.finding.severity in ("error", fail_on) for item in report.items)
    sys.exit(FAILED if report.errors else FINDINGS if fails and not exit_zero else 0)


def refuse_to_overwrite(output: str, result: "Result") -> None:
    """`--output app.py`, with the report's name forgotten, must not cost the user a file."""
    from cachelint.project.config import OWN_FILE, PYPROJECT
    from cachelint.project.roots import LOCK_FILE, locate

    target = locate(output)
    inputs = {baseline.path for baseline in result.baselines}
    for project in (part.project for part in result.projects):
        names = (OWN_FILE, PYPROJECT, LOCK_FILE, *project.python_files, *project.deployment_files)
        inputs.update(project.root / name for name in names if name.endswith(target.name))
    if target in inputs or target.suffix == ".py":
        raise click.UsageError(f"--output would overwrite {output!r}, which cachelint reads")


def _count_unresolved(part: "ProjectResult") -> int:
    from cachelint.inventory.entries import unresolved_paths

    if part.lock is None:
        return sum(path in part.scope for path in unresolved_paths(part.project, part.outcome))
    from cachelint.lock.rules import judged_entries

    entries = judged_entries(part.comparison)
    return sum(entry.verdict == "unresolved" and entry.span.path in part.scope for entry in entries)


def _base_folder(output_format: str) -> Path:
    """CI services place findings by their path in the repository, wherever the job runs."""
    from cachelint.project.roots import repository_root

    here = Path.cwd()
    return (repository_root(here) or here) if output_format in _CI_FORMATS else here


def _write(report: "Report", output_format: str, counts_only: bool, output: str | None, colour: str) -> None:
    from importlib import import_module

    from cachelint.report import statistics, terminal, text

    to_stdout = output in (None, "-")
    render = import_module(f"cachelint.report.{output_format}").render
    if output_format in ("text", "concise"):
        coloured = terminal.use_colour(sys.stdout, colour) if to_stdout else colour == "always"
        write_report((statistics.as_text if counts_only else render)(report, coloured), output)
    else:
        write_report((statistics.as_json if counts_only else render)(report), output)
    if not to_stdout or output_format in _CI_FORMATS:
        click.echo(text.summary(report), err=True)


def _tell_notes(report: "Report", result: "Result", updated: bool, force_exclude: bool) -> None:
    from cachelint.report.text import count
    from cachelint.report.view import relative

    tell_problems(report.errors, report.warnings)
    for path, reason in report.passed_over:
        tell("warning", f"{path} was not checked: {reason}")
    if not (report.files_checked or report.errors or report.skipped or force_exclude):
        tell("warning", "no Python or deployment file was found; tests and ignored files are left out")
    if updated:
        for baseline in result.baselines:
            changes = f"{baseline.added.total()} added, {baseline.stale.total()} removed"
            tell("baseline", f"wrote {relative(baseline.path, Path.cwd())}: {changes}")
    elif report.stale:
        for entry in report.stale:
            tell("warning", f"{entry.path}: the baseline's {entry.code} in {entry.symbol} is no longer found")
        stale = count(sum(report.stale.values()), "stale entry", "stale entries")
        tell("warning", f"{stale} in the baseline; --update-baseline removes what is fixed")

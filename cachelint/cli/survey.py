"""What `inventory` and `review` share: their options, and a run with every rule on."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cachelint.cli.check import refuse_to_overwrite
from cachelint.cli.common import tell, tell_problems

if TYPE_CHECKING:
    from cachelint.engine import Result
    from cachelint.report.inventory import Inventory

_OPTIONS = (
    click.argument("paths", nargs=-1, type=click.Path(readable=False)),
    click.option("--output", "-o", type=click.Path(dir_okay=False), help="Write it to a file."),
    click.option("--strict/--no-strict", default=None, help="Judge by the full policy, as `check` does."),
    click.option(
        "--baseline",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Mark the findings in this file as baselined. They still fail.",
    ),
    click.option("--no-cache", is_flag=True, help="Neither read nor write the result cache."),
    click.option(
        "--jobs",
        "-j",
        type=click.IntRange(min=1),
        metavar="N",
        help="Worker processes; by default one a core.",
    ),
)


def survey_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def analyse(
    paths: Sequence[str],
    output: str | None,
    *,
    strict: bool | None,
    baseline: Path | None,
    no_cache: bool,
    jobs: int | None,
) -> "Result":
    """A rule that the project turns off must not make a cache look sound, so all of them run."""
    from cachelint import engine
    from cachelint.project import suppressions
    from cachelint.report.progress import ProgressBar

    options = engine.Options(
        select=("ALL",),
        ignore=(suppressions.CODE,),
        strict=strict,
        baseline=baseline,
        fix_planning="none",
        use_cache=not no_cache,
        jobs=jobs,
    )
    with ProgressBar(sys.stderr) as progress:
        result = engine.check(paths or ["."], options, progress=progress)
    tell_problems((), [warning for part in result.projects for warning in part.outcome.warnings])
    if output:
        refuse_to_overwrite(output, result)
    return result


def tell_gaps(inventory: "Inventory") -> None:
    tell_problems(inventory.errors, ())
    for path, reason in inventory.passed_over:
        tell("warning", f"{path} was not checked: {reason}")
    if not (inventory.files_checked or inventory.errors):
        tell("warning", "no Python or deployment file was found; tests and ignored files are left out")

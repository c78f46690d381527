"""`cachelint probe`."""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cachelint.probe import Result, Settings, UsageError, run
from cachelint.probe.extra import require_extra
from cachelint.probe.routes import ROUTES, SHAPES
from cachelint.report.terminal import escape, use_colour

_EXIT_CODES = {"isolated": 0, "no-cache": 0, "leak": 1, "inconclusive": 3}
_INTERRUPTED = 130

_Command = Callable[..., None]


class _Failure(click.ClickException):
    exit_code = 2


class _Progress:
    """Rounds overwrite one line on a terminal. In a log they appear every few seconds."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._last = ("", 0.0)

    def __call__(self, line: str) -> None:
        self.clear()
        step = re.fullmatch(r"(.*), round \d+ of \d+", line)
        if not step:
            click.echo(escape(line), err=True)
        elif self._live:
            click.echo(line[: shutil.get_terminal_size().columns - 1], err=True, nl=False)
        elif step[1] != self._last[0] or time.monotonic() > self._last[1] + 10:
            self._last = (step[1], time.monotonic())
            click.echo(line, err=True)

    def clear(self) -> None:
        if self._live:
            click.echo("\r\x1b[K", err=True, nl=False)


def _setting(flag: str, kind: type, metavar: str, help: str) -> Callable[[_Command], _Command]:
    default = getattr(Settings, flag.removeprefix("--").replace("-", "_"))
    return click.option(
        flag, type=kind, metavar=metavar, default=default, show_default=bool(default), help=help
    )


@click.command()
@click.argument("url")
@click.option("--model", metavar="NAME", help="Default: the first that the server lists.")
@click.option(
    "--key-env",
    multiple=True,
    metavar="NAME",
    help="Environment variable that holds an API key. Give it twice to make two keys the principals.",
)
@click.option(
    "--route", "routes", multiple=True, type=click.Choice(list(ROUTES)), help="Default: all that are offered."
)
@click.option(
    "--shape",
    "shapes",
    multiple=True,
    type=click.Choice(list(SHAPES)),
    help="Measure this shape of request in full. Default: screen them all.",
)
@click.option(
    "--template",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Probe a JSON route of your own API, which this file describes.",
)
@_setting("--margin", float, "SHARE", "The share of the owner's benefit that the other may gain unseen.")
@_setting("--prompt-tokens", int, "N", "Length of each random prefix.")
@_setting("--primes", int, "N", "Send each priming request this often, to reach several replicas.")
@_setting("--delay", float, "SECONDS", "Wait between priming and measuring.")
@click.option("--timing-only", is_flag=True, help="Decide without the server's cached-token counts.")
@click.option(
    "--preamble",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Check that this system prompt is shared, and that what follows it is not.",
)
@_setting("--flood", int, "TOKENS", "Check whether a flood this large evicts a prefix. Loads the server.")
@_setting(
    "--burst", int, "N", "Check that this many requests for one prefix are throttled. Loads the server."
)
@_setting("--max-requests", int, "N", "Request budget.")
@_setting("--max-tokens", int, "N", "Prompt token budget.")
@_setting("--max-seconds", float, "SECONDS", "Time budget.")
@_setting("--timeout", float, "SECONDS", "Limit for one request.")
@click.option("--dry-run", is_flag=True, help="Show the planned cost, and send nothing.")
@click.option(
    "--format", "form", type=click.Choice(["text", "json", "sarif"]), default="text", show_default=True
)
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write the report to this file."
)
@click.option("--require", type=click.Choice(["isolated"]), help="Exit 3 if no cache is seen.")
@click.option("--exit-zero", is_flag=True, help="Exit 0 on a leak too.")
def command(
    preamble: Path | None,
    dry_run: bool,
    form: str,
    output: Path | None,
    require: str | None,
    exit_zero: bool,
    **options: Any,
) -> None:
    """Check a live engine, gateway or API that you operate for cache leaks.

    URL is the server's root or its /v1. The principals are two API keys, or else two fresh salts.
    Exit 0: isolated, or no cache. 1: a leak. 2: bad usage. 3: inconclusive.
    """
    progress = _Progress()
    try:
        settings = Settings(preamble=_read_preamble(preamble), **options)
        if dry_run:
            require_extra()
            from cachelint.probe.plan import describe_plan

            click.echo(describe_plan(settings))
            return
        if output and not os.access(output if output.exists() else output.parent, os.W_OK):
            raise UsageError(f"cannot write {output}")
        result = run(settings, progress)
    except UsageError as error:
        raise _Failure("\n".join(map(escape, str(error).split("\n")))) from None
    except KeyboardInterrupt:
        # Click's own exit code for this is 1, which would read as a leak.
        sys.exit(_INTERRUPTED)
    finally:
        progress.clear()

    for message in result.errors:
        click.echo(f"error: {escape(message)}", err=True)
    _write(result, form, output)
    if require and result.verdict == "no-cache":
        click.echo("error: --require isolated was given, but no cache was seen", err=True)
        sys.exit(_EXIT_CODES["inconclusive"])
    sys.exit(0 if exit_zero and result.verdict == "leak" else _EXIT_CODES[result.verdict])


def _read_preamble(path: Path | None) -> str | None:
    try:
        return path.read_bytes().decode("utf-8-sig") if path else None
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read {path} as UTF-8 text: {error}") from None


def _write(result: Result, form: str, output: Path | None) -> None:
    from cachelint.probe import sarif, text

    colour = output is None and use_colour(sys.stdout)
    encoding = "utf-8" if output else sys.stdout.encoding or "ascii"
    if form == "text":
        report = text.render(result, colour=colour, ascii_only="utf" not in encoding.lower())
        report = report.encode(encoding, "backslashreplace").decode(encoding)
    else:
        report = result.to_json() if form == "json" else sarif.render(result)
    if output is None:
        click.echo(report, nl=False, color=colour)
        return
    try:
        output.write_text(report, encoding=encoding)
    except OSError as error:
        click.echo(report, nl=False)
        raise _Failure(escape(f"cannot write {output}: {error.strerror}; the report is on stdout")) from None
    click.echo(f"Verdict: {result.verdict}. {escape(result.summary)}", err=True)

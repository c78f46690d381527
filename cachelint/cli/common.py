"""What the commands share: exit codes, failure handling and output."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

FINDINGS = 1
FAILED = 2
INTERRUPTED = 130

colour_option = click.option(
    "--color",
    "colour",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    help="Colour the output. `auto` follows the terminal, NO_COLOR and FORCE_COLOR.",
)


@contextmanager
def clean_exit() -> Iterator[None]:
    """Keeps exit code 1 for findings: click would also give it to Ctrl-C and to a crash."""
    from cachelint.project.errors import ProjectError

    try:
        yield
    except ProjectError as error:
        tell("error", str(error))
        sys.exit(FAILED)
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(INTERRUPTED)
    except click.ClickException:
        raise
    except Exception:
        import traceback

        for line in traceback.format_exc().splitlines():
            tell("internal error", line)
        tell("error", "this is a fault in cachelint, and nothing was checked")
        sys.exit(FAILED)


def tell(kind: str, message: str) -> None:
    """One line on stderr, such as `error: ...`."""
    from cachelint.report.terminal import escape

    click.echo(f"{kind}: {escape(message)}", err=True)


def tell_problems(errors: Sequence[tuple[str, str]], warnings: Sequence[str]) -> None:
    for path, message in errors:
        tell("error", f"{path}: {message}")
    if any(os.path.lexists(path) for path, _ in errors):
        tell(
            "help",
            "fix each file, or add it to `exclude` in the configuration if it is not your service's code",
        )
    for warning in warnings:
        tell("warning", warning)


def write_report(text: str, output: str | None) -> None:
    """To the file `output` in UTF-8, or to stdout if that is None or `-`."""
    from cachelint.project.errors import ProjectError

    try:
        if output is None or output == "-":
            encoding = sys.stdout.encoding or "utf-8"
            write_to_stdout(text.encode(encoding, "backslashreplace").decode(encoding))
            return
        os.makedirs(os.path.dirname(output) or ".", exist_ok=True)
        with open(output, "w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise ProjectError(f"cannot write {output or 'the report'}: {error.strerror}") from None


def write_to_stdout(content: str | bytes) -> None:
    try:
        click.echo(content, nl=False, color=True)
    except OSError as error:
        # Otherwise Python flushes again on the way out, and fails again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # `| head` is no failure.
            raise

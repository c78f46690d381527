"""The `cachelint` command. Each subcommand is imported only when it is asked for."""

import atexit
import gc
import importlib

import click

from cachelint import __version__

# Each module, named after its command, defines `command`.
_COMMANDS = (
    "check",
    "lock",
    "explain",
    "inventory",
    "review",
    "probe",
    "simulate",
    "audit-plan",
    "schema",
    "server",
)

# Python would otherwise take the whole heap apart on its way out, which can last longer than a warm run.
atexit.register(gc.freeze)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cachelint")
def main() -> None:
    """Find, fix and probe cache leaks between the tenants of an LLM service."""

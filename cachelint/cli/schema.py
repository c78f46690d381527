"""`cachelint schema`."""

import json

import click

from cachelint.cli.common import clean_exit, write_report


@click.command("schema")
def command() -> None:
    """Print the JSON schema of cachelint.toml, for an editor to complete and check it."""
    with clean_exit():
        from cachelint.report.config_schema import config_schema

        write_report(json.dumps(config_schema(), indent=2) + "\n", None)

"""`cachelint simulate`"""

import dataclasses
import json
import sys
from typing import Any

import click

_MAX_TOKENS = 1_000_000


@click.command("simulate")
@click.option("--trials", type=click.IntRange(min=1), default=1000, show_default=True, help="For each cell.")
@click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same report.")
@click.option("--cold-ms", type=float, help="Time to first token with nothing cached.  [default: 149.6]")
@click.option("--cached-ms", type=float, help="Time to first token with all cached.  [default: 32.8]")
@click.option("--shared-tokens", type=click.IntRange(0, _MAX_TOKENS), help="The preamble.  [default: 2000]")
@click.option("--private-tokens", type=click.IntRange(1, _MAX_TOKENS), help="The rest.  [default: 119]")
@click.option(
    "--block-size",
    type=click.IntRange(1, 4096),
    help="Tokens that the engine caches together.  [default: 1 for EarlyBird, 16 for the rest]",
)
@click.option("--noise-ms", type=float, help="Standard deviation of each timing.  [default: 0]")
@click.option("--jitter-ms", type=float, help="Width of the jitter defence's delay.  [default: 100]")
@click.option(
    "--overlap",
    type=click.FloatRange(0, 1),
    help="Chance that an attack starts before the victim's session is flushed.  [default: 0.5]",
)
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
def command(trials: int, seed: int, output_format: str, **parameters: Any) -> None:
    """Compare cache defences against three timing attacks, offline."""
    from cachelint.governance.model import Model
    from cachelint.governance.simulation import PAPER_BENEFIT, RESULT_COUNT, ablate, boundary_benefit
    from cachelint.governance.text import simulation_text

    try:
        model = Model(**{name: value for name, value in parameters.items() if value is not None})
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    with click.progressbar(
        ablate(model, trials, seed), RESULT_COUNT, file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as progress:
        results = [dataclasses.asdict(result) for result in progress]
    benefit = {name: dataclasses.asdict(row) for name, row in boundary_benefit(model).items()}
    report = {
        "trials": trials,
        "seed": seed,
        "model": dataclasses.asdict(model),
        "results": results,
        "benefit": benefit | {"paper": PAPER_BENEFIT},
    }
    click.echo(json.dumps(report, indent=2) if output_format == "json" else simulation_text(report))

"""`cachelint audit-plan`"""

import json
import math
from typing import BinaryIO

import click

_DECIMAL_MARKS = {"point": ".", "comma": ","}


def _finite(ctx: click.Context, param: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("must be a finite number")
    return value


@click.command("audit-plan")
@click.argument("table", metavar="TENANTS.csv", type=click.File("rb"))
@click.option(
    "--budget",
    type=click.FloatRange(min=0),
    callback=_finite,
    required=True,
    help="Audits a period. A fraction is met on average.",
)
@click.option(
    "--flags",
    metavar="FLAGS.json",
    type=click.File("rb"),
    help="The throttle's counts by tenant. Each value is multiplied by 1 plus its count.",
)
@click.option(
    "--periods", type=click.IntRange(1, 100_000), default=12, show_default=True, help="To schedule."
)
@click.option("--seed", type=int, help="Repeat a schedule.  [default: a fresh, unpredictable one]")
@click.option(
    "--benefit",
    type=click.FloatRange(min=0, min_open=True),
    callback=_finite,
    help="What a global cache saves over an ephemeral one. With --loss, adds the tipping point.",
)
@click.option(
    "--loss",
    type=click.FloatRange(min=0),
    callback=_finite,
    help="What a global cache would lose, in the same unit, if every caller were an adversary.",
)
@click.option(
    "--decimal-mark", type=click.Choice(list(_DECIMAL_MARKS)), help="If the table leaves it unclear."
)
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
def command(
    table: BinaryIO,
    budget: float,
    flags: BinaryIO | None,
    periods: int,
    seed: int | None,
    benefit: float | None,
    loss: float | None,
    decimal_mark: str | None,
    output_format: str,
) -> None:
    """Allocate an audit budget among tenants.

    TENANTS.csv has the columns tenant, value and, optionally, suspicion, which multiplies the value.
    """
    import secrets

    from cachelint.governance import audit, tipping
    from cachelint.governance.flags import weigh_by_flags
    from cachelint.governance.tenants import TableError, read_tenants
    from cachelint.governance.text import audit_text

    if (benefit is None) != (loss is None):
        raise click.UsageError("--benefit and --loss go together")
    reading = table

    def tell(message: str) -> None:
        name = click.format_filename(getattr(reading, "name", "-"))
        for line in message.splitlines():
            click.echo(f"{name}: {line}", err=True)

    try:
        at_risk = read_tenants(table.read(), _DECIMAL_MARKS.get(decimal_mark or ""), warn=tell)
        if flags is not None:
            reading = flags
            at_risk = weigh_by_flags(at_risk, flags.read(), warn=tell)
    except TableError as error:
        tell(str(error))
        raise SystemExit(2) from None

    plan = audit.allocate(at_risk, budget)
    seed = secrets.randbits(53) if seed is None else seed  # Any JSON reader keeps 53 bits.
    report = {
        "coverage": plan.coverage,
        "at_risk": at_risk,
        "budget": budget,
        "worst_loss": plan.worst_loss,
        "uniform_worst_loss": plan.uniform_worst_loss,
        "gain": plan.gain,
        "gini": audit.gini(at_risk),
        "curve": [{"budget": size, "gain": gain} for size, gain in audit.gain_curve(at_risk)],
        "seed": seed,
        "schedule": audit.schedule(plan.coverage, periods, seed),
        "tipping": None,
    }
    if benefit is not None and loss is not None:
        outcomes = [{"adversaries": p, "global_share": x} for p, x in tipping.outcomes(benefit, loss)]
        report["tipping"] = {"point": tipping.tipping_point(benefit, loss), "outcomes": outcomes}
    click.echo(json.dumps(report, indent=2) if output_format == "json" else audit_text(report))

"""The reports of `simulate` and `audit-plan`, for a terminal. Each renders the command's JSON report."""

from collections.abc import Iterable, Sequence
from typing import Any

from cachelint.governance.attacks import ATTACKS
from cachelint.governance.tipping import HORIZON

_BAR_WIDTH = 30


def simulation_text(report: dict[str, Any]) -> str:
    model, benefit = report["model"], report["benefit"]
    sections = [f"{report['trials']} trials of each, seed {report['seed']}, 95% intervals."]
    if model["block_size"]:
        sections[0] += f" Blocks of {model['block_size']} tokens."
    for attack in ATTACKS:
        rows = [
            (
                result["defence"],
                f"{result['success']:.1%}",
                "{:.1%} to {:.1%}".format(*result["interval"]),
                "" if result["paper"] is None else f"{result['paper']:.1%}",
            )
            for result in report["results"]
            if result["attack"] == attack.name
        ]
        heading = f"{attack.name}: {attack.judge}. Chance level {attack.chance * 100:.2g}%.\n"
        sections.append(heading + _table(("defence", "success", "interval", "paper"), rows))
    sections.append(
        f"Benefit kept by boundary salting: {model['cold_ms']:g} ms cold, {model['cached_ms']:g} ms cached, "
        f"{model['shared_tokens']} shared and {model['private_tokens']} private tokens.\n"
        + _table(
            ("model", "latency", "kept"),
            ((name, f"{row['latency_ms']:.1f} ms", f"{row['kept']:.1%}") for name, row in benefit.items()),
        )
    )
    sections.append("The paper's figures come from its own parameters. docs/governance.md states this model.")
    return "\n\n".join(sections)


def audit_text(report: dict[str, Any]) -> str:
    at_risk, coverage = report["at_risk"], report["coverage"]
    tenants = (
        (_printable(name), _amount(at_risk[name]), f"{share:.1%}", _amount(at_risk[name] * (1 - share)))
        for name, share in sorted(coverage.items(), key=lambda item: -at_risk[item[0]])
    )
    curve = (
        f"{point['budget']:>8g}  {point['gain']:6.1%}  {'#' * round(point['gain'] * _BAR_WIDTH)}".rstrip()
        for point in report["curve"]
    )
    periods = (
        f"{number:>8}  {', '.join(map(_printable, names)) or '(none)'}"
        for number, names in enumerate(report["schedule"], 1)
    )
    sections = [
        _table(("tenant", "at risk", "coverage", "left"), tenants),
        f"Worst loss at a budget of {report['budget']:g}: {_amount(report['worst_loss'])}, against "
        f"{_amount(report['uniform_worst_loss'])} with uniform audits. Gain {report['gain']:.1%}, "
        f"Gini {report['gini']:.2f}.",
        "\n".join(["Gain by budget (the paper reports 12.6% for 10 tenants at Gini 0.63):", *curve]),
        "\n".join([f"Audits by period, seed {report['seed']}. Keep both from the tenants:", *periods]),
    ]
    if report["tipping"] is not None:
        sections.append(_tipping_text(report["tipping"]))
    return "\n\n".join(sections)


def _tipping_text(tipping: dict[str, Any]) -> str:
    verdict = (
        "No tipping point: the loss does not exceed the benefit, so global caching always pays."
        if tipping["point"] is None
        else f"Ephemeral caching wins above {tipping['point']:.1%} adversaries (31.6% in the paper)."
    )
    rows = ((f"{row['adversaries']:.1%}", f"{row['global_share']:.1%}") for row in tipping["outcomes"])
    return f"{verdict}\n" + _table(("adversaries", f"cached globally at t={HORIZON:g}, from 50%"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([line[0].ljust(first), *map(str.rjust, line[1:], others)]).rstrip() for line in lines
    )


def _amount(value: float) -> str:
    return f"{value:,.2f}" if 1 <= value < 1e15 else f"{value:.3g}"


def _printable(name: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in name)

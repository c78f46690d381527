"""A gateway can isolate one shape of request and forget another, so each is tried on each route."""

from functools import partial
from typing import Any

from cachelint.probe.catalog import outcome
from cachelint.probe.checks.prefix import report
from cachelint.probe.comparison import SHAPES_ALPHA, Comparison, prefix_pair, settle
from cachelint.probe.errors import Faulted, Refused
from cachelint.probe.result import Check
from cachelint.probe.routes import SHAPES
from cachelint.probe.session import Session


def check_shapes(session: Session, routes: dict[str, Comparison], checks: list[Check]) -> None:
    served: dict[str, dict[str, Comparison]] = {}
    refused: dict[str, dict[str, str]] = {}
    for route, main in routes.items():
        if main.finding != "leak" and (shapes := session.settings.further_shapes(route)):
            served[route] = {shape: _comparison(main, shape, len(shapes)) for shape in shapes}
            refused[route] = {}
    try:
        for route, comparisons in served.items():
            for shape, comparison in list(comparisons.items()):
                if refusal := _refusal(comparison):
                    del comparisons[shape]
                    refused[route][shape] = refusal
                    if session.settings.shapes:
                        session.record_error(f"--shape {shape} could not be probed: {refusal}")
        settle(comparison for comparisons in served.values() for comparison in comparisons.values())
    finally:
        checks += [_report(route, served[route], refused[route]) for route in served]


def leaking_shapes(check: Check) -> list[str]:
    return [name for name, shape in check.evidence.get("shapes", {}).items() if shape["status"] == "leak"]


def _comparison(main: Comparison, shape: str, shapes: int) -> Comparison:
    session = main.session
    return Comparison(
        session,
        main.route,
        SHAPES[shape],
        partial(prefix_pair, session, main.route, shape=shape),
        SHAPES_ALPHA / shapes,
        control=main,
        screen=not session.settings.shapes,
    )


def _refusal(comparison: Comparison) -> str:
    """One trial that is not counted. It also pays for what the server does once, such as compile a schema."""
    try:
        comparison.session.attempt(partial(comparison.trial, "cold", comparison.pair), record_faults=False)
    except (Refused, Faulted) as failure:
        # A chat template that cannot render a shape fails with a 500.
        return str(failure)
    return ""


def _is_dropped(comparison: Comparison) -> bool:
    """Whether its private text never reached the model, as when a chat template has no place for tools."""
    shaped, plain = (
        max(reply.prompt_tokens or 0 for reply in each.arms["fresh"])
        for each in (comparison, comparison.control or comparison)
    )
    return 0 < shaped < plain / 2


def _report(route: str, served: dict[str, Comparison], refused: dict[str, str]) -> Check:
    parts = {
        shape: report("request-shapes", comparison, f"With {SHAPES[shape]}, the other principal's request")
        for shape, comparison in served.items()
    }
    shapes: dict[str, Any] = {
        shape: {"status": "pass" if part.status == "no-cache" else part.status, **part.evidence}
        for shape, part in parts.items()
    }
    dropped = [shape for shape in parts if shapes[shape]["status"] == "pass" and _is_dropped(served[shape])]
    shapes |= {shape: {"status": "skipped", "dropped": True} for shape in dropped}
    shapes |= {shape: {"status": "skipped", "refusal": refusal} for shape, refusal in refused.items()}
    leaking, undecided, clean = (
        [shape for shape in parts if shapes[shape]["status"] == status]
        for status in ("leak", "inconclusive", "pass")
    )

    sentences = [parts[shape].summary for shape in leaking]
    for doubt in dict.fromkeys(served[shape].doubt for shape in undecided):
        names = ", ".join(shape for shape in undecided if served[shape].doubt == doubt)
        sentences.append(f"Undecided for {names}: {doubt}.")
    if clean:
        sentences.append(f"The other principal missed with: {', '.join(clean)}.")
    if dropped:
        sentences.append(f"Left out of the prompt, to judge by its token count: {', '.join(dropped)}.")
    if refused:
        sentences.append(
            f"Refused, and so not probed: {', '.join(refused)} ({next(iter(refused.values()))})."
        )

    shown_by = sorted({means for shape in leaking for means in shapes[shape]["shown_by"]})
    worst = next((parts[shape] for shape in leaking + undecided), None)
    return outcome(
        "request-shapes",
        route,
        worst.status if worst else "pass" if clean else "skipped",
        " ".join(sentences),
        {"shapes": shapes, "shown_by": shown_by},
        worst.latency_ms if worst else None,
    )

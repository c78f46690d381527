"""The probe's timings, as figures and as a strip plot."""

import math
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from cachelint.probe import Result as Probe
from cachelint.review.markup import Html, tag
from cachelint.review.wording import check_name

_ARMS = {
    "cold": "A new prompt",
    "other": "The other's repeat",
    "own": "The owner's repeat",
    "fresh": "The owner's first",
    "idle": "Repeat, at rest",
    "flooded": "Repeat, after a flood",
}
_LEFT, _PLOT, _RIGHT, _ROW, _AXIS = 122, 240, 62, 26, 34
_LONGEST_MS = 1e9


class Arm(NamedTuple):
    name: str
    label: str
    times: list[float]

    @property
    def median(self) -> float:
        return median(self.times)


class Series(NamedTuple):
    title: str
    status: str
    arms: list[Arm]


def series_of(probe: Probe) -> Iterator[Series]:
    """The main comparison on each route, beside its control, and any other that did not pass."""
    controls = {check.route: check.latency_ms for check in probe.checks if check.id == "controls"}
    for check in probe.checks:
        is_main = check.id == probe.main_check
        if is_main or (check.id != "controls" and check.status != "pass"):
            own = controls.get(check.route, {}).get("own", []) if is_main else []
            if arms := _arms({"own": own, **check.latency_ms}):
                yield Series(check_name(check), check.status, arms)


def milliseconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def plot(series: Series, longest: float) -> Html:
    """A dot for each request and a bar at each median, on an axis from zero to `longest` or more."""
    step = _step(longest)
    ticks = max(math.ceil(longest / step), 1)
    height = len(series.arms) * _ROW

    def x(ms: float) -> str:
        return f"{_LEFT + min(ms / (step * ticks), 1) * _PLOT:.1f}"

    marks = []
    for tick in range(ticks + 1):
        at = x(tick * step)
        marks.append(tag("line", class_="grid", x1=at, x2=at, y1=0, y2=height))
        marks.append(tag("text", f"{tick * step:g}", class_="tick", x=at, y=height + 13))
    marks.append(tag("text", "ms to the first token", class_="tick", x=_LEFT + _PLOT // 2, y=height + 28))
    for row, arm in enumerate(series.arms):
        y = row * _ROW + _ROW // 2
        kind = "other" if arm.name == "other" else "reference"
        marks.append(tag("text", arm.label, x=0, y=y + 4))
        marks += [
            tag("circle", class_=kind, cx=x(ms), cy=y + index * 5 % 13 - 6, r=2.6)
            for index, ms in enumerate(arm.times)
        ]
        marks.append(tag("line", class_="median", x1=x(arm.median), x2=x(arm.median), y1=y - 10, y2=y + 10))
        marks.append(tag("text", f"{milliseconds(arm.median)} ms", x=_LEFT + _PLOT + 12, y=y + 4))
    medians = "; ".join(f"{arm.label}: {milliseconds(arm.median)} ms" for arm in series.arms)
    box = f"0 0 {_LEFT + _PLOT + _RIGHT} {height + _AXIS}"
    return tag("svg", *marks, viewBox=box, role="img", aria_label=f"Median times. {medians}")


def axis_end(series: list[Series]) -> float:
    """One scale for all plots. A stray slow answer is drawn at the edge, so that it cannot hide a gap."""
    arms = [arm for each in series for arm in each.arms]
    return min(max(max(arm.times) for arm in arms), 3 * max(arm.median for arm in arms))


def _arms(latency_ms: dict[str, list[float]]) -> list[Arm]:
    names = dict.fromkeys([*_ARMS, *latency_ms])
    return [
        Arm(name, _ARMS.get(name, name), [float(min(ms, _LONGEST_MS)) for ms in latency_ms[name]])
        for name in names
        if latency_ms.get(name)
    ]


def _step(longest: float) -> float:
    rough = max(longest, 0.01) / 5
    unit = 10.0 ** math.floor(math.log10(rough))
    return next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= rough)

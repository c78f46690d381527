"""The report for a terminal."""

import math
import textwrap
from statistics import median

from cachelint.probe.result import Check, Result
from cachelint.report.terminal import escape, paint

_STYLES = {
    "leak": "red",
    "warning": "yellow",
    "inconclusive": "yellow",
    "pass": "green",
    "isolated": "green",
    "no-cache": "blue",
    "skipped": "dim",
}
_WIDTH = 100
_INDENT = " " * 14
_BINS = 48
_BARS = " ▁▂▃▄▅▆▇█"
_ASCII_BARS = " .:-=+*#@"


def render(result: Result, *, colour: bool = False, ascii_only: bool = False) -> str:
    model = f", model {result.model}" if result.model else ""
    lines = [escape(f"{result.url}{model}, as two {result.principals}"), ""]
    for position, check in enumerate(result.checks):
        name = check.id + (f" ({check.route})" if check.route else "")
        lines.append(
            f"{paint(check.status.ljust(len(_INDENT)), _STYLES[check.status], colour)}{escape(name)}"
        )
        lines += _wrap(check.summary, _INDENT)
        is_shown = check.id == result.main_check or check.status in ("leak", "inconclusive")
        if is_shown and "kvgov_threshold" in check.evidence:
            lines += _wrap(_figures(check), _INDENT)
        if is_shown:
            lines += [_INDENT + row for row in _histogram(check, _ASCII_BARS if ascii_only else _BARS)]
        # A remedy that several routes share is given once, after the last.
        if check.remedy and all(later.remedy != check.remedy for later in result.checks[position + 1 :]):
            lines += _wrap(f"Remedy: {check.remedy}", _INDENT)
    if result.checks:
        lines.append("")
    for note in result.notes:
        lines += _wrap(f"Note: {note}", "")
    spent = result.spent
    lines.append(
        f"Sent {spent['requests']:,} requests and {spent['prompt_tokens']:,} prompt tokens "
        f"in {spent['seconds']:,} s."
    )
    verdict = paint(result.verdict, _STYLES[result.verdict], colour)
    lines.append(f"Verdict: {verdict}. {escape(result.summary)}")
    return "\n".join(lines) + "\n"


def _wrap(text: str, indent: str) -> list[str]:
    return textwrap.wrap(
        escape(text), _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _figures(check: Check) -> str:
    evidence = check.evidence
    text = (
        f"Hit/cold ratio {evidence['hit_cold_ratio']:.2f} over {evidence['trials']} trials "
        f"(KVGov's threshold: {evidence['kvgov_threshold']:.2f})."
    )
    if check.status == "leak":
        text += " Any significant gap is a leak, whatever the ratio."
    elif bound := evidence.get("bound"):
        text += (
            f" Clear hits: {evidence['clear_hits']}. With 95% confidence, the other principal typically "
            f"saves at most {max(0, bound['saving_ms']):,.1f} ms (margin {bound['saving_margin_ms']:,.1f}), "
            f"and at most {bound['fast_share']:.0%} of its requests are quicker than a miss "
            f"(margin {bound['fast_share_margin']:.0%})."
        )
    return text


def _histogram(check: Check, bars: str) -> list[str]:
    """One row per arm, on a shared logarithmic axis."""
    arms = {arm: [max(ms, 0.001) for ms in times] for arm, times in check.latency_ms.items() if times}
    if not arms:
        return []
    low, high = min(map(min, arms.values())), max(map(max, arms.values()))
    # At least a doubling wide, or mere noise would fill the axis and look like a gap.
    high = max(high, 2 * low)
    rows = []
    for arm, times in arms.items():
        counts = [0] * _BINS
        for ms in times:
            counts[min(_BINS - 1, int(_BINS * math.log(ms / low, high / low)))] += 1
        drawn = "".join(bars[math.ceil(count / max(counts) * (len(bars) - 1))] for count in counts)
        rows.append(f"{escape(arm):<6}|{drawn}| median {median(times):,.1f} ms")
    left, right = f"{low:,.1f} ms", f"{high:,.1f} ms"
    rows.append(f"{'':<6}{left}{'log scale'.center(_BINS + 2 - len(left) - len(right))}{right}")
    return rows

"""Time cachelint beside Semgrep, Bandit, Ruff and the floor, which is `ast.parse` of every file.

Needs pip and psutil, and the other tools on PATH. Each time is the median of a whole command's runs.
"""

import argparse
import dataclasses
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from speed_corpora import RELEASES, count_lines, fetch, mark_as_project, typical_file, write_leaks
from speed_tools import TOOLS, BenchmarkError, Tool

from cachelint.project.snapshot import SETTLE_NANOSECONDS

Runs = dict[str, Callable[[], float]]
Row = tuple[str, str, str]

SCALING = {"files": 100, "findings": 30, "branches": 30}
"""The smaller size of each generated project."""


def medians(runs: Runs, repeats: int) -> dict[str, float]:
    """The runs take turns, so that a change in the machine's load touches them alike."""
    rounds = [{name: run() for name, run in runs.items()} for _ in range(repeats)]
    return {name: statistics.median(each[name] for each in rounds) for name in runs}


def whole_project(
    root: Path, cache: Path, floor: Tool, tools: dict[str, Tool], repeats: int
) -> Iterator[Row]:
    def cold() -> float:
        shutil.rmtree(cache, ignore_errors=True)
        return tools["cachelint"].seconds(root, cache=cache)

    runs: Runs = {"floor": partial(floor.seconds, root)}
    for name, tool in tools.items():
        tool.seconds(write_leaks(cache.with_name(f"warm-up-{name}")))  # Brings the program into memory.
        if name == "cachelint":
            runs |= {"cachelint, cold": cold, "cachelint, warm": partial(tool.seconds, root, cache=cache)}
        else:
            runs[name] = partial(tool.seconds, root)
    times = medians(runs, repeats)
    for name, seconds in times.items():
        rivals = [rival for rival in ("floor", "semgrep") if rival in times and rival != name]
        yield name, f"{seconds:.2f} s", ", ".join(f"{seconds / times[each]:.2f} x {each}" for each in rivals)


def one_changed_file(root: Path, cache: Path, tools: dict[str, Tool], repeats: int) -> Iterator[Row]:
    path = typical_file(root)

    def edit_and_run(tool: Tool) -> float:
        with path.open("a") as file:
            file.write(f"\n\ndef added_{path.stat().st_size}(value):\n    return value\n")
        return tool.seconds(root, str(path.relative_to(root)), cache)

    runs: Runs = {
        name: partial(edit_and_run, tools[name]) for name in ("cachelint", "semgrep") if name in tools
    }
    times = medians(runs, repeats)
    for name, seconds in times.items():
        ratio = f"{seconds / times['semgrep']:.2f} x semgrep" if "semgrep" in times else ""
        yield f"{name}, one changed file", f"{seconds:.2f} s", ratio


def scaling(cachelint: Tool, dimensions: list[str], repeats: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for what in dimensions:
            count = SCALING[what]
            runs: Runs = {
                f"{n:,} {what}": partial(
                    cachelint.seconds, write_leaks(Path(folder, f"{what}-{n}"), **{what: n})
                )
                for n in (count, 10 * count)
            }
            (small, once), (large, tenfold) = medians(runs, repeats).items()
            yield small, f"{once:.2f} s", ""
            yield large, f"{tenfold:.2f} s", f"{tenfold / once:.1f} x {small}"


def measure(
    source: Path, floor: Tool, tools: dict[str, Tool], repeats: int, with_memory: bool
) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        root = mark_as_project(Path(shutil.copytree(source, scratch / "project")))
        time.sleep(SETTLE_NANOSECONDS / 1e9)  # Files as new as these would be read again in every run.
        yield from whole_project(root, scratch / "cache", floor, tools, repeats)
        yield from one_changed_file(root, scratch / "cache", tools, repeats)
        if with_memory and (cachelint := tools.get("cachelint")):
            yield "cachelint, peak memory", f"{cachelint.peak_bytes(root) / 1e6:.0f} MB", ""


def print_table(title: str, rows: Iterator[Row]) -> None:
    print(f"\n## {title}\n\n| Run | Result | Ratio |\n|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def arguments() -> argparse.Namespace:
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--corpora", nargs="*", default=list(RELEASES), help=f"of {', '.join(RELEASES)}; or folders"
    )
    parser.add_argument("--tools", nargs="+", default=TOOLS, choices=TOOLS)
    parser.add_argument(
        "--folder", type=Path, default=cache_home / "cachelint-benchmarks", help="for the releases"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scaling", nargs="*", default=list(SCALING), choices=SCALING)
    parser.add_argument("--no-memory", action="store_true", help="skip the run that samples memory")
    parser.add_argument(
        "--processor-time",
        action="store_true",
        help="of all processes, in place of wall time: for a busy machine",
    )
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    for corpus in options.corpora:
        if corpus not in RELEASES and not count_lines(Path(corpus)):
            parser.error(f"{corpus} is neither a known release nor a folder of Python code")
    return options


def main() -> int:
    options = arguments()
    try:
        tools = {name: Tool.find(name) for name in options.tools} | {"floor": Tool.floor()}
        tools = {
            name: dataclasses.replace(t, counts_processor=options.processor_time) for name, t in tools.items()
        }
        floor = tools.pop("floor")
        versions = ", ".join(f"{name} {tool.version()}" for name, tool in tools.items())
        print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores; {versions}")
        for corpus in options.corpora:
            source = fetch(corpus, options.folder) if corpus in RELEASES else Path(corpus)
            rows = measure(source, floor, tools, options.repeats, not options.no_memory)
            print_table(f"{source.name}: {count_lines(source):,} lines", rows)
        if "cachelint" in tools and options.scaling:
            print_table("Ten times as much", scaling(tools["cachelint"], options.scaling, options.repeats))
    except (BenchmarkError, subprocess.CalledProcessError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())

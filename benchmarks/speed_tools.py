"""The commands that speed.py compares, and how one run is measured."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

_FLOOR = """
import ast, pathlib
for path in pathlib.Path().rglob("*.py"):
    try:
        ast.parse(path.read_bytes())
    except SyntaxError:
        pass
"""
_ARGUMENTS = {
    "cachelint": ["check", "--select", "ALL", "--format", "json"],
    "semgrep": [
        *(
            "scan",
            "--config",
            str(Path(__file__).resolve().with_name("speed_rules.yaml")),
            "--json",
            "--quiet",
        ),
        *("--metrics", "off", "--disable-version-check", "--no-git-ignore"),
    ],
    "bandit": ["--recursive", "--quiet", "--format", "json"],
    "ruff": ["check", "--isolated", "--no-cache", "--output-format", "json"],
}
TOOLS = tuple(_ARGUMENTS)


class BenchmarkError(Exception):
    pass


@dataclass(frozen=True)
class Tool:
    name: str
    command: list[str]
    counts_processor: bool = False

    @classmethod
    def floor(cls) -> "Tool":
        return cls("floor", [sys.executable, "-I", "-W", "ignore", "-c", _FLOOR])

    @classmethod
    def find(cls, name: str) -> "Tool":
        program = shutil.which(
            name, path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        )
        if program is None:
            raise BenchmarkError(f"{name} is not on PATH: install it, or leave it out of --tools")
        return cls(name, [program, *_ARGUMENTS[name]])

    def version(self) -> str:
        output = subprocess.check_output([self.command[0], "--version"], env=_environment(), text=True)
        return output.splitlines()[0].split()[-1]

    def seconds(self, root: Path, target: str = ".", cache: Path | None = None) -> float:
        """With no `cache`, cachelint starts from an empty one."""
        return self._run(root, target, cache, subprocess.Popen.wait)

    def peak_bytes(self, root: Path) -> int:
        """Over all its processes, in a run of its own, because sampling takes time."""
        samples = [0]

        def watch(process: subprocess.Popen[bytes]) -> None:
            while process.poll() is None:
                samples.append(_memory(process.pid))
                time.sleep(0.02)

        self._run(root, ".", None, watch)
        return max(samples)

    def _run(
        self, root: Path, target: str, cache: Path | None, wait: Callable[[subprocess.Popen[bytes]], object]
    ) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            report, log = Path(scratch, "report"), Path(scratch, "log")
            environment = {**_environment(), "CACHELINT_CACHE_DIR": str(cache or Path(scratch, "cache"))}
            with report.open("wb") as out, log.open("wb") as err:
                clock = _time_of_children if self.counts_processor else time.perf_counter
                started = clock()
                with subprocess.Popen(
                    [*self.command, target], cwd=root, env=environment, stdout=out, stderr=err
                ) as process:
                    wait(process)
                elapsed = clock() - started
            # A crash also exits with 1, and would pass for a fast run.
            if process.returncode not in (0, 1) or not (self.name == "floor" or _is_json(report)):
                cause = (log.read_text(errors="replace") or report.read_text(errors="replace"))[-600:]
                raise BenchmarkError(f"{self.name} failed with exit {process.returncode}:\n{cause}")
        return elapsed


def _time_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _environment() -> dict[str, str]:
    # An installed program has its bytecode, and would otherwise be compiled again in every run.
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return {**inherited, "SEMGREP_SEND_METRICS": "off", "SEMGREP_ENABLE_VERSION_CHECK": "0"}


def _is_json(report: Path) -> bool:
    try:
        json.loads(report.read_bytes())
    except ValueError:
        return False
    return True


def _memory(pid: int) -> int:
    """Pages that forked workers share count once where the system can tell (PSS), else in each (RSS)."""
    total = 0
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
    return total

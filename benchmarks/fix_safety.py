"""Fixes a copy of each project, and has Ruff look for broken syntax and undefined names in the result.

    python benchmarks/fix_safety.py [--strict] [--show] [FOLDER ...]

With no folder it takes the releases that speed.py measures. Exits 1 if a fix did harm.
"""

import argparse
import collections
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import speed_corpora

from cachelint import engine
from cachelint.fixes.fixer import FIXABLE
from cachelint.repair import repair
from cachelint.report import diff


def faults(data):
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F821,F823,F811"]
    options = ["--target-version", "py314", "--output-format", "json", "--stdin-filename", "file.py"]
    found = json.loads(subprocess.run([*command, *options], input=data, capture_output=True).stdout)
    return collections.Counter(each["code"] for each in found)


def measure(root, strict, show):
    options = engine.Options(strict=strict, unsafe_fixes=True)
    before = engine.check([root], options)
    findings = [finding for part in before.projects for finding in part.findings]
    result = repair([root], options, before)
    left = [(part, finding) for part in result.after.projects for finding in part.findings]
    harmed = [
        path for path, data in result.contents.items() if faults(data) - faults(result.originals[path] or b"")
    ]
    if show:
        for path, original in result.originals.items():
            if original is not None:
                patch = diff.render(path.relative_to(root).as_posix(), original, result.contents[path])
                print(patch.decode(errors="replace"))
        for part, finding in left:
            if finding.code in FIXABLE and (refusal := result.refusal(part, finding)):
                print(f"  {finding.span.path}:{finding.span.line} {finding.code}: {refusal.reason}")
    return collections.Counter(
        findings=sum(finding.code in FIXABLE for finding in findings),
        promised=sum(finding.fixable for finding in findings),
        fixed=result.fixed,
        withdrawn=len(result.failed),
        left=sum(finding.code in FIXABLE for _, finding in left),
        files=len(result.contents),
        harmed=len(harmed),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--strict", action="store_true", help="report more, so that more is fixed")
    parser.add_argument("--show", action="store_true", help="print the diffs and the refusals")
    arguments = parser.parse_args()
    total = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        releases = (speed_corpora.fetch(name, Path(scratch, "releases")) for name in speed_corpora.RELEASES)
        for number, folder in enumerate(arguments.folders or releases):
            root = Path(scratch, str(number)).resolve()
            shutil.copytree(
                folder, root, symlinks=True, ignore=shutil.ignore_patterns(".git", "node_modules")
            )
            (root / ".git").mkdir()
            counts = measure(root, arguments.strict, arguments.show)
            print(folder, *(f"{name}={count}" for name, count in counts.items()), flush=True)
            total.update(counts)
            shutil.rmtree(root)
    print("total", *(f"{name}={count}" for name, count in total.items()))
    return bool(total["harmed"])


if __name__ == "__main__":
    sys.exit(main())

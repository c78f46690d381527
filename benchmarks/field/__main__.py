"""Scores cachelint on real projects: seeded faults, published fixes and false alarms.

See docs/precision.md for the method and for the format of the labels.
"""

import argparse
import hashlib
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import labels
import scores
from checkouts import Clones, install, resolve
from platformdirs import user_cache_path
from trials import Observation, Trial

Label = labels.Project | labels.PublishedFix


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python benchmarks/field", description=__doc__)
    add = parser.add_argument
    add("sets", nargs="*", metavar="SET", help="a name in labels/, or a folder; by default each in labels/")
    add("--clones", type=Path, help="a folder of clones named OWNER+NAME; nothing is then fetched")
    add("--host", default="https://github.com", help="fetch each project from HOST/OWNER/NAME")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="projects whose name holds this")
    add("--family", default="CL", help="rules with this prefix: CL1 for keys, CL2 for vectors")
    add("--lock", action="store_true", help="also try each seed against a lock")
    add("--fix", action="store_true", help="also try --fix --unsafe-fixes on each reported seed")
    add("--commit", help="score this commit of cachelint, and not the installed one")
    add("--against", metavar="COMMIT", help="also score this commit, and list what changed")
    add("--details", action="store_true", help="list each miss and each finding")
    add("--jobs", type=int, default=os.cpu_count(), help="projects at a time")
    add("--work", type=Path, default=user_cache_path("cachelint-field"), help="keeps clones and results")
    return parser.parse_args()


def chosen_labels(folder: Path, arguments: argparse.Namespace) -> list[Label]:
    fixes = [fix for fix in labels.read_fixes(folder) if fix.codes[0].startswith(arguments.family)]
    found: list[Label] = [*labels.read_projects(folder), *fixes]
    return [each for each in found if any(text in each.repo for text in arguments.only)]


def observe(chosen: list[Label], revision: str | None, arguments: argparse.Namespace) -> scores.Observed:
    """A commit's results are kept, so comparing against it a second time costs nothing."""
    work = arguments.work.resolve()
    commit = revision and resolve(revision)
    program = install(commit, work / commit) if commit else Path(sys.executable).with_name("cachelint")
    clones = Clones(arguments.clones, None) if arguments.clones else Clones(work / "clones", arguments.host)
    trial = Trial(program, clones, arguments.family, arguments.lock, arguments.fix)
    method = [file.read_text() for file in sorted(Path(__file__).parent.glob("*.py"))]

    def run(label: Label) -> list[Observation]:
        print(f"{revision or 'installed'}: {label.repo}", file=sys.stderr)
        if not commit:
            return trial.observe(label)
        inputs = repr((label, method, trial.family, trial.with_lock, trial.with_fix))
        kept = work / commit / f"{hashlib.sha256(inputs.encode()).hexdigest()}.json"
        if not kept.exists():
            kept.write_text(json.dumps(trial.observe(label)))
        return [Observation(*each) for each in json.loads(kept.read_text())]

    observed: dict[str, list[Observation]] = {}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for label, observations in zip(chosen, pool.map(run, chosen), strict=True):
            observed.setdefault(f"{label.repo}@{label.commit[:7]}", []).extend(observations)
    return observed


def main() -> None:
    arguments = parse_arguments()
    folders = [Path(name) if Path(name).is_dir() else labels.FOLDER / name for name in arguments.sets]
    sets = {folder: chosen_labels(folder, arguments) for folder in folders or sorted(labels.FOLDER.iterdir())}
    if not any(sets.values()):
        sys.exit(f"no labelled project was chosen in {', '.join(map(str, sets))}")
    for folder, chosen in sets.items():
        if not chosen:
            continue
        observed = observe(chosen, arguments.commit, arguments)
        versions = {arguments.commit or "installed": observed}
        lines = list(scores.shortfalls(observed)) if arguments.details else []
        if arguments.against:
            earlier = observe(chosen, arguments.against, arguments)
            lines += scores.changes(earlier, observed)
            versions = {arguments.against: earlier, **versions}
        print(f"== {folder.name}", *lines, *scores.table(versions), sep="\n")


if __name__ == "__main__":
    main()

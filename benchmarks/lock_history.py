"""Replays a repository's last commits against a lock, to count how often ordinary work raises CL601.

    python benchmarks/lock_history.py CLONE [COMMIT] [--commits 100]

It follows first parents, so a merged pull request is one commit. After each, the losses are accepted and
the lock is updated. Every finding is printed, since only a reader can tell whether a loss is real.
"""

import argparse
import collections
import os
import subprocess
import tempfile
from pathlib import Path

from cachelint import engine
from cachelint.lock import update
from cachelint.lock.file import write_lock
from cachelint.lock.model import Note
from cachelint.project.deployment_names import is_deployment_file
from cachelint.project.roots import LOCK_FILE

OPTIONS = engine.Options(select=("CL6",), fix_planning="none", jobs=1)


def git(clone, *arguments):
    return subprocess.check_output(["git", "-C", clone, *arguments])


def sources(clone, commit):
    """The blob of each file that cachelint reads, by path."""
    found = {}
    for line in filter(None, os.fsdecode(git(clone, "ls-tree", "-rz", commit)).split("\0")):
        details, path = line.split("\t", 1)
        mode, _, blob = details.split()
        is_read = path.endswith((".py", ".sql")) or is_deployment_file(path)
        if is_read and mode.startswith("100") and ".." not in Path(path).parts:
            found[path] = blob
    return found


def check_out(clone, tree, before, after):
    for path in before.keys() - after.keys():
        (tree / path).unlink()
    for path, blob in after.items() - before.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_bytes(git(clone, "cat-file", "blob", blob))


def relock(part):
    """Whether the lock changed."""
    comparison = part.comparison
    for name in {loss.id for loss in comparison.losses}:
        comparison = comparison.with_lock(update.accepted(comparison, name, Note("replayed", "", "")))
    lock = update.updated(comparison, lambda path: True)
    write_lock(part.project.root / LOCK_FILE, lock)
    return lock != part.lock


def replay(clone, commits, tree):
    (tree / ".git").mkdir()
    tally, files = collections.Counter(), {}
    for commit in commits:
        before, files = files, sources(clone, commit)
        if files == before:
            continue
        check_out(clone, tree, before, files)
        part = engine.check([tree], OPTIONS).projects[0]
        for finding in part.findings:
            print(
                f"{commit[:10]} {finding.span.path}:{finding.span.line} {finding.code} {finding.message}",
                flush=True,
            )
        has_changed = relock(part)
        if before:
            tally.update({finding.code for finding in part.findings}, source=1, lock=int(has_changed))
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone")
    parser.add_argument("commit", nargs="?", default="HEAD")
    parser.add_argument("--commits", type=int, default=100)
    options = parser.parse_args()
    listed = git(
        options.clone, "rev-list", "--first-parent", "--reverse", f"-{options.commits + 1}", options.commit
    )
    commits = listed.decode().split()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CACHELINT_CACHE_DIR"] = os.path.join(scratch, "results")
        (tree := Path(scratch, "service").resolve()).mkdir()
        tally = replay(options.clone, commits, tree)
    print(
        f"{len(commits) - 1} commits: {tally['source']} changed source, {tally['lock']} changed the lock, "
        f"{tally['CL601']} raised CL601, {tally['CL602']} raised CL602"
    )


if __name__ == "__main__":
    main()

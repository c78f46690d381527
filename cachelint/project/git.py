"""What git knows of a project. Without git, or outside a repository, the answers are empty."""

import subprocess
from pathlib import Path


def user_name(folder: Path) -> str:
    return _ask(folder, "config", "user.name")


def commit(folder: Path) -> str:
    return _ask(folder, "rev-parse", "--verify", "--quiet", "HEAD")


def changed_files(folder: Path) -> list[str]:
    """Those below `folder` that differ from the commit or are not in it, relative to `folder`."""
    differing = _ask(folder, "diff", "--no-ext-diff", "--name-only", "--relative", "-z", "HEAD")
    untracked = _ask(folder, "ls-files", "--others", "--exclude-standard", "-z")
    return [name for name in f"{differing}\0{untracked}".split("\0") if name]


def _ask(folder: Path, *arguments: str) -> str:
    # A repository's settings may name a file monitor, which is a program.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        answer = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    except OSError:
        return ""
    return answer.stdout.strip() if answer.returncode == 0 else ""

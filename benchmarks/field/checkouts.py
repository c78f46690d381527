"""Pinned projects as scratch folders, and cachelint at any of its commits. No project's code is run."""

import io
import os
import subprocess
import sys
import threading
from collections.abc import Iterable
from pathlib import Path

from labels import Edit

SUFFIXES = (".py", ".toml", ".txt", ".conf", ".acl", ".yaml", ".yml", ".sh", ".sql")
"""The files that the labels cover."""
OWN_REPOSITORY = Path(__file__).resolve().parents[2]


def git(repository: Path, *arguments: str, stdin: bytes | None = None) -> bytes:
    run = subprocess.run(["git", "-C", repository, *arguments], input=stdin, capture_output=True)
    if run.returncode:
        raise SystemExit(f"git {arguments[0]} failed in {repository}: {os.fsdecode(run.stderr).strip()}")
    return run.stdout


class Clones:
    """A folder of clones, each in or just under OWNER+NAME. With a `host`, what it lacks is fetched."""

    def __init__(self, folder: Path, host: str | None) -> None:
        self._folder = folder
        self._host = host
        self._fetching = threading.Lock()

    def files(self, repo: str, commit: str) -> dict[str, bytes]:
        clone = self._clone(repo, commit)
        blobs = {}
        for entry in git(clone, "ls-tree", "-rz", commit).split(b"\0")[:-1]:
            details, _, path = os.fsdecode(entry).partition("\t")
            mode, _, blob = details.split()
            if mode.startswith("100") and path.endswith(SUFFIXES) and ".." not in path.split("/"):
                blobs[path] = blob
        stream = io.BytesIO(git(clone, "cat-file", "--batch", stdin="\n".join(blobs.values()).encode()))
        files = {}
        for path in blobs:
            size = stream.readline().split()[-1]
            if size != b"missing":  # A partial clone lacks large files.
                files[path] = stream.read(int(size) + 1)[:-1]
        return files

    def _clone(self, repo: str, commit: str) -> Path:
        folder = self._folder / repo.replace("/", "+")
        if self._host:
            with self._fetching:
                folder.mkdir(parents=True, exist_ok=True)
                git(folder, "init", "--quiet", "--bare")
                if not git(folder, "tag", "--list", f"pinned-{commit}"):
                    url, refspec = f"{self._host}/{repo}", f"{commit}:refs/tags/pinned-{commit}"
                    git(folder, "fetch", "--quiet", "--depth=1", url, refspec)
        for candidate in (folder, *sorted(folder.glob("*"))):
            if (candidate / "objects").is_dir() or (candidate / ".git").exists():
                return candidate
        raise SystemExit(f"there is no clone of {repo} in {folder}")


class Checkout:
    """A project's files in a scratch folder, which can be edited and put back."""

    def __init__(self, root: Path, files: dict[str, bytes]) -> None:
        self.root = root
        self._files = files
        (root / ".git").mkdir(parents=True)
        self.reset()

    def reset(self, edits: Iterable[Edit] = ()) -> None:
        """Only files that differ are written, so cachelint's cache stays warm for the rest."""
        wanted = dict(self._files)
        for (path, line), column, length, insert in sorted(edits, reverse=True):
            lines = wanted[path].decode().split("\n")
            text = lines[line - 1]
            lines[line - 1] = text[: column - 1] + insert + text[column - 1 + length :]
            wanted[path] = "\n".join(lines).encode()
        present = self._read()
        for path in present.keys() - wanted.keys():
            (self.root / path).unlink()
        for path, content in wanted.items():
            if present.get(path) != content:
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                (self.root / path).write_bytes(content)

    def keep(self) -> None:
        """Makes what is there now the state that `reset` returns to."""
        self._files = self._read()

    def _read(self) -> dict[str, bytes]:
        files = filter(Path.is_file, self.root.rglob("*"))
        return {file.relative_to(self.root).as_posix(): file.read_bytes() for file in files}


def resolve(revision: str) -> str:
    return git(OWN_REPOSITORY, "rev-parse", "--verify", f"{revision}^{{commit}}").decode().strip()


def install(commit: str, folder: Path) -> Path:
    """The `cachelint` program of that commit, in an environment with that commit's dependencies."""
    program = folder / "bin" / "cachelint"
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        source = f"git+{OWN_REPOSITORY.as_uri()}@{commit}"
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", source], check=True)
    return program

"""The code that speed.py measures on."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from cachelint.project.deployment_names import is_deployment_file

RELEASES = {
    "open-webui": "0.12.4",
    "litellm": "1.114.2",
    "langflow-base": "1.13.0",
    "apache-superset": "6.1.0",
}


def fetch(name: str, folder: Path) -> Path:
    """Unpacks the release's source once. Only a wheel will do, since an sdist runs its build code."""
    target = folder / f"{name}-{RELEASES[name]}"
    if not target.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch]
            wheel_only = ["--only-binary", ":all:", "--ignore-requires-python"]
            subprocess.run([*download, *wheel_only, f"{name}=={RELEASES[name]}"], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                members = [
                    m for m in wheel.namelist() if m.endswith((".py", ".sql")) or is_deployment_file(m)
                ]
                wheel.extractall(Path(scratch, "source"), members)
            Path(scratch, "source").rename(target)
    return target


def python_files(root: Path) -> list[Path]:
    return sorted(root.rglob("*.py"))


def count_lines(root: Path) -> int:
    return sum(path.read_bytes().count(b"\n") for path in python_files(root))


def mark_as_project(root: Path) -> Path:
    """Keeps cachelint from looking further up, and Semgrep from leaving out test folders."""
    (root / "cachelint.toml").touch()
    (root / ".semgrepignore").touch()
    return root


def typical_file(root: Path) -> Path:
    """The file of median size among those that mention a cache."""
    files = [path for path in python_files(root) if b"cache" in path.read_bytes()] or python_files(root)
    return sorted(files, key=lambda path: path.stat().st_size)[len(files) // 2]


_HEADER = "import redis\n\ncache = redis.Redis()\n"
_LEAK = """

def report_{n}(db, tenant_id, month):
    key = f"report-{n}:{{month}}"
{branches}    if (hit := cache.get(key)) is not None:
        return hit
    rows = db.load(tenant_id=tenant_id, month=month)
    cache.set(key, rows)
    return rows
"""
_BRANCH = '    if db.has_option("{n}"):\n        key += ":{n}"\n'


def write_leaks(target: Path, files: int = 1, findings: int = 1, branches: int = 0) -> Path:
    """A project with so many files, leaks in each file, and branches that shape each leak's key."""
    target.mkdir(parents=True)
    choices = "".join(_BRANCH.format(n=n) for n in range(branches))
    for file in range(files):
        leaks = (_LEAK.format(n=file * findings + n, branches=choices) for n in range(findings))
        (target / f"reports_{file}.py").write_text(_HEADER + "".join(leaks))
    return mark_as_project(target)

"""Unpack the Python files of the releases in tests/upstream/releases.txt. Nothing is installed or run.

    python3 scripts/fetch_releases.py

They go to .releases, or to the folder that CACHELINT_RELEASES names; the tests look in the same places.
"""

import os
import re
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
HOME = Path(os.environ.get("CACHELINT_RELEASES") or CHECKOUT / ".releases")
# The same wheels on every machine. Without a wheel, pip would run the release's setup.py.
DOWNLOAD = [
    *(sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"),
    *("--python-version=3.11", "--ignore-requires-python", "--disable-pip-version-check"),
    *(f"--platform=manylinux{tag}_x86_64" for tag in ("2014", "_2_24", "_2_27", "_2_28", "_2_34")),
]
BATCHES = 6


def fetch(pins: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        pip = subprocess.run([*DOWNLOAD, "--dest", scratch, *pins], capture_output=True, text=True)
        if pip.returncode:
            sys.exit(pip.stderr)
        for wheel in list(Path(scratch).glob("*.whl")):
            name, version = wheel.name.split("-")[:2]
            folder = Path(scratch, f"{re.sub('[_.]', '-', name).lower()}=={version}")
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(
                    folder, [each for each in archive.namelist() if each.endswith((".py", ".pyi"))]
                )
            folder.rename(HOME / folder.name)


def main() -> None:
    HOME.mkdir(parents=True, exist_ok=True)
    (HOME / ".gitignore").write_text("*\n")
    listed = re.findall(r"(?m)^[\w-]+==\S+", (CHECKOUT / "tests/upstream/releases.txt").read_text("utf-8"))
    # Sorted and dealt out in turn, so that no call of pip gets two releases of one library.
    missing = sorted(pin for pin in listed if not (HOME / pin).is_dir())
    with ThreadPoolExecutor(BATCHES) as pool:
        list(pool.map(fetch, filter(None, (missing[start::BATCHES] for start in range(BATCHES)))))


if __name__ == "__main__":
    main()

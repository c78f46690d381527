"""Install this checkout in a virtual environment, then lint the demo, run the tests or check the style.

    python3 scripts/run.py demo | test | lint  [arguments for cachelint check or pytest]

The environment is .venv, or the folder that CACHELINT_VENV names.
"""

import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
VENV = Path(os.environ.get("CACHELINT_VENV") or CHECKOUT / ".venv").resolve()
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")


def run(program, *arguments):
    environment = {**os.environ, "PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"}
    return subprocess.call([PROGRAMS / program, *arguments], cwd=CHECKOUT, env=environment)


def install(*groups):
    import tomllib

    # Read here because `pip install --group` needs pip 25.1.
    known = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["dependency-groups"]
    tools = [requirement for group in groups for requirement in known[group]]
    print(f"Installing into {VENV}", file=sys.stderr, flush=True)
    if not any(PROGRAMS.glob("pip*")) and subprocess.call([sys.executable, "-m", "venv", VENV]):
        sys.exit(2)
    if run(
        "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", ".[probe]", *tools
    ):
        sys.exit(2)


def demo(arguments):
    install()
    # The demo's findings are the point, so they do not fail this command.
    return run("cachelint", "check", "fixtures/demo", "--exit-zero", *arguments)


def test(arguments):
    install("test")
    return run("pytest", *arguments)


def lint(arguments):
    install("test", "lint")
    checks = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy", "--strict"], ["lint-imports"])
    return max((run(*command) for command in checks), key=abs)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cachelint needs Python 3.11 or newer")
    task = {"demo": demo, "test": test, "lint": lint}.get("".join(sys.argv[1:2]))
    if task is None:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    sys.exit(task(sys.argv[2:]))

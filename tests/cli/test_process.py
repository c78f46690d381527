"""The real command with the real analysis, as a shell starts it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from ..workspace import LEAK

CACHELINT = str(Path(sys.executable).with_name("cachelint"))
HEAVY = {
    "astroid",
    "crossplane",
    "httpx",
    "libcst",
    "numpy",
    "pathspec",
    "pygls",
    "sarif_om",
    "scipy",
    "yaml",
}


def run(*arguments, **environment):
    return subprocess.run(
        [CACHELINT, *arguments], capture_output=True, text=True, env=os.environ | environment
    )


@pytest.mark.parametrize("arguments", ["--help", "--version", "check --help", "explain CL101"])
def test_light_commands_import_no_parser(arguments):
    result = run(*arguments.split(), PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "click" in imported
    assert imported & HEAVY == set()


def test_non_ascii_paths_in_an_ascii_terminal(workspace):
    workspace.write({"données/キャッシュ.py": LEAK})
    result = run("check", PYTHONIOENCODING="ascii")
    assert (result.returncode, result.stderr) == (1, "")
    assert "CL101" in result.stdout
    [finding] = json.loads(run("check", "--format", "json", LC_ALL="C").stdout)["findings"]
    assert finding["path"] == "données/キャッシュ.py"


def test_excerpt_follows_the_coding_cookie(workspace):
    source = "# coding: latin-1\r\n" + LEAK.replace("key", "clé").replace("\n", "\r\n")
    workspace.write({"x.py": source.encode("latin-1")})
    assert "clé = hashlib.sha256(prompt.encode()).hexdigest()\n" in workspace.run("check").stdout


def test_checked_code_is_never_run(workspace):
    marker = workspace.root / "ran"
    names = ["click", "threading", "signal", "redis", "sitecustomize", "pathspec", "json", "setup"]
    workspace.write({f"{name}.py": f"open({str(marker)!r}, 'w')" for name in names} | {"app.py": LEAK})
    assert run("check", "--jobs", "2", "--no-cache").returncode in (0, 1)
    assert not marker.exists()


def test_reader_that_goes_away_is_no_error(workspace):
    workspace.write({"x.py": LEAK})
    with subprocess.Popen([CACHELINT, "check"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_reader_of_a_diff_that_goes_away_is_no_error(workspace):
    workspace.write({"x.py": LEAK.replace("(prompt)", "(tenant_id, prompt)")})
    command = [CACHELINT, "check", "--diff"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read().startswith(b"would fix")
        assert process.wait() == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ctrl_c_exits_quietly_and_leaves_no_worker(workspace):
    filler = "".join(f"def add{n}(a, b):\n    return [a, b, {n}]\n" for n in range(1000))
    workspace.write({f"module{n}.py": f"{LEAK}{filler}# {n}" for n in range(300)})
    process = subprocess.Popen(
        [CACHELINT, "check", "--jobs", "2", "--no-cache"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        deadline = time.monotonic() + 20
        while not children.read_text():
            assert process.poll() is None, "the run ended without starting a worker"
            assert time.monotonic() < deadline, "no worker was started"
            time.sleep(0.02)
        time.sleep(0.2)
        os.killpg(process.pid, signal.SIGINT)
        # The pipes reach their end only once every worker has gone too.
        assert process.communicate(timeout=30) == (b"", b"Interrupted.\n")
        assert process.returncode == 130
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()

import re

import pytest

from cachelint.probe import Check, Result

from ..workspace import workspace  # noqa: F401

FAST, SLOW = [30.0, 32.0, 35.0], [140.0, 150.0, 165.0]


@pytest.fixture
def probe_file(tmp_path):
    """A stored probe result in which every check passes, but for the statuses given; None drops a check."""

    def write(
        verdict="isolated", shown_by=("timing",), principals="keys", text="Seen.", template=None, **statuses
    ):
        checks = []
        for name in (
            *("controls", "prefix-isolation", "request-shapes", "client-override", "response-cache"),
            *("cache-headers", "cached-token-counts", "hit-metrics"),
        ):
            if status := statuses.get(name.replace("-", "_"), "pass"):
                times = {
                    "controls": {"fresh": SLOW, "own": FAST},
                    "prefix-isolation": {"cold": SLOW, "other": FAST if status == "leak" else SLOW},
                }
                checks.append(
                    Check(name, "chat", status, text, None, {"shown_by": list(shown_by)}, times.get(name, {}))
                )
        result = Result(
            verdict, text, text, text, principals, text, "0", checks, [], [text], {"requests": 9}, template
        )
        path = tmp_path / f"probe-{len(list(tmp_path.iterdir()))}.json"
        path.write_text(result.to_json())
        return str(path)

    return write


@pytest.fixture
def review(workspace):  # noqa: F811
    """Runs the review. The result has `answers`, a status by point, and `why`."""

    def run(*arguments):
        result = workspace.run("review", "--format", "markdown", *arguments)
        rows = re.findall(r"^\| (\d) \| [^|]+ \| \*\*([a-z ]+)\*\* \| (.*) \|$", result.stdout, re.MULTILINE)
        result.answers = {int(number): status for number, status, _ in rows}
        result.why = {int(number): why for number, _, why in rows}
        return result

    return run

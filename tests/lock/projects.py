"""Small services whose keys hold `shelf`, a name that says nothing of principals."""

import json
import re

HEAD = "import redis\nfrom app import db\n\nstore = redis.Redis()\n"


def cache(key='f"price:{shelf}:{item}"', name="price", parameters="shelf, item", before="", load=None):
    return f"""

def {name}({parameters}):
    {before}
    key = {key}
    value = store.get(key)
    if value is None:
        value = db.load({load or parameters})
        store.set(key, value)
    return value
"""


def module(*arguments, **options):
    return HEAD + cache(*arguments, **options)


def unresolved(key="make_key(shelf, item)", **options):
    return "def make_key(*parts): raise NotImplementedError\n" + module(key, **options)


def lock(workspace, files):
    workspace.write(files)
    result = workspace.run("lock")
    assert result.exit_code == 0, result.output


def text(workspace):
    return (workspace.root / "cachelint.lock").read_text()


def findings(workspace, *paths):
    return workspace.report("--select", "CL6", *paths)["findings"]


def codes(workspace, *paths):
    return [each["code"] for each in findings(workspace, *paths)]


def entries(workspace):
    return json.loads(workspace.run("inventory", "--format", "json").stdout)["entries"]


def accept_reported(workspace, reason="prices are the same on every shelf"):
    """Does as the finding's advice says."""
    [finding] = findings(workspace)
    name = re.search(r"--accept (\w+)", finding["advice"])[1]
    return workspace.run("lock", "--accept", name, "--reason", reason, "--by", "Security")

"""Fixtures for testing all that surrounds the analysis. In a conftest: `from ..workspace import ...`."""

import json
import re
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from cachelint import engine
from cachelint.cli import main
from cachelint.findings import FileError, Finding, Related, Span
from cachelint.pipeline import Outcome

# The one-file fault that tests with the real analysis use: CL101.
LEAK = """\
import hashlib

import redis
from openai import OpenAI

store = redis.Redis()
llm = OpenAI()


def answer(prompt):
    key = hashlib.sha256(prompt.encode()).hexdigest()
    cached = store.get(key)
    if cached is not None:
        return cached
    reply = llm.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": prompt}])
    store.set(key, reply.choices[0].message.content)
    return reply.choices[0].message.content
"""


class Workspace:
    """A repository that is the working directory."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def run(self, *arguments, **options):
        return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)

    def report(self, *arguments):
        return json.loads(self.run("check", "--format", "json", *arguments).stdout)

    def found(self, *arguments):
        return [
            f"{each['path']}:{each['line']} {each['code']}" for each in self.report(*arguments)["findings"]
        ]


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    root = tmp_path.resolve() / "service"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    for name in ("NO_COLOR", "FORCE_COLOR", "CLICOLOR_FORCE"):
        monkeypatch.delenv(name, raising=False)
    return Workspace(root)


@pytest.fixture
def scripted_analysis(monkeypatch):
    """Puts findings exactly where a test's files say.

    `CL101(text)` is a finding on that text, and `CL101_strict(text)` one that only --strict gives.
    `uses(NAME)` is a related location of the findings whose text is NAME. `UNPARSABLE` fails its file.
    """
    monkeypatch.setattr("cachelint.inventory.entries.unresolved_paths", lambda project, outcome: [])
    monkeypatch.setattr(engine, "_analyse", lambda project, options, progress: _scripted(project))


def _scripted(project):
    texts, errors = {}, []
    for path in (*project.python_files, *project.deployment_files):
        try:
            text = re.sub(r"\r\n?", "\n", project.read(path).decode("utf-8-sig", "replace"))
        except OSError as error:
            errors.append(FileError(path, str(error)))
            continue
        if "UNPARSABLE" in text:
            errors.append(FileError(path, "invalid syntax"))
        else:
            texts[path] = text
    findings = []
    for path, text in texts.items():
        for match in re.finditer(r"(CL\d{3})(_strict)?\(((?:[^()]|\([^()]*\))*)\)", text):
            if match[2] and not project.config.strict:
                continue
            related = tuple(
                Related(_span(other, use, 1), "read here")
                for other in texts
                for use in re.finditer(rf"uses\(({re.escape(match[3])})\)", texts[other])
            )
            symbol = ["<module>", *re.findall(r"def (\w+)", text[: match.start()])][-1]
            message = f"the key `{match[3]}` lacks the tenant"
            findings.append(Finding(match[1], message, _span(path, match, 3), "Add it.", related, symbol))
    no_facts = SimpleNamespace(of=lambda kind: ())
    return Outcome(tuple(findings), tuple(errors), lambda: no_facts, "")


def _span(path, match, group):
    def position(offset):
        return match.string.count("\n", 0, offset) + 1, offset - match.string.rfind("\n", 0, offset)

    return Span(path, *position(match.start(group)), *position(match.end(group)))

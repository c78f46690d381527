import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from ..lock import projects
from ..workspace import LEAK

MARKUP = "</pre></svg><img src=x onerror=f()> ![a](//b) [c](d) | `` ` <b>\\| ``` https://e.example &amp;"
MARKED_UP = LEAK.replace("key = ", f'key = r"{MARKUP}" + ').replace(
    "hexdigest()", f"hexdigest()  # cachelint: ignore[CL101] {MARKUP} \u202e"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.elements if tag == name]


def test_the_page_is_whole_and_needs_nothing_else(workspace, probe_file):
    workspace.write({"app.py": LEAK})
    result = workspace.run(
        "review", "--probe", probe_file("leak", prefix_isolation="leak"), "-o", "review.html"
    )
    assert "1. Tenant and user are mandatory in cache keys: fail" in result.stderr
    html = (workspace.root / "review.html").read_text()
    page = Page(html)
    targets = {f"#{attributes['id']}" for _, attributes in page.elements if "id" in attributes}
    assert {each["href"] for _, each in page.elements if "href" in each} == targets
    assert not [each for _, each in page.elements if "src" in each]
    assert "url(" not in html
    assert not page.all("script")
    assert "<mark>hashlib.sha256(prompt.encode()).hexdigest()</mark>" in html
    assert "the entry is written here" in page.text
    assert "{hash(prompt)}" in page.text


def test_the_plot_places_each_request_by_its_time(workspace, probe_file):
    workspace.write({"app.py": LEAK})
    page = Page(workspace.run("review", "--probe", probe_file("leak", prefix_isolation="leak")).stdout)
    dots = [float(each["cx"]) for each in page.all("circle")]
    cold, other, own = dots[:3], dots[3:6], dots[6:]
    assert other == own
    zero = float(page.all("line")[0]["x1"])
    assert (cold[1] - zero) / (other[1] - zero) == pytest.approx(150 / 32, rel=0.01)


@pytest.mark.parametrize("times", [[], [0], [1e-300], [1e308, 1e308], [10**400]])
@pytest.mark.parametrize("output_format", ["html", "markdown"])
def test_odd_timings_are_drawn(workspace, probe_file, times, output_format):
    stored = json.loads(Path(probe_file()).read_text())
    for check in stored["checks"]:
        check["latency_ms"] = {"cold": times, "newer": times}
    workspace.write({"app.py": "", "p.json": json.dumps(stored)})
    assert workspace.run("review", "--probe", "p.json", "--format", output_format).exit_code == 0


@pytest.mark.parametrize("output_format", ["html", "markdown"])
def test_source_and_server_text_stay_text(workspace, probe_file, output_format):
    def page(name, source, text):
        workspace.write({name: source})
        shown = workspace.run("review", "--probe", probe_file(text=text), "--format", output_format).stdout
        (workspace.root / name).unlink()
        return Page(shown if output_format == "html" else MarkdownIt().enable("table").render(shown))

    def structure(page):
        return [(tag, list(attributes)) for tag, attributes in page.elements if tag != "code"]

    plain = page("app.py", MARKED_UP.replace(MARKUP, "plain"), "plain")
    for text in (MARKUP, f"1. {MARKUP}", f"# {MARKUP}", "---"):
        marked = page("<i>`|.py", MARKED_UP, text)
        assert structure(marked) == structure(plain)
    assert f"ignore[CL101] {MARKUP} \\u202e" in marked.text


@pytest.mark.parametrize("output_format", ["html", "markdown"])
def test_secrets_are_masked(workspace, output_format):
    source = LEAK.replace("key = ", 'secret = "correct horse"; key = secret + ')
    workspace.write({"app.py": source})
    shown = workspace.run("review", "--format", output_format).stdout
    assert "CL101" in shown
    assert "horse" not in shown


def test_a_md_file_gets_markdown(workspace):
    workspace.write({"app.py": LEAK})
    workspace.run("review", "-o", "review.md")
    assert (workspace.root / "review.md").read_text().startswith("# Cache isolation review: service\n")


def test_reading_a_probe_needs_no_extra(workspace, probe_file):
    workspace.write({"app.py": "x = 1\n"})
    script = "import sys; sys.modules.update(httpx=None, scipy=None); import cachelint.cli as c; c.main()"
    command = [sys.executable, "-c", script, "review", "--probe", probe_file()]
    assert "<circle" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("output_format", ["html", "markdown"])
def test_it_opens_with_the_counts_and_says_who_accepted_what(workspace, output_format):
    sound = projects.module('f"a:{tenant_id}:{item}"', parameters="tenant_id, item")
    projects.lock(workspace, {"a.py": sound, "leak.py": LEAK})
    workspace.write({"b.py": projects.unresolved()})
    projects.accept_reported(workspace, f"it joins them {MARKUP}")
    shown = workspace.run("review", "--format", output_format).stdout
    page = Page(shown if output_format == "html" else MarkdownIt().enable("table").render(shown))
    opening = page.text.partition("Evidence")[0]
    assert all(each in opening for each in ("1 reviewed", "1 open", "1 failing", "Security", MARKUP, "b.py:"))
    assert not page.all("img")


def test_it_names_the_commit_the_configuration_and_the_lock(workspace, review):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], text=True).strip()

    projects.lock(workspace, {"a.py": projects.module(), "cachelint.toml": 'tenancy = "multi"'})
    assert "not in a git repository" in review().stdout
    git("init", "-q")
    git("add", ".")
    git("commit", "-m", "Start")
    workspace.write({"review.md": "An earlier review is no change to the source."})
    shown = review().stdout
    assert f"`{git('rev-parse', 'HEAD')}`\n" in shown
    assert "`cachelint.toml`" in shown
    assert "`cachelint.lock`, up to date" in shown

    workspace.write({"a.py": projects.module('f"price:{item}"')})
    changed = review()
    assert "uncommitted changes to 1 file" in changed.stdout
    assert "out of date" in changed.stdout
    assert (changed.answers[1], "CL601" in changed.why[1]) == ("fail", True)


def test_long_lists_are_grouped_before_the_appendix(workspace, review):
    for number in range(30):
        leak = projects.module(f'f"leak{number}:{{item}}"', parameters="tenant_id, item")
        unread = projects.unresolved(f'"unread{number}:" + make_key(shelf, item)')
        workspace.write(
            {f"part{number % 10}/leak{number}.py": leak, f"part{number % 10}/open{number}.py": unread}
        )
    front, appendix = review().stdout.split("# Appendix")
    assert "30 findings" in front
    assert len(front.splitlines()) < 80
    assert all(f"/{name}{number}.py:" in appendix for name in ("leak", "open") for number in range(30))

"""However the site's file or a helper's is saved or laid out, the findings are those of the plain file."""

import codecs
import dataclasses
from pathlib import Path

import pytest

from cachelint import pipeline
from cachelint.project.config import load_config
from cachelint.project.files import discover
from cachelint.project.sources import Sources, cut

from ..pipeline.service import FILES, SCOPED_KEYS, leaks
from .respellings import RESPELLINGS

SOURCES = {path: text for path, text in FILES.items() if path.endswith(".py") and text}
FIXTURES = sorted({path.parent for path in Path(__file__).parents[2].glob("fixtures/*/*/*.py")})
NOTE = "# résumé\n"

SAVINGS = {
    "BOM": lambda text: codecs.BOM_UTF8 + (NOTE + text).encode(),
    "CRLF": lambda text: (NOTE + text).replace("\n", "\r\n").encode(),
    "CR": lambda text: (NOTE + text).replace("\n", "\r").encode(),
    "mixed line ends": lambda text: (NOTE + text).replace(":\n", ":\r\n").encode(),
    "no last line end": lambda text: (NOTE + text).rstrip().encode(),
    "latin-1": lambda text: ("# coding: latin-1\n" + text + "# é\n").encode("latin-1"),
    "shift_jis": lambda text: ("# -*- coding: shift_jis -*-\n" + text + "# 表\n").encode("shift_jis"),
    "form feeds": lambda text: (NOTE + text.replace("\n\n", "\n\f\n").replace("\nllm", "\n\fllm")).encode(),
    "separators in a comment": lambda text: ("# \u2028 \x85 \x0b \x1c \f\n" + text).encode(),
}


def placed(outcome):
    assert outcome.errors == ()
    return [each for each in outcome.findings if each.span.path in SOURCES]


def kinds(outcome):
    return sorted([(each.span.path, each.code, each.symbol) for each in outcome.findings] + [*outcome.errors])


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_encodings_and_line_ends_move_nothing(service, save):
    expected = placed(service.uncached({path: NOTE + text for path, text in SOURCES.items()}))
    service.write({path: save(text) for path, text in SOURCES.items()})
    assert placed(service.uncached()) == expected != []


@pytest.mark.parametrize("keys", [FILES["shop/keys.py"], SCOPED_KEYS], ids=["leaking", "scoped"])
@pytest.mark.parametrize("respell", RESPELLINGS.values(), ids=RESPELLINGS)
def test_layouts(service, respell, keys):
    service.write({"shop/keys.py": keys})
    respelled = {path: respell(text) for path, text in (SOURCES | {"shop/keys.py": keys}).items()}
    assert kinds(service.uncached(respelled)) == kinds(service.uncached())


@pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
@pytest.mark.parametrize("layout", ["semicolons", "exploded", "tabs"])
def test_every_fixture_in_another_layout(folder, layout):
    project = discover(folder, load_config(folder))
    overlays = {
        path: RESPELLINGS[layout](project.read(path).decode()).encode() for path in project.python_files
    }
    before = pipeline.analyse(project, use_cache=False)
    after = pipeline.analyse(dataclasses.replace(project, overlays=overlays), use_cache=False)
    assert kinds(after) == kinds(before)


def test_non_ascii_paths_and_names_keep_their_columns(service):
    def renamed(text):
        text = text.replace("shop", "läden").replace("reply_key", "返信の鍵").replace("answer", "réponse")
        return text.replace("    key = ", '    mood = "é😀"; key = ')

    (service.root / "shop/chat.py").unlink()
    service.write({renamed(path): renamed(text) for path, text in SOURCES.items()})
    for outcome in service.analyse(), service.afresh():
        (finding,) = (each for each in outcome.findings if each.code == "CL101")
        assert (finding.span.path, finding.symbol) == ("läden/chat.py", "réponse")
        lines = Sources(service.project()).lines(finding.span.path)[finding.span.line - 1 :][:1]
        assert cut(lines, finding.span) == "返信の鍵(tenant_id, user_id, prompt)"


def test_a_file_name_that_is_not_utf_8_survives_the_cache(service):
    try:
        (service.root / "shop/chat.py").rename(service.root / "shop/caf\udce9.py")
    except OSError:
        pytest.skip("this file system refuses such names")
    assert leaks(service.analyse()) == leaks(service.afresh()) == ["shop/caf\udce9.py"]


def test_a_class_on_one_line_and_definitions_under_conditions(service):
    store = """\
import redis
class Connected: redis = redis.Redis(); retries = 3
if True:
    class Replies(Connected):
        def recall(self, key): return self.redis.get(key)
        @(
            lambda method: method
        )
        def unused(self): pass
        def remember(self, key, text): self.redis.set(key, text)
try: replies = Replies()
finally: pass
"""
    assert kinds(service.uncached({"shop/store.py": store})) == kinds(service.uncached())


def _elifs(count):
    branches = "".join(f"    elif prompt == 'q{n}':\n        style = {n}\n" for n in range(count))
    return f"    if not prompt:\n        style = 0\n{branches}"


BULK = {
    "400 elifs": _elifs(400),
    "400 returning elifs": _elifs(400).replace("style =", "return"),
    "a sum": f"    style = {' + '.join(['prompt'] * 900)}\n",
    "alternatives": f"    style = {' or '.join(['prompt'] * 8000)}\n",
    "method calls": f"    style = prompt{'.strip()' * 400}\n",
    "adjacent strings": f"    style = {'`a` ' * 4000}\n".replace("`", '"'),
    "nested lists": f"    style = {'[' * 90}prompt{']' * 90}\n",
    "nested lambdas": f"    style = {'lambda: ' * 400}prompt\n",
    "the prompt rebuilt": "    prompt = prompt.strip()\n" * 30,
    "doubling": "    style = prompt\n" + "    style = style + style\n" * 200,
    "huge constants": "    style = 99999**9999\n" + "    style = style * style\n" * 20 + "    [0] * 10**10\n",
    "3.12": "    type Style[T] = list[T]\n    style = f'{prompt['a']:{'\\n'}}'\n",
    "3.13": "    def styled[T = str](value: T) -> T: return value\n",
    "3.14": "    try: style = t'{prompt}'\n    except KeyError, TypeError: pass\n",
}


@pytest.mark.parametrize(
    ("path", "before"), [("shop/chat.py", "    key ="), ("shop/keys.py", "    digest =")]
)
@pytest.mark.parametrize("bulk", BULK.values(), ids=BULK)
def test_long_deep_and_newer_code_beside_the_key(service, path, before, bulk):
    outcome = service.uncached({path: FILES[path].replace(before, bulk + before)})
    assert (leaks(outcome), outcome.errors) == (["shop/chat.py"], ())


def test_newer_syntax_in_the_key_itself(service):
    def keys(key):
        return {"shop/keys.py": FILES["shop/keys.py"].replace('f"reply:{digest}"', key)}

    assert leaks(service.uncached(keys('f"{"reply"}:{digest}"')))
    scoped = service.uncached(keys('f"{"reply"}:{tenant_id}:{user_id}:{digest}"'))
    assert (leaks(scoped), scoped.errors) == ([], ())

import ast
import multiprocessing
import os
import subprocess
import sys

import pytest

from cachelint.program.parsing import ParseError, decode, parse, sandbox

NEWER = "\ndef generic[T](a): return f'{a['k']}'\n"
needs_lowering = pytest.mark.skipif(sys.version_info >= (3, 15), reason="the interpreter reads it all")

ODD_BUT_VALID = {
    "bom": b"\xef\xbb\xbfx = '\xc3\xa9'\n",
    "crlf": b"x = '''a\r\nb'''\r\ny = 2\r\n",
    "mixed newlines": b"x = 1\ry = 2\r\nz = 3\n",
    "final cr": b"x = 1\r",
    "tabs": b"if x:\n\ty = 1\n",
    "no final newline": b"x = 1",
    "latin-1": b"# coding: latin-1\nx = '\xe9'\n",
    "cookie on line two": b"#!/bin/python\n# -*- coding: cp1252 -*-\nx = '\x80'\n",
    "shift_jis": "# coding: shift_jis\nx = '表'\n".encode("shift_jis"),
    "cp932": "# coding: cp932\nx = '髙'\n".encode("cp932"),
    "utf-7": b"# coding: utf-7\nx = '+AOk-'\n",
    "unicode_escape": b"# coding: unicode_escape\nx = '\\xe9'\n",
    "continuation": b"x = 1 + \\\n  2   \n",
    "lone backslash": b"\\\nx = 1\n",
    "comment ending in a backslash": b"x = 1 # \\\n",
    "form feeds": b"\x0c\nx = 1\n\x0cy = 2\n",
    "space before a colon": b"try: a\nexcept E : b\ntry: a\nexcept* E : b\n",
    "parenthesised target": b"(x): int = 1\n",
    "non-ascii names": "\ufb01le = 'é😀'; größe = 1\n".encode(),
    "3,100 adjacent strings": b"x = (" + b"'a' " * 3100 + b")\n",
    "8,000 alternatives": b"x = " + b" or ".join([b"a"] * 8000) + b"\n",
    "a large dict": b"x = {" + b"'key': 1," * 20_000 + b"}\n",
}


@pytest.mark.parametrize("tail", ["", NEWER], ids=["alone", "beside newer syntax"])
@pytest.mark.parametrize("data", ODD_BUT_VALID.values(), ids=ODD_BUT_VALID)
def test_what_python_compiles_is_read_as_python_reads_it(data, tail):
    text = decode(data)
    expected = ast.parse(data).body
    found = parse(text + tail).tree.body[: len(expected)]
    assert "\r" not in text
    assert [(ast.dump(node), node.lineno) for node in found] == [
        (ast.dump(node), node.lineno) for node in expected
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"x = 1\ny\0 = 2\n", "line 2 holds a NUL"),
        (b"x = 'a\0'\n", "line 1 holds a NUL"),
        ("x = 1\n".encode("utf-16-le"), "UTF-16"),
        ("x = 1\n".encode("utf-16"), "save it as UTF-8"),
        (b"# coding: nonsense\n", "unknown encoding: nonsense"),
        (b"# coding: hex\n", "not a text encoding"),
        (b"\xef\xbb\xbf# coding: latin-1\n", "encoding problem"),
        (b"x = '\xe9'\n", "save it as UTF-8"),
        (b"x = 1\r\n\r\ny = '\xe9'\n", "byte 0xe9 in position 14"),
        (b"# coding: unicode_escape\nx = '\\ud800'\n", "not Python source"),
    ],
)
def test_unreadable_bytes_name_their_cause(data, cause):
    with pytest.raises(ParseError, match=cause):
        parse(decode(data))


def elifs(count):
    return "if a: pass\n" + "elif a: pass\n" * count


@pytest.mark.parametrize("tail", ["", NEWER])
@pytest.mark.parametrize(
    "source",
    [elifs(400), "a" + "+a" * 600, "a" + ".f()" * 300, "[" * 150 + "]" * 150, "lambda: " * 500 + "0"],
    ids=["elif", "sum", "calls", "lists", "lambdas"],
)
def test_depth_beyond_libcst_visitors_is_read(source, tail):
    assert len(parse(source + tail).tree.body) == 1 + bool(tail)


@pytest.mark.parametrize("head", ["", NEWER])
@pytest.mark.parametrize(
    "source",
    [
        elifs(30_000),
        "a" + "+a" * 50_000,
        "a" + ".f()" * 30_000,
        "[" * 4000 + "]" * 4000,
        "lambda: " * 10_000 + "0",
        'f"{' * 2000 + "a" + '}"' * 2000,
    ],
    ids=["elif", "sum", "calls", "lists", "lambdas", "f-strings"],
)
def test_extreme_depth_is_an_error_and_no_crash(source, head):
    with pytest.raises(ParseError, match="nested"):
        parse(head + source)


@needs_lowering
def test_a_libcst_crash_costs_one_file():
    with pytest.raises(ParseError, match=r"line 2 .* LibCST crashed"):
        parse("x = 1\nlazy import a; b = " + " or ".join(["a"] * 30_000))
    assert isinstance(parse("lazy import a").tree.body[0], ast.Import)


@needs_lowering
def test_a_libcst_stall_costs_one_file(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sandbox, "CPU_SECONDS_PER_FILE", 0.05)
        with pytest.raises(ParseError, match="ran out of time"):
            parse("lazy import a; b = {" + "a: 1," * 100_000 + "}")
    assert isinstance(parse("lazy import a").tree.body[0], ast.Import)


@needs_lowering
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_pool_workers_do_not_share_the_parents_sandbox():
    sources = [f"lazy import m{number}" for number in range(8)]
    parse(sources[0])
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results = [*pool.map(parse, sources), parse(sources[0])]
    assert [parsed.tree.body[0].names[0].name for parsed in results] == [f"m{n % 8}" for n in range(9)]


def run(script, **options):
    command = [
        sys.executable,
        "-I",
        "-W",
        "error",
        "-c",
        "from cachelint.program.parsing import *\n" + script,
    ]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


def test_nothing_from_the_working_directory_runs(tmp_path):
    for name in ["sitecustomize", "json", "signal", "threading", "libcst", "cachelint", "resource", "gi"]:
        (tmp_path / f"{name}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    script = "print(len(parse('from gi.repository import *\\nlazy import this').tree.body))"
    result = run(script, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert (result.stdout, result.stderr) == ("2\n", "")
    assert not (tmp_path / "ran").exists()


def test_ordinary_source_is_parsed_quietly_and_without_libcst():
    result = run(r"""
import sys
text = 'x = "\\d"; y = 1if x else 2'
print(parse(text).text is text, "libcst" in sys.modules, "subprocess" in sys.modules)
""")
    assert (result.stdout, result.stderr) == ("True False False\n", "")

import ast

import pytest

from cachelint.program.parsing import ParseError, parse

SAME_TREE = [
    ("def f[T: (int, str) = int, *Ts, **P](a: T): return a", "def f(a: T): return a"),
    ("async def f[\n    T,  # item\n\n    U: 'a]',\n](a): return a", "async def f(a): return a"),
    ("class Box[T](Base[T]):\n    def get[U](self): pass", "class Box(Base[T]):\n    def get(self): pass"),
    ("class Box[\n  T\n]:\n\tsize = 1", "class Box:\n\tsize = 1"),
    ("type Key = tuple[str, int]", "Key = tuple[str, int]"),
    ("if x:\n    type Pair[T] = tuple[T, T]; y = 'é'", "if x:\n    Pair = tuple[T, T]; y = 'é'"),
    ("if x: pass\nelse: type Größe = int", "if x: pass\nelse: Größe = int"),
    ("type \\\n  LongerName = int", "LongerName = int"),
    ("try: a\nexcept A, B: b", "try: a\nexcept (A, B): b"),
    ("try: a\nexcept (A), b.B :\n  b", "try: a\nexcept (A, b.B): b"),
    ("try: a\nexcept* A, B:\n  b", "try: a\nexcept* (A, B): b"),
    ("lazy import a.b as c\nlazy from d import (e,\n f)", "import a.b as c\nfrom d import e, f"),
    ("x = [*a for a in b]", "x = [a for a in b]"),
    ("x = {**a for a in b}", "x = {a for a in b}"),
    ('k = f"a:{row["tenant"]}:{b}"', "k = f\"a:{row['tenant']}:{b}\""),
    ("k = f'{':'.join(parts)!r:>{row['w']}}'", 'k = f\'{":".join(parts)!r:>{row["w"]}}\''),
    ('k = f"{a # the "tenant" }\n + b}:{c}"', 'k = f"{a + b}:{c}"'),
    ('k = f"{a \\\n + b}"', 'k = f"{a + b}"'),
    ('k = f"{a!r }{b != c}{{x}}\\N{BULLET}{d["e"]}"', "k = f\"{a!r}{b != c}{{x}}\\N{BULLET}{d['e']}\""),
    ('k = rf"\\N{d["e"]}\\{f}"', "k = rf\"\\N{d['e']}\\{f}\""),
    ('k = f"{f"{d["e"]}"}"', 'k = f"""{f\'{d["e"]}\'}"""'),
    ('k = f"{"""x"""}{"\\x41"}"', "k = f\"{'x'}{'A'}\""),
    ('k = t"a{b}" t"{c!r}"', 'k = f"a{b}{c!r}"'),
    ('k = Rt"""{t"{b}"}"""', "k = f\"{f'{b}'}\""),
    ('not"{" in f"{d["e"]}"', "not '{' in f\"{d['e']}\""),
]


@pytest.mark.parametrize(("newer", "older"), SAME_TREE)
def test_newer_syntax_gives_the_tree_of_its_older_spelling(newer, older):
    parsed = parse(newer)
    if parsed.text == newer:
        pytest.skip("this interpreter reads it as it is")
    assert ast.dump(parsed.tree) == ast.dump(ast.parse(older))
    assert ast.dump(parsed.tree) == ast.dump(ast.parse(parsed.text))
    assert parsed.text.count("\n") == newer.count("\n")


@pytest.mark.parametrize(
    "source",
    [
        "def f[T](a=MARK): return MARK",
        "class A[\n T,\n](MARK): MARK",
        "type A[T] = MARK",
        "try: a\nexcept MARK, B: MARK",
        "lazy from MARK import MARK",
        'x = f"é{d["k"]}{MARK}" + MARK',
        'x = f"{"\\n".join(MARK)}" + MARK',
        'x = f"{f"\\t{MARK}\\n"}{b"\\0\'"}{a!r }" + MARK',
        'x = f"""{a # note\n + MARK}""" + MARK',
    ],
)
def test_columns_stay(source):
    def marks(text):
        return [(line.find("MARK"), line.rfind("MARK")) for line in text.split("\n")]

    assert marks(parse(source).text) == marks(source)


@pytest.mark.parametrize(
    "source",
    [
        'f"{f"{f"{f"{f"{tenant=}"}{"x"}"}"}{user:{width}}"}"',
        'f"{"""a\nb""" + tenant}{f"{user\n}{f"{width\n}"}"}"',
        'f"{"it\'s \\"so\\"".join(tenant)}{r"\\d".join(user)}{"\\ud800" * width}"',
    ],
)
def test_every_field_survives(source):
    parsed = parse(source)
    assert {node.id for node in ast.walk(parsed.tree) if isinstance(node, ast.Name)} == {
        "tenant",
        "user",
        "width",
    }
    assert parsed.text.count("\n") == source.count("\n")


def test_look_alikes_of_newer_syntax_are_left_alone():
    plain = '"""\ntype A = int\ndef f[T](): t"x"\n"""\n# lazy import a\ntype = lazy = f"{a!r:#x}"\n'
    assert parse(plain + "type B = int\n").text.startswith(plain)


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("type A = int\n\ndef f(:\n  pass\n", 3),
        ('x = f"{d["k"]}"\ny = "open\n', 2),
        ("x = 1\ndef f[T,,](): pass\n", 2),
        ("try: a\nexcept A, B as e: b\n", 2),
        ('x = 1\nprint "hello"\n', 2),
        ('x = 1\ny = f"{a"\n', 2),
    ],
)
def test_a_real_mistake_is_reported_on_its_own_line(source, line):
    with pytest.raises(ParseError, match=f"syntax error on line {line}:"):
        parse(source)

"""Members are added and removed in the layout that the code already has."""

import pytest

from cachelint.fixes.editing.rewrite import edits_for
from cachelint.fixes.plan import RemoveMember, SetMembers
from cachelint.fixes.source.module import Module


def changed(text, make):
    module = Module("app.py", text.encode())
    lines = text.split("\n")
    starts = [sum(len(line) + 1 for line in lines[:count]) for count in range(len(lines))]
    for span, new in sorted(edits_for(module, make(module.span(module.tree.body[0].value))), reverse=True):
        text = (
            text[: starts[span.line - 1] + span.column - 1]
            + new
            + text[starts[span.end_line - 1] + span.end_column - 1 :]
        )
    return text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f()", "f(k=1)"),
        ("f(a)", "f(a, k=1)"),
        ("f(a, k=0, b=2)", "f(a, k=1, b=2)"),
        ("f(x for x in y)", "f((x for x in y), k=1)"),
        ("f(\n    a,  # why\n)", "f(\n    a,  # why\n    k=1,\n)"),
        ("f(\n    a, b\n)", "f(\n    a, b, k=1\n)"),
        ("f(\n    a, b  # why\n)", "f(\n    a, b, k=1  # why\n)"),
        ("f(\n    a,\n    b  # why\n)", "f(\n    a,\n    b,  # why\n    k=1\n)"),
        ("f(a,\n  b)", "f(a,\n  b,\n  k=1)"),
        ("(a\n .b(c))", "(a\n .b(c, k=1))"),
        ("{}", '{"k": 1}'),
        ("f(\n\n)", "f(\n    k=1,\n)"),
        ("f(\n    # none\n)", "f(\n    # none\n    k=1,\n)"),
        ("{'k': 0, **rest}", '{**rest, "k": 1}'),
        ("{'k': 0, 'a': 2}", "{'k': 1, 'a': 2}"),
        ("{\n\t'a': 2,\n\t# end\n}", "{\n\t'a': 2,\n\t# end\n\t'k': 1,\n}"),
    ],
)
def test_setting(before, after):
    assert changed(before, lambda span: SetMembers(span, (("k", "1"),))) == after


@pytest.mark.parametrize(
    ("before", "position", "after"),
    [
        ("[a, b, c]", 1, "[a, c]"),
        ("[a, b]", 1, "[a]"),
        ("(a, b)", 0, "(b,)"),
        ("{a}", 0, "set()"),
        ("f(\n    a,\n)", 0, "f()"),
        ("f(\n    a,\n    b,\n)", 1, "f(\n    a,\n)"),
        ("f(\n    a,  # one\n    b,\n    c,\n)", 1, "f(\n    a,  # one\n    c,\n)"),
        ("f(\n    a,  # one\n    b,  # two\n)", 1, "f(\n    a,  # one\n    # two\n)"),
        ("f(a, b,  # two\n  c)", 1, "f(a,  # two\n  c)"),
    ],
)
def test_removing(before, position, after):
    assert changed(before, lambda span: RemoveMember(span, position)) == after

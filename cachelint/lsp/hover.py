"""A rule's explanation, over its finding. It holds only our own pages' text, none of the user's."""

from lsprotocol import types

from cachelint import catalog
from cachelint.lsp.buffers import overlap
from cachelint.lsp.view import View

_SECTIONS = ("Why it matters", "How to fix it")


def hover(view: View, position: types.Position, kind: types.MarkupKind) -> types.Hover | None:
    point = types.Range(position, position)
    marks = [mark for mark in view.marks if overlap(mark.diagnostic.range, point)]
    if not marks:
        return None
    pages = [_page(code, kind) for code in dict.fromkeys(mark.finding.code for mark in marks)]
    return types.Hover(types.MarkupContent(kind, "\n\n---\n\n".join(pages)), marks[0].diagnostic.range)


def _page(code: str, kind: types.MarkupKind) -> str:
    rule = catalog.rule(code)
    bold = "**" if kind == types.MarkupKind.Markdown else ""
    blocks = [f"{bold}{rule.code} {rule.name}{bold}: {rule.summary}"]
    blocks += [f"{bold}{name}{bold}\n\n{text}" for name in _SECTIONS if (text := rule.section(name))]
    return "\n\n".join([*blocks, f"Examples: `cachelint explain {rule.code}`"])

"""Edits that turn one statement of newer grammar into Python 3.11. Runs in the sandbox only."""

from collections.abc import Mapping
from itertools import accumulate

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from cachelint.program.parsing.sandbox import Edit


def lower(source: str) -> list[Edit]:
    try:
        # LibCST drops form feeds, which would move the offsets.
        module = cst.parse_module(source.replace("\f", " "))
    except (cst.ParserSyntaxError, cst.CSTValidationError):
        return []
    lowering = _Lowering(source, MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider))
    module.visit(lowering)
    return sorted(lowering.edits)


def _gap(text: str) -> str:
    """White space of the same shape that keeps the logical line going."""
    return "\\\n".join(" " * len(line) for line in text.split("\n"))


class _Lowering(cst.CSTVisitor):
    def __init__(self, source: str, positions: Mapping[cst.CSTNode, CodeRange]) -> None:
        self.edits: list[Edit] = []
        self._source = source
        self._positions = positions
        self._line_starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]

    def _offsets(self, node: cst.CSTNode) -> tuple[int, int]:
        start, end = self._positions[node].start, self._positions[node].end
        return self._line_starts[start.line - 1] + start.column, self._line_starts[end.line - 1] + end.column

    def _overwrite(self, start: int, end: int, word: str = "") -> None:
        gap = _gap(self._source[start:end])
        self.edits.append((start, end, word + gap[: len(word)].lstrip(" ") + gap[len(word) :]))

    def visit_TypeParameters(self, node: cst.TypeParameters) -> bool:
        self._overwrite(self._offsets(node.lbracket)[0], self._offsets(node.rbracket)[1])
        return False

    def visit_TypeAlias(self, node: cst.TypeAlias) -> None:
        self._overwrite(self._offsets(node)[0], self._offsets(node.name)[1], node.name.value)

    def visit_LazyImport(self, node: cst.LazyImport) -> None:
        self._drop_lazy(node, "import")

    def visit_LazyImportFrom(self, node: cst.LazyImportFrom) -> None:
        self._drop_lazy(node, "from")

    def _drop_lazy(self, node: cst.CSTNode, keyword: str) -> None:
        start = self._offsets(node)[0]
        self._overwrite(start, self._source.index(keyword, start) + len(keyword), keyword)

    def visit_ExceptHandler(self, node: cst.ExceptHandler) -> None:
        self._parenthesise(node.type)

    def visit_ExceptStarHandler(self, node: cst.ExceptStarHandler) -> None:
        self._parenthesise(node.type)

    def _parenthesise(self, types: cst.BaseExpression | None) -> None:
        """The parentheses take the place of the spaces around, where there are any."""
        if isinstance(types, cst.Tuple) and not types.lpar:
            start, end = self._offsets(types)
            colon = self._source.index(":", end)
            self.edits.append((start - (self._source[start - 1] == " "), start, "("))
            self.edits.append((colon, colon + 1 + (self._source[colon + 1] == " "), "):"))

    def visit_ListComp(self, node: cst.ListComp) -> None:
        self._drop_star(node.elt)

    def visit_SetComp(self, node: cst.SetComp) -> None:
        self._drop_star(node.elt)

    def visit_GeneratorExp(self, node: cst.GeneratorExp) -> None:
        self._drop_star(node.elt)

    def _drop_star(self, element: cst.BaseExpression) -> None:
        if isinstance(element, cst.StarredElement):
            star = self._source.rindex("*", 0, self._offsets(element.value)[0])
            self._overwrite(star, star + 1)

    def visit_StarredDictComp(self, node: cst.StarredDictComp) -> None:
        stars = self._source.rindex("**", 0, self._offsets(node.value)[0])
        self._overwrite(stars, stars + 2)

"""Source text and findings as they may be shown or stored: with hard-coded secrets starred out."""

import re
from collections.abc import Iterable
from dataclasses import replace

from cachelint.findings import Finding, Related, Span
from cachelint.project.quoting import Origins, star
from cachelint.project.secrets import Stretch, find_literals, find_secrets
from cachelint.project.sources import Sources, cut

_SECRET_IN_SOURCE = "CL402"
_LINES_OF_CONTEXT = 8
"""How far above a line the name of its secret may stand."""
_LAYOUT = re.compile(r"""('[^'\n]*'|"[^"\n]*")|(?<!\S)#[^\n]*|\\\n|\s+|(?<=[^\s(]),(?=\s*[)\]}])""")


class MaskedSources:
    def __init__(self, sources: Sources, findings: Iterable[Finding]) -> None:
        """`findings` tell which lines hold a secret, whatever it is called there."""
        self.unmasked = sources
        self._windows: dict[tuple[str, int, int], tuple[str, list[Stretch], int]] = {}
        self._secret_lines = {
            (span.path, line)
            for finding in findings
            if finding.code == _SECRET_IN_SOURCE
            for span in _spans(finding)
            for line in range(span.line, span.end_line + 1)
        }

    def lines(self, span: Span) -> list[str]:
        """The whole lines of a span. Stars replace characters one for one, so columns stay right."""
        text, stretches, skipped = self._window(span)
        return star(text, stretches).split("\n")[skipped:]

    def expression(self, span: Span) -> str:
        """A span's text without what a formatter changes: spacing, quotes, comments, trailing commas."""
        text = cut(self.lines(span), span)
        if not self.unmasked.is_python(span.path):
            return re.sub(r"\*{3,}", "***", " ".join(text.split()))
        for _ in range(2):  # A comment may stand between a trailing comma and its bracket.
            text = _LAYOUT.sub(lambda match: match[1] or "", text)
        return re.sub(r"\*{3,}", "***", text).replace('"', "'")

    def finding(self, finding: Finding) -> Finding:
        """The finding with the secrets that its sentences quote starred out."""
        origins = self.origins(_spans(finding))
        related = tuple(Related(each.span, origins.sentence(each.label)) for each in finding.related)
        message, advice = origins.sentence(finding.message), origins.sentence(finding.advice)
        return replace(finding, message=message, advice=advice, related=related)

    def origins(self, spans: Iterable[Span]) -> Origins:
        """What the source at and above these places holds, to trace quoted text back to."""
        origins = Origins()
        for span in spans:
            text, stretches, _ = self._window(span)
            origins.add(text, star(text, stretches), stretches)
        return origins

    def _window(self, span: Span) -> tuple[str, list[Stretch], int]:
        """The span's lines after some context, the secrets there, and the number of lines of context."""
        place = (span.path, span.line, span.end_line)
        if place not in self._windows:
            self._windows[place] = self._find_window(span)
        return self._windows[place]

    def _find_window(self, span: Span) -> tuple[str, list[Stretch], int]:
        first = max(span.line - _LINES_OF_CONTEXT, 1)
        lines = self.unmasked.lines(span.path)[first - 1 : span.end_line]
        text = "\n".join(lines)
        stretches = list(find_secrets(text, is_python=self.unmasked.is_python(span.path)))
        offset = 0
        for number, line in enumerate(lines, first):
            if (span.path, number) in self._secret_lines:
                stretches += [(offset + start, offset + end) for start, end in find_literals(line)]
            offset += len(line) + 1
        return text, stretches, span.line - first


def _spans(finding: Finding) -> list[Span]:
    return [finding.span, *(each.span for each in finding.related)]

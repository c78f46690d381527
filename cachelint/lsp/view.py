"""One analysis as one buffer shows it: findings at the client's positions, with secrets masked."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from lsprotocol import types
from pygls import uris

from cachelint.engine import ProjectResult
from cachelint.findings import Finding, Span
from cachelint.lsp.buffers import Buffer, Drift, Measure, to_range
from cachelint.project.masking import MaskedSources
from cachelint.project.sources import Sources
from cachelint.report.terminal import escape

SOURCE = "cachelint"

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}
_LINE_IN_MESSAGE = re.compile(r"\bline (\d{1,9})")


class Places:
    """Turns the spans of one project's analysis into locations in the editor's texts."""

    def __init__(
        self,
        part: ProjectResult,
        buffers: Mapping[Path, Buffer],
        outdated: Mapping[Path, Buffer | None],
        measure: Measure,
    ) -> None:
        """`outdated` has, for each buffer that could not be read, the text that was analysed in its place."""
        self.part = part
        self.measure = measure
        self._buffers = buffers
        self._drifts = {
            path: Drift(earlier.lines, buffers[path].lines) if earlier else None
            for path, earlier in outdated.items()
        }

    def buffer(self, path: str) -> Buffer | None:
        return self._buffers.get(self.part.project.root / path)

    def is_current(self, path: str) -> bool:
        return self.part.project.root / path not in self._drifts

    def uri(self, path: str) -> str:
        buffer = self.buffer(path)
        return buffer.uri if buffer else uris.from_fs_path(str(self.part.project.root / path)) or ""

    def locate(self, span: Span) -> types.Location | None:
        """None for a span in text that has been edited since it was analysed."""
        if not self.is_current(span.path):
            drift = self._drifts[self.part.project.root / span.path]
            if drift is None or (moved := drift.follow(span)) is None:
                return None
            span = moved
        buffer = self.buffer(span.path)
        lines = buffer.lines if buffer else self.part.sources.lines(span.path)
        return types.Location(self.uri(span.path), to_range(span, lines, self.measure))


class Mark(NamedTuple):
    finding: Finding
    diagnostic: types.Diagnostic
    path: str
    """The buffer's, below the project root. It may hold only a related location of the finding."""


@dataclass(frozen=True)
class View:
    buffer: Buffer
    places: Places | None = None
    marks: tuple[Mark, ...] = ()
    problem: str = ""
    """Why the buffer's present text was not checked."""
    blame: Literal["buffer", "project", "cachelint"] = "buffer"
    offers: dict[tuple[int, int], list[types.CodeAction]] = field(default_factory=dict)
    """The code actions made so far, by the first and last line that they were asked for."""

    @property
    def is_fatal(self) -> bool:
        """Nothing in the buffer's project was checked."""
        return self.blame != "buffer"

    def diagnostics(self) -> list[types.Diagnostic]:
        found = [mark.diagnostic for mark in self.marks]
        if self.problem:
            named = None if self.is_fatal else _LINE_IN_MESSAGE.search(self.problem)
            line = max(min(int(named[1]) if named else 1, len(self.buffer.lines)) - 1, 0)
            start = types.Position(line, 0)
            levels = types.DiagnosticSeverity
            severity = levels.Error if self.is_fatal else levels.Information
            message = f"Not checked: {escape(self.problem)}"
            found.append(types.Diagnostic(types.Range(start, start), message, severity, source=SOURCE))
        return found


def view_of(buffer: Buffer, places: Places, problem: str) -> View:
    part = places.part
    path = buffer.path.relative_to(part.project.root).as_posix()
    if path not in part.files:
        return View(buffer)
    unread = (*part.errors, *part.skipped)
    problem = problem or next((error.message for error in unread if error.path == path), "")
    return View(buffer, places, tuple(_marks(path, places)), problem)


def _marks(path: str, places: Places) -> Iterator[Mark]:
    part = places.part
    masked = MaskedSources(part.sources, part.outcome.findings)
    for finding in part.findings:
        spans = (finding.span, *(each.span for each in finding.related))
        here = next((span for span in spans if span.path == path), None)
        if here is None or (location := places.locate(_first_line(here, part.sources))) is None:
            continue
        shown, is_primary = masked.finding(finding), here == finding.span
        steps = [(span, escape(label)) for span, label in dict.fromkeys(shown.related)]
        message, severity = escape(shown.message), _SEVERITIES[finding.severity]
        if not is_primary:
            message = f"In {escape(finding.span.path)}, line {finding.span.line}: {message}"
            severity = types.DiagnosticSeverity.Information
            steps.insert(0, (finding.span, "the finding is here"))
        diagnostic = types.Diagnostic(
            location.range,
            f"{message}\n{escape(shown.advice)}".strip(),
            severity,
            code=finding.code,
            source=SOURCE,
            related_information=[
                types.DiagnosticRelatedInformation(place, label)
                for span, label in steps
                if (place := places.locate(span))
            ],
        )
        yield Mark(finding, diagnostic, path)


def _first_line(span: Span, sources: Sources) -> Span:
    if span.line == span.end_line:
        return span
    line = "".join(sources.lines(span.path)[span.line - 1 : span.line])
    return span._replace(end_line=span.line, end_column=max(len(line.rstrip()) + 1, span.column))

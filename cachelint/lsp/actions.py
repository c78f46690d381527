"""Quick fixes: a finding's rewrite, and the comment that suppresses it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lsprotocol import types

from cachelint.findings import Span
from cachelint.fixes import Fix, Refusal
from cachelint.fixes.fixer import FIXABLE
from cachelint.lsp.buffers import to_range
from cachelint.lsp.suppress import comment_for
from cachelint.lsp.view import Mark, Places, View
from cachelint.project import suppressions
from cachelint.report.terminal import escape

SHOW_NOTES = "cachelint.showNotes"

_START = types.Range(types.Position(0, 0), types.Position(0, 0))

Edits = dict[str, list[types.TextEdit]]
"""By path below the project root."""


class Abilities(NamedTuple):
    versioned_edits: bool
    creates_files: bool
    shows_disabled: bool
    takes_actions: bool
    """Without this a client takes only commands, which cannot carry an edit."""

    @classmethod
    def of(cls, client: types.ClientCapabilities) -> "Abilities":
        edit = client.workspace and client.workspace.workspace_edit
        action = client.text_document and client.text_document.code_action
        creates = bool(edit and types.ResourceOperationKind.Create in (edit.resource_operations or ()))
        return cls(
            creates or bool(edit and edit.document_changes),
            creates,
            bool(action and action.disabled_support),
            bool(action and action.code_action_literal_support),
        )


def marks_on(view: View, asked: types.Range) -> list[Mark]:
    """By line, since a cursor is rarely on the very expression."""
    return [
        mark
        for mark in view.marks
        if mark.diagnostic.range.start.line <= asked.end.line
        and asked.start.line <= mark.diagnostic.range.end.line
    ]


def actions(view: View, asked: types.Range, abilities: Abilities) -> list[types.CodeAction]:
    if view.places is None or view.problem:
        return []
    marks = marks_on(view, asked)
    found = [action for mark in marks for action in _fix(mark, view.places, abilities)]
    return found + [action for mark in marks for action in _suppression(mark, view, view.places, abilities)]


def _fix(mark: Mark, places: Places, abilities: Abilities) -> Iterator[types.CodeAction]:
    if mark.finding.code not in FIXABLE:
        return
    fix = places.part.fixer.fix(mark.finding)
    reason = fix.reason if isinstance(fix, Refusal) else _obstacle(fix, places, abilities)
    if isinstance(fix, Refusal) or reason:
        if abilities.shows_disabled:
            action = _action(f"Fix {mark.finding.code}", mark)
            action.disabled = types.CodeActionDisabled(escape(reason))
            yield action
        return
    edits: Edits = {file.path: [types.TextEdit(_START, file.text)] for file in fix.created}
    for span, text in fix.edits:
        location = places.locate(span)
        assert location is not None
        edits.setdefault(span.path, []).append(types.TextEdit(location.range, text))
    action = _action(f"{fix.title} ({mark.finding.code}{', unsafe' if fix.unsafe else ''})", mark)
    action.is_preferred = not fix.unsafe
    action.edit = _workspace_edit(edits, [file.path for file in fix.created], places, abilities)
    others = [path for path in edits if path != mark.path]
    notes = [*filter(None, [fix.unsafe]), *fix.notes]
    notes += [f"Save {', '.join(others)} too"] if others else []
    if notes:
        text = " ".join(f"{note[0].upper()}{note[1:].rstrip('.')}." for note in notes)
        action.command = types.Command("Show notes", SHOW_NOTES, arguments=[escape(text)])
    yield action


def _obstacle(fix: Fix, places: Places, abilities: Abilities) -> str:
    for span, _ in fix.edits:
        if not places.is_current(span.path):
            return f"{span.path} must change too, and has a syntax error"
    if fix.created and not abilities.creates_files:
        return f"this editor cannot create {fix.created[0].path}; run `cachelint check --fix`"
    return ""


def _suppression(mark: Mark, view: View, places: Places, abilities: Abilities) -> Iterator[types.CodeAction]:
    finding, buffer = mark.finding, view.buffer
    if mark.path != finding.span.path or finding.code == suppressions.CODE:
        return
    path, sources = finding.span.path, places.part.sources
    if placed := comment_for(finding, sources.lines(path), sources.is_python(path)):
        index, comment = placed
        at = to_range(Span(path, index + 1, 1, index + 1, 1), buffer.lines, places.measure)
        action = _action(f"Suppress {finding.code} here", mark)
        action.edit = _workspace_edit(
            {path: [types.TextEdit(at, comment + buffer.line_end)]}, [], places, abilities
        )
        yield action


def _action(title: str, mark: Mark) -> types.CodeAction:
    return types.CodeAction(escape(title), types.CodeActionKind.QuickFix, diagnostics=[mark.diagnostic])


def _workspace_edit(
    edits: Edits, created: Sequence[str], places: Places, abilities: Abilities
) -> types.WorkspaceEdit:
    if not abilities.versioned_edits:
        return types.WorkspaceEdit(changes={places.uri(path): changes for path, changes in edits.items()})
    steps: list[types.CreateFile | types.TextDocumentEdit] = [
        types.CreateFile(places.uri(path)) for path in created
    ]
    for path, changes in edits.items():
        buffer = places.buffer(path)
        version = buffer.version if buffer else None
        document = types.OptionalVersionedTextDocumentIdentifier(uri=places.uri(path), version=version)
        steps.append(types.TextDocumentEdit(document, changes))
    return types.WorkspaceEdit(document_changes=steps)

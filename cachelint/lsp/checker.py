"""Runs the engine on the open buffers. Used from one thread, and knows nothing of the connection."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cachelint import engine
from cachelint.lsp.buffers import Buffer, Measure
from cachelint.lsp.view import Places, View, view_of
from cachelint.program.parsing import ParseError, decode, parse
from cachelint.project.config import OWN_FILE
from cachelint.project.documents import MAX_FILE_BYTES
from cachelint.project.errors import ProjectError
from cachelint.project.roots import marked_root

# Editors open tests and installed libraries too; like a hook, the server leaves out what is excluded.
_OPTIONS = engine.Options(force_exclude=True, fix_planning="none")

_log = logging.getLogger(__name__)


class _Reading(NamedTuple):
    buffer: Buffer
    analysed: Buffer | None
    """The buffer, or while it is half typed its last sound text, so that its callers keep their findings."""
    problem: str = ""


class Checker:
    def __init__(self, measure: Measure) -> None:
        self._measure = measure
        self._readings: dict[Path, _Reading] = {}

    def check(self, buffers: Sequence[Buffer], folders: Sequence[Path]) -> dict[str, View]:
        """A view of each buffer, by URI. `folders` are the editor's, for files with no project root."""
        self._readings = {buffer.path: self._read(buffer) for buffer in buffers}
        groups: dict[Path, list[Buffer]] = {}
        for buffer in buffers:
            holders = [folder for folder in folders if folder in buffer.path.parents]
            root = marked_root(buffer.path.parent) or max(holders, default=buffer.path.parent)
            groups.setdefault(root, []).append(buffer)
        views = {}
        for root, members in groups.items():
            try:
                found = self._check_project(root, members)
            except ProjectError as error:
                found = [View(buffer, problem=str(error), blame="project") for buffer in members]
            except Exception as error:  # The next edit may not meet the same fault.
                _log.exception("checking %s failed", root)
                problem = f"a fault in cachelint ({type(error).__name__}); see the server's log"
                found = [View(buffer, problem=problem, blame="cachelint") for buffer in members]
            views.update({view.buffer.uri: view for view in found})
        return views

    def _read(self, buffer: Buffer) -> _Reading:
        before = self._readings.get(buffer.path)
        if before and before.buffer.text == buffer.text:
            return before._replace(buffer=buffer)
        if len(buffer.content) > MAX_FILE_BYTES:
            return _Reading(buffer, None, f"larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB")
        try:
            if buffer.is_python:
                parse(decode(buffer.content))
        except ParseError as error:
            return _Reading(buffer, before.analysed if before else None, str(error))
        return _Reading(buffer, buffer)

    def _check_project(self, root: Path, buffers: Sequence[Buffer]) -> list[View]:
        overlays = {path: each.analysed.content for path, each in self._readings.items() if each.analysed}
        paths = [buffer.path for buffer in buffers]
        overlays.update({path: b"" for path in paths if path not in overlays and not os.path.exists(path)})
        if marked_root(root) is None:
            # Naming a file at the top makes the folder the root, without naming all that is in it.
            paths.append(root / OWN_FILE)
            overlays[root / OWN_FILE] = b""
        result = engine.check(paths, _OPTIONS, overlays=overlays)
        parts = {part.project.root: part for part in result.projects}
        current = {path: each.buffer for path, each in self._readings.items()}
        outdated = {path: each.analysed for path, each in self._readings.items() if each.problem}
        places = {home: Places(part, current, outdated, self._measure) for home, part in parts.items()}
        views = []
        for buffer in buffers:
            home = next((folder for folder in buffer.path.parents if folder in parts), None)
            if home is None:
                views.append(View(buffer))
            else:
                views.append(view_of(buffer, places[home], self._readings[buffer.path].problem))
        return views

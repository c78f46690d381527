"""The protocol: keeps the buffers, has them checked off the event loop, and pushes diagnostics."""

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from lsprotocol import types
from pygls import uris
from pygls.lsp.server import LanguageServer

from cachelint import __version__
from cachelint.lsp import actions, watch
from cachelint.lsp.buffers import Buffer
from cachelint.lsp.checker import Checker
from cachelint.lsp.hover import hover
from cachelint.lsp.lifecycle import Protocol
from cachelint.lsp.view import View
from cachelint.project.roots import locate
from cachelint.report.terminal import escape

T = TypeVar("T")

DEBOUNCE_SECONDS = 0.03
"""Enough to take the edits of one fix, or of a burst of keys, together."""
_PAUSE_SECONDS = 0.4
_POLL_SECONDS = 1.0


class Server(LanguageServer):
    def __init__(self) -> None:
        # pygls splits lines where the protocol does not, so it would misplace incremental edits.
        super().__init__(
            "cachelint",
            __version__,
            text_document_sync_kind=types.TextDocumentSyncKind.Full,
            protocol_cls=Protocol,
        )
        self.buffers: dict[str, Buffer] = {}
        self.views: dict[str, View] = {}
        self.was_shut_down = False
        self._checker = Checker(lambda text: self.workspace.position_codec.client_num_units(text))
        self._analysis = ThreadPoolExecutor(max_workers=1)
        self._is_due = asyncio.Event()
        self._published: dict[str, types.PublishDiagnosticsParams] = {}
        self._announced: set[str] = set()
        self._loops: list[asyncio.Task[None]] = []

    def begin(self) -> None:
        self._loops = [asyncio.create_task(loop()) for loop in (self._check_when_due, self._poll_settings)]

    def end(self) -> None:
        self.was_shut_down = True
        for loop in self._loops:
            loop.cancel()

    def schedule(self) -> None:
        self._is_due.set()

    def remember(self, uri: str) -> None:
        """Takes a document's new text. One that is no file, such as a diff's old side, has no project."""
        if path := _path_of(uri):
            document = self.workspace.get_text_document(uri)
            self.buffers[uri] = Buffer(uri, path, document.source, document.version or 0)
            self.schedule()

    def forget(self, uri: str) -> None:
        self.buffers.pop(uri, None)
        self.views.pop(uri, None)
        if self._published.pop(uri, None):
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        self.schedule()

    def current_view(self, uri: str) -> View | None:
        view = self.views.get(uri)
        return view if view and view.buffer is self.buffers.get(uri) else None

    async def off_loop(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._analysis, work)

    async def check(self) -> None:
        folders = [self.workspace.root_uri or "", *(each.uri for each in self.workspace.folders.values())]
        paths = [path for uri in folders if (path := _path_of(uri))]
        views = await self.off_loop(
            functools.partial(self._checker.check, list(self.buffers.values()), paths)
        )
        for uri, view in views.items():
            if view.buffer is self.buffers.get(uri):  # Otherwise another check is due.
                self.views[uri] = view
                self._publish(view)
        problems = {view.problem for view in views.values() if view.is_fatal}
        for problem in sorted(problems - self._announced):
            self.tell(types.MessageType.Error, problem)
        self._announced = problems

    def tell(self, kind: types.MessageType, text: str) -> None:
        self.window_show_message(types.ShowMessageParams(kind, f"cachelint: {escape(text)}"))

    def _publish(self, view: View) -> None:
        uri = view.buffer.uri
        message = types.PublishDiagnosticsParams(uri, view.diagnostics(), view.buffer.version)
        if self._published.get(uri) != message:
            self._published[uri] = message
            self.text_document_publish_diagnostics(message)

    async def _check_when_due(self) -> None:
        while await self._is_due.wait():
            await asyncio.sleep(DEBOUNCE_SECONDS)
            self._is_due.clear()
            try:
                await self.check()
            except Exception as error:  # If this loop ended, the editor would look clean for ever.
                self.tell(types.MessageType.Error, f"nothing was checked: {error!r}")

    async def _poll_settings(self) -> None:
        before: object = {}
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            now = watch.settings_stamps(self.views.values())
            # A project that could not be opened has not told us of its baseline, so it is tried again.
            if now != before or any(view.blame == "project" for view in self.views.values()):
                self.schedule()
            before = now


def create_server() -> Server:
    server = Server()
    quick_fixes = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])
    server.feature(types.INITIALIZED)(_initialized)
    server.feature(types.SHUTDOWN)(_shutdown)
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_changed)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_look_again)
    server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)(_look_again)
    server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)(_look_again)
    server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(_files_changed)
    server.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, quick_fixes)(_code_actions)
    server.command(actions.SHOW_NOTES)(_show_notes)
    return server


def _path_of(uri: str) -> Path | None:
    path = uris.to_fs_path(uri)
    return locate(path) if path and "\0" not in path else None


def _initialized(ls: Server, params: types.InitializedParams) -> None:
    ls.begin()
    workspace = ls.client_capabilities.workspace
    watching = workspace and workspace.did_change_watched_files
    if watching and watching.dynamic_registration:
        options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher("**/*")])
        registration = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        ls.client_register_capability(types.RegistrationParams([registration]))


def _shutdown(ls: Server, params: None) -> None:
    ls.end()


def _opened(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    ls.remember(params.text_document.uri)


def _changed(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    ls.remember(params.text_document.uri)


def _closed(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    ls.forget(params.text_document.uri)


def _look_again(ls: Server, params: object) -> None:
    ls.schedule()


def _files_changed(ls: Server, params: types.DidChangeWatchedFilesParams) -> None:
    if any(watch.matters(Path(uris.to_fs_path(each.uri) or ""), each.type) for each in params.changes):
        ls.schedule()


def _hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    view = ls.current_view(params.text_document.uri)
    documents = ls.client_capabilities.text_document
    formats = (documents and documents.hover and documents.hover.content_format) or ()
    kind = types.MarkupKind.Markdown if types.MarkupKind.Markdown in formats else types.MarkupKind.PlainText
    return hover(view, params.position, kind) if view else None


async def _code_actions(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, kinds = params.text_document.uri, params.context.only
    if uri not in ls.buffers or (kinds and not {types.CodeActionKind.QuickFix, ""}.intersection(kinds)):
        return []
    abilities = actions.Abilities.of(ls.client_capabilities)
    view = ls.current_view(uri)
    if not abilities.takes_actions or (view and not actions.marks_on(view, params.range)):
        return []
    if params.context.trigger_kind == types.CodeActionTriggerKind.Automatic:
        # Editors ask at every move of the cursor, and making a fix would delay what is being typed.
        if view and (known := view.offers.get(_lines(params.range))) is not None:
            return known
        await asyncio.sleep(_PAUSE_SECONDS)
        if view is None or view.buffer is not ls.buffers.get(uri):
            return []
    await ls.check()  # A fix edits other files too, which may have changed on disk unseen.
    if (view := ls.current_view(uri)) is None:
        return []
    offered = await ls.off_loop(functools.partial(actions.actions, view, params.range, abilities))
    view.offers[_lines(params.range)] = offered
    return offered


def _lines(asked: types.Range) -> tuple[int, int]:
    return asked.start.line, asked.end.line


def _show_notes(ls: Server, text: str) -> None:
    ls.tell(types.MessageType.Info, text)

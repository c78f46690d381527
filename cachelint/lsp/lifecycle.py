"""The protocol's answers to requests that come too early or too late, which pygls does not give."""

from lsprotocol import types
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.json_rpc import RPCMessage, RPCNotification, RPCRequest


class Protocol(LanguageServerProtocol):
    _has_begun = False

    def handle_message(self, message: RPCMessage) -> None:
        if isinstance(message, RPCRequest):
            if refusal := self._refusal(message.method):
                self._send_response(message.id, None, refusal)
                return
            self._has_begun = True
        elif isinstance(message, RPCNotification) and not self._has_begun and message.method != types.EXIT:
            return
        super().handle_message(message)

    def _refusal(self, method: str) -> types.ResponseError | None:
        if self._shutdown:
            return types.ResponseError(types.ErrorCodes.InvalidRequest, "the server was shut down")
        if method == types.INITIALIZE and self._has_begun:
            return types.ResponseError(types.ErrorCodes.InvalidRequest, "the server is already initialized")
        if method != types.INITIALIZE and not self._has_begun:
            return types.ResponseError(types.ErrorCodes.ServerNotInitialized, "send `initialize` first")
        return None

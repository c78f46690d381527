"""Carry the application's reply to the client, scrubbed."""

from collections.abc import Callable, Collection, Mapping

from cachelint.guard.asgi import Headers, Message, Refusal, Send, header, send_whole
from cachelint.guard.scrub import EventScrubber, scrub_json, unreadable_reply

_HEADERS = frozenset(
    b"content-type cache-control vary retry-after www-authenticate x-request-id x-accel-buffering"
    b" strict-transport-security x-content-type-options content-security-policy".split()
)
_HEADER_FAMILIES = (b"access-control-", b"ratelimit")


class Reply:
    """An ASGI `send`. `on_output` is called with the status just before the first output is sent."""

    def __init__(
        self,
        send: Send,
        extra_headers: Collection[bytes],
        on_output: Callable[[int], None],
        tool_names: Mapping[str, str],
    ) -> None:
        self._send = send
        self._extra_headers = extra_headers
        self._on_output = on_output
        self._tool_names = tool_names
        self._start: Message = {}
        self._body = bytearray()
        self._events: EventScrubber | None = None
        self._is_closed = False

    async def __call__(self, message: Message) -> None:
        if self._is_closed:
            return
        try:
            if message["type"] == "http.response.start":
                await self._begin(message)
            elif message["type"] == "http.response.body":
                forward = self._stream if self._events else self._collect
                await forward(message.get("body", b""), message.get("more_body", False))
        except Refusal as refusal:
            self._is_closed = True
            if self._events:
                await self._send({"type": "http.response.body", "body": b"data: %b\n\n" % refusal.body})
            else:
                await refusal.send_to(self._send)

    async def _begin(self, start: Message) -> None:
        self._start = start
        if header(start, b"content-encoding") not in (b"", b"identity"):
            raise unreadable_reply()
        if header(start, b"content-type").startswith(b"text/event-stream"):
            self._events = EventScrubber(self._tool_names)
            await self._send({"type": start["type"], "status": start["status"], "headers": self._headers()})

    async def _stream(self, chunk: bytes, more: bool) -> None:
        assert self._events is not None
        had_output = self._events.has_output
        events = self._events.feed(chunk) + (b"" if more else self._events.finish())
        if self._events.has_output and not had_output:
            self._on_output(self._start["status"])
        if events or not more:
            await self._send({"type": "http.response.body", "body": events, "more_body": more})

    async def _collect(self, chunk: bytes, more: bool) -> None:
        self._body += chunk
        if more:
            return
        status, body = self._start["status"], bytes(self._body)
        try:
            body = scrub_json(body, self._tool_names)
        except Refusal:
            if body and status < 400:  # An error page has no cache details to remove.
                raise
        self._on_output(status)
        await send_whole(self._send, status, self._headers(), body)

    def _headers(self) -> Headers:
        named = ((name.lower(), value) for name, value in self._start.get("headers", ()))
        return [
            (name, value)
            for name, value in named
            if name in _HEADERS or name in self._extra_headers or name.startswith(_HEADER_FAMILIES)
        ]

"""Carry the application's reply to the client, scrubbed."""

from collections.abc import Awaitable, Callable, Collection

from cachelint.guard.asgi import Headers, Message, Refusal, Send, header, send_whole
from cachelint.guard.scrub import EventScrubber, unreadable_reply

_HEADERS = frozenset(
    b"content-type cache-control vary retry-after www-authenticate x-request-id x-accel-buffering"
    b" strict-transport-security x-content-type-options content-security-policy"
    b" request-id retry-after-ms x-should-retry".split()
)
_HEADER_FAMILIES = (b"access-control-", b"ratelimit")


class Reply:
    """An ASGI `send`. `on_output` is called with the status just before the first output is sent."""

    def __init__(
        self,
        send: Send,
        *,
        scrub_body: Callable[[bytes], Awaitable[bytes]],
        events: EventScrubber,
        extra_headers: Collection[bytes],
        on_output: Callable[[int], None] = lambda status: None,
        names_events: bool = False,
    ) -> None:
        self._send = send
        self._scrub_body = scrub_body
        self._events = events
        self._extra_headers = extra_headers
        self._on_output = on_output
        self._error_event = b"event: error\n" if names_events else b""
        self._start: Message = {}
        self._body = bytearray()
        self._is_stream = False
        self._is_closed = False

    async def __call__(self, message: Message) -> None:
        if self._is_closed:
            return
        try:
            if message["type"] == "http.response.start":
                await self._begin(message)
            elif message["type"] == "http.response.body":
                forward = self._stream if self._is_stream else self._collect
                await forward(message.get("body", b""), message.get("more_body", False))
        except Refusal as refusal:
            self._is_closed = True
            if self._is_stream:
                event = b"%bdata: %b\n\n" % (self._error_event, refusal.body)
                await self._send({"type": "http.response.body", "body": event})
            else:
                await refusal.send_to(self._send)

    async def _begin(self, start: Message) -> None:
        self._start = start
        if header(start, b"content-encoding") not in (b"", b"identity"):
            raise unreadable_reply()
        if header(start, b"content-type").startswith(b"text/event-stream"):
            self._is_stream = True
            await self._send({"type": start["type"], "status": start["status"], "headers": self._headers()})

    async def _stream(self, chunk: bytes, more: bool) -> None:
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
            body = await self._scrub_body(body)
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

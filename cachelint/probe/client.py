"""The HTTP side: send one request, time its first token, and say clearly why it failed."""

import codecs
import ipaddress
import itertools
import json
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Self

import httpx

from cachelint import __version__
from cachelint.probe import bodies, wire
from cachelint.probe.endpoint import STATUS_HEADER, Prompt, Reply, Request
from cachelint.probe.errors import Faulted, Refused, Retry, Stopped, Throttled, TooLong, UsageError
from cachelint.probe.principals import Principal
from cachelint.probe.routes import PLAIN
from cachelint.probe.settings import Settings

_MAX_BODY_BYTES = 16 << 20
_MAX_REDIRECTS = 3
_KEY_FRAGMENT = 8
_HIT = re.compile(r"(?<![a-z])hit(?![a-z])", re.IGNORECASE)
_CONTEXT_TOO_SHORT = re.compile(
    r"context[ _](length|size|window)|max_model_len|maximum model length|too many tokens"
    r"|(prompt|input).{0,40}too (long|large)",
    re.IGNORECASE,
)


class HttpEndpoint:
    def __init__(self, settings: Settings, principals: Sequence[Principal]) -> None:
        self._settings = settings
        self._keys = {who.key for who in principals if who.key}
        if any(len(key) >= _KEY_FRAGMENT and key in settings.url for key in self._keys):
            raise UsageError("the URL holds one of the keys, which would then appear in the report")
        self._objections: dict[tuple[str, str], set[str]] = defaultdict(set)
        try:
            self._origin = _origin(httpx.URL(settings.root))
            self._http = httpx.Client(
                # A compressor may hold the first token back.
                headers={"User-Agent": f"cachelint/{__version__}", "Accept-Encoding": "identity"},
                # llama.cpp drops a kept connection after a stream, unannounced. Handshakes are not timed.
                limits=httpx.Limits(max_keepalive_connections=0),
                mounts={"all://": None, "http://": None, "https://": None} if self._is_loopback() else None,
            )
        except (httpx.InvalidURL, ValueError, OSError, ImportError) as error:
            raise UsageError(
                f"cannot use this URL with the environment's proxy and TLS settings: {type(error).__name__}"
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def redact(self, text: str) -> str:
        """Remove the keys, and any long piece of one: servers quote them whole, cut or escaped."""
        for key in sorted(self._keys, key=len, reverse=True):
            if len(key) < _KEY_FRAGMENT:
                text = re.sub(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", "[key]", text)
                continue
            hidden = list(text)
            for start in range(len(text) - _KEY_FRAGMENT + 1):
                if text[start : start + _KEY_FRAGMENT] in key:
                    hidden[start : start + _KEY_FRAGMENT] = "\0" * _KEY_FRAGMENT
            text = re.sub("\0+", "[key]", "".join(hidden))
        return text

    def get(self, path: str, who: Principal, seconds: float) -> str:
        with self._exchange(bodies.page_request(path, who), who, seconds) as (_, _, pieces):
            return "".join(pieces)

    def store(self, who: Principal, prompt: Prompt, seconds: float) -> None:
        template = self._settings.own_route
        if template and template.setup:
            with self._exchange(template.setup.fill(who, prompt), who, seconds) as (_, _, pieces):
                "".join(pieces)

    def complete(self, route: str, model: str, who: Principal, prompt: Prompt, seconds: float) -> Reply:
        if template := self._settings.own_route:
            request = template.request.fill(who, prompt)
            return self._complete(request, wire.PointedAnswer(template.answer), who, seconds)
        # What one shape cannot have, such as a stream with tools, is not denied to the others.
        objections = self._objections[route, PLAIN] | self._objections[route, prompt.shape]
        request = bodies.route_request(route, model, who, prompt, objections)
        try:
            return self._complete(request, wire.Answer(), who, seconds)
        except Refused as refusal:
            if refusal.status in (400, 422) and not prompt.fields:
                for name in bodies.NEGOTIABLE:
                    if name not in objections and re.search(rf"\b{name}\b", str(refusal)):
                        self._objections[route, prompt.shape].add(name)
                        raise Retry(f"the {route} route objects to `{name}`; adapting") from None
            raise

    def _complete(self, request: Request, answer: wire.Answer, who: Principal, seconds: float) -> Reply:
        first_token = None
        with self._exchange(request, who, seconds) as (response, sent, pieces):
            opening = next(pieces, "")
            pieces = itertools.chain([opening], pieces)
            labelled = "event-stream" in response.headers.get("content-type", "")
            streamed = labelled or opening.lstrip().startswith(("data:", "event:", ":"))
            arrived = sent
            for data in _events(pieces) if streamed else ["".join(pieces)]:
                arrived = self.now()
                answer.add(data)
                if first_token is None and answer.started:
                    first_token = arrived
            answer.check(streamed)
        return Reply(
            ((arrived if first_token is None else first_token) - sent) * 1000,
            answer.text,
            answer.id,
            answer.prompt_tokens,
            answer.cached_tokens,
            tuple(response.headers),
            marked_hit=any(
                STATUS_HEADER.search(name) and _HIT.search(value) for name, value in response.headers.items()
            ),
        )

    @contextmanager
    def _exchange(
        self, request: Request, who: Principal, seconds: float
    ) -> Iterator[tuple[httpx.Response, float, Iterator[str]]]:
        """Yield a successful response, the moment its request was sent, and its body as it arrives."""
        path = request.label
        limit = max(0.001, min(seconds, self._settings.timeout))
        deadline = self.now() + limit
        moments: dict[str, float] = {}
        try:
            response = self._send(request, limit, moments)
            try:
                pieces = self._read(response, deadline)
                if not response.is_success:
                    raise self._failure(response, "".join(pieces), path, who)
                yield response, moments["http11.send_request_headers.started"], pieces
            finally:
                response.close()
        except Faulted as fault:
            if _CONTEXT_TOO_SHORT.search(str(fault)):
                raise _context_too_short(f"{path}: {self._quote(str(fault))}") from None
            raise Faulted(f"{path}: {self._quote(str(fault))}") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, UnicodeError) as error:
            raise Stopped(f"cannot connect to {self._settings.root}: {self._quote(str(error))}") from None
        except httpx.TimeoutException:
            if seconds <= self._settings.timeout:
                raise Retry("the time budget ran out during a request") from None
            raise Stopped(
                f"{path} timed out after {limit:g} s; if it is that slow, raise --timeout"
            ) from None
        except httpx.InvalidURL:
            raise _context_too_short(f"{path}: the URL would be too long") from None
        except httpx.HTTPError as error:
            cause = self._quote(str(error)) or type(error).__name__
            raise Faulted(f"{path}: the connection broke before the stream was complete: {cause}") from None

    def _send(self, wanted: Request, timeout: float, moments: dict[str, float]) -> httpx.Response:
        def trace(event: str, details: object) -> None:
            moments[event] = self.now()

        headers = httpx.Headers(wanted.headers)
        if wanted.body is not None:
            headers.setdefault("Content-Type", "application/json")
        # One principal's session cookie must not ride on the other's request.
        self._http.cookies.clear()
        request = self._http.build_request(
            wanted.method,
            self._settings.root + wanted.target,
            headers=headers,
            content=None if wanted.body is None else json.dumps(wanted.body),
            timeout=timeout,
            extensions={"trace": trace},
        )
        if "Cookie" not in headers:
            request.headers.pop("Cookie", None)
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._http.send(request, stream=True, follow_redirects=False)
            if response.next_request is None:
                return response
            response.close()
            request = response.next_request
            if _origin(request.url) != self._origin or request.method != wanted.method:
                break
        target = self._quote(str(request.url.copy_with(query=None, fragment=None, userinfo=b"")))
        raise Refused(
            f"{wanted.label} redirects to {target}, which the probe will not follow; if that server is "
            "yours, give its URL",
            response.status_code,
        )

    def _read(self, response: httpx.Response, deadline: float) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        size = 0
        for chunk in response.iter_bytes():
            size += len(chunk)
            if size > _MAX_BODY_BYTES:
                raise Faulted(f"the answer is larger than {_MAX_BODY_BYTES >> 20} MB")
            if self.now() > deadline:
                raise httpx.ReadTimeout("the answer never ends")
            yield decoder.decode(chunk)

    def _failure(self, response: httpx.Response, body: str, path: str, who: Principal) -> Exception:
        status = response.status_code
        if status == 401:
            # The body is left out: it often quotes part of the key.
            cause = f"the key in {who.key_env} was rejected" if who.key else "pass an API key with --key-env"
            return Refused(f"{path} answered 401 Unauthorized: {cause}", status)
        said = wire.error_text(body)
        heading = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
        answered = f"answered {heading}: {self._quote(said)}".removesuffix(": ")
        if status == 429:
            wait = _retry_after(response.headers.get("retry-after", ""))
            asked = f" (Retry-After: {wait:.0f} s)" if wait else ""
            return Throttled(f"{path} is rate limited: it {answered}{asked}", wait)
        if status == 413 or _CONTEXT_TOO_SHORT.search(said):
            return _context_too_short(f"{path} {answered}")
        if (status >= 500 and status != 501) or status == 408:
            return Faulted(answered)
        return Refused(f"{path} {answered}", status)

    def _quote(self, text: str) -> str:
        line = " ".join(self.redact(text[:4000]).split())
        return line if len(line) <= 300 else line[:300] + "..."

    def _is_loopback(self) -> bool:
        host = self._origin[1]
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _context_too_short(detail: str) -> TooLong:
    return TooLong(f"the model's context is too short for the prompt; lower --prompt-tokens ({detail})")


def _events(pieces: Iterator[str]) -> Iterator[str]:
    """The data of each server-sent event. Only CR and LF end a line, unlike in `str.splitlines`."""
    pending = ""
    data: list[str] = []
    after_cr = False
    for piece in pieces:
        fresh = piece.removeprefix("\n") if after_cr else piece
        after_cr = piece.endswith("\r")
        *lines, pending = re.split(r"\r\n|\r|\n", pending + fresh)
        for line in lines:
            name, _, value = line.partition(":")
            if name == "data" and value.strip():
                data.append(value)
            elif name == "error":
                raise Faulted(f"the stream holds an error: {wire.error_text(value)}")
            elif not line and data:
                yield "\n".join(data)
                data = []
    if pending.replace(" ", "") == "data:[DONE]":
        data.append("[DONE]")
    yield from data


def _retry_after(header: str) -> float:
    """Seconds to wait, from either form of the header; 0 if it says nothing usable."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            moment = parsedate_to_datetime(header)
        except (ValueError, OverflowError):
            return 0
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return seconds if 0 < seconds < math.inf else 0

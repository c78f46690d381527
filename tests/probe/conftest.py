"""A configurable OpenAI-compatible service on loopback.

It moves a pretend clock in place of sleeping, and the probe reads that clock: real HTTP, exact times.
"""

import itertools
import json
import random
import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pytest

from cachelint.probe import Settings, run
from cachelint.probe.client import HttpEndpoint

KEYS = {"KEY_A": "sk-owner-51f0c2d7e9ab", "KEY_B": "sk-other-8c34be60a1df"}
PATHS = {
    "/v1/chat/completions": "chat",
    "/v1/completions": "completions",
    "/v1/responses": "responses",
    "/v1/messages": "messages",
    "/v1/embeddings": "embeddings",
}
BLOCK = 8
MS = 1 / 1024  # a power of two, so that equal times stay exactly equal as the clock grows
TEMPLATE = ["<template>"] * 16


@dataclass
class Request:
    route: str
    key: str | None
    body: dict
    headers: Any

    @property
    def turns(self):
        turns = self.body.get("messages") or self.body.get("prompt") or self.body["input"]
        return [{"role": "user", "content": turns}] if isinstance(turns, str) else turns

    @property
    def preamble(self):
        system = [_text(turn["content"]) for turn in self.turns if turn["role"] == "system"]
        return self.body.get("instructions") or _text(self.body.get("system", "")) or "".join(system)

    @property
    def text(self):
        return " ".join(_text(turn["content"]) for turn in self.turns if turn["role"] != "system")

    @property
    def tools(self):
        return " ".join(tool.get("function", tool)["description"] for tool in self.body.get("tools", []))


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


@dataclass
class Service:
    routes: tuple = ("chat",)
    scope: Any = lambda request: request.body.get("cache_salt") or "unsalted"
    """The cache partition of a request; None turns the cache off for it."""
    shares: Any = lambda system_prompt: False
    """Whether the scope applies after this system prompt, not at the root."""
    counts: str = "true"
    ms_per_token: float = 0.5
    capacity: int = 10**9
    lifetime: float = 10**9
    replicas: int = 1
    round_robin: bool = False
    answer: Any = lambda request: "ok"
    answer_key: Any = None
    """The response cache's key for a request."""
    identify: Any = None
    intercept: Any = lambda request: None
    """May return (status, headers, body) in place of an answer."""
    hit_headers: dict = field(default_factory=dict)
    pages: dict = field(default_factory=dict)
    api: Any = None
    """Takes (method, path, headers, body), and answers in place of all of the above."""

    def __post_init__(self):
        self.clock = 0.0
        self.requests = []
        self.blocks = OrderedDict()
        self.answers = {}
        self.ids = itertools.count()
        self.random = random.Random(0)
        self.pages.setdefault("/v1/models", (200, {}, '{"data": [{"id": "m"}]}'))

    def prefill(self, request):
        shared = TEMPLATE + request.preamble.split()
        words = shared + request.tools.split() + request.text.split()
        scope = self.scope(request)
        boundary = len(shared if self.shares(request.preamble) else TEMPLATE)
        chain = (
            len(self.requests) % self.replicas if self.round_robin else self.random.randrange(self.replicas)
        )
        cached = 0
        for start in range(0, len(words) - BLOCK, BLOCK) if scope is not None else ():
            public = start + BLOCK <= boundary
            chain = hash((chain, None if public else scope, *words[start : start + BLOCK]))
            if cached == start and self.blocks.pop(chain, -1) > self.clock:
                cached += BLOCK
            self.blocks[chain] = self.clock + self.lifetime
            if len(self.blocks) > self.capacity:
                self.blocks.popitem(last=False)
        self.clock += (20 + (len(words) - cached) * self.ms_per_token) * MS
        return len(words), cached

    def respond(self, request):
        self.requests.append(request)
        if intercepted := self.intercept(request):
            return intercepted
        key = self.answer_key and self.answer_key(request)
        if key and key in self.answers:
            self.clock += 2 * MS
            id, text, tokens, cached = self.answers[key]
        else:
            tokens, cached = self.prefill(request)
            id, text = f"id-{next(self.ids)}", self.answer(request)
            self.answers[key] = id, text, tokens, cached
        id = self.identify(self) if self.identify else id
        headers = dict(self.hit_headers) if cached > len(TEMPLATE) else {}
        name = "input_tokens" if request.route == "responses" else "prompt_tokens"
        usage = {name: tokens}
        if self.counts != "absent":
            usage[f"{name}_details"] = {"cached_tokens": cached if self.counts == "true" else 0}
        if request.route == "messages":
            reported = cached if self.counts == "true" else 0
            usage = {"input_tokens": tokens - reported, "cache_read_input_tokens": reported}
        whole, events = _bodies(request.route, id, text, usage)
        if not request.body.get("stream"):
            return 200, headers, json.dumps(whole)
        stream = "".join(f"data: {e if e == '[DONE]' else json.dumps(e)}\n\n" for e in events)
        return 200, headers | {"Content-Type": "text/event-stream"}, stream


def _bodies(route, id, text, usage):
    if route == "embeddings":
        return {"data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": usage["prompt_tokens"]}}, []
    if route == "messages":
        whole = {"type": "message", "id": id, "content": [{"type": "text", "text": text}], "usage": usage}
        return whole, [
            {"type": "message_start", "message": whole | {"content": []}},
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}},
            {"type": "message_stop"},
        ]
    if route == "responses":
        whole = {"id": id, "output": [{"content": [{"text": text}]}], "usage": usage, "error": None}
        return whole, [
            {"type": "response.created", "response": {"id": id, "output": []}},
            {"type": "response.output_text.delta", "delta": text},
            {"type": "response.completed", "response": whole},
        ]
    if route == "chat":
        choice, piece = {"message": {"content": text}}, {"delta": {"content": text}}
    else:
        choice = piece = {"text": text}
    events = [{"id": id, "choices": [piece | {"finish_reason": "length"}]}, {"choices": [], "usage": usage}]
    return {"id": id, "choices": [choice], "usage": usage}, [*events, "[DONE]"]


class Handler(BaseHTTPRequestHandler):
    # A connection and a thread for each request would take most of these tests' time.
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        service = self.server.service
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if service.api:
            return self.reply(*service.api(self.command, self.path, self.headers, body))
        if self.command == "GET":
            return self.reply(*service.pages.get(self.path, (404, {}, "")))
        if PATHS.get(self.path) not in service.routes:
            return self.reply(404, {}, '{"detail": "Not Found"}')
        key = self.headers.get("Authorization", "").removeprefix("Bearer ") or None
        with self.server.lock:
            response = service.respond(Request(PATHS[self.path], key, body, self.headers))
        return self.reply(*response)

    do_POST = do_PUT = do_GET

    def reply(self, status, headers, body):
        self.send_response(status)
        if isinstance(body, str) and "Content-Length" not in headers:
            headers = {**headers, "Content-Length": len(body.encode())}
        else:
            headers = {**headers, "Connection": "close"}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [body] if isinstance(body, str) else body:
            self.wfile.write(piece.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def keys(monkeypatch):
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    return KEYS


@pytest.fixture
def serve(monkeypatch, keys):
    servers = []

    def start(*, real_clock=False, **options):
        service = Service(**options)
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.service, server.lock = service, threading.Lock()
        service.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)

        def sleep(_, seconds):
            service.clock += seconds

        if not real_clock:
            monkeypatch.setattr(HttpEndpoint, "now", lambda _: service.clock)
            monkeypatch.setattr(HttpEndpoint, "sleep", sleep)
        return service

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def probe():
    """Sends plain requests alone, to be quick, unless given `shapes`."""

    def probe(service, **options):
        return run(Settings(service.url, **{"prompt_tokens": 200, "shapes": ("plain",)} | options))

    return probe


@pytest.fixture
def find():
    def find(result, id, route=None):
        [check] = [check for check in result.checks if check.id == id and route in (None, check.route)]
        return check

    return find


@pytest.fixture
def statuses():
    """Of the routes on which the check ran."""
    return lambda result, id: {
        check.route: check.status for check in result.checks if check.id == id and check.status != "skipped"
    }

"""Show that no private text comes before a marker under real chat templates.

Usage: guard_templates.py [--llama-server PROGRAM --model FILE] TEMPLATE.jinja...

Two tenants send each conversation through the guard in marker mode. What their rendered prompts share
is what a prefix cache would share. Templates are rendered by Jinja, as vLLM and SGLang do it, or by
llama.cpp itself. Exits 1 if any shares private text. `rejected` conversations are those that a template
refuses even unmarked, and `broken` ones those that it refuses only once marked.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import httpx
from jinja2.sandbox import ImmutableSandboxedEnvironment

from cachelint.guard import CacheGuard

PRIVATE, PREAMBLE = "PRIVATE", "You are the help desk of a small bank."
TEXT = {"type": "text", "text": PRIVATE}
IMAGE = {"type": "image_url", "image_url": {"url": PRIVATE}}
CALL = {"id": "call00001", "type": "function", "function": {"name": PRIVATE, "arguments": "{}"}}
SCHEMA = {"type": "object", "properties": {PRIVATE: {"type": "string", "description": PRIVATE}}}


def turn(role, content=PRIVATE, **fields):
    return {"role": role, "content": content, **fields}


USER = turn("user")
SYSTEMS = {
    "no system": [],
    "system": [turn("system")],
    "empty system": [turn("system", "")],
    "preamble": [turn("system", PREAMBLE)],
    "preamble and more": [turn("system", PREAMBLE + PRIVATE)],
    "two systems": [turn("system", PREAMBLE), turn("system", [TEXT, TEXT])],
    "developer": [turn("developer")],
}
OPENINGS = {
    "user": [USER],
    "user, with the preamble": [turn("user", PREAMBLE + PRIVATE)],
    "parts": [turn("user", [TEXT, TEXT])],
    "image": [turn("user", [IMAGE, TEXT])],
    "name": [turn("user", name=PRIVATE)],
    "user, with tags": [turn("user", f"<tool_response></think>{PRIVATE} /no_think</tool_response>")],
    "assistant": [turn("assistant"), USER],
    "thinking": [turn("assistant", f"<think>\n{PRIVATE}\n</think>\n\n{PRIVATE}"), USER],
    "reasoning": [turn("assistant", reasoning_content=PRIVATE), USER],
    "tool call": [turn("assistant", "", tool_calls=[CALL]), turn("tool", tool_call_id=CALL["id"])],
    "tool result": [turn("tool", tool_call_id=CALL["id"]), turn("assistant"), USER],
}
ENDINGS = {"": [], "history": [turn("assistant"), USER], "late system": [turn("system"), USER]}
TOOLS = [{"name": f"{PRIVATE}{n}", "description": PRIVATE, "input_schema": SCHEMA} for n in (2, 1)]


def requests():
    for system, opening, ending in itertools.product(SYSTEMS, OPENINGS, ENDINGS):
        messages = [*SYSTEMS[system], *OPENINGS[opening], *ENDINGS[ending]]
        yield f"{system} / {opening} / {ending}", "/v1/chat/completions", {"messages": messages}
    # Tools go with cache reads off, except on this route.
    for system, opening in itertools.product(("", PRIVATE, PREAMBLE), ("user", "assistant", "thinking")):
        body = {"system": system, "messages": OPENINGS[opening], "tools": TOOLS}
        yield f"tools / {system} / {opening}", "/v1/messages", body


def as_chat(body):
    """What engines make of a request on /v1/messages."""
    system = [turn("system", body["system"])] if body.get("system") else []
    functions = [
        {"name": tool["name"], "description": tool["description"], "parameters": tool["input_schema"]}
        for tool in body.get("tools", ())
    ]
    tools = {"tools": [{"type": "function", "function": each} for each in functions]} if functions else {}
    return {"messages": system + body["messages"], **tools}


async def mark_all():
    """Return each request's name, the request unmarked, and what the engine gets from each of two tenants."""
    received = []

    async def engine(scope, receive, send):
        received.append(as_chat(json.loads((await receive())["body"])))
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"{}"})

    guard = CacheGuard(
        engine,
        principal=lambda scope: dict(scope["headers"])[b"x-api-key"],
        mode="marker",
        preambles=[PREAMBLE],
    )
    pairs = {}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(guard), base_url="http://guard") as client:
        for name, path, body in requests():
            for tenant in "ab":
                (await client.post(path, json=body, headers={"x-api-key": tenant})).raise_for_status()
            pairs[name] = [as_chat(body), *received[-2:]]
    return pairs


def reject(reason):
    raise ValueError(reason)


def for_template(message, keeps_parts):
    """Engines parse a call's arguments, and join parts, media first, if the template wants a string."""
    message = dict(message)
    if "tool_calls" in message:
        message["tool_calls"] = [CALL | {"function": {"name": PRIVATE, "arguments": {}}}]
    if isinstance(parts := message["content"], list) and not keeps_parts:
        media = [f"<image {PRIVATE}>" for part in parts if "text" not in part]
        message["content"] = "\n".join(media + [part["text"] for part in parts if "text" in part])
    return message


@contextlib.contextmanager
def jinja(path):
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", "jinja2.ext.do"]
    )
    environment.filters |= {"tojson": lambda value, **options: json.dumps(value, **options)}
    environment.filters |= {"from_json": json.loads}
    source = re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", path.read_text(encoding="utf-8"))
    template = environment.from_string(
        source, {"raise_exception": reject, "strftime_now": time.strftime, "bos_token": "", "eos_token": ""}
    )
    # vLLM looks for a loop over a message's content in much this way.
    keeps_parts = bool(re.search(r"for \w+ in [\w.\['\"]*content", source))

    def render(body):
        messages = [for_template(message, keeps_parts) for message in body["messages"]]
        return template.render(body | {"messages": messages}, add_generation_prompt=True)

    yield render


@contextlib.contextmanager
def llama_cpp(path, program, model):
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    command = [program, "-m", model, "--host", "127.0.0.1", "--port", str(port), "--offline", "--no-warmup"]
    command += ["-c", "512", "-t", "1", "--jinja", "--chat-template-file", path]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        try:
            while server.poll() is None:
                with contextlib.suppress(httpx.TransportError):
                    if client.get("/health").is_success:
                        break
                time.sleep(0.2)
            yield lambda body: client.post("/apply-template", json=body).raise_for_status().json()["prompt"]
        finally:
            server.kill()


def attempt(render, body):
    try:
        return render(body)
    except Exception:  # A template may refuse a conversation in any way, and the engine then does too.
        return None


def outcome(render, bodies):
    unmarked, *marked = bodies
    prompts = [attempt(render, body) for body in marked]
    if None in prompts:
        return "rejected" if attempt(render, unmarked) is None else "broken"
    return "shared" if PRIVATE in os.path.commonprefix(prompts) else "isolated"  # noqa: RUF071


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("templates", nargs="+", type=Path)
    parser.add_argument("--llama-server")
    parser.add_argument("--model")
    options = parser.parse_args()
    os.environ["CACHE_SCOPE_SECRET"] = secrets.token_hex(32)
    pairs = asyncio.run(mark_all())
    total = Counter()
    for path in options.templates:
        engine = llama_cpp(path, options.llama_server, options.model) if options.llama_server else jinja(path)
        with engine as render:
            outcomes = {name: outcome(render, bodies) for name, bodies in pairs.items()}
        counts = Counter(outcomes.values())
        total += counts
        faults = [name for name in outcomes if outcomes[name] in ("shared", "broken")]
        print(f"{path.stem:50} {dict(sorted(counts.items()))}", *faults[:4], sep="\n    ")
    print(f"{len(options.templates)} templates, {len(pairs)} conversations: {dict(sorted(total.items()))}")
    return bool(total["shared"]) or not total["isolated"]


if __name__ == "__main__":
    sys.exit(main())

import json
import subprocess
import sys

import pytest


def test_requests_before_initialize_and_after_shutdown_are_refused():
    command = [sys.executable, "-c", "import cachelint.cli as c; c.main()", "server"]
    hover = {"textDocument": {"uri": "file:///a.py"}, "position": {"line": 0, "character": 0}}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def send(method, **fields):
            body = json.dumps({"jsonrpc": "2.0", "method": method, **fields}).encode()
            server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            server.stdin.flush()

        def error_code(method, params):
            send(method, id=1, params=params)
            headers = dict(line.split(b": ") for line in iter(server.stdout.readline, b"\r\n"))
            return (
                json.loads(server.stdout.read(int(headers[b"Content-Length"]))).get("error", {}).get("code")
            )

        send("textDocument/didClose", params={"textDocument": hover["textDocument"]})
        assert error_code("textDocument/hover", hover) == -32002
        assert error_code("initialize", {"capabilities": {}}) is None
        assert error_code("initialize", {"capabilities": {}}) == -32600
        assert error_code("shutdown", None) is None
        assert error_code("textDocument/hover", hover) == -32600
        send("exit")
    assert server.returncode == 0


@pytest.mark.asyncio
async def test_a_client_without_code_action_literals_gets_none(start):
    def without_literals(capabilities):
        capabilities.text_document.code_action.code_action_literal_support = None

    editor = await start(adjust=without_literals)
    assert await editor.open("app/reader.py")
    assert await editor.actions("app/reader.py", 10) == []


@pytest.mark.asyncio
async def test_a_long_call_is_underlined_on_its_first_line(start, service):
    editor = await start()
    (found,) = await editor.open("app/reader.py", service.reader.replace("_key(name)", "_key(\n name\n)"))
    assert editor.text_at(editor.uri("app/reader.py"), found.range) == "summary_key("

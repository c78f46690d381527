"""The example gateway, under uvicorn on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

EXAMPLE = Path(__file__).parents[2] / "examples/gateway"
KEYS = {"acme": "key-of-acme", "globex": "key-of-globex"}


@contextmanager
def example_gateway(engine_url, **settings):
    environment = os.environ | {"ENGINE_URL": engine_url, "GATEWAY_KEYS": json.dumps(KEYS), **settings}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [sys.executable, "-m", "uvicorn", "gateway:app", "--fd", str(listener.fileno())]
        process = subprocess.Popen(
            [*command, "--log-level", "warning"], cwd=EXAMPLE, env=environment, pass_fds=[listener.fileno()]
        )
    try:
        assert httpx.get(f"{url}/v1/models", timeout=60, trust_env=False).status_code == 401
        yield url
    finally:
        process.kill()
        process.wait()


def post(url, path, body, tenant="acme"):
    headers = {"authorization": f"Bearer {KEYS[tenant]}"}
    return httpx.post(url + path, json=body, headers=headers, timeout=60, trust_env=False)

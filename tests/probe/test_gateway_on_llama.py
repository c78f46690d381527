"""The probe and the example gateway, each as a check on the other, on real llama.cpp."""

import secrets

import pytest

from cachelint.probe import Settings, run
from cachelint.probe.routes import ROUTES

from ..guard.example import KEYS, example_gateway
from ..guard.test_real_engine import TOOLS_FIRST


@pytest.fixture
def probe_behind(llama_server, monkeypatch):
    for tenant, key in KEYS.items():
        monkeypatch.setenv(tenant, key)

    def probe(mode, **options):
        with (
            # Saving each prompt to RAM only adds time: the slots are a shared cache already.
            llama_server("--chat-template", TOOLS_FIRST, "--cache-ram", "0") as engine,
            example_gateway(engine, GATEWAY_MODE=mode, CACHE_SCOPE_SECRET=secrets.token_hex(32)) as url,
        ):
            settings = Settings(url, key_env=tuple(KEYS), prompt_tokens=400, **options)
            # On a busy machine a run may decide nothing. A leak is a verdict, and is not tried again.
            for _ in range(3):
                if (result := run(settings)).verdict != "inconclusive":
                    break
            return result

    return probe


@pytest.mark.parametrize("route", ["chat", "messages"])
def test_marker_isolates_every_shape(probe_behind, route):
    result = probe_behind("marker", routes=(route,))
    assert result.verdict == "isolated", result.to_json()
    assert result.notes[0] == f"Probed: {', '.join(ROUTES[route].shapes)} on {route}."


def test_marker_with_salt_leaks_the_shapes_that_it_only_salts(probe_behind, find):
    result = probe_behind("marker+salt", routes=("chat",))
    assert result.summary.endswith("request-shapes on chat (tools, tool-definition, structured)."), (
        result.to_json()
    )
    assert (result.verdict, find(result, "prefix-isolation").status) == ("leak", "pass")

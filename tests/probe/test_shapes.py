"""Gateways that isolate one shape of request and forget another."""

import pytest

TWO_KEYS = {"key_env": ("KEY_A", "KEY_B")}
FURTHER = ["system", "history", "tools", "tool-definition", "structured", "unstreamed"]
FORGETS = {
    "system": lambda r: r.preamble,
    "history": lambda r: len(r.turns) > 2,
    "tools": lambda r: 0 < len(r.tools) < 99,
    "tool-definition": lambda r: len(r.tools) > 99,
    "structured": lambda r: r.body.keys() & {"response_format", "text", "output_config"},
    "unstreamed": lambda r: not r.body.get("stream"),
}


@pytest.fixture
def screen(probe):
    return lambda service, **options: probe(service, **{"shapes": ()} | TWO_KEYS | options)


def shapes(check, status):
    return [name for name, shape in check.evidence["shapes"].items() if shape["status"] == status]


@pytest.mark.parametrize("shape", FURTHER)
def test_one_shared_shape_is_named(serve, screen, find, shape):
    result = screen(serve(scope=lambda r: bool(FORGETS[shape](r)) or r.key, counts="absent"))
    assert result.verdict == "leak"
    assert result.summary.endswith(f"request-shapes on chat ({shape}).")
    assert shapes(find(result, "request-shapes"), "pass") == [other for other in FURTHER if other != shape]


@pytest.mark.parametrize("route", ["responses", "messages"])
def test_every_shape_reaches_the_other_routes(serve, screen, find, route):
    service = serve(routes=(route,), scope=lambda r: any(forgets(r) for forgets in FORGETS.values()) or r.key)
    assert shapes(find(screen(service), "request-shapes"), "leak") == FURTHER


def test_marker_in_the_user_turn_leaves_the_system_prompt_shared(serve, screen, find):
    result = screen(serve(scope=lambda request: request.key, shares=lambda system_prompt: True))
    assert shapes(find(result, "request-shapes"), "leak") == ["system"]


def test_clean_shapes_cost_three_trials_each_unless_named(serve, screen, find):
    def trials(result):
        assert result.verdict == "isolated"
        measured = find(result, "request-shapes").evidence["shapes"]
        return {name: shape["trials"] for name, shape in measured.items()}

    service = serve(scope=lambda request: request.key)
    screened, named = screen(service), screen(service, shapes=("tools",))
    assert trials(screened) == dict.fromkeys(FURTHER, 3)
    assert screened.notes[0] == f"Probed: plain, {', '.join(FURTHER)} on chat."
    assert trials(named) == {"tools": 12}
    assert named.notes[1].startswith("Not probed (left out by --shape): system, history, tool-definition,")


def test_shape_that_alone_is_cached(serve, screen):
    assert screen(serve(scope=lambda request: bool(request.tools) or None)).verdict == "leak"


def test_shape_served_with_no_cache_is_isolated(serve, screen):
    assert screen(serve(scope=lambda request: None if request.tools else request.key)).verdict == "isolated"


@pytest.mark.parametrize("status", [400, 500])
def test_refused_shape_is_reported_as_not_probed(serve, screen, status):
    service = serve(scope=lambda r: r.key, intercept=lambda r: r.tools and (status, {}, "no tools here"))
    result = screen(service)
    assert result.verdict == "isolated"
    assert "Not probed (refused): tools, tool-definition on chat." in result.notes

    result = screen(service, shapes=("tools",))
    assert result.verdict == "inconclusive"
    assert "no tools here" in result.summary


def test_text_that_never_reaches_the_model_is_reported_as_not_probed(serve, screen):
    def drop_tools(request):
        request.body.pop("tools", None)

    result = screen(serve(scope=lambda request: request.key, intercept=drop_tools))
    assert result.verdict == "isolated"
    assert "Not probed (the server leaves it out of the prompt): tool-definition on chat." in result.notes


def test_tools_that_cannot_be_streamed_are_still_probed(serve, screen):
    service = serve(
        scope=lambda r: bool(r.tools) or r.key,
        intercept=lambda r: r.tools and r.body.get("stream") and (400, {}, "Cannot use tools with stream"),
    )
    assert "(tools, tool-definition)" in screen(service).summary


def test_budget_that_ends_among_the_shapes(serve, screen):
    result = screen(serve(scope=lambda request: request.key), max_requests=120)
    assert result.verdict == "inconclusive"
    assert "the run ended first" in result.notes[1]

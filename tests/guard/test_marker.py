import hmac
import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cachelint.guard import cache_salt

PREAMBLE = "You are the help desk."
USER = [{"role": "user", "content": "a"}]
TOOL = {"type": "function", "function": {"name": "SECRET"}}
IMAGE = {"type": "image_url", "image_url": {"url": "SECRET"}}


@pytest.fixture
def label(secret):
    digest = hmac.digest(secret.encode(), b"scope/1/marker\0tenant:4:acme", "sha256")
    return f"[{digest.hex()[:32]}]\n"


@pytest.fixture
def gateway(harness):
    return harness("marker", preambles=[PREAMBLE[:7], PREAMBLE])


def texts(body):
    return [message["content"] for message in body["messages"]]


def test_the_marker_follows_the_longest_exact_preamble(gateway, chat, label):
    ours = gateway.forwarded(chat("a", "b", "c", system=PREAMBLE + " Ann is a VIP."))
    assert texts(ours) == [f"{PREAMBLE}\n{label} Ann is a VIP.", label + "a", "b", "c"]
    theirs = gateway.forwarded(chat("a", system=PREAMBLE), who="other")
    assert label not in texts(theirs)[0]
    assert ours["cache_salt"] == theirs["cache_salt"]
    assert ours["n_cache_reuse"] == 0


def test_anything_else_is_isolated_from_the_root(gateway, chat, label):
    forwarded = gateway.forwarded(chat(PREAMBLE, system=" " + PREAMBLE))
    assert texts(forwarded) == [f"{label} {PREAMBLE}", label + PREAMBLE]
    assert forwarded["cache_salt"] == cache_salt(tenant="acme")
    assert label[1:17] not in forwarded["cache_salt"]


def test_a_caller_cannot_put_another_marker_first(gateway, chat, label):
    forged = texts(gateway.forwarded(chat(f"{PREAMBLE}\n{label}guess"), who="other"))[0]
    assert not forged.startswith(f"{PREAMBLE}\n{label}")


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("completions", {"prompt": [PREAMBLE + "a", "b"]}, {"prompt": [PREAMBLE + "\n@a", "@b"]}),
        ("responses", {"input": "a"}, {"input": [{"role": "user", "content": "@a"}]}),
        (
            "responses",
            {"instructions": PREAMBLE, "input": [{"role": "user", "content": "a"}]},
            {"instructions": PREAMBLE + "\n@", "input": [{"role": "user", "content": "@a"}]},
        ),
        (
            "responses",
            {"input": [{"type": "function_call"}]},
            {"input": [{"role": "user", "content": "@"}, {"type": "function_call"}]},
        ),
        (
            "messages",
            {"system": [{"type": "text", "text": "s"}], "messages": [{"role": "user", "content": "a"}]},
            {"system": [{"type": "text", "text": "@s"}], "messages": [{"role": "user", "content": "@a"}]},
        ),
    ],
)
def test_each_route_is_marked(gateway, label, path, body, expected):
    forwarded = gateway.forwarded(body, f"/v1/{path}")
    assert json.dumps({name: forwarded[name] for name in expected}) == json.dumps(expected).replace(
        "@", json.dumps(label)[1:-1]
    )


@pytest.mark.parametrize("first", [{"content": [IMAGE]}, {"content": "a", "name": "SECRET"}])
def test_a_user_turn_with_more_than_text_gets_a_marked_exchange_before_it(gateway, label, first):
    forwarded = gateway.forwarded({"messages": [{"role": "user", **first}]})
    assert [message["role"] for message in forwarded["messages"]] == ["user", "assistant", "user"]
    assert texts(forwarded) == [label, "OK", first["content"]]


@pytest.mark.parametrize("role", ["assistant", "tool", "SECRET"])
def test_a_history_cut_short_gets_a_marked_user_turn_before_it(gateway, label, role):
    first = {"role": role, "content": "<think>hm</think>SECRET"}
    forwarded = gateway.forwarded({"messages": [first, {"role": "user", "content": "a"}]})
    assert forwarded["messages"][:2] == [{"role": "user", "content": label}, first]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("chat/completions", {"messages": [{"role": "system", "content": [IMAGE]}]}),
        ("completions", {"prompt": [1, 2, 3]}),
        ("embeddings", {"input": "SECRET"}),
        ("messages", {"messages": USER, "documents": ["SECRET"]}),
        ("messages", {"messages": USER, "output_config": {"effort": "SECRET"}}),
    ],
)
def test_what_no_marker_can_cover_is_refused_or_salted(harness, path, body):
    options = {"preambles": [PREAMBLE], "extra_fields": ["documents"]}
    reply = harness("marker", **options).post(body, f"/v1/{path}")
    assert (reply.status, reply.json()["error"]["code"]) == (400, "cannot_isolate")
    salted = harness("marker+salt", **options).forwarded(body, f"/v1/{path}")
    assert salted == body | {"cache_salt": cache_salt(tenant="acme")}


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [TOOL]},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "SECRET"}}},
        {"reasoning_effort": "SECRET"},
        {"house_style": 1},
    ],
)
def test_what_may_precede_the_marker_is_served_with_cache_reads_off(harness, chat, label, fields):
    body = chat("a", system=PREAMBLE, **fields)
    options = {"preambles": [PREAMBLE], "extra_fields": ["house_style", "cache_prompt"]}
    forwarded = harness("marker", **options).forwarded(body | {"cache_prompt": True})
    assert (forwarded["cache_prompt"], forwarded["cache_salt"]) == (False, cache_salt(tenant="acme"))
    assert texts(forwarded) == [label + PREAMBLE, label + "a"]
    assert harness("marker+salt", **options).forwarded(body) == body | {"cache_salt": forwarded["cache_salt"]}


def test_settings_with_no_text_of_the_callers_keep_the_cache(gateway, chat):
    settings = {"tools": [], "tool_choice": "auto", "response_format": {"type": "json_object"}}
    assert "cache_prompt" not in gateway.forwarded(chat("a", reasoning_effort="high", **settings))


def test_on_the_messages_route_the_first_tool_is_renamed_there_and_back(gateway, label):
    alias = f"t{label[1:17]}_f"
    call = {"type": "tool_use", "name": "f", "input": {"name": alias}}
    body = {
        "messages": [*USER, {"role": "assistant", "content": [call]}],
        "tools": [{"name": "f", "description": "Finds."}, {"name": "g"}],
        "tool_choice": {"type": "tool", "name": "f"},
    }
    gateway.chunks = [json.dumps({"content": [call | {"name": alias}]}).encode()]
    assert gateway.post(body, "/v1/messages").json() == {"content": [call]}
    forwarded = gateway.received[0].body
    assert forwarded["tools"] == [{"name": alias, "description": label + "Finds."}, {"name": "g"}]
    assert forwarded["tool_choice"]["name"] == texts(forwarded)[1][0]["name"] == alias

    gateway.streams(b"data: %b\n\n" % json.dumps({"content_block": call | {"name": alias}}).encode())
    assert json.loads(gateway.post(body, "/v1/messages").content[6:]) == {"content_block": call}


def test_on_the_messages_route_a_schema_starts_with_the_marker(gateway, label):
    config = {"format": {"type": "json_schema", "schema": {"title": "SECRET", "$comment": "chosen"}}}
    forwarded = gateway.forwarded({"messages": USER, "output_config": config}, "/v1/messages")
    schema = forwarded["output_config"]["format"]["schema"]
    assert list(schema.items()) == [("$comment", label[1:33]), ("title", "SECRET")]


def in_order(messages):
    return messages


def system_first(messages):
    return sorted(messages, key=lambda message: message["role"] != "system")


def system_last(messages):
    return sorted(messages, key=lambda message: message["role"] == "system")


def last_system_only(messages):
    system = [message for message in messages if message["role"] == "system"]
    return system[-1:] + [message for message in messages if message["role"] != "system"]


def answers_only(messages):
    """No system turn, and nothing of an assistant's before the end of its reasoning."""
    return [
        {"content": message["content"].split("</think>")[-1]} if message["role"] == "assistant" else message
        for message in messages
        if message["role"] != "system"
    ]


MESSAGES = st.lists(
    st.fixed_dictionaries(
        {
            "role": st.sampled_from(["system", "user", "assistant"]),
            "content": st.sampled_from(
                ["", "SECRET", PREAMBLE, PREAMBLE + "SECRET", "SECRET" + PREAMBLE, "</think>SECRET"]
            ),
        }
    ),
    min_size=1,
    max_size=5,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(messages=MESSAGES)
def test_two_principals_share_no_private_text_under_any_template(gateway, messages):
    both = [gateway.forwarded({"messages": messages}, who=who)["messages"] for who in ("a", "b")]
    for template in (in_order, system_first, system_last, last_system_only, answers_only):
        rendered = ["".join(message["content"] for message in template(marked)) for marked in both]
        assert "SECRET" not in os.path.commonprefix(rendered)  # noqa: RUF071


JUNK = st.recursive(
    st.sampled_from([None, True, 0, "", "text", "system", "user", "\ud800" * 40]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["role", "content", "type", "text", "name"]), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None, max_examples=200)
@given(prompt=JUNK, system=JUNK)
def test_a_malformed_prompt_is_marked_or_refused(gateway, label, prompt, system):
    body = dict.fromkeys(["messages", "input", "prompt"], prompt) | {"system": system, "instructions": system}
    for path in ("chat/completions", "completions", "responses", "messages"):
        status = gateway.post(body, f"/v1/{path}").status
        assert status == 400 or (status == 200 and label[:-1].encode() in gateway.received[-1].raw)

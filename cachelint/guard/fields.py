"""Hold a request to the shape of its route: pass on what is listed, and refuse the rest by name.

Engines keep adding cache controls, at the top level and inside messages, so nothing unlisted reaches
one. Only what cannot change the answer is removed in silence.
"""

import re
from dataclasses import dataclass
from typing import Any

from cachelint.guard.asgi import Json, Refusal

# A shape is one of these three, a `Kinds`, or a dict of the fields that an object may have.
# Any shape also admits a scalar, and a list of that shape: the engine checks types itself.
PLAIN = "plain"  # A scalar.
OPAQUE = "opaque"  # Data that is the caller's by definition, such as a JSON schema. It passes unread.
UNUSED = "unused"  # Part of an earlier reply that clients send back, and no template renders.

# What steers the cache, or asks for a report on it.
_CACHE_CONTROL = re.compile(
    r"[Cc]ache|_transfer_params$|_(dp|parallel)_rank$"
    r"|^(id_slot|extra_key|uuid|session_id|return_progress|timings_per_token|verbose)$"
)
# These stand for prompt text that the gateway cannot see, and that may be another principal's.
_HIDDEN_PROMPTS = ("previous_response_id", "conversation", "prompt_embeds", "encrypted_content")
# Unlisted fields are harmless with these values. Without truncation, a long prompt gets an error.
_IDLE_VALUES: dict[str, tuple[object, ...]] = {
    "background": (False,),
    "modalities": (["text"],),
    "truncation": ("auto", "disabled"),
}
_SCALARS = frozenset({str, int, float, bool, type(None)})


@dataclass(frozen=True)
class Kinds:
    """Objects told apart by `type`."""

    fields: dict[str | None, Json]


def allowed_fields(body: Json, shapes: Json, where: str = "") -> Json:
    """Return a copy of `body` with only the fields in `shapes`."""
    kept = {}
    for name, value in body.items():
        if name not in shapes:
            _check_removable(name, value, where)
        elif shapes[name] is not UNUSED:
            kept[name] = _filter(value, shapes[name], where + name)
    return kept


def invalid(field: str, problem: str) -> Refusal:
    field = field[:200]
    return Refusal(400, "invalid_request", f"`{field}` {problem}.", param=field)


def _check_removable(name: str, value: Any, where: str) -> None:
    if value in (None, "", [], {}, *_IDLE_VALUES.get(name, ())) or _CACHE_CONTROL.search(name):
        return
    if name == "extra_body" and isinstance(value, dict):  # Some proxies unpack it.
        allowed_fields(value, {}, f"{where}{name}.")
    elif name in _HIDDEN_PROMPTS:
        raise invalid(where + name, "is not supported: send the whole prompt")
    else:
        raise invalid(where + name, "is not supported by this gateway")


def _filter(value: Any, shape: Any, where: str, lists: int = 0) -> Any:
    if shape is OPAQUE or not isinstance(value, list | dict):
        return value
    if isinstance(value, list):
        if lists == 2:  # A batch of token ids is the deepest there is.
            raise invalid(where, "nests too deeply")
        if _SCALARS.issuperset(map(type, value)):  # Spares a call for each of a million token ids.
            return value
        return [_filter(item, shape, where, lists + 1) for item in value]
    if shape is PLAIN:
        raise invalid(where, "must not hold an object")
    if isinstance(shape, Kinds):
        kind = value.get("type")
        if not isinstance(kind, str | None) or kind not in shape.fields:
            raise invalid(f"{where}.type", f"must be one of: {', '.join(filter(None, shape.fields))}")
        shape = shape.fields[kind]
    return allowed_fields(value, shape, f"{where}.")

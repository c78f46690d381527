"""What an entry is for, where that changes what may be shared: a lock, a conversation, a set of rights."""

from collections.abc import Sequence

from cachelint.families.identity.model_calls import written_name
from cachelint.families.stores.operations import Operation
from cachelint.flow.values import (
    Call,
    Const,
    Named,
    Op,
    Param,
    plain,
    walk,
)
from cachelint.principals import words

_COORDINATION = frozenset(
    "lock locks mutex semaphore lease counter attempts tries ratelimit throttle heartbeat "
    "cooldown inflight".split()
)


_CONVERSATION = frozenset(
    {"history", "histories", "transcript", "transcripts", "turns", "conversation", "messages"}
)


def is_coordination(operations: Sequence[Operation], said: set[str]) -> bool:
    if any(operation.action == "count" for operation in operations) or not _COORDINATION.isdisjoint(said):
        return True
    stored = [(op.action, value) for op in operations if (value := op.origin.stored)]
    values = [plain(value) for _, value in stored]
    members = [written_name(value) for action, value in stored if action == "append"]
    if members and all(words.is_identifier(name) or words.words(name)[-1:] == ("key",) for name in members):
        return True  # an index of other entries
    return bool(values) and all(
        isinstance(value, Const)
        or (isinstance(value, Call) and value.name in ("time", "monotonic", "now", "Lock"))
        for value in values
    )


def is_conversation(writes: Sequence[Operation], said: set[str]) -> bool:
    if not _CONVERSATION.isdisjoint(said - {"history", "messages"}) or (
        "chat" in said and said & _CONVERSATION
    ):
        return True
    for operation in writes:
        parts = walk(operation.value, 30) if operation.value else []
        if any(isinstance(part, Const) and part.value == "role" for part in parts):
            return True
        grows = operation.action == "append" or any(
            isinstance(p, Op) and p.operator == "Add" for p in parts[:3]
        )
        names = {
            word for part in parts if isinstance(part, (Named, Param)) for word in words.words(part.name)
        }
        if (grows or said & _CONVERSATION) and names & {
            "message",
            "messages",
            "turn",
            "reply",
            "role",
            "history",
        }:
            return True
    return False

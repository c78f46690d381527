"""What a guess at cached text looks like: a recent prompt again, with one small change.

A template that is filled with real content changes by more than that, and so does a conversation.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cachelint.guard.prompts import preamble_length

_OPENING_CHARS = 32  # A shorter prompt has too little in the cache to time.
_GUESS_CHARS = 12
# A long message that is sent again almost whole is suspect even if a little more of it changes.
_LONG_TURN_CHARS, _LONG_TURN_GUESS_CHARS = 256, 16
_WATCHED_WORDS = 32
_WATCHED_CHARS = 512
_WORD = re.compile(rf"\b\w{{1,{_GUESS_CHARS}}}\b")


@dataclass(frozen=True)
class Fingerprint:
    """Keyed hashes of one prompt. Two prompts differ by a small change if they share a stem or a gap."""

    family: str  # Its opening. The guesses of a family are counted together.
    stems: tuple[str, ...]  # The whole prompt, then the prompt less its last 1, 2, ... characters.
    gaps: tuple[str, ...]  # The prompt less one of the last words of its last turn.


def fingerprint(turns: Sequence[str], preambles: Iterable[str], key: bytes) -> Fingerprint | None:
    """`key` is the principal's, so that a reader of the store cannot test guesses at a prompt."""
    prompt = "\n".join(turns)
    if len(prompt) <= _OPENING_CHARS:
        return None
    head, tail = prompt[:-_WATCHED_CHARS], prompt[-_WATCHED_CHARS:]
    hashed_head = hashlib.blake2b(_encode(head), key=key, digest_size=8)
    own_chars = len(turns[-1]) - preamble_length(turns[-1], preambles)
    ending = _LONG_TURN_GUESS_CHARS if own_chars >= _LONG_TURN_CHARS else _GUESS_CHARS
    # Requests that part ways at once are different questions, however alike they go on.
    words = list(_WORD.finditer(tail, max(0, len(tail) - own_chars + _OPENING_CHARS)))

    def without(start: int, end: int) -> str:
        rest = hashed_head.copy()
        rest.update(_encode(f"{tail[:start]}\0{tail[end:]}"))
        return rest.hexdigest()

    return Fingerprint(
        hashlib.blake2b(_encode(prompt[:_OPENING_CHARS]), key=key, digest_size=12).hexdigest(),
        tuple(without(len(tail) - cut, len(tail)) for cut in range(ending + 1)),
        tuple(without(*word.span()) for word in words[-_WATCHED_WORDS:]),
    )


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")

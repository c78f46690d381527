"""Carry long runs of numbers past the JSON parser, which would hold up every thread while it read them.

Token ids and vectors are most of an embeddings batch, and the gateway has no use for either.
"""

import re
import secrets

_LIST = rb"\[[-+.,0-9eE\s]*+\]"
# Each ends a key, so what follows lies outside any string. The first of a batch's prompts is left in.
LATER_TOKEN_IDS = re.compile(
    rb'("(?:input|prompt)"\s*:\s*\[\s*%b\s*,\s*)(%b(?:\s*,\s*%b)*+)' % (_LIST, _LIST, _LIST)
)
VECTORS = re.compile(rb'("embedding"\s*:\s*)(%b)' % _LIST)


class SetAside:
    """`rest` is the JSON with a short stand-in for each of the pattern's second groups."""

    def __init__(self, pattern: re.Pattern[bytes], data: bytes) -> None:
        self._tag = b"1%038d" % secrets.randbits(120)
        self._lists: list[bytes] = []
        self.rest = pattern.sub(self._stand_in, data)

    def restore(self, data: bytes) -> bytes:
        """Put the numbers back into what was made of `rest`."""
        if not self._lists:
            return data
        start, *pieces = data.split(b"[" + self._tag)
        restored = [start]
        for piece in pieces:
            index, _, after = piece.partition(b"]")
            restored += [self._lists[int(index)], after]
        return b"".join(restored)

    def text(self) -> str:
        return b"".join(self._lists).decode()

    def _stand_in(self, match: re.Match[bytes]) -> bytes:
        self._lists.append(match[2])
        return b"%b[%b%d]" % (match[1], self._tag, len(self._lists) - 1)

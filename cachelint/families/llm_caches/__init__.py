"""Caches that libraries key by themselves: of model replies, of HTTP responses, and of chat history."""

from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.family import Family
from cachelint.families.llm_caches import http_clients, memories, replies
from cachelint.families.llm_caches.trigger import trigger


def extract(context: Context) -> Iterator[object]:
    for part in (replies, http_clients, memories):
        yield from part.extract(context)


FAMILY = Family("llm_caches", trigger, extract)

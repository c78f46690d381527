"""Engine calls and their salts, home-made KV caches, and launches and ACLs written in Python."""

from collections.abc import Iterator

from cachelint.families.context import Context
from cachelint.families.engines import acl, calls, kv_caches, launches
from cachelint.families.engines.trigger import trigger
from cachelint.families.family import Family


def extract(context: Context) -> Iterator[object]:
    for part in (calls, kv_caches, launches, acl):
        yield from part.extract(context)


FAMILY = Family("engines", trigger, extract)

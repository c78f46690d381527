"""Which engine a call reaches, given the whole project: its launches, and the salts on its other calls."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from cachelint.checks.engines.setups import setups
from cachelint.families.deployment.facts import EngineLaunch
from cachelint.families.engines.facts import Address, DefaultAddress, EngineCall
from cachelint.families.facts import Facts

_LOOPBACK = ("localhost", "127.0.0.1", "0.0.0.0")
_SALTING = ("vLLM", "SGLang", "TensorRT-LLM")


class Target(NamedTuple):
    address: Address
    launch: EngineLaunch | None
    salted_elsewhere: EngineCall | None
    """Another call to the same place that does send a salt."""
    guessed: bool = False

    @property
    def is_hosted(self) -> bool:
        return self.address.kind in ("hosted", "default") and self.salted_elsewhere is None

    @property
    def is_identified(self) -> bool:
        return bool(self.address.engine) or self.salted_elsewhere is not None

    @property
    def name(self) -> str:
        return self.address.engine or "the engine"


class Targets:
    def __init__(self, facts: Facts, calls: Sequence[EngineCall]) -> None:
        self._launches = [*facts.deployment.launches, *setups(facts).launches]
        self._default = next((each.address for each in facts.of(DefaultAddress)), None)
        salted = (call for call in reversed(calls) if call.salts and call.address.kind != "hosted")
        self._salted = {call.address.label: call for call in salted}

    def of(self, call: EngineCall) -> Target:
        address = call.address
        sibling = self._salted.get(address.label) if address.kind != "hosted" else None
        if address.kind == "default" and call.carrier.startswith("extra_body"):
            address = self._default or address
        if address.kind in ("hosted", "default"):
            return Target(address, None, sibling if call.salts else None)
        launches = [launch for launch in self._launches if _is_at(launch, address)]
        guessed = False
        if not launches and address.engine:
            launches = [launch for launch in self._launches if launch.engine == address.engine]
            launches = launches if not address.host or address.host in _LOOPBACK else []
        elif not launches and address.from_environment and not address.host and address.kind == "custom":
            # The project runs one engine that takes a salt, and this address is set where it is deployed.
            guessed = len({launch.engine for launch in self._launches}) == 1
            launches = [launch for launch in self._launches if guessed and launch.engine in _SALTING]
        if launches:
            address = dataclasses.replace(
                address,
                engine=launches[0].engine,
                takes_salt=launches[0].engine in _SALTING,
                caches=address.caches and any(launch.prefix_caching is not False for launch in launches),
            )
        return Target(address, launches[0] if launches else None, sibling, guessed)


def _is_at(launch: EngineLaunch, address: Address) -> bool:
    if address.host in _LOOPBACK:
        return address.port is not None and launch.port == address.port
    hosts = {host.lower() for host in launch.hosts}
    is_in_cluster = address.host.count(".") == 1 or ".svc" in address.host
    return address.host in hosts or (is_in_cluster and address.host.partition(".")[0] in hosts)

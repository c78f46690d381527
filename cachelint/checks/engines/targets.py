"""Which engine a call reaches, given the whole project: its launches, settings, proxies and other calls."""

import dataclasses
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from cachelint.checks.engines.setups import setups
from cachelint.families.deployment.facts import Endpoint, EngineLaunch, LlmProxy, ProxyModel
from cachelint.families.engines.facts import Address, ClientMade, DefaultAddress, EngineCall
from cachelint.families.engines.models import EngineModel, engine_at, is_hosted_domain, is_hosted_model
from cachelint.families.facts import Facts
from cachelint.models import Models

_LOOPBACK = ("localhost", "127.0.0.1", "0.0.0.0")
_OPENAI_SETTINGS = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_PROXY_PORT = 4000


class Target(NamedTuple):
    address: Address
    engine: EngineModel | None = None
    launch: EngineLaunch | None = None
    salted_elsewhere: EngineCall | None = None
    """Another call to the same place that does send a salt."""
    guessed: bool = False
    proxy: LlmProxy | None = None
    is_vendors: bool = False
    """It is hosted by its domain, its model, or a client's default in a project that runs no engine."""

    @property
    def is_hosted(self) -> bool:
        return self.address.kind in ("hosted", "default") and self.salted_elsewhere is None

    @property
    def is_identified(self) -> bool:
        return bool(self.address.engine) or self.salted_elsewhere is not None

    @property
    def salts_embeddings(self) -> bool:
        return self.engine is None or self.engine.salts_embeddings

    @property
    def name(self) -> str:
        return self.address.engine or "the engine"


class Targets:
    def __init__(self, facts: Facts, calls: Sequence[EngineCall]) -> None:
        self._facts = facts
        self._models = Models(facts.config.models)
        self._launches = [*facts.deployment.launches, *setups(facts).launches]
        salted = (call for call in reversed(calls) if call.salts and call.address.kind != "hosted")
        self._hosts_an_engine = bool(self._launches or facts.deployment.proxies) or any(
            call.salts or call.address.engine for call in calls
        )
        self._salted = {call.address.label: call for call in salted}

    def of(self, call: EngineCall) -> Target:
        target = self._injected(call) or self._at(call.address, call)
        is_elsewhere = target.address.kind == "hosted" or (
            target.address.kind == "default" and not call.salts
        )
        # A proxy's models have engines of their own, so a salt for one says nothing of another.
        is_elsewhere = is_elsewhere or (target.proxy is not None and not target.address.engine)
        is_vendors = is_hosted_domain(self._models, target.address.host) or is_hosted_model(
            self._models, call.asks_for
        )
        # LiteLLM has no address of its own: the model's name picks one.
        is_plain = target.address.kind == "default" and call.library != "litellm"
        is_vendors = is_vendors or (is_plain and not self._hosts_an_engine)
        return target._replace(
            is_vendors=is_vendors or target.address.is_vendors,
            salted_elsewhere=None if is_elsewhere else self._salted.get(call.address.label),
        )

    def _injected(self, call: EngineCall) -> Target | None:
        """A client that cannot be traced is one of those that the project makes."""
        if (
            call.address.kind != "unseen"
            or call.address.settings
            or is_hosted_model(self._models, call.asks_for)
        ):
            return None
        made = (each.address for each in self._facts.of(ClientMade) if each.library == call.library)
        targets = [self._at(address, call) for address in sorted(made, key=lambda address: address.span)]
        places = {(each.address.engine, each.proxy, bool(each.address.scopes)) for each in targets}
        is_known = len(places) == 1 and (targets[0].address.engine or targets[0].proxy)
        return targets[0]._replace(guessed=True) if is_known and not targets[0].address.scopes else None

    def _at(self, address: Address, call: EngineCall) -> Target:
        if address.kind == "default" and "extra_body" in call.carrier:
            default = dataclasses.replace(address, settings=_OPENAI_SETTINGS)
            address = next((each.address for each in self._facts.of(DefaultAddress)), default)
        deployed = [self._moved(address, endpoint) for endpoint in self._endpoints(address.settings)]
        targets = [self._through_proxy(each, call) or self._direct(each) for each in (*deployed, address)]
        if known := next((each for each in targets if each.address.engine or each.proxy), None):
            return known
        unknown = next((each for each in targets if not each.is_hosted), targets[-1])
        return unknown if deployed else self._guessed(unknown)

    def _endpoints(self, settings: Sequence[str]) -> list[Endpoint]:
        """A settings class may put a prefix before its fields' names."""
        endpoints = self._facts.deployment.endpoints
        exact = [each for each in endpoints if each.setting in settings]
        prefixed = tuple(f"_{name}" for name in settings if name.count("_") > 1)
        return exact or [each for each in endpoints if each.setting.endswith(prefixed)]

    def _moved(self, address: Address, endpoint: Endpoint) -> Address:
        is_hosted = is_hosted_domain(self._models, endpoint.host)
        engine = None if is_hosted else engine_at(self._models, [endpoint.host], endpoint.port)
        return dataclasses.replace(
            address,
            label=endpoint.host,
            span=endpoint.span,
            kind="hosted" if is_hosted else "custom",
            engine=engine.name if engine else "",
            host=endpoint.host,
            port=endpoint.port,
        )

    def _direct(self, address: Address) -> Target:
        if address.kind in ("hosted", "default"):
            return Target(address)
        launches = [launch for launch in self._launches if _is_at(launch, address)]
        if not launches and (not address.host or address.host in _LOOPBACK):
            launches = [launch for launch in self._launches if launch.engine == address.engine]
        return self._target(address, launches)

    def _guessed(self, target: Target) -> Target:
        """The project runs one engine that takes a salt, and this address is set where it is deployed."""
        address = target.address
        if address.from_environment and not address.host and address.kind == "custom":
            guess = self._target(address, self._launches)
            if len({launch.engine for launch in self._launches}) == 1 and guess.address.takes_salt:
                return guess._replace(guessed=True)
        return target

    def _target(self, address: Address, launches: Sequence[EngineLaunch]) -> Target:
        name = launches[0].engine if launches else address.engine
        engine = next((model for model in self._models.of(EngineModel) if model.name == name), None)
        is_off = bool(launches) and all(launch.prefix_caching is False for launch in launches)
        address = dataclasses.replace(
            address, engine=name, takes_salt=not engine or engine.salted, caches=address.caches and not is_off
        )
        return Target(address, engine, next(iter(launches), None))

    def _through_proxy(self, address: Address, call: EngineCall) -> Target | None:
        if address.kind in ("hosted", "default") or self._direct(address).launch:
            return None
        is_named = "litellm" in f"{address.label} {address.settings}".lower() or address.port == _PROXY_PORT
        is_named = is_named or address.host.partition(".")[0] in self._facts.deployment.proxy_hosts
        for proxy in self._facts.deployment.proxies:
            models = [
                each for each in proxy.models if not call.asks_for or fnmatchcase(call.asks_for, each.name)
            ]
            is_listed = not address.engine and any(each.name == call.asks_for for each in models)
            if is_named or is_listed:
                behind = [self._behind(address, model) for model in models]
                engines = [each for each in behind if each.address.engine]
                # Where the model is not known, the call may go to any of them.
                is_sure = engines and (call.asks_for or len(engines) == len(behind))
                return (engines[0] if is_sure else Target(address))._replace(proxy=proxy)
        return None

    def _behind(self, address: Address, model: ProxyModel) -> Target:
        endpoint = model.endpoint or next(iter(self._endpoints([model.setting])), None)
        moved = self._moved(address, endpoint or Endpoint("", "", None, model.span))
        named = engine_at(self._models, [model.provider, model.setting]) if moved.kind != "hosted" else None
        return self._direct(dataclasses.replace(moved, engine=named.name if named else moved.engine))


def _is_at(launch: EngineLaunch, address: Address) -> bool:
    if address.host in _LOOPBACK:
        return address.port is not None and launch.port == address.port
    hosts = {host.lower() for host in launch.hosts}
    is_in_cluster = address.host.count(".") == 1 or ".svc" in address.host
    return address.host in hosts or (is_in_cluster and address.host.partition(".")[0] in hosts)

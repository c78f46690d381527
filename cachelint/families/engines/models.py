"""The tables that describe engines, hosted APIs and their clients. docs/models/engines.md explains them."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from cachelint import words
from cachelint.models import Models, section


@section("engine")
@dataclass(frozen=True)
class EngineModel:
    name: str
    words: tuple[str, ...]
    """What host names, variables and model prefixes call it, in lower case and without separators."""
    salted: bool = True
    ports: tuple[int, ...] = ()
    fields: tuple[str, ...] = ()
    """Ports and request fields that no other engine has."""
    other_salt: str = ""
    """A field that it reads as it does `cache_salt`."""
    salts_embeddings: bool = True


@section("hosted-api")
@dataclass(frozen=True)
class HostedApiModel:
    domains: tuple[str, ...] = ()
    """Each covers its subdomains, and may hold `*`."""
    models: tuple[str, ...] = ()
    """Patterns for the names of models that no one else serves."""
    words: tuple[str, ...] = ()


@section("engine-client")
@dataclass(frozen=True)
class ClientModel:
    imports: tuple[str, ...]
    calls: tuple[str, ...]
    """How the dotted name of a call that sends a prompt ends."""
    classes: tuple[str, ...] = ()
    """Model objects that take the salt when they are made, as well as with each call."""
    salt: tuple[str, ...] = ()
    """The arguments that reach the engine as its salt, with dots between nested keys."""
    engine: str = ""
    """Where the client serves one engine only."""
    style: Literal["client", "prompt"] = "client"
    """With "prompt", the salt is a key of each prompt."""
    prompt_position: int = 0
    telling: bool = False
    """The call's name alone shows the client, even where its library cannot be traced."""
    made_by: tuple[str, ...] = ()
    """The client's classes."""
    built_from: tuple[str, ...] = ()
    """Arguments that take another object, which may hold the address. The first may be positional."""
    merges: tuple[str, ...] = ()
    """Arguments whose mappings are merged key by key into the first, with the call's last."""


def engine_at(
    models: Models, names: Iterable[str], port: int | None = None, fields: Iterable[str] = ()
) -> EngineModel | None:
    """By the first name that tells, or else by a port or a field that is one engine's own."""
    engines = models.of(EngineModel)
    named = (model for run in map(_runs, names) for model in engines if not run.isdisjoint(model.words))
    habitual = (model for model in engines if port in model.ports or not set(fields).isdisjoint(model.fields))
    return next(named, None) or next(habitual, None)


def is_hosted_domain(models: Models, host: str) -> bool:
    domains = (domain for model in models.of(HostedApiModel) for domain in model.domains)
    return any(fnmatchcase(f".{host}", f"*.{domain}") for domain in domains)


def is_hosted_model(models: Models, name: str) -> bool:
    patterns = (pattern for model in models.of(HostedApiModel) for pattern in model.models)
    return any(fnmatchcase(name.removeprefix("openai/").removeprefix("openai:"), each) for each in patterns)


def names_a_vendor(models: Models, names: Iterable[str]) -> bool:
    vendors = {word for model in models.of(HostedApiModel) for word in model.words}
    return any(not vendors.isdisjoint(_runs(name)) for name in names)


def _runs(name: str) -> set[str]:
    """Each word of the name, and each two or three in a row, so that `vLLMClient` gives "vllm"."""
    parts = words.words(name)
    return {"".join(parts[start : start + size]) for size in (1, 2, 3) for start in range(len(parts))}


def clients_by_call(models: Models) -> dict[str, list[tuple[ClientModel, str]]]:
    """For the last name of each call, the clients that have it and its whole ending."""

    def compute() -> dict[str, list[tuple[ClientModel, str]]]:
        found: dict[str, list[tuple[ClientModel, str]]] = {}
        for model in models.of(ClientModel):
            for ending in (*model.calls, *model.classes):
                found.setdefault(ending.rpartition(".")[2], []).append((model, ending))
        return found

    return models.derived(clients_by_call, compute)

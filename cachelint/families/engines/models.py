"""The tables that describe engines, hosted APIs and their clients. docs/models/engines.md explains them."""

from dataclasses import dataclass
from typing import Literal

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


@section("hosted-api")
@dataclass(frozen=True)
class HostedApiModel:
    domains: tuple[str, ...] = ()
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


def clients_by_call(models: Models) -> dict[str, list[tuple[ClientModel, str]]]:
    """For the last name of each call, the clients that have it and its whole ending."""

    def compute() -> dict[str, list[tuple[ClientModel, str]]]:
        found: dict[str, list[tuple[ClientModel, str]]] = {}
        for model in models.of(ClientModel):
            for ending in (*model.calls, *model.classes):
                found.setdefault(ending.rpartition(".")[2], []).append((model, ending))
        return found

    return models.derived(clients_by_call, compute)

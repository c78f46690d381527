"""The services of a compose file."""

import posixpath
from collections.abc import Iterator, Mapping

from cachelint.families.deployment import shell
from cachelint.families.deployment.containers import Container, assignment, published
from cachelint.families.deployment.engines import Opening, Surroundings
from cachelint.families.deployment.templates import interpolate
from cachelint.families.deployment.words import Word
from cachelint.families.deployment.yaml_tree import (
    Node,
    at,
    items_at,
    scalars_at,
    table_at,
    text_at,
    word_at,
    words_at,
)


def services(path: str, document: Node, variables: Mapping[str, Word]) -> Iterator[Container]:
    """`variables` are those of the `.env` file beside it."""
    for name, own in table_at(document, "services").items():
        extended = "" if at(own, "extends", "file") else text_at(own, "extends", "service")
        service = table_at(document, "services", extended or text_at(own, "extends")) | table_at(own)
        environment = scalars_at(service, "environment")
        for word in words_at(service, "environment"):
            environment |= assignment(word)
        networks = table_at(service, "networks").values()
        aliases = [alias.text for network in networks for alias in words_at(network, "aliases")]
        hosts = [name, text_at(service, "container_name"), text_at(service, "hostname"), *aliases]
        around = Surroundings(
            hosts=tuple(dict.fromkeys(filter(None, hosts))),
            own_network=text_at(service, "network_mode") != "host",
            openings=tuple(
                opening for port in items_at(service, "ports") for opening in _openings(port, variables)
            ),
            environment={key: interpolate(value, variables) for key, value in environment.items()},
        )
        image = word_at(service, "image")
        yield Container(
            image=image and interpolate(image, variables),
            entrypoint=_argv(at(service, "entrypoint"), variables),
            command=_argv(at(service, "command"), variables),
            around=around,
            dockerfile=_dockerfile(path, at(service, "build")),
        )


def _argv(node: Node, variables: Mapping[str, Word]) -> list[Word] | None:
    if isinstance(node, Word):
        return shell.split(interpolate(node, variables))
    return None if node is None else [interpolate(word, variables) for word in words_at(node)]


def _openings(port: Node, variables: Mapping[str, Word]) -> tuple[Opening, ...]:
    if isinstance(port, Word):
        return published(interpolate(port, variables))
    if target := word_at(port, "target"):
        span = (word_at(port, "published") or target).span
        return published(interpolate(Word(f"{text_at(port, 'host_ip')}::{target.text}", span), variables))
    return ()


def _dockerfile(path: str, build: Node) -> str | None:
    if build is None:
        return None
    context, name = text_at(build) or text_at(build, "context"), text_at(build, "dockerfile") or "Dockerfile"
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), context, name))

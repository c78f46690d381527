"""The containers of Kubernetes workloads, with the Services and Ingresses that lead to them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachelint.families.deployment.containers import Container
from cachelint.families.deployment.engines import Opening, Surroundings, is_public_address
from cachelint.families.deployment.facts import Setting
from cachelint.families.deployment.templates import interpolate
from cachelint.families.deployment.words import Word
from cachelint.families.deployment.yaml_tree import (
    Node,
    Table,
    at,
    items_at,
    scalars_at,
    table_at,
    tables,
    text_at,
    word_at,
    words_at,
)


class Service(NamedTuple):
    name: str
    namespace: str
    selector: dict[str, str]
    target_ports: tuple[str, ...]
    exposure: Setting | None


def resources(document: Node) -> list[Node]:
    return items_at(document, "items") or [document]


def services(manifests: Sequence[Node]) -> list[Service]:
    routed = {name.text: how for manifest in manifests for name, how in _routed_services(manifest)}
    found = []
    for manifest in manifests:
        if text_at(manifest, "kind") == "Service":
            name, spec = text_at(manifest, "metadata", "name"), at(manifest, "spec")
            ports = (text_at(port, "targetPort") or text_at(port, "port") for port in items_at(spec, "ports"))
            exposure = service_exposure(word_at(spec, "type"), at(manifest, "metadata")) or routed.get(name)
            namespace = text_at(manifest, "metadata", "namespace")
            found.append(Service(name, namespace, _texts(at(spec, "selector")), tuple(ports), exposure))
    return found


def service_exposure(kind: Word | None, metadata: Node) -> Setting | None:
    if kind and kind.text in ("LoadBalancer", "NodePort") and not _is_internal(metadata):
        return Setting(f"a {kind.text} Service publishes it", kind.span)
    return None


def containers(manifest: Node, known: Sequence[Service]) -> Iterator[Container]:
    """Pod specifications are found by shape, so custom resources that embed one are read too."""
    namespace = text_at(manifest, "metadata", "namespace")
    labels = {id(table.get("spec")): _texts(at(table, "metadata", "labels")) for table in tables(manifest)}
    for pod in tables(manifest):
        own_labels = labels.get(id(pod), {}).items()
        leading_here = [
            service
            for service in known
            if service.selector and service.selector.items() <= own_labels
            if service.namespace == namespace or not (service.namespace and namespace)
        ]
        for container in [*items_at(pod, "initContainers"), *items_at(pod, "containers")]:
            variables = environment(container)
            around = Surroundings(
                hosts=tuple(service.name for service in leading_here)
                or (text_at(manifest, "metadata", "name"),),
                own_network=text_at(pod, "hostNetwork").lower() != "true",
                openings=tuple(_openings(container, leading_here)),
                environment=variables,
            )
            command, args = (
                [interpolate(w, variables) for w in words_at(container, k)] for k in ("command", "args")
            )
            yield Container(word_at(container, "image"), command or None, args or None, around)


def environment(container: Node) -> dict[str, Word]:
    values = ((text_at(entry, "name"), word_at(entry, "value")) for entry in items_at(container, "env"))
    return {name: value for name, value in values if value}


def _openings(container: Node, leading_here: Sequence[Service]) -> Iterator[Opening]:
    ports = items_at(container, "ports")
    numbers = {text_at(port, "name"): text_at(port, "containerPort") for port in ports}
    for port in ports:
        if (host_port := word_at(port, "hostPort")) and is_public_address(text_at(port, "hostIP")):
            yield Opening(text_at(port, "containerPort"), Setting("a host port publishes it", host_port.span))
    for service in leading_here:
        for target in service.target_ports:
            # A name that this container lacks is a sidecar's port.
            if service.exposure and (target in numbers or not target[:1].isalpha()):
                yield Opening(numbers.get(target, target), service.exposure)


def _routed_services(manifest: Node) -> Iterator[tuple[Word, Setting]]:
    kind = text_at(manifest, "kind")
    if kind != "Ingress" or _is_internal(at(manifest, "metadata")):
        return
    if not re.search("internal|private", text_at(manifest, "spec", "ingressClassName")):
        for table in tables(manifest):
            if name := word_at(table, "service", "name") or word_at(table, "serviceName"):
                yield name, Setting("an Ingress routes straight to it", name.span)


def _is_internal(metadata: Node) -> bool:
    annotations: Table = table_at(metadata, "annotations")
    return any(
        text_at(value).lower() == "internal" or ("internal" in name and text_at(value).lower() != "false")
        for name, value in annotations.items()
    )


def _texts(node: Node) -> dict[str, str]:
    return {key: value.text for key, value in scalars_at(node).items()}

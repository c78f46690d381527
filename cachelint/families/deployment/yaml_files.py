"""Tell compose files, Kubernetes manifests and Helm values apart, and read each."""

import re
from collections.abc import Iterator, Sequence

from cachelint.families.deployment import compose, helm_values, kubernetes, relevance
from cachelint.families.deployment.containers import Container
from cachelint.families.deployment.engines import Surroundings
from cachelint.families.deployment.files import Files
from cachelint.families.deployment.processes import Processes
from cachelint.families.deployment.words import Word, base_name
from cachelint.families.deployment.yaml_tree import Node, at, documents, scalars_at, table_at, tables

_DEPLOYS = re.compile(r"""(?m)^[\s{]{0,40}["']?(?:services|apiVersion)["']?\s*:""")
_IN_A_CHART = re.compile(r"(?:^|/)(?:helm|charts?|values)/(?!(?:.*/)?templates/)")
_ROUTES = re.compile(r"""kind["']?\s*:\s*["']?(?:Service|Ingress)\b""")


def read_yaml_files(files: Files, relevant: Sequence[str], processes: Processes) -> list[Word]:
    """Returns the files that the YAML embeds, such as those of a ConfigMap."""
    parsed = {path: _documents(files, path) for path in relevant if relevance.is_yaml(path)}
    everything = [document for found in parsed.values() for document in found]
    if any(at(document, "kind") for document in everything):
        for path, text in files.texts.items():
            if path not in parsed and relevance.is_yaml(path) and _ROUTES.search(text):
                everything += _documents(files, path)
    services = kubernetes.services(
        [each for document in everything for each in kubernetes.resources(document)]
    )

    embedded = []
    for path, found in parsed.items():
        for container in (
            each for document in found for each in _containers(files, path, document, services)
        ):
            with files.reading(path, _matters(files, path)):
                processes.container(container)
        for name, value in (item for table in tables(found) for item in scalars_at(table).items()):
            if relevance.is_shell_script(name):
                with files.reading(path, relevance.plainly_launches(value.text) and _matters(files, path)):
                    processes.script(value, Surroundings(own_network=True))
            elif re.search(r"(?i)conf|acl|snippet|^content$|block$", name):
                embedded.append(value)
    return embedded


def _documents(files: Files, path: str) -> list[Node]:
    text = files.texts[path]
    if _DEPLOYS.search(text) or _is_values(path):
        with files.reading(path, _matters(files, path)):
            return documents(files.source(path))
    return []


def _containers(
    files: Files, path: str, document: Node, services: Sequence[kubernetes.Service]
) -> Iterator[Container]:
    with files.reading(path, _matters(files, path)):
        if at(document, "kind") and at(document, "apiVersion"):
            for manifest in kubernetes.resources(document):
                yield from kubernetes.containers(manifest, services)
            yield from helm_values.containers(at(document, "spec", "values"))
        elif _is_values(path):
            yield from helm_values.containers(document)
        elif table_at(document, "services"):
            yield from compose.services(path, document)


def _is_values(path: str) -> bool:
    return "values" in base_name(path).lower() or bool(_IN_A_CHART.search(path))


def _matters(files: Files, path: str) -> bool:
    text = files.texts[path]
    return relevance.plainly_launches(text) and "{{" not in text and "{%" not in text

"""Tell compose files, Kubernetes manifests and Helm values apart, and read each."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from cachelint.families.deployment import (
    compose,
    environment,
    helm_values,
    kubernetes,
    litellm_proxy,
    redis_acl,
    relevance,
)
from cachelint.families.deployment.containers import Container
from cachelint.families.deployment.engines import Surroundings
from cachelint.families.deployment.facts import LlmProxy
from cachelint.families.deployment.files import Files
from cachelint.families.deployment.processes import Processes
from cachelint.families.deployment.words import Word, base_name
from cachelint.families.deployment.yaml_tree import Node, Table, at, documents, scalars_at, table_at, tables
from cachelint.project import deployment_names

_DEPLOYS = re.compile(r"""(?m)^[\s{]{0,40}["']?(?:services|apiVersion)["']?\s*:""")
_IN_A_CHART = re.compile(r"(?:^|/)(?:helm|charts?|values)/(?!(?:.*/)?templates/)")
_ROUTES = re.compile(r"""kind["']?\s*:\s*["']?(?:Service|Ingress)\b""")


def read_yaml_files(
    files: Files, relevant: Sequence[str], processes: Processes
) -> tuple[dict[str, Word], list[LlmProxy]]:
    """Returns the files that the YAML embeds, such as those of a ConfigMap, under made-up paths."""
    parsed = {path: _documents(files, path) for path in relevant if deployment_names.is_yaml(path)}
    everything = [document for found in parsed.values() for document in found]
    if any(at(document, "kind") for document in everything):
        for path, text in files.texts.items():
            if path not in parsed and deployment_names.is_yaml(path) and _ROUTES.search(text):
                everything += _documents(files, path)
    services = kubernetes.services(
        [each for document in everything for each in kubernetes.resources(document)]
    )

    embedded: dict[str, Word] = {}
    for path, found in parsed.items():
        for container in (
            each for document in found for each in _containers(files, path, document, services)
        ):
            with files.reading(path, _matters(files, path)):
                processes.container(container)
        for name, value in (item for table in tables(found) for item in scalars_at(table).items()):
            if deployment_names.is_shell_script(name):
                with files.reading(path, relevance.plainly_launches(value.text) and _matters(files, path)):
                    processes.script(value, Surroundings(own_network=True))
            elif "litellm_" in value.text and "\n" in value.text:
                with files.reading(path, matters=False):
                    everything += documents(value)
            elif re.search(r"(?i)conf|acl|snippet|^content$|block$", name) or value.text.endswith(";\n"):
                embedded[f"{path}/{value.span.line}/{name}"] = value
        for manifest in (each for document in found for each in kubernetes.resources(document)):
            processes.endpoints += environment.endpoints(scalars_at(manifest, "data"))
    processes.grants += filter(None, map(_aws_user, tables(everything)))
    return embedded, list(filter(None, map(litellm_proxy.proxy, tables(everything))))


def _aws_user(table: Table) -> redis_acl.Grant | None:
    """Of ElastiCache or MemoryDB, in a CloudFormation template or an operator's manifest."""
    given = {key.lower(): value for key, value in scalars_at(table).items()}
    name, rules = given.get("username") or given.get("userid") or given.get("name"), given.get("accessstring")
    return redis_acl.from_access_string(name, rules) if name and rules else None


def _documents(files: Files, path: str) -> list[Node]:
    text = files.texts[path]
    if _DEPLOYS.search(text) or "litellm_" in text or "AccessString" in text or _is_values(path):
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
            yield from compose.services(
                path, document, files.variables(posixpath.join(posixpath.dirname(path), ".env"))
            )


def _is_values(path: str) -> bool:
    return "values" in base_name(path).lower() or bool(_IN_A_CHART.search(path))


def _matters(files: Files, path: str) -> bool:
    text = files.texts[path]
    return relevance.plainly_launches(text) and "{{" not in text and "{%" not in text

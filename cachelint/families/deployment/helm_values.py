"""Containers in Helm values, by the keys that most charts share."""

from collections.abc import Iterator

from cachelint.families.deployment import kubernetes, shell
from cachelint.families.deployment.containers import Container
from cachelint.families.deployment.engines import Opening, Surroundings
from cachelint.families.deployment.words import Word
from cachelint.families.deployment.yaml_tree import Node, Table, at, tables, text_at, word_at, words_at


def containers(values: Node) -> Iterator[Container]:
    for table in tables(values):
        image = _image(table)
        if image is None or text_at(table, "enabled").lower() == "false":
            continue
        arguments = [
            word
            for keys in (["args"], ["extraArgs"], ["vllmConfig", "extraArgs"])
            for word in _argv(at(table, *keys))
        ]
        if switch := word_at(table, "vllmConfig", "enablePrefixCaching"):
            arguments.insert(0, Word(f"--enable-prefix-caching={switch.text}", switch.span))
        exposure = kubernetes.service_exposure(word_at(table, "service", "type"), at(table, "service"))
        around = Surroundings(
            hosts=tuple(filter(None, [text_at(table, "fullnameOverride")])),
            own_network=True,
            openings=(Opening("any", exposure),) if exposure else (),
            environment=kubernetes.environment(table),
        )
        command = _argv(at(table, "command") or at(table, "image", "command"))
        yield Container(image, command or None, arguments or None, around)


def _image(table: Table) -> Word | None:
    holder = table if "vllmConfig" in table else at(table, "image")
    repository, tag = word_at(holder, "repository"), word_at(holder, "tag")
    if repository and tag:
        return Word(f"{repository.text}:{tag.text}", tag.span)
    return repository or word_at(holder)


def _argv(node: Node) -> list[Word]:
    return shell.split(node) if isinstance(node, Word) else words_at(node)

"""Containers in Helm values, by the keys that most charts share."""

from collections.abc import Iterator

from cachelint.families.deployment import kubernetes, shell
from cachelint.families.deployment.containers import Container
from cachelint.families.deployment.engines import Opening, Surroundings
from cachelint.families.deployment.words import Word
from cachelint.families.deployment.yaml_tree import (
    Node,
    Table,
    at,
    is_true,
    items_at,
    tables,
    text_at,
    word_at,
    words_at,
)


def containers(values: Node) -> Iterator[Container]:
    models = {id(model) for table in tables(values) for model in items_at(table, "modelSpec")}
    for table in tables(values):
        is_stack = id(table) in models or "vllmConfig" in table
        image = _image(table if is_stack and "repository" in table else at(table, "image"))
        if image is None or text_at(table, "enabled").lower() == "false":
            continue
        exposure = kubernetes.service_exposure(word_at(table, "service", "type"), at(table, "service"))
        around = Surroundings(
            hosts=tuple(filter(None, [text_at(table, "fullnameOverride")])),
            own_network=True,
            openings=(Opening("any", exposure),) if exposure else (),
            environment=kubernetes.environment(table),
        )
        if is_stack:
            yield Container(image, _production_stack_command(table, image), None, around)
        else:
            command = _argv(at(table, "command") or at(table, "image", "command"))
            arguments = _argv(at(table, "args")) + _argv(at(table, "extraArgs"))
            yield Container(image, command or None, arguments or None, around)


def _production_stack_command(model: Table, image: Word) -> list[Word]:
    """What the chart and the operator of vLLM's production stack run, whatever the image."""
    command = [Word("vllm", image.span), Word("serve", image.span)]
    if switch := word_at(model, "vllmConfig", "enablePrefixCaching"):
        command.append(Word(f"--enable-prefix-caching={switch.text}", switch.span))
    elif at(model, "vllmConfig"):
        command.append(Word("--no-enable-prefix-caching", image.span))
    command += _argv(at(model, "vllmConfig", "extraArgs"))
    lmcache = word_at(model, "lmcacheConfig", "enabled") or word_at(model, "lmCacheConfig", "enabled")
    if lmcache and is_true(lmcache):
        command.append(Word("--kv-transfer-config=LMCacheConnectorV1", lmcache.span))
    return command


def _image(holder: Node) -> Word | None:
    repository, tag = word_at(holder, "repository") or word_at(holder, "name"), word_at(holder, "tag")
    if repository and tag:
        return Word(f"{repository.text}:{tag.text}", tag.span)
    return repository or word_at(holder)


def _argv(node: Node) -> list[Word]:
    return shell.split(node) if isinstance(node, Word) else words_at(node)

"""The container that a Dockerfile's last stage starts."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from cachelint.families.deployment import shell
from cachelint.families.deployment.containers import Container, assignment
from cachelint.families.deployment.engines import Surroundings, image_versions, pinned_versions
from cachelint.families.deployment.templates import interpolate
from cachelint.families.deployment.words import Word

_INSTRUCTION = re.compile(r"(?m)^[ \t]*([A-Za-z]+)[ \t]+((?:.*\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*)*.*)")
_LINE_JOINT = re.compile(r"\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*")
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?["']?([A-Za-z_]\w*)""")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def final_stage(source: Word) -> Container:
    stages: dict[str, Container] = {}
    arguments: dict[str, Word] = {}
    stage, name = Container(None, None, None, Surroundings(own_network=True)), ""
    inherited_command = False
    for keyword, rest in _instructions(source):
        around = stage.around
        variables = {**arguments, **around.environment}
        if keyword == "FROM" and (words := [w for w in rest.find_all(r"\S+") if w.text[0] != "-"]):
            stages[name] = stage
            image, name = interpolate(words[0], arguments), words[-1].text.lower() if words[2:] else ""
            fresh = Surroundings(own_network=True, versions=image_versions(image))
            stage = stages.get(image.text.lower()) or Container(image, None, None, fresh)
            inherited_command = True
        elif keyword == "ARG":
            arguments |= _assignments(rest, variables)
        elif keyword == "ENV":
            environment = {**around.environment, **_assignments(rest, variables)}
            stage = replace(stage, around=replace(around, environment=environment))
        elif keyword == "RUN":
            pins = pinned_versions(interpolate(rest, variables).find_all(r"""[^\s"']+"""))
            stage = replace(stage, around=replace(around, versions={**around.versions, **pins}))
        elif keyword == "ENTRYPOINT":
            stage = replace(
                stage, entrypoint=_argv(rest), command=None if inherited_command else stage.command
            )
        elif keyword == "CMD":
            stage, inherited_command = replace(stage, command=_argv(rest)), False
    return stage


def _instructions(source: Word) -> Iterator[tuple[str, Word]]:
    position = 0
    while match := _INSTRUCTION.search(source.text, position):
        position = match.end()
        if opener := _HERE_DOCUMENT.search(match[2]):
            closer = re.compile(rf"(?m)^\t*{opener[1]}$").search(source.text, position)
            position = closer.end() if closer else position
        rest = source.part(match.start(2), position)
        yield match[1].upper(), rest.masked(_LINE_JOINT.sub(lambda joint: " " * len(joint[0]), rest.text))


def _assignments(rest: Word, variables: dict[str, Word]) -> dict[str, Word]:
    if spaced := re.match(r"(\w+)\s+(?=\S)", rest.text):
        return {spaced[1]: interpolate(rest.part(spaced.end()), variables)}
    pairs = (pair for word in shell.split(rest) for pair in assignment(word).items())
    return {name: interpolate(value, variables) for name, value in pairs}


def _argv(rest: Word) -> list[Word]:
    try:
        if rest.text.startswith("[") and all(isinstance(item, str) for item in json.loads(rest.text)):
            return [_unescaped(item.part(1, -1)) for item in rest.find_all(_JSON_STRING)]
    except ValueError:
        pass
    return [Word("sh", rest.span), Word("-c", rest.span), rest]


def _unescaped(item: Word) -> Word:
    characters = list(re.finditer(r"\\u.{4}|\\.|.", item.text))
    text = "".join(json.loads(f'"{character[0]}"') for character in characters)
    return item.derive(text, [character.end() - 1 for character in characters])

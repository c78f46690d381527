"""The commands of systemd units, supervisord programs and Procfiles."""

import re
from collections.abc import Iterator

from cachelint.families.deployment import shell
from cachelint.families.deployment.containers import assignment
from cachelint.families.deployment.words import Word

_SYSTEMD = re.compile(r"(?m)^[ \t]*(ExecStart(?:Pre|Post)?|Environment)[ \t]*=[-@+!: \t]*((?:.*\\\n)*.*)")
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*[#;].*\n")
_SUPERVISORD = re.compile(r"(?m)^command[ \t]*[=:](.*(?:\n[ \t]+\S.*)*)")
_PROCESS = re.compile(r"(?m)^[\w-]+:(.*)")


def systemd_commands(source: Word) -> Iterator[shell.Command]:
    source = source.masked(_COMMENT_LINE.sub(lambda line: " " * len(line[0]), source.text))
    settings = [(match[1], source.part(*match.span(2))) for match in _SYSTEMD.finditer(source.text)]
    environment: dict[str, Word] = {}
    for name, value in settings:
        if name == "Environment":
            for word in shell.split(value):
                environment |= assignment(word)
    for name, value in settings:
        if name != "Environment":
            yield from shell.commands(value, environment, [])


def supervisord_commands(source: Word) -> Iterator[shell.Command]:
    for match in _SUPERVISORD.finditer(source.text):
        yield shell.Command(shell.split(source.part(*match.span(1))))


def procfile_commands(source: Word) -> Iterator[shell.Command]:
    for match in _PROCESS.finditer(source.text):
        yield from shell.commands(source.part(*match.span(1)), {}, [])

"""Redis users, from `user` lines and `ACL SETUSER` commands."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cachelint.families.deployment.facts import RedisUser, Setting
from cachelint.families.deployment.words import Word

_LINE = re.compile(r"(?im)^[ \t]*(?:user|acl[ \t]+setuser)[ \t].*")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|\S+""")
_RULE = re.compile(r"(?i)\(?(?:on|off|nopass|reset\w*|all(?:keys|commands|channels)|[+>~%&].+)\)?")
_PATTERN = re.compile(r"(?i)(?:%[RW]{1,2})?~(.*)")
_ALIASES = {"allkeys": "~*", "allcommands": "+@all", "nocommands": "-@all"}


class Grant(NamedTuple):
    name: Word
    rules: Sequence[Word]
    complete: bool


def redis_user(name: Word, rules: Sequence[Word]) -> RedisUser:
    """The user that one `ACL SETUSER` makes. Write what is unknown as `${name}`."""
    return next(users([Grant(name, rules, complete=False)]))


def users(grants: Iterable[Grant]) -> Iterator[RedisUser]:
    """A later `ACL SETUSER` in the same file adds to the earlier ones, as it does in Redis."""
    known: dict[object, RedisUser] = {}
    for name, rules, complete in grants:
        identity = name.span if complete else (name.span.path, name.text)
        user = known.get(identity) or RedisUser(name.text, name.span, not complete, True, (), (), complete)
        for rule in rules:
            for token in rule.find_all(r"\S+") if rule.text.startswith("(") else [rule]:
                user = _apply(user, token)
        known[identity] = user
    return iter(known.values())


def grants_in_text(source: Word) -> Iterator[Grant]:
    """From `redis.conf`, an ACL file or input for `redis-cli`."""
    for line in source.find_all(_LINE):
        tokens = [_unquoted(token) for token in line.find_all(_TOKEN)]
        if tokens[0].text.lower() == "acl":
            yield from grants_in_command(tokens)
        elif any(_RULE.fullmatch(token.text) for token in tokens[2:]):
            yield Grant(tokens[1], tokens[2:], complete=True)


def grants_in_command(argv: Sequence[Word]) -> Iterator[Grant]:
    for index, word in enumerate(argv[:-2]):
        if word.text.lower() == "acl" and argv[index + 1].text.lower() == "setuser":
            yield Grant(argv[index + 2], argv[index + 3 :], complete=False)


def grants_in_server_options(arguments: Sequence[Word]) -> Iterator[Grant]:
    """`redis-server --user NAME RULES...` stands for a line of `redis.conf`."""
    tokens = [token for argument in arguments for token in argument.find_all(r"\S+")]
    starts = [index for index, token in enumerate(tokens) if token.text.startswith("--")]
    for start, end in zip(starts, [*starts[1:], len(tokens)], strict=False):
        if tokens[start].text == "--user" and end > start + 2:
            yield Grant(tokens[start + 1], tokens[start + 2 : end], complete=True)


def _unquoted(token: Word) -> Word:
    return token.part(1, -1) if len(token.text) > 1 and token.text[0] == token.text[-1] in "\"'" else token


def _apply(user: RedisUser, token: Word) -> RedisUser:
    rule = token.text.removeprefix("(")
    if "$(" not in rule:
        rule = rule.removesuffix(")")
    rule = _ALIASES.get(rule.lower(), rule)
    if pattern := _PATTERN.fullmatch(rule):
        return replace(user, patterns=(*user.patterns, Setting(pattern[1], token.span)))
    match rule.lower():
        case "reset":
            return RedisUser(
                user.name, user.span, user.enabled and not user.complete, True, (), (), user.complete
            )
        case "resetkeys":
            return replace(user, patterns=())
        case "on" | "off" as state:
            return replace(user, enabled=state == "on")
        case "nopass":
            return replace(user, needs_password=False)
        case password if password.startswith((">", "#")):
            return replace(user, needs_password=True)
        case command if command.startswith(("+", "-", "$")):
            return replace(user, commands=(*user.commands, command))
    return user

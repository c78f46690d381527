"""Redis users, from `user` lines, `ACL SETUSER` commands and AWS access strings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cachelint.families.deployment.engines import parse_options
from cachelint.families.deployment.facts import AclSource, Permissions, RedisUser, Setting
from cachelint.families.deployment.words import Word
from cachelint.findings import Span

_LINE = re.compile(r"(?im)^[ \t]*(?:user|acl[ \t]+setuser)[ \t].*")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|\S+""")
_RULE = re.compile(r"(?i)\(?(?:on|off|nopass|reset\w*|all(?:keys|commands|channels)|[+>~%&].+)\)?")
_PATTERN = re.compile(r"(?i)(?:%[RW]{1,2})?~(.*)")
_ALIASES = {"allkeys": "~*", "allcommands": "+@all", "nocommands": "-@all"}


class Grant(NamedTuple):
    name: Word
    rules: Sequence[Word]
    source: AclSource


def users(grants: Iterable[Grant]) -> Iterator[RedisUser]:
    """A later `ACL SETUSER` in the same file adds to the earlier ones, as it does in Redis."""
    known: dict[object, RedisUser] = {}
    for name, rules, source in grants:
        identity = (name.span.path, name.text) if source == "command" else (name.span, name.text)
        user = known.get(identity) or RedisUser(name.text, name.span, source, enabled=source == "command")
        known[identity] = _with_rules(user, rules)
    return iter(known.values())


def grants_in_text(source: Word) -> Iterator[Grant]:
    """From `redis.conf`, an ACL file or input for `redis-cli`."""
    for line in source.find_all(_LINE):
        tokens = [_unquoted(token) for token in line.find_all(_TOKEN)]
        if tokens[0].text.lower() == "acl":
            yield from grants_in_command(tokens)
        elif any(_RULE.fullmatch(token.text) for token in tokens[2:]):
            yield Grant(tokens[1], tokens[2:], "line")


def grants_in_command(argv: Sequence[Word]) -> Iterator[Grant]:
    for index, word in enumerate(argv[:-2]):
        if word.text.lower() == "acl" and argv[index + 1].text.lower() == "setuser":
            yield Grant(argv[index + 2], argv[index + 3 :], "command")
        elif word.text in ("create-user", "modify-user"):
            # ElastiCache and MemoryDB, through the `aws` command.
            given = {name: o.values[0] for name, o in parse_options(argv[index + 1 :]).items() if o.values}
            name = given.get("user-name") or given.get("user-id")
            if name and "access-string" in given:
                yield from_access_string(name, given["access-string"])
            elif name and "append-access-string" in given:
                yield from_access_string(name, given["append-access-string"])._replace(source="command")


def from_access_string(name: Word, rules: Word) -> Grant:
    return Grant(name, rules.find_all(r"\S+"), "access string")


def grants_in_server_options(arguments: Sequence[Word]) -> Iterator[Grant]:
    """`redis-server --user NAME RULES...` stands for a line of `redis.conf`."""
    tokens = [token for argument in arguments for token in argument.find_all(r"\S+")]
    starts = [index for index, token in enumerate(tokens) if token.text.startswith("--")]
    for start, end in zip(starts, [*starts[1:], len(tokens)], strict=False):
        if tokens[start].text == "--user" and end > start + 2:
            yield Grant(tokens[start + 1], tokens[start + 2 : end], "line")


def _unquoted(token: Word) -> Word:
    return token.part(1, -1) if len(token.text) > 1 and token.text[0] == token.text[-1] in "\"'" else token


def _with_rules(user: RedisUser, rules: Sequence[Word]) -> RedisUser:
    selector: Permissions | None = None
    for token in (t for rule in rules for t in (rule.find_all(r"\S+") if rule.text[:1] == "(" else [rule])):
        rule = token.text
        if selector is None and rule.startswith("("):
            selector, rule = Permissions(), rule[1:]
        if selector is None:
            user = _with_rule(user, rule, token.span)
        elif rule.endswith(")") and rule.count(")") > rule.count("$("):
            user = replace(user, selectors=(*user.selectors, _permitting(selector, rule[:-1], token.span)))
            selector = None
        else:
            selector = _permitting(selector, rule, token.span)
    return user


def _with_rule(user: RedisUser, rule: str, span: Span) -> RedisUser:
    match rule.lower():
        case "reset":
            # A later command that we cannot see may turn the user on again.
            enabled = user.enabled and user.source == "command"
            return RedisUser(user.name, user.span, user.source, enabled)
        case "clearselectors":
            return replace(user, selectors=())
        case "on" | "off" as state:
            return replace(user, enabled=state == "on")
        case "nopass":
            return replace(user, needs_password=False)
        case password if password.startswith((">", "#", "resetpass")):
            return replace(user, needs_password=True)
    return replace(user, permissions=_permitting(user.permissions, rule, span))


def _permitting(permissions: Permissions, rule: str, span: Span) -> Permissions:
    rule = _ALIASES.get(rule.lower(), rule)
    if pattern := _PATTERN.fullmatch(rule):
        return replace(permissions, patterns=(*permissions.patterns, Setting(pattern[1], span)))
    match rule.lower():
        case "resetkeys":
            return replace(permissions, patterns=())
        case "alldbs":
            return replace(permissions, databases=None)
        case "resetdbs":
            return replace(permissions, databases=())
        case listed if listed.startswith("db="):
            return replace(permissions, databases=tuple(listed[3:].split(",")))
        case command if command.startswith(("+", "-", "$")):
            return replace(permissions, commands=(*permissions.commands, command))
    return permissions

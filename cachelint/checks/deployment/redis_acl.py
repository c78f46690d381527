"""CL501: a Redis user whose key patterns do not confine it."""

import re
from collections.abc import Iterator, Sequence

from cachelint.families.deployment.facts import RedisUser
from cachelint.findings import Confidence, Finding, Related, Span

_OPERATOR = re.compile(
    r"(?i)(?<![a-z])(?:\w*admin\w*|root|super(?:user)?|(?:dev)?ops|operator|dba|sre|master(?:user)?"
    r"|repl(?:ica\w*)?|sentinel\w*|exporter|monitor\w*|metrics|backups?|maintenance)(?![a-z])"
)
_OPERATOR_COMMANDS = {"+psync", "+sync", "+replconf", "+@admin", "+slaveof", "+replicaof"}
_KEYLESS = re.compile(
    r"\+(?:@(?:connection|pubsub|transaction)|ping|info|auth|hello|echo|select|role|time|client|config|cluster"
    r"|slowlog|latency|command|acl|publish|p?(?:un)?subscribe)(?:\|.*)?"
)
_TENANT_WORD = r"(?:tenant|org(?:ani[sz]ation)?|workspace|team|account|customer)"
_ALL_TENANTS = re.compile(rf"(?i)(?:[\w-]+[:/])*{_TENANT_WORD}s?[:/_.-]\*.*")
_ONE_TENANT = re.compile(rf"(?i)(?<![a-z]){_TENANT_WORD}(?![a-z])(?![_-]?(?:service|svc|api|worker|manager))")
_OPEN_END = re.compile(r"(?:[^\W_]|\$\{[^{}]*\}|\$\([^()]*\)|\$_+)\*+$")
_WHOLE_PREFIX = re.compile(r"(?i)\$[{(]?[\w.]*(?:prefix|pattern|namespace)[\w.]*[)}]?\*$")


def check(users: Sequence[RedisUser], *, strict: bool) -> Iterator[Finding]:
    confined = [user for user in users if user.name != "default" and _serves_an_application(user)]
    for user in confined:
        yield from _patterns(user, strict)
    defaults = [user for user in users if user.name == "default"]
    for user in defaults:
        everything = [pattern.span for pattern in user.patterns if _is_everything(pattern.value)]
        if confined and everything and user.enabled and not user.needs_password:
            message = "the `default` user reaches every key without a password, so no other user is confined"
            yield _finding(user, everything[0], message, "Write `user default off`.")
    listed = [user for user in confined if user.complete]
    if strict and listed and not defaults:
        message = "no rule turns off the `default` user, which reaches every key"
        yield _finding(listed[0], listed[0].span, message, "Add `user default off`.", "low")


def _serves_an_application(user: RedisUser) -> bool:
    # A tenant may be called "ops".
    named_operator = _OPERATOR.search(user.name) and (
        "admin" in user.name or not _ONE_TENANT.match(user.name)
    )
    if not user.enabled or named_operator or _OPERATOR_COMMANDS & set(user.commands):
        return False
    grants = [rule for rule in _in_force(user.commands) if not rule.startswith("-")]
    return not all(map(_KEYLESS.fullmatch, grants)) if grants else not user.commands


def _in_force(commands: tuple[str, ...]) -> tuple[str, ...]:
    cleared = [index for index, rule in enumerate(commands) if rule == "-@all"]
    return commands[cleared[-1] :] if cleared else commands


def _is_everything(pattern: str) -> bool:
    return "*" in pattern and not pattern.strip("*?:")


def _patterns(user: RedisUser, strict: bool) -> Iterator[Finding]:
    confine = "Grant only its own prefix, ended by a separator, as in `~tenant:7:*`."
    if not user.complete:
        confine += " Put `resetkeys` first, because `ACL SETUSER` adds to earlier patterns."
    found = []
    for pattern, span in user.patterns:
        if _is_everything(pattern):
            found.append(_finding(user, span, f"Redis user `{user.name}` can reach every key", confine))
        elif _ALL_TENANTS.fullmatch(pattern) and _ONE_TENANT.search(user.name):
            message = f"`{pattern}` lets Redis user `{user.name}` reach every tenant's keys"
            found.append(_finding(user, span, message, confine))
        elif _OPEN_END.search(pattern) and not _WHOLE_PREFIX.search(pattern):
            stem = pattern.rstrip("*")
            message = f"`{pattern}` has no terminator, so Redis user `{user.name}` also reaches `{stem}0:...`"
            found.append(_finding(user, span, message, f"End the prefix with its separator: `~{stem}:*`."))
    yield from found
    if strict and user.patterns and not found and _can_list_keys(_in_force(user.commands)):
        message = f"Redis user `{user.name}` can list every key's name, since patterns do not limit `SCAN`"
        yield _finding(user, user.span, message, "Add `-scan -keys -randomkey -@dangerous`.", "medium")


def _can_list_keys(commands: tuple[str, ...]) -> bool:
    deciding = [rule for rule in commands if rule[1:] in ("@all", "@read", "@keyspace", "@slow", "scan")]
    return bool(deciding) and deciding[-1].startswith("+")


def _finding(
    user: RedisUser, span: Span, message: str, advice: str, confidence: Confidence = "high"
) -> Finding:
    related = (Related(user.span, "the user is named here"),) if user.span.line != span.line else ()
    return Finding("CL501", message, span, advice, related, f"user {user.name}", "warning", confidence)

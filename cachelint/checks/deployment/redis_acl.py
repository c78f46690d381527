"""CL501: a Redis user whose key patterns do not confine it."""

import re
from collections.abc import Iterator, Sequence

from cachelint.families.deployment.facts import Permissions, RedisUser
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
_TENANT_SEGMENT = re.compile(rf"(?i)(?<![a-z]){_TENANT_WORD}s?(?:[_-]?id)?(?![a-z])[:/_.{{=-]*([^:/}}]*)")
_ONE_TENANT = re.compile(rf"(?i)(?<![a-z]){_TENANT_WORD}(?![a-z])(?![_-]?(?:service|svc|api|worker|manager))")
_UNKNOWN = re.compile(r"\$\{[^{}]*\}|\$\([^()]*\)|\$\w+")
_GLOB_PART = re.compile(r"\\(.)|\[(\^?)((?:\\.|[^\]\\])*)\]|\?")
_OPEN_END = re.compile(r"(?:[^\W_]|\$)\*")
_ROLE = re.compile(r"(?i)[_.-](?:r[ow]|read\w*|write\w*|api|app|web|worker)$")
_WHOLE_PREFIX = re.compile(r"(?i)\$[{(]?[\w.]*(?:prefix|pattern|namespace)[\w.]*[)}]?\*$")


def check(users: Sequence[RedisUser], *, strict: bool) -> Iterator[Finding]:
    confined = [user for user in users if user.name != "default" and _serves_an_application(user)]
    for user in confined:
        yield from _patterns(user, confined, strict)
    defaults = [user for user in users if user.name == "default"]
    for user in defaults:
        patterns = (pattern for each in _reaching_keys(user) for pattern in each.patterns)
        everything = [pattern.span for pattern in patterns if _is_everything(_simplified(pattern.value))]
        if confined and everything and user.enabled and not user.needs_password:
            message = "the `default` user reaches every key without a password, so no other user is confined"
            advice = (
                "Write `user default off`." if user.source == "line" else "Turn the `default` user `off`."
            )
            yield _finding(user, everything[0], message, advice)
    listed = [user for user in confined if user.source == "line"]
    if strict and listed and not defaults:
        message = "no rule turns off the `default` user, which reaches every key"
        yield _finding(listed[0], listed[0].span, message, "Add `user default off`.", "low")


def _serves_an_application(user: RedisUser) -> bool:
    # A tenant may be called "ops".
    named_operator = _OPERATOR.search(user.name) and (
        "admin" in user.name or not _ONE_TENANT.match(user.name)
    )
    if not user.enabled or named_operator or _OPERATOR_COMMANDS & set(user.permissions.commands):
        return False
    return bool(_reaching_keys(user))


def _reaching_keys(user: RedisUser) -> list[Permissions]:
    """Those that allow a command on keys. A user's own commands may be granted out of sight."""

    def reaches_keys(permissions: Permissions) -> bool:
        grants = [rule for rule in _in_force(permissions.commands) if not rule.startswith("-")]
        if not permissions.commands:
            return permissions is user.permissions
        return not all(map(_KEYLESS.fullmatch, grants))

    return [
        each for each in (user.permissions, *user.selectors) if each.databases != () and reaches_keys(each)
    ]


def _in_force(commands: tuple[str, ...]) -> tuple[str, ...]:
    cleared = [index for index, rule in enumerate(commands) if rule == "-@all"]
    return commands[cleared[-1] :] if cleared else commands


def _simplified(pattern: str) -> str:
    """With `$` for each unknown part, and `*` for each run of wildcards."""

    def simple(part: re.Match[str]) -> str:
        escaped, negated, members = part.groups()
        if escaped:
            return "x" if escaped == "*" else escaped
        if members is None:
            return "*"
        if len(members) == 1 and not negated:
            return members.replace("*", "x")
        # `[:/]` and `[^0-9]` end an id as a separator does.
        return ":" if bool(negated) == any(map(str.isalnum, members)) else "*"

    return re.sub(r"\*+", "*", _GLOB_PART.sub(simple, _UNKNOWN.sub("$", pattern)))


def _is_everything(glob: str) -> bool:
    return "*" in glob and not glob.strip("*:{}")


def _has_own_databases(user: RedisUser, permissions: Permissions, users: Sequence[RedisUser]) -> bool:
    if permissions.databases is None:
        return False
    # A name that is filled in for each tenant needs a database that is too.
    if "$" in user.name and _ONE_TENANT.search(user.name):
        return all("$" in database for database in permissions.databases)
    owner = _ROLE.sub("", user.name)
    others = (u for u in users if u.span.path == user.span.path and _ROLE.sub("", u.name) != owner)
    # Clients use database 0 unless they are told otherwise.
    used = {n for other in others for p in _reaching_keys(other) if p.patterns for n in p.databases or ("0",)}
    return not any(database in used and "$" not in database for database in permissions.databases)


def _fault(user: RedisUser, pattern: str) -> tuple[str, str] | None:
    """A message, and advice where there is better than the general."""
    glob, who = _simplified(pattern), f"Redis user `{user.name}`"
    if _is_everything(glob):
        return f"{who} can reach every key", ""
    segment = _TENANT_SEGMENT.search(glob)
    if segment and _ONE_TENANT.search(user.name):
        own = set(re.findall(r"[^\W_]+|\$", _ONE_TENANT.sub("", _UNKNOWN.sub("$", user.name))))
        if own & set(re.split(r"[:/{}]", glob)) and not _OPEN_END.search(segment[1]):
            return None
        if segment[1].startswith("*"):
            return f"`{pattern}` lets {who} reach every tenant's keys", ""
        if "*" in segment[1] and not re.fullmatch(r"[^*]*\*", pattern):
            return f"`{pattern}` has a wildcard in the tenant's id, so {who} reaches other tenants' keys", ""
    if _OPEN_END.fullmatch(glob[-2:]) and not _WHOLE_PREFIX.search(pattern):
        if pattern.endswith("*") and (stem := pattern.rstrip("*"))[-1:] not in "]?":
            message = f"`{pattern}` has no terminator, so {who} also reaches `{stem}0:...`"
            return message, f"End the prefix with its separator: `~{stem}:*`."
        return f"`{pattern}` has no terminator, so {who} also reaches longer prefixes", ""
    return None


def _patterns(user: RedisUser, users: Sequence[RedisUser], strict: bool) -> Iterator[Finding]:
    shared = [each for each in _reaching_keys(user) if not _has_own_databases(user, each, users)]
    found = []
    for permissions in shared:
        confine = "Grant only its own prefix, ended by a separator, as in `~tenant:7:*`."
        if user.source == "command":
            undo = "resetkeys" if permissions is user.permissions else "clearselectors"
            confine += f" Put `{undo}` first, because `ACL SETUSER` adds to earlier rules."
        for pattern, span in permissions.patterns:
            if fault := _fault(user, pattern):
                found.append(_finding(user, span, fault[0], fault[1] or confine))
    yield from found
    if strict and not found and any(p.patterns and _can_list_keys(_in_force(p.commands)) for p in shared):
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

"""Redis users that Python code sets up, as the `ACL SETUSER` command that the client sends."""

from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.engines.arguments import argument_of, flattened, members_of
from cachelint.families.engines.facts import Argument, CommandLine
from cachelint.flow.values import Call, Value

_PARAMETERS = (
    "username enabled nopass passwords hashed_passwords categories commands keys channels selectors "
    "reset reset_keys"
)
_POSITIONS = {name: position for position, name in enumerate(_PARAMETERS.split())}
_AWS_OPTIONS = {
    "--user-name": ("UserName", "user_name", "UserId", "user_id"),
    "--access-string": ("AccessString", "access_string"),
    "--append-access-string": ("AppendAccessString",),
}


def extract(context: Context) -> Iterator[CommandLine]:
    for event in context.events:
        if isinstance(event, Call) and (arguments := _command(context, event)):
            provisional = any("${" in argument.text for argument in arguments)
            chain = context.chain(event, provisional)
            yield CommandLine(chain, event.frame.symbol, without_passwords(arguments))


def _command(context: Context, call: Call) -> list[Argument]:
    if call.name == "acl_setuser":
        return _from_keywords(context, call)
    if call.name == "execute_command":
        arguments = _from_command(context, call)
        return arguments if [each.text.lower() for each in arguments[:2]] == ["acl", "setuser"] else []
    if call.name in ("create_user", "modify_user", "CfnUser", "User"):
        return _from_access_string(context, call)
    return []


def _from_access_string(context: Context, call: Call) -> list[Argument]:
    """boto3, the CDK and Pulumi, as the `aws` command that does the same."""
    here = context.span(call)
    found = [Argument("create-user", here)]
    for option, keywords in _AWS_OPTIONS.items():
        given = (context.evaluator.argument(call, keyword) for keyword in keywords)
        if value := next(filter(None, given), None):
            found += [Argument(option, here), argument_of(context, value)]
    return found if any(each.text.endswith("-access-string") for each in found) else []


def without_passwords(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
    return tuple(Argument(">password", a.span) if a.text[:1] in tuple("<>#!") else a for a in arguments)


def _from_command(context: Context, call: Call) -> list[Argument]:
    given = [argument_of(context, value) for value in flattened(context, call.args)]
    # The client splits the first argument at its spaces.
    return [Argument(word, given[0].span) for word in given[0].text.split()] + given[1:] if given else []


def _from_keywords(context: Context, call: Call) -> list[Argument]:
    evaluator, here = context.evaluator, context.span(call)
    given = {name: evaluator.argument(call, name, position) for name, position in _POSITIONS.items()}
    if given["username"] is None:
        return []
    found = [Argument("ACL", here), Argument("SETUSER", here), argument_of(context, given["username"])]
    for name, rule in (("reset", "reset"), ("reset_keys", "resetkeys"), ("nopass", "nopass")):
        if evaluator.constant(evaluator.argument(call, name, _POSITIONS.get(name))):
            found.append(Argument(rule, here))
    is_enabled = given["enabled"] is not None and evaluator.constant(given["enabled"], True)
    found.append(Argument("on" if is_enabled else "off", here))
    for member in members_of(context, given["categories"]):
        text = argument_of(context, member).text
        found.append(
            Argument(text if text[1:2] == "@" or text[:1] == "$" else f"{text[:1]}@{text[1:]}", here)
        )
    found += [argument_of(context, member) for member in members_of(context, given["commands"])]
    found += [_pattern(context, key) for key in members_of(context, given["keys"])]
    for selector in members_of(context, given["selectors"]):
        *commands, pattern = members_of(context, selector) or [selector]
        rules = [*(argument_of(context, command) for command in commands), _pattern(context, pattern)]
        found.append(Argument(f"({' '.join(rule.text for rule in rules)})", rules[-1].span))
    return found


def _pattern(context: Context, value: Value) -> Argument:
    key = argument_of(context, value)
    return key if key.text[:1] in ("%", "~") else Argument(f"~{key.text}", key.span)

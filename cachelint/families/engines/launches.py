"""Engines that Python code starts, as a command line or as an object."""

import re
from collections.abc import Iterator, Sequence

from cachelint.families.context import Context
from cachelint.families.deployment import shell
from cachelint.families.deployment.words import Unreadable, Word
from cachelint.families.engines.acl import without_passwords
from cachelint.families.engines.arguments import argument_of, flattened, text_of
from cachelint.families.engines.facts import Argument, CommandLine, EngineObject
from cachelint.flow.values import Call, Changed, Choice, Op, Seq, Value, plain
from cachelint.summaries import containers, texts
from cachelint.summaries.arguments import keyword_entries

_RUNNERS = re.compile(
    r"run|Popen|call|check_call|check_output|system|popen|exec[vl]p?e?|create_subprocess_\w+"
)
_RUNNER_LIBRARIES = ("subprocess.", "os.", "asyncio.")
_SUBJECT = re.compile(r"(?i)vllm|sglang|llama[-.]|ollama|trtllm|text-generation-|setuser")
_CLASSES = frozenset({"LLM", "EngineArgs", "AsyncEngineArgs", "Engine", "ServerArgs", "Runtime"})
_LIBRARIES = {"vllm": "vLLM", "sglang": "SGLang"}
_OPTIONS = re.compile(r".*(?:prefix_caching|radix|kv_transfer|hicache|cache_report).*|host|port")


def extract(context: Context) -> Iterator[object]:
    for event in context.events:
        if not isinstance(event, Call):
            continue
        if event.name in _CLASSES:
            yield from _engine_object(context, event)
        elif _RUNNERS.fullmatch(event.name) and context.evaluator.origin(event.func).startswith(
            _RUNNER_LIBRARIES
        ):
            yield from _run(context, event)
    # A list that is built here may be run where it cannot be followed.
    frame = context.own_frame
    kept = [ending.value for ending in frame.exits] if frame.function else frame.variables.values()
    for value in kept:
        if isinstance(plain(value), (Seq, Changed, Op, Choice)):
            members = containers.items(context.evaluator, value)
            if members and len(members) > 2:
                yield from _command_line(context, value, _words(context, members))


def _engine_object(context: Context, call: Call) -> Iterator[EngineObject]:
    evaluator = context.evaluator
    if engine := _LIBRARIES.get(evaluator.origin(call.func).partition(".")[0]):
        given = {texts.literal(evaluator, e.key) or "": e.value for e in keyword_entries(evaluator, call)}
        names = tuple(filter(_OPTIONS.fullmatch, given))
        values = tuple(argument_of(context, given[name]) for name in names)
        chain = context.chain(call, provisional=any("${" in value.text for value in values))
        yield EngineObject(chain, call.frame.symbol, engine, names, values)


def _run(context: Context, call: Call) -> Iterator[CommandLine]:
    evaluator = context.evaluator
    if call.name.startswith(("execl", "create_subprocess_exec")):
        yield from _command_line(context, call, _words(context, call.args[call.name.startswith("execl") :]))
        return
    command = evaluator.argument(call, "args", int(call.name.startswith("execv")))
    if command is None:
        return
    made = evaluator.reduce(command)
    if isinstance(made, Call) and made.name == "split":
        command = (
            made.args[0] if made.args and evaluator.origin(made.func) == "shlex.split" else made.receiver
        )
    if command is None:
        return
    if (members := containers.items(evaluator, command)) is not None:
        yield from _command_line(context, call, _words(context, members))
    elif _SUBJECT.search(line := text_of(context, command)):
        span = argument_of(context, command).span
        try:
            commands = shell.commands(Word(line, span), {}, [])
        except Unreadable:
            return
        for each in commands:
            yield from _command_line(context, call, [Argument(word.text, span) for word in each.words])


def _words(context: Context, members: Sequence[Value]) -> list[Argument]:
    values = flattened(context, members)
    known = (texts.template(context.evaluator, value) for value in values[:16])
    return [argument_of(context, value) for value in values] if any(map(_SUBJECT.search, known)) else []


def _command_line(context: Context, event: Value, arguments: Sequence[Argument]) -> Iterator[CommandLine]:
    if any(_SUBJECT.search(argument.text) for argument in arguments):
        yield CommandLine(context.chain(event), event.frame.symbol, _without_keys(arguments))


def _without_keys(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
    """Facts are stored, so the literal values of options that hold secrets are not kept."""
    found, is_secret = [], False
    for argument in without_passwords(arguments):
        text = argument.text
        option, equals, value = text.partition("=") if text.startswith("-") or "=" in text else ("", "", text)
        if option:
            is_secret = re.search(r"(?i)(?:api.key|token|pass(?:word)?|secret|^-a)$", option) is not None
        if is_secret and value and not value.startswith("$"):
            value = ",".join("key" for _ in value.split(","))
        found.append(Argument(option + equals + value, argument.span))
        is_secret = is_secret and (not option or option.startswith("-"))
    return tuple(found)

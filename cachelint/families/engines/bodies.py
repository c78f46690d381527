"""Looks for the salt in a request, through merges, branches and the client's own body."""

import dataclasses
import re
from collections.abc import Sequence

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.engines import salts
from cachelint.families.engines.facts import Override, Salt
from cachelint.families.engines.sources import own_name
from cachelint.flow.values import (
    Call,
    Changed,
    Class,
    Const,
    Entry,
    Instance,
    Op,
    Param,
    Present,
    Seq,
    Spread,
    Text,
    Value,
    walk,
)
from cachelint.summaries import containers, texts
from cachelint.summaries.arguments import keyword_entries

_ENCODERS = frozenset({"dumps", "encode", "bytes", "loads", "jsonable_encoder", "dict", "copy", "deepcopy"})
_DUMPERS = frozenset({"model_dump", "model_dump_json", "dict", "json", "asdict", "to_dict", "_asdict"})
_TYPED_DICTS = re.compile(r"(?:Text|Tokens|Embeds)Prompt|(?:OpenAI\w*)?ModelSettings")
_TENANCY = re.compile(r"multi_?tenan|single_?tenant|tenancy", re.IGNORECASE)


class Search:
    """What one request says of its salt."""

    def __init__(self, context: Context, call: Call) -> None:
        self.salts: list[Salt] = []
        self.overrides: list[Override] = []
        self.condition: Value | None = None
        """A test under which the salt is left out."""
        self.unseen = False
        """A mapping that is made out of sight is merged in."""
        self.handed_in = False
        """Callers may know more."""
        self.relays = False
        self.field = "cache_salt"
        self._context = context
        self._evaluator = context.evaluator
        self._call = call

    def in_mapping(self, mapping: Value, path: Sequence[str]) -> bool:
        """Whether the mapping is sure to set the salt at `path`."""
        return self.in_entries(entries_of(self._context, mapping), path)

    def in_entries(self, entries: Sequence[Entry], path: Sequence[str]) -> bool:
        removed = self._is_refused(path[0])
        for key, value, tests in reversed(entries):
            name = texts.literal(self._evaluator, key)
            if key is not None and name == path[0]:
                if isinstance(value, Const) and value.value is None and value.node is key.node:
                    removed = True
                    continue
                is_set = self.in_mapping(value, path[1:]) if path[1:] else self.in_value(value)
                self.field = self.field if path[1:] else path[0]
                excuse = next((test for test in tests if not self._always_holds(test, value)), None)
                if not tests or (is_set and excuse is None):
                    return is_set
                self.condition = self.condition or excuse
            elif name is None and not removed and self._lets_through(key, tests, path[0]):
                self._merged(value, path[0], whole=key is None)
        return False

    def in_value(self, value: Value) -> bool:
        options = self._evaluator.options(value)
        stages = list(self._evaluator.steps(value))
        empty = [option for option in options if self._is_empty(option)]
        if len(empty) == len(options):
            return False
        for option in options if len(options) > 1 else [value]:
            if option not in empty:
                salt, override = salts.judge(self._context, option, self._call)
                if len(options) > 1 and not empty and all(isinstance(each, Const) for each in options):
                    salt = dataclasses.replace(salt, weakness="written")
                if len(options) == 1 or not override:
                    self.salts.append(salt)
                self.overrides += filter(None, [override])
                self.handed_in |= salt.unseen or bool(salt.weakness)
        tests = getattr(stages[-1], "tests", ())
        if empty and not any(self._is_about_tenancy(test) for test in tests):
            is_required = any(isinstance(s, Present) and self._is_guarded_by(s) for s in stages)
            self.condition = self.condition or (None if is_required else next(iter(tests), empty[0]))
            return is_required
        return True

    def _is_guarded_by(self, present: Present) -> bool:
        tested = (value for guard in self._call.guards for value in walk(guard.test, 4))
        return present.value in tested

    def _is_empty(self, value: Value) -> bool:
        if isinstance(value, Param):
            return value.omitted
        return isinstance(value, Const) and not value.value

    def _always_holds(self, test: Value, value: Value) -> bool:
        """True of a test of the salt itself, which `in_value` judges, and of a required identity."""
        if self._is_about_tenancy(test):
            return True
        while isinstance(test, Op) and test.operator in ("Not", "Is", "IsNot"):
            test = test.operands[0]
        if any(test.signature() == part.signature() for part in walk(value, 6)):
            made = self._evaluator.reduce(test)
            if "salt" in words.words(own_name(self._evaluator, test)) or not isinstance(made, Param):
                return True
        return False

    def _is_about_tenancy(self, test: Value) -> bool:
        return any(_TENANCY.search(getattr(value, "name", "")) for value in walk(test, 12))

    def _is_refused(self, name: str) -> bool:
        """Whether the code leaves first if the client sent this field."""
        frames = self._call.frame.chain()
        exits = (e for frame in frames for e in frame.events if getattr(e, "how", "") in ("raise", "return"))
        guards = (ending.guards[-1] for ending in exits if ending.guards)
        return any(
            guard.truth and isinstance(part, Const) and part.value == name
            for guard in guards
            if guard not in self._call.guards and getattr(guard.test, "operator", "") not in ("Not", "NotIn")
            for part in walk(guard.test, 8)
        )

    def _lets_through(self, key: Value | None, tests: Sequence[Value], name: str) -> bool:
        """Whether entries that are copied one by one may include `name`."""
        if key is None:
            return True
        if not any(atom.client for atom in self._context.inputs.read(key)):
            return False
        for test in tests:
            if isinstance(test, Op) and test.operands[0].signature() == key.signature():
                listed = containers.items(self._evaluator, test.operands[-1]) or test.operands[-1:]
                known = [texts.literal(self._evaluator, item) for item in listed]
                if None in known or (name in known) != (test.operator in ("In", "Eq")):
                    return False
        return True

    def _merged(self, mapping: Value, name: str, whole: bool) -> None:
        made = self._evaluator.reduce(mapping)
        if isinstance(made, (Const, Text)) or (isinstance(made, Param) and made.omitted):
            return
        atoms = self._context.keys.read(mapping) if whole else self._context.inputs.read(mapping)
        sent = next((atom for atom in atoms if atom.client == "body"), None)
        self.relays |= sent is not None
        if not self._can_hold(made, name):
            return
        if sent is not None:
            label = own_name(self._evaluator, mapping) if whole and not isinstance(mapping, Call) else ""
            self.overrides.append(Override(label or sent.label, self._context.span(mapping), "merged"))
            return
        given = next((atom for atom in atoms if atom.source in ("parameter", "instance")), None)
        if given is None and self._context.keys.is_deployment_wide(mapping):
            return
        self.unseen = True
        self.handed_in |= given is not None
        if given and given.source == "parameter" and words.mentions(given.label, "callers-body"):
            self.overrides.append(Override(given.label, self._context.span(mapping), "merged", certain=False))

    def _can_hold(self, made: Value, name: str) -> bool:
        """False for the dump of a model that has no such field, and drops or refuses unknown ones."""
        if not isinstance(made, Call) or made.name not in _DUMPERS:
            return True
        for option, wanted in (("exclude", False), ("include", True)):
            listed = option in made.keywords and containers.items(self._evaluator, made.keywords[option])
            if listed and any(texts.literal(self._evaluator, item) == name for item in listed) != wanted:
                return False
        instance = self._evaluator.instance(made.args[0] if made.args else made.receiver or made)
        return instance is None or _accepts(self._context, instance, name)


def entries_of(context: Context, mapping: Value) -> Sequence[Entry]:
    """Through serialising, typed prompts and record objects."""
    evaluator = context.evaluator
    found: list[Entry] = []
    for entry in containers.entries_or_whole(evaluator, mapping):
        made = evaluator.reduce(entry.value) if entry.key is None else None
        inner: Sequence[Entry] = [entry._replace(tests=())]
        if isinstance(made, Call) and _TYPED_DICTS.fullmatch(made.name):
            inner = keyword_entries(evaluator, made)
        elif isinstance(made, Call) and (record := _dumped_record(context, made)):
            inner = keyword_entries(evaluator, record)
        elif isinstance(made, Call) and made.name in _ENCODERS:
            source = made.receiver if made.name == "encode" or not made.args else made.args[0]
            is_dump = made.name in _DUMPERS and not made.args
            inner = entries_of(context, source) if source and not is_dump else inner
        elif isinstance(made, Changed) and made is not evaluator.reduce(mapping):
            inner = entries_of(context, made)
        found += [each._replace(tests=each.tests + entry.tests) for each in inner]
    return found


def has_marker(context: Context, prompt: Value, depth: int = 0) -> bool:
    """Whether a keyed digest of the principal is written into the prompt, which does a salt's work."""
    made = context.evaluator.reduce(prompt)
    if depth > 6 or isinstance(made, (Const, Param)):
        return False
    parts: Sequence[Value] | None = None
    if isinstance(made, (Text, Seq, Spread)) or (isinstance(made, Op) and made.operator == "Add"):
        parts = made.children()
    elif (entries := containers.entries(context.evaluator, made)) is not None:
        parts = [
            e.value for e in entries if e.key and texts.literal(context.evaluator, e.key) != "cache_salt"
        ]
    elif isinstance(made, Changed):
        parts = containers.items(context.evaluator, made)
    if parts is None:
        return depth > 0 and salts.is_keyed_digest(context, prompt)
    return any(has_marker(context, part, depth + 1) for part in parts)


def _dumped_record(context: Context, dump: Call) -> Call | None:
    source = dump.args[0] if dump.args else dump.receiver
    made = context.evaluator.reduce(source) if source and dump.name in _DUMPERS else None
    return made.call if isinstance(made, Instance) and made.call and not made.call.args else None


def _accepts(context: Context, instance: Instance, name: str) -> bool:
    evaluator = context.evaluator
    if evaluator.objects.class_member(instance.cls, name, instance) is not None:
        return True
    if any(base.startswith(("vllm", "sglang")) for base in evaluator.objects.library_bases(instance.cls)):
        return True
    settings = [evaluator.objects.class_member(instance.cls, n, instance) for n in ("model_config", "Config")]
    for setting in filter(None, settings):
        made = evaluator.reduce(setting)
        variables = evaluator.objects.body(made).variables if isinstance(made, Class) else {}
        for part in walk(variables.get("extra") or made, 20):
            if "allow" in (evaluator.constant(part), getattr(part, "name", "")):
                return True
    header = evaluator.codebase.class_header(instance.cls.path, instance.cls.name)
    return any(
        word.arg == "extra" and getattr(word.value, "value", "") == "allow" for word in header.keywords
    )

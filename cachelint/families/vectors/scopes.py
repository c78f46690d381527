"""Which principals a filter or a partition's name holds a search to, and whether it does on every path."""

import ast
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cachelint.families.context import Context
from cachelint.families.identity.atoms import Atom
from cachelint.families.identity.reader import CONVERSIONS
from cachelint.families.vectors import clauses
from cachelint.families.vectors.expressions import HOLE, flatten
from cachelint.families.vectors.values import name_of, written
from cachelint.flow.values import (
    Assign,
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Element,
    Entry,
    External,
    Function,
    Instance,
    Item,
    Map,
    Named,
    Op,
    Param,
    Present,
    Seq,
    Spread,
    Text,
    Unknown,
    Value,
    walk,
)
from cachelint.principals import words
from cachelint.principals.words import PRINCIPALS, Kind
from cachelint.summaries import texts

ALLOWED = re.compile(
    r"allow|permit|accessible|visible|authori[sz]ed|readable|granted|entitled|owned|(^|_)acl"
)
PRIVILEGED = re.compile(
    r"admin|superuser|is_staff|all_tenants|cross_tenant|multi_?tenan|single_?tenant|tenancy"
)
FILTER_NAME = re.compile(r"filter|where|condition|clause|expr|criteria|predicate|constraint|kwargs|metadata")
_HAS_NO_VALUE = frozenset({"IsEmptyCondition", "IsNullCondition", "is_none", "is_missing"})
"""Conditions that pick entries with no owner, which are everybody's."""
_ANY_OF = frozenset({"should", "$or", "or", "or_", "any_of", "OR"})
_NONE_OF = frozenset(
    {"must_not", "$ne", "$nin", "$not", "$nor", "not_", "exclude", "not_equal", "MatchExcept"}
)
_BUILDERS = CONVERSIONS | {"and_", "or_", "text", "list", "tuple", "dumps", "items", "values", "bindparams"}
_STRUCTURES = (Map, Seq, Text, Changed, Choice, Const, Spread, Op)
_PLAIN_WORD = re.compile(r"(?!(true|all|1)$)[\w-]+", re.IGNORECASE)
_MOST_VALUES = 1500
OPTIONAL = "is left out when there is none"
ALTERNATIVE = "is only one side of an `or`"


class Mark(NamedTuple):
    kind: Kind
    label: str
    value: Value
    gap: str = ""
    """Why it may not hold."""
    listed: bool = False
    nullable: bool = False
    configured: bool = False
    """A constructor was given it, so it may be a setting and not the caller."""


class Held(NamedTuple):
    marks: tuple[Mark, ...] = ()
    unseen: bool = False
    """It takes in a filter that was made out of sight."""
    resource: bool = False
    """It names some resource by its id."""
    public: bool = False
    """It asks for entries that are marked as open to all."""

    @property
    def firm(self) -> list[Mark]:
        return [mark for mark in self.marks if not mark.gap]

    def loosened(self, gap: str) -> "Held":
        return self._replace(marks=tuple(mark._replace(gap=mark.gap or gap) for mark in self.marks))


def together(parts: Iterable[Held]) -> Held:
    found = list(parts)
    marks = {(m.kind, m.label, m.gap, m.listed): m for part in reversed(found) for m in reversed(part.marks)}
    return Held(
        tuple(reversed(marks.values())),
        any(part.unseen for part in found),
        any(part.resource for part in found),
        any(part.public for part in found),
    )


class ScopeReader:
    """With `naming`, reads what chooses a partition: there anything that belongs to a principal counts."""

    def __init__(self, context: Context, naming: bool = False) -> None:
        self._context = context
        self._evaluator = context.evaluator
        self._naming = naming
        self._known: dict[Value, Held] = {}

    def read(self, value: Value) -> Held:
        if value not in self._known:
            self._known[value] = Held()
            is_affordable = len(self._known) < _MOST_VALUES
            self._known[value] = self._read(value) if is_affordable else Held(unseen=True)
        return self._known[value]

    def read_all(self, values: Iterable[Value]) -> Held:
        return together(self.read(value) for value in values)

    def is_opaque(self, value: Value) -> bool:
        """Given as a whole by code that cannot be seen into."""
        if HOLE.sub("", flatten(self._evaluator, value).text).strip():
            return False
        for option in self._evaluator.options(value):
            is_built = isinstance(option, _STRUCTURES) or (
                isinstance(option, Call) and self._is_builder(option)
            )
            if not is_built and not any(atom.client for atom in self._context.keys.read(option)):
                return True
        return False

    def field_kind(self, name: str) -> Kind | None:
        return clauses.field_kind(self._evaluator.vocabulary, name)

    def _read(self, value: Value) -> Held:
        made = self._evaluator.reduce(value)
        if not isinstance(made, _STRUCTURES) and (identity := self._identity(value)):
            return identity
        following = self._evaluator.step(value)
        held = self._composite(value) if following is None else self.read(following)
        if isinstance(value, Present):
            marks = (m._replace(nullable=False, gap="" if m.gap == OPTIONAL else m.gap) for m in held.marks)
            return held._replace(marks=tuple(marks)) if not isinstance(made, (Map, Changed)) else held
        name = name_of(value)
        if held.marks or not name or isinstance(value, Call) or self._context.keys.is_deployment_wide(value):
            return held
        if isinstance(made, Const):
            return self._identity(value) or held
        if ALLOWED.search(name.lower()) and not self._naming and not isinstance(made, (Map, Text)):
            return Held((Mark(Kind.USER, written(value), value, listed=True),))
        is_id = words.is_identifier(name.removesuffix("s").removesuffix("_list"))
        return held._replace(resource=True) if is_id else held

    def _identity(self, value: Value) -> Held | None:
        if isinstance(value, Call) and (value.arguments and name_of(value)[:1].isupper()):
            return None
        marks = []
        for atom in self._context.keys.read(value):
            if not atom.direct and not (atom.hashed and atom.is_principal):
                continue
            if atom.kind in PRINCIPALS and (atom.exact or self._naming):
                gap = "is not passed by the caller" if atom.omitted else ""
                marks.append(
                    Mark(atom.kind, atom.label, value, gap, False, _is_nullable(atom), _is_configured(atom))
                )
            elif atom.kind == Kind.CREDENTIAL and self._naming and not _is_configured(atom):
                marks.append(Mark(Kind.USER, atom.label, value))
            elif atom.kind == Kind.RIGHTS or (atom.kind in PRINCIPALS and _is_collection(atom.label)):
                kind = Kind.TENANT if atom.kind == Kind.TENANT else Kind.USER
                marks.append(Mark(kind, atom.label, value, listed=True))
            elif atom.kind in PRINCIPALS:
                return Held(resource=atom.form in ("id", "uuid"))
        return Held(tuple(marks)) if marks else None

    def _composite(self, value: Value) -> Held:
        if isinstance(value, Const):
            return self._constant(value)
        if isinstance(value, Choice):
            return self._choice(value)
        if isinstance(value, Spread):
            tests = [test for test in value.tests if not self._is_loop_test(test, value.value)]
            return self._perhaps(self.read(value.value), tests)
        if isinstance(value, Map):
            return self._entries(value.entries)
        if isinstance(value, Changed):
            return self._changed(value)
        if isinstance(value, Call):
            return self._call(value)
        if isinstance(value, Instance):
            return self.read_all(value.call.arguments) if value.call else self._unseen(value.holder or value)
        if isinstance(value, Op):
            return self._operation(value)
        if isinstance(value, Function) and value.closure and not self._naming:
            return self.read(Call(value, [Unknown().like(value)]).like(value))
        if isinstance(value, (Param, Attr, External)):
            return self._unseen(value)
        if isinstance(value, Item):
            return together([self.read(value.base), self.read(value.index), self._unseen(value)])
        return self.read_all(value.children())

    def _constant(self, constant: Const) -> Held:
        if not isinstance(constant.value, str) or self._naming:
            return Held()
        fields = clauses.compared_fields(self._evaluator.vocabulary, constant.value)
        marks = tuple(Mark(kind, name, constant) for name, kind in fields)
        return Held(marks, public=bool(clauses.PUBLIC.search(constant.value)))

    def _unseen(self, value: Value) -> Held:
        atoms = self._context.keys.read(value)
        if any(atom.client for atom in atoms):
            return Held()
        if isinstance(value, Attr) and isinstance(self._evaluator.reduce(value.base), (Call, Element, Item)):
            inner = self.read(value.base)
            return inner._replace(marks=tuple(mark._replace(listed=True) for mark in inner.marks))
        name = name_of(value)
        return Held(unseen=not name.istitle() and bool(FILTER_NAME.search(name)))

    def _choice(self, choice: Choice) -> Held:
        options = [self.read(option) for option in choice.options]
        whole = together(options)
        lacking = [
            option
            for option, held in zip(choice.options, options, strict=True)
            if not (held.firm or held.unseen or held.public or self._is_another_name(option))
        ]
        if choice.fallback and self._always_holds(choice.options[0]):
            return options[0]
        if lacking:
            return self._perhaps(whole, choice.tests or choice.options[:1])
        # Beside a tenant that always holds, a list of what the user may see can still drop out.
        partial = {m.label for m in whole.firm if m.listed} - set.intersection(
            *({m.label for m in held.marks} for held in options)
        )
        tested = {
            mark.label
            for test in choice.tests
            if not self._excuses(test)
            for mark in self.read(test).marks
            if mark.listed
        }
        dropped = partial & tested
        return whole._replace(
            marks=tuple(
                m._replace(gap=OPTIONAL) if m.listed and m.label in dropped else m for m in whole.marks
            )
        )

    def _is_another_name(self, option: Value) -> bool:
        """As in `tenant or "demo"`, which picks other entries and not all of them."""
        return bool(_PLAIN_WORD.fullmatch(texts.literal(self._evaluator, option) or ""))

    def _perhaps(self, held: Held, tests: Sequence[Value]) -> Held:
        if not held.marks or not tests or any(self._excuses(test) for test in tests):
            return held
        return held.loosened(OPTIONAL)

    def _excuses(self, test: Value) -> bool:
        """The test is about a privileged caller, or about something that is known to be there."""
        if any(PRIVILEGED.search(_word_of(part)) for part in walk(test, 8)):
            return True
        if isinstance(test, Op) and test.operator in ("Is", "IsNot"):
            # An empty allow-list is not None, so it still applies.
            marks = self.read(test.operands[0]).marks
            if marks and all(mark.listed for mark in marks):
                return True
        if isinstance(test, Op) or (isinstance(test, Call) and test.name in ("len", "isinstance", "bool")):
            parts = test.operands if isinstance(test, Op) else test.args
            return any(self._excuses(part) for part in parts)
        return self._always_holds(test)

    def _always_holds(self, value: Value) -> bool:
        firm = [mark for mark in self.read(value).firm if not mark.listed]
        made = self._evaluator.reduce(value)
        if isinstance(made, _STRUCTURES) or (isinstance(made, Call) and made.name[:1].isupper()):
            return bool(firm) and not (isinstance(made, Choice) and any(mark.nullable for mark in firm))
        stages = list(self._evaluator.steps(value))
        is_passed = any(isinstance(s, Named) and s.scope in ("parameter", "element") for s in stages)
        is_fetched = isinstance(made, Call) and made.name in ("get", "getattr")
        return is_passed and not is_fetched and any(not mark.nullable for mark in firm)

    def _is_loop_test(self, test: Value, member: Value) -> bool:
        """A comprehension's own iterable, or a test on its element."""
        looped = [part.base for part in walk(member, 60) if isinstance(part, Element)]
        return test in looped or any(isinstance(part, Element) for part in walk(test, 12))

    def _entries(self, entries: Sequence[Entry]) -> Held:
        held = Held()
        for key, value, tests in entries:
            if key is None:
                held = self._merged(held, value)
            else:
                kept = [test for test in tests if not self._is_loop_test(test, value)]
                entry = self._field(texts.literal(self._evaluator, key) or "", value)
                held = together([held, self._perhaps(entry, kept)])
        return held

    def _merged(self, before: Held, mapping: Value) -> Held:
        """A mapping that is merged in later can replace the scope's own entry."""
        added = self.read(mapping)
        is_open = any(isinstance(o, (Param, Attr, Item, Call)) for o in self._evaluator.options(mapping))
        given = [a for a in self._context.keys.read(mapping) if a.client or a.source == "parameter"]
        if before.firm and is_open and given and not added.firm and not self._naming:
            return before.loosened(f"can be replaced by an entry of `{given[0].label}`")
        return together([before, added])

    def _field(self, name: str, value: Value) -> Held:
        if name in _NONE_OF:
            return Held()
        held = self._any_of([value]) if name in _ANY_OF else self.read(value)
        kind = None if self._naming else self.field_kind(name)
        if kind and not held.marks and self._varies(value):
            return Held((Mark(kind, name, value),))
        is_constant_owner = (
            bool(kind) and not held.marks and texts.literal(self._evaluator, value) is not None
        )
        return held._replace(public=held.public or is_constant_owner or bool(clauses.PUBLIC.search(name)))

    def _varies(self, value: Value) -> bool:
        return any(atom.source != "deployment" for atom in self._context.keys.read(value))

    def _any_of(self, values: Sequence[Value]) -> Held:
        members = [member for value in values for member in clauses.members(self._evaluator, value)]
        branches = [self.read(member) for member in members]
        whole = together(branches)._replace(public=all(branch.public for branch in branches))
        pairs = zip(members, branches, strict=True)
        if all(b.marks or b.public or b.unseen or b.resource or self._has_no_owner(m) for m, b in pairs):
            return whole
        return whole.loosened(ALTERNATIVE)

    def _has_no_owner(self, clause: Value) -> bool:
        """`{"user_id": None}`, or `{"user_id": {"$exists": False}}`."""
        constants = [part.value for part in walk(clause, 8) if isinstance(part, Const)]
        return None in constants or ("$exists" in constants and False in constants)

    def _changed(self, changed: Changed) -> Held:
        before, change = self.read(changed.base), changed.change
        if isinstance(change, Assign):
            name = texts.literal(self._evaluator, change.key) or ""
            return together([before, self._field(name, change.value)]) if change.value else before
        if change.name == "update" and change.args:
            return together([self._merged(before, change.args[0]), self._keywords(change)])
        if change.name == "setdefault" and len(change.args) == 2 and not before.firm:
            added = self._field(texts.literal(self._evaluator, change.args[0]) or "", change.args[1])
            return self._merged(added, changed.base)
        return together([before, self.read_all(change.args), self._keywords(change)])

    def _keywords(self, call: Call) -> Held:
        fields = (self._field(name, value) for name, value in call.keywords.items())
        return together([*fields, self.read_all(call.spreads)])

    def _call(self, call: Call) -> Held:
        name = call.name
        if name in _NONE_OF or clauses.operator_of(self._evaluator, call, "operator") in ("ne", "!=", "nin"):
            return Held()
        if name in _HAS_NO_VALUE:
            return Held(public=True)
        if name in _ANY_OF or clauses.operator_of(self._evaluator, call, "condition") == "or":
            return self._any_of([*call.args, *(v for k, v in call.keywords.items() if k != "condition")])
        receiver = [call.receiver] if call.receiver else []
        held = together([self.read_all([*call.args, *receiver]), self._keywords(call)])
        if not held.marks and not self._naming and (mark := self._field_beside_value(call)):
            return Held((mark,))
        if self._naming or self._is_builder(call):
            return held
        # What some other call gives for a principal is a list of what that principal may see.
        logins = [mark for mark in self.read_all(receiver).marks if mark.configured]
        marks = tuple(mark._replace(listed=True, nullable=False) for mark in held.marks if mark not in logins)
        is_filter = bool(FILTER_NAME.search(name.lower())) and self._evaluator.constant(call, ...) is ...
        return held._replace(marks=marks, unseen=held.unseen or (is_filter and not marks and not receiver))

    def _is_builder(self, call: Call) -> bool:
        if call.name[:1].isupper() or call.name in _BUILDERS or FILTER_NAME.search(call.name.lower()):
            return not (call.receiver and call.name in ("filter", "filter_by", "where", "values"))
        return call.name in clauses.COMPARISONS

    def _field_beside_value(self, call: Call) -> Mark | None:
        """`FieldCondition(key="tenant", match=...)` or `by_property("tenant").equal(...)`."""
        inner = call.receiver and self._evaluator.reduce(call.receiver)
        parts = [*call.arguments, *(inner.args if isinstance(inner, Call) else ())]
        for part in parts if call.name[:1].isupper() or call.name in clauses.COMPARISONS else ():
            name = texts.literal(self._evaluator, part) or ""
            if (kind := self.field_kind(name)) and any(self._varies(other) for other in parts):
                return Mark(kind, name, call)
        return None

    def _operation(self, operation: Op) -> Held:
        operator, operands = operation.operator, operation.operands
        if operator in ("NotEq", "NotIn", "Invert"):
            return Held()
        if operator == "BitOr" and not any(isinstance(self._evaluator.reduce(o), Map) for o in operands):
            return self._any_of(operands)
        if operator == "BitOr":
            return self._merged(self.read(operands[0]), operands[1])
        if operator != "Eq" or self._naming:
            return self.read_all(operands)
        column = self._evaluator.reduce(operands[0])
        is_named = isinstance(column, Call) and column.args and column.name[:1].isupper()
        name = texts.literal(self._evaluator, column.children()[1]) if is_named else name_of(operands[0])
        held = self._field(name or "", operands[1])
        return held if held.marks or self.field_kind(name or "") else together([held, self.read(operands[0])])


def _word_of(value: Value) -> str:
    return (str(value.value) if isinstance(value, Const) else name_of(value)).lower()


def _is_collection(label: str) -> bool:
    last = label.rpartition(".")[2]
    return bool(ALLOWED.search(last)) or (last.endswith("s") and not last.endswith(("ss", "us", "ings")))


def _is_configured(atom: Atom) -> bool:
    return atom.source == "instance" or (atom.root is not None and atom.root.frame.lifetime != "call")


def _is_nullable(atom: Atom) -> bool:
    annotation = atom.value.annotation if isinstance(atom.value, Param) else None
    return bool(atom.optional or (annotation and re.search(r"None|Optional", ast.dump(annotation))))

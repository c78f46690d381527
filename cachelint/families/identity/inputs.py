"""What a value depends on."""

import re
from collections.abc import Set

from cachelint.families.identity import views
from cachelint.families.identity.access import Access
from cachelint.families.identity.atoms import Atom
from cachelint.families.identity.model_calls import model_output, written_name
from cachelint.families.identity.reader import CONVERSIONS, Atoms, Reader, derived, merged
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    External,
    Function,
    Item,
    Map,
    Named,
    Op,
    Param,
    Present,
    Seq,
    Value,
    plain,
    walk,
)
from cachelint.models import Models
from cachelint.principals import words
from cachelint.principals.words import PRINCIPALS, Kind
from cachelint.summaries.evaluator import Evaluator

MOST_CALLS_DEEP = 5
_DOWNSTREAM = re.compile(r"call_next|get_response|next_(handler|middleware)|proceed")
_INERT_KEYWORDS = frozenset({"timeout", "logger", "callbacks", "callback", "extra"})


class InputReader(Reader):
    """Sceptical: only an input counts as an identity, never data that merely mentions one.

    `held` has the signatures of what a key holds. The reading stops there, since whatever follows from the
    key is the same for all who share it. `inputs` are helpers' parameters that count whatever was passed.
    """

    most_values = 700

    def __init__(
        self,
        evaluator: Evaluator,
        models: Models,
        held: Set[int] = frozenset(),
        inputs: Set[Value] = frozenset(),
    ) -> None:
        super().__init__(evaluator, models)
        self._held = held
        self._inputs = inputs
        self._site_depth = max((value.frame.depth for value in inputs), default=0) + 1

    def _read(self, value: Value) -> Atoms:
        if isinstance(value, (Named, Present)) or value.signature() not in self._held:
            return super()._read(value)
        atoms = [atom._replace(covered=True) for atom in super()._read(value) if atom.direct]
        return tuple(atoms) or (Atom(written_name(value) or "value", value, "computed", covered=True),)

    def _unread(self, value: Value) -> Atoms:
        """Plain inputs nearby still count, so that a long way round does not hide a direct one."""
        if isinstance(value, Attr) and not any(isinstance(part, Call) for part in walk(value, 5)):
            return self._access(value, Access(value.base, value.name))
        return derived(self.read_all(value.children())) if value.frame.depth <= self._site_depth else ()

    def _renamed(self, named: Named, atoms: Atoms) -> Atoms:
        kind = self.evaluator.vocabulary.kind(named.name)
        if kind and named in self._inputs and not any(atom.kind or atom.covered for atom in atoms):
            if self.evaluator.constant(named, ...) is not None and not self.is_deployment_wide(named.value):
                form, covered = self.namer.form(named.name), named.signature() in self._held
                return (Atom(named.name, named, "computed", kind, form=form, covered=covered),)
        if all(atom.direct for atom in atoms):
            # `username=server.login` passes a setting of some object on, and names no caller.
            is_name = words.is_free_text(named.name)
            return tuple(
                a if is_name and "." in a.label else self.namer.renamed(a, named.name) for a in atoms
            )
        if kind in PRINCIPALS and named.scope != "element" and self._identifies_caller(atoms):
            return (Atom(named.name, named, "context", kind, form=self.namer.form(named.name)),)
        return atoms

    def _identifies_caller(self, atoms: Atoms) -> bool:
        """Worked out from the request or its credential alone, as by `authenticate(request)`."""
        inputs = [atom for atom in atoms if atom.source != "deployment" and not atom.covered]
        return bool(inputs) and all(atom.kind == Kind.REQUEST for atom in inputs)

    def _part_of_computed(self, value: Value, access: Access, atoms: Atoms) -> Atoms:
        return derived(merged((*atoms, *(self.read(access.default) if access.default else ()))))

    def _composite(self, value: Value) -> Atoms:
        if isinstance(value, Call):
            return self._call(value)
        if isinstance(value, Present):
            return self.read(value.value)
        if (following := self.evaluator.step(value)) is not None:
            return self.read(following)
        if isinstance(value, Function):
            return self._returned_by(value)
        if isinstance(value, Changed) and getattr(value.change, "name", "") in ("pop", "remove", "discard"):
            return self.read(value.base)
        if isinstance(value, Choice):
            return merged((*self.read_all(value.options), *derived(self._deciding(value))))
        return derived(self.read_all(value.children()))

    def _deciding(self, choice: Choice) -> list[Atom]:
        """The inputs that choose between real alternatives, and not merely between a value and nothing."""
        if sum(not _is_empty(option) for option in choice.options) < 2:
            return []
        return [atom for atom in self.read_all(choice.tests) if atom.kind != Kind.MODEL]

    def _call(self, call: Call) -> Atoms:
        if (output := model_output(self.evaluator, self.models, call)) not in (None, "embedding"):
            generated = Atom(written_name(call.func), call, "computed", Kind.MODEL, direct=False)
            return (generated, *self._arguments(call))
        if call.frame.depth < MOST_CALLS_DEEP and output is None:
            following = self.evaluator.step(call)
            if following is None and call.frame.depth < 2 and (frame := self.evaluator.expand(call)):
                following = self.evaluator.result(frame)
            if following is not None and not (self.evaluator.callee(call) and _is_empty(following)):
                atoms = self.read(following)
                if self.evaluator.callee(call) is None:
                    return atoms
                if all(atom.direct for atom in atoms):
                    atoms = tuple(self.namer.renamed(atom, call.name) for atom in atoms)
                ambient = (
                    self.namer.getter(call) if words.is_ambient(call.name) and not call.arguments else None
                )
                found = (ambient,) if ambient and not any(atom.kind for atom in atoms) else atoms
                return merged((*found, *self._surroundings(call)))
        if call.name in CONVERSIONS and len(subjects := self._subjects(call)) == 1:
            return self.read(subjects[0])
        if (part := self._without_arguments(call)) is not None:
            return tuple(atom._replace(direct=bool(atom.kind or atom.client)) for atom in part)
        if (ambient := self.namer.getter(call)) and not call.arguments:
            return (ambient,)
        return merged((*self._callee_inputs(call), *self._arguments(call), *self._surroundings(call)))

    def _subjects(self, call: Call) -> list[Value]:
        receiver = call.receiver
        is_module = receiver is None or (
            isinstance(self.evaluator.reduce(receiver), External) and not self.read(receiver)
        )
        return call.arguments if is_module or receiver is None else [receiver, *call.arguments]

    def _callee_inputs(self, call: Call) -> Atoms:
        if (
            _DOWNSTREAM.fullmatch(call.name.lstrip("_"))
            and call.arguments
            and isinstance(self.evaluator.reduce(call.func), (Param, Attr))
        ):
            return (Atom(f"{call.name}()", call, "computed", Kind.USER, exact=False, direct=False),)
        if ".objects." in (written := written_name(call.func)):
            return (Atom(written.partition(".objects.")[0], call, "database", direct=False),)
        if by_view := views.inputs_of(self, call):
            return by_view
        if call.receiver is None and isinstance(self.evaluator.reduce(call.func), (Param, Item)):
            return tuple(atom._replace(called=True, direct=False) for atom in self.read(call.func))
        return ()

    def _arguments(self, call: Call) -> Atoms:
        given = [Named(w, v, "local").like(v) for w, v in call.keywords.items() if w not in _INERT_KEYWORDS]
        source = call.receiver or (None if self.evaluator.callee(call) else call.func)
        values = [*([source] if source else []), *call.args, *given, *call.spreads]
        values += [field for value in call.arguments for field in self._identity_fields(value)]
        return derived(
            atom for atom in self.read_all(values) if not words.ends_with(atom.label, "handle") or atom.kind
        )

    def _identity_fields(self, argument: Value) -> list[Value]:
        """Code that is handed a whole object may read the tenant or user that it was made for."""
        made = plain(argument)
        if (
            not isinstance(made, Param)
            or made.annotation is None
            or self.evaluator.vocabulary.kind(made.name)
        ):
            return []
        instance = self.evaluator.instance(argument)
        names = self.evaluator.objects.field_names(instance) if instance else []
        kind = self.evaluator.vocabulary.kind
        wanted = (n for n in names if kind(n) in (Kind.TENANT, Kind.USER) and words.is_identifier(n))
        return [Attr(argument, name).like(argument) for name in wanted]

    def _surroundings(self, call: Call) -> Atoms:
        """Identities that an enclosing `with tenant_context(tenant):` switches to."""
        managers = [
            g.test.operands[0] for g in call.guards if isinstance(g.test, Op) and g.test.operator == "With"
        ]
        switching = [m for m in managers if isinstance(m, Call) and _SWITCHES.search(m.name.lower())]
        return derived(
            atom for manager in switching for atom in self.read_all(manager.arguments) if atom.kind
        )


_SWITCHES = re.compile(r"tenant|schema|impersonat|as_user|override_user|scope")


def _is_empty(value: Value) -> bool:
    made = plain(value)
    if isinstance(made, Changed):
        return False
    return isinstance(made, Const) or (isinstance(made, (Seq, Map)) and not made.children())

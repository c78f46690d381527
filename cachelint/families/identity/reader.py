"""What the readers of keys and of values have in common: following names and attributes to their inputs."""

from collections.abc import Iterable

from cachelint.families.identity.access import Access, access_of
from cachelint.families.identity.atoms import Atom, Namer
from cachelint.families.identity.model_calls import written_name
from cachelint.flow.values import (
    Call,
    Class,
    Const,
    External,
    Function,
    Global,
    Imported,
    Instance,
    Item,
    Module,
    Named,
    Param,
    Present,
    Value,
)
from cachelint.models import Models
from cachelint.principals import words
from cachelint.principals.words import Kind
from cachelint.summaries.evaluator import Evaluator

Atoms = tuple[Atom, ...]
_MOST_ATOMS = 24
_DIRECT = Atom._fields.index("direct")
_new = tuple.__new__

# Calls whose result is their argument or receiver in another representation.
CONVERSIONS = frozenset(
    "str int bytes float bool repr UUID encode decode strip lstrip rstrip lower upper casefold hex to_bytes "
    "from_bytes removeprefix removesuffix dict model_dump copy deepcopy loads read _get_current_object "
    "force_str force_bytes smart_str format isoformat Path resolve".split()
)


class Reader:
    most_values = 300

    def __init__(self, evaluator: Evaluator, models: Models) -> None:
        self.evaluator = evaluator
        self.models = models
        self.namer = Namer(evaluator, models)
        self._known: dict[Value, Atoms] = {}
        self._depth = 0
        self._allowance = 0

    def read(self, value: Value) -> Atoms:
        if type(value) is Const:
            return ()
        if (atoms := self._known.get(value)) is None:
            if self._depth == 0:
                self._allowance = self.most_values
            self._allowance -= 1
            self._known[value] = ()
            self._depth += 1
            try:
                atoms = self._known[value] = self._read(value)
            finally:
                self._depth -= 1
        return atoms

    @property
    def is_spent(self) -> bool:
        """Whether this question has gone through so many values that nothing more is looked into."""
        return self._allowance < 0

    def read_all(self, values: Iterable[Value]) -> Atoms:
        found = [atoms for value in values if (atoms := self.read(value))]
        return found[0] if len(found) == 1 else merged([atom for atoms in found for atom in atoms])

    def is_deployment_wide(self, value: Value) -> bool:
        """Whether it comes from settings, the environment or a module's constant."""
        if any(isinstance(s, Named) and s.scope in ("module", "class") for s in self.evaluator.steps(value)):
            return True
        made = self.evaluator.reduce(value)
        names = f"{written_name(value)}.{written_name(made.base if isinstance(made, Item) else made)}".split(
            "."
        )
        return any(words.is_settings(name) or name.isupper() or name == "getenv" for name in names)

    def _read(self, value: Value) -> Atoms:
        if isinstance(value, Named):
            return self._named(value)
        if isinstance(value, Param):
            return self._parameter(value)
        if isinstance(value, External):
            return _maybe(self.namer.external(value))
        if isinstance(value, (Global, Imported)):
            return tuple(
                atom._replace(value=value) for atom in self.read(self.evaluator.step(value) or value)
            )
        if isinstance(value, (Module, Class)):
            return ()
        if isinstance(value, Instance):
            if value.holder is not None:
                return self.read(value.holder)
            return derived(self.read_all(value.call.arguments)) if value.call else ()
        if self.is_spent and not isinstance(value, Present):
            return self._unread(value)
        if access := access_of(self.evaluator, value):
            return self._access(value, access)
        return self._composite(value)

    def _composite(self, value: Value) -> Atoms:
        raise NotImplementedError

    def _unread(self, value: Value) -> Atoms:
        """What to make of a value once the allowance is spent."""
        raise NotImplementedError

    def _renamed(self, named: Named, atoms: Atoms) -> Atoms:
        raise NotImplementedError

    def _part_of_computed(self, value: Value, access: Access, atoms: Atoms) -> Atoms:
        raise NotImplementedError

    def _field_of_unseen(self, parameter: Param, holder: Value) -> Atoms:
        """A constructor's parameter, for an object that was not passed in but loaded or looked up."""
        return self._part_of_computed(parameter, Access(holder, parameter.name), self.read(holder))

    def _named(self, named: Named) -> Atoms:
        if named.scope in ("module", "class"):
            return _maybe(self.namer.variable(named))
        return self._renamed(named, self.read(named.value))

    def _parameter(self, parameter: Param) -> Atoms:
        if (holder := parameter.frame.holder) is not None:
            name, optional = parameter.name, self.namer.optional(parameter)
            form = self.namer.form(name, parameter.annotation)
            fields = (self.namer.project(atom, name, parameter) for atom in self.read(holder) if atom.direct)
            # A constructor's default is overridden by callers that cannot be seen from here.
            found = tuple(a._replace(form=form, optional=optional if a.client else "") for a in fields)
            if optional and not any(atom.kind or atom.client for atom in found) and "prefix" in name:
                return ()
            return found or self._field_of_unseen(parameter, holder)
        if parameter.frame.lifetime == "process" and parameter.frame.call is None:
            return ()  # of a function that sets the process up
        atom = self.namer.parameter(parameter)
        supplied = self.evaluator.step(parameter)
        if supplied is None:
            return (atom,)
        if atom.kind in (None, Kind.REQUEST):
            return self.read(supplied) or (atom._replace(source="computed"),)
        # A dependency that merely hands on a header is no authentication.
        sent = [inner for inner in self.read(supplied) if inner.direct and inner.client]
        return (atom._replace(client=sent[0].client if sent else ""),)

    def _access(self, value: Value, access: Access) -> Atoms:
        following = self.evaluator.step(value)
        if following is not None and not isinstance(following, (External, Named)):
            return self._composite(value)
        made = self.evaluator.reduce(access.base)
        if isinstance(made, (Module, Class)):
            return self.read(following) if following else ()
        base = self.read(access.base)
        is_principal = any(atom.direct and (atom.kind or atom.client) for atom in base)
        if isinstance(following, Named) and not is_principal:
            return self.read(following)
        if not base and isinstance(following, External):
            return self.read(following)
        if base and all(atom.direct for atom in base):
            found = tuple(self.namer.project(atom, access.name, value) for atom in base)
            return (
                tuple(atom._replace(client=access.client, source="parameter") for atom in found)
                if access.client
                else found
            )
        return self._part_of_computed(value, access, base)

    def _without_arguments(self, call: Call) -> Atoms | None:
        """`request.get_json()`, `user.get_id()` and `variable.get()` read a part, like attributes."""
        if call.receiver is None:
            found = self.read(call.func)
            return found if found and all(atom.source == "context" for atom in found) else None
        base = self.read(call.receiver)
        if not base or not all(atom.direct for atom in base):
            return None
        if call.name == "get" and all(atom.source == "context" for atom in base):
            return tuple(atom._replace(value=call) for atom in base)
        if call.name in ("get_json", "json", "get_data") or not call.arguments:
            return tuple(self.namer.project(atom, call.name, call) for atom in base)
        return None

    def _returned_by(self, function: Function) -> Atoms:
        """What a function that is handed to a library would give it."""
        if function.closure is None:
            return derived(self.read(function.receiver)) if function.receiver else ()
        return derived(self.read(Call(function).like(function)))


def derived(atoms: Iterable[Atom]) -> Atoms:
    # Spelled out, as `_replace` is slow and this is the hottest line of the readers.
    return tuple([_new(Atom, (*a[:_DIRECT], False, *a[_DIRECT + 1 :])) if a.direct else a for a in atoms])


def merged(atoms: Iterable[Atom]) -> Atoms:
    """Without repeats. Past a limit, only those that say something about a principal are kept."""
    found: dict[tuple[object, ...], Atom] = {}
    for atom in atoms:
        if len(found) < _MOST_ATOMS or (atom.kind and len(found) < 2 * _MOST_ATOMS):
            found.setdefault((atom.label, *atom[2:]), atom)
    return tuple(found.values())


def _maybe(atom: Atom | None) -> Atoms:
    return () if atom is None else (atom,)

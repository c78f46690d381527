"""What a key, a name or a salt is made of, and what happened to each part on the way."""

import ast
import re
from collections.abc import Iterable, Sequence

from cachelint.families.identity import digests, framing
from cachelint.families.identity.access import Access
from cachelint.families.identity.atoms import Atom
from cachelint.families.identity.model_calls import written_name
from cachelint.families.identity.reader import CONVERSIONS, Atoms, Reader, derived, merged
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Const,
    Element,
    External,
    Function,
    Instance,
    Item,
    Map,
    Named,
    Op,
    Passed,
    Present,
    Spread,
    Text,
    Value,
    plain,
    walk,
)
from cachelint.models import Models, is_under
from cachelint.principals import words
from cachelint.principals.words import PRINCIPALS, Kind
from cachelint.summaries import containers, texts
from cachelint.summaries.evaluator import Evaluator

_SERIALISERS = frozenset(
    "dumps dump_json model_dump_json quote quote_plus urlencode b64encode urlsafe_b64encode "
    "hexlify packb hashkey "
    "typedkey methodkey".split()
)
_COLLECTORS = frozenset(
    {"tuple", "list", "sorted", "set", "frozenset", "items", "values", "map", "array", "tobytes"}
)
_RANDOM = frozenset(
    {"uuid1", "uuid4", "uuid7", "token_hex", "token_urlsafe", "token_bytes", "urandom", "get_random_string"}
)
_FLATTENERS = frozenset({"sub", "slugify", "replace", "translate", "secure_filename", "unidecode"})
_SCOPE_BUILDERS = frozenset({"scoped_key", "cache_salt", "tenant_namespace"})
# Branches for a single tenant, for nobody, and for a key that has its prefix already.
_SINGLE_TENANT = re.compile(
    r"multi_?tenan|single_?tenant|tenancy|is_authenticated|is_anonymous|^startswith$", re.IGNORECASE
)
_SMALL_HELPER = 14
_TANGLED = 60
_BUILDER_WORDS = frozenset(
    {
        "key",
        "prefix",
        "namespace",
        "scope",
        "scoped",
        "slot",
        "partition",
        "hash",
        "digest",
        "fingerprint",
        "signature",
        "salt",
    }
)


class KeyReader(Reader):
    """Generous: whatever may carry an identity is taken to."""

    def __init__(self, evaluator: Evaluator, models: Models, scoping: Sequence[str] = ()) -> None:
        super().__init__(evaluator, models)
        self._scoping = scoping

    def declared_scoped(self, value: Value) -> Atoms:
        """Tenant and user, where the configuration vouches for this function, class or object."""
        for stage in self.evaluator.steps(value) if self._scoping else ():
            home = getattr(stage, "path", None) or getattr(stage, "home", "").partition(":")[0]
            local = getattr(stage, "name", "")
            module = home.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            dotted = stage.dotted if isinstance(stage, External) else f"{module}.{local}"
            if any(f".{dotted}".endswith(f".{name}") or is_under(dotted, (name,)) for name in self._scoping):
                label = dotted.rpartition(".")[2]
                return tuple(
                    Atom(label, value, "context", kind, form="id", framed=True) for kind in PRINCIPALS[:2]
                )
        return ()

    def _unread(self, value: Value) -> Atoms:
        return (Atom("further parts", value, "computed", form="opaque", direct=False, framed=True),)

    def _renamed(self, named: Named, atoms: Atoms) -> Atoms:
        kind = self.evaluator.vocabulary.kind(named.name)
        made = plain(named.value)
        if not atoms:
            # A caller's literal still tells its entries from other callers'; a local constant does not.
            passed = named.scope == "parameter" and isinstance(made, Const) and made.value not in (None, "")
            if kind and (passed or not (isinstance(made, (Const, Choice)) or self.is_deployment_wide(made))):
                return (Atom(named.name, named, "computed", kind, form="id"),)
            return ()
        if all(atom.direct for atom in atoms):
            form = self.namer.form(named.name, named.annotation and named.annotation[0])
            atoms = tuple(self.namer.renamed(atom, named.name) for atom in atoms)
            return tuple(a._replace(form=form) if form in ("uuid", "number") else a for a in atoms)
        if kind and kind != Kind.REQUEST and not any(atom.kind == kind and atom.exact for atom in atoms):
            if any(atom.hashed or atom.unframed for atom in atoms):
                return (
                    atoms
                    if any(atom.is_principal for atom in atoms)
                    else (*atoms, self._computed(named, kind))
                )
            return (self._computed(named, kind),)
        if words.is_identifier(named.name) and not kind and not any(atom.hashed for atom in atoms):
            return (*atoms, self._computed(named, None))
        return atoms

    def _computed(self, named: Named, kind: Kind | None) -> Atom:
        return Atom(named.name, named, "computed", kind, form=self.namer.form(named.name))

    def _part_of_computed(self, value: Value, access: Access, atoms: Atoms) -> Atoms:
        made = self.evaluator.reduce(access.base)
        if isinstance(made, (External, Const, Function)):
            return ()
        names = written_name(access.base).split(".")
        if not atoms and any(words.is_settings(name) or name.isupper() for name in names):
            return ()
        if not atoms and isinstance(made, Instance) and made.frame.lifetime == "process":
            return ()
        return atoms if access.name in ("hex", "bytes", "int") else self._field_of_data(value, access)

    def _field_of_data(self, value: Value, access: Access) -> Atoms:
        holder = written_name(access.base).rpartition(".")[2] or "value"
        kind = self.evaluator.vocabulary.kind(holder)
        return (self.namer.project(Atom(holder, access.base, "computed", kind), access.name, value),)

    def _is_loaded(self, value: Value) -> bool:
        """Whether it comes from a sizeable function, whose result is data and not a key in the making."""
        made = plain(value)
        while isinstance(made, (Item, Attr, Element, Changed, Passed)) or (
            isinstance(made, Call) and made.name in ("get", "values", "items") and made.receiver
        ):
            made = plain(made.receiver or made if isinstance(made, Call) else made.base)
        if isinstance(made, Choice):
            return len(walk(made, _TANGLED)) >= _TANGLED
        callee = self.evaluator.callee(made) if isinstance(made, Call) else None
        return callee is not None and self.evaluator.size(callee) > _SMALL_HELPER

    def _access(self, value: Value, access: Access) -> Atoms:
        if self._is_loaded(access.base):
            return () if words.is_settings(written_name(access.base)) else self._field_of_data(value, access)
        atoms = super()._access(value, access)
        fallback = self.evaluator.constant(access.default)
        if access.default is not None and fallback is not None and self.evaluator.step(value) is None:
            return tuple(atom._replace(optional=f"falls back to {fallback!r}") for atom in atoms)
        return atoms

    def _composite(self, value: Value) -> Atoms:
        if isinstance(value, Present):
            return tuple(atom._replace(optional="") for atom in self.read(value.value))
        if isinstance(value, Call):
            return self._call(value)
        if (following := self.evaluator.step(value)) is not None:
            return self.read(following)
        if isinstance(value, Choice):
            return self._choice(value)
        if isinstance(value, Spread):
            return self._perhaps(self.read(value.value), value.tests)
        if isinstance(value, Function):
            return self._returned_by(value)
        if isinstance(value, Text) or (isinstance(value, Op) and value.operator == "Add"):
            run = texts.pieces(self.evaluator, value)
            if run != [value]:
                return framing.joined(self, run)
        if isinstance(value, Op):
            return self._operation(value)
        if isinstance(value, Element):
            return self._element(value)
        if isinstance(value, (Map, Changed)):
            return self._container(value)
        return derived(self.read_all(value.children()))

    def _element(self, element: Element) -> Atoms:
        atoms = () if self._is_loaded(element.base) else self.read(element.base)
        return derived(atoms) or (Atom("item", element, "computed"),)

    def _container(self, value: Map | Changed) -> Atoms:
        found = containers.entries(self.evaluator, value)
        if found is None:
            members = containers.items(self.evaluator, value)
            if members is not None:
                return derived(self.read_all(members))
            run = digests.fed(self.evaluator, value)
            return framing.joined(self, run) if run else derived(self.read_all(value.children()))
        atoms: list[Atom] = []
        for key, held, tests in found:
            name = key and texts.literal(self.evaluator, key)
            inner = self.read(Named(name, held, "local").like(held) if name else held)
            atoms += self._perhaps((*inner, *(self.read(key) if key else ())), tests)
        return derived(merged(atoms))

    def _perhaps(self, atoms: Atoms, tests: Sequence[Value]) -> Atoms:
        """Atoms of an entry that is only there under `tests`. A loop's own iterable is no such test."""
        if not tests or not any(atom.kind for atom in atoms) or self._is_about_tenancy(tests):
            return atoms
        subjects = [*tests, *(atom.value for atom in atoms if atom.kind)]
        if any(isinstance(value, Element) for subject in subjects for value in walk(subject, 8)):
            return atoms
        return self._optional(atoms, "is added only under a condition", tests)

    def _optional(self, atoms: Iterable[Atom], why: str, tests: Sequence[Value]) -> Atoms:
        tests = [test for test in tests if not (isinstance(test, Op) and test.operator == "Except")]
        parts = [value for test in tests for value in walk(test, 12)]
        names = [str(part.value) if isinstance(part, Const) else getattr(part, "name", "") for part in parts]
        switched = bool(tests) and not any(map(self.evaluator.vocabulary.kind, names))
        return merged(
            a._replace(optional=a.optional or why, switched=switched) if a.kind else a for a in atoms
        )

    def _choice(self, choice: Choice) -> Atoms:
        if containers.entries(self.evaluator, choice) is not None:
            return self._container(Map(containers.entries(self.evaluator, choice) or ()).like(choice))
        branches = [self.read(option) for option in choice.options]
        if choice.fallback:
            branches[:-1] = [tuple(a._replace(optional="") for a in branch) for branch in branches[:-1]]
        pairs = list(zip(choice.options, branches, strict=True))
        # A builder that gives None tells its caller not to cache.
        is_whole_key = any(atom.unframed or atom.hashed for branch in branches for atom in branch)
        empty = [
            option
            for option, branch in pairs
            if not any(_separates(atom) for atom in branch)
            and not (is_whole_key and self.evaluator.constant(option, ...) is None)
        ]
        if not empty or self._is_about_tenancy(choice.tests):
            return merged(atom for branch in branches for atom in branch)
        fallback = self.evaluator.constant(empty[0], ...)
        why = "is added only under a condition" if fallback is ... else f"falls back to {fallback!r}"
        return self._optional((atom for branch in branches for atom in branch), why, choice.tests)

    def _is_about_tenancy(self, tests: Sequence[Value]) -> bool:
        return any(_SINGLE_TENANT.search(getattr(v, "name", "")) for test in tests for v in walk(test, 12))

    def _operation(self, operation: Op) -> Atoms:
        operator, (subject, *rest) = operation.operator, operation.operands
        if operator == "Format":
            kind = (texts.literal(self.evaluator, rest[0]) or " ")[-1]
            return tuple(a._replace(form="number") if kind in "dx" else a for a in self.read(subject))
        if operator == "Repr":
            return tuple(atom._replace(framed=True) for atom in self.read(subject))
        if operator in ("Slice", "BitAnd", "Mod"):
            return digests.shortened(self, operation)
        if operator in ("Not", "And", "Eq", "NotEq", "Is", "IsNot", "In", "NotIn", "Gt", "Lt", "GtE", "LtE"):
            return (Atom("condition", operation, "computed", form="number"),)
        return derived(self.read_all(operation.operands))

    def _call(self, call: Call) -> Atoms:
        name = call.name
        if declared := self.declared_scoped(call.func):
            return (*declared, *derived(self.read_all(call.arguments)))
        if name in _SCOPE_BUILDERS and call.keywords:
            scopes = [Named(word, value, "parameter").like(value) for word, value in call.keywords.items()]
            parts = self.read_all([*call.args, *scopes])
            return tuple(a._replace(hashed=True, framed=True, direct=False, optional="") for a in parts)
        if not self._may_build_key(call):
            given = derived(
                self.read_all(
                    value for value in call.arguments if not isinstance(plain(value), (Call, Choice))
                )
            )
            known = tuple(atom._replace(client="", framed=True, optional="") for atom in given)
            return (*known, self.namer.getter(call) or Atom(f"{name}()", call, "computed", direct=False))
        following = self.evaluator.step(call)
        if following is None and "key" in words.words(name) and (frame := self.evaluator.expand(call)):
            following = self.evaluator.result(frame)  # however long it is
        if following is not None:
            atoms = self.read(following)
            if all(atom.direct for atom in atoms) and self.evaluator.callee(call):
                atoms = tuple(self.namer.renamed(atom, name) for atom in atoms)
            ambient = self.namer.getter(call)
            return (ambient,) if ambient and not any(atom.kind for atom in atoms) else atoms
        return self._library_call(call)

    def _may_build_key(self, call: Call) -> bool:
        """False for a project function that is too long to be anything but a loader of data."""
        callee = self.evaluator.callee(call)
        if callee is None or not _BUILDER_WORDS.isdisjoint(words.words(call.name)):
            return True
        is_async = isinstance(self.evaluator.definition(callee), ast.AsyncFunctionDef)
        return self.evaluator.size(callee) <= (_SMALL_HELPER // 2 if is_async else 2 * _SMALL_HELPER)

    def _library_call(self, call: Call) -> Atoms:
        name, receiver = call.name, call.receiver
        if (
            receiver is not None
            and isinstance(self.evaluator.reduce(receiver), External)
            and not self.read(receiver)
        ):
            receiver = None
        subjects = [receiver] if receiver else list(call.args[:1])
        if name in ("bool", "len", "type", "isinstance") and receiver is None:
            return (Atom(f"{name}()", call, "computed", form="number", direct=False),)
        if name in _RANDOM:
            return (Atom(f"{name}()", call, "computed", form="random"),)
        if (hashed := digests.hashed(self, call)) is not None:
            return hashed
        if name in CONVERSIONS and name != "format":
            form = {"int": "number", "UUID": "uuid"}.get(name)
            atoms = self.read_all(subjects)
            return tuple(atom._replace(form=form) if form and atom.direct else atom for atom in atoms)  # type: ignore[arg-type]
        if (part := self._without_arguments(call)) is not None and name not in _COLLECTORS | _SERIALISERS:
            return part
        if ambient := self.namer.getter(call):
            return (ambient,)
        atoms = derived(self.read_all([*([receiver] if receiver else []), *call.arguments]))
        if name in _SERIALISERS:
            return tuple(atom._replace(framed=True) for atom in atoms)
        if name in _FLATTENERS and framing.loses_characters(self.evaluator, call):
            why = f"is flattened by `{name}`, which maps different values to one"
            return tuple(a._replace(ambiguous=why) if a.form == "text" and not a.hashed else a for a in atoms)
        if name in _COLLECTORS or name in _FLATTENERS or name in ("join", "format", "split", "partition"):
            return atoms
        return self._unseen_call(call, atoms)

    def _unseen_call(self, call: Call, atoms: Atoms) -> Atoms:
        """A lookup or check may lie behind it, so what comes out is no longer the client's choice."""
        atoms = tuple(atom._replace(client="", framed=True, optional="") for atom in atoms)
        may_add_scope = not _BUILDER_WORDS.isdisjoint(words.words(call.name)) or self.evaluator.callee(call)
        if may_add_scope:
            return (*atoms, Atom(f"{call.name}()", call, "computed", form="opaque", direct=False))
        if (
            not atoms
            and not self.is_deployment_wide(call.func)
            and call.name not in ("getenv", "time", "now")
        ):
            return (Atom(f"{call.name}()", call, "computed", direct=False),)
        return atoms


def _separates(atom: Atom) -> bool:
    return (atom.exact and atom.kind not in (None, Kind.REQUEST, Kind.ADAPTER)) or atom.form in (
        "random",
        "opaque",
    )

"""The parts of a key, a name or a salt, and what happened to each on the way.

A key's helpers are traced with their arguments, since the order and the branches of its text matter.
"""

import ast
from collections.abc import Iterable, Sequence

from cachelint import words
from cachelint.families.keys import digests, framing, selections
from cachelint.families.keys.branches import Branches
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Class,
    Const,
    Element,
    External,
    Function,
    Global,
    Imported,
    Instance,
    Item,
    Map,
    Module,
    Named,
    Op,
    Param,
    Present,
    Spread,
    Text,
    Value,
    plain,
    written_name,
)
from cachelint.models import is_under
from cachelint.principals.inputs import Input, InputReader, Inputs, default_of, derived, merged
from cachelint.summaries import calls, containers, texts
from cachelint.summaries.access import Access, access_of
from cachelint.summaries.ambient import by_name as ambient_by_name
from cachelint.summaries.library_calls import CONVERSIONS
from cachelint.words import LISTS, PRINCIPALS, Kind

_SCOPE_BUILDERS = frozenset({"scoped_key", "cache_salt", "tenant_namespace"})
_LONGEST_HELPER = 28
_CONDITIONS = frozenset({"Not", "And", "Eq", "NotEq", "Is", "IsNot", "In", "NotIn", "Gt", "Lt", "GtE", "LtE"})


class KeyReader:
    def __init__(self, inputs: InputReader, scoping: Sequence[str] = ()) -> None:
        self.evaluator = inputs.dependencies.evaluator
        self._inputs = inputs
        self._scoping = scoping
        self._known: dict[Value, Inputs] = {}
        self._branches = Branches(self, inputs)

    def read(self, value: Value) -> Inputs:
        if type(value) is Const:
            return ()
        if (parts := self._known.get(value)) is None:
            self._known[value] = ()
            parts = self._known[value] = self._read(value)
        return parts

    def read_all(self, values: Iterable[Value]) -> Inputs:
        found = [parts for value in values if (parts := self.read(value))]
        return found[0] if len(found) == 1 else merged([part for parts in found for part in parts])

    def is_deployment_wide(self, value: Value) -> bool:
        """Whether it comes from settings, the environment or a module's constant."""
        if any(isinstance(s, Named) and s.scope in ("module", "class") for s in self.evaluator.steps(value)):
            return True
        made = self.evaluator.reduce(value)
        written = f"{written_name(value)}.{written_name(made.base if isinstance(made, Item) else made)}"
        return any(
            words.is_settings(name) or name.isupper() or name == "getenv" for name in written.split(".")
        )

    def vouched_for(self, value: Value, names: Sequence[str]) -> Inputs:
        """Tenant and user, where the configuration lists this function, class or object in `names`."""
        for stage in self.evaluator.steps(value) if names else ():
            home = getattr(stage, "path", None) or getattr(stage, "home", "").partition(":")[0]
            module = home.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            dotted = stage.dotted if isinstance(stage, External) else f"{module}.{getattr(stage, 'name', '')}"
            if any(f".{dotted}".endswith(f".{name}") or is_under(dotted, (name,)) for name in names):
                label = dotted.rpartition(".")[2]
                return tuple(
                    Input(label, value, "context", k, form="id", framed=True) for k in PRINCIPALS[:2]
                )
        return ()

    def _read(self, value: Value) -> Inputs:
        if isinstance(value, Named) and value.scope not in ("module", "class"):
            return self._renamed(value, self.read(value.value))
        if isinstance(value, (Named, Global, Imported, External, Module, Class)):
            return self._inputs.read(value)
        if isinstance(value, Present):
            # That a whole key is there says nothing of its parts.
            return tuple(
                p if p.hashed or p.unframed else p._replace(optional="") for p in self.read(value.value)
            )
        if isinstance(value, Param):
            return self._parameter(value)
        if isinstance(value, Instance):
            return self.read(value.holder) if value.holder else derived(self._arguments(value.call))
        if access := access_of(self.evaluator, value):
            return self._access(value, access)
        if isinstance(value, Call):
            return self._call(value)
        if (following := self.evaluator.step(value)) is not None:
            return self.read(following)
        return self._composite(value)

    def _composite(self, value: Value) -> Inputs:
        if isinstance(value, Choice):
            entries = containers.entries(self.evaluator, value)
            return (
                self._branches.choice(value) if entries is None else self._container(Map(entries).like(value))
            )
        if isinstance(value, Spread):
            return self._branches.perhaps(self.read(value.value), value.tests)
        if isinstance(value, Function):
            return derived(self.read_all(filter(None, [value.receiver])))
        if isinstance(value, Text) or (isinstance(value, Op) and value.operator == "Add"):
            run = texts.pieces(self.evaluator, value)
            if run != [value]:
                return framing.joined(self, run)
        if isinstance(value, Op):
            return self._operation(value)
        if isinstance(value, Element):
            return derived(self.read(value.base)) or (Input("item", value, "computed"),)
        if isinstance(value, Item) and (kept := selections.kept_by(self.evaluator, value)) is not None:
            return derived(self.read_all(kept))
        if isinstance(value, Item) and self._picks_a_piece(value):
            return tuple(part._replace(cut=True, direct=False) for part in self.read(value.base))
        if isinstance(value, (Map, Changed)):
            return self._container(value)
        return derived(self.read_all(value.children()))

    def _picks_a_piece(self, item: Item) -> bool:
        """`token.split("-")[1]`, and not the `header.split(" ")[1]` that takes a scheme off."""
        made = self.evaluator.reduce(item.base)
        if not (isinstance(made, Call) and made.name == "split" and made.args):
            return False
        separator = texts.literal(self.evaluator, made.args[0]) or " "
        return " " not in separator and all(part.kind == Kind.CREDENTIAL for part in self.read(made))

    def _as_path(self, value: Value) -> Inputs:
        """The value's own access path, if it has one."""
        found = self._inputs.read(value)
        return found if all(each.direct for each in found) else ()

    def _parameter(self, parameter: Param) -> Inputs:
        holder, found = parameter.frame.holder, self._as_path(parameter)
        if holder is None:
            is_supplied = not found and parameter.provider is not None
            return (self._computed(parameter.name, parameter),) if is_supplied else found
        if not found:
            return self._field_of_data(parameter, Access(holder, parameter.name))
        if default_of(parameter) and words.ends_with(parameter.name, "key-prefix") and not found[0].kind:
            return ()  # a constructor's `prefix="app"`
        form = self._inputs.form(parameter.name, parameter.annotation)
        return tuple(e._replace(form=form, optional=default_of(parameter) if e.client else "") for e in found)

    def _access(self, value: Value, access: Access) -> Inputs:
        if self._is_loaded(access.base):
            return self._field_of_data(value, access)
        following = self._inputs.dependencies.inside(value, access)
        if isinstance(following, Named) and self._is_process_settings(access.base):
            return ()
        is_unset = isinstance(following, Named) and self.evaluator.constant(following, ...) is None
        if following is not None and not isinstance(following, External) and not is_unset:
            parts = self.read(following)
            is_a_principals = self.evaluator.vocabulary.kind(written_name(access.base)) in PRINCIPALS
            is_own_id = parts and is_a_principals and access.name in words.IDENTIFIERS
            return (
                self._field_of_data(value, access) if is_own_id and not any(p.kind for p in parts) else parts
            )
        whole = self.read(access.base)
        is_path = all(part.direct and part.source != "computed" for part in whole)
        path = Attr(access.base, access.name).like(value) if access.default else value
        found = self._as_path(path) if is_path else ()
        if whole and not found:
            is_a_spelling = access.name in ("hex", "bytes", "int", "__name__")
            return whole if is_a_spelling else self._field_of_data(value, access)
        found = tuple(part._replace(value=value) for part in found)
        if (fallback := self.evaluator.constant(access.default)) is not None:
            return tuple(part._replace(optional=f"falls back to {fallback!r}") for part in found)
        return found

    def _is_process_settings(self, value: Value) -> bool:
        """Its `tenant` is the deployment's account with some vendor, and the same for every caller."""
        made = self.evaluator.instance(value) if words.is_settings(written_name(value)) else None
        return made is not None and made.call is not None and made.call.frame.lifetime == "process"

    def _is_loaded(self, value: Value) -> bool:
        """Whether it comes from a function that waits, or is long: a loader of data, and no key helper."""
        made = plain(value)
        while isinstance(made, (Attr, Item, Element)):
            made = plain(made.base)
        function = self.evaluator.callee(made) if isinstance(made, Call) else None
        if function is None or words.mentions(function.name.rpartition(".")[2], "key-helper"):
            return False
        waits = isinstance(self.evaluator.definition(function), ast.AsyncFunctionDef)
        return self.evaluator.size(function) > (_LONGEST_HELPER // 4 if waits else _LONGEST_HELPER)

    def _looked_up(self, call: Call, given: Inputs) -> Inputs:
        """What is looked up for a principal may or may not tell it from the others."""
        via = next((p.kind if p.is_principal else p.via for p in given if p.is_principal or p.via), None)
        ambient = ambient_by_name(self.evaluator, f"{call.name}()", call)
        return self._inputs.identify_all(ambient) or (
            Input(f"{call.name}()", call, "computed", via=via, direct=False),
        )

    def _field_of_data(self, value: Value, access: Access) -> Inputs:
        """`row.tenant_id`, where the row was loaded or worked out."""
        if self.is_deployment_wide(access.base) and not any(
            each.kind for each in self._inputs.read(access.base)
        ):
            return ()
        holder = self._computed(written_name(access.base).rpartition(".")[2] or "value", access.base)
        return (self._inputs.project(holder, access.name, value),)

    def _computed(self, name: str, value: Value, via: Kind | None = None) -> Input:
        found = Input(name, value, "computed", form=self._inputs.form(name))
        return self._inputs.renamed(found, name)._replace(via=via)

    def _renamed(self, named: Named, parts: Inputs) -> Inputs:
        kind = self.evaluator.vocabulary.kind(named.name)
        made = plain(named.value)
        if not parts:
            # A caller's literal still tells its entries from other callers'; a local constant does not.
            passed = named.scope == "parameter" and isinstance(made, Const) and made.value not in (None, "")
            is_constant = isinstance(made, (Const, Choice, Text, Map)) or self.is_deployment_wide(made)
            is_constant |= named.scope == "parameter" and isinstance(made, Call)
            return (self._computed(named.name, named),) if kind and (passed or not is_constant) else ()
        if all(part.direct for part in parts):
            form = self._inputs.form(named.name, named.annotation and named.annotation[0])
            parts = tuple(self._inputs.renamed(part, named.name) for part in parts)
            return tuple(
                p._replace(form=form) if form in ("uuid", "number") and p.form != "random" else p
                for p in parts
            )
        if len(parts) == 1 and parts[0].source == "computed" and parts[0].label.endswith("()"):
            if not (parts[0].hashed or parts[0].kind or parts[0].form in ("random", "opaque", "number")):
                found = self._computed(named.name, named, parts[0].via)
                return (found._replace(form="number") if words.ends_with(named.name, "counter") else found,)
        is_identity = kind not in (None, Kind.REQUEST) and not any(p.kind and p.exact for p in parts)
        is_text = any(
            part.hashed or part.unframed or part.omitted or part.form in ("id", "uuid") for part in parts
        )
        if is_identity or (not kind and words.is_identifier(named.name) and not is_text):
            return (*parts, self._computed(named.name, named))
        return parts

    def _container(self, value: Map | Changed) -> Inputs:
        found = containers.entries(self.evaluator, value)
        if found is None:
            members = containers.items(self.evaluator, value)
            if members is not None:
                return derived(self.read_all(members))
            run = digests.fed(self.evaluator, value)
            return framing.joined(self, run) if run else derived(self.read_all(value.children()))
        parts: list[Input] = []
        for key, held, tests in found:
            name = key and texts.literal(self.evaluator, key)
            inner = self.read(Named(name, held, "local").like(held) if name else held)
            parts += self._branches.perhaps((*inner, *(self.read(key) if key else ())), tests)
        return derived(merged(parts))

    def _operation(self, operation: Op) -> Inputs:
        operator, (subject, *rest) = operation.operator, operation.operands
        if operator == "Format":
            kind = (texts.literal(self.evaluator, rest[0]) or " ")[-1]
            return tuple(p._replace(form="number") if kind in "dx" else p for p in self.read(subject))
        if operator == "Repr":
            return tuple(part._replace(framed=True) for part in self.read(subject))
        if operator in ("Slice", "BitAnd", "Mod"):
            return digests.shortened(self, operation)
        if operator == "And" and (last := self.read(operation.operands[-1])) and all(p.kind for p in last):
            return last  # `user.is_authenticated and user.pk`
        if operator in _CONDITIONS:
            return (Input("condition", operation, "computed", form="number"),)
        return derived(self.read_all(operation.operands))

    def _call(self, call: Call) -> Inputs:
        if vouched := self.vouched_for(call.func, self._scoping):
            return (*vouched, *derived(self.read_all(call.arguments)))
        if call.name in _SCOPE_BUILDERS and call.keywords:
            scopes = [Named(word, value, "parameter").like(value) for word, value in call.keywords.items()]
            parts = self.read_all([*call.args, *scopes])
            return tuple(p._replace(hashed=True, framed=True, direct=False, optional="") for p in parts)
        function = self.evaluator.callee(call)
        if function is None:
            following = self.evaluator.step(call)
            return self._library_call(call) if following is None else self.read(following)
        if self._is_loaded(call):
            return self._looked_up(
                call, self.read_all(a for a in call.arguments if not isinstance(plain(a), Call))
            )
        callers = (self.evaluator.definition(each.function) for each in call.frame.chain() if each.function)
        if self.evaluator.definition(function) in callers:
            return derived(self._arguments(call))  # A helper that calls itself goes through nested data.
        if calls.is_stub(self.evaluator.definition(function)) or not (frame := self.evaluator.expand(call)):
            unseen = Input(f"{call.name}()", call, "computed", form="opaque", direct=False)
            return (*_checked(derived(self._arguments(call))), unseen)
        result = self.evaluator.result(frame)
        parts = self.read(result) if result else ()
        if parts and not any(part.kind for part in parts):
            parts = self._renamed(Named(call.name, call, "local").like(call), parts)
        if not call.arguments and not any(part.kind for part in parts):
            return tuple(each for each in self._as_path(call) if each.kind) or parts
        return parts

    def _arguments(self, call: Call | None) -> Inputs:
        if call is None:
            return ()
        named = [Named(word, value, "local").like(value) for word, value in call.keywords.items()]
        return self.read_all([*call.args, *named, *call.spreads])

    def _library_call(self, call: Call) -> Inputs:
        if (kept := selections.kept_by(self.evaluator, call)) is not None:
            return tuple(part._replace(framed=True, direct=False) for part in self.read_all(kept))
        name = call.name
        receiver = self.read(call.receiver) if call.receiver else ()
        if name in ("bool", "len", "type", "isinstance") and call.receiver is None:
            return (Input(f"{name}()", call, "computed", form="number", direct=False),)
        if name in LISTS["random"]:
            return (Input(f"{name}()", call, "computed", form="random"),)
        if (hashed := digests.hashed(self, call)) is not None:
            return hashed
        if name in CONVERSIONS and not call.keywords:
            form = {"int": "number", "UUID": "uuid"}.get(name)
            parts = receiver or self.read_all(call.args[:1])
            return tuple(p._replace(form=form) if form and not p.hashed else p for p in parts)  # type: ignore[arg-type]
        is_packer = name in LISTS["collector"] or name in LISTS["serialiser"]
        is_path = all(part.direct and part.source != "computed" for part in receiver)
        if not call.arguments and not is_packer and is_path and (path := self._as_path(call)):
            return path
        parts = derived(merged((*receiver, *self._arguments(call))))
        if name in LISTS["flattener"] and framing.loses_characters(self.evaluator, call):
            why = f"is flattened by `{name}`, which maps different values to one"
            return tuple(p._replace(ambiguous=why) if p.form == "text" and not p.hashed else p for p in parts)
        if name in LISTS["collector"] or name in LISTS["flattener"]:
            return parts
        if name in LISTS["serialiser"]:
            return tuple(part._replace(framed=True) for part in parts)
        if self.is_deployment_wide(call.func) and not parts:
            return ()
        if words.mentions(name, "lookup") and call.receiver and not words.mentions(name, "key-prefix"):
            return self._looked_up(call, parts)
        if parts or name in ("time", "now"):
            return _checked(parts)
        return (Input(f"{name}()", call, "computed", direct=False),)


def _checked(parts: Inputs) -> Inputs:
    """Behind a call that cannot be seen, a part may have been checked, framed or given a default."""
    return tuple(part._replace(client="", framed=True, optional="") for part in parts)

"""What a value depends on. A project's function is read through its summary, however deep it lies."""

import ast
import re
from collections.abc import Callable, Iterable, Set

from cachelint import words
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Class,
    Const,
    External,
    Function,
    Global,
    Imported,
    Instance,
    Map,
    Module,
    Named,
    Op,
    Param,
    Passed,
    Present,
    Super,
    Value,
    plain,
    written_name,
)
from cachelint.models import Models
from cachelint.summaries import (
    ambient,
    calls,
    containers,
    frameworks,
    library_calls,
    project_calls,
)
from cachelint.summaries.access import Access, access_of
from cachelint.summaries.dependency import Dependencies, Dependency, aliased, derived, extended, merged
from cachelint.summaries.evaluator import Evaluator
from cachelint.summaries.model_calls import model_output
from cachelint.summaries.questions import RETURNED, Question, Summarise, constants_of

_INERT_KEYWORDS = frozenset({"timeout", "logger", "callbacks", "callback", "extra"})
_TYPE_DRESSING = re.compile(r"(Model|Read|Schema|Dep|DB|s)$|^Http(?=Request)")


class DependencyReader:
    """`held` has the signatures of what a key holds.

    Reading stops there, since whatever follows from the key is the same for all who share it.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        models: Models,
        summaries: Callable[[], Summarise],
        held: Set[int] = frozenset(),
    ) -> None:
        self.evaluator = evaluator
        self.models = models
        self._new_budget = summaries
        self._summaries = summaries()
        self._held = held
        self._known: dict[Value, Dependencies] = {}
        self._open_calls: set[tuple[int, ...]] = set()

    def ask(self, values: Iterable[Value]) -> Dependencies:
        """As `read_all`, with a budget of its own."""
        self._summaries = self._new_budget()
        return self.read_all(values)

    def holding(self, held: Set[int], follows_calls: bool = True) -> "DependencyReader":
        summaries = self._new_budget if follows_calls else lambda: lambda question: None
        return DependencyReader(self.evaluator, self.models, summaries, held)

    def read(self, value: Value) -> Dependencies:
        if type(value) is Const:
            return ()
        if (found := self._known.get(value)) is None:
            self._known[value] = ()
            is_held = self._held and type(value) not in (Named, Present) and value.signature() in self._held
            found = self._known[value] = self._held_value(value) if is_held else self._read(value)
        return found

    def read_all(self, values: Iterable[Value]) -> Dependencies:
        found = [each for value in values if (each := self.read(value))]
        return found[0] if len(found) == 1 else merged([one for each in found for one in each])

    def given_to(self, call: Call) -> Dependencies:
        """Its arguments, and what an enclosing `with tenant_context(tenant):` has switched to."""
        found = list(self.read_all([*call.args, *call.spreads]))
        for word, value in call.keywords.items():
            found += self._named(self.read(value), word) if word not in _INERT_KEYWORDS else ()
        for argument in call.arguments:
            if isinstance(function := plain(argument), Function) and not call.name[:1].isupper():
                found += self.read(Call(function).like(argument))  # a library may call what it is given
            found += self.read_all(self._identity_fields(argument))
        return derived(merged((*found, *self._switched_to(call))))

    def summary(
        self, function: Function, subject: str = RETURNED, frame: Frame | None = None
    ) -> Dependencies | None:
        receiver = calls.receiver_class(self.evaluator, function)
        constants = tuple(constants_of(frame, self.evaluator.definition(function).args)) if frame else ()
        return self._summaries(
            Question(
                function.path,
                function.name,
                subject,
                (receiver.path, receiver.name) if receiver else None,
                constants,
            )
        )

    def project(self, argument: Value, wanted: Dependency) -> Dependencies:
        """A summary's path, started at a caller's argument."""
        fields = list(wanted.path[1:])
        while fields and (member := self._member(argument, fields[0])) is not None:
            argument, fields = member, fields[1:]
        found = self.read(argument)
        for position in range(len(wanted.path) - len(fields), len(wanted.path) + 1):
            for name in sorted(name for at, name in wanted.aliases if at == position):
                found = aliased(found, name)
            if position < len(wanted.path):
                found = self._extended(found, wanted.path[position], argument)
        if not wanted.direct:
            found = derived(found)
        if wanted.tested or wanted.called:
            found = tuple(each._replace(tested=wanted.tested, called=wanted.called) for each in found)
        return found

    def _held_value(self, value: Value) -> Dependencies:
        is_path = not isinstance(value, Call) or not value.arguments or access_of(self.evaluator, value)
        found = tuple(d._replace(covered=True) for d in (self._read(value) if is_path else ()) if d.direct)
        return found or (Dependency("computed", (written_name(value) or "value",), value, covered=True),)

    def _read(self, value: Value) -> Dependencies:
        if isinstance(value, Named):
            if value.scope in ("module", "class", "field"):
                found = ambient.of_variable(self.evaluator, value)
                if found or value.scope != "field":
                    return found
            found = self.read(value.value)
            return found if value.scope == "element" else self._named(found, value.name)
        if isinstance(value, Present):
            return self.read(value.value)
        if isinstance(value, Param):
            return self._parameter(value)
        if isinstance(value, (Global, Imported)):
            return tuple(d._replace(value=value) for d in self.read(self.evaluator.step(value) or value))
        if isinstance(value, External):
            return ambient.of_library(self.evaluator, self.models, value)
        if isinstance(value, (Module, Class)):
            return ()
        if access := access_of(self.evaluator, value):
            return self._access(value, access)
        if isinstance(value, Call):
            return self._call(value)
        return self._composite(value)

    def _composite(self, value: Value) -> Dependencies:
        if isinstance(value, Instance):
            return self.read(value.holder) if value.holder else self._constructed(value)
        if isinstance(value, Super):
            return self.read(value.receiver)
        if isinstance(value, Function):
            return self._captured(value)
        if isinstance(value, Passed):
            return merged((*self.read(value.base), *project_calls.filled_in(self, value)))
        if isinstance(value, Choice):
            return merged((*self.read_all(value.options), *self._deciding(value.tests)))
        if isinstance(value, Map):
            found: list[Dependency] = []
            for key, held, tests in value.entries:
                name = key.value if isinstance(key, Const) and isinstance(key.value, str) else ""
                found += (*self._named(self.read(held), name), *self._deciding(tests))
                found += self.read(key) if key else ()
            return derived(merged(found))
        if isinstance(value, Changed) and getattr(value.change, "name", "") in ("pop", "remove", "discard"):
            return self.read(value.base)
        if isinstance(value, Changed) and isinstance(value.change, Call):
            return derived(merged((*self.read(value.base), *self.given_to(value.change))))
        if isinstance(value, Op) and value.operator == "Eq" and isinstance(column := value.operands[0], Attr):
            if not self.read(column):  # `Note.tenant_id == x` names x as `tenant_id=x` would
                return derived(self._named(self.read(value.operands[1]), column.name))
        if (following := self.evaluator.step(value)) is not None:
            return self.read(following)
        return derived(self.read_all(value.children()))

    def _named(self, found: Dependencies, name: str) -> Dependencies:
        """Only names that could tell something are kept, since there are so many."""
        is_telling = found and (self.evaluator.vocabulary.kind(name) or words.is_identifier(name))
        return aliased(found, name) if is_telling else found

    def _extended(self, found: Dependencies, name: str, value: Value) -> Dependencies:
        if all(each.direct for each in found):
            return extended(found, name, value)
        return self._named(derived(found), name)

    def _parameter(self, parameter: Param) -> Dependencies:
        if (holder := parameter.frame.holder) is not None:
            return self._extended(self.read(holder), parameter.name, parameter)
        if parameter.frame.lifetime == "process" and parameter.frame.call is None:
            return ()  # of a function that sets the process up
        cls, frame = parameter.receiver_class, parameter.frame
        if not (cls or parameter.omitted or frame.call) and (frame.generation or frame.function is None):
            # It is given to an object somewhere else, and is no argument of the traced function.
            return (Dependency("gap", (parameter.name,), parameter, direct=False),)
        found: Dependencies = (
            Dependency("instance" if cls else "parameter", (parameter.name,), parameter, parameter),
        )
        provider = written_name(parameter.provider).rpartition(".")[2] if parameter.provider else ""
        for name in (cls.name if cls else "", *_type_names(parameter.annotation), provider):
            found = self._named(found, _TYPE_DRESSING.sub("", name) if name != provider else name)
        if parameter.provider is None:
            return found
        if words.mentions(provider, "authenticating") and not found[0].aliases:
            found = aliased(found, "user")
        names = (parameter.name, *(name for _, name in found[0].aliases))
        if any(self.evaluator.vocabulary.kind(name) not in (None, "request") for name in names):
            return found
        supplied = self.evaluator.step(parameter)
        return found if supplied is None else self.read(supplied)

    def inside(self, value: Value, access: Access) -> Value | None:
        """What an access stands for. An injected principal's fields stand for themselves."""
        following, holder = self.evaluator.step(value), plain(access.base)
        if isinstance(following, Named) and isinstance(holder, Param) and holder.provider:
            return None if any(each.root is holder for each in self.read(holder)) else following
        return following

    def _access(self, value: Value, access: Access) -> Dependencies:
        following = self.inside(value, access)
        if following is not None and not isinstance(following, (External, Named)):
            return self.read(following)
        if isinstance(following, Named) and not _is_placeholder(following):
            is_own = following.scope == "field" and self.read(access.base)
            return tuple(each for each in self.read(following) if is_own or each.source == "context")
        found = self._extended(self.read(access.base), access.name, value)
        if not found and following is not None:
            return self.read(following)
        if access.client:  # Tornado reads the query through the handler itself
            found = tuple(
                d._replace(path=(*d.path[:-1], "request", access.client, access.name)) for d in found
            )
        return merged((*found, *derived(self.read(access.default)))) if access.default else found

    def _member(self, holder: Value, name: str) -> Value | None:
        """A field of an object or an entry of a mapping, where the code shows what was put there."""
        attribute: Attr = Attr(holder, name).like(holder)
        if attribute.signature() in self._held:
            return attribute
        made = self.evaluator.reduce(holder)
        if isinstance(made, (Map, Changed)):
            return containers.look_up(self.evaluator, made, Const(name).like(holder))
        if not isinstance(made, Instance) or made.call is None:
            return None
        constructor = self.evaluator.objects.method_frame(made, "__init__")
        if constructor and name in constructor.parameters:
            return constructor.parameters[name]
        return attribute if self.evaluator.step(attribute) is not None else None

    def _deciding(self, tests: Iterable[Value]) -> Dependencies:
        found: list[Dependency] = []
        pending = list(tests)
        for test in pending:
            made = plain(test)
            if isinstance(made, Op) and (made.operator in ("Not", "And") or _is_test_for_none(made)):
                pending += made.operands
            elif isinstance(made, Choice) and made.fallback:
                pending += made.options
            elif not (isinstance(made, Op) and made.operator in ("Except", "With")):
                inputs = (each for each in self.read(test) if each.source != "model")
                found += (each._replace(tested=each.tested or each.direct) for each in inputs)
        return derived(found)

    def _captured(self, function: Function) -> Dependencies:
        """A function that is kept is not its output: it holds what it captured, and reads the rest anew."""
        if function.closure is None:
            return derived(self.read(function.receiver)) if function.receiver else ()
        found = self.read(Call(function).like(function))
        return derived(each for each in found if each.source in ("parameter", "instance"))

    def _constructed(self, instance: Instance) -> Dependencies:
        if instance.call is None:
            return ()
        found = (*self.given_to(instance.call), *frameworks.of_serializer(self, instance))
        constructor = self.evaluator.objects.class_member(instance.cls, "__init__", instance)
        if isinstance(constructor, Function):
            receiver = self.evaluator.definition(constructor).args.args[:1]
            found += project_calls.applied(
                self, instance.call, constructor, receiver[0].arg if receiver else "self"
            )
        return derived(merged(found))

    def _call(self, call: Call) -> Dependencies:
        evaluator = self.evaluator
        output = model_output(evaluator, self.models, call)
        if output not in (None, "embedding"):
            generated = Dependency("model", (written_name(call.func),), call, direct=False)
            return merged((generated, *library_calls.result(self, call)))
        functions = evaluator.callees(call) if output is None else []
        if not functions:
            following = evaluator.step(call) if output is None else None
            return library_calls.result(self, call) if following is None else self.read(following)
        bodies = [function for function in functions if not calls.is_stub(evaluator.definition(function))]
        if not bodies:
            return (*library_calls.result(self, call), project_calls.gap(call))
        # A property whose summary names the property itself gives a new, equal call each time.
        asked = (call.signature(), *(each.receiver.signature() for each in bodies if each.receiver))
        if asked in self._open_calls:
            return ()
        self._open_calls.add(asked)
        found = merged(each for function in bodies for each in project_calls.returned(self, call, function))
        self._open_calls.remove(asked)
        if not call.arguments and not any(each.source == "context" for each in found):
            found += ambient.by_name(evaluator, f"{call.name}()", call)
        return merged((*self._named(found, call.name), *self._switched_to(call)))

    def _identity_fields(self, argument: Value) -> list[Value]:
        """Code that is handed a whole object may read the tenant or user that it was made for."""
        made, kind = plain(argument), self.evaluator.vocabulary.kind
        if not isinstance(made, Param) or made.annotation is None or kind(made.name):
            return []
        instance = self.evaluator.instance(argument)
        names = self.evaluator.objects.field_names(instance) if instance else []
        wanted = (name for name in names if kind(name) in ("tenant", "user") and words.is_identifier(name))
        return [Attr(argument, name).like(argument) for name in wanted]

    def _switched_to(self, call: Call) -> Dependencies:
        managers = (
            g.test.operands[0] for g in call.guards if type(g.test) is Op and g.test.operator == "With"
        )
        switches = (m for m in managers if isinstance(m, Call) and words.mentions(m.name, "switch"))
        return derived(self.read_all(argument for switch in switches for argument in switch.arguments))


def _is_test_for_none(test: Op) -> bool:
    other = test.operands[-1]
    return test.operator in ("Is", "IsNot") and isinstance(other, Const) and other.value is None


def _is_placeholder(field: Named) -> bool:
    """A field that starts out as None is set by code elsewhere, so it stands for itself."""
    made = plain(field)
    return isinstance(made, Const) and made.value is None


def _type_names(annotation: ast.expr | None) -> list[str]:
    """Not the `User` of `list[User]`."""
    if isinstance(annotation, ast.BinOp):
        return _type_names(annotation.left) + _type_names(annotation.right)
    if isinstance(annotation, ast.Subscript):
        is_transparent = _type_names(annotation.value) in (["Optional"], ["Annotated"])
        return _type_names(getattr(annotation.slice, "elts", [annotation.slice])[0]) if is_transparent else []
    written = getattr(annotation, "id", None) or getattr(annotation, "attr", None)
    name = annotation.value if isinstance(annotation, ast.Constant) else written
    return [name] if isinstance(name, str) and name.isidentifier() else []

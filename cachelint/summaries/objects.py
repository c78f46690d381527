"""Project classes and their instances: bases, members and fields."""

import ast
import re
from typing import TYPE_CHECKING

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
    Instance,
    Named,
    Param,
    Super,
    Unknown,
    Value,
    either,
    plain,
)
from cachelint.program.inheritance import linearise

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator

_MOST_ANCESTORS = 40
_MOST_GENERATIONS = 6
"""An object may hold another of its own class, and so on without end."""
_BINDING = re.compile(r"(?:classmethod|staticmethod|property|cached_attribute|reify) ")
_PROPERTY = re.compile(r"property$|^cached_attribute$|^reify$")
_ClassKey = tuple[str, str]


class Objects:
    def __init__(self, evaluator: "Evaluator") -> None:
        self._evaluator = evaluator
        self._codebase = evaluator.codebase
        self._bases: dict[_ClassKey, list[Value]] = {}
        self._orders: dict[_ClassKey, list[Class]] = {}
        self._bodies: dict[_ClassKey, Frame] = {}
        self._given: dict[tuple[int, _ClassKey], Instance] = {}

    def bases(self, cls: Class) -> list[Value]:
        key = (cls.path, cls.name)
        if key not in self._bases:
            self._bases[key] = []
            written = self._codebase.index(cls.path).classes[cls.name].bases
            self._bases[key] = [self._evaluator.reduce(self._base(cls, dotted)) for dotted in written]
        return self._bases[key]

    def ancestry(self, cls: Class) -> list[Class]:
        """The class and its project ancestors, in method resolution order."""
        key = (cls.path, cls.name)
        if key not in self._orders:
            self._orders[key] = self._order(cls)
        return self._orders[key]

    def library_bases(self, cls: Class) -> list[str]:
        return [
            b.dotted for known in self.ancestry(cls) for b in self.bases(known) if isinstance(b, External)
        ]

    def body(self, cls: Class) -> Frame:
        """The traced statements of the class body, other than its methods."""
        key = (cls.path, cls.name)
        if key not in self._bodies:
            lines = self._codebase.index(cls.path).definitions[cls.name].lines[1:]
            statements = self._codebase.statements(cls.path, lines)
            statements = [
                inner
                for node in statements
                for inner in (node.body if isinstance(node, ast.ClassDef) else [node])
            ]
            self._bodies[key] = Frame(cls.path, cls.name, "process")
            self._bodies[key] = self._evaluator.trace_statements(cls.path, cls.name, statements)
        return self._bodies[key]

    def given_instance(self, holder: Value, cls: Class) -> Instance:
        """The object behind a parameter or field that is only known to be of `cls`."""
        key = (holder.signature(), (cls.path, cls.name))
        if key not in self._given:
            self._given[key] = Instance(cls, None, holder).like(holder)
        return self._given[key]

    def class_member(
        self, cls: Class, name: str, receiver: Value, after: Class | None = None
    ) -> Value | None:
        """A method, bound to `receiver`, or a class attribute."""
        order = self.ancestry(cls)
        if after is not None:
            keys = [(known.path, known.name) for known in order]
            if (after.path, after.name) not in keys:
                order, keys = self.ancestry(after), [(after.path, after.name)]
            order = order[keys.index((after.path, after.name)) + 1 :]
        for known in order:
            index = self._codebase.index(known.path)
            if f"{known.name}.{name}" in index.classes:
                nested: Class = Class(known.path, f"{known.name}.{name}").like(receiver)
                return nested
            if f"{known.name}.{name}" in index.definitions:
                return self._method(known, name, receiver, cls)
            if name in index.classes[known.name].attributes:
                return self._class_attribute(known, name)
        return None

    def field_names(self, instance: Instance) -> list[str]:
        """The constructor's parameters, or the declared fields of a class that has none of its own."""
        constructor = self.class_member(instance.cls, "__init__", instance)
        if isinstance(constructor, Function):
            signature = self._evaluator.definition(constructor).args
            return [parameter.arg for parameter in (*signature.args[1:], *signature.kwonlyargs)]
        classes = self.ancestry(instance.cls)
        return [
            name
            for known in classes
            for name in self._codebase.index(known.path).classes[known.name].attributes
        ]

    def super_member(self, proxy: Super, name: str) -> Value | None:
        target = self._evaluator.instance(proxy.receiver) or self._evaluator.reduce(proxy.receiver)
        cls = target.cls if isinstance(target, Instance) else target
        return self.class_member(cls, name, proxy.receiver, proxy.after) if isinstance(cls, Class) else None

    def member(self, instance: Instance, name: str, receiver: Value) -> Value | None:
        if name == "__class__":
            return instance.cls
        inherited = self.class_member(instance.cls, name, receiver)
        if isinstance(inherited, (Function, Call)):
            return inherited
        if name not in instance.fields:
            instance.fields[name] = None
            instance.fields[name] = self._field(instance, name, inherited)
        return instance.fields[name] or inherited

    def _base(self, cls: Class, dotted: str) -> Value:
        first, *rest = dotted.split(".")
        imports = self._codebase.index(cls.path).imports
        value: Value = Global(cls.path, first).like(cls)
        if first == cls.name and first in imports:  # class Redis(Redis)
            value = self._evaluator.names.imported(cls.path, imports[first], cls)
        for name in rest:
            value = Attr(value, name).like(cls)
        return value

    def _order(self, cls: Class) -> list[Class]:
        numbers: dict[_ClassKey, int] = {}
        classes: list[Class] = []
        parents: list[tuple[int, ...]] = []
        depth_first: list[Class] = []

        def visit(known: Class) -> None:
            numbers[known.path, known.name] = -1
            depth_first.append(known)
            own = [base for base in self.bases(known) if isinstance(base, Class)]
            for base in own:
                if (base.path, base.name) not in numbers and len(numbers) < _MOST_ANCESTORS:
                    visit(base)
            found = (numbers.get((base.path, base.name), -1) for base in own)
            parents.append(tuple(number for number in found if number >= 0))
            numbers[known.path, known.name] = len(classes)
            classes.append(known)

        visit(cls)
        # Depth first is the true order unless some class is reached by two paths.
        if sum(map(len, parents)) < len(classes) or (order := linearise(tuple(parents))) is None:
            return depth_first
        return [classes[number] for number in order]

    def _method(self, owner: Class, name: str, receiver: Value, accessed: Class) -> Value:
        method: Function = Function(owner.path, f"{owner.name}.{name}").like(receiver)
        method.owner = owner
        # The index lists a method's decorators among its calls, so most methods need not be parsed here.
        calls = self._codebase.index(owner.path).definitions[method.name].calls
        decorators = self._evaluator.decorator_names(method) if _BINDING.search(calls) else []
        on_class = isinstance(self._evaluator.reduce(receiver), Class)
        if "classmethod" in decorators:
            method.receiver = accessed
        elif "staticmethod" not in decorators and not on_class:
            method.receiver = receiver
        if any(_PROPERTY.search(decorator) for decorator in decorators):
            read: Call = Call(method).like(receiver)
            return read
        return method

    def _class_attribute(self, owner: Class, name: str) -> Value | None:
        value = self.body(owner).variables.get(name)
        if value is None:
            return None
        attribute: Named = Named(name, value, "class").like(value)
        attribute.home = f"{owner.path}:{owner.name}"
        if isinstance(value, Named):
            attribute.value, attribute.annotation = value.value, value.annotation
        if any(base.rpartition(".")[2].endswith(("Enum", "Choices")) for base in self.library_bases(owner)):
            member: Instance = Instance(owner, Call(owner, [value]).like(value)).like(value)
            member.fields = {"value": value, "_value_": value, "name": Const(name).like(value)}
            attribute.value = member
        return attribute

    def _field(self, instance: Instance, name: str, declared: Value | None) -> Value | None:
        value = self._set_by(instance, "__init__", name)
        if (
            value is None
            and declared is not None
            and (self.is_record(instance.cls) or _declares_field(declared))
        ):
            value = self._record_field(instance, name, declared)
        if value is None or (isinstance(made := plain(value), Const) and made.value is None):
            later = self._set_elsewhere(instance, name)
            value = later or value
        if value is None:
            return None
        field: Named = Named(name, value, "field").like(value)
        field.home = f"{instance.cls.path}:{instance.cls.name}"
        field.annotation = declared.annotation if isinstance(declared, Named) else None
        return field

    def is_record(self, cls: Class) -> bool:
        """Whether the constructor is generated from the declared fields."""
        if self.class_member(cls, "__init__", cls) is not None:
            return False
        calls = " ".join(self._codebase.index(c.path).definitions[c.name].calls for c in self.ancestry(cls))
        bases = " ".join(self.library_bases(cls))
        return bool(
            re.search(r"dataclass |define |attr\.s |frozen ", calls) or re.search(_RECORD_BASES, bases)
        )

    def _record_field(self, instance: Instance, name: str, declared: Value) -> Value | None:
        if not isinstance(declared, Named) or not (declared.annotation or _declares_field(declared)):
            return None
        annotation, frame = declared.annotation or (None, declared.frame)
        if annotation and "ClassVar" in ast.dump(annotation):
            return None
        default = plain(declared.value)
        factory = default.keywords.get("default_factory") if isinstance(default, Call) else None
        call = instance.call
        if call is not None:
            order = list(dict.fromkeys(self._declared_fields(instance.cls)))
            given = self._evaluator.argument(call, name, order.index(name) if name in order else None)
            if given is not None:
                return given
        if factory is not None:
            home = Frame(frame.path, frame.name, call.frame.lifetime if call else "instance")
            made: Call = Call(factory).at(default.node, home)
            return made
        written = default.node if isinstance(default, Const) and isinstance(default.node, ast.expr) else None
        home = Frame(frame.path, frame.name, "instance")
        home.holder = instance.holder
        parameter: Param = Param(name, annotation, written).at(declared.node, home)
        parameter.omitted = call is not None and not call.spreads and written is not None
        return parameter

    def _declared_fields(self, cls: Class) -> list[str]:
        return [
            name
            for known in reversed(self.ancestry(cls))
            for name, value in self.body(known).variables.items()
            if isinstance(value, Named) and value.annotation
        ]

    def method_frame(self, instance: Instance, method_name: str) -> Frame | None:
        """The run of a method that sets the instance up."""
        if method_name not in instance.method_frames:
            instance.method_frames[method_name] = None
            method = self.class_member(instance.cls, method_name, instance)
            if isinstance(method, Function) and instance.frame.generation < _MOST_GENERATIONS:
                call = instance.call if method_name == "__init__" else None
                lifetime = instance.call.frame.lifetime if instance.call else "instance"
                traced = instance.method_frames[method_name] = self._evaluator.trace(method, call, lifetime)
                traced.holder, traced.generation = instance.holder, instance.frame.generation + 1
        return instance.method_frames[method_name]

    def _set_by(self, instance: Instance, method_name: str, name: str) -> Value | None:
        frame = self.method_frame(instance, method_name)
        return self._assigned_in(frame, name) if frame else None

    def _assigned_in(self, frame: Frame, name: str) -> Value | None:
        receiver = next(iter(frame.parameters), "self")
        value = frame.variables.get(f"{receiver}.{name}")
        if value is not None and (value := _without_self_reference(value, name)) is not None:
            return value
        for event in frame.events:
            if isinstance(event, Call) and event.name == "__init__":
                inner = self._evaluator.expand(event)
                if inner and (value := self._assigned_in(inner, name)):
                    return value
        return None

    def _set_elsewhere(self, instance: Instance, name: str) -> Value | None:
        assignment = re.compile(rf"\bself\.{re.escape(name)}\s*(:[^=\n]+)?=(?!=)")
        for known in self.ancestry(instance.cls):
            for writer in self._codebase.definitions_matching(known.path, assignment, f"{known.name}.")[:3]:
                method_name = writer.rpartition(".")[2]
                value = None if method_name == "__init__" else self._set_by(instance, method_name, name)
                if value is not None and not isinstance(plain(value), (Const, Unknown)):
                    return value
        return None


_FIELD_MAKERS = re.compile(r"[Ff]ield$|[Cc]olumn$|ForeignKey$|[Rr]elationship$")
_RECORD_BASES = r"BaseModel|NamedTuple|TypedDict|msgspec|SQLModel"


def _declares_field(declared: Value) -> bool:
    """Whether a class attribute only announces what each object will have, as a database column does."""
    made = plain(declared)
    return isinstance(made, Unknown) or (isinstance(made, Call) and bool(_FIELD_MAKERS.search(made.name)))


def _without_self_reference(value: Value, name: str) -> Value | None:
    """Drop the branches in which a method left `self.name` as it was."""
    made = plain(value)
    if isinstance(made, Changed):
        return value if _without_self_reference(made.base, name) else None
    if isinstance(value, Choice):
        kept = [inner for option in value.options if (inner := _without_self_reference(option, name))]
        return either(kept, value.tests) if kept else None
    is_unchanged = not isinstance(value, Named) and isinstance(made, Attr) and made.name == name
    return None if is_unchanged else value

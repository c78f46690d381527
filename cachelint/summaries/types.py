"""What kind of object a value is: a project class's instance, or something a library made."""

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Attr,
    Call,
    Changed,
    Choice,
    Class,
    Element,
    External,
    Instance,
    Item,
    Named,
    Op,
    Param,
    Seq,
    Spread,
    Super,
    Value,
)
from cachelint.program.parsing import ParseError
from cachelint.program.parsing.host import host_parse

if TYPE_CHECKING:
    from cachelint.summaries.evaluator import Evaluator

_TRANSPARENT = frozenset({"Optional", "Union", "Annotated", "Final", "ClassVar", "Awaitable"})
_UNINFORMATIVE = ("typing.", "typing_extensions.", "abc.", "builtins.object", "collections.abc.")


class Types:
    def __init__(self, evaluator: "Evaluator") -> None:
        self._evaluator = evaluator
        self._instances: dict[Value, Instance | None] = {}
        self._origins: dict[Value, str] = {}
        self._annotations: dict[ast.expr, list[Value]] = {}

    def instance(self, value: Value) -> Instance | None:
        if value not in self._instances:
            self._instances[value] = None
            self._instances[value] = self._instance(value)
        return self._instances[value]

    def origin(self, value: Value) -> str:
        if value not in self._origins:
            self._origins[value] = ""
            self._origins[value] = self._origin(value)
        return self._origins[value]

    def lineage(self, value: Value) -> list[Call]:
        """The library calls that made the value, latest first: for `Redis(...).pipeline()`, both."""
        calls: list[Call] = []
        seen: set[Value] = set()
        while (made := self._evaluator.reduce(value)) not in seen:
            seen.add(made)
            if isinstance(made, Call):
                calls.append(made)
                value = made.func
            elif isinstance(made, (Attr, Item, Changed, Element)):
                value = made.base
            elif isinstance(made, Choice):
                value = next((option for option in made.options if self.origin(option)), made.options[0])
        return calls

    def declared(self, value: Value) -> list[Value]:
        """The classes, of the project or of a library, that annotations on the way to the value name."""
        found: list[Value] = []
        for stage in self._evaluator.steps(value):
            if isinstance(stage, Named) and stage.annotation:
                found += self.named_by(*stage.annotation)
            elif isinstance(stage, Param) and stage.annotation:
                found += self.named_by(stage.annotation, stage.frame)
            elif isinstance(stage, Call) and (function := self._evaluator.callee(stage)):
                returns = getattr(self._evaluator.definition(function), "returns", None)
                found += (
                    self.named_by(returns, Frame(function.path, function.name, "process")) if returns else ()
                )
        return found

    def named_by(self, annotation: ast.expr, frame: Frame) -> list[Value]:
        if annotation not in self._annotations:
            self._annotations[annotation] = []
            home = Frame(frame.path, frame.name, "process", frame.function)
            written = [self._evaluator.evaluate(node, home) for node in _alternatives(annotation)]
            self._annotations[annotation] = [known for value in written for known in self._classes(value)]
        return self._annotations[annotation]

    def _classes(self, value: Value, depth: int = 0) -> list[Value]:
        """Through aliases such as `Db = Annotated[Session, ...]`."""
        made = self._evaluator.reduce(value)
        if isinstance(made, (Class, External)):
            return [] if isinstance(made, External) and made.dotted.startswith(_UNINFORMATIVE) else [made]
        inner: list[Value] = []
        if isinstance(made, Item):
            is_transparent = self.origin(made.base).rpartition(".")[2] in _TRANSPARENT
            inner = [made.index if is_transparent else made.base]
        elif isinstance(made, (Op, Seq)):
            inner = list(made.children())
        return [known for part in inner if depth < 4 for known in self._classes(part, depth + 1)]

    def _instance(self, value: Value) -> Instance | None:
        made = self._evaluator.reduce(value)
        if isinstance(made, Instance):
            return made
        if isinstance(made, (Class, External, Super)):
            return None
        if isinstance(made, Param) and made.receiver_class:
            return self._evaluator.objects.given_instance(made, made.receiver_class)
        inner = made.options if isinstance(made, Choice) else [made.base] if isinstance(made, Changed) else ()
        for option in inner:
            if found := self.instance(option):
                return found
        cls = next((known for known in self.declared(value) if isinstance(known, Class)), None)
        return self._evaluator.objects.given_instance(made, cls) if cls else None

    def _origin(self, value: Value) -> str:
        made = self._evaluator.reduce(value)
        if isinstance(made, External):
            return made.dotted
        declared = next((known.dotted for known in self.declared(value) if isinstance(known, External)), "")
        if declared and not declared.startswith("builtins."):
            return declared
        return self._origin_of_construction(value, made) or declared

    def _origin_of_construction(self, value: Value, made: Value) -> str:
        if isinstance(made, Attr):
            base = self.origin(made.base)
            return base and f"{base}.{made.name}"
        if isinstance(made, Super):
            return self._library_base(made.after)
        if isinstance(made, Class):
            return self._library_base(made)
        if instance := self.instance(value):
            return self._library_base(instance.cls)
        inner: list[Value] = []
        if isinstance(made, Call):
            inner = [made.func]
            if made.name == "defaultdict" and made.args:
                inner.insert(0, Call(made.args[0]).like(made))
        elif isinstance(made, (Item, Changed, Element)):
            inner = [made.base]
        elif isinstance(made, Choice):
            inner = list(made.options)
        elif isinstance(made, Seq) and len(made.items) == 1 and isinstance(made.items[0], Spread):
            inner = [made.items[0].value]
        elif isinstance(made, Op) and made.operator == "BitOr":
            inner = list(reversed(made.operands))
        found = [origin for part in inner if (origin := self.origin(part))]
        return next((o for o in found if not o.startswith("builtins.")), found[0] if found else "")

    def _library_base(self, cls: Class) -> str:
        bases = self._evaluator.objects.library_bases(cls)
        return next((base for base in bases if not base.startswith(_UNINFORMATIVE)), "")


def _alternatives(annotation: ast.expr) -> Iterator[ast.expr]:
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        try:
            statements = host_parse(annotation.value.strip()).body
        except (SyntaxError, ParseError):
            return
        if statements and isinstance(statements[0], ast.Expr):
            for node in ast.walk(statements[0].value):
                ast.copy_location(node, annotation)
            yield from _alternatives(statements[0].value)
    elif isinstance(annotation, ast.BinOp):
        yield from _alternatives(annotation.left)
        yield from _alternatives(annotation.right)
    elif isinstance(annotation, ast.Subscript):
        name = getattr(annotation.value, "id", None) or getattr(annotation.value, "attr", None)
        members = getattr(annotation.slice, "elts", [annotation.slice])
        if name not in _TRANSPARENT:
            yield annotation.value
        for member in () if name not in _TRANSPARENT else members[:1] if name == "Annotated" else members:
            yield from _alternatives(member)
    elif isinstance(annotation, (ast.Name, ast.Attribute)):
        yield annotation

"""What a traced expression stands for. Values form a graph that `Evaluator` unfolds on demand."""

import ast
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from cachelint.flow.frames import Frame

_serials = itertools.count()


class Guard(NamedTuple):
    """A condition that holds on the way to an event."""

    test: "Value"
    truth: bool


Guards = tuple[Guard, ...]


class Value:
    node: ast.AST
    frame: "Frame"
    guards: Guards = ()
    """For an event: the conditions that lead to it, those of the calling frames included."""
    _signature: int | None = None

    def at(self, node: ast.AST, frame: "Frame") -> Any:
        self.node, self.frame = node, frame
        return self

    def like(self, other: "Value") -> Any:
        self.node, self.frame = other.node, other.frame
        return self

    def children(self) -> Sequence["Value"]:
        return ()

    def signature(self) -> int:
        """Equal for values that are built the same way from the same inputs."""
        if self._signature is None:
            self._signature = self._sign()
        return self._signature

    def _sign(self) -> int:
        return hash((type(self), self._label(), *[child.signature() for child in self.children()]))

    def _label(self) -> object:
        return None


class Unique(Value):
    """Equal to nothing but itself."""

    def _sign(self) -> int:
        return hash((Unique, next(_serials)))


class Unknown(Unique):
    pass


class Const(Value):
    def __init__(self, value: object) -> None:
        self.value = value

    def _label(self) -> object:
        return type(self.value), self.value


class Param(Unique):
    """An input of the traced function, or of the constructor of an object that it was given."""

    receiver_class: "Class | None" = None
    """Set on `self`."""
    omitted = False
    """The caller left it to its default."""
    client = ""
    """For a route's parameter, where in the request it comes from: "path", "query", "header" or "body"."""
    provider: Value | None = None
    """For a route's parameter, the dependency that supplies it."""

    def __init__(
        self, name: str, annotation: ast.expr | None = None, default: ast.expr | None = None
    ) -> None:
        self.name, self.annotation, self.default = name, annotation, default


class Global(Value):
    """A name of the module at `path`, not yet looked up."""

    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path, name

    def _label(self) -> object:
        return self.path, self.name


class Imported(Value):
    """What an import statement inside a function binds, not yet looked up."""

    def __init__(self, dotted: str) -> None:
        self.dotted = dotted

    def _label(self) -> object:
        return self.dotted


class External(Value):
    """Something outside the project, known only by its dotted name. Built-ins start with "builtins."."""

    def __init__(self, dotted: str) -> None:
        self.dotted = dotted

    def _label(self) -> object:
        return self.dotted


class Module(Value):
    def __init__(self, stem: str) -> None:
        self.stem = stem

    def _label(self) -> object:
        return self.stem


class Class(Value):
    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path, name

    def _label(self) -> object:
        return self.path, self.name


class Function(Value):
    """A project function or lambda. `name` is qualified within the file at `path`."""

    receiver: Value | None = None
    """The object or class that it is bound to."""
    owner: Class | None = None
    closure: "Frame | None" = None
    definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | None = None
    """Known at once for nested functions and lambdas; see `Evaluator.definition`."""

    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path, name

    @property
    def qualified(self) -> str:
        return f"{self.path}:{self.name}"

    def _label(self) -> object:
        return self.qualified, id(self.closure), id(self.definition) if self.closure else 0


class Instance(Unique):
    """An object of a project class: made by `call`, or else one that the traced function was given."""

    def __init__(self, cls: Class, call: "Call | None", holder: Value | None = None) -> None:
        self.cls, self.call, self.holder = cls, call, holder
        self.fields: dict[str, Value | None] = {}
        self.method_frames: dict[str, Frame | None] = {}


class Super(Unique):
    def __init__(self, receiver: Value, after: Class) -> None:
        self.receiver, self.after = receiver, after


Scope = Literal["local", "parameter", "element", "closure", "module", "class", "field"]


class Named(Value):
    """A value under the name that the code gave it. For a parameter, `node` is the caller's argument."""

    annotation: "tuple[ast.expr, Frame] | None" = None
    home = ""
    """For module, class and field variables: the qualified name of what holds them."""

    def __init__(self, name: str, value: Value, scope: Scope) -> None:
        self.name, self.value, self.scope = name, value, scope

    def children(self) -> Sequence[Value]:
        return (self.value,)

    def _sign(self) -> int:
        return hash((self.home, self.name)) if self.scope in ("module", "class") else self.value.signature()


class Present(Value):
    """A value that an earlier test has shown to be neither None nor empty."""

    def __init__(self, value: Value) -> None:
        self.value = value

    def children(self) -> Sequence[Value]:
        return (self.value,)

    def _sign(self) -> int:
        return self.value.signature()


class Attr(Value):
    def __init__(self, base: Value, name: str) -> None:
        self.base, self.name = base, name

    def children(self) -> Sequence[Value]:
        return (self.base,)

    def _label(self) -> object:
        return self.name


class Item(Value):
    """`base[index]`; an event."""

    def __init__(self, base: Value, index: Value) -> None:
        self.base, self.index = base, index

    def children(self) -> Sequence[Value]:
        return self.base, self.index


class Element(Value):
    """Some element of `base`, as a loop sees it."""

    def __init__(self, base: Value) -> None:
        self.base = base

    def children(self) -> Sequence[Value]:
        return (self.base,)


class Spread(Value):
    """Any number of values like `value`, among the items of a sequence or the arguments of a call."""

    def __init__(self, value: Value, tests: Sequence[Value] = ()) -> None:
        self.value, self.tests = value, tests

    def children(self) -> Sequence[Value]:
        return self.value, *self.tests


class Call(Value):
    """An event. `spreads` holds the `**mappings`."""

    def __init__(
        self,
        func: Value,
        args: Sequence[Value] = (),
        keywords: dict[str, Value] | None = None,
        spreads: Sequence[Value] = (),
    ) -> None:
        self.func, self.args, self.keywords, self.spreads = func, args, keywords or {}, spreads
        self.receiver: Value | None = func.base if type(func) is Attr else None
        self.name: str = ""
        """The function or method's name, as written."""
        if isinstance(func, (Attr, Global, Named, Param)):
            self.name = func.name
        elif isinstance(func, (Imported, External)):
            self.name = func.dotted.rpartition(".")[2]

    @property
    def arguments(self) -> list[Value]:
        return [*self.args, *self.keywords.values(), *self.spreads]

    def children(self) -> Sequence[Value]:
        return self.func, *self.args, *self.keywords.values(), *self.spreads

    def _label(self) -> object:
        return tuple(self.keywords)


class Op(Value):
    """An operator, named by its `ast` class ("Add", "Not", "Slice", "In"). Comparisons are events."""

    def __init__(self, operator: str, operands: Sequence[Value]) -> None:
        self.operator, self.operands = operator, operands

    def children(self) -> Sequence[Value]:
        return self.operands

    def _label(self) -> object:
        return self.operator


class Text(Value):
    """Pieces written one after another, as by an f-string."""

    def __init__(self, pieces: Sequence[Value]) -> None:
        self.pieces = pieces

    def children(self) -> Sequence[Value]:
        return self.pieces


class Seq(Value):
    """A tuple, list, set or generator."""

    def __init__(self, items: Sequence[Value]) -> None:
        self.items = items

    def children(self) -> Sequence[Value]:
        return self.items


class Entry(NamedTuple):
    """One entry of a mapping. With no key, `value` is another mapping, merged in whole."""

    key: Value | None
    value: Value
    tests: tuple[Value, ...] = ()
    """If any, the entry may be absent."""


class Map(Value):
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries

    def children(self) -> Sequence[Value]:
        return [
            part for key, value, tests in self.entries for part in (key, value, *tests) if part is not None
        ]


class Choice(Value):
    """One of several values; `tests` decide which. With `fallback`, they are the operands of `or`."""

    def __init__(self, options: Sequence[Value], tests: Sequence[Value] = (), fallback: bool = False) -> None:
        self.options, self.tests, self.fallback = options, tests, fallback

    def children(self) -> Sequence[Value]:
        return *self.options, *self.tests


class Assign(Unique):
    """An event: `base[key] = value`, `base.key = value`, or a `global` write. A `del` has no value."""

    def __init__(
        self, how: Literal["item", "attribute", "global"], base: Value, key: Value, value: Value | None
    ) -> None:
        self.how, self.base, self.key, self.value = how, base, key, value

    def children(self) -> Sequence[Value]:
        return (self.key,) if self.value is None else (self.key, self.value)


class Changed(Value):
    """`base` after an item assignment, or after a call of one of its methods."""

    def __init__(self, base: Value, change: Assign | Call) -> None:
        self.base, self.change = base, change

    def children(self) -> Sequence[Value]:
        change = self.change
        return self.base, *(change.arguments if isinstance(change, Call) else change.children())


class Passed(Value):
    """`base` after `call` was given it, and may have filled it in."""

    def __init__(self, base: Value, call: Call) -> None:
        self.base, self.call = base, call

    def children(self) -> Sequence[Value]:
        return (self.base,)

    def _sign(self) -> int:
        return self.base.signature()


class Exit(Unique):
    """An event."""

    def __init__(self, how: Literal["return", "yield", "raise"], value: Value) -> None:
        self.how, self.value = how, value

    def children(self) -> Sequence[Value]:
        return (self.value,)


def plain(value: Value) -> Value:
    """The value without the names and tests around it."""
    while isinstance(value, (Named, Present)):
        value = value.value
    return value


def written_name(value: Value) -> str:
    """The dotted name as the code spells it: `self.client.chat.completions.create`."""
    names: list[str] = []
    while True:
        if isinstance(value, Attr):
            names.append(value.name)
            value = value.base
        elif isinstance(value, (Changed, Present)):
            value = value.children()[0]
        elif isinstance(value, Call):
            value = value.func
        elif isinstance(value, Choice) and len({getattr(o, "name", o) for o in value.options}) == 1:
            value = value.options[0]  # one variable, set on each branch
        else:
            break
    if isinstance(value, (Named, Param, Global)):
        names.append(value.name)
    elif isinstance(value, Imported):
        names.append(value.dotted)
    return ".".join(reversed(names))


def either(options: Sequence[Value], tests: Sequence[Value] = ()) -> Value:
    distinct = list(dict.fromkeys(options))
    if len(distinct) == 1:
        return distinct[0]
    choice: Choice = Choice(distinct, tests).like(distinct[-1])
    return choice


def walk(value: Value, limit: int = 400) -> list[Value]:
    """The value and those it was built from, nearest first, without following calls or globals."""
    found, seen = [value], {value}
    for current in found:
        if len(found) >= limit:
            break
        for child in current.children():
            if child not in seen:
                seen.add(child)
                found.append(child)
    return found

"""One traced run of a function, a class body or module-level statements."""

from collections.abc import Callable
from typing import Literal

from cachelint.flow.values import Call, Exit, Function, Guard, Guards, Value

Lifetime = Literal["process", "instance", "call"]
Variables = dict[str, Value]


class Frame:
    def __init__(
        self,
        path: str,
        name: str,
        lifetime: Lifetime,
        function: Function | None = None,
        call: Call | None = None,
    ) -> None:
        self.path = path
        self.name = name
        self.lifetime = lifetime
        """How long the objects made here live."""
        self.function = function
        self.call = call
        """The call that led here; None where tracing began."""
        self.depth: int = call.frame.depth + 1 if call else 0
        self.generation: int = call.frame.generation if call else 0
        """How many objects were set up, each inside the last, on the way here."""
        self.parameters: Variables = {}
        self._variables: Variables = {}
        self.settle: Callable[[], Variables] | None = None
        """Merges the variables of all the ways out, which few questions need."""
        self.guards: Guards = call.guards if call else ()
        self.events: list[Value] = []
        self.exits: list[Exit] = []
        self.endings: list[Variables] = []
        """The variables at each point where the function returns."""
        self.nested: list[Function] = []
        self.result: Value | None = None
        self.holder: Value | None = None
        """Where this frame stands for the making of an object that was passed in: that object."""

    @property
    def variables(self) -> Variables:
        """As they are at the end. Also holds dotted names, such as `self.x`, that were assigned or tested."""
        if self.settle is not None:
            self._variables, self.settle = self.settle(), None
        return self._variables

    @variables.setter
    def variables(self, variables: Variables) -> None:
        self._variables, self.settle = variables, None

    @property
    def enclosing(self) -> "Frame | None":
        """For an inner function, the run of the function around it."""
        return self.function.closure if self.function else None

    @property
    def qualified(self) -> str:
        return f"{self.path}:{self.name}"

    @property
    def symbol(self) -> str:
        return self.name.partition("#")[0]

    def own_guards(self) -> set[Guard]:
        """The conditions that its events run under, without those that it was called under."""
        return {guard for event in self.events for guard in event.guards[len(self.guards) :]}

    def nesting(self) -> list["Frame"]:
        """This frame and those of the functions that it is written inside, innermost first."""
        frames = [self]
        while (outer := frames[-1].enclosing) is not None:
            frames.append(outer)
        return frames

    def chain(self) -> list["Frame"]:
        """This frame and those that called it, innermost first."""
        frames = [self]
        while (call := frames[-1].call) is not None:
            frames.append(call.frame)
        return frames

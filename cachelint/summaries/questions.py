"""What is asked of a function's summary."""

import ast
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cachelint import words
from cachelint.flow.frames import Frame
from cachelint.flow.values import (
    Call,
    Const,
    Param,
    plain,
)
from cachelint.summaries import arguments
from cachelint.summaries.dependency import Dependencies

RETURNED = "<returned>"
WRAPPED = "<wrapped>"
PRESENT = "<present>"


class Question(NamedTuple):
    """What a summary answers."""

    path: str
    name: str
    subject: str
    """RETURNED; WRAPPED, for what a decorator gives its function; or a parameter that it may change."""
    receiver: tuple[str, str] | None = None
    constants: tuple[tuple[str, object], ...] = ()
    """Arguments that settle which branches run: True, False, None or PRESENT."""


Summarise = Callable[[Question], Dependencies | None]
"""None where the budget is spent, or the call comes back to a function whose summary is in the making."""


def constants_of(frame: Frame, signature: ast.arguments) -> Iterable[tuple[str, object]]:
    for parameter, default in arguments.declared(signature):
        name = parameter.arg
        given = frame.parameters[name].children()[0]
        is_default = isinstance(given, Param) and given.frame is frame
        written = given.default if isinstance(given, Param) and is_default else given
        if isinstance(written, (Const, ast.Constant)) and isinstance(written.value, bool | None):
            yield name, written.value
        elif (
            default
            and isinstance(made := plain(given), Call)
            and made.name not in words.LISTS["may-give-none"]
        ):
            yield name, PRESENT

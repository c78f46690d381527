"""A family of rules' share of the analysis."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cachelint.models import Models
from cachelint.program.triggers import Trigger

if TYPE_CHECKING:
    from cachelint.families.context import Context


@dataclass(frozen=True)
class Family:
    name: str
    trigger: Callable[[Models], Trigger]
    """Chooses the functions, class bodies and modules to trace."""
    extract: Callable[["Context"], Iterable[object]]
    """Gives the `@fact` records of one traced definition. Inner functions get contexts of their own."""
    read_context: Callable[[str, str], Iterable[object]] | None = None
    """Gives the records of one SQL file or migration, from its path and text."""

"""The one judge: given what a key holds and what a value depends on, is it a leak, safe, or unknown?"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from cachelint.families.coverage import Coverage, coverage, is_identifier, is_private, scopes
from cachelint.families.parts import Part
from cachelint.findings import Basis
from cachelint.principals.learning import Principals
from cachelint.words import PERSONAL, Kind


class Leak(NamedTuple):
    inputs: tuple[Part, ...]
    """Bound to a principal, and not in the key."""


class Safe(NamedTuple):
    basis: Basis
    reason: str


class Unknown(NamedTuple):
    reason: str
    remedy: str
    """What would settle it."""
    inputs: tuple[Part, ...] = ()
    """A principal's inputs that the key lacks, where only the harm is in doubt. `--strict` reports these."""


Verdict = Leak | Safe | Unknown
REVIEW = "accept it in the lock"


def judge(key: Sequence[Part], inputs: Sequence[Part], principals: Principals) -> Verdict:
    covered = {part: coverage(part, key, principals) for part in inputs if is_private(part)}
    if missing := tuple(part for part, how in covered.items() if how == Coverage.NO):
        return Leak(missing)
    if doubtful := [part for part, how in covered.items() if how == Coverage.MAYBE]:
        return Unknown(
            f"the value depends on `{doubtful[0].label}`, and nothing shows that the key implies it",
            f"add it to the key, or {REVIEW}",
        )
    held = scopes(key)
    if not held & PERSONAL and (
        unknown := next((part for part in inputs if _may_be_private(part, held)), None)
    ):
        if unknown.source == "gap":
            return Unknown(
                f"`{unknown.label}` could not be followed", f"add the user to the key, or {REVIEW}"
            )
        return Unknown(
            f"the value depends on `{unknown.label}`, which is not in the key and may be a principal's",
            f"add it to the key, name it in `tenant-words` or `user-words`, or {REVIEW}",
        )
    if held:
        return Safe("scoped", "the key holds what the value depends on")
    return Safe("public", "the value depends on nothing but the key and the deployment")


def outcome(verdict: Verdict) -> tuple[Literal["pass", "fail", "unresolved"], str, Basis | None]:
    """The inventory's verdict, reason and basis."""
    if isinstance(verdict, Safe):
        return "pass", verdict.reason, verdict.basis
    if isinstance(verdict, Unknown):
        return "unresolved", f"{verdict.reason}; to settle it, {verdict.remedy}", None
    return "fail", f"the key lacks `{verdict.inputs[0].label}`", None


def _may_be_private(part: Part, held: set[str]) -> bool:
    """Beside a tenant in the key, only what could tell that tenant's users apart is in question."""
    if part.covered or part.tested or part.omitted or part.source in ("deployment", "database"):
        return False
    if part.source == "gap" or (part.kind == Kind.REQUEST and part.exact):
        return True
    return not part.kind and (Kind.TENANT not in held or (is_identifier(part) and part.source == "parameter"))

"""The outcome of a probe, and its stored JSON form. Standard library only."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self, get_args

FORMAT_VERSION = 1

Verdict = Literal["leak", "isolated", "no-cache", "inconclusive"]
Status = Literal["pass", "leak", "warning", "no-cache", "inconclusive", "skipped"]


@dataclass(frozen=True)
class Check:
    id: str
    route: str | None
    status: Status
    summary: str
    remedy: str | None = None
    evidence: dict[str, Any] = field(default_factory=dict)
    latency_ms: dict[str, list[float]] = field(default_factory=dict)
    """Each arm's times, in the order measured."""


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    summary: str
    url: str
    model: str | None
    principals: Literal["keys", "salts"]
    started: str
    cachelint_version: str
    checks: list[Check]
    errors: list[str]
    notes: list[str]
    spent: dict[str, float]
    template: str | None = None
    """The method and path of the route, if a template described it."""

    @property
    def main_check(self) -> str:
        """The id of the comparison that `controls` belongs to."""
        return "response-cache" if self.template else "prefix-isolation"

    def to_json(self) -> str:
        return json.dumps({"version": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read a stored result, ignoring fields added since. Raises ValueError on anything else."""
        try:
            stored = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"not a probe result: invalid JSON ({error})") from None
        version = _read(stored, {"version": int})["version"]
        if version != FORMAT_VERSION:
            raise ValueError(f"probe result of version {version}; this cachelint reads {FORMAT_VERSION}")
        values = _read({"template": None} | stored, _RESULT_FIELDS)
        values["checks"] = [Check(**_read(check, _CHECK_FIELDS)) for check in values["checks"]]
        return cls(**values)


_CHECK_FIELDS = {
    "id": str,
    "route": str | None,
    "status": Status,
    "summary": str,
    "remedy": str | None,
    "evidence": dict,
    "latency_ms": dict[str, list[float]],
}
_RESULT_FIELDS = {
    "verdict": Verdict,
    "summary": str,
    "url": str,
    "model": str | None,
    "principals": Literal["keys", "salts"],
    "started": str,
    "cachelint_version": str,
    "checks": list,
    "errors": list[str],
    "notes": list[str],
    "spent": dict[str, float],
    "template": str | None,
}


def _read(stored: object, fields: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(stored, dict):
        raise ValueError("not a probe result: expected a JSON object")
    for name, kind in fields.items():
        if name not in stored or not _fits(stored[name], kind):
            raise ValueError(f'not a probe result: "{name}" is missing or has a wrong value')
    return {name: stored[name] for name in fields}


def _fits(value: object, kind: Any) -> bool:
    origin = getattr(kind, "__origin__", None)
    if origin is Literal:
        return value in get_args(kind)
    if origin is list:
        return isinstance(value, list) and all(_fits(item, get_args(kind)[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_fits(item, get_args(kind)[1]) for item in value.values())
    if kind is float:
        return isinstance(value, int | float) and 0 <= value < math.inf
    return isinstance(value, kind)

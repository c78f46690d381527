"""The forms of the web frameworks' tables in `rules/models`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from cachelint.families.context import Context
from cachelint.flow.values import Call, Value
from cachelint.models import Models, is_under, section


@section("view-cache")
@dataclass(frozen=True)
class ViewCacheModel:
    """A decorator that stores a view's whole response."""

    name: str
    imports: tuple[str, ...]
    calls: tuple[str, ...]
    keyed_by: tuple[Literal["host", "path", "query", "arguments"], ...] = ("path",)
    switch: str = ""
    """The keyword that turns caching on, where the decorator has other uses."""
    key_builders: tuple[str, ...] = ()
    """Keywords for a function that replaces the key."""
    keeps_url: bool = False
    """Such a function adds to the default key."""
    key_attribute: str = ""
    """An attribute of the decorated view that can be set to such a function."""
    positions: Mapping[str, int] = field(default_factory=dict)
    """Of the keywords that may be given by position."""
    get_only: bool = False
    """It passes requests of other methods straight through."""
    query_switch: str = ""
    bypass: str = ""
    """The keyword for a function that exempts a request."""
    configured_by: tuple[str, ...] = ()
    """Calls whose `key_builder=` applies to every view."""
    obeys_headers: bool = False
    """It honours `Vary` and `private`, and varies on `Authorization` unless the response is `public`."""
    sends_max_age: bool = False
    status_header: str = ""
    status_switch: str = ""
    """The keyword without which the status header is not sent."""
    status_setting: str = ""
    """The keyword of a `configured_by` call that renames it."""


@section("view-base")
@dataclass(frozen=True)
class ViewBaseModel:
    """Base classes of views that put nothing of the caller's in a response, except through their hooks."""

    imports: tuple[str, ...]


@section("cache-middleware")
@dataclass(frozen=True)
class CacheMiddlewareModel:
    name: str
    imports: tuple[str, ...]
    calls: tuple[str, ...]
    stores: bool = True
    is_client: bool = False
    """It stands in an HTTP client, so its header reaches callers only if the code forwards it."""
    standard_switch: str = ""
    """The keyword that, when false, makes it ignore every header."""
    status_header: str = ""


@section("header-setter")
@dataclass(frozen=True)
class HeaderSetterModel:
    """A function or decorator that sets one response header."""

    imports: tuple[str, ...]
    calls: tuple[str, ...]
    header: str
    value: str = ""
    """With none, the value is made of the call's keywords and strings."""


@section("status-header")
@dataclass(frozen=True)
class StatusHeaderModel:
    names: tuple[str, ...]


@section("metrics-exporter")
@dataclass(frozen=True)
class MetricsExporterModel:
    imports: tuple[str, ...]
    calls: tuple[str, ...]
    serves: Literal["at-once", "when-mounted", "when-returned"]
    guards: tuple[str, ...] = ()
    """Keywords that can put a check in front of it."""


@section("rate-limiter")
@dataclass(frozen=True)
class RateLimiterModel:
    """A constructor that limits every route of an application."""

    imports: tuple[str, ...]
    calls: tuple[str, ...]
    limits: tuple[str, ...] = ()
    """Keywords, without one of which it limits nothing."""
    needs: tuple[str, ...] = ()
    """Middleware, without one of which it limits nothing."""


def library_calls(models: Models) -> frozenset[str]:
    """Every name that these tables describe."""

    def collect() -> frozenset[str]:
        tables: tuple[Any, ...] = (
            *models.of(ViewCacheModel),
            *models.of(CacheMiddlewareModel),
            *models.of(HeaderSetterModel),
            *models.of(MetricsExporterModel),
            *models.of(RateLimiterModel),
        )
        settings = (name for model in models.of(ViewCacheModel) for name in model.configured_by)
        return frozenset([*settings, *(name for table in tables for name in table.calls)])

    return models.derived(library_calls, collect)


def is_modelled(context: Context, value: Value) -> bool:
    """A quick test, by name alone, of whether any table may describe the value or what it calls."""
    return true_name(context, value.func if isinstance(value, Call) else value) in library_calls(
        context.models
    )


def is_from(context: Context, value: Value, calls: tuple[str, ...], imports: tuple[str, ...]) -> bool:
    """Whether the value is one of a library's `calls`, or a call of one."""
    func = value.func if isinstance(value, Call) else value
    if true_name(context, func) not in calls:
        return False
    return is_under(context.evaluator.origin(func), imports)


def true_name(context: Context, func: Value) -> str:
    """The last name as written, or as imported where that is an alias."""
    name: str = getattr(func, "name", "") or getattr(func, "dotted", "")
    if path := getattr(func, "path", ""):
        name = context.evaluator.codebase.index(path).imports.get(name, name)
    return name.rpartition(".")[2]

"""Library knowledge: the tables in `rules/models/*.toml`, and the user's own in the same form."""

import dataclasses
import difflib
import functools
import tomllib
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import cachelint.catalog

T = TypeVar("T")

_SECTIONS: dict[str, type] = {}
_FOLDER = Path(cachelint.catalog.__file__).with_name("models")
_WORDS = "words.toml"


def section(name: str) -> typing.Callable[[type[T]], type[T]]:
    """Declare a frozen dataclass as the form of the `[[name]]` tables."""

    def register(form: type[T]) -> type[T]:
        _SECTIONS[name] = form
        return form

    return register


class Models:
    def __init__(self, custom: Mapping[str, Any] | None = None) -> None:
        # The user's come first, so that they win where both describe a library.
        self._documents = [custom or {}, *_built_in()]
        self._loaded: dict[type, tuple[Any, ...]] = {}
        self._derived: dict[object, object] = {}

    def __reduce__(self) -> tuple[type["Models"], tuple[Any, ...]]:
        return Models, (self._documents[0],)

    def of(self, form: type[T]) -> tuple[T, ...]:
        if form not in self._loaded:
            name = next(name for name, known in _SECTIONS.items() if known is form)
            tables = (table for document in self._documents for table in document.get(name, ()))
            self._loaded[form] = tuple(_build(form, table, name) for table in tables)
        return self._loaded[form]

    def derived(self, key: object, compute: typing.Callable[[], T]) -> T:
        """A table worked out from the models, made once."""
        if key not in self._derived:
            self._derived[key] = compute()
        return typing.cast(T, self._derived[key])

    @functools.cached_property
    def libraries(self) -> frozenset[str]:
        """Top-level import names that the built-in models describe."""
        return frozenset(
            dotted.partition(".")[0]
            for document in self._documents[1:]
            for tables in document.values()
            for table in tables
            for dotted in table.get("imports", ())
        )


def is_under(dotted: str, prefixes: Iterable[str]) -> bool:
    """Whether `dotted` is one of `prefixes`, or is reached from one by attributes."""
    prefixes = tuple(prefixes)
    return dotted.startswith(prefixes) and any(f"{dotted}.".startswith(f"{each}.") for each in prefixes)


def forms() -> Mapping[str, type]:
    """The dataclass of each kind of model."""
    return _SECTIONS


def validate(raw: Mapping[str, Any]) -> None:
    """Raise ValueError, naming the cause, unless `raw` is a well-formed set of models."""
    for name, tables in raw.items():
        if name not in forms():
            raise ValueError(f"unknown kind of model {name!r}{_hint(name, _SECTIONS)}")
        if not isinstance(tables, list):
            raise ValueError(f"models.{name} must be an array of tables, written [[models.{name}]]")
        for table in tables:
            _build(_SECTIONS[name], table, f"models.{name}")


def word_lists() -> dict[str, frozenset[str]]:
    (lists,) = tomllib.loads((_FOLDER / _WORDS).read_text("utf-8"))["words"]
    return {name: frozenset(words) for name, words in lists.items()}


@functools.cache
def _built_in() -> tuple[dict[str, Any], ...]:
    paths = sorted(path for path in _FOLDER.glob("*.toml") if path.name != _WORDS)
    return tuple(tomllib.loads(path.read_text("utf-8")) for path in paths)


def _hint(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), 1)
    return f"; did you mean {close[0]!r}?" if close else f"; the choices are {', '.join(sorted(known))}"


def _build(form: Any, raw: Any, where: str) -> Any:
    origin, arguments = typing.get_origin(form), typing.get_args(form)
    if dataclasses.is_dataclass(form):
        return _build_record(form, _expect(raw, dict, "a table", where), where)
    if origin is tuple:
        return tuple(_build(arguments[0], item, where) for item in _expect(raw, list, "an array", where))
    if origin in (dict, Mapping):
        table = _expect(raw, dict, "a table", where)
        return {key: _build(arguments[1], item, f"{where}.{key}") for key, item in table.items()}
    if origin is Literal:
        if raw not in arguments:
            raise ValueError(f"{where} must be one of {', '.join(map(repr, arguments))}, not {raw!r}")
        return raw
    if arguments:  # `X | None`: TOML has no null, so a value that is present is an X.
        return _build(arguments[0], raw, where)
    return _expect(raw, form, {str: "a string", int: "an integer", bool: "true or false"}[form], where)


def _build_record(form: Any, table: dict[str, Any], where: str) -> Any:
    fields = {field.name.replace("_", "-"): field for field in dataclasses.fields(form)}
    for key in table:
        if key not in fields:
            raise ValueError(f"unknown key {key!r} in {where}{_hint(key, fields)}")
    for key, field in fields.items():
        if key not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{where} needs {key!r}")
    return form(
        **{fields[key].name: _build(fields[key].type, item, f"{where}.{key}") for key, item in table.items()}
    )


def _expect(raw: Any, kind: type, description: str, where: str) -> Any:
    if type(raw) is not kind:
        raise ValueError(f"{where} must be {description}, not {raw!r}")
    return raw

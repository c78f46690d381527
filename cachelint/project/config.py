"""Settings from `cachelint.toml`, or from `[tool.cachelint]` in `pyproject.toml`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from cachelint.project.documents import decode, read_bytes, read_document
from cachelint.project.errors import ProjectError, suggestion

OWN_FILE = "cachelint.toml"
PYPROJECT = "pyproject.toml"
SCOPES = ("tenant", "user", "session")

ModelCheck = Callable[[Mapping[str, Any]], None]
"""Raises ValueError for a bad model. The families declare the forms, so it is handed in from above."""


@dataclass(frozen=True)
class Config:
    strict: bool = False
    tenancy: Literal["auto", "single", "multi"] = "auto"
    required_scopes: tuple[str, ...] = ()
    key_builder: str | None = None
    """The function that fixes wrap keys in."""
    key_style: Literal["hmac", "plain"] = "hmac"
    tenant_words: tuple[str, ...] = ()
    user_words: tuple[str, ...] = ()
    session_words: tuple[str, ...] = ()
    credential_words: tuple[str, ...] = ()
    scoped_clients: tuple[str, ...] = ()
    """Functions, classes or objects that add the tenant themselves."""
    key_builders: tuple[str, ...] = ()
    """Functions that return scoped keys."""
    models: Mapping[str, Any] = field(default_factory=dict)
    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    per_file_ignores: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()
    respect_gitignore: bool = True
    baseline: str | None = None
    """Relative to the project root."""


def config_file(folder: Path) -> Path | None:
    """The file in `folder` that configures cachelint, if there is one."""
    if _exists(folder / OWN_FILE):
        return folder / OWN_FILE
    pyproject = folder / PYPROJECT
    try:
        text = decode(read_bytes(pyproject), "replace")
    except OSError:
        return None
    if "cachelint" not in text:
        return None
    try:
        tool = _parse(pyproject).get("tool")
    except ProjectError:
        # Broken settings must fail the run, but another tool's broken file is none of our business.
        return pyproject if "tool.cachelint" in text.translate(str.maketrans("", "", " \t\"'")) else None
    return pyproject if isinstance(tool, dict) and "cachelint" in tool else None


def load_config(folder: Path, check_models: ModelCheck | None = None) -> Config:
    path = config_file(folder)
    if path is None:
        return Config()
    table = _parse(path)
    # A table pasted from pyproject.toml into cachelint.toml keeps working.
    if path.name == PYPROJECT or (list(table) == ["tool"] and _has_only(table["tool"], "cachelint")):
        table = table["tool"]["cachelint"]
    try:
        return parse_config(table, check_models)
    except ValueError as error:
        raise ProjectError(f"{path}: {error}") from None


def parse_config(table: object, check_models: ModelCheck | None = None) -> Config:
    """Raises ValueError naming the key at fault."""
    if not isinstance(table, dict):
        raise ValueError("tool.cachelint must be a table")
    values = {}
    for key, value in table.items():
        if key not in _READERS:
            raise ValueError(f"unknown key {key!r}{suggestion(key, list(_READERS))}")
        try:
            values[key.replace("-", "_")] = _READERS[key](value)
            if key == "models" and value and check_models:
                check_models(value)
        except (ValueError, ProjectError) as error:
            raise ValueError(f"{key}: {error}") from None
    return Config(**values)


def _exists(path: Path) -> bool:
    try:
        path.lstat()
    except OSError:
        return False
    return True


def _has_only(table: object, key: str) -> bool:
    return isinstance(table, dict) and list(table) == [key]


def _parse(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_document(path))
    except ValueError as error:
        raise ProjectError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise ProjectError(f"{path}: nested too deeply") from None


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, not {value!r}")
    return value


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError(f"expected a non-empty string, not {value!r}")
    return value.strip()


def _dotted_name(value: object) -> str:
    name = _text(value).replace(":", ".")
    if not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f"expected a dotted name such as 'app.keys.scoped_key', not {value!r}")
    return name


def _selector(value: object) -> str:
    from cachelint.project.selection import matching_codes

    matching_codes(_text(value))
    return _text(value)


def _one_of(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        choice = _text(value).lower()
        if choice not in choices:
            raise ValueError(f"expected one of {', '.join(map(repr, choices))}, not {value!r}")
        return choice

    return read


def _list_of(read_item: Callable[[object], str]) -> Callable[[object], tuple[str, ...]]:
    def read(value: object) -> tuple[str, ...]:
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list):
            raise ValueError(f"expected a list of strings, not {value!r}")
        return tuple(read_item(item) for item in items)

    return read


def _per_file_ignores(value: object) -> Mapping[str, tuple[str, ...]]:
    if not isinstance(value, dict):
        raise ValueError(f'expected a table such as {{"scripts/" = ["CL101"]}}, not {value!r}')
    for pattern, selectors in value.items():
        if isinstance(selectors, dict):
            raise ValueError(f"a pattern with a dot needs quotes, as the one that starts {pattern!r} does")
    return {_text(pattern): _list_of(_selector)(selectors) for pattern, selectors in value.items()}


def _models(value: object) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a table, not {value!r}")
    return value


_READERS: dict[str, Callable[[object], Any]] = {
    "strict": _flag,
    "tenancy": _one_of("auto", "single", "multi"),
    "required-scopes": _list_of(_one_of(*SCOPES)),
    "key-builder": _dotted_name,
    "key-style": _one_of("hmac", "plain"),
    "tenant-words": _list_of(_text),
    "user-words": _list_of(_text),
    "session-words": _list_of(_text),
    "credential-words": _list_of(_text),
    "scoped-clients": _list_of(_dotted_name),
    "key-builders": _list_of(_dotted_name),
    "models": _models,
    "select": _list_of(_selector),
    "extend-select": _list_of(_selector),
    "ignore": _list_of(_selector),
    "per-file-ignores": _per_file_ignores,
    "exclude": _list_of(_text),
    "respect-gitignore": _flag,
    "baseline": _text,
}

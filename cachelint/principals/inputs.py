"""What a dependency stands for: whose identity it is, and who supplies it."""

import ast
from collections.abc import Iterable
from typing import Literal, NamedTuple

from cachelint import words
from cachelint.flow.values import Param, Value
from cachelint.summaries.dependencies import DependencyReader
from cachelint.summaries.dependency import RESULT, Dependency
from cachelint.words import LISTS, PRINCIPALS, Kind

Source = Literal["parameter", "instance", "context", "deployment", "database", "computed", "gap"]
Form = Literal["id", "number", "uuid", "text", "other", "random", "opaque"]


class Input(NamedTuple):
    """A part of a key, or something that a value depends on."""

    label: str
    """Its access path, as a person would write it: `request.user.tenant_id`."""
    value: Value
    source: Source
    kind: Kind | None = None
    axes: frozenset[str] = frozenset()
    """All that the code calls this principal: `tenant_id=org.id` is both a tenant and an organisation."""
    exact: bool = True
    """False for a mere attribute of a principal, such as `user.locale`."""
    via: Kind | None = None
    """The kind of the object it was read from: USER for `user.tenant_id`."""
    root: Value | None = None
    """The parameter it was read from."""
    form: Form = "other"
    client: str = ""
    """Where in the request the client supplies it: "path", "query", "header" or "body"."""
    optional: str = ""
    """Why it may be absent."""
    omitted: bool = False
    """The caller did not pass it."""

    # For an input of a value; see `Dependency`.
    direct: bool = True
    tested: bool = False
    called: bool = False
    covered: bool = False

    # For a part of a key.
    switched: bool = False
    """It may be absent even when the caller has one."""
    waived: bool = False
    """It is left out for callers who hold some right, and may all be shown the same."""
    hashed: bool = False
    framed: bool = False
    """Hashed, quoted or serialised, so that it cannot run into its neighbours."""
    unframed: bool = False
    """Joined to its neighbours by no more than a separator."""
    weak: str = ""
    """The weak hash that it goes through."""
    cut: bool = False
    """Only a slice of it is used."""
    ambiguous: str = ""
    """Why two different values of it can give one key."""

    @property
    def is_principal(self) -> bool:
        return self.exact and self.kind in PRINCIPALS


Inputs = tuple[Input, ...]
_CLIENT_PARTS = {name: part for part in ("header", "query", "body", "path") for name in LISTS[f"{part}-part"]}
_SELF_NAMES = frozenset(
    {"value", "hex", "int", "key", "session_key", "schema", "_get_current_object", "secret", "password"}
)
_DISPLAY_NAMES = frozenset({("name",), *((first, "name") for first in ("display", "full", "first", "last"))})
_WAYS_TO_NAME = _DISPLAY_NAMES | {
    *((word,) for word in words.IDENTIFIERS | words.FREE_NAMES - {"title", "label", "path"}),
    *((first, "id") for first in ("public", "external", "unique")),
    ("schema", "name"),
    ("email", "address"),
    ("subject",),
}
_SYMBOLS: dict[str, tuple[Source, Kind | None, Kind | None]] = {
    "model": ("computed", Kind.MODEL, None),
    "check": ("computed", Kind.USER, Kind.RIGHTS),
    "handler": ("computed", Kind.USER, None),
    "database": ("database", None, None),
    "gap": ("gap", None, None),
}


class InputReader:
    def __init__(self, dependencies: DependencyReader) -> None:
        self.dependencies = dependencies
        self._evaluator = dependencies.evaluator
        self._meaning = self._evaluator.vocabulary.meaning
        self._known: dict[Dependency, Input] = {}

    def read(self, value: Value) -> Inputs:
        return self.read_all([value])

    def read_all(self, values: Iterable[Value]) -> Inputs:
        return self.identify_all(self.dependencies.ask(values))

    def identify_all(self, found: Iterable[Dependency]) -> Inputs:
        return tuple(map(self.identify, found))

    def identify(self, dependency: Dependency) -> Input:
        if dependency not in self._known:
            self._known[dependency] = self._identify(dependency)
        return self._known[dependency]

    def _identify(self, dependency: Dependency) -> Input:
        label, value = dependency.path[0], dependency.value
        if dependency.source in _SYMBOLS:
            source, kind, via = _SYMBOLS[dependency.source]
            return Input(label, value, source, kind, exact=kind != Kind.USER, via=via, direct=False)
        aliases = sorted(dependency.aliases)
        found = self._root(dependency)
        for position, name in enumerate(dependency.path, 1):
            found = found if position == 1 else self.project(found, name, value)
            for alias in (alias for at, alias in aliases if at == position):
                # `username=server.login` passes a setting of some object on, and names no caller.
                if position == 1 or found.kind or not words.is_free_text(alias):
                    found = self.renamed(found, alias)
        if (
            found.kind == Kind.CREDENTIAL
            and isinstance(value, Param)
            and self.form("", value.annotation) == "number"
        ):
            found = found._replace(kind=None, form="number")  # a fencing token or a count
        is_decoded = found.client == "header" and not dependency.direct  # as the claims of a token are
        results = sorted((name for at, name in aliases if at == RESULT), key=words.is_identifier)[::-1]
        kinds = (*PRINCIPALS, Kind.CREDENTIAL) if found.kind == Kind.REQUEST else PRINCIPALS
        name = next((each for each in results if self._evaluator.vocabulary.kind(each) in kinds), "")
        if name and found.kind == Kind.REQUEST:
            found = found._replace(source="context", kind=None)
        if name and not found.kind and (found.source == "context" or is_decoded):
            found = self.renamed(found._replace(source="context", client=""), name)._replace(label=name)
        elif (
            words.is_identifier(name)
            and not found.kind
            and found.source == "parameter"
            and found.label == label
        ):
            found = self.renamed(found, name)._replace(exact=False)  # `user_id = owner_of(address)`
        return found._replace(**{mark: getattr(dependency, mark) for mark in Dependency._fields[5:]})

    def _root(self, dependency: Dependency) -> Input:
        name, parameter = dependency.path[0], dependency.root
        source: Source = dependency.source  # type: ignore[assignment]
        found = Input(name, dependency.value, source, root=parameter, form=self.form(name))
        if isinstance(parameter, Param):
            found = found._replace(
                form=self.form(name, parameter.annotation),
                client=parameter.client or self._handed_on(parameter),
                optional=default_of(parameter),
                omitted=parameter.omitted,
            )
            if name in LISTS["tenant-if-alone"] and getattr(parameter.annotation, "id", "") == "str":
                return found._replace(form="text")  # a company that is asked about, and not the caller's
        return self.renamed(found, name)

    def _handed_on(self, parameter: Param) -> str:
        """A dependency that merely returns a header is no authentication."""
        supplied = parameter.provider and self._evaluator.step(parameter)
        found = self.dependencies.read(supplied) if supplied else ()
        inputs = self.identify_all(each for each in found if each.root is not parameter)
        return next((each.client for each in inputs if each.direct and each.client), "")

    def form(self, name: str, annotation: ast.expr | None = None) -> Form:
        nodes = ast.walk(annotation) if annotation else ()
        written = {node.id if isinstance(node, ast.Name) else getattr(node, "attr", "") for node in nodes}
        if "UUID" in written or "UUID4" in written or words.words(name)[-1:] in (("uuid",), ("guid",)):
            return "uuid"
        if "int" in written and "str" not in written:
            return "number"
        if words.is_identifier(name):
            return "id"
        is_plain_text = "str" in written and self._meaning(name) is None and "Literal" not in written
        return "text" if words.is_free_text(name) or is_plain_text else "other"

    def renamed(self, found: Input, name: str) -> Input:
        """Under another name, which tells what it is if nothing did before."""
        meaning = self._meaning(name)
        if found.source in ("deployment", "gap") or (
            meaning and meaning.kind == Kind.CREDENTIAL and found.form == "number"
        ):
            return found
        if found.form == "other" and not found.kind and words.is_identifier(name):
            found = found._replace(form=self.form(name))
        if meaning is None:
            return found
        if found.kind and found.exact and found.kind != Kind.REQUEST:
            return found._replace(axes=found.axes | {meaning.axis}) if meaning.kind == found.kind else found
        if meaning.kind == Kind.REQUEST and (found.client or found.kind):
            return found
        via = found.kind if found.kind in PRINCIPALS else found.via
        return found._replace(kind=meaning.kind, axes=frozenset({meaning.axis}), exact=True, via=via)

    def project(self, holder: Input, name: str, value: Value) -> Input:
        """`holder.name`, or `holder["name"]`."""
        label = f"{holder.label}.{name}" if name.isidentifier() else f"{holder.label}[{name!r}]"
        inner = holder._replace(
            label=label,
            value=value,
            kind=None,
            axes=frozenset(),
            exact=True,
            form=self.form(name),
            optional="",
        )
        is_own_settings = words.is_settings(name) and not holder.kind and holder.source == "instance"
        if holder.source == "deployment" and holder.root is not None and words.is_identifier(name):
            return inner._replace(source="gap")  # An object's own settings may be one tenant's.
        if holder.source in ("deployment", "gap") or is_own_settings:
            return inner._replace(source="deployment")
        if holder.kind == Kind.REQUEST:
            return self._part_of_request(inner, name)
        if name == "kwargs" and holder.label == "self" and self._is_view(holder.root):
            return inner._replace(client="path")
        if (name in LISTS["host-part"] and holder.client) or label.endswith("connection.schema_name"):
            return self.renamed(inner._replace(client=""), "tenant")
        if holder.kind is None:
            is_passed_object = holder.source in ("parameter", "computed") and not holder.client
            is_of_a_message_or_connection = name == "role" or (name == "username" and "." in holder.label)
            return inner if is_passed_object and is_of_a_message_or_connection else self.renamed(inner, name)
        if holder.kind == Kind.CREDENTIAL and name in ("id", "pk"):
            return inner
        inner = inner._replace(via=holder.via or holder.kind, optional=holder.optional)
        own = self.renamed(inner, name)
        if own.kind not in (None, Kind.REQUEST) and (holder.exact or own.kind != holder.kind):
            return own
        parts = words.words(name.removeprefix("get_"))
        exact = holder.exact and (
            name in _SELF_NAMES or parts in _WAYS_TO_NAME or holder.kind not in (*PRINCIPALS, Kind.CREDENTIAL)
        )
        if exact and holder.kind == Kind.USER and parts in _DISPLAY_NAMES:
            inner = inner._replace(ambiguous="is a display name, which two users can share")
        return inner._replace(kind=holder.kind, axes=holder.axes, exact=exact)

    def _part_of_request(self, inner: Input, name: str) -> Input:
        if client := _CLIENT_PARTS.get(name):
            return inner._replace(client=client, form="text" if client == "path" else "other")
        if name in LISTS["state-part"]:
            return inner._replace(kind=Kind.REQUEST, exact=False)
        if name == "app":
            return inner._replace(source="deployment")
        known = "user" if name in LISTS["user-part"] else "tenant" if name in LISTS["host-part"] else name
        return self.renamed(inner, known)

    def _is_view(self, value: Value | None) -> bool:
        return value is not None and self._evaluator.origin(value).startswith(
            ("rest_framework.", "django.views.")
        )


def default_of(parameter: Param) -> str:
    default = parameter.default
    return (
        f"defaults to {default.value!r}"
        if isinstance(default, ast.Constant) and default.value is not ...
        else ""
    )


def derived(found: Iterable[Input]) -> Inputs:
    return tuple([each._replace(direct=False) if each.direct else each for each in found])


def merged(found: Iterable[Input]) -> Inputs:
    distinct: dict[object, Input] = {}
    for each in found:
        distinct.setdefault((each.label, *each[2:]), each)
    return tuple(distinct.values())

"""The smallest inputs that a key or a value is made from, and how names give them a meaning."""

import ast
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cachelint.flow.values import Call, Class, External, Named, Param, Value
from cachelint.models import Models, is_under, section
from cachelint.principals import words
from cachelint.principals.words import PRINCIPALS, Kind
from cachelint.summaries.evaluator import Evaluator

Source = Literal["parameter", "instance", "context", "deployment", "database", "computed"]
Form = Literal["id", "number", "uuid", "text", "other", "random", "opaque"]


@section("context")
@dataclass(frozen=True)
class ContextModel:
    """Objects and functions through which any code can reach the present request's principal."""

    imports: tuple[str, ...]
    kind: Literal["tenant", "user", "session", "credential", "request", "holder"]
    """A holder, such as `flask.g`, is nothing in itself, and its attributes go by their names."""


class Atom(NamedTuple):
    label: str
    """As a person would write it: `request.user.tenant_id`."""
    value: Value
    source: Source
    kind: Kind | None = None
    exact: bool = True
    """False for a mere attribute of a principal, such as `user.locale`."""
    via: Kind | None = None
    """The kind of the object it was read from: USER for `user.tenant_id`."""
    root: Value | None = None
    """The parameter it was read from."""
    form: Form = "other"
    direct: bool = True
    """The value is this input, give or take a conversion, and not something computed from it."""
    client: str = ""
    """Where in the request the client supplies it: "path", "query", "header" or "body"."""
    optional: str = ""
    """Why it may be absent."""
    switched: bool = False
    """It may be absent even when the caller has one."""
    omitted: bool = False
    """The caller did not pass it."""
    hashed: bool = False
    framed: bool = False
    """Hashed, quoted or serialised, so that it cannot run into its neighbours."""
    weak: str = ""
    """The weak hash that it goes through."""
    cut: bool = False
    """Only a slice of it is used."""
    ambiguous: str = ""
    """Why two different values of it can give one key."""
    unframed: bool = False
    """Joined to its neighbours by no more than a separator."""
    covered: bool = False
    """For an input of a value: the key holds it."""
    called: bool = False
    """A function that the caller passed in."""

    @property
    def is_principal(self) -> bool:
        return self.exact and self.kind in PRINCIPALS


_CLIENT_PARTS = {
    **dict.fromkeys(("headers", "META", "cookies", "COOKIES", "get_header", "environ"), "header"),
    **dict.fromkeys(("args", "GET", "query_params", "query", "values", "query_string", "params"), "query"),
    **dict.fromkeys(
        ("POST", "form", "json", "get_json", "data", "get_data", "body", "files", "FILES"), "body"
    ),
    **dict.fromkeys(
        ("path_params", "match_info", "view_args", "path", "url", "full_path", "path_info"), "path"
    ),
    **dict.fromkeys(("get_full_path", "build_absolute_uri", "rel_url"), "path"),
}
_REQUEST_USERS = frozenset({"user", "auser", "auth", "identity"})
_REQUEST_HOLDERS = frozenset({"state", "ctx", "context", "scope", "_request"})
_HOSTS = frozenset({"host", "get_host", "HTTP_HOST", "hostname", "netloc"})
_SELF_NAMES = frozenset({"value", "hex", "int", "key", "session_key", "schema", "_get_current_object"})
_AUTHENTICATING = re.compile(
    r"(^|_)(auth(enticat\w+|ori[sz]\w+)?|login|signed|logged|verif\w+|require[sd]?)(_|$)"
)
_AMBIENT_TYPES = ("contextvars.ContextVar", "threading.local", "werkzeug.local", "asgiref.local")


class Namer:
    def __init__(self, evaluator: Evaluator, models: Models) -> None:
        self._evaluator = evaluator
        self._models = models
        self._kind = evaluator.vocabulary.kind

    def parameter(self, parameter: Param) -> Atom:
        name = parameter.name
        source: Source = "instance" if parameter.receiver_class else "parameter"
        if words.is_settings(name) and name not in ("options", "config") and not parameter.client:
            source = "deployment"
        kind = self._kind(name) or self._kind_of_type(parameter)
        if parameter.provider is not None:
            kind = self._kind_of_provider(parameter.provider, kind)
        if kind == Kind.CREDENTIAL and self.form(name, parameter.annotation) == "number":
            kind = None
        if (parameter.client == "body" and kind == Kind.REQUEST) or source != "parameter":
            kind = None
        atom = Atom(name, parameter, source, kind, root=parameter, form=self.form(name, parameter.annotation))
        return atom._replace(
            client=parameter.client, optional=self.optional(parameter), omitted=parameter.omitted
        )

    def optional(self, parameter: Param) -> str:
        default = parameter.default
        if isinstance(default, ast.Constant) and default.value is not ...:
            return f"defaults to {default.value!r}"
        return ""

    def form(self, name: str, annotation: ast.expr | None = None) -> Form:
        written = {
            node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")
            for node in _nodes(annotation)
        }
        if "UUID" in written or "UUID4" in written or words.words(name)[-1:] in (("uuid",), ("guid",)):
            return "uuid"
        if "int" in written and "str" not in written:
            return "number"
        if words.is_identifier(name):
            return "id"
        is_plain_text = "str" in written and self._kind(name) is None and "Literal" not in written
        return "text" if words.is_free_text(name) or is_plain_text else "other"

    def external(self, external: External) -> Atom | None:
        """The ambient principal, if that is what a library's object stands for."""
        dotted = external.dotted
        for model in self._models.of(ContextModel):
            for prefix in model.imports:
                if is_under(dotted, (prefix,)):
                    kind = None if model.kind == "holder" else Kind(model.kind)
                    atom = Atom(prefix.rpartition(".")[2], external, "context", kind)
                    for name in dotted[len(prefix) :].split(".")[1:]:
                        atom = self.project(atom, name, external)
                    return atom
        name = dotted.rpartition(".")[2]
        if name.islower() and words.is_ambient(name) and (kind := self._kind(name)):
            return Atom(name, external, "context", kind, form=self.form(name))
        return None

    def variable(self, variable: Named) -> Atom | None:
        """The ambient principal, if that is what a module or class variable holds."""
        kind = self._kind(variable.name.removesuffix("_var").removesuffix("_VAR").removesuffix("_CONTEXTVAR"))
        made = variable.value
        if isinstance(made, Call) and is_under(self._evaluator.origin(made.func), _AMBIENT_TYPES):
            title = self._evaluator.constant(made.args[0]) if made.args else None
            kind = kind or (self._kind(title) if isinstance(title, str) else None)
            if "owner" in words.words(variable.name):
                kind = None  # of a lock or a task, far more often than of a request
            if kind is None and made.name == "LocalProxy":
                return None
            return Atom(variable.name, variable, "context", kind, form=self.form(variable.name))
        if kind and words.is_ambient(variable.name) and not variable.name.isupper():
            return Atom(variable.name, variable, "context", kind, form=self.form(variable.name))
        return None

    def getter(self, call: Call) -> Atom | None:
        """The ambient principal, if a call such as `get_current_tenant()` gives it by its name."""
        name = call.name
        kind = self._kind(name)
        bare = not call.arguments and call.receiver is None and kind in PRINCIPALS
        if kind and kind != Kind.REQUEST and (words.is_ambient(name) or (bare and name.islower())):
            return Atom(f"{name}()", call, "context", kind, form=self.form(name))
        return None

    def project(self, atom: Atom, name: str, value: Value) -> Atom:
        """`atom.name`, or `atom["name"]`."""
        label = f"{atom.label}.{name}" if name.isidentifier() else f"{atom.label}[{name!r}]"
        kind = self._kind(name)
        inner = atom._replace(
            label=label, value=value, kind=None, exact=True, form=self.form(name), optional=""
        )
        is_own_settings = words.is_settings(name) and not atom.kind and atom.source != "parameter"
        if atom.source == "deployment" or is_own_settings:
            return inner._replace(source="deployment")
        if atom.kind == Kind.REQUEST:
            return self._part_of_request(inner, name, kind)
        if name == "kwargs" and atom.label == "self" and self._is_view(atom.value):
            return inner._replace(client="path")
        if name in _HOSTS and atom.client:
            return inner._replace(kind=Kind.TENANT, client="")
        if atom.label.endswith("connection") and name == "schema_name":
            kind = Kind.TENANT
        if atom.kind is None:
            is_settings = words.is_settings(atom.label.rpartition(".")[2]) and not words.is_identifier(name)
            is_passed_object = atom.source in ("parameter", "computed") and not atom.client
            if is_passed_object and (name == "role" or (name == "username" and "." in atom.label)):
                kind = None  # of a message; of a connection
            if kind and is_settings:
                return inner._replace(source="deployment")
            return inner._replace(kind=None if atom.client and kind == Kind.REQUEST else kind)
        if atom.kind == Kind.CREDENTIAL and name in ("id", "pk"):
            return inner
        parts = words.words(name.removeprefix("get_"))
        names_holder = name in _SELF_NAMES or parts in _WAYS_TO_NAME
        if kind and kind != Kind.REQUEST and not (kind == atom.kind and not atom.exact):
            return inner._replace(kind=kind, via=atom.via or atom.kind, optional=atom.optional)
        inner = inner._replace(
            kind=atom.kind, exact=atom.exact and (names_holder or atom.kind not in PRINCIPALS)
        )
        if inner.exact and atom.kind == Kind.USER and parts in _DISPLAY_NAMES:
            inner = inner._replace(ambiguous="is a display name, which two users can share")
        return inner._replace(optional=atom.optional, via=atom.via or atom.kind)

    def renamed(self, atom: Atom, name: str) -> Atom:
        """Under a new name, which tells what it is if nothing did before."""
        kind = self._kind(name)
        if atom.source == "deployment" or (kind == Kind.CREDENTIAL and atom.form == "number"):
            return atom
        if atom.form == "other" and not atom.kind:
            atom = atom._replace(form=self.form(name))
        if kind is None or (atom.kind and atom.exact and atom.kind != Kind.REQUEST):
            return atom
        if kind == Kind.REQUEST and (atom.client or atom.kind):
            return atom
        return atom._replace(
            label=name, kind=kind, exact=True, via=atom.kind if atom.kind in PRINCIPALS else None
        )

    def _is_view(self, value: Value) -> bool:
        return self._evaluator.origin(value).startswith(("rest_framework.", "django.views."))

    def _part_of_request(self, inner: Atom, name: str, kind: Kind | None) -> Atom:
        if name in _CLIENT_PARTS:
            return inner._replace(
                client=_CLIENT_PARTS[name], form="text" if _CLIENT_PARTS[name] == "path" else "other"
            )
        if name in _REQUEST_USERS:
            return inner._replace(kind=Kind.USER)
        if name in _REQUEST_HOLDERS:
            return inner._replace(kind=Kind.REQUEST, exact=False)
        if name in _HOSTS:
            return inner._replace(kind=Kind.TENANT)
        if name == "session":
            return inner._replace(kind=Kind.USER, label=inner.label)
        return inner._replace(source="deployment") if name == "app" else inner._replace(kind=kind)

    def _kind_of_type(self, parameter: Param) -> Kind | None:
        for node in _nodes(parameter.annotation):
            if isinstance(node, ast.Subscript) and getattr(node.value, "id", "") not in (
                "Optional",
                "Annotated",
            ):
                return None
            name = getattr(node, "id", None) or getattr(node, "attr", "")
            kind = self._kind(re.sub(r"(Model|Read|Schema|Dep|DB)$|^Http(?=Request)", "", name))
            if kind and kind != Kind.RIGHTS:
                return kind
        return None

    def _kind_of_provider(self, provider: Value, named: Kind | None) -> Kind | None:
        made = provider.func if isinstance(provider, Call) else provider
        name = getattr(made, "name", "") or getattr(made, "dotted", "")
        if named or isinstance(made, Class):
            return named
        return self._kind(name) or (Kind.USER if _AUTHENTICATING.search(name.lower()) else None)


_DISPLAY_NAMES = frozenset(
    {("name",), ("display", "name"), ("full", "name"), ("first", "name"), ("last", "name")}
)
_WAYS_TO_NAME = _DISPLAY_NAMES | {
    *((word,) for word in words.IDENTIFIERS | words.FREE_NAMES - {"title", "label", "path"}),
    *((first, "id") for first in ("public", "external", "unique")),
    ("schema", "name"),
    ("email", "address"),
    ("subject",),
}


def _nodes(annotation: ast.expr | None) -> list[ast.AST]:
    return list(ast.walk(annotation)) if annotation is not None else []

"""All that this family asks about inputs and principals."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cachelint import words
from cachelint.families.context import Context
from cachelint.families.stores.guards import is_authorised_before
from cachelint.families.vectors import syntax
from cachelint.families.vectors.facts import PRINCIPALS, RESOURCE, TENANT, USER
from cachelint.flow.frames import Frame
from cachelint.flow.values import Class, Const, Named, Param, Value, plain
from cachelint.principals.inputs import Input
from cachelint.words import Kind, Vocabulary

_KINDS: dict[Kind | None, str] = {Kind.TENANT: TENANT, Kind.USER: USER, Kind.SESSION: RESOURCE}
_LOOKUPS = frozenset({"in", "exact", "id", "pk", "keyword", "raw"})
_AUTHORS = frozenset({"created_by", "uploaded_by", "owned_by"})


class Source(NamedTuple):
    """One input of a value."""

    label: str
    value: Value
    kind: str = ""
    direct: bool = True
    """The value is this input or its digest, and not something looked up by it."""
    listed: bool = False
    """A principal's rights, or a list of what is theirs."""
    client: bool = False
    nullable: bool = False
    omitted: bool = False
    configured: bool = False
    """It was given to a constructor, so it may be a setting."""
    parameter: bool = False
    """Callers know more about it."""
    ambient: bool = False
    unread: bool = False
    text: bool = False
    number: bool = False
    lost_at: Value | None = None
    """The innermost part of a filter in which it may not hold."""


@functools.lru_cache(maxsize=5000)
def field_stem(name: str) -> str:
    """`tenant` for `tenant_id`, `metadata.tenant`, `tenantIds` and `document__tenant__in`."""
    parts = [part for part in re.split(r"\.|__|/", name) if part and part not in _LOOKUPS]
    return re.sub(r"_(ids?|uuids?|pk|slug)(_list)?$", "", "_".join(words.words(parts[-1]))) if parts else ""


def kind_of(vocabulary: Vocabulary, name: str) -> str:
    """Of a field or variable."""
    if not re.fullmatch(r"[\w.$/-]+", name):
        return ""
    is_id = words.is_identifier(re.sub(r"(s|_list|__in|\.keyword)+$", "", name))
    is_id = is_id or name.endswith("_slug")
    stem = field_stem(name)
    kind = vocabulary.kind(f"{stem}_id" if is_id else stem)
    is_id = is_id and not words.ends_with(stem, "shared-thing")
    return USER if stem in _AUTHORS else _KINDS.get(kind, RESOURCE if is_id else "")


def is_container(name: str) -> bool:
    """Something that holds many entries, such as a project or a knowledge base, or its id."""
    stem = field_stem(name)
    if words.is_identifier(name.removesuffix("s")) or name.endswith("_slug"):
        return words.ends_with(stem, "container") or words.ends_with(stem, "container-by-id")
    return stem.removesuffix("_name").replace("_", "") in words.LISTS["container"]


def is_session(vocabulary: Vocabulary, name: str) -> bool:
    return vocabulary.kind(name) == Kind.SESSION


def is_author(name: str) -> bool:
    """A field that tells who made an entry, which shared entries have too."""
    return field_stem(name) in _AUTHORS


def sources_of(context: Context, value: Value) -> list[Source]:
    atoms = [atom for atom in context.keys.read(value) if atom.source != "deployment"]
    # A credential that the code looks up for itself is the operator's, and picks no entries.
    atoms = [a for a in atoms if not (a.kind == Kind.CREDENTIAL and a.source == "computed" and not a.hashed)]
    found = [_source(context, atom) for atom in atoms]
    is_setting = any(each.configured for each in found) and context.keys.is_deployment_wide(value)
    return [each for each in found if not (is_setting and each.configured)]


def in_scope(context: Context, frames: Iterable[Frame]) -> list[Source]:
    """The principals that the code of these frames could use."""
    frames = list(frames)
    found = [_source(context, atom) for atom in context.reach(*frames) if atom.exact]
    found += [source for frame in frames for source in _in_parameters(context, frame)]
    return list({source.label: source for source in found if source.kind in PRINCIPALS}.values())


def handed_to(context: Context, frame: Frame) -> list[Source]:
    """The principals and containers that a function's callers pass it, by name or in a record."""
    found = [
        Source(name, value, kind_of(context.evaluator.vocabulary, name) or RESOURCE)
        for name, value in frame.parameters.items()
        if not any(getattr(plain(value), flag, None) for flag in ("omitted", "receiver_class"))
        and not (isinstance(value, Param) and value.provider)
        and not isinstance(plain(value), Const)
    ]
    found += [each for each in _in_parameters(context, frame) if not getattr(each.value, "provider", None)]
    return [each for each in found if each.kind in PRINCIPALS or is_container(each.label)]


def is_checked(context: Context, value: Value, search: Value) -> bool:
    """Whether it is checked against the authenticated principal on the way to the search."""
    return any(is_authorised_before(context, atom, search) for atom in context.keys.read(value))


def _in_parameters(context: Context, frame: Frame) -> Iterator[Source]:
    """The fields of the records that a function takes."""
    evaluator = context.evaluator
    for name, value in frame.parameters.items():
        written = value.annotation if isinstance(value, Param) else None
        written = value.annotation[0] if isinstance(value, Named) and value.annotation else written
        for node in ast.walk(written) if written else ():
            for cls in evaluator.types.named_by(node, frame) if isinstance(node, ast.Name) else ():
                if (
                    isinstance(cls, Class)
                    and evaluator.objects.is_record(cls)
                    and not words.is_settings(name)
                ):
                    for field in evaluator.objects.field_names(evaluator.objects.given_instance(value, cls)):
                        if words.is_identifier(field):
                            yield Source(f"{name}.{field}", value, kind_of(evaluator.vocabulary, field))


def _are_callers_rights(context: Context, atom: Input) -> bool:
    """Messages have `roles` too, and documents `groups`, so something must say whose they are."""
    holder, _, last = atom.label.rpartition(".")
    *qualifiers, _ = words.words(last) or ("",)
    if atom.via is not None or not qualifiers:
        return atom.via is not None or bool(holder and not atom.client)
    return (
        " ".join(words.words(last)) in words.LISTS["rights-phrase"]
        or any(context.evaluator.vocabulary.kind(word) for word in qualifiers)
        or syntax.has_word(last, "allow-list")
        or words.mentions(last, "guard")
    )


def _source(context: Context, atom: Input) -> Source:
    last = atom.label.rpartition(".")[2]
    kind = _KINDS.get(atom.kind, "")
    is_plural = last.endswith("s") and not last.endswith(("ss", "us", "ings"))
    is_rights = atom.kind == Kind.RIGHTS and _are_callers_rights(context, atom)
    listed = is_rights or (kind in PRINCIPALS and not atom.exact and is_plural)
    configured = atom.source == "instance" or (atom.root is not None and atom.root.frame.lifetime != "call")
    if listed:
        kind = kind or USER
    elif atom.kind == Kind.CREDENTIAL:
        kind = "" if configured else RESOURCE
    elif kind and not atom.exact:
        kind = RESOURCE
    elif not kind:
        kind = kind_of(context.evaluator.vocabulary, last) and RESOURCE
    declared = (stage.annotation for stage in context.evaluator.steps(atom.value) if isinstance(stage, Param))
    return Source(
        atom.label,
        atom.value,
        kind,
        atom.direct or atom.hashed,
        listed,
        bool(atom.client),
        bool(atom.optional or any(node and re.search(r"None|Optional", ast.dump(node)) for node in declared)),
        atom.omitted,
        configured,
        atom.source == "parameter" and not atom.client,
        atom.source == "context",
        atom.form == "opaque",
        atom.form == "text",
        atom.form in ("number", "uuid"),
    )

"""Which engine, or which hosted API, a client's address stands for."""

import re
from collections.abc import Iterable, Sequence

from cachelint.families.context import Context
from cachelint.families.engines.facts import Address
from cachelint.families.engines.models import EngineModel, HostedApiModel
from cachelint.families.engines.sources import own_name, reads_environment, scopes_of
from cachelint.flow.values import Attr, Call, Const, Instance, Item, Param, Text, Value
from cachelint.principals import words
from cachelint.principals.words import PRINCIPALS, Kind
from cachelint.summaries import texts

_AUTHORITY = re.compile(r"\w+://(?:[^/@]*@)?(?P<host>[^/:?#]*)(?::(?P<port>\d{1,5})(?!\d))?")
_MOST_VALUES = 60


class Clues:
    """The names and URLs that some values were made from."""

    def __init__(self, context: Context, values: Iterable[Value]) -> None:
        self.names: list[str] = []
        self.urls: list[str] = []
        self.settings: list[str] = []
        self.handed_in = False
        self._context = context
        pending = list(values)
        for number, value in enumerate(pending):
            if number < _MOST_VALUES:
                pending += [inner for inner in self._read(value) if inner not in pending]

    def _read(self, value: Value) -> Sequence[Value]:
        evaluator = self._context.evaluator
        stages = list(evaluator.steps(value))
        self.names += filter(None, (own_name(evaluator, stage) for stage in stages))
        made = stages[-1]
        if isinstance(made, (Const, Text)) and "://" in (url := texts.template(evaluator, made)):
            self.urls.append(url)
        if reads_environment(evaluator, made):
            self.settings.append(own_name(evaluator, made))
        if isinstance(made, Param):
            self.handed_in = True
            return [evaluator.evaluate(made.default, made.frame)] if made.default else ()
        if isinstance(made, Call):
            return [*filter(None, [made.receiver]), *made.arguments]
        if isinstance(made, (Attr, Item)):
            return [made.base]
        return () if isinstance(made, Instance) else getattr(made, "options", None) or made.children()


def address_of(
    context: Context,
    call: Call,
    urls: Sequence[Value],
    *,
    client: Value | None = None,
    engine: str = "",
    hints: Sequence[str] = (),
    fields: Sequence[str] = (),
    seen: bool = True,
) -> Address:
    """`hints` are such texts as the model's name, and `fields` the request's keys."""
    clues = Clues(context, urls)
    client_names = [own_name(context.evaluator, s) for s in context.evaluator.steps(client)] if client else []
    authority = next(filter(None, map(_AUTHORITY.match, clues.urls)), None)
    host = authority["host"].lower() if authority else ""
    port = int(authority["port"]) if authority and authority["port"] else None
    kind = "custom" if urls or engine else "default" if seen else "unseen"
    engines = context.models.of(EngineModel)
    if kind != "default":
        hints = [*hints, *client_names]
    known = next((model for model in engines if model.name == engine), None)
    if known is None and _is_hosted_domain(context, host) and not _named(engines, clues.settings):
        kind = "hosted"
    elif known is None:
        known = _named(engines, [host, *clues.names, *hints]) or _by_habit(engines, port, fields)
        if known is None and _names_a_vendor(context, [*clues.names, *hints]):
            kind = "hosted"
        elif known is None and kind != "default" and not host:
            known = _named(engines, [call.frame.name, call.frame.path.rpartition("/")[2]])
    label = host + (f":{port}" if port else "") if "{" not in host else ""
    named = next(iter([*clues.settings, *filter(str.isupper, clues.names)]), "")
    written = f"{call.frame.path}:{next(iter([*client_names, *clues.names]), '')}"
    return Address(
        label=label or named or ("" if kind == "default" else written),
        span=context.span(urls[0] if urls else client or call),
        kind="custom" if known else "unseen" if kind == "custom" and clues.handed_in and not host else kind,
        engine=known.name if known else engine,
        takes_salt=known.salted if known else True,
        host=host,
        port=port,
        from_environment=bool(clues.settings),
        scopes=_own_engine(context, urls, client),
    )


def _own_engine(context: Context, urls: Sequence[Value], client: Value | None) -> tuple[str, ...]:
    """The principals that choose the address, or else those that the client was picked for."""
    evaluator = context.evaluator
    picks: list[Value] = []
    for stage in evaluator.steps(client) if client and not urls else ():
        if isinstance(stage, Item):
            picks.append(stage.index)
        elif isinstance(stage, Attr) and evaluator.vocabulary.kind(own_name(evaluator, stage.base)):
            picks.append(stage.base)
    for url in urls:
        # What follows the host picks a route, not an engine.
        for piece in texts.pieces(evaluator, url):
            if re.search(r"(?<![:/])/(?!/)", texts.literal(evaluator, piece) or ""):
                break
            picks.append(piece)
            picks += [stage.index for stage in evaluator.steps(piece) if isinstance(stage, Item)]
    atoms = [a for a in context.inputs.read_all(picks) if a.kind in PRINCIPALS and a.kind != Kind.SESSION]
    return scopes_of(atom._replace(exact=True) for atom in atoms)


def _runs(name: str) -> set[str]:
    """Each word of the name, and each two or three in a row, so that `vLLMClient` gives "vllm"."""
    parts = words.words(name)
    return {"".join(parts[start : start + size]) for size in (1, 2, 3) for start in range(len(parts))}


def _named(engines: Sequence[EngineModel], names: Iterable[str]) -> EngineModel | None:
    runs = (_runs(name) for name in names)
    return next((model for run in runs for model in engines if not run.isdisjoint(model.words)), None)


def _by_habit(engines: Sequence[EngineModel], port: int | None, fields: Sequence[str]) -> EngineModel | None:
    for model in engines:
        if port in model.ports or not set(fields).isdisjoint(model.fields):
            return model
    return None


def _is_hosted_domain(context: Context, host: str) -> bool:
    domains = (domain for model in context.models.of(HostedApiModel) for domain in model.domains)
    return any(f".{host}".endswith(f".{domain}") for domain in domains)


def _names_a_vendor(context: Context, names: Iterable[str]) -> bool:
    vendors = {word for model in context.models.of(HostedApiModel) for word in model.words}
    return any(not vendors.isdisjoint(_runs(name)) for name in names)

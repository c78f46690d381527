"""Which engine, or which hosted API, a client's address stands for."""

import re
from collections.abc import Iterable, Sequence

from cachelint.families.context import Context
from cachelint.families.engines.facts import Address
from cachelint.families.engines.injection import injected
from cachelint.families.engines.models import EngineModel, engine_at, is_hosted_domain, names_a_vendor
from cachelint.families.engines.sources import own_name, reads_environment, scopes_of
from cachelint.flow.values import Attr, Call, Const, Instance, Item, Param, Text, Value
from cachelint.summaries import texts
from cachelint.words import PRINCIPALS, Kind

_AUTHORITY = re.compile(r"\w+://(?:[^/@]*@)?(?P<host>[^/:?#]*)(?::(?P<port>\d{1,5})(?!\d))?")
_SETTING = re.compile(r"(?i)\w+_(?:url|uri|base|host|endpoint|address)")
_MOST_VALUES = 60


class Clues:
    """The names and URLs that some values were made from."""

    def __init__(self, context: Context, values: Iterable[Value]) -> None:
        self.names: list[str] = []
        self.urls: list[str] = []
        self.settings: list[str] = []
        self.fields: list[str] = []
        """Those of settings objects, which are filled from variables of the same names."""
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
        self.fields += (s.name.upper() for s in stages if isinstance(s, Attr) and _SETTING.fullmatch(s.name))
        made = stages[-1]
        if isinstance(made, (Const, Text)) and "://" in (url := texts.template(evaluator, made)):
            self.urls.append(url)
        if reads_environment(evaluator, made):
            self.settings.append(own_name(evaluator, made))
        if isinstance(made, Param):
            if passed := injected(self._context, made):
                return passed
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
    models = context.models
    if kind != "default":
        hints = [*hints, *client_names]
    known = next((model for model in models.of(EngineModel) if model.name == engine), None)
    if known is None and is_hosted_domain(models, host) and not engine_at(models, clues.settings):
        kind = "hosted"
    elif known is None:
        known = engine_at(models, [host, *clues.names, *hints], port, fields)
        if known is None and names_a_vendor(models, [*clues.names, *hints]):
            kind = "hosted"
        elif known is None and kind != "default" and not host:
            known = engine_at(models, [call.frame.name, call.frame.path.rpartition("/")[2]])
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
        settings=tuple(dict.fromkeys(clues.settings or clues.fields)),
        is_given=not host and any(a.source != "deployment" for a in context.inputs.read_all(urls)),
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

"""What a run did and did not cover, so that a clean verdict is not read as more than it is."""

from cachelint.probe.result import Check
from cachelint.probe.routes import EMBEDDINGS, PLAIN, ROUTES
from cachelint.probe.settings import Settings

_NEVER = "images, audio, reasoning settings, stored conversations and any other route"
_PROBED = "Probed"
_ENDED = "the run ended first"


def describe_coverage(settings: Settings, checks: list[Check]) -> list[str]:
    if settings.own_route:
        ran = ", ".join(check.id for check in checks if _sent_requests(check) and check.id != "controls")
        probed = f"{settings.own_route.route} ({ran})" if ran else "nothing"
        return [f"{_PROBED}: {probed}.", "Not probed: any request but the template's."]

    found = {(check.id, check.route): check for check in checks}
    fates: dict[str, dict[str, list[str]]] = {_PROBED: {}}
    for name, route in ROUTES.items():
        main = found.get(("prefix-isolation", name))
        if main is None or not _sent_requests(main):
            fates.setdefault(_why_not(settings, name, main), {})[name] = []
            continue
        for shape in route.shapes:
            fate = _fate(settings, shape, main, found.get(("request-shapes", name)))
            fates.setdefault(fate, {}).setdefault(name, []).append(shape)
    return [
        f"{_PROBED}: {_list(fates.pop(_PROBED)) or 'nothing'}.",
        *(f"Not probed ({reason}): {_list(routes)}." for reason, routes in fates.items()),
        f"Never probed: {_NEVER}.",
    ]


def _fate(settings: Settings, shape: str, main: Check, further: Check | None) -> str:
    """That the shape was probed, or why not."""
    figures = further.evidence["shapes"].get(shape, {}) if further else {}
    if shape == PLAIN or figures.get("trials"):
        return _PROBED
    if settings.shapes and shape not in settings.shapes:
        return "left out by --shape"
    if main.status == "leak":
        return "a plain request leaks already"
    if "dropped" in figures:
        return "the server leaves it out of the prompt"
    return "refused" if "refusal" in figures else _ENDED


def _list(shapes_by_route: dict[str, list[str]]) -> str:
    """Such as "plain, tools on chat, messages; plain on embeddings"."""
    alike: dict[str, list[str]] = {}
    for route, shapes in shapes_by_route.items():
        alike.setdefault(f"{', '.join(shapes)} on " if shapes else "", []).append(route)
    return "; ".join(shapes + ", ".join(routes) for shapes, routes in alike.items())


def _sent_requests(check: Check) -> bool:
    return bool(check.evidence.get("trials") or check.evidence.get("rounds"))


def _why_not(settings: Settings, route: str, main: Check | None) -> str:
    if route not in settings.chosen_routes:
        return "left out by --route"
    if main is None or main.evidence:
        return _ENDED
    if main.status != "skipped":
        return "its requests failed"
    if route == EMBEDDINGS:
        return "not offered for this model; name another with --route embeddings --model NAME"
    return "not offered"

"""Every family of rules that reads Python."""

from collections.abc import Mapping
from typing import Any

from cachelint import models
from cachelint.families import engines, llm_caches, stores, vectors, web

FAMILIES = (
    stores.FAMILY,
    web.FAMILY,
    web.ROUTES,
    web.PACING,
    engines.FAMILY,
    vectors.FAMILY,
    llm_caches.FAMILY,
)


def model_forms() -> Mapping[str, type]:
    """The dataclass of each kind of model. Only here have all of them been declared."""
    return models.forms()


def check_models(raw: Mapping[str, Any]) -> None:
    models.validate(raw)

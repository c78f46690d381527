"""Every family of rules that reads Python."""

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

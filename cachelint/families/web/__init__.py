"""HTTP responses: who may store them, and what they tell a caller about a cache."""

from cachelint.families.family import Family
from cachelint.families.web import extract, pacing, routers, triggers

FAMILY = Family("web", triggers.responses, extract.extract)
ROUTES = Family("routes", triggers.routes, routers.extract)
"""Gives no finding by itself: it tells the checks which routes a cache, a header or a limit covers."""
PACING = Family("pacing", triggers.pacing, pacing.extract)
"""Serves only the opt-in rules, CL304 and CL305."""

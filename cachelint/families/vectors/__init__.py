"""Vector indexes: every search and write, and what keeps one principal's entries from another's."""

from cachelint.families.family import Family
from cachelint.families.vectors.extract import extract
from cachelint.families.vectors.schema import read_context
from cachelint.families.vectors.trigger import trigger

FAMILY = Family("vectors", trigger, extract, read_context)

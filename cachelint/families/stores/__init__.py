"""Key-value stores and memoizers: every use, its effective key, and what its value depends on."""

from cachelint.families.family import Family
from cachelint.families.stores.extract import extract
from cachelint.families.stores.trigger import trigger

FAMILY = Family("stores", trigger, extract)

"""The identity that the analysis found missing, as the code at each use of a key can name it."""

from cachelint.fixes.identities.lack import Lack
from cachelint.fixes.identities.naming import Identity
from cachelint.fixes.identities.reach import Identities

__all__ = ["Identities", "Identity", "Lack"]

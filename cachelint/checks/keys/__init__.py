"""CL101 to CL110 for key-value stores and memoizers."""

from cachelint.checks.keys.entries import inventory
from cachelint.checks.keys.findings import check

__all__ = ["check", "inventory"]

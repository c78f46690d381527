"""CL201-CL203: gives each principal a partition where a call can name one, and otherwise a filter."""

from cachelint.fixes.vectors.planner import VectorPlanner

__all__ = ["VectorPlanner"]

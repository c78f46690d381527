from ..workspace import workspace  # noqa: F401

"""Who an input belongs to, whether the client supplies it, and what guards it."""

"""Functions joined together: each is traced once, and its summary is applied at every call."""

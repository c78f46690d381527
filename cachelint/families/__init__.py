"""Recognisers for each family of caches and for deployment files."""

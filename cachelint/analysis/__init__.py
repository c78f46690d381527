"""Runs the families over a project: in parallel, and again only where files have changed."""

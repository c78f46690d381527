"""Whose identity a value carries: what a key is made of, and what a value depends on."""

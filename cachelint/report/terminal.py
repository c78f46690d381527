"""Colour, and keeping other people's text from acting on a terminal."""

import os
import unicodedata
from typing import TextIO

import click

# Controls, bidirectional overrides and other invisible formatting, line separators, undecodable bytes.
_UNSAFE_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})


def use_colour(stream: TextIO, choice: str = "auto") -> bool:
    """`choice` is `always`, `never` or `auto`, which follows the usual environment variables."""
    if choice != "auto":
        return choice == "always"
    if os.environ.get("NO_COLOR"):
        return False
    if any(os.environ.get(name, "") not in ("", "0") for name in ("FORCE_COLOR", "CLICOLOR_FORCE")):
        return True
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def paint(text: str, style: str, colour: bool) -> str:
    """`style` is bold, dim, red, green, yellow or blue."""
    if not (colour and text):
        return text
    if style == "dim":
        return click.style(text, dim=True)
    return click.style(text, fg=None if style == "bold" else style, bold=True)


def escape(text: str) -> str:
    """One visible line: control characters, line breaks included, are written as Python escapes."""
    # GitHub's and Azure's runners obey these marks anywhere in a line of output.
    text = text.replace("##[", r"##\x5b").replace("##vso[", r"##vso\x5b")
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in _UNSAFE_CATEGORIES else character
        for character in text
    )


def width(text: str) -> int:
    """How many terminal cells escaped text takes."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # Its tables are slow to import.

    return wcswidth(text)

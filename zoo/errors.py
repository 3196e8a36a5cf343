"""The one error that means "the input needs fixing", as opposed to "the program is broken"."""

import difflib
import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class ZooError(Exception):
    """A user's mistake. The message names the place and the remedy; the command exits 2."""


def choices_hint(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the near misses for a name, or else every choice."""
    names = sorted(choices)
    if near := difflib.get_close_matches(wrong.lower(), names):
        return f"Did you mean {' or '.join(near)}?"
    return f"Choose from: {', '.join(names)}."


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)

"""Users' names and values as they stand in messages."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

from numpy.typing import NDArray


def printable(text: object) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal or start a line."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def listing(items: Sequence[object] | NDArray[Any], most: int = 8, spell: Callable[[Any], str] = str) -> str:
    """The first few items, and how many were left out."""
    shown = ", ".join(shortened(spell(item), 60) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def quoted(items: Sequence[object], most: int = 5) -> str:
    """A `listing` that tells text from numbers and shows stray spaces."""
    return listing(items, most, repr)


def did_you_mean(given: object, choices: Iterable[str]) -> str:
    """A question, after a space, that offers the nearest choice. Empty if none is near."""
    return "".join(f" Did you mean {near!r}?" for near in get_close_matches(str(given), choices, 1))

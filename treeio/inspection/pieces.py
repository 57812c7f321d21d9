"""Many short texts, held as columns of their pieces, so that no Python code runs for each text."""

from collections.abc import Callable, Iterable

import numpy as np

from treeio.layout.arrays import Array, Bools, Floats, Ints

Pieces = list[Array]
"""Columns of strings. Text i is the i-th entry of each in turn."""


def column(texts: Iterable[str]) -> Array:
    return np.fromiter(texts, object)


def either(condition: Bools, if_true: str, if_false: str = "") -> Array:
    return column([if_false, if_true]).take(condition)


def only_at(present: Bools, texts: Array | list[str]) -> Array:
    """The texts in the places marked, and none in the others."""
    spread = column([""]).repeat(len(present))
    spread[np.flatnonzero(present)] = texts
    return spread


def spell_each(values: Ints, spell: Callable[[int], str]) -> Array:
    """Each value's text, with one call for those that are equal."""
    if len(values) and values.min() >= 0 and values.max() < 4 * len(values):  # Counting is quicker than sorting.
        is_present = np.bincount(values) > 0
        return only_at(is_present, column(map(spell, np.flatnonzero(is_present).tolist()))).take(values)
    distinct, position = np.unique(values, return_inverse=True)
    return column(map(spell, distinct.tolist())).take(position)


def spell_floats(values: Floats, spell: Callable[[Floats], Iterable[str]]) -> Array:
    """The same for floats, which `spell` takes all at once. They go by their bits, so that -0 stays apart from 0."""
    distinct, position = np.unique(values.view(np.int64), return_inverse=True)
    return column(spell(distinct.view(np.float64))).take(position)


def each_text(pieces: Pieces) -> list[str]:
    return list(map("".join, zip(*(part.tolist() for part in pieces), strict=True)))


def whole_text(pieces: list[Array | str]) -> str:
    """All the texts, one after another. A piece after the first may be one string for them all."""
    words = [part if isinstance(part, str) else "" for part in pieces] * len(pieces[0])
    for place, part in enumerate(pieces):
        if not isinstance(part, str):
            words[place :: len(pieces)] = part.tolist()
    return "".join(words)

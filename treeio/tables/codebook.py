"""One feature's labels, and the code that each value stands for."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from treeio.layout import Label
from treeio.layout.hashing import label_hash
from treeio.tables.cells import as_number, is_missing, plain


class Codebook(dict[Any, float]):
    """Maps a value to its code, or to NaN if it is missing. An unseen label is a `KeyError`.

    The stored labels are the keys, so they cost one lookup. Other spellings go through `__missing__`.
    """

    def __init__(self, labels: Sequence[Label]) -> None:
        super().__init__(zip(labels, map(float, range(len(labels))), strict=True))
        self[None] = math.nan
        self.labels = labels

    def __missing__(self, value: Any) -> float:
        number = as_number(value)
        if isinstance(value, str) or number is None:
            code = self._by_text.get(_spelling(str(value)))
            if code is None and number is not None:
                code = self.get(_exact_number(value, number))
        else:
            code = self._by_number.get(value)
        if code is None and not is_missing(value):
            raise KeyError(value)
        return math.nan if code is None else code

    def knows(self, value: object) -> bool:
        """Whether a value is one of the labels."""
        try:
            return not math.isnan(self[value])
        except KeyError:
            return False

    @cached_property
    def takes_numbers(self) -> bool:
        """Whether any number could be one of the labels."""
        return not all(is_missing(as_number(label)) for label in self.labels)

    @cached_property
    def _by_text(self) -> dict[Hashable, float | None]:
        return _unambiguous((_spelling(label), self[label]) for label in self.labels if isinstance(label, str))

    @cached_property
    def _by_number(self) -> dict[Hashable, float | None]:
        """A reader that guesses types turns the label "007" into 7."""
        numbers = ((label, as_number(label)) for label in self.labels if isinstance(label, str))
        return _unambiguous(
            (_exact_number(label, n), self[label]) for label, n in numbers if n is not None and not math.isnan(n)
        )


class HashedCodebook(Codebook):
    """For a model that stores only the hashes of the labels it tests. It cannot tell which others it was trained on."""

    def __init__(self, hashes: Sequence[int]) -> None:
        super().__init__(())
        self._by_hash = {value: float(code) for code, value in enumerate(hashes)}

    def __missing__(self, value: Any) -> float:
        if not isinstance(value, str) and is_missing(value):
            return math.nan
        label = value.item() if isinstance(value, np.generic) else value
        if not isinstance(label, Label):
            raise KeyError(value)
        code = self._by_hash.get(label_hash(label))
        # A file spells booleans and whole numbers in ways that the hashed text lacks. "007" stays apart from 7.
        if code is None and isinstance(label, str) and re.fullmatch(r"true|false|-?\d+\.0+", plain(label)):
            code = self._by_hash.get(label_hash(as_number(label) or 0))
        return math.nan if code is None else code


def _spelling(text: str) -> str:
    return unicodedata.normalize("NFC", plain(text))


def _exact_number(text: str, number: float) -> float:
    """Long identifiers have more digits than a float keeps."""
    with suppress(ValueError):
        return int(text)
    return number


def _unambiguous(pairs: Iterable[tuple[Hashable, float]]) -> dict[Hashable, float | None]:
    codes: dict[Hashable, float | None] = {}
    for key, code in pairs:
        codes[key] = None if key in codes else code
    return codes

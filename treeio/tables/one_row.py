"""The quick way for the commonest request to a service: one dict of names and values."""

import math
import struct
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout.arrays import Floats
from treeio.tables.codebook import Codebook
from treeio.tables.encoder import Encoder


class RowEncoder:
    """Each step is one call into C: pick the values, look up the labels, pack the doubles."""

    def __init__(self, encoder: Encoder) -> None:
        features = encoder.features
        self._encoder = encoder
        self._shape = (1, features.count)
        self._pack = struct.Struct(f"{features.count}d").pack_into
        self._codebooks = list(encoder.codebooks.items())
        self._by_keys = lru_cache(maxsize=16)(self._getter)
        names = features.names or ()
        self._by_name = itemgetter(*names) if len(set(names)) == features.count > 1 else self._by_own_keys
        lists = features.unpaired_labels
        self._in_question = sorted({feature for unpaired in lists for feature in unpaired.candidates})
        self._paired = lru_cache(maxsize=16)(self._pair)

    def encode(self, row: dict[Any, Any]) -> Floats | None:
        """A matrix of one row, or `None` for anything unusual, which `Encoder` then handles or explains."""
        matrix = np.empty(self._shape)
        try:
            try:
                values = [*self._by_name(row)]
            except KeyError:
                values = self._by_own_keys(row)
            codebooks = self._codebooks
            if self._in_question:
                codebooks = self._paired(*[f for f in self._in_question if type(values[f]) is str])
            for feature, codebook in codebooks:
                values[feature] = codebook[values[feature]]
            try:
                self._pack(matrix, 0, *values)
            except struct.error:
                self._pack(matrix, 0, *[math.nan if value is None else value for value in values])
        except (KeyError, TypeError, OverflowError, InputError, struct.error):
            return None
        return matrix

    def _pair(self, *text: int) -> list[tuple[int, Codebook]]:
        """The codebooks for rows with text in these features: one for each open list, or the row is not usual."""
        lists = self._encoder.features.unpaired_labels
        codebooks = [Codebook(unpaired.labels) for unpaired in lists]
        fitting = [f in unpaired.candidates for f, unpaired in zip(text, lists, strict=False)]
        if len(text) != len(lists) or not all(fitting) or any(codebook.takes_numbers for codebook in codebooks):
            raise KeyError(text)
        return [*self._codebooks, *zip(text, codebooks, strict=True)]

    def _by_own_keys(self, row: dict[Any, Any]) -> list[Any]:
        return self._by_keys(tuple(row))(row)

    def _getter(self, keys: tuple[Any, ...]) -> Callable[[dict[Any, Any]], list[Any]]:
        chosen = [keys[position] for position in self._encoder.match(tuple(map(str, keys)), len(keys))]
        return lambda row: [row[key] for key in chosen]

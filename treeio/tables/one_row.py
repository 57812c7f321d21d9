"""The quick way for the commonest request to a service: one dict of names and values."""

import math
import struct
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from treeio.layout.arrays import Floats
from treeio.tables.encoder import Encoder


class RowEncoder:
    def __init__(self, encoder: Encoder) -> None:
        features = encoder.features
        self._encoder = encoder
        self._shape = (1, features.count)
        self._pack = struct.Struct(f"{features.count}d").pack_into
        self._codebooks = list(encoder.codebooks.items())
        self._by_keys = lru_cache(maxsize=16)(self._getter)
        names = features.names or ()
        self._by_name = itemgetter(*names) if len(set(names)) == features.count > 1 else self._by_own_keys
        self._is_decided = not features.unpaired_labels

    def encode(self, row: dict[Any, Any]) -> Floats | None:
        """A matrix of one row, or `None` for anything unusual, which `Encoder` then handles or explains."""
        if not self._is_decided:
            return None
        matrix = np.empty(self._shape)
        try:
            try:
                values = [*self._by_name(row)]
            except KeyError:
                values = self._by_own_keys(row)
            for feature, codebook in self._codebooks:
                values[feature] = codebook[values[feature]]
            try:
                self._pack(matrix, 0, *values)
            except struct.error:
                self._pack(matrix, 0, *[math.nan if value is None else value for value in values])
        except (KeyError, TypeError, OverflowError, struct.error):
            return None
        return matrix

    def _by_own_keys(self, row: dict[Any, Any]) -> list[Any]:
        return self._by_keys(tuple(row))(row)

    def _getter(self, keys: tuple[Any, ...]) -> Callable[[dict[Any, Any]], list[Any]]:
        chosen = [keys[position] for position in self._encoder.match(tuple(map(str, keys)), len(keys))]
        return lambda row: [row[key] for key in chosen]

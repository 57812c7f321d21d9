"""scikit-learn's categorical splits, which test a label's position in an `OrdinalEncoder`."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from treeio.errors import ModelFormatError
from treeio.layout import Features, Label
from treeio.layout.arrays import Array, Bools, Ints

_LARGEST_NUMBER = 1_000_000


@dataclass(frozen=True)
class Encoding:
    features: Features
    codes: dict[int, Ints]
    """For each categorical feature, the code of the label at each of the encoder's positions."""


def read_encoding(estimator: Any) -> Encoding:
    names = tuple(map(str, getattr(estimator, "feature_names_in_", ()))) or None
    plain = Features(int(estimator.n_features_in_), names)
    if getattr(estimator, "is_categorical_", None) is None:
        return Encoding(plain, {})
    columns = np.flatnonzero(estimator.is_categorical_).tolist()
    if getattr(estimator, "_preprocessor", None) is None:
        raise ModelFormatError("it does not hold the labels of its categories. Pass the forest that it belongs to.")
    encoder = estimator._preprocessor.transformers_[0][1]
    labels, codes = {}, {}
    for column, categories in zip(columns, encoder.categories_, strict=True):
        labels[column], codes[column] = _labels_and_codes(categories, plain.name(column))
    return Encoding(Features(plain.count, names, frozenset(columns), labels), codes)


def in_bitsets(bitsets: Array, count: int) -> Bools:
    """Whether each bitset holds each of the first `count` positions."""
    return np.unpackbits(bitsets.astype("<u4").view(np.uint8), axis=1, count=count, bitorder="little").view(bool)


def in_random_halves(seeds: Array, count: int) -> Bools:
    """The same for an extra tree, which keeps only the seed of a hash."""
    mixed = seeds[:, None] ^ np.arange(count, dtype=np.uint32)
    mixed = (mixed ^ mixed >> 16) * np.uint32(0x7FEB352D)
    mixed = (mixed ^ mixed >> 15) * np.uint32(0x846CA68B)
    return np.asarray((mixed ^ mixed >> 16) & 1, bool)


def _labels_and_codes(categories: Array, name: str) -> tuple[tuple[Label, ...], Ints]:
    found = [value.item() if isinstance(value, np.generic) else value for value in categories]
    found = [value for value in found if value == value]  # NaN comes last, and is no category.
    if found and found[-1] is None:
        raise ModelFormatError(
            f"it treats None in {name!r} as a category apart from NaN, and treeio reads both as missing. "
            "Replace None with NaN or with a label, and fit again."
        )
    if all(isinstance(value, str) for value in found):
        return tuple(found), np.arange(len(found))
    if all(isinstance(value, bool) for value in found):
        return (False, True), np.array(found, np.int64)
    if all(isinstance(value, Real) and 0 <= float(value) <= _LARGEST_NUMBER and value % 1 == 0 for value in found):
        # Each number is its own code, so that an array means the same here as it does to scikit-learn.
        return tuple(range(int(max(found)) + 1)), np.array(found, np.int64)
    raise ModelFormatError(
        f"the categories of {name!r} ({found[0]!r} to {found[-1]!r}) are neither text nor whole numbers from 0 to "
        f"{_LARGEST_NUMBER:,}. Turn them into one or the other, and fit again."
    )

"""Work out whose labels `pandas_categorical` holds: it lists them in column order but names no columns.

A categorical feature need not have a list, since a column of numbers can be declared categorical. A numeric feature
may have one, since an ordered category is split on its codes. What remains is the range of each feature's values.
"""

import math
from typing import Any

import numpy as np

from treeio.errors import ModelFormatError
from treeio.layout import Label, LabelList
from treeio.layout.arrays import Bools, Floats, Ints
from treeio.tables.cells import as_number
from treeio.tables.pairing import Labels, narrow, settle

_MOST_PAIRS = 20_000_000


def is_categorical(info: str) -> bool:
    """A `feature_infos` entry is `[min:max]`, `none` for a constant column, or category codes joined by colons."""
    return info != "none" and not info.startswith("[")


def pair_labels(lists: Any, infos: list[str]) -> tuple[Labels, tuple[LabelList, ...]]:
    """The lists that the file assigns to a feature, and the others."""
    if not isinstance(lists, list) or not all(
        isinstance(labels, list) and all(isinstance(label, Label) for label in labels) for labels in lists
    ):
        raise ModelFormatError("'pandas_categorical' does not hold lists of labels")
    lowest, highest = np.array([_code_range(info) for info in infos]).T
    # Each list before or after this one needs a column of its own, which leaves this many to choose from.
    choices = len(infos) - len(lists) + 1
    if choices * len(lists) > _MOST_PAIRS:
        return {}, ()
    fits = [i + np.flatnonzero(highest[i : i + max(0, choices)] < len(labels)) for i, labels in enumerate(lists)]
    possible = narrow(fits)
    if possible is None:  # The lists are not this model's, so text is refused as for a file without any.
        return {}, ()
    categorical = np.array([is_categorical(info) for info in infos])
    likely = narrow([_likely(features, categorical, highest - lowest) for features in possible]) or possible
    # A table refuses text in the wrong column but would score numbers there, so those need to be certain.
    kept = [likely[i] if None in map(as_number, labels) else possible[i] for i, labels in enumerate(lists)]
    return settle(lists, narrow(kept) or possible)


def _code_range(info: str) -> tuple[float, float]:
    """The lowest and highest code that a column held in training. The highest is infinite if they were not codes."""
    if info == "none":
        return -math.inf, -1  # Nothing is known of it, so it could own any list.
    try:
        values = [float(word) for word in info.strip("[]").split(":")]
    except ValueError:
        return 0, math.inf
    if is_categorical(info):
        values = [value for value in values if value != -1] or [0.0]
    return (min(values), max(values)) if all(v.is_integer() and v >= 0 for v in values) else (0, math.inf)


def _likely(features: Ints, categorical: Bools, spread: Floats) -> Ints:
    """Small counts fit any list. A numeric column rivals a categorical one only if it spans as many codes."""
    return features[
        categorical[features] | (spread[features] >= spread[features[categorical[features]]].max(initial=0))
    ]

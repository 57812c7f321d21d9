"""Answer all numeric splits on a feature from one search: a row's rank among the cuts says which it is above."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout import Rules, Trees
from treeio.layout.arrays import Array, Floats, Ints, offsets, spans
from treeio.runtime.lookup import OVERREAD

MAX_CUTS = 255
"""A rank fits a byte. A feature with more cuts has several searches."""
MIN_LEVELS = 4
"""A search has room for this many levels, which are taken together. Cuts that are not needed are infinite."""

SEARCH = np.dtype(
    [(name, np.int64) for name in ("feature", "first_cut", "levels", "first_question", "last_question")]
    + [("zero_band", np.float64)]
)
"""A binary search, whose level l is `cuts[first_cut + 2**l :][: 2**l]`. A value's path has bit l set if it goes right
there, and numbers the cut that it meets next. Reversed as a byte, the path is its rank. Values within `zero_band` are
missing."""

_REVERSED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little").astype(np.int64)


class CutSearches(NamedTuple):
    searches: Array
    cuts: Floats
    questions: Array
    """The least rank that goes right, plus 256 if missing values go right too."""


def order_keys(values: Floats) -> Array:
    """Unsigned integers that sort as the floats do, both zeros alike. NaN is 0, below them all."""
    bits = (values + 0).view(f"i{values.itemsize}")
    sign = np.iinfo(bits.dtype).min
    return np.where(np.isnan(values), 0, np.where(bits < 0, ~bits, bits ^ sign)).view(f"u{values.itemsize}")


def plan_cuts(trees: Trees, rules: Rules, dtype: DTypeLike) -> tuple[CutSearches, Ints]:
    """The searches, and for each numeric split in turn its question."""
    nodes = np.flatnonzero(~trees.is_leaf & ~trees.is_categorical)
    cut = rules.cuts(dtype)[nodes]
    order = order_keys(cut) if cut.itemsize == 4 else np.unique(order_keys(cut), return_inverse=True)[1]
    reading = 2 * trees.feature[nodes].astype(np.int64) + rules.zero_is_missing[nodes]
    key = reading << 33 | order.astype(np.int64) << 1 | ~rules.missing_left[nodes]
    questions, question_of_node = np.unique(key, return_inverse=True)

    is_new_cut = np.diff(questions >> 1, prepend=-1) != 0
    cut_of_question = np.cumsum(is_new_cut) - 1
    distinct = np.empty(is_new_cut.sum(), dtype)
    distinct[cut_of_question[question_of_node]] = cut
    reading = questions[is_new_cut] >> 33
    per_reading = np.unique(reading, return_counts=True)[1]
    rank = spans(0 * per_reading, per_reading) % MAX_CUTS + 1

    first = np.flatnonzero(rank == 1)
    levels = np.frexp(np.diff(first, append=len(rank)))[1].astype(np.int64)
    first_cut, search = offsets(1 << levels.clip(MIN_LEVELS)), np.cumsum(rank == 1) - 1
    rank <<= 8 - levels[search]
    cuts = np.full(first_cut[-1] + OVERREAD, np.inf, dtype)
    # The highest bit of a cut's own path is that of its level, and the bits below lead to it.
    cuts[first_cut[search] + _REVERSED[rank]] = distinct

    searches = np.empty(len(first), SEARCH)
    searches["feature"], searches["first_cut"], searches["levels"] = reading[first] >> 1, first_cut[:-1], levels
    searches["first_question"] = np.searchsorted(cut_of_question, first)
    searches["last_question"] = np.append(searches["first_question"], len(questions))[1:]
    searches["zero_band"] = np.where(reading[first] & 1, rules.conventions.zero_band, -1)
    encoded = (rank[cut_of_question] | (questions & 1) << 8).astype(np.uint16)
    return CutSearches(searches, cuts, encoded), question_of_node

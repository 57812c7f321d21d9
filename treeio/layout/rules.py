"""Fold a source's conventions into one rule, "left if x <= cut". Scoring, SHAP and every exporter start here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout.arrays import Bools, Floats
from treeio.layout.conventions import Conventions
from treeio.layout.ensemble import Ensemble
from treeio.layout.trees import SplitKind


@dataclass(frozen=True, eq=False)
class Rules:
    """Arrays parallel to the nodes of `Trees`. A value x at a split takes the first of these that applies:

    1. If x is NaN, or `zero_is_missing` and `|x| <= zero_band`, it goes left if `missing_left`.
    2. At a categorical split, if `x > category_floor` and the node lists `trunc(x)`, it goes left if
       `listed_go_left`. Any other x goes the other way.
    3. It goes left if `x <= cut`.

    The first two take x rounded to `input_precision`. The third gives the same answer whether it is rounded or not.
    """

    cut: Floats
    """NaN where no value goes left, and at leaves and categorical splits."""
    missing_left: Bools
    zero_is_missing: Bools
    """Set only where no single cut can send zero to its side."""
    value: Floats
    """What a leaf adds, in the precision of the sum and with its tree's weight applied. Zero at splits."""
    conventions: Conventions

    @property
    def category_floor(self) -> float:
        return -1.0 if self.conventions.negative_fraction_is_category_zero else float(np.nextafter(0.0, -1))

    def comparison_dtype(self, input_dtype: DTypeLike) -> np.dtype[np.floating]:
        """The narrowest dtype that an input can be cast to without changing where it goes."""
        return np.dtype(np.float32 if np.dtype(input_dtype) == np.float32 else self.conventions.input_precision)

    def cuts(self, dtype: DTypeLike) -> Floats:
        """The cuts for values held in `dtype`."""
        return floor32(self.cut) if np.dtype(dtype) == np.float32 else self.cut


@np.errstate(over="ignore", invalid="ignore")
def fold(ensemble: Ensemble) -> Rules:
    trees, conventions = ensemble.trees, ensemble.conventions
    numeric = np.flatnonzero(~trees.is_leaf & ~trees.is_categorical)
    kind = trees.kind[numeric]
    cut = trees.threshold[numeric]
    if not conventions.equal_goes_left:
        cut = np.where(cut == -np.inf, np.nan, np.nextafter(cut, -np.inf))

    zero_left = cut >= 0
    missing_left = np.where(kind == SplitKind.NAN_AS_ZERO, zero_left, trees.default_left[numeric])
    zero_strays = (kind == SplitKind.ZERO_AS_MISSING) & (zero_left != missing_left)
    band = conventions.zero_band
    below_band = np.nextafter(-band, -1)
    # A cut that touches the zero band moves to whichever end leaves the whole band on zero's side.
    touches = (cut >= below_band) & (cut <= band)
    cut = np.where(touches, np.where(zero_left ^ zero_strays, band, below_band), cut)
    if conventions.input_precision == "float32":
        cut = _before_rounding(cut)

    dtype = conventions.sum_precision
    value = trees.value.astype(dtype) * trees.weight.astype(dtype)[trees.tree, None]
    value[trees.splits] = 0
    rules = Rules(
        np.full(trees.n_nodes, np.nan), trees.default_left.copy(), np.zeros(trees.n_nodes, bool), value, conventions
    )
    rules.cut[numeric] = cut
    rules.missing_left[numeric] = missing_left
    rules.zero_is_missing[numeric] = zero_strays & ~touches
    return rules


@np.errstate(over="ignore")
def floor32(values: Floats) -> Floats:
    """The largest float32 that is not above each value."""
    rounded = values.astype(np.float32)
    return np.nextafter(rounded, np.float32(-np.inf), out=rounded, where=rounded > values)


def _before_rounding(cut: Floats) -> Floats:
    """The largest float64 that rounds to a float32 within the cut. It lies halfway to the next float32."""
    last = floor32(cut)
    neighbours = np.array([last, np.nextafter(last, np.float32(np.inf))], np.float64)
    halfway = neighbours.clip(-(2.0**128), 2.0**128).mean(axis=0)
    halfway = np.where(halfway.astype(np.float32) == last, halfway, np.nextafter(halfway, -np.inf))
    return np.where(last == np.inf, np.inf, halfway)

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.synthetic import ZERO_BAND, edge_rows, random_ensemble
from treeio import ModelFormatError
from treeio.layout import Conventions, Features, SplitKind, arrange, fold, limits
from treeio.layout.routing import goes_left


def as_the_source_decides(trees, conventions, node, x):
    """One numeric split, read straight from the conventions."""
    kind, threshold = trees.kind[node], trees.threshold[node]
    x = float(np.float64(x).astype(conventions.input_precision))
    if abs(x) <= conventions.zero_band or (np.isnan(x) and kind == SplitKind.NAN_AS_ZERO):
        x = 0.0
    if np.isnan(x) or (x == 0 and kind == SplitKind.ZERO_AS_MISSING):
        return trees.default_left[node]
    return x <= threshold if conventions.equal_goes_left else x < threshold


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@given(seed=st.integers(0, 10**6), precision=st.sampled_from(["float32", "float64"]), equal_goes_left=st.booleans())
def test_the_folded_rule_decides_as_the_conventions_do(seed, precision, equal_goes_left):
    conventions = Conventions(precision, equal_goes_left=equal_goes_left, zero_band=ZERO_BAND)
    ensemble = random_ensemble(seed, [12], conventions)
    trees, rows = ensemble.trees, edge_rows(ensemble, 100)

    for node in np.flatnonzero(~trees.is_leaf & ~trees.is_categorical):
        values = rows[:, trees.feature[node]]
        folded = goes_left(trees, fold(ensemble), np.full(len(values), node), values)
        assert folded.tolist() == [as_the_source_decides(trees, conventions, node, x) for x in values]


def test_arrange_orders_breadth_first_and_drops_stray_nodes():
    left, right = np.array([4, -1, -1, -1, 5, -1]), np.array([1, -1, -1, -1, 2, -1])

    trees = arrange(np.array([0, 6]), left, right, feature=np.zeros(6, int), threshold=np.ones(6), value=np.arange(6.0))

    assert trees.number.tolist() == [0, 4, 1, 5, 2]
    assert trees.left.tolist() == [1, 3, -1, -1, -1]
    assert trees.parent.tolist() == [-1, 0, 0, 1, 1]
    assert trees.depth.tolist() == [0, 1, 1, 2, 2]


def test_a_chain_past_the_depth_limit_is_refused():
    size = 2 * (limits.MAX_DEPTH + 1) + 1
    left = np.where(np.arange(size) % 2 == 0, np.arange(size) + 1, -1)
    left[-1] = -1

    with pytest.raises(ModelFormatError, match="limit is 10,000"):
        arrange(np.array([0, size]), left, left + 1, feature=0 * left, threshold=1.0 * left, value=1.0 * left)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"feature": [-1, 0, -1]}, "no path from the root"),
        ({"feature": [0, 0, -1]}, "one more leaf"),
        ({"feature": [7, -1, -1]}, "beyond the model's 7"),
        ({"threshold": [np.nan] * 3}, "NaN"),
        ({"threshold": [1.0]}, "shape"),
        ({"start": [0, 4]}, "offsets"),
        ({"output": [1]}, "output beyond"),
        ({"kind": [9, 0, 0]}, "unknown kind"),
    ],
)
def test_an_invalid_ensemble_cannot_be_built(change, message):
    ensemble = replace(random_ensemble(0, [1]), features=Features(7))
    stump = arrange(
        np.array([0, 3]),
        np.array([1, -1, -1]),
        np.array([2, -1, -1]),
        feature=np.zeros(3, int),
        threshold=np.ones(3),
        value=np.ones(3),
    )

    with pytest.raises(ModelFormatError, match=message):
        replace(ensemble, trees=replace(stump, **change))


def test_arrays_stay_read_only_through_pickling():
    trees = pickle.loads(pickle.dumps(random_ensemble(0, [5]), protocol=4)).trees

    with pytest.raises(ValueError, match="read-only"):
        trees.feature[0] = 99

from collections import Counter

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from tests.corpus import case
from tests.inspection.models import EXAMPLES, build, split

XGBOOST_NAMES = {
    "splits": "weight",
    "total_gain": "total_gain",
    "mean_gain": "gain",
    "total_cover": "total_cover",
    "mean_cover": "cover",
}


@pytest.mark.parametrize(
    "name",
    ["1.7.6-cat-ubj", "1.7.6-early-stop-sklearn", "2.1.4-dart-softprob", "2.1.4-pruned-ubj", "3.1.3-cat-strings"],
)
def test_every_measure_equals_that_of_xgboost(name):
    path = case("xgboost", name).path
    booster, importance = xgboost.Booster(model_file=path), treeio.load(path).importance()

    for measure, kind in XGBOOST_NAMES.items():
        scores = booster.get_score(importance_type=kind)
        assert_allclose(getattr(importance, measure), [scores.get(name, 0) for name in importance.features], rtol=1e-5)


@pytest.mark.parametrize("gainless", [False, True])
def test_splits_and_gain_equal_those_of_lightgbm(gainless):
    lines = [line for line in (EXAMPLES / "late.txt").read_text().splitlines() if not line.startswith("tree_sizes")]
    if gainless:
        lines = [f"split_gain=0 {line.split(' ', 1)[1]}" if line.startswith("split_gain") else line for line in lines]
    text = "\n".join(lines) + "\n"
    booster, importance = lightgbm.Booster(model_str=text), treeio.load(text.encode()).importance()

    assert_array_equal(importance.splits, booster.feature_importance("split"))
    assert_allclose(importance.total_gain, booster.feature_importance("gain"), rtol=1e-6)


def test_pairs_equal_a_count_along_each_path():
    model = treeio.load(EXAMPLES / "late.txt")
    trees, splits, gains = model.ensemble.trees, Counter(), Counter()
    for node in trees.splits:
        above, parent = set(), trees.parent[node]
        while parent >= 0:
            above.add(trees.feature[parent])
            parent = trees.parent[parent]
        for other in above - {trees.feature[node]}:
            pair = tuple(model.feature_names[feature] for feature in sorted([other, trees.feature[node]]))
            splits[pair] += 1
            gains[pair] += trees.gain[node]

    pairs = model.importance().pairs

    assert pairs == [(*pair, splits[pair], pytest.approx(gain)) for pair, gain in gains.most_common(30)]


def test_without_gain_features_and_pairs_rank_by_splits():
    importance = build(split(0, 0.0, split(2, 1.0, 1, 2), split(2, 2.0, split(1, 0.0, 1, 2), 3))).importance()

    assert (importance.by, importance.order.tolist()) == ("splits", [2, 0, 1])
    assert importance.pairs[0][:3] == ("f0", "f2", 2)
    assert importance.to_frame()["total_gain"].null_count() == 3


def test_a_linear_model_ranks_by_its_coefficients():
    path = case("xgboost", "3.4.1-gblinear").path
    weights = xgboost.Booster(model_file=path).get_score()

    importance = treeio.load(path).importance()

    assert importance.by == "coefficient"
    assert_allclose(importance.values, np.abs(list(weights.values())), rtol=1e-6)


def test_another_ranking_orders_the_text_the_frame_and_the_dict():
    model = treeio.load(EXAMPLES / "delay.json")

    ranked = model.importance().ranked("splits", top=2)

    assert [line.split()[0] for line in str(ranked).splitlines()[2:5]] == ["month", "dest", "..."]
    assert ranked.to_frame().to_dicts() == ranked.to_dict()["features"]
    with pytest.raises(treeio.InputError, match="Choose from splits"):
        ranked.ranked("weight")

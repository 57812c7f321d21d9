"""The models that every target must reproduce: the golden ones, and shapes that those lack."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestClassifier

import treeio
from tests.corpus import CASES, case
from tests.export.samples import matrix, target
from treeio.conversion.probes import probe_rows
from treeio.layout import Conventions, Ensemble, Features, Objective, Ragged, Source, SplitKind, arrange
from treeio.runtime.scorer import Scorer

ODD_TEXT = ['say "hi"', "it's", "back\\slash\\", "line\nbreak", "*/ -- ??/", "'); DROP TABLE data; --", "%s :x $1 東京"]
ODD_VALUES = [np.nan, 0, -0.0, 1e-36, -1e-36, -1e-60, -0.5, -1, 2.5, 3 - 1e-12, 2**31, 2**32 + 2, 1e39, np.inf, -np.inf]


def golden(golden_case):
    ensemble = golden_case.load().ensemble.up_to()
    return replace(ensemble, missing=float(golden_case.meta.get("missing") or ensemble.missing))


def fitted(estimator, kind):
    X, signal = matrix(missing=False)
    return treeio.from_model(estimator.fit(X, target(signal, kind))).ensemble


def built(trees, features, conventions=None):
    rounds = np.arange(len(trees) + 1)
    return Ensemble(trees, rounds, [0.25], features, Objective("test"), conventions or Conventions(), Source("test"))


def full_trees(count, depth, features=8):
    rng, size = np.random.default_rng(0), 2 ** (depth + 1) - 1
    left = np.tile(np.where(np.arange(size) < size // 2, 2 * np.arange(size) + 1, -1), count)
    trees = arrange(
        np.arange(count + 1) * size,
        left,
        left + 1,
        feature=rng.integers(features, size=len(left)),
        threshold=rng.choice(rng.normal(size=255), len(left)),
        default_left=rng.random(len(left)) < 0.5,
        value=rng.normal(size=len(left)),
    )
    return built(trees, Features(features))


def chain(depth):
    node = np.arange(2 * depth + 1)
    left = np.where((node % 2 == 0) & (node < 2 * depth), node + 1, -1)
    trees = arrange(np.array([0, len(node)]), left, left + 1, feature=0 * node, threshold=node / 7, value=node * 1.0)
    return built(trees, Features(1))


def stumps(thresholds, sets, features, **conventions):
    """A stump on the first feature for each threshold and on the last for each set, with either default."""
    count, rng = 2 * (len(thresholds) + len(sets)), np.random.default_rng(0)
    is_set = np.repeat(np.tile([False] * len(thresholds) + [True] * len(sets), 2), 3)
    listed = [codes for each in ([[]] * len(thresholds) + sets) * 2 for codes in (each, [], [])]
    trees = arrange(
        np.arange(count + 1) * 3,
        np.tile([1, -1, -1], count),
        np.tile([2, -1, -1], count),
        feature=is_set * (features.count - 1),
        threshold=np.repeat(np.tile([*thresholds, *[np.nan] * len(sets)], 2), 3),
        kind=is_set * SplitKind.CATEGORICAL,
        default_left=np.arange(3 * count) < 3 * count / 2,
        value=rng.integers(1, 1000, 3 * count) * 1.0,
        categories=Ragged(np.cumsum([0, *map(len, listed)]), [code for codes in listed for code in codes]),
    )
    return built(trees, features, Conventions(**conventions))


def extremes(**conventions):
    thresholds = [-np.inf, -1e300, -3e38, -1e-40, 0, 1e-300, 0.1, 3e38, 1e300, np.inf]
    return stumps(
        thresholds, [[], [0], [3], [0, 2, 70, 100_000]], Features(2, categorical=frozenset([1])), **conventions
    )


def labelled(labels, names=("size", "kind")):
    """Each label has a stump of its own."""
    features = Features(len(names), tuple(names), frozenset([len(names) - 1]), {len(names) - 1: tuple(labels)})
    return stumps([0.5], [[code] for code in range(len(labels))], features)


BUILDERS = {str(golden_case): partial(golden, golden_case) for golden_case in CASES} | {
    "forest": partial(fitted, RandomForestClassifier(3, max_depth=4, random_state=0), "three classes"),
    "exponential-loss": partial(fitted, GradientBoostingClassifier(loss="exponential", n_estimators=3), "two classes"),
    "histogram": partial(fitted, HistGradientBoostingRegressor(max_iter=3, categorical_features=[2]), "number"),
    "extremes": extremes,
    "extremes-float32": partial(extremes, input_precision="float32", equal_goes_left=False, listed_go_left=False),
    "missing-zero": lambda: replace(golden(case("xgboost", "1.6.2-cat")), missing=0.0),
    "missing-tenth": lambda: replace(golden(case("xgboost", "3.4.1-gblinear")), missing=0.1),
    "missing-in-linear-leaves": lambda: replace(golden(case("lightgbm", "4.7.0-linear")), missing=0.1),
    "huge-margins": lambda: replace(golden(case("lightgbm", "2.2.3-multiclass")), base_margin=[900, 0, -900]),
}
every_model = pytest.mark.parametrize("name", BUILDERS)


@cache
def sample(name):
    """A model that takes codes, and rows that probe it."""
    ensemble = BUILDERS[name]()
    features = replace(ensemble.features, labels={}, unpaired_labels=(), damaged_labels=frozenset())
    ensemble, rows = replace(ensemble, features=features), probe_rows(ensemble, limit=200)
    values = np.array([*ODD_VALUES, ensemble.missing, ensemble.missing * (1 + 1e-9), ensemble.missing + 1e-6])
    if ensemble.trees.linear or ensemble.coefficients is not None:  # Sums of huge terms have no one right answer.
        rows, values = rows.clip(-100, 100), values[~(np.abs(values) > 100)]
    odd = np.resize(rows, (len(values) * features.count, features.count))
    odd[np.arange(len(odd)), np.arange(len(odd)) % features.count] = values.repeat(features.count)
    return ensemble, np.concatenate([rows, odd])


def assert_agrees(results, ensemble, rows):
    expected = Scorer(ensemble).predict(rows)
    tolerance = 3e-6 if expected.dtype == np.float32 else 1e-12
    assert results.shape == expected.shape
    assert_allclose(results, expected, rtol=tolerance, atol=tolerance)

import json
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose

import treeio
from tests.corpus import CASES, case
from tests.inspection.models import EXAMPLES, build, changed, split
from treeio.layout import Features

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"a b": RNG.normal(size=500), "c": RNG.normal(size=500), "d": pd.Categorical(RNG.choice([*"xyz"], 500))}
)
Y = (X["a b"] + X["c"] ** 2 + (X["d"] == "y") + RNG.normal(size=500) > 1.3).astype(int)


def train_lightgbm(rounds, frame=X, start=None, **settings):
    settings = {"objective": "binary", "verbose": -1, "num_leaves": 6} | settings
    return lightgbm.train(settings, lightgbm.Dataset(frame, Y), rounds, init_model=start)


def train_xgboost(rounds, start=None):
    matrix = xgboost.DMatrix(X, Y, enable_categorical=True)
    return xgboost.train({"objective": "binary:logistic", "max_depth": 3}, matrix, rounds, xgb_model=start)


def load(booster):
    is_lightgbm = isinstance(booster, lightgbm.Booster)
    return treeio.load(booster.model_to_string().encode() if is_lightgbm else bytes(booster.save_raw()))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_model_does_not_differ_from_itself(case):
    diff = treeio.diff(case.path, case.path)

    assert (diff.lineage.kind, diff.changes, diff.features, diff.parameters) == ("same", [], [], [])
    assert all(shift.old == shift.new for shift in diff.importance)


def test_any_two_models_compare():
    models = [case.load() for case in CASES]

    for old, new in zip(models, models[7:] + models[:7], strict=True):
        diff = treeio.diff(old, new)
        assert json.loads(diff.to_json(), parse_constant=pytest.fail)["lineage"]["kind"] == "unrelated"
        assert str(diff).startswith("Comparison")


@pytest.mark.parametrize("train", [train_lightgbm, train_xgboost])
def test_one_model_continues_another(train):
    first = train(5)
    old, new = load(first), load(train(3, start=first))

    forward, backward = treeio.diff(old, new), treeio.diff(new, old)

    assert (forward.continues, forward.lineage.shared_trees) == (True, 5)
    assert (backward.continues, backward.lineage.kind) == (False, "shortened")
    assert ("trees", "5", "8") in forward.changes


def test_refitted_and_diverging_models():
    first = train_lightgbm(5)
    branches = [
        load(train_lightgbm(3, start=first, learning_rate=rate, num_leaves=n)) for rate, n in [(0.1, 6), (0.3, 4)]
    ]

    diverging = treeio.diff(*branches)

    assert treeio.diff(load(first), load(first.refit(X, 1 - Y))).lineage.kind == "refitted"
    assert (diverging.lineage.kind, diverging.lineage.shared_trees) == ("diverges", 5)
    assert diverging.parameters == [("learning_rate", "0.1", "0.3"), ("num_leaves", "6", "4")]


@pytest.mark.parametrize(
    "other",
    [
        split(0, np.nextafter(1, 2), 1, split(1, {0, 3}, 2, 3)),
        split(0, 1.0, 1, split(1, {0, 3}, 2, 3), default_left=True),
        split(0, 1.0, 1, split(1, {1, 2}, 2, 3)),
        split(0, 1.0, 1, split(1, {0, 3}, 2, np.nextafter(3, 4))),
        split(0, 1.0, split(1, {0, 3}, 2, 3), 1),
    ],
    ids=["threshold", "missing", "categories", "leaf", "shape"],
)
def test_the_smallest_edit_shows(other):
    assert treeio.diff(build(split(0, 1.0, 1, split(1, {0, 3}, 2, 3))), build(other)).lineage.shared_trees == 0


def with_missing_as_unlisted(model):
    """LightGBM can say nothing else of a missing category without trees of another shape."""
    trees, unlisted_left = model.ensemble.trees, not model.ensemble.conventions.listed_go_left
    return changed(
        model, trees=replace(trees, default_left=np.where(trees.is_categorical, unlisted_left, trees.default_left))
    )


@pytest.mark.parametrize(("train", "target"), [(train_lightgbm, "xgboost"), (train_xgboost, "lightgbm")])
def test_continuing_is_seen_across_formats(train, target, tmp_path):
    first = train(5)
    old, new = (with_missing_as_unlisted(load(booster)) for booster in (first, train(3, start=first)))
    assert old.ensemble.trees.is_categorical.any()
    new.save(tmp_path / "new", format=target)

    diff = treeio.diff(old, tmp_path / "new")

    assert diff.continues
    assert diff.features == []


def test_features_and_labels_are_matched_by_name():
    old = Features(4, ("a", "b", "town", "kind"), frozenset([2, 3]), {2: ("X", "Y", "Z")})
    new = Features(4, ("town", "a", "kind", "e"), frozenset([0]), {0: ("W", "Y", "X")})

    diff = treeio.diff(
        build(split(0, 1.0, split(2, {0}, 1, 2), 3), features=old),
        build(split(1, 1.0, split(0, {2}, 1, 2), 3), features=new),
    )

    assert diff.lineage.kind == "same"
    assert [(change.kind, change.features, change.labels) for change in diff.features] == [
        ("added", ("e",), ()),
        ("removed", ("b",), ()),
        ("reordered", ("town", "a"), ()),
        ("labels_added", ("town",), ("W",)),
        ("labels_removed", ("town",), ("Z",)),
        ("labels_recoded", ("town",), ("X",)),
        ("type", ("kind",), ()),
    ]


def test_scores_and_importance_move_as_in_the_libraries():
    old, new = train_xgboost(5), train_lightgbm(20, X[["d", "c", "a b"]])
    before, after = old.inplace_predict(X), new.predict(X[["d", "c", "a b"]])
    farthest = np.argsort(-np.abs(after - before), kind="stable")[:10]
    gains = new.feature_importance("gain")

    diff = treeio.diff(load(old), load(new), X.assign(id=[f"r{row}" for row in range(500)]), keep=["id"])

    scores = diff.to_dict()["scores"]
    assert [(row["row"], row["kept"]) for row in scores["moved_most"]] == [(i, {"id": f"r{i}"}) for i in farthest]
    assert scores["rows_changing_class"] == ((before > 0.5) != (after > 0.5)).sum() > 0
    assert_allclose(diff.scores.change[:, 0], after - before, atol=1e-6)
    assert scores["distance"]["max"] == pytest.approx(np.abs(after - before).max())
    assert {shift.feature: shift.new for shift in diff.importance}["d"] == pytest.approx(gains[0] / gains.sum())
    assert ("objective", "binary:logistic", "binary") in diff.changes
    assert f"r{farthest[0]}" in str(diff)


def test_data_that_cannot_be_compared_is_refused():
    model = treeio.load(EXAMPLES / "delay.json")
    features = model.ensemble.features
    swapped = changed(model, features=replace(features, names=(*features.names[1::-1], *features.names[2:])))
    classes = case("xgboost", "3.5.0-softprob").load()
    single = build(0.0, features=classes.ensemble.features)

    with pytest.raises(treeio.InputError, match="needs column names"):
        treeio.diff(model, swapped, np.ones((2, 9)))
    with pytest.raises(treeio.InputError, match="no rows"):
        treeio.diff(model, model, np.ones((0, 9)))
    with pytest.raises(treeio.InputError, match="do not compare"):
        treeio.diff(classes, single, np.ones((2, classes.ensemble.features.count)))
    with pytest.raises(treeio.InputError, match="does not fit the old model"):
        treeio.diff(model, model, X)


def test_one_array_of_codes_cannot_serve_models_that_code_labels_differently():
    old = treeio.load(EXAMPLES / "delay.json")
    origin = old.feature_names.index("origin")
    new = old.with_labels({"origin": old.ensemble.features.labels[origin][::-1]})
    rows = np.zeros((3, len(old.feature_names)))
    assert not treeio.diff(old, old, rows).scores.distance.any()
    with pytest.raises(treeio.InputError, match="code the labels of 'origin' differently"):
        treeio.diff(old, new, rows)


def test_a_kept_column_is_no_feature_of_a_model_without_names():
    rows = np.random.default_rng(0).normal(size=(50, 2))
    old, new = (xgboost.XGBRegressor(n_estimators=count).fit(rows, rows[:, 0]) for count in (1, 2))
    frame = pd.DataFrame({"id": range(100, 150), "a": rows[:, 0], "b": rows[:, 1]})
    scores = treeio.diff(treeio.from_model(old), treeio.from_model(new), frame, keep=["id"]).scores
    assert_allclose(scores.new[:, 0], new.predict(rows))
    assert scores.to_dict()["moved_most"][0]["kept"] == {"id": 100 + scores.moved_most[0]}

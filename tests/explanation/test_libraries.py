"""SHAP values against XGBoost's, LightGBM's and the shap package's."""

import json

import lightgbm
import numpy as np
import pytest
import shap
import xgboost

import treeio
from tests.corpus import CASES, public_models
from tests.explanation.games import assert_adds_up, assert_close
from treeio.conversion.probes import probe_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated")
newest_xgboost = pytest.mark.skipif(
    tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 3), reason="needs XGBoost 3.3"
)


def training_table(outputs=1, classes=0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 6)).astype(np.float32)
    X[:, 0] = rng.integers(12, size=len(X))
    X[rng.random(X.shape) < 0.1] = 0
    y = X[:, [1]] * X[:, 2 : 2 + outputs] + np.sin(X[:, [0]]) + rng.normal(size=(len(X), outputs))
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, np.abs(y[:, 0]).astype(int) % classes if classes else y.squeeze()


def matrix(rows, labels=None):
    return xgboost.DMatrix(rows, labels, feature_types=["c", *"qqqqq"], enable_categorical=True)


def edge_rows(model, dtype):
    """On and beside the thresholds, with NaN, zero and unseen categories. XGBoost refuses infinities."""
    rows = probe_rows(model.ensemble, dtype, limit=300)
    return rows[~np.isinf(rows).any(axis=1)] if dtype == np.float32 else rows


def assert_like_xgboost(why, contributions):
    theirs = np.moveaxis(contributions, 1, -1) if contributions.ndim == 3 else contributions
    scale = max(1, np.abs(why.margins).max())
    assert why.values.shape == theirs[:, :-1].shape
    assert_close(why.values, theirs[:, :-1], scale)
    assert_close(why.base_values, theirs[:, -1], scale)


def assert_like_lightgbm(why, contributions):
    theirs = np.moveaxis(contributions.reshape(len(why), -1, why.features.count + 1), 1, -1)
    scale = max(1, np.abs(why.margins).max())
    assert_close(why.values, theirs[:, :-1], scale, 1e-9)
    assert_close(why.base_values, theirs[:, -1], scale, 1e-9)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_golden_models_add_up_or_say_why_not(case):
    model, rows = case.load(), case.rows()
    trees, margins = model.ensemble.trees, model.predict(rows, margin=True)
    if trees.linear:
        with pytest.raises(treeio.InputError, match="linear leaves"):
            model.explain(rows, rows)
        return
    if not np.isfinite(margins).all():
        with pytest.raises(treeio.InputError, match="not finite"):
            model.explain(rows)
        return
    assert_adds_up(model.explain(rows, rows[:20]), margins)
    if np.isnan(trees.cover[trees.splits]).any():
        with pytest.raises(treeio.InputError, match=r"stores no cover.*background"):
            model.explain(rows)
        return
    why = model.explain(rows)
    assert_adds_up(why, margins)
    assert np.array_equal(why.predictions, model.predict(rows))
    assert_close(model.interactions(rows).sum(axis=2), why.values, max(1, np.abs(margins).max()))
    if case.has("contribs"):
        assert_like_xgboost(model.explain(rows, rounds="all"), case.array("contribs"))
    if case.library == "lightgbm":
        assert_like_lightgbm(why, lightgbm.Booster(model_file=case.path).predict(rows, pred_contrib=True))


@pytest.mark.parametrize(
    ("parameters", "table"),
    [
        ({"max_depth": 8}, {}),
        ({"objective": "binary:logistic", "booster": "dart", "rate_drop": 0.4}, {"classes": 2}),
        ({"objective": "multi:softmax", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.7}, {"classes": 3}),
        pytest.param({"multi_strategy": "multi_output_tree"}, {"outputs": 3}, marks=newest_xgboost),
    ],
    ids=["deep", "dart", "multiclass-forest", "vector-leaves"],
)
def test_values_and_interactions_match_xgboost(parameters, table):
    booster = xgboost.train(parameters, matrix(*training_table(**table)), 6)
    model = treeio.load(bytes(booster.save_raw()))
    rows = edge_rows(model, np.float32)
    why = model.explain(rows)
    assert_like_xgboost(why, booster.predict(matrix(rows), pred_contribs=True))
    assert_like_xgboost(model.explain(rows, rounds=2), booster[:2].predict(matrix(rows), pred_contribs=True))
    theirs = booster.predict(matrix(rows), pred_interactions=True)[..., :-1, :-1]
    theirs = np.moveaxis(theirs, 1, -1) if theirs.ndim == 4 else theirs
    assert_close(model.interactions(rows), theirs, np.abs(why.margins).max())


def test_a_linear_model_matches_xgboost():
    X, y = training_table(classes=3)
    booster = xgboost.train(
        {"booster": "gblinear", "objective": "multi:softprob", "num_class": 3}, xgboost.DMatrix(X, y)
    )
    why = treeio.load(bytes(booster.save_raw())).explain(X)
    assert_like_xgboost(why, booster.predict(xgboost.DMatrix(X), pred_contribs=True))


@newest_xgboost
@pytest.mark.parametrize("nodes", [[14], [2], [2, 5, 6], [5, 6], [0]], ids=str)
def test_zero_cover_matches_xgboost(nodes):
    X, y = training_table()
    document = json.loads(xgboost.train({"max_depth": 3}, matrix(X, y), 2).save_raw("json"))
    for node in nodes:
        document["learner"]["gradient_booster"]["model"]["trees"][0]["sum_hessian"][node] = 0.0
    edited = json.dumps(document).encode()
    theirs = xgboost.Booster(model_file=bytearray(edited)).predict(matrix(X), pred_contribs=True)
    why = treeio.load(edited).explain(X)
    assert_close(why.values, theirs[:, :-1])
    assert_adds_up(why, why.margins)


@newest_xgboost
def test_depth_40_matches_xgboost():
    rng = np.random.default_rng(0)
    X = (rng.random((1500, 60)) < 0.02).astype(np.float32)
    booster = xgboost.train({"max_depth": 40, "lambda": 0}, xgboost.DMatrix(X, X @ rng.uniform(1, 3, 60)), 2)
    model = treeio.load(bytes(booster.save_raw()))
    assert model.ensemble.trees.tree_depth.min() == 40
    rows = np.r_[X[:50], rng.random((50, 60)) < 0.5].astype(np.float32)
    assert_like_xgboost(model.explain(rows), booster.predict(xgboost.DMatrix(rows), pred_contribs=True))


@pytest.mark.parametrize(
    ("parameters", "table"),
    [
        ({"zero_as_missing": True, "num_leaves": 80, "min_data_in_leaf": 2}, {}),
        ({"objective": "multiclass", "num_class": 3, "boosting": "dart"}, {"classes": 3}),
        ({"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}, {"classes": 2}),
    ],
    ids=["zero-as-missing", "multiclass-dart", "forest"],
)
def test_values_match_lightgbm(parameters, table):
    data = lightgbm.Dataset(*training_table(**table), categorical_feature=[0])
    booster = lightgbm.train({"verbose": -1, "min_data_per_group": 5} | parameters, data, 6)
    model = treeio.load(booster.model_to_string().encode())
    rows = edge_rows(model, np.float64)
    assert_like_lightgbm(model.explain(rows), booster.predict(rows, pred_contrib=True))


@pytest.mark.parametrize("path", [*public_models("xgboost"), *public_models("lightgbm")])
def test_published_models_add_up(path):
    model = treeio.load(path)
    if model.ensemble.trees.linear:
        pytest.skip("linear leaves have no exact SHAP values")
    rows = probe_rows(model.ensemble, limit=20)[:20]
    assert_adds_up(model.explain(rows), model.predict(rows, margin=True))


def test_interventional_values_match_the_shap_package():
    X, y = training_table()
    booster = xgboost.train({"max_depth": 7}, xgboost.DMatrix(X, y), 10)
    theirs = shap.TreeExplainer(booster, X[:100], feature_perturbation="interventional")
    why = treeio.load(bytes(booster.save_raw())).explain(X[100:200], X[:100])
    assert_close(why.values, theirs.shap_values(X[100:200]))
    assert_close(why.base_values, np.full(100, theirs.expected_value))

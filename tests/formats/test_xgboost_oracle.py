"""The installed XGBoost trains, saves and answers, on rows that sit on and beside every threshold."""

import gzip

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from tests.corpus import case, public_models
from tests.synthetic import edge_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RELEASE = tuple(map(int, xgboost.__version__.split(".")[:2]))

SETTINGS = {
    **{
        objective: {"objective": objective}
        for objective in [
            *("reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror", "reg:pseudohubererror", "reg:logistic"),
            *("reg:gamma", "reg:tweedie", "count:poisson", "survival:cox"),
            *("binary:logistic", "binary:logitraw", "binary:hinge", "rank:pairwise", "rank:ndcg", "rank:map"),
        ]
    },
    "softprob": {"objective": "multi:softprob", "num_class": 3},
    "softmax": {"objective": "multi:softmax", "num_class": 3},
    "quantiles": {"objective": "reg:quantileerror", "quantile_alpha": [0.4, 0.5, 0.6]},
    "forest": {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.5},
    "leaf-wise": {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 300},
    "dart": {"booster": "dart", "rate_drop": 0.5},
    "pruned": {"tree_method": "exact", "gamma": 0.3},
    "vector leaves": {"objective": "multi:softprob", "num_class": 3, "multi_strategy": "multi_output_tree"},
}


def train(parameters, rounds=6):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(1500, 3)), rng.integers(3, size=1500), rng.integers(70, size=1500)]
    y = 1 / (1 + np.exp(X[:, 0] * X[:, 1] - np.sin(X[:, 4]) - X[:, 3] + rng.normal(size=1500)))
    X[rng.random(X.shape) < 0.1] = np.nan
    if parameters.get("objective", "").startswith(("binary", "rank", "multi")):
        y = np.floor(y * parameters.get("num_class", 2))
    numeric_only = {"tree_method", "multi_strategy"} & set(parameters) or parameters.get("booster") == "gblinear"
    data = xgboost.DMatrix(X, y, feature_types=list("qqqqq" if numeric_only else "qqqcc"), enable_categorical=True)
    return xgboost.train(parameters, data, rounds)


def matrix(booster, rows, **options):
    """XGBoost's own container, which refuses infinities."""
    names = {"feature_names": booster.feature_names, "feature_types": booster.feature_types}
    return xgboost.DMatrix(rows, **names, **options, enable_categorical=True)


def assert_agrees(model, booster, rows, tolerance=0):
    finite = rows.clip(-3e38, 3e38)
    data = matrix(booster, finite)
    expected = booster.predict(data, output_margin=True)
    assert_allclose(model.predict(finite, margin=True, rounds="all"), expected, rtol=0, atol=tolerance, strict=True)
    assert_allclose(model.predict(finite, rounds="all"), booster.predict(data), rtol=0, atol=tolerance, strict=True)
    if len(model.ensemble.trees):
        leaves = booster.predict(data, pred_leaf=True).reshape(len(rows), -1)
        assert_array_equal(model.predict_leaves(finite, rounds="all"), leaves)


@pytest.mark.parametrize("encoding", ["json", "ubj"])
@pytest.mark.parametrize("name", SETTINGS)
def test_same_bits_and_leaves(name, encoding):
    booster = train(SETTINGS[name])
    model = treeio.load(booster.save_raw(encoding))
    rows = edge_rows(model.ensemble, 3000)

    assert_agrees(model, booster, rows)
    assert_agrees(model, booster, rows[:2])
    if name != "dart":  # Before 3.3, DART adds in another order here.
        assert_array_equal(model.predict(rows, margin=True), booster.inplace_predict(rows, predict_type="margin"))


def test_a_linear_model():
    booster = train({"booster": "gblinear", "objective": "multi:softprob", "num_class": 3})
    rows = np.random.default_rng(1).normal(size=(2000, 5))
    rows[::7, 2] = np.nan

    assert_agrees(treeio.load(booster.save_raw("json")), booster, rows)


def test_options_mean_what_they_mean_to_xgboost():
    booster = train(SETTINGS["forest"])
    model = treeio.load(booster.save_raw())
    rows = edge_rows(model.ensemble, 1000).clip(-9, 99)
    base_margin = np.random.default_rng(2).normal(size=(1000, 3))

    expected = booster.predict(matrix(booster, rows, missing=0, base_margin=base_margin), iteration_range=(0, 4))

    assert_array_equal(model.predict(rows, rounds=4, missing=0, base_margin=base_margin), expected)


@pytest.mark.parametrize("objective", ["binary:logistic", "count:poisson"])
def test_base_scores_take_their_link_to_the_last_bit(objective):
    data = xgboost.DMatrix(np.zeros((1, 1)), [1])
    for base_score in np.random.default_rng(3).random(150):
        booster = xgboost.train({"objective": objective, "base_score": base_score}, data, 1)
        margin = treeio.load(booster.save_raw()).predict(np.zeros((1, 1)), margin=True)
        assert margin == booster.predict(xgboost.DMatrix(np.zeros((1, 1))), output_margin=True)


def test_invalid_categories_follow_todays_rule_in_old_files():
    old = case("xgboost", "1.6.2-cat-invalid")

    assert_agrees(old.load(), xgboost.Booster(model_file=old.path), old.rows())


def test_a_name_with_a_backslash_before_u():
    booster = train({})
    booster.feature_names = ["C:\\users", "a\\\\u", "é", "d", "e"]

    assert treeio.load(booster.save_raw("json")).feature_names == tuple(booster.feature_names)


@pytest.mark.parametrize("path", public_models("xgboost"))
def test_published_models(path):
    model = treeio.load(path)
    rows = edge_rows(model.ensemble, 1500)
    version = tuple(map(int, model.ensemble.source.version.split(".")[:2]))
    if path.name.startswith("xgb2code_small") or version > RELEASE:  # XGBoost refuses or misreads these.
        assert np.isfinite(model.predict(rows)).all()
        return
    booster = xgboost.Booster(model_file=bytearray(gzip.decompress(path.read_bytes())))

    assert_agrees(model, booster, rows.clip(-1e6, 1e6))

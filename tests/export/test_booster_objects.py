"""Live XGBoost and LightGBM objects give their own answers, and so does LightGBM's dump."""

import json

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from tests.conversion.oracles import XGBOOST
from tests.corpus import CASES, case
from tests.export.samples import answers, edge_rows, matrix, table, target

QUIET = {"n_estimators": 6, "verbose": -1}


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (xgboost.XGBRegressor(n_estimators=6, missing=-999), "number"),
        (xgboost.XGBRegressor(n_estimators=6, booster="gblinear"), "number"),
        (xgboost.XGBRFRegressor(n_estimators=6), "two numbers"),
        (xgboost.XGBClassifier(n_estimators=6, missing=0), "two classes"),
        (xgboost.XGBClassifier(n_estimators=3, objective="multi:softmax"), "three classes"),
        (lightgbm.LGBMRegressor(objective="poisson", **QUIET), "count"),
        (lightgbm.LGBMClassifier(**QUIET), "two classes"),
        (lightgbm.LGBMClassifier(**QUIET), "three classes"),
    ],
    ids=lambda value: str(value).partition("(")[0],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_wrappers_keep_their_answers_classes_and_missing_value(estimator, kind):
    X, signal = matrix()
    y = target(signal, kind)
    if isinstance(estimator, xgboost.XGBClassifier):
        y = np.unique(y, return_inverse=True)[1]
    model = treeio.from_model(estimator.fit(X, y))
    rows = edge_rows(model, X, extra=(np.nan, 0.0, -999.0))

    assert_allclose(model.predict(rows), answers(estimator, rows), rtol=1e-6, atol=1e-7, strict=True)
    assert model.classes == (tuple(estimator.classes_) if "classes" in kind else None)


@pytest.mark.parametrize(
    "estimator",
    [
        xgboost.XGBRegressor(n_estimators=6, enable_categorical=True),
        lightgbm.LGBMRegressor(min_data_per_group=5, **QUIET),
    ],
    ids=["xgboost", "lightgbm"],
)
def test_labelled_frames(estimator):
    frame, signal = table()
    if XGBOOST < (3, 4):  # It would cut non-ASCII labels short.
        frame["city"] = frame["city"].str.encode("ascii", "backslashreplace").str.decode("ascii")
    coded = frame.astype({"city": "category", "shop": "category"})
    estimator.fit(coded, signal)

    assert_array_equal(treeio.from_model(estimator).predict(frame), estimator.predict(coded))


def test_the_xgboost_wrapper_stops_at_its_best_round_and_its_booster_does_not():
    X, y = matrix()
    wrapper = xgboost.XGBRegressor(learning_rate=1, early_stopping_rounds=3)
    booster = wrapper.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False).get_booster()

    assert (wrapper.predict(X) != booster.inplace_predict(X)).any()
    assert_array_equal(treeio.from_model(wrapper).predict(X), wrapper.predict(X))
    assert_array_equal(treeio.from_model(booster).predict(X), booster.inplace_predict(X))


def test_a_lightgbm_booster_stops_at_its_best_round():
    X, y = matrix()
    booster = lightgbm.train(
        {"learning_rate": 1, "early_stopping_round": 3, "verbose": -1},
        lightgbm.Dataset(X[:200], y[:200]),
        valid_sets=[lightgbm.Dataset(X[200:], y[200:])],
        keep_training_booster=True,
    )
    model = treeio.from_model(booster)

    assert model.ensemble.n_rounds > booster.best_iteration
    assert_array_equal(model.predict(X), booster.predict(X))
    assert_array_equal(model.predict(X, rounds="all"), booster.predict(X, num_iteration=-1))


@pytest.mark.parametrize("untrained", [xgboost.XGBRegressor(), xgboost.Booster(), lightgbm.LGBMClassifier()], ids=type)
def test_untrained_objects_are_refused(untrained):
    with pytest.raises(treeio.ModelFormatError, match=r"fitted|trained"):
        treeio.from_model(untrained)


@pytest.mark.parametrize("golden", [golden for golden in CASES if golden.library == "lightgbm"], ids=str)
def test_a_dump_scores_as_its_model_does(golden):
    dump = lightgbm.Booster(model_file=golden.path).dump_model()
    model, original, rows = treeio.load(json.dumps(dump).encode()), golden.load(), golden.rows()
    if golden.folder.name.startswith("2.2"):  # Today's LightGBM dumps that release's 1e300 as it dumps inf.
        rows = rows.clip(-1e299, 1e299)

    assert_array_equal(model.predict(rows), original.predict(rows))
    assert_array_equal(model.predict_leaves(rows), original.predict_leaves(rows))
    assert_array_equal(
        model.ensemble.trees.cover[model.ensemble.trees.splits],
        original.ensemble.trees.cover[original.ensemble.trees.splits],
    )
    assert model.ensemble.features == original.ensemble.features


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("left_child", None, "tree 0: a node is absent"),
        ("threshold", None, "tree 0: a node lacks its 'threshold'"),
        ("threshold", "high", "'threshold' is not a list of numbers"),
        ("decision_type", ">", "unknown type '>'"),
        ("decision_type", "==", "not a category code"),
        ("split_feature", 99, "beyond the model's"),
    ],
)
def test_a_damaged_dump_is_refused(key, value, message):
    dump = lightgbm.Booster(model_file=case("lightgbm", "4.7.0-fair").path).dump_model()
    dump["tree_info"][0]["tree_structure"][key] = value

    with pytest.raises(treeio.ModelFormatError, match=message):
        treeio.load(json.dumps(dump).encode())

"""scikit-learn's estimators give their own answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, linear_model, model_selection, pipeline, preprocessing, tree

import treeio
from tests.export.samples import answers, edge_rows, matrix, table, target

FEW = {"n_estimators": 5, "random_state": 0}
TREES_TAKE_CATEGORIES = "categorical_features" in tree.DecisionTreeRegressor().get_params()

ESTIMATORS = [
    (tree.DecisionTreeRegressor(max_depth=6), "number"),
    (tree.DecisionTreeClassifier(class_weight="balanced"), "three classes"),
    (tree.ExtraTreeRegressor(max_leaf_nodes=20, random_state=0), "two numbers"),
    (ensemble.RandomForestRegressor(**FEW), "number"),
    (ensemble.RandomForestRegressor(criterion="poisson", max_depth=4, **FEW), "count"),
    (ensemble.RandomForestClassifier(**FEW), "two classes"),
    (ensemble.ExtraTreesClassifier(max_depth=5, **FEW), "three classes"),
    (ensemble.ExtraTreesRegressor(max_depth=5, **FEW), "two numbers"),
    (ensemble.GradientBoostingRegressor(loss="huber", **FEW), "number"),
    (ensemble.GradientBoostingRegressor(loss="quantile", init="zero", **FEW), "number"),
    (ensemble.GradientBoostingClassifier(**FEW), "two classes"),
    (ensemble.GradientBoostingClassifier(loss="exponential", **FEW), "two classes"),
    (ensemble.GradientBoostingClassifier(subsample=0.5, **FEW), "three classes"),
    (ensemble.HistGradientBoostingRegressor(max_iter=5), "number"),
    (ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=5), "count"),
    (ensemble.HistGradientBoostingClassifier(max_iter=5), "two classes"),
    (ensemble.HistGradientBoostingClassifier(max_iter=5), "three classes"),
]


def categorical_estimators(columns):
    yield ensemble.HistGradientBoostingRegressor(max_iter=8, min_samples_leaf=5, categorical_features=columns)
    if TREES_TAKE_CATEGORIES:
        yield tree.DecisionTreeRegressor(categorical_features=columns, random_state=0)
        yield ensemble.RandomForestRegressor(categorical_features=columns, **FEW)
        yield ensemble.ExtraTreesRegressor(categorical_features=columns, **FEW)


@pytest.mark.parametrize(("estimator", "kind"), ESTIMATORS, ids=lambda value: str(value).partition("(")[0])
def test_answers_on_and_beside_every_threshold(estimator, kind):
    takes_nan = not type(estimator).__name__.startswith("Gradient")
    X, signal = matrix(missing=takes_nan)
    model = treeio.from_model(estimator.fit(X, target(signal, kind)))
    rows = edge_rows(model, X, extra=(np.nan, 0.0) if takes_nan else (0.0,))

    for given in (rows, rows.astype(np.float32)):
        assert_allclose(model.predict(given), answers(estimator, given), rtol=1e-13, atol=1e-14, strict=True)
    assert model.classes == (tuple(estimator.classes_) if "classes" in kind else None)


@pytest.mark.parametrize("estimator", [*categorical_estimators([2])], ids=lambda value: type(value).__name__)
def test_an_array_holds_the_numbers_that_were_labels_in_training(estimator):
    X, signal = matrix()
    X[::9, 2] = np.nan
    model = treeio.from_model(estimator.fit(X, signal))
    rows = edge_rows(model, X)
    rows[::5, 2] = np.resize([0, 1, 4, 41, 300, -1], len(rows[::5]))

    assert_allclose(model.predict(rows), estimator.predict(rows), rtol=1e-13, atol=1e-14)


@pytest.mark.filterwarnings("ignore:.*(unseen|not know|label)")
@pytest.mark.parametrize("estimator", [*categorical_estimators("from_dtype")], ids=lambda value: type(value).__name__)
def test_labelled_frames_with_unseen_and_missing_labels(estimator):
    dtypes = {"city": "category", "shop": "category"}
    frame, signal = table()
    frame.loc[::11, "city"] = np.nan
    model = treeio.from_model(estimator.fit(frame.astype(dtypes), signal))
    new, _ = table(seed=1)
    new.loc[::7, "city"], new.loc[::13, "city"], new.loc[::5, "shop"] = "Atlantis", np.nan, 5

    for given in (new, new.astype(dtypes)):
        assert_allclose(model.predict(given), estimator.predict(given), rtol=1e-13, atol=1e-14)
    assert model.feature_names == tuple(frame.columns)


def test_leaves_keep_their_numbers():
    X, signal = matrix()
    forest = ensemble.RandomForestRegressor(**FEW).fit(X, signal)

    assert_array_equal(treeio.from_model(forest).predict_leaves(X), forest.apply(X))


def test_rounds_are_boosting_stages():
    X, signal = matrix(missing=False)
    booster = ensemble.GradientBoostingClassifier(**FEW).fit(X, target(signal, "three classes"))

    assert_allclose(treeio.from_model(booster).predict(X, rounds=2), [*booster.staged_predict_proba(X)][1])


def test_a_forest_is_explained_on_the_scale_of_its_probabilities():
    shap = pytest.importorskip("shap")
    X, signal = matrix(missing=False)
    forest = ensemble.RandomForestClassifier(max_depth=5, **FEW).fit(X, target(signal, "three classes"))

    values = treeio.from_model(forest).explain(X[:20]).values

    assert_allclose(values, shap.TreeExplainer(forest).shap_values(X[:20]), atol=1e-9)


def refusals():
    X, y = matrix(missing=False)
    stump = tree.DecisionTreeRegressor(max_depth=1)
    histogram = ensemble.HistGradientBoostingRegressor
    yield ensemble.RandomForestRegressor(), "RandomForestRegressor: it has not been fitted"
    yield linear_model.Ridge().fit(X, y), "Ridge: treeio reads"
    yield ensemble.IsolationForest(**FEW).fit(X), "IsolationForest: treeio reads"
    yield pipeline.make_pipeline(preprocessing.StandardScaler(), stump), r"Pass `pipeline\[-1\]`"
    yield model_selection.GridSearchCV(stump, {}, cv=2).fit(X, y), "best_estimator_"
    yield ensemble.GradientBoostingRegressor(init=linear_model.Ridge(), **FEW).fit(X, y), "starts from a Ridge"
    yield tree.DecisionTreeClassifier().fit(X, np.c_[y > 0, y > 1]), "several targets"
    yield tree.DecisionTreeClassifier().fit(X, y * 0), "only one class"
    yield histogram(max_iter=1, categorical_features=[2]).fit(X - 5, y), "categories of 'f2'"
    with_none = pd.DataFrame({"a": np.where(y > 0, "x", None)}, dtype=object)
    yield histogram(max_iter=1, categorical_features=["a"]).fit(with_none, y), "None in 'a'"
    yield "model.json", "treeio.load"


def test_refusals_say_what_would_work():
    for refused, message in refusals():
        with pytest.raises(treeio.ModelFormatError, match=message):
            treeio.from_model(refused)


@pytest.mark.parametrize("suffix", ["treeio", "json", "txt"])
@pytest.mark.parametrize("kind", ["two classes", "three classes"])
def test_a_forest_converts(kind, suffix, tmp_path):
    X, signal = matrix()
    forest = ensemble.RandomForestClassifier(max_depth=4, **FEW).fit(X, target(signal, kind))

    treeio.from_model(forest).save(tmp_path / f"forest.{suffix}")

    assert_allclose(treeio.load(tmp_path / f"forest.{suffix}").predict(X), answers(forest, X), atol=1e-6)

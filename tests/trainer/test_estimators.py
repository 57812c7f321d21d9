from dataclasses import fields

import numpy as np
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import treeio
from tests.trainer.samples import numbers, queries_for, shops, target_for
from treeio.sklearn import TreeioClassifier, TreeioRanker, TreeioRegressor
from treeio.trainer.parameters import Parameters


@pytest.mark.filterwarnings("ignore:Without `groups`")
@parametrize_with_checks([TreeioRegressor(), TreeioClassifier(), TreeioRanker()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_every_training_parameter_is_offered_with_its_default():
    offered = TreeioRegressor().get_params() | TreeioClassifier().get_params()
    assert {field.name: field.default for field in fields(Parameters)}.items() <= offered.items()


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_frame_with_text_gives_the_model_of_train(convert):
    X, y = shops()
    options = {"objective": "huber", "rounds": 7, "monotone": {"area": 1}}
    estimator = TreeioRegressor(**options).fit(convert(X), y)
    assert_array_equal(estimator.predict(convert(X)), treeio.train(X, y, **options).predict(X))
    assert estimator.model_.feature_names == tuple(estimator.feature_names_in_)
    assert estimator.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("labels", [["yes", "no"], [True, False], [30, 4, -1], ["b", "C", "a"]], ids=str)
def test_the_classifier_answers_with_labels(labels):
    X, _ = numbers()
    y = np.array(labels)[np.digitize(X[:, 0], [0, 1][: len(labels) - 1])]
    estimator = TreeioClassifier(rounds=30).fit(X, y)
    assert estimator.score(X, y) > 0.99
    assert_allclose(estimator.predict_proba(X).sum(axis=1), 1)


def test_early_stopping_on_a_share_or_on_given_rows():
    X, y = numbers(600)
    estimator = TreeioRegressor(rounds=500, learning_rate=0.5, early_stopping=5, validation=0.2)
    for options in {}, {"validation": (X[400:], y[400:])}:
        assert 1 < estimator.fit(X[:400], y[:400], **options).model_.ensemble.n_rounds < 200


def test_the_ranker_gives_the_model_of_train():
    X, y = numbers()
    y, groups = target_for("lambdarank", y), queries_for("lambdarank", y)
    estimator = TreeioRanker(rounds=5).fit(X, y, groups=groups)
    assert_array_equal(estimator.predict(X), treeio.train(X, y, "lambdarank", groups=groups, rounds=5).predict(X))


def test_a_pipeline_is_searched_in_two_processes():
    X, y = shops()
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town", "kind"]), remainder="passthrough"
    )
    pipeline = make_pipeline(encode, TreeioClassifier(rounds=30))
    search = GridSearchCV(pipeline, {"treeioclassifier__max_depth": [1, 5]}, cv=2, n_jobs=2, error_score="raise")
    search.fit(X, y > 0)
    assert search.best_params_ == {"treeioclassifier__max_depth": 5}
    assert search.best_score_ > 0.8


@pytest.mark.parametrize("later", [["b", "c", "d"], ["b", "d"]], ids=str)
def test_a_continued_classifier_keeps_the_classes_that_its_rows_lack(later):
    X, _ = numbers()
    y = np.array(list("abcd"))[np.digitize(X[:, 0], [-1, 0, 1])]
    start, kept = TreeioClassifier(rounds=30).fit(X, y), np.isin(y, later)
    estimator = TreeioClassifier(rounds=2).fit(X[kept], y[kept], start_from=start.model_)
    assert_array_equal(estimator.classes_, start.classes_)
    assert estimator.score(X[kept], y[kept]) > 0.99


def test_a_classifier_continues_only_a_model_of_probabilities():
    X, y = numbers()
    start = xgboost.train({"objective": "binary:logitraw"}, xgboost.DMatrix(X, y > 0), 2)
    with pytest.raises(treeio.InputError, match="probabilities"):
        TreeioClassifier().fit(X, y > 0, start_from=treeio.from_model(start))

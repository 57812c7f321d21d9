"""Models that come from live objects and from the trainer, and not from a file."""

import polars as pl
import pytest
from catboost import CatBoostClassifier
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier

import treeio
from tests.inspection.models import EXAMPLES

FLIGHTS = pl.read_csv(EXAMPLES / "flights.csv", n_rows=500).drop_nulls().to_pandas()
X = FLIGHTS[["dep_delay", "distance", "origin"]].astype({"origin": "category"})
Y = FLIGHTS["arr_delay"] + 50 * (X["origin"] == "JFK")


def forest():
    return treeio.from_model(RandomForestClassifier(3, max_depth=3, random_state=0).fit(X.iloc[:, :2], Y > 15))


def histogram():
    return treeio.from_model(HistGradientBoostingRegressor(max_iter=3).fit(X, Y))


def catboost():
    settings = {"depth": 3, "one_hot_max_size": 5, "thread_count": 1, "allow_writing_files": False, "verbose": 0}
    return treeio.from_model(CatBoostClassifier(5, cat_features=["origin"], **settings).fit(X, Y > 15))


def trained():
    return treeio.train(X, Y, rounds=3, threads=1)


@pytest.mark.parametrize(
    ("make", "output", "condition"),
    [
        (forest, "the probability of class True", "dep_delay <= "),
        (histogram, "the target's mean", "origin in {'"),
        (catboost, "the probability of class True", "origin in {hash "),
        (trained, "the target's mean", "origin in {'"),
    ],
)
def test_every_view_works(make, output, condition):
    model = make()

    assert model.summary().to_dict()["output"] == output
    assert condition in model.dump("rules")
    assert model.importance().share.sum() == pytest.approx(1)
    assert model.trace(X[:1]).prediction == model.predict(X[:1])[0]
    assert len(model.nodes()) == model.ensemble.trees.n_nodes
    assert treeio.diff(model, model, X).to_dict()["scores"]["rows_moved"] == 0
    assert output.split("'")[0] in model.report().html


def test_the_trainers_history_makes_a_learning_curve():
    model = treeio.train(X, Y, rounds=4, validation={"held out": (X, Y)}, threads=1)

    axes = treeio.plots.plot_learning_curve(model.history).axes[0]

    assert axes.get_legend().get_texts()[-1].get_text() == "held out"
    assert list(axes.lines[-1].get_ydata()) == model.history["held out"][axes.get_ylabel()]

"""Validation, early stopping, callbacks and continuing."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import huber
from sklearn import metrics

import treeio
from tests.trainer.samples import numbers, queries_for, rmse, shops, target_for

METRICS = [
    ("squared_error", "rmse", metrics.root_mean_squared_error),
    ("squared_error", "mae", metrics.mean_absolute_error),
    ("huber", "huber", lambda y, p, sample_weight: np.average(huber(1, y - p), weights=sample_weight)),
    ("quantile", "quantile", metrics.mean_pinball_loss),
    ("poisson", "poisson", metrics.mean_poisson_deviance),
    ("gamma", "gamma", metrics.mean_gamma_deviance),
    ("tweedie", "tweedie", lambda y, p, **weight: metrics.mean_tweedie_deviance(y, p, power=1.5, **weight)),
    ("binary", "log_loss", metrics.log_loss),
    ("binary", "auc", metrics.roc_auc_score),
    ("binary", "error", lambda y, p, **weight: metrics.zero_one_loss(y, p > 0.5, **weight)),
    ("multiclass", "log_loss", metrics.log_loss),
    ("multiclass", "error", lambda y, p, **weight: metrics.zero_one_loss(y, p.argmax(axis=1), **weight)),
]


@pytest.mark.parametrize(("objective", "name", "metric"), METRICS, ids=[f"{m[0]}-{m[1]}" for m in METRICS])
def test_history_has_the_metric_of_the_finished_model(objective, name, metric):
    X, y = shops(3000)
    y, weight = target_for(objective, y), np.random.default_rng(0).random(3000)
    parts = {"training": slice(2000), "validation": slice(2000, None)}
    fitted, held_out = ((X[part], y[part], weight[part]) for part in parts.values())

    model = treeio.train(*fitted[:2], objective, weight=fitted[2], validation=held_out, metrics=name, rounds=4)

    for key, part in parts.items():
        curve = [metric(y[part], model.predict(X[part], rounds=n), sample_weight=weight[part]) for n in (1, 2, 3, 4)]
        assert_allclose(model.history[key][name], curve, rtol=1e-5)


def test_ndcg_is_that_of_scikit_learn():
    X, y = numbers(3000)
    y, queries = target_for("lambdarank", y), queries_for("lambdarank", y)
    held_out = X[2000:], y[2000:], None, queries[2000:]
    model = treeio.train(X[:2000], y[:2000], "lambdarank", groups=queries[:2000], validation=held_out, metrics="ndcg@5")
    wanted = metrics.ndcg_score(2 ** y[2000:].reshape(-1, 20) - 1, model.predict(X[2000:]).reshape(-1, 20), k=5)
    assert model.history["validation"]["ndcg@5"][-1] == pytest.approx(wanted, abs=1e-3)


def test_ndcg_weighs_queries_and_gains_nothing_from_the_order_of_tied_rows():
    X, y = numbers(3000)
    y, queries = target_for("lambdarank", y), queries_for("lambdarank", y)
    best_first, weight = np.lexsort((-y, queries)), 1.0 + np.arange(150) % 7
    X, y = X[best_first], y[best_first]
    options = {"groups": queries, "weight": weight[queries], "metrics": "ndcg@5", "rounds": 1, "max_depth": 1}
    model = treeio.train(X, y, "lambdarank", **options)
    wanted = metrics.ndcg_score(2 ** y.reshape(-1, 20) - 1, model.predict(X).reshape(-1, 20), k=5, sample_weight=weight)
    assert model.history["training"]["ndcg@5"] == pytest.approx([wanted])


@pytest.mark.parametrize("sampling", [{"row_share": 0.5}, {"goss": (0.2, 0.2)}], ids=str)
def test_rows_left_out_of_a_round_are_still_scored(sampling):
    X, y = shops()
    model = treeio.train(X, y, rounds=15, metrics="rmse", **sampling)
    assert model.history["training"]["rmse"][-1] == pytest.approx(rmse(y, model.predict(X)))


@pytest.mark.parametrize(("metric", "best_of"), [("log_loss", np.argmin), ("auc", np.argmax)])
def test_early_stopping_keeps_the_best_rounds(metric, best_of):
    X, y = numbers(1000)
    y = y + np.random.default_rng(1).normal(size=1000) > 0
    options = {"validation": (X[600:], y[600:]), "metrics": metric, "learning_rate": 0.3}
    model = treeio.train(X[:600], y[:600], "binary", rounds=500, early_stopping=7, **options)
    curve = model.history["validation"][metric]
    best = best_of(curve) + 1
    assert model.ensemble.n_rounds == best == len(curve) - 7
    assert_array_equal(model.predict(X), treeio.train(X[:600], y[:600], "binary", rounds=best, **options).predict(X))


def test_a_held_out_share_is_not_trained_on():
    X, _ = numbers()
    noise = np.random.default_rng(1).normal(size=len(X))
    model = treeio.train(X, noise, validation=0.25, max_depth=10, min_rows=1, learning_rate=0.5, rounds=40)
    assert model.history["training"]["rmse"][-1] < 0.3 < 1 < model.history["validation"]["rmse"][-1]
    assert model.ensemble.trees.hessian[0] == pytest.approx(1500)


@pytest.mark.parametrize("seed", range(5))
def test_a_held_out_share_leaves_every_class_to_train_on(seed):
    X, _ = numbers(200)
    y = np.r_[np.arange(196) % 2, 2, 3, 4, 5]
    shares = treeio.train(X, y, "multiclass", validation=0.5, rounds=2, seed=seed).predict(X)
    assert shares.shape == (200, 6)
    assert shares.min() > 1e-4


def test_callbacks_see_every_round_and_can_stop():
    X, y = numbers()
    seen = []
    sets = {"spring": (X[:100], y[:100]), "autumn": (X[100:300], y[100:300])}
    model = treeio.train(X, y, validation=sets, callbacks=[seen.append, lambda done: np.equal(done.number, 5)])
    assert [done.number for done in seen] == [1, 2, 3, 4, 5]
    assert [done.scores["autumn"]["rmse"] for done in seen] == model.history["autumn"]["rmse"]
    assert model.ensemble.n_rounds == 5


def test_the_learning_curve_can_be_plotted(tmp_path):
    model = treeio.train(*numbers(), validation=0.2, rounds=5)
    treeio.plots.plot_learning_curve(model.history).save(tmp_path / "curve.svg")
    assert "validation" in (tmp_path / "curve.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("objective", ["squared_error", "quantile", "tweedie", "multiclass"])
def test_continuing_gives_the_model_of_one_longer_run(objective, tmp_path):
    X, y = shops()
    y = target_for(objective, y)
    own = {"quantile": {"quantiles": [0.2, 0.7]}, "tweedie": {"tweedie_power": 1.2}}.get(objective, {})
    treeio.train(X, y, objective, rounds=3, **own).save(tmp_path / "start.treeio")
    continued = treeio.train(X[X.columns[::-1]], y, start_from=treeio.load(tmp_path / "start.treeio"), rounds=2)
    assert_allclose(continued.predict(X), treeio.train(X, y, objective, rounds=5, **own).predict(X), atol=1e-5)


def foreign_model(library, objective, X, y):
    classes = {"num_class": 4} if objective == "multiclass" else {}
    if library == "lightgbm":
        name = "l2" if objective == "squared_error" else objective
        return lightgbm.train({"objective": name, "verbose": -1} | classes, lightgbm.Dataset(X, y), 5)
    names = {"binary": "binary:logistic", "multiclass": "multi:softprob", "poisson": "count:poisson"}
    settings = {"objective": names.get(objective, "reg:squarederror"), "eta": 0.1} | classes
    return xgboost.train(settings, xgboost.DMatrix(X, y, enable_categorical=True), 5)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("objective", ["squared_error", "poisson", "binary", "multiclass"])
def test_continuing_from_another_library(library, objective, tmp_path):
    X, y = shops()
    X, y = X.replace("café", "cafe"), target_for(objective, y)
    start = treeio.from_model(foreign_model(library, objective, X.astype({"town": "category", "kind": "category"}), y))
    if not start.ensemble.features.labels and library == "xgboost":
        pytest.skip("this XGBoost does not store labels")
    name, metric = next((name, metric) for loss, name, metric in METRICS if loss == objective)

    model = treeio.train(X, y, start_from=start, rounds=10, metrics=name)

    assert_allclose(model.predict(X, rounds=5), start.predict(X), rtol=1e-5, atol=1e-6)
    assert model.history["training"][name][-1] == pytest.approx(metric(y, model.predict(X)), rel=1e-4)
    assert metric(y, model.predict(X)) < 0.9 * metric(y, start.predict(X))
    for suffix in "treeio", "json", "txt":
        model.save(tmp_path / f"model.{suffix}")
        assert_allclose(treeio.load(tmp_path / f"model.{suffix}").predict(X), model.predict(X), rtol=1e-4, atol=1e-5)


def test_continuing_on_rows_with_new_labels_and_a_class_absent():
    X, y = shops()
    labels = np.array(["high", "low", "mid", "top"])[target_for("multiclass", y).astype(int)]
    start = treeio.train(X, labels, "multiclass", rounds=3)
    later, kept = X.replace("town 3", "a new town"), labels != "low"
    model = treeio.train(later[kept], labels[kept], start_from=start, rounds=20)
    assert model.classes == start.classes
    assert_allclose(model.predict(X, rounds=3), start.predict(X))
    assert (np.array(model.classes)[model.predict(later[kept]).argmax(axis=1)] == labels[kept]).mean() > 0.8


AWKWARD_VALUES = {
    "near zero": np.array([-1, -2e-35, -1e-35, -1e-36, -0.0, 0, 5e-324, 1e-45, 1e-36, 1e-35, 2e-35, 1, np.nan]),
    "huge": np.array([-np.inf, -1e300, -3.4028235e38, 0, 3.4028235e38, 1e300, np.inf, np.nan]),
    "infinite or missing": np.array([np.inf, np.nan]),
    "long integers": np.r_[2**24 + np.arange(6), 1_700_000_000 + 50 * np.arange(6)],
    "the model's missing value": np.float32([-1, 0.1, 1, np.nan]),
}


@pytest.mark.parametrize("values", AWKWARD_VALUES.values(), ids=AWKWARD_VALUES)
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("library", [None, "xgboost", "lightgbm"])
def test_training_sends_each_row_the_way_that_scoring_does(library, kind, values):
    rng = np.random.default_rng(0)
    which = rng.integers(len(values), size=(2000, 2))
    X, y = kind(values[which]), rng.normal(size=len(values))[which].sum(axis=1)
    start = None
    if library:
        foreign = treeio.from_model(foreign_model(library, "squared_error", which, y))
        start = treeio.Model(replace(foreign.ensemble, missing=0.1))

    model = treeio.train(X, y, start_from=start, rounds=5, learning_rate=0.5, metrics="rmse")

    assert model.history["training"]["rmse"][-1] == pytest.approx(rmse(y, model.predict(X)), rel=1e-5)

"""What is minimised, and how rows and classes are weighted."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import huber
from sklearn import metrics

import treeio
from tests.trainer.samples import OBJECTIVES, numbers, queries_for, target_for

LOSSES = {
    "squared_error": metrics.root_mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "huber": lambda y, scores: huber(1, y - scores).mean(),
    "quantile": metrics.mean_pinball_loss,
    "poisson": metrics.mean_poisson_deviance,
    "gamma": metrics.mean_gamma_deviance,
    "tweedie": lambda y, scores: metrics.mean_tweedie_deviance(y, scores, power=1.5),
    "binary": metrics.log_loss,
    "multiclass": metrics.log_loss,
    "lambdarank": lambda y, scores: 1 - metrics.ndcg_score(2 ** y.reshape(-1, 20) - 1, scores.reshape(-1, 20)),
}
LIGHTGBM = {
    "squared_error": {"objective": "l2"},
    "absolute_error": {"objective": "l1"},
    "huber": {"alpha": 1},
    "quantile": {"alpha": 0.5},
    "multiclass": {"num_class": 4},
}


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_held_out_loss_is_close_to_lightgbm(objective):
    X, y = numbers(12_000, missing=0.05)
    y, fitted, held_out = target_for(objective, y), slice(4000), slice(4000, None)
    queries = queries_for(objective, y[fitted])
    settings = {"objective": objective, "num_leaves": 15, "lambda_l2": 1, "verbose": -1} | LIGHTGBM.get(objective, {})
    data = lightgbm.Dataset(X[fitted], y[fitted], group=None if queries is None else np.bincount(queries))

    models = (
        treeio.train(X[fitted], y[fitted], objective, groups=queries, max_leaves=15),
        lightgbm.train(settings, data),
    )

    ours, theirs = (LOSSES[objective](y[held_out], model.predict(X[held_out])) for model in models)
    assert ours < 1.06 * theirs


def test_several_quantiles_cover_their_shares():
    X, y = numbers(8000)
    y = y + np.random.default_rng(1).exponential(size=len(y))
    scores = treeio.train(X[:5000], y[:5000], "quantile", quantiles=[0.1, 0.5, 0.9], max_depth=4).predict(X[5000:])
    assert_allclose((y[5000:, None] <= scores).mean(axis=0), [0.1, 0.5, 0.9], atol=0.04)
    assert (np.diff(scores) >= 0).all()


@pytest.mark.parametrize(("objective", "share"), [("absolute_error", 0.5), ("quantile", 0.8)])
def test_leaves_are_refitted_to_weighted_quantiles(objective, share):
    rng = np.random.default_rng(0)
    side = np.arange(4000) % 2
    y, weight = 1000 * (side + rng.random(4000)), rng.random(4000)
    weight[y % 1000 < 300] *= 5
    extra = {"quantiles": share} if objective == "quantile" else {}
    model = treeio.train(side[:, None], y, objective, weight=weight, rounds=1, learning_rate=1.0, **extra)
    wanted = [np.quantile(y[side == i], share, weights=weight[side == i], method="inverted_cdf") for i in (0, 1)]
    assert_allclose(model.predict([[0], [1]]), wanted, atol=5)


@pytest.mark.parametrize("objective", ["absolute_error", "huber"])
def test_robust_losses_learn_a_target_in_large_units_with_outliers(objective):
    X, clean = numbers(4000)
    y = 1e4 * np.where(np.arange(4000) % 50, clean, 1e4)
    model = treeio.train(X, y, objective)
    assert np.median(np.abs(model.predict(X) / 1e4 - clean)) < 0.3


@pytest.mark.parametrize("objective", ["poisson", "gamma", "tweedie"])
def test_log_links_survive_a_rare_huge_target(objective):
    X, y = numbers(4000)
    y = np.where(X[:, 0] > 2.4, 1e5, 0.01) * np.exp(y / 9)
    scores = treeio.train(X, y, objective, rounds=400).predict(X)
    assert np.median(np.abs(np.log(scores / y))) < 0.3
    assert scores.max() < 10 * y.max()


def test_a_gradient_function_gives_the_model_of_the_loss_that_it_spells_out():
    X, y = numbers()
    y -= y.mean()
    own = treeio.train(X, y, lambda y, margins: (margins - y, np.ones_like(y)), rounds=5)
    assert_allclose(own.predict(X), treeio.train(X, y, rounds=5).predict(X), atol=1e-5)


@pytest.mark.parametrize("objective", ["squared_error", "poisson", "binary", "multiclass"])
def test_a_weight_counts_as_repeated_rows(objective):
    X, y = numbers()
    X, y, times = np.round(2 * X).clip(-3, 3), target_for(objective, y), np.arange(len(y)) % 4
    options = {"rounds": 3, "min_rows": 1, "max_depth": 3}
    weighted = treeio.train(X, y, objective, weight=times, **options)
    repeated = treeio.train(X.repeat(times, axis=0), y.repeat(times), objective, **options)
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-5)


def test_class_weights_are_row_weights():
    X, y = numbers()
    labels = np.where(y > 1.5, "fraud", "fine")
    is_fraud = labels == "fraud"
    balanced = np.where(is_fraud, 0.5 / is_fraud.mean(), 0.5 / (1 - is_fraud.mean()))
    for class_weight, weight in ({"fraud": 9}, 1 + 8 * is_fraud), ("balanced", balanced):
        by_class = treeio.train(X, labels, "binary", class_weight=class_weight, rounds=5)
        assert_allclose(by_class.predict(X), treeio.train(X, labels, "binary", weight=weight, rounds=5).predict(X))


@pytest.mark.parametrize("labels", [["no", "yes"], [-1, 1], [1, 2, 5], ["a", "b", "c"]], ids=str)
def test_class_labels_are_kept_in_order(labels):
    position = np.arange(300)[::-1] % len(labels)
    objective = "binary" if len(labels) == 2 else "multiclass"
    model = treeio.train(position[:, None], pd.Series(labels)[position], objective, rounds=20)
    shares = model.predict(position[:, None])
    assert list(model.classes) == labels
    assert_array_equal(shares > 0.5 if objective == "binary" else shares.argmax(axis=1), position)


def test_a_query_need_not_be_in_one_piece():
    X, y = numbers()
    y, names = target_for("lambdarank", y), np.array([f"query {i % 100}" for i in range(len(y))])
    order = np.argsort(names, kind="stable")
    scattered = treeio.train(X, y, "lambdarank", groups=names, rounds=3)
    gathered = treeio.train(X[order], y[order], "lambdarank", groups=names[order], rounds=3)
    assert_allclose(scattered.predict(X), gathered.predict(X), atol=1e-6)


@pytest.mark.parametrize("sign", [1, -1], ids=["cap", "floor"])
@pytest.mark.parametrize("objective", ["absolute_error", "quantile"])
def test_a_target_that_is_mostly_at_its_limit_is_learnt(objective, sign):
    X, y = numbers(5000)
    y = sign * np.minimum(y, -0.3)
    assert np.abs(treeio.train(X, y, objective).predict(X) - y).mean() < 0.4 * np.abs(np.median(y) - y).mean()


def test_a_quantile_covers_its_share_under_goss():
    X, y = numbers(8000)
    y = y + np.random.default_rng(1).normal(size=len(y))
    scores = treeio.train(X, y, "quantile", quantiles=0.9, goss=(0.2, 0.1), max_depth=3).predict(X)
    assert (y <= scores).mean() == pytest.approx(0.9, abs=0.02)

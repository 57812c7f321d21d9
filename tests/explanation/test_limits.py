"""Very deep and very large models, and input that cannot be explained."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import treeio
from tests.corpus import case
from tests.explanation.games import assert_adds_up, assert_close, random_model, random_rows, with_trees
from treeio.runtime.shap import program


def long_chain(features, splits, precision):
    """A chain that a row of nines follows to its end, and whose covers shrink slowly."""
    model = random_model(np.random.default_rng(0), features, splits, trees=1, chain=True, precision=precision)
    trees = model.ensemble.trees
    cover = np.where(trees.is_leaf, 1.0, splits + 1 - trees.depth)
    return with_trees(model, cover=cover, feature=np.where(trees.is_leaf, -1, np.maximum(trees.feature, 1)))


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_a_chain_2000_deep_adds_up_in_bounded_memory(precision):
    model, rng = long_chain(400, 2000, precision), np.random.default_rng(1)
    rows = np.where(rng.random((20, 400)) < 0.004, -1.0, 9.0)
    margins = model.predict(rows, margin=True)
    why = model.explain(rows)
    assert_adds_up(why, margins)
    assert_adds_up(model.explain(rows, rows[:5]), margins)
    interactions, peak = peak_bytes(lambda: model.interactions(rows[:2]))
    assert_close(interactions.sum(axis=2), why.values[:2])
    assert peak - interactions.nbytes < 100e6


def test_a_long_path_loses_nothing_to_its_fewer_quadrature_points(monkeypatch):
    model, rng = long_chain(300, 400, "float64"), np.random.default_rng(1)
    rows = np.where(rng.random((16, 300)) < np.linspace(0, 1, 16)[:, None] ** 3, -1.0, 9.0)
    values = model.explain(rows).values
    monkeypatch.setattr(program, "_points_needed", lambda features, real: (features + 1) // 2)
    assert_close(values, treeio.Model(model.ensemble).explain(rows).values, tolerance=1e-12)


def test_float32_stays_accurate_over_10000_trees():
    rng = np.random.default_rng(2)
    few = random_model(rng, 3, 30, trees=20, precision="float32")
    trees = few.ensemble.trees.take(np.arange(10_000) % 20)
    many = treeio.Model(replace(few.ensemble, trees=trees, round_start=np.arange(10_001)))
    rows = random_rows(rng, 30, 3)
    expected = 500 * few.explain(rows).values
    assert_close(many.explain(rows).values, expected, np.abs(expected).max(), 3e-6)


def test_working_memory_does_not_grow_with_the_rows():
    model = random_model(np.random.default_rng(3), 50, 10)
    rows = np.zeros((100_000, 50))
    model.explain(rows[:600])
    why, peak = peak_bytes(lambda: model.explain(rows, threads=2))
    assert peak - why.values.nbytes < rows.nbytes / 5


def test_an_explanation_and_its_model_can_be_pickled():
    rng = np.random.default_rng(4)
    model, rows = random_model(rng, 4, 10), random_rows(rng, 5, 4)
    why = model.explain(rows)
    assert pickle.loads(pickle.dumps(why)).reasons().equals(why.reasons())
    assert np.array_equal(pickle.loads(pickle.dumps(model)).explain(rows).values, why.values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.explain(np.zeros((2, 3))), "3 columns, but the model has 4"),
        (lambda model: model.interactions(np.zeros((2, 5))), "5 columns, but the model has 4"),
        (lambda model: model.explain(np.zeros((2, 4)), np.zeros((2, 3))), "In the background: .*3 columns"),
        (lambda model: model.explain(np.zeros((2, 4)), np.zeros((0, 4))), "background has no rows"),
        (lambda model: model.explain(np.zeros((2, 4)), threads=0), "`threads` must be"),
        (lambda model: model.explain(np.broadcast_to(0.0, (10**15, 4))), "fewer rows at a time"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(treeio.InputError, match=message):
        call(random_model(np.random.default_rng(5), 4, 10))


@pytest.mark.parametrize("cover", [np.nan, -1, np.inf])
def test_a_bad_cover_is_refused_but_a_background_still_works(cover):
    rng = np.random.default_rng(6)
    model, rows = random_model(rng, 4, 10), random_rows(rng, 5, 4)
    expected = model.explain(rows, rows).values
    covers = model.ensemble.trees.cover.copy()
    covers[[24, 25]] = cover
    model = with_trees(model, cover=covers)
    with pytest.raises(treeio.InputError, match=r"Tree 1 has a node whose cover is.*background"):
        model.explain(rows)
    assert_close(model.explain(rows, rows).values, expected, tolerance=1e-12)


@pytest.mark.filterwarnings("error")
def test_infinite_inputs_of_a_linear_model_give_infinite_contributions_without_a_warning():
    model = case("xgboost", "3.4.1-gblinear").load()
    coefficients = model.ensemble.coefficients[:-1]
    rows = np.full((3, len(coefficients)), [[np.inf], [-np.inf], [1e300]])

    why = model.explain(rows)

    assert (why.values[0].ravel() == np.inf * coefficients.ravel()).all()
    assert why.reasons(1, {"all": "*"})["feature_1"].unique().to_list() == ["all"]
    assert np.isnan(model.explain(rows, rows).values).all()
    assert np.isinf(np.einsum("rii...->ri...", model.interactions(rows))).all()
    assert np.isnan(model.partial_dependence(rows, 0, grid=[1e300]).values).all()

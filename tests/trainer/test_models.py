"""A trained model is like any other, and is the same however it was run."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from tests.trainer.samples import OBJECTIVES, numbers, queries_for, shops, target_for


def trained(objective, X, y, **options):
    return treeio.train(X, target_for(objective, y), objective, groups=queries_for(objective, y), **options)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_libraries_load_an_export_and_agree(objective, tmp_path):
    X, y = shops()
    X = X.replace("café", "cafe")
    model = trained(objective, X, y, rounds=8)
    model.save(tmp_path / "model.txt")
    model.save(tmp_path / "model.json")
    labels = model.ensemble.features.labels
    frame = X.astype({"town": "category", "kind": "category"})
    assert [tuple(frame[name].cat.categories) for name in ("town", "kind")] == [labels[1], labels[3]]

    by_lightgbm = lightgbm.Booster(model_file=tmp_path / "model.txt").predict(frame)
    by_xgboost = xgboost.Booster(model_file=tmp_path / "model.json").inplace_predict(frame)

    assert_allclose(by_lightgbm, model.predict(X), rtol=1e-9, atol=1e-12)
    assert_allclose(by_xgboost, model.predict(X), rtol=1e-5, atol=1e-5)


def test_exports_agree_on_float64_rows_beside_every_threshold(tmp_path):
    X, y = numbers(missing=0.1)
    model = treeio.train(X.astype(np.float64) / 3, y, rounds=5)
    cuts = model.ensemble.trees.threshold[model.ensemble.trees.splits]
    values = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), np.nan, 0]
    rows = np.random.default_rng(0).choice(values[~np.isinf(values)], (5000, 5))
    model.save(tmp_path / "model.txt")
    model.save(tmp_path / "model.ubj")
    assert_allclose(lightgbm.Booster(model_file=tmp_path / "model.txt").predict(rows), model.predict(rows), atol=1e-12)
    assert_allclose(
        xgboost.Booster(model_file=tmp_path / "model.ubj").inplace_predict(rows), model.predict(rows), atol=1e-5
    )


@pytest.mark.parametrize("objective", ["squared_error", "quantile", "multiclass"])
def test_a_trained_model_is_inspected_explained_and_saved(objective, tmp_path):
    X, y = shops()
    model = trained(objective, X, y, rounds=5, validation=0.2)
    why = model.explain(X)
    model.save(tmp_path / "model.treeio")

    assert_allclose(why.values.sum(axis=1) + why.base_values, model.predict(X, margin=True), atol=1e-6)
    assert objective in str(model.summary())
    assert "town 1" in model.dump()
    assert model.importance().total_gain.argmax() == 0
    for copy in treeio.load(tmp_path / "model.treeio"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert copy.history == model.history


def test_the_base_value_of_an_explanation_is_the_mean_margin():
    X, y = shops()
    model = trained("binary", X, y, rounds=20)
    assert model.explain(X[:1]).base_values[0] == pytest.approx(model.predict(X, margin=True).mean(), abs=1e-6)


def test_every_kind_of_table_gives_the_same_model():
    X, y = shops()
    whole, wanted = pl.from_pandas(X.assign(sales=y)), treeio.train(X, y, rounds=5).predict(X)
    for table in whole, whole.to_arrow(), whole.to_pandas(), whole.to_dict(as_series=False):
        assert_array_equal(treeio.train(table, "sales", rounds=5).predict(X), wanted)


def test_arrays_in_any_layout_give_the_same_model_and_are_left_alone():
    X, y = numbers(missing=0.1)
    wanted = treeio.train(X.copy(), y.copy(), rounds=5).predict(X)
    X.flags.writeable = y.flags.writeable = False
    for table in X, np.asfortranarray(X), X.astype(np.float64), X.repeat(2, axis=1)[:, ::2], X.tolist():
        assert_array_equal(treeio.train(table, y, rounds=5).predict(X), wanted)


def test_columns_named_as_weight_and_groups_are_not_features():
    X, y = shops()
    table = X.assign(grade=target_for("lambdarank", y), query=queries_for("lambdarank", y), trust=1.0)
    model = treeio.train(table, "grade", "lambdarank", weight="trust", groups="query", validation=0.2, rounds=2)
    assert model.feature_names == tuple(X.columns)


@pytest.mark.parametrize(
    ("objective", "options"),
    [
        ("squared_error", {"row_share": 0.8, "column_share": 0.8}),
        ("binary", {"goss": (0.3, 0.3), "max_leaves": 40}),
        ("multiclass", {"validation": 0.1}),
        ("quantile", {"growth": "depth"}),
        ("lambdarank", {}),
    ],
)
def test_the_thread_count_does_not_change_the_model(objective, options):
    X, y = numbers(80_000, 12, missing=0.05)
    first, *others = (trained(objective, X, y, rounds=3, threads=threads, **options) for threads in (1, 2, 5))
    for other in others:
        assert_array_equal(other.ensemble.trees.value, first.ensemble.trees.value)
        assert_array_equal(other.ensemble.trees.threshold, first.ensemble.trees.threshold)
        assert other.history == first.history


def leaves_for(seed):
    return treeio.train(*numbers(40_000, 12, seed), rounds=3, threads=2).ensemble.trees.value.tolist()


def test_several_threads_train_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(leaves_for, range(4))) == [leaves_for(seed) for seed in range(4)]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_training_works_after_fork():
    wanted = leaves_for(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(leaves_for, [0]).get(60) == wanted

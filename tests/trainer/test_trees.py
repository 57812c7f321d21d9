"""How trees are grown."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import treeio
from tests.trainer.samples import numbers, paths, rmse, same_partition, shops, target_for


def coarse(count=3000, missing=0.0):
    """So few different values that every library gives each its own bin."""
    X, y = numbers(count, missing=missing)
    return np.round(4 * X), y


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize(
    ("objective", "ours", "theirs"),
    [
        ("squared_error", {}, {}),
        ("squared_error", {"l1": 5.0, "l2": 30.0}, {"lambda_l1": 5, "lambda_l2": 30}),
        ("squared_error", {"min_rows": 200}, {"min_data_in_leaf": 200}),
        ("squared_error", {"min_gain": 60.0}, {"min_gain_to_split": 60}),
        ("squared_error", {"max_depth": 3}, {"max_depth": 3}),
        ("binary", {"min_hessian": 30.0}, {"objective": "binary", "min_sum_hessian_in_leaf": 30}),
    ],
)
def test_trees_are_those_of_lightgbm(objective, ours, theirs, missing):
    X, y = coarse(missing=missing)
    y = target_for(objective, y)
    settings = {"num_leaves": 12, "lambda_l2": 1, "min_data_in_bin": 1, "verbose": -1} | theirs
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y), 3)

    model = treeio.train(X, y, objective, rounds=3, max_leaves=12, **ours)

    assert all(map(same_partition, model.predict_leaves(X).T, booster.predict(X, pred_leaf=True).T))
    assert_allclose(model.predict(X), booster.predict(X), atol=1e-5)


def test_leaves_are_newton_steps_of_their_own_rows():
    X, y = numbers(missing=0.1)
    y, weight = np.exp(3 * y), np.random.default_rng(0).exponential(size=len(y)) ** 2
    model = treeio.train(X, y, weight=weight, rounds=1, learning_rate=0.5, l2=3.0)

    leaf, base = np.unique(model.predict_leaves(X), return_inverse=True)[1].ravel(), np.average(y, weights=weight)
    steps = np.bincount(leaf, weight * (y - base)) / (np.bincount(leaf, weight) + 3)

    assert_allclose(model.predict(X), base + 0.5 * steps[leaf], rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_unit_of_the_target_does_not_matter(scale):
    X, y = numbers()
    plain, scaled = (treeio.train(X, y * factor, rounds=10).predict(X) / factor for factor in (1, scale))
    assert rmse(y, scaled) == pytest.approx(rmse(y, plain), rel=0.01)


def test_one_outlier_does_not_drown_the_other_gradients():
    X, y = numbers(20_000)
    X[0, 4], y[0] = 100, 1e7
    X[1:, 4] = 0
    model = treeio.train(X, y, rounds=60, learning_rate=0.3, min_rows=1, l2=0.0)
    assert rmse(y[1:], model.predict(X[1:])) < 0.4


@pytest.mark.parametrize("objective", ["squared_error", "binary"])
@pytest.mark.parametrize("weighted", [False, True])
def test_no_leaf_has_fewer_rows_than_asked(objective, weighted):
    X, y = shops()
    weight = np.random.default_rng(0).exponential(size=len(y)) ** 2 if weighted else None
    model = treeio.train(X, target_for(objective, y), objective, weight=weight, rounds=30, min_rows=37, max_depth=8)
    assert min(np.unique(leaves, return_counts=True)[1].min() for leaves in model.predict_leaves(X).T) >= 37


def test_growth_keeps_to_its_limits():
    X, y = numbers()
    depths = {}
    for growth in "leaf", "depth":
        [tree] = paths(treeio.train(X, np.exp(y), rounds=1, max_leaves=12, min_rows=1, growth=growth))
        depths[growth] = [len(path) for path in tree]
    assert len(depths["leaf"]) == len(depths["depth"]) == 12
    assert max(depths["depth"]) <= 5 < max(depths["leaf"])
    assert max(len(path) for tree in paths(treeio.train(X, y, rounds=3)) for path in tree) == 6


def test_a_tree_with_more_leaves_than_the_pool_holds_fits_every_row():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 300)).astype(np.float32), rng.normal(size=3000)
    model = treeio.train(X, y, rounds=1, learning_rate=1.0, l2=0.0, min_rows=1, max_leaves=4000)
    assert_allclose(model.predict(X), y, atol=0.01)


def test_bins_are_quantiles():
    X = np.random.default_rng(0).exponential(size=(8000, 1)) ** 4
    model = treeio.train(X, np.argsort(np.argsort(X[:, 0])), rounds=3, max_bins=8)
    assert_allclose(np.unique(model.predict(X), return_counts=True)[1], [1000] * 8, rtol=0.1)


def test_extreme_and_neighbouring_values_are_told_apart():
    tiny, most = np.finfo(np.float32).smallest_normal, np.finfo(np.float32).max
    values = np.float32([-np.inf, -most, -1, -tiny, 0, tiny, 1, np.nextafter(np.float32(1), 2), most, np.nan])
    X, y = np.repeat(values, 30)[:, None], np.repeat(np.arange(10.0), 30)
    model = treeio.train(X, y, rounds=1, learning_rate=1.0, l2=0.0, max_leaves=10)
    assert_allclose(model.predict(X), y, atol=1e-6)


@pytest.mark.parametrize("like", [-1, 1])
def test_missing_values_go_with_the_rows_that_they_resemble(like):
    x = np.tile([-1, 1, np.nan], 100)
    model = treeio.train(x[:, None], np.nan_to_num(x, nan=like), rounds=1, max_depth=1)
    assert model.predict([[np.nan]]) == model.predict([[like]]) != model.predict([[-like]])


def test_being_missing_can_be_all_that_matters():
    X, _ = numbers(missing=0.3)
    X[:, 1] = np.where(np.isnan(X[:, 1]), np.nan, 7)
    for column in 0, 1:
        y = 1.0 * np.isnan(X[:, column])
        assert_allclose(treeio.train(X, y, rounds=1, max_depth=1, learning_rate=1.0, l2=0.0).predict(X), y, atol=1e-6)


def test_one_split_gathers_scattered_categories():
    codes = np.random.default_rng(0).integers(24, size=5000)
    frame, y = pd.DataFrame({"town": [f"town {code}" for code in codes]}), 1.0 * (codes % 3 == 0)
    model = treeio.train(frame, y, rounds=1, max_depth=1)
    assert same_partition(model.predict_leaves(frame)[:, 0], y)
    assert set(model.ensemble.features.labels[0]) == set(frame["town"])


def test_named_columns_of_an_array_are_categories():
    codes = np.random.default_rng(0).integers(24, size=(5000, 1)) * 5
    model = treeio.train(codes, codes[:, 0] % 3 == 0, categorical=[0], rounds=1, max_depth=1)
    assert same_partition(model.predict_leaves(codes)[:, 0], codes[:, 0] % 3 == 0)


def test_a_column_of_noise_with_many_categories_does_little_harm():
    frame, y = shops(8000)
    noisy = frame.assign(customer=[f"c{i}" for i in np.random.default_rng(1).integers(700, size=len(y))])
    plain, burdened = (rmse(y[6000:], treeio.train(X[:6000], y[:6000]).predict(X[6000:])) for X in (frame, noisy))
    assert burdened < 1.05 * plain


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_gives_the_model_of_dense(kind):
    rng = np.random.default_rng(0)
    X, y = numbers(missing=0.05)
    hot = np.eye(40, dtype=np.float32)[rng.integers(40, size=len(y))] * rng.integers(-3, 4, size=(len(y), 1))
    X, y = np.hstack([X * (rng.random(X.shape) < 0.4), hot]), y + hot @ rng.normal(size=40)

    dense, packed = (treeio.train(table, y, rounds=10) for table in (X, kind(X)))

    assert_allclose(packed.predict(kind(X)), dense.predict(X), atol=1e-9)
    assert (packed.ensemble.used_features >= 5).any()


def test_bundled_columns_give_the_trees_of_lightgbm():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(30)[rng.integers(30, size=5000)] * rng.integers(-2, 3, size=(5000, 1)) for _ in range(3)])
    y = X @ rng.normal(size=90) + rng.normal(size=5000)
    booster = lightgbm.train({"num_leaves": 20, "lambda_l2": 1, "verbose": -1}, lightgbm.Dataset(X, y), 3)
    model = treeio.train(sparse.csr_array(X), y, rounds=3, max_leaves=20)
    assert_allclose(model.predict(X), booster.predict(X), atol=1e-5)


@pytest.mark.parametrize("sampling", [{"row_share": 0.5}, {"column_share": 0.6}, {"goss": (0.2, 0.2)}], ids=str)
def test_sampling_follows_the_seed_and_still_learns(sampling):
    X, y = numbers(6000)
    one, again, other = (treeio.train(X[:4000], y[:4000], seed=seed, **sampling).predict(X) for seed in (1, 1, 2))
    assert_array_equal(one, again)
    assert not np.allclose(one, other)
    assert rmse(y[4000:], one[4000:]) < 0.6


def test_each_tree_sees_its_share():
    X, y = numbers(width=10)
    model = treeio.train(X, y, rounds=20, column_share=0.3, row_share=0.5)
    trees = model.ensemble.trees
    assert max(len({feature for path in tree for feature in path}) for tree in paths(model)) == 3
    assert len(model.ensemble.used_features) > 6
    assert_allclose(trees.hessian[trees.start[:-1]], 1000, rtol=0.1)


@pytest.mark.parametrize("objective", ["squared_error", "absolute_error", "quantile", "huber", "poisson", "binary"])
@pytest.mark.parametrize("extra", [{}, {"l1": 1.0, "growth": "depth", "row_share": 0.7}], ids=["plain", "mixed"])
def test_monotone_features_move_the_finished_model_one_way(objective, extra):
    frame, y = shops()
    y = target_for(
        objective, y + 2 * np.sin(4 * frame["area"].fillna(0).to_numpy()) - frame["age"].fillna(0).to_numpy()
    )
    model = treeio.train(frame, y, objective, rounds=30, monotone={"area": 1, "age": -1}, min_rows=5, **extra)
    for name, sign in ("area", 1), ("age", -1):
        grid = np.sort(frame[name].dropna())[::4]
        rows = frame.iloc[np.repeat(np.arange(100), len(grid))].assign(**{name: np.tile(grid, 100)})
        steps = sign * np.diff(model.predict(rows, margin=True).reshape(100, -1))
        assert steps.min() >= -1e-12
        assert steps.max() > 0


def test_only_features_of_one_group_share_a_path():
    X, y = numbers(width=6)
    model = treeio.train(X, y, rounds=30, interactions=[[0, 1], [1, 2, 3]])
    used = {frozenset(path) for tree in paths(model) for path in tree}
    assert all(any(path <= group for group in ({0, 1}, {1, 2, 3}, {4, 5})) for path in used)
    assert {0, 1} in used
    assert {1, 2, 3} in used


def test_categories_beyond_one_byte_are_learnt():
    rng = np.random.default_rng(0)
    codes = rng.integers(1000, size=50_000)
    frame, y = pd.DataFrame({"shop": pd.Categorical(codes)}), rng.normal(size=1000)[codes]
    model = treeio.train(frame, y, metrics="rmse")
    assert rmse(y, model.predict(frame)) == pytest.approx(model.history["training"]["rmse"][-1])
    assert rmse(y, model.predict(frame)) < 0.2


@pytest.mark.parametrize(
    ("name", "given", "plain"),
    [
        ("max_leaves", np.int64(100), 100),
        ("max_depth", np.int32(40), 40),
        ("rounds", np.int8(127), 127),
        ("interactions", np.array([[0, 1], [2, 3]]), [[0, 1], [2, 3]]),
        ("metrics", np.array(["mae", "rmse"]), ["mae", "rmse"]),
        ("monotone", pd.Series({"f1": 1, "f0": 0, "f2": 0, "f3": 0, "f4": 0}), {1: 1}),
    ],
)
def test_a_parameter_from_numpy_or_pandas_means_what_a_plain_one_does(name, given, plain):
    X, y = numbers()
    one, other = (treeio.train(X, y, **{"rounds": 3, name: value}) for value in (given, plain))
    assert_array_equal(one.predict(X), other.predict(X))
    assert one.history == other.history


def test_categories_are_counted_in_all_rows_of_a_long_table():
    codes = np.r_[np.repeat(np.arange(400), 12), np.full(400_000, 400)][:, None]
    y = np.r_[np.random.default_rng(0).choice([-1.0, 1.0], 400), 0][codes[:, 0]]
    model = treeio.train(codes, y, categorical=[0], rounds=20, learning_rate=0.5)
    assert (np.sign(model.predict(codes[:4800])) == y[:4800]).mean() > 0.99


def test_light_rows_beside_very_heavy_ones_take_no_step_that_is_too_long():
    group = np.r_[0, 1 + np.arange(200_000) % 2]
    weight = np.where(np.arange(len(group)) % 1000 < 2, 1.0, 0.1)
    weight[0], y = 5e12, np.array([0.0, -1, 1])[group]
    scores = treeio.train(group[:, None], y, weight=weight, rounds=20).predict([[1], [2]])
    assert -1 <= scores[0] < 0 < scores[1] <= 1


def test_a_node_that_a_monotone_bound_holds_away_from_its_mean_is_still_split():
    cells = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1], [1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]])
    sizes, means = [200, 200, 200, 200, 90, 10, 90, 10], [0, 0, 0, 0, 100, 100, -20, 60]
    options = {"rounds": 1, "learning_rate": 1.0, "l2": 0.0, "min_rows": 1, "monotone": {0: 1}}
    model = treeio.train(cells.repeat(sizes, axis=0), np.repeat(means, sizes), **options)
    assert_allclose(model.predict(cells), [0, 0, 0, 0, 100, 100, 22, 60], atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_spike_among_other_values_is_told_from_its_neighbours(seed):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(20_000) < 0.3, 0, rng.normal(0.3, size=20_000))[:, None]

    model = treeio.train(x, (x[:, 0] == 0) * 1.0, objective="squared_error", rounds=1, learning_rate=1)

    assert_array_equal(model.predict(x) > 0.5, x[:, 0] == 0)

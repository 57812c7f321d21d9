import tracemalloc

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import treeio
from treeio.tables.encoder import Encoder


def sample(n_rows, width, dtype=np.float64):
    """Most entries lie in the first columns. Some stored entries are zero, and some NaN."""
    rng = np.random.default_rng(0)
    columns = np.c_[rng.integers(0, 3, n_rows), rng.integers(3, 6, n_rows), rng.integers(6, width, n_rows)]
    values = rng.choice([0, -1, 1, 2.5, np.nan], columns.size).astype(dtype)
    matrix = sparse.csr_matrix((values, columns.ravel(), np.arange(n_rows + 1) * 3), (n_rows, width))
    head = matrix[:, :6]
    return matrix, np.nan_to_num(head.toarray()) @ np.arange(6) + 4 * (head.tocsc().sign().toarray()[:, 0] == 0)


def train(library, matrix, target, **parameters):
    if library == "xgboost":
        booster = xgboost.train({"max_depth": 4}, xgboost.DMatrix(matrix, target), 8)
        return booster.inplace_predict, treeio.load(bytes(booster.save_raw("json")))
    booster = lightgbm.train({"verbose": -1} | parameters, lightgbm.Dataset(matrix, target), 8)
    return booster.predict, treeio.load(booster.model_to_string().encode())


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_absent_entries_mean_what_they_mean_to_the_library(library, dtype):
    matrix, target = sample(600, 40, dtype)
    own, model = train(library, matrix, target)
    for form in (matrix, matrix.tocsc(), sparse.coo_array(matrix)):
        assert_array_equal(model.predict(form), own(matrix), strict=True)
    dense = Encoder(model.ensemble).matrix(matrix)
    assert_array_equal(model.predict(dense), own(matrix))
    assert_array_equal(model.predict_leaves(matrix), model.predict_leaves(dense))
    assert_array_equal(model.predict(sparse.csr_array(matrix)[0]), own(matrix[:1]))
    with pytest.raises(treeio.InputError, match="39 columns"):
        model.predict(matrix[:, 1:])


def test_linear_leaves_find_their_features():
    matrix, target = sample(600, 40)
    matrix = matrix[:, ::-1]
    own, model = train("lightgbm", matrix, target, linear_tree=True)
    assert_allclose(model.predict(matrix), own(matrix), rtol=1e-12)


def test_repeated_entries_add_up_and_the_input_is_left_alone():
    _, model = train("lightgbm", *sample(600, 40))
    matrix = sparse.csr_array(([1.0, 1.5], [4, 4], [0, 2]), (1, 40))
    assert Encoder(model.ensemble).matrix(matrix)[0, 4] == 2.5
    assert_array_equal(model.predict(matrix), model.predict(matrix.toarray()))
    assert matrix.data.tolist() == [1.0, 1.5]


def test_memory_follows_the_entries_and_not_the_width():
    own, model = train("lightgbm", *sample(600, 50_000))
    matrix, _ = sample(20_000, 50_000)
    model.predict(matrix)
    tracemalloc.start()
    scores = model.predict(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
    assert_array_equal(scores, own(matrix))

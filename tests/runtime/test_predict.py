"""What `Model.predict` promises about its options, its memory and its use from several threads and processes."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import treeio
from tests.corpus import case
from tests.synthetic import edge_rows, random_ensemble


@pytest.fixture(scope="module")
def model():
    return treeio.Model(random_ensemble(0, [40] * 60, n_outputs=2))


@pytest.fixture(scope="module")
def rows(model):
    return edge_rows(model.ensemble, 20_000)


@pytest.fixture(scope="module")
def expected(model, rows):
    return model.predict(rows, threads=1)


@pytest.mark.parametrize("batch", [1, 7, 100, 512, 777])
def test_results_do_not_depend_on_batch_size(model, rows, expected, batch):
    pieces = [model.predict(rows[first : first + batch]) for first in range(0, 3 * batch, batch)]

    assert_array_equal(np.concatenate(pieces), expected[: 3 * batch])


@pytest.mark.parametrize("threads", [2, 7, None])
def test_results_do_not_depend_on_threads(model, rows, expected, threads):
    assert_array_equal(model.predict(rows, threads=threads), expected)
    assert_array_equal(model.predict_leaves(rows, threads=threads), model.predict_leaves(rows, threads=1))


def unaligned(rows):
    return np.frombuffer(b"\0" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


LAYOUTS = {
    "column-major": np.asfortranarray,
    "strided": lambda rows: np.repeat(np.repeat(rows, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned and read-only": unaligned,
    "big-endian": lambda rows: rows.astype(">f8"),
}


@pytest.mark.parametrize("count", [3, 2000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_memory_order(model, rows, expected, layout, count):
    assert_array_equal(model.predict(LAYOUTS[layout](rows[:count])), expected[:count])


def test_no_rows(model):
    assert model.predict(np.empty((0, 7))).shape == (0, 2)
    assert model.predict_leaves(np.empty((0, 7))).shape == (0, 60)


@pytest.mark.parametrize("count", [3, 2000])
def test_missing_names_a_value_that_is_read_as_nan(model, rows, expected, count):
    marked = np.where(np.isnan(rows[:count]), -999, rows[:count])

    assert_array_equal(model.predict(marked, missing=-999), expected[:count])


def test_base_margin_replaces_the_base_score_and_is_left_unchanged():
    model, rows = case("xgboost", "3.4.1-no-trees").load(), np.zeros((3, 5))
    base_margin = np.array([1, 2, 3], np.float32)

    assert_array_equal(model.predict(rows, margin=True, base_margin=base_margin), [1, 2, 3])
    model.predict(rows, base_margin=base_margin)
    assert_array_equal(base_margin, [1, 2, 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 0}, "from 1 to 60"),
        ({"rounds": 61}, "from 1 to 60"),
        ({"rounds": "best"}, "no best round"),
        ({"rounds": 2.5}, "from 1 to 60"),
        ({"threads": 0}, "1 or more"),
        ({"missing": "NA"}, "must be a number"),
        ({"base_margin": [1, 2]}, "each row and output"),
        ({"base_margin": "high"}, "must hold numbers"),
    ],
)
def test_a_bad_option_is_named(model, rows, options, message):
    with pytest.raises(treeio.InputError, match=message):
        model.predict(rows[:5], **options)


@pytest.mark.parametrize("best", [None, 25])
@pytest.mark.parametrize("averaged", [False, True])
def test_any_count_of_rounds_scores_as_the_model_cut_there(model, rows, best, averaged):
    objective = replace(model.ensemble.objective, averaged=averaged)
    whole = treeio.Model(replace(model.ensemble, objective=objective, best_rounds=best, stops_at_best=True))
    tables = rows[:3], rows[:1500], scipy.sparse.csr_array(rows[:50])

    for count in 60, 1, 3, 4, 6, 7, 15, 16, 24, 25, 26, 59:
        cut = treeio.Model(whole.ensemble.up_to(count))
        for table in tables:
            assert_array_equal(whole.predict(table, rounds=count), cut.predict(table, rounds="all"))
            assert_array_equal(whole.predict_leaves(table, count), cut.predict_leaves(table, "all"))


def test_a_feature_that_only_later_rounds_use_may_hold_anything():
    model = treeio.Model(random_ensemble(0, [1, 40]))
    row = [[0, 0, 0, 0, "red", 0, 0]]

    assert_array_equal(model.predict(row, rounds=1), model.predict(np.zeros(7), rounds=1))
    with pytest.raises(treeio.InputError, match="holds labels"):
        model.predict(row)


@pytest.mark.parametrize("width", [6, 8])
def test_a_wrong_width_is_refused(model, width):
    for score in model.predict, model.predict_leaves:
        with pytest.raises(treeio.InputError, match=rf"7 features.*{width}|{width}.*7 features"):
            score(np.zeros((2, width)))


@pytest.mark.parametrize("order", "CF")
def test_the_input_is_not_copied(model, rows, order):
    many = np.asarray(np.tile(rows, (20, 1)), order=order)
    model.predict(rows)

    tracemalloc.start()
    result = model.predict(many, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak - result.nbytes < many.nbytes / 50


def test_a_used_model_can_be_pickled(model, rows, expected):
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(rows), expected)


def test_threads_can_share_a_model(model, rows, expected):
    fresh = treeio.Model(model.ensemble)
    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(lambda _: fresh.predict(rows, threads=2), range(24)):
            assert_array_equal(result, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_model_works_after_fork(model, rows, expected):
    model.predict(rows, threads=2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(model.predict(rows, threads=2), expected)
    )

    child.start()
    child.join(60)

    assert child.exitcode == 0

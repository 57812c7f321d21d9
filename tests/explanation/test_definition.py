"""Every kind of SHAP value against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.explanation.games import (
    assert_adds_up,
    assert_close,
    interventional_game,
    path_dependent_game,
    random_model,
    random_rows,
    shapley,
    shapley_interactions,
    with_trees,
)

TOLERANCE = {"float32": 5e-6, "float64": 1e-12}


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    features, precision = draw(st.integers(2, 7)), draw(st.sampled_from(list(TOLERANCE)))
    shape = {"width": draw(st.integers(1, 3)), "chain": draw(st.booleans())}
    model = random_model(rng, features, draw(st.integers(2, 40)), precision=precision, **shape)
    return (
        model,
        random_rows(rng, 4, features),
        random_rows(rng, draw(st.integers(1, 20)), features),
        TOLERANCE[precision],
    )


@given(problems())
def test_path_dependent_values_and_interactions(problem):
    model, rows, _, tolerance = problem
    games = [path_dependent_game(model, row) for row in rows]
    why = model.explain(rows)
    assert_close(why.values, [shapley(game) for game in games], tolerance=tolerance)
    assert_close(why.base_values, [game[0] for game in games], tolerance=tolerance)
    assert_close(model.interactions(rows), [shapley_interactions(game) for game in games], tolerance=tolerance)


@given(problems())
def test_interventional_values_need_no_cover(problem):
    model, rows, background, tolerance = problem
    model = with_trees(model, cover=np.full(model.ensemble.trees.n_nodes, np.nan))
    games = [interventional_game(model, row, background) for row in rows]
    why = model.explain(rows, background)
    assert_close(why.values, [shapley(game) for game in games], tolerance=tolerance)
    assert_close(why.base_values, [game[0] for game in games], tolerance=tolerance)


@given(problems())
def test_covers_that_do_not_add_up(problem):
    model, rows, background, tolerance = problem
    cover = model.ensemble.trees.cover
    model = with_trees(
        model, cover=cover * np.random.default_rng(0).choice([1, 1, 1, 0.9, 0], len(cover)) + (cover == cover.max())
    )
    games = [path_dependent_game(model, row) for row in rows]
    scale = max(1, np.abs(games).max())
    assert_close(model.explain(rows).values, [shapley(game) for game in games], scale, tolerance)
    assert_close(model.interactions(rows), [shapley_interactions(game) for game in games], scale, tolerance)
    assert_adds_up(model.explain(rows, background), model.predict(rows, margin=True))


@pytest.mark.parametrize("count", [512, 513, 9000])
def test_a_background_of_several_blocks(count):
    rng = np.random.default_rng(count)
    model, rows, background = random_model(rng, 4, 20), random_rows(rng, 3, 4), random_rows(rng, count, 4)
    expected = [shapley(interventional_game(model, row, background)) for row in rows]
    assert_close(model.explain(rows, background).values, expected, tolerance=1e-12)


@pytest.mark.parametrize("precision", TOLERANCE)
def test_results_do_not_depend_on_batch_threads_or_memory_order(precision):
    rng = np.random.default_rng(1)
    model, rows = random_model(rng, 6, 30, trees=200, precision=precision), random_rows(rng, 1100, 6)
    for explain in (
        lambda rows, threads: model.explain(rows, threads=threads).values,
        lambda some, threads: model.explain(some, rows[:5], threads).values,
        model.interactions,
    ):
        whole = explain(rows, 1)
        assert np.array_equal(explain(np.asfortranarray(rows, np.float32), 3), whole)
        assert np.array_equal(explain(rows[::-7], 2), whole[::-7])
        assert np.array_equal(explain(rows[1099:], 1), whole[1099:])
        assert explain(rows[:0], 1).shape == (0, *whole.shape[1:])

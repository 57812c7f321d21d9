"""Partial dependence against its definition."""

import numpy as np
import polars as pl
import pytest

import treeio
from tests.corpus import ROOT, case

FLIGHTS = pl.read_csv(ROOT / "examples" / "flights.csv").head(300)
LATE = treeio.load(ROOT / "examples" / "late.txt")


@pytest.mark.parametrize(
    ("feature", "options"),
    [
        ("distance", {}),
        ("origin", {}),
        ("carrier", {"grid": ["UA", "aa", None], "margin": True, "rounds": 3}),
        ("dep_delay", {"grid": np.array([-5, 0.5, np.nan])}),
    ],
)
def test_it_is_the_mean_prediction_with_the_feature_set(feature, options):
    curve = LATE.partial_dependence(FLIGHTS, feature, **options)
    scoring = {name: value for name, value in options.items() if name != "grid"}
    means = [LATE.predict(FLIGHTS.with_columns(**{feature: pl.lit(value)}), **scoring).mean() for value in curve.grid]
    np.testing.assert_allclose(curve.values, means, rtol=1e-12)
    assert curve.categorical == (feature in ("origin", "carrier"))
    assert curve.unit == ("log-odds" if options.get("margin") else "probability")
    assert curve.to_frame().shape == (len(curve.grid), 2)


def test_the_default_grid_has_every_label_or_some_observed_values():
    assert LATE.partial_dependence(FLIGHTS[:1], "origin").grid == ("EWR", "JFK", "LGA")
    grid = LATE.partial_dependence(FLIGHTS, "sched_dep_time").grid
    assert 30 < len(grid) <= 50
    assert set(grid) <= set(FLIGHTS["sched_dep_time"])


def test_categories_without_labels_go_by_their_codes():
    golden = case("lightgbm", "2.2.3-binary-cat")
    model, rows = golden.load(), golden.rows()
    feature = min(model.ensemble.features.categorical)
    curve = model.partial_dependence(rows, feature)
    assert curve.categorical
    assert set(curve.grid) == {int(code) for code in rows[:, feature] if 0 <= code < 2**31}


def test_a_model_that_predicts_class_numbers_gives_probabilities():
    golden = case("xgboost", "2.0.3-softmax")
    curve = golden.load().partial_dependence(golden.rows(), 0)
    np.testing.assert_allclose(curve.values.sum(axis=1), 1, rtol=1e-5)
    assert curve.to_frame().width == 1 + len(curve.output_names)


def test_the_rows_are_left_as_they_were():
    rows = np.asfortranarray(LATE.explain(FLIGHTS).data, np.float64)
    before = rows.copy()
    LATE.partial_dependence(rows, "day")
    assert np.array_equal(rows, before, equal_nan=True)


@pytest.mark.parametrize(
    ("table", "feature", "grid", "message"),
    [
        (FLIGHTS, "distanse", None, "no feature 'distanse'"),
        (FLIGHTS, 99, None, "no feature 99"),
        (FLIGHTS[:0], "day", None, "no rows"),
        (FLIGHTS.with_columns(day=None), "day", None, "no values to make a grid from"),
        (FLIGHTS, "day", 20, "must be a list"),
        (FLIGHTS, "day", ["first"], "'first', which is not a number"),
        (FLIGHTS, "origin", ["LAX"], "'LAX', which is not among the labels"),
    ],
)
def test_bad_input_is_refused(table, feature, grid, message):
    with pytest.raises(treeio.InputError, match=message):
        LATE.partial_dependence(table, feature, grid=grid)

import tracemalloc

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from tests.corpus import CASES, case
from tests.inspection.models import EXAMPLES, build, chain, split
from tests.robustness.hostile import ACCEPTED


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_running_score_ends_at_the_prediction(case):
    model, rows, missing = case.load(), case.rows()[::40], case.meta.get("missing")

    traces = [model.trace(row, missing=missing) for row in rows]

    assert_array_equal([trace.margin for trace in traces], model.predict(rows, True, missing=missing), strict=True)
    assert_array_equal([trace.prediction for trace in traces], model.predict(rows, missing=missing), strict=True)
    assert "The prediction is" in str(traces[0])
    assert traces[0].to_dict()["margins"][0] == pytest.approx(model.ensemble.base_margin)


@pytest.mark.parametrize("name", ["4.0.0-rf-multiclass", "4.7.0-linear", "4.7.0-multiclass-cat"])
def test_each_round_equals_lightgbm_stopped_there(name):
    golden = case("lightgbm", name)
    text = golden.path.read_text().partition("parameters:")[0]
    booster, row = lightgbm.Booster(model_str=text), golden.rows()[:1]

    trace = golden.load().trace(row)

    for rounds in range(1, booster.current_iteration() + 1):
        assert_array_equal(trace.margins[rounds], booster.predict(row, num_iteration=rounds, raw_score=True).ravel())
        assert_allclose(trace.predictions[rounds], booster.predict(row, num_iteration=rounds).ravel(), rtol=1e-13)


def test_a_labelled_row_follows_xgboost_and_shows_its_labels():
    model, booster = treeio.load(EXAMPLES / "delay.json"), xgboost.Booster(model_file=EXAMPLES / "delay.json")
    frame = pd.read_csv(EXAMPLES / "flights.csv", nrows=1)[list(model.feature_names)].assign(dep_delay=np.nan)
    labelled = frame.astype(dict.fromkeys(["carrier", "origin", "dest"], "category"))
    matrix, row = xgboost.DMatrix(labelled, enable_categorical=True), frame.to_dict("records")[0]

    traces = [model.trace(row, tree) for tree in range(0, 60, 6)]

    assert_array_equal(traces[0].leaves, booster.predict(matrix, pred_leaf=True)[0])
    assert traces[0].margins[7, 0] == booster.predict(matrix, output_margin=True, iteration_range=(0, 7))[0]
    steps = [step for trace in traces for step in trace.path]
    assert {"dep_delay", "carrier"} <= {step.feature for step in steps}
    for step in steps:
        assert step.value == (None if step.feature == "dep_delay" else row[step.feature])
        assert step.value is not None or step.condition.endswith("or missing")


def test_long_runs_of_rounds_are_joined_unless_asked_for_in_full():
    trace = treeio.load(EXAMPLES / "delay.json").trace(np.ones(9))

    assert "55-60" in str(trace)
    assert len(str(trace.in_full()).splitlines()) - len(str(trace).splitlines()) == 60 - 19


def test_a_long_chain():
    assert len(chain(2000).trace([1e9, 1e9, 1e9]).path) == 2000


def test_many_rounds_of_many_outputs_print_in_little_memory():
    model = treeio.load(ACCEPTED["most outputs"]())
    row = np.zeros(model.ensemble.features.count)
    expected = model.predict(row)[0]

    tracemalloc.start()
    try:
        trace = model.trace(row)
        assert "and 99,994 more" in str(trace)
        assert_array_equal(trace.prediction, expected)
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("error")
def test_infinite_leaves_add_up_without_a_warning():
    trace = build(split(0, 0.0, np.inf, 0.0), split(0, 0.0, 1.0, 0.0), split(0, 0.0, -np.inf, 0.0)).trace([-1.0])

    assert trace.to_dict()["margins"] == [[0], ["Infinity"], ["Infinity"], [None]]
    assert "+inf" in str(trace)


def test_bad_rows_and_trees_are_refused():
    model = treeio.load(EXAMPLES / "delay.json")

    with pytest.raises(treeio.InputError, match="one row to follow, not 2"):
        model.trace(np.ones((2, 9)))
    with pytest.raises(treeio.InputError, match="no tree 5"):
        model.trace(np.ones(9), tree=5, rounds=5)

"""Explanations of tables as people have them, and the tables that they get back."""

from dataclasses import replace

import lightgbm
import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import shap
import xgboost

import treeio
from tests.corpus import ROOT, case
from tests.explanation.games import assert_adds_up, assert_close, random_model

FLIGHTS = pl.read_csv(ROOT / "examples" / "flights.csv").head(200)
DELAY, LATE = (treeio.load(ROOT / "examples" / name) for name in ("delay.json", "late.txt"))


@pytest.fixture(scope="module")
def one_hot():
    rng = np.random.default_rng(0)
    colour = pd.Series(rng.choice(["blue", "green", "red"], 300), name="colour")
    table = pd.get_dummies(colour.to_frame(), drop_first=True, dtype=float).assign(size=rng.normal(size=300))
    target = colour.map({"blue": -9, "green": 7, "red": 9}) + table["size"] / 5
    return treeio.from_model(xgboost.train({}, xgboost.DMatrix(table, target), 10)), table, colour


@pytest.mark.parametrize("model", [DELAY, LATE], ids=["xgboost", "lightgbm"])
def test_every_kind_of_table_gives_the_same_values(model):
    why = model.explain(FLIGHTS)
    for table in FLIGHTS.to_pandas().iloc[:, ::-1], FLIGHTS.to_arrow(), FLIGHTS.to_dicts(), why.data:
        assert np.array_equal(model.explain(table).values, why.values)
    assert np.array_equal(model.explain(FLIGHTS.row(7, named=True)).values, why.values[7:8])
    assert np.array_equal(why.predictions, model.predict(FLIGHTS))
    assert_adds_up(model.explain(FLIGHTS.to_pandas(), background=FLIGHTS.head(30)), why.margins)


def test_sparse_rows_and_the_missing_value_are_read_as_predict_reads_them(one_hot):
    model, table, _ = one_hot
    holes = table.replace(0, np.nan)
    for given, options in (scipy.sparse.csr_array(table.to_numpy()), {}), (table, {"missing": 0}):
        why = model.explain(given, **options)
        assert np.array_equal(why.values, model.explain(holes).values)
        assert np.array_equal(np.isnan(why.data), holes.isna())
        assert np.array_equal(model.explain(given, given, **options).values, model.explain(holes, holes).values)
        assert np.array_equal(model.interactions(given, **options), model.interactions(holes))


def test_an_unseen_label_warns_once_or_is_refused():
    table = FLIGHTS.with_columns(carrier=pl.lit("??"))
    with pytest.warns(UserWarning, match="unseen") as caught:
        why = DELAY.explain(table)
    assert len(caught) == 1
    assert why.shown([0], [why.feature_names.index("carrier")]).to_list() == [None]
    with pytest.raises(treeio.InputError, match="unseen"):
        DELAY.explain(table, unseen="error")


@pytest.mark.parametrize(
    ("library", "name", "unit"),
    [
        ("xgboost", "3.4.1-regression-names", "units of the target"),
        ("xgboost", "3.4.1-logitraw", "log-odds"),
        ("xgboost", "2.1.4-poisson", "log of the prediction"),
        ("xgboost", "3.5.0-softprob", "class score before softmax"),
        ("lightgbm", "3.0.0-lambdarank", "ranking score"),
        ("lightgbm", "3.3.5-binary-sigmoid", "log-odds divided by"),
        ("lightgbm", "2.2.3-rf-binary", "log-odds, summed over"),
    ],
)
def test_the_result_states_its_unit(library, name, unit):
    golden = case(library, name)
    why = golden.load().explain(golden.rows())
    assert why.unit.startswith(unit)
    assert unit in repr(why)


@pytest.mark.parametrize("k", [1, 3, 100])
def test_reasons_are_the_largest_contributions_with_their_labels(k):
    why = DELAY.explain(FLIGHTS)
    reasons, count = why.reasons(k), min(k, len(why.feature_names))
    assert reasons.shape == (len(FLIGHTS), 1 + 3 * count)
    for line, flight, values, prediction in zip(
        reasons.rows(), FLIGHTS.to_dicts(), why.values, DELAY.predict(FLIGHTS), strict=True
    ):
        ranked = sorted(zip(why.feature_names, values, strict=True), key=lambda pair: -abs(pair[1]))[:count]
        assert line == (prediction, *(cell for name, value in ranked for cell in (name, str(flight[name]), value)))


def test_many_reasons_begin_like_few():
    rng = np.random.default_rng(0)
    why = random_model(rng, 40, 8).explain(rng.normal(size=(50, 40)))
    few = why.reasons(16)
    assert why.reasons(30).select(few.columns).equals(few)


def test_reasons_show_labels_that_only_the_table_can_pair():
    rng = np.random.default_rng(0)
    size = pd.Categorical(rng.choice(["S", "M", "L"], 200), ["S", "M", "L"], ordered=True)
    table = pd.DataFrame({"count": rng.integers(3, size=200), "size": size})
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(table, 50 * size.codes**2 + table["count"]), 30)
    model = treeio.load(booster.model_to_string().encode())
    assert model.explain(table).reasons(1)["value_1"].to_list() == list(size)
    assert model.partial_dependence(table, "size").grid == ("S", "M", "L")


@pytest.mark.parametrize("columns", ["colour_*", ["colour_red", "colour_green"], [0, 1]])
def test_a_group_is_one_reason_named_by_its_category(one_hot, columns):
    model, table, colour = one_hot
    why = model.explain(table)
    reasons = why.reasons(5, groups={"colour": columns})
    assert reasons.width == 7
    assert set(reasons["feature_1"]) == {"colour"}
    assert reasons["value_1"].to_list() == colour.replace("blue", "none").tolist()
    assert_close(reasons["contribution_1"].to_numpy(), why.values[:, :2].sum(axis=1))
    assert why.to_frame({"colour": columns}).columns[2:] == ["contribution_colour", "contribution_size"]


def test_a_group_of_other_columns_lists_their_values():
    reasons = DELAY.explain(FLIGHTS[:1]).reasons(1, groups={"trip": ["origin", "dep_delay"], "rest": "sched_*"})
    assert reasons.select("feature_1", "value_1").row(0) == (
        "trip",
        "dep_delay={dep_delay}, origin={origin}".format(**FLIGHTS.row(0, named=True)),
    )


@pytest.mark.parametrize(
    ("k", "groups", "message"),
    [
        (0, None, "1 or more"),
        (1.5, None, "1 or more"),
        (1, ["day"], "must map names"),
        (1, {"when": ["mnth"]}, "no feature 'mnth'"),
        (1, {"when": "x*"}, "matches no feature"),
        (1, {"a": ["day"], "b": ["day", "month"]}, "'day' is in the group 'b' and in another"),
        (1, {"day": ["month"]}, "name of a column that is not in it"),
    ],
)
def test_bad_requests_for_reasons_are_refused(k, groups, message):
    with pytest.raises(treeio.InputError, match=message):
        DELAY.explain(FLIGHTS[:2]).reasons(k, groups)


def test_a_multiclass_model_gives_reasons_for_the_class_it_predicts():
    golden = case("xgboost", "3.5.0-softprob")
    ensemble, rows = golden.load().ensemble, golden.rows()
    names = np.array(list("abcdefg")[: ensemble.n_outputs])
    why = treeio.Model(replace(ensemble, classes=tuple(names.tolist()))).explain(rows)
    reasons, best = why.reasons(1), why.predictions.argmax(axis=1)
    assert reasons["class"].to_list() == names[best].tolist()
    assert np.array_equal(reasons["prediction"], why.predictions.max(axis=1))
    assert np.array_equal(
        reasons["contribution_1"].abs(), np.abs(why.values[np.arange(len(rows)), :, best]).max(axis=1)
    )


def test_several_targets_get_a_line_each():
    golden = case("xgboost", "1.6.2-multitarget-ubj")
    why = golden.load().explain(golden.rows())
    for frame in why.reasons(2), why.to_frame():
        assert np.array_equal(frame["prediction"], why.predictions[frame["row"], frame["output"].cast(int)])
        assert len(frame) == why.predictions.size
    assert_close(why.to_frame()[:, 3:].sum_horizontal().to_numpy(), why.margins)


def test_an_empty_table_gives_empty_tables():
    why = LATE.explain(FLIGHTS[:0])
    assert why.reasons(2).schema == LATE.explain(FLIGHTS).reasons(2).schema
    assert len(why.reasons(2)) == len(why.to_frame()) == 0


@pytest.mark.filterwarnings("ignore")
def test_the_shap_package_draws_its_plots():
    mpl.use("agg")
    from matplotlib import pyplot as plt

    table = FLIGHTS[:40]
    converted = DELAY.explain(table).to_shap()
    assert isinstance(converted, shap.Explanation)
    shap.plots.waterfall(converted[0], show=False)
    assert f"{table['carrier'][0]} = carrier" in [label.get_text() for label in plt.gcf().axes[0].get_yticklabels()]
    golden = case("xgboost", "3.5.0-softprob")
    classes = golden.load().explain(golden.rows()[:40]).to_shap()
    for plot, part in [
        (shap.plots.beeswarm, converted),
        (shap.plots.bar, converted),
        (shap.plots.heatmap, converted),
        (shap.plots.scatter, converted[:, "dep_delay"]),
        (shap.plots.scatter, converted[:, "carrier"]),
        (shap.plots.waterfall, classes[0, :, 1]),
        (shap.plots.beeswarm, classes[:, :, 1]),
    ]:
        plt.close("all")
        plot(part, show=False)
        assert plt.gcf().axes[0].has_data()
    plt.close("all")

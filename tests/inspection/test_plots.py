from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import lightgbm
import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba
from numpy.testing import assert_allclose

import treeio
from tests.corpus import case
from tests.inspection.models import EXAMPLES, HOSTILE, UNUSUAL, build, chain, hostile, split
from treeio import plots
from treeio.inspection.plots.picture import MARK


@pytest.fixture(scope="module")
def flights():
    return pl.read_csv(EXAMPLES / "flights.csv", n_rows=300)


@pytest.fixture(scope="module")
def model():
    return treeio.load(EXAMPLES / "late.txt")


def texts(picture):
    return [text.text for text in ElementTree.fromstring(picture.to_bytes()).findall(".//{*}text")]


def row_names(picture):
    return [label.get_text() for label in picture.axes[0].get_yticklabels()]


def test_a_tree_of_255_leaves_has_every_leaf_and_no_text_over_another():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    settings = {"num_leaves": 255, "min_data_in_leaf": 2, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, np.sin(X).sum(axis=1)), 1)

    picture = treeio.load(booster.model_to_string().encode()).plot_tree()

    picture.set_dpi(72)
    renderer, labels = FigureCanvasAgg(picture).get_renderer(), picture.axes[0].texts
    boxes = [label.get_window_extent(renderer).extents for label in labels]
    assert sum(label.get_text().startswith("leaf ") for label in labels) == 255
    assert min(label.get_fontsize() for label in labels) >= 9
    assert max(box[2] for box in boxes) < picture.bbox.width
    assert not any(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for a, b in combinations(boxes, 2))


def test_the_marked_path_is_the_rows_own(model, flights):
    trace = model.trace(flights[7], tree=4)

    axes = model.plot_tree(4, flights[7]).axes[0]

    _, conditions, values = (np.all(part.get_edgecolor() == to_rgba(MARK), axis=1) for part in axes.collections)
    notes = [text.get_text() for text in axes.texts[-len(values) :]]
    assert conditions.sum() == len(trace.path) + 1
    assert [note.split(",")[0] for note in np.compress(values, notes)] == [f"leaf {trace.leaves[4]}"]


def test_a_threshold_at_the_edge_of_the_zero_band_reads_as_zero_on_the_right_side():
    model = build(split(0, -1e-35, 1, split(0, 1e-35, 2, split(0, 1234567.5, 3, 4))))

    assert {"f0 < 0", "f0 >= 0 or missing", "f0 <= 0", "f0 <= 1234567.5"} <= set(texts(model.plot_tree()))


def test_a_tree_too_large_to_read_is_cut_and_says_so():
    assert "Shown to depth 64." in texts(chain(2000).plot_tree())[1]


@pytest.mark.parametrize("case", UNUSUAL, ids=str)
def test_unusual_models_have_pictures(case):
    model = case.load()

    assert "Feature importance" in texts(model.plot_importance())
    if len(model.ensemble.trees):
        assert "all rows" in texts(model.plot_tree(-1, case.rows()[0], depth=2))
    else:
        with pytest.raises(treeio.InputError, match="no trees"):
            model.plot_tree()


def test_the_bars_are_the_importances(model):
    booster = lightgbm.Booster(model_file=EXAMPLES / "late.txt")
    expected = sorted(zip(booster.feature_importance(), booster.feature_name(), strict=True), reverse=True)[:3]

    picture = model.plot_importance("splits", top=3)

    assert list(zip([bar.get_width() for bar in picture.axes[0].patches], row_names(picture), strict=True)) == expected


def test_the_waterfall_leads_from_the_base_value_to_the_margin(model, flights):
    why = model.explain(flights)

    picture = plots.plot_waterfall(why, row=3, top=6)

    bars = picture.axes[0].patches
    assert bars[0].get_x() == pytest.approx(why.base_values[3])
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(why.margins[3])
    assert {f"dest = {flights['dest'][3]}", "3 other features"} <= set(row_names(picture))


def test_the_beeswarm_and_dependence_plots_show_the_values(model, flights):
    why = model.explain(flights)
    delay, origin = (why.feature_names.index(name) for name in ("dep_delay", "origin"))

    swarm, by_value = plots.plot_beeswarm(why, top=2), plots.plot_dependence(why)
    by_label = plots.plot_dependence(why, "origin")

    assert row_names(swarm)[0] == "dep_delay"
    assert_allclose(np.sort(swarm.axes[0].collections[0].get_offsets()[:, 0]), np.sort(why.values[:, delay]))
    points = by_value.axes[0].collections[0].get_offsets().tolist()
    assert sorted(points) == sorted(np.c_[why.data[:, delay], why.values[:, delay]].tolist())
    means = [why.values[flights["origin"] == label, origin].mean() for label in row_names(by_label)]
    assert_allclose(by_label.axes[0].lines[0].get_xdata(), means)


def test_partial_dependence_by_value_and_by_label(model, flights):
    delay, dest = (model.partial_dependence(flights, name) for name in ("dep_delay", "dest"))

    line, dots = plots.plot_dependence(delay), plots.plot_dependence(dest)

    assert_allclose(line.axes[0].lines[0].get_xydata(), np.c_[delay.grid, delay.values])
    assert_allclose(dots.axes[0].lines[0].get_xdata(), [dest.values[dest.grid.index(x)] for x in row_names(dots)])
    assert dots.axes[0].lines[0].get_xdata()[[0, -1]].tolist() == [dest.values.max(), dest.values.min()]


def test_several_outputs_are_told_apart():
    golden = case("xgboost", "3.5.0-softprob")
    model, rows = golden.load(), golden.rows()[:20]
    why = model.explain(rows)

    assert f"(class {why.margins[2].argmax()})" in plots.plot_waterfall(why, 2).axes[0].get_title("left")
    assert "(class 1)" in plots.plot_beeswarm(why, output=1).axes[0].get_title("left")
    assert len(plots.plot_dependence(model.partial_dependence(rows, 0)).axes[0].lines) == why.values.shape[2]
    for bad in {"row": 20}, {"output": 9}, {"top": 0}:
        with pytest.raises(treeio.InputError, match=next(iter(bad))):
            plots.plot_waterfall(why, **bad)
    with pytest.raises(treeio.InputError, match="no rows"):
        plots.plot_beeswarm(replace(why, values=why.values[:0]))


def test_a_learning_curve_has_a_panel_for_each_metric():
    history = {"train": {"loss": [3, 2, 1]}, "_valid": {"loss": [4, 3, 3.5], "auc": [0.6, 0.7, 0.7]}}

    loss, auc = plots.plot_learning_curve(history).axes

    assert [line.get_xydata().tolist() for line in loss.lines] == [[[1, 3], [2, 2], [3, 1]], [[1, 4], [2, 3], [3, 3.5]]]
    assert [text.get_text() for text in auc.get_legend().get_texts()] == ["_valid"]
    with pytest.raises(treeio.InputError, match="empty"):
        plots.plot_learning_curve({})


def test_names_stay_text():
    model = hostile()

    shown = texts(model.plot_importance())

    assert HOSTILE[0] in shown
    assert HOSTILE[4].replace("\n", "\\n") in shown
    assert any(HOSTILE[3] in text for text in texts(model.plot_tree(depth=1)))


def test_saving_goes_by_suffix_and_a_failure_keeps_the_old_file(model, tmp_path, monkeypatch):
    picture = model.plot_importance(top=2)
    picture.save(tmp_path / "a.PNG")
    picture.save(tmp_path / "a.svg")

    with pytest.raises(treeio.InputError, match=r"\.svg or \.png"):
        picture.save(tmp_path / "a.gif")
    monkeypatch.setattr(picture, "savefig", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        picture.save(tmp_path / "a.svg")
    monkeypatch.undo()

    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.PNG", "a.svg"]
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    for svg in (tmp_path / "a.svg").read_text(encoding="utf-8"), picture._repr_svg_():
        assert "dep_delay" in ElementTree.fromstring(svg).itertext()

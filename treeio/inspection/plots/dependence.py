"""How the score depends on one feature: its SHAP values against its own values, or its partial dependence."""

from typing import TYPE_CHECKING

import numpy as np

from treeio.inspection.plots.attributions import one_output, sample_rows, swarm
from treeio.inspection.plots.picture import HIGH, LOW, MUTED, Picture, drawable, new_chart, new_row_chart, styled
from treeio.layout.arrays import Floats
from treeio.tables.labels import find_feature
from treeio.wording import printable, shortened

if TYPE_CHECKING:
    from treeio.explanation.dependence import PartialDependence
    from treeio.explanation.result import Explanation

MOST_CATEGORIES = 20


@styled
def plot_dependence(
    result: "Explanation | PartialDependence", feature: str | int | None = None, output: int = 0
) -> Picture:
    """`feature` and `output` choose within an explanation. The default is its strongest feature."""
    from treeio.explanation.dependence import PartialDependence

    if isinstance(result, PartialDependence):
        return _partial_by_category(result) if result.categorical else _partial_by_value(result)
    values, suffix = one_output(result, output)
    index = int(np.abs(values).mean(axis=0).argmax()) if feature is None else find_feature(result.features, feature)
    title = f"Effect of {shortened(result.feature_names[index], 40)}{suffix}"
    by_category = index in result.features.categorical or index in result.features.labels
    return (_by_category if by_category else _by_value)(result, index, drawable(values[:, index]), title)


def _by_value(explanation: "Explanation", feature: int, effect: Floats, title: str) -> Picture:
    picture, axes = new_chart(title)
    rows = sample_rows(len(effect))
    x, y = explanation.data[rows, feature], effect[rows]
    axes.scatter(drawable(x), y, s=9, color=LOW, alpha=0.55, linewidths=0, rasterized=True)
    if (missing := np.isnan(x)).any():  # These have no place on the axis, so they stand at its left edge.
        style = {"color": HIGH, "markersize": 9, "transform": axes.get_yaxis_transform(), "rasterized": True}
        axes.plot(np.full(missing.sum(), 0.012), y[missing], "_", label="missing", **style)  # type: ignore[arg-type]
        axes.legend()
    axes.axhline(0, color=MUTED, linewidth=0.7, zorder=0.9)
    axes.set(
        xlabel=shortened(printable(explanation.feature_names[feature]), 80), ylabel=f"contribution ({explanation.unit})"
    )
    axes.grid(axis="y")
    return picture


def _by_category(explanation: "Explanation", feature: int, effect: Floats, title: str) -> Picture:
    """The commonest categories, in the order of their mean contribution."""
    _, first, group, size = np.unique(explanation.data[:, feature], True, True, True)
    mean = np.bincount(group, effect) / size
    shown = np.argsort(-size, kind="stable")[:MOST_CATEGORIES]
    shown = shown[np.argsort(-mean[shown], kind="stable")]
    labels = explanation.shown(first[shown], np.full(len(shown), feature)).fill_null("missing").to_list()
    title += f": the {len(shown)} commonest of {len(size):,}" if len(shown) < len(size) else ""
    picture, axes = new_row_chart(title, labels, f"contribution ({explanation.unit}), with its mean")
    for y, category in enumerate(shown):
        x = effect[group == category][sample_rows(size[category], 300)]
        axes.scatter(x, y + 0.3 * swarm(x), s=7, color=LOW, alpha=0.55, linewidths=0, rasterized=True)
    axes.plot(mean[shown], range(len(shown)), "|", color=HIGH, markersize=13, markeredgewidth=2)
    axes.axvline(0, color=MUTED, linewidth=0.7, zorder=0.9)
    return picture


def _partial_by_value(dependence: "PartialDependence") -> Picture:
    picture, axes = new_chart(f"Partial dependence on {dependence.feature}")
    lines = axes.plot(drawable(dependence.grid), dependence.values, marker="o", markersize=3)
    axes.set(xlabel=shortened(printable(dependence.feature), 80), ylabel=f"mean {dependence.unit}")
    axes.grid(axis="y")
    if len(lines) > 1:
        axes.legend(lines, map(printable, dependence.output_names))
    return picture


def _partial_by_category(dependence: "PartialDependence") -> Picture:
    """The categories from the highest score to the lowest, or the two ends of a long list."""
    values = np.reshape(dependence.values, (len(dependence.grid), -1))
    shown, title = (
        np.argsort(-values[:, 0], kind="stable"),
        f"Partial dependence on {shortened(dependence.feature, 22)}",
    )
    if is_cut := len(shown) > MOST_CATEGORIES:
        shown = np.append(shown[: MOST_CATEGORIES // 2], shown[-MOST_CATEGORIES // 2 :])
        title += f": both ends of {len(values):,}"
    picture, axes = new_row_chart(title, [str(dependence.grid[i]) for i in shown], f"mean {dependence.unit}")
    lines = axes.plot(values[shown], range(len(shown)), "o", markersize=5)
    axes.grid(axis="y", linestyle=":")
    if is_cut:
        axes.axhline(len(shown) / 2 - 0.5, color=MUTED, linewidth=0.7, linestyle="--")
    if len(lines) > 1:
        axes.legend(lines, map(printable, dependence.output_names))
    return picture

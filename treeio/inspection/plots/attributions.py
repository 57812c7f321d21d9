"""SHAP values: one row's as a waterfall, and every row's as a beeswarm."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.cm import ScalarMappable

from treeio.errors import InputError
from treeio.inspection.excerpt import whole_number
from treeio.inspection.plots.picture import HIGH, INK, LOW, LOW_TO_HIGH, MUTED, Picture, drawable, new_row_chart, styled
from treeio.inspection.text import counted, rounded
from treeio.layout.arrays import Floats, Ints
from treeio.wording import shortened

if TYPE_CHECKING:
    from treeio.explanation.result import Explanation

MOST_DOTS = 3000
"""A chart shows at most this many rows, drawn at random."""


@styled
def plot_waterfall(
    explanation: "Explanation", row: int = 0, top: int = 10, output: int | None = None, title: str = ""
) -> Picture:
    """How a row's contributions lead from the base value to its margin. The default output is its largest."""
    count = len(explanation)
    if not -count <= whole_number(row, "row") < count:
        raise InputError(f"There is no row {row}. The explanation has {counted(count, 'row')}, numbered from 0.")
    if output is None:
        output = int(np.argmax(explanation.margins[row]))
    values, suffix = one_output(explanation, output)
    values, base = values[row].astype(np.float64), float(np.ravel(explanation.base_values[row])[output])
    if not np.isfinite(drawable(np.append(values, base))).all():
        raise InputError(f"Row {row} has an infinite contribution, which cannot be drawn. Look for infinities in it.")
    shown, rest = _strongest(np.abs(values), top)
    cells = explanation.shown(np.full(len(shown), row % count), shown).fill_null("missing")
    names = [f"{shortened(explanation.feature_names[f], 24)} = {cell}" for f, cell in zip(shown, cells, strict=True)]
    steps = values[shown]
    if len(rest):
        names, steps = [*names, counted(len(rest), "other feature")], np.append(steps, values[rest].sum())
    levels = base + np.append(0, np.cumsum(steps))

    margin, predictions = np.ravel(explanation.margins[row])[output], np.ravel(explanation.predictions[row])
    prediction = predictions[min(output, len(predictions) - 1)]  # A class number is one value for all the outputs.
    result = "prediction" if prediction == margin else f"margin (predicts {rounded(prediction, 4)})"
    title = (title or f"What makes up the score of row {row % count}") + suffix
    picture, axes = new_row_chart(title, ["base value", *names, result], explanation.unit)
    rows = np.arange(1, len(steps) + 1)
    bars = axes.barh(rows, steps, left=levels[:-1], height=0.62, color=np.where(steps > 0, HIGH, LOW))
    axes.bar_label(bars, [rounded(step, 3, "+") for step in steps], padding=4, color=MUTED)
    axes.vlines(levels, np.append(0, rows), np.append(rows, len(steps) + 1), color=MUTED, linewidth=0.7, zorder=0.9)
    for y, level in (0, base), (len(steps) + 1, levels[-1]):
        axes.plot(level, y, "o", color=INK, markersize=5)
        axes.annotate(rounded(level, 4), (level, y), (7, 0), textcoords="offset points", va="center", weight="bold")
    axes.use_sticky_edges = False
    axes.margins(x=0.14)
    return picture


@styled
def plot_beeswarm(explanation: "Explanation", top: int = 15, output: int = 0) -> Picture:
    """A dot for each row's contribution from each of the strongest features, coloured by the feature's value."""
    values, suffix = one_output(explanation, output)
    shown, _ = _strongest(np.abs(values).mean(axis=0), top)
    names = [explanation.feature_names[feature] for feature in shown]
    picture, axes = new_row_chart(f"What drives the scores{suffix}", names, f"contribution ({explanation.unit})", 0.38)
    rows = sample_rows(len(values))
    colors = LOW_TO_HIGH.with_extremes(bad="#8d979f")
    for y, feature in enumerate(shown):
        x = drawable(values[rows, feature])
        is_categorical = feature in explanation.features.categorical
        shade = np.full(len(rows), np.nan) if is_categorical else _ranks(explanation.data[rows, feature])
        axes.scatter(x, y + 0.4 * swarm(x), s=7, c=colors(shade), linewidths=0, rasterized=True)
    axes.axvline(0, color=MUTED, linewidth=0.7, zorder=0.9)
    scale = picture.colorbar(ScalarMappable(cmap=colors), ax=axes, aspect=10 + 2 * len(shown), pad=0.02)
    scale.set_ticks([0, 1], labels=["low", "high"])
    scale.set_label("value (grey: missing or a category)" if len(shown) > 4 else "value", labelpad=-12)
    scale.ax.spines[:].set_visible(False)
    return picture


def one_output(explanation: "Explanation", output: int) -> tuple[Floats, str]:
    """The values with shape (rows, features), and the words that a title needs to say whose they are."""
    if not len(explanation):
        raise InputError("The explanation has no rows, so there is nothing to plot.")
    values = np.atleast_3d(explanation.values)
    if whole_number(output, "output", least=0) >= values.shape[2]:
        raise InputError(f"There is no output {output}. The model has {values.shape[2]}, numbered from 0.")
    whose = f" ({'class' if explanation.is_multiclass else 'output'} {explanation.output_names[output]})"
    return values[:, :, output], whose if values.shape[2] > 1 else ""


def sample_rows(count: int, most: int = MOST_DOTS) -> Ints:
    return np.random.default_rng(0).choice(count, min(count, most), replace=False)


def swarm(x: Floats) -> Floats:
    """Offsets from -1 to 1 that spread dots as widely as they are dense."""
    x = np.nan_to_num(drawable(x))
    slot = ((x - x.min()) / (np.ptp(x) or 1) * 60).astype(int)
    density = np.bincount(slot)[slot] - 1
    return np.asarray(np.random.default_rng(0).uniform(-1, 1, len(x)) * np.sqrt(density / max(density.max(), 1)))


def _strongest(strength: Floats, top: int) -> tuple[Ints, Ints]:
    order = np.argsort(-strength, kind="stable")
    return order[: whole_number(top, "top", least=1)], order[top:]


def _ranks(values: Floats) -> Floats:
    """Each value's place among the others, from 0 to 1, so that outliers do not wash out the colours."""
    known = np.sort(values[~np.isnan(values)])
    place = (np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")) / (2 * len(known) or 1)
    return np.where(np.isnan(values), np.nan, place)

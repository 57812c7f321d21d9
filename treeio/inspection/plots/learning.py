"""A trained model's metrics, round by round."""

from collections.abc import Mapping, Sequence

from matplotlib.ticker import MaxNLocator

from treeio.errors import InputError
from treeio.inspection.plots.picture import Picture, styled
from treeio.wording import printable


@styled
def plot_learning_curve(history: Mapping[str, Mapping[str, Sequence[float]]]) -> Picture:
    """A panel for each metric with a line for each set, from `history[set][metric]`, such as `model.history`."""
    metrics = list(dict.fromkeys(metric for curves in history.values() for metric in curves))
    if not metrics:
        raise InputError("The history is empty. Only a model that treeio trained with a validation set has one.")
    picture = Picture(figsize=(7.2, 1 + 2.6 * len(metrics)), layout="constrained")
    panels = picture.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]
    for axes, metric in zip(panels, metrics, strict=True):
        curves = {
            name: (f"C{i}", curves[metric]) for i, (name, curves) in enumerate(history.items()) if metric in curves
        }
        lines = [axes.plot(range(1, len(values) + 1), values, color=color)[0] for color, values in curves.values()]
        axes.legend(lines, map(printable, curves))
        axes.set_ylabel(printable(metric))
        axes.grid(axis="y")
    panels[0].set_title("Learning curve")
    panels[-1].set_xlabel("round")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    return picture

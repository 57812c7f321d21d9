"""A bar for each of the most important features."""

from treeio.inspection.importance import Importance
from treeio.inspection.plots.picture import LOW, MUTED, Picture, new_row_chart, styled
from treeio.inspection.text import percent, rounded
from treeio.layout import Ensemble


@styled
def plot_importance(ensemble: Ensemble, by: str = "total_gain", top: int = 20) -> Picture:
    importance = Importance(ensemble, by, top)
    shown, count = importance.order[:top], len(importance.features)
    quantity = importance.by.replace("_", " ")
    if importance.by != by:
        quantity += f" (the model has no {by.replace('_', ' ')})"
    title = "Feature importance" + (f": the top {top} of {count:,}" if count > top else "")
    picture, axes = new_row_chart(title, [importance.features[feature] for feature in shown], quantity)
    bars = axes.barh(range(len(shown)), importance.values[shown], height=0.68, color=LOW)
    notes = [
        rounded(importance.values[feature], 4, ",")
        if importance.by.startswith("mean")
        else percent(importance.share[feature])
        for feature in shown
    ]
    axes.bar_label(bars, notes, padding=4, color=MUTED)
    axes.margins(x=0.1)
    return picture

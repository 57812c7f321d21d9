"""Pictures of models and of their explanations, in one style. Each function returns a `Picture`."""

from treeio.extras import needs_extra

with needs_extra("plot"):
    from treeio.inspection.plots.attributions import plot_beeswarm, plot_waterfall
    from treeio.inspection.plots.dependence import plot_dependence
    from treeio.inspection.plots.importance import plot_importance
    from treeio.inspection.plots.learning import plot_learning_curve
    from treeio.inspection.plots.picture import Picture
    from treeio.inspection.plots.tree import plot_tree

__all__ = [
    "Picture",
    "plot_beeswarm",
    "plot_dependence",
    "plot_importance",
    "plot_learning_curve",
    "plot_tree",
    "plot_waterfall",
]

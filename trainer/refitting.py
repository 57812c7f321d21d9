"""Set a tree's leaves from the residuals, for losses whose hessian says nothing about the size of a step."""

from collections.abc import Callable

import numpy as np

from treeio.layout.arrays import Array, Floats, Ints

Centre = Callable[[Floats, Floats | None], float]
"""The constant that minimises a loss, from values and their weights, or `None` for equal ones."""


def quantile(share: float, values: Floats, weight: Floats | None) -> float:
    """The least value that has this share of the weight at or below it."""
    if weight is None:
        rank = max(0, int(np.ceil(share * len(values))) - 1)
        return float(np.partition(values, rank)[rank])
    order = values.argsort()
    filled = np.cumsum(weight[order], dtype=np.float64)
    return float(values[order[filled.searchsorted(share * filled[-1])]])


def huber_centre(delta: float, values: Floats, weight: Floats | None) -> float:
    """One step from the median, as in Friedman's M-regression."""
    median = quantile(0.5, values, weight)
    return median + float(np.average((values - median).clip(-delta, delta), weights=weight))


def refit(nodes: Array, centre: Centre, residuals: Floats, weight: Floats | None) -> None:
    """`residuals` and `weight` are in the order of the rows that the nodes refer to."""
    is_leaf = nodes["left"] < 0
    spans = map(slice, nodes["first"][is_leaf].tolist(), nodes["last"][is_leaf].tolist())
    nodes["value"] = np.nan
    nodes["value"][is_leaf] = [centre(residuals[span], None if weight is None else weight[span]) for span in spans]


def restore_monotony(nodes: Array, directions: Ints) -> None:
    """Bound refitted leaves again: below a constrained split, each side stays on its own side of their mean."""
    value, left, count = nodes["value"], nodes["left"], nodes["last"] - nodes["first"]
    splits = np.flatnonzero(left >= 0).tolist()
    for node in reversed(splits):
        children = slice(left[node], left[node] + 2)
        value[node] = value[children] @ count[children] / count[node]
    lowest, highest = np.full(len(nodes), -np.inf), np.full(len(nodes), np.inf)
    for node in splits:
        children = slice(left[node], left[node] + 2)
        lowest[children], highest[children] = lowest[node], highest[node]
        value[children] = value[children].clip(lowest[node], highest[node])
        if directions[node]:
            lower, upper = (left[node], left[node] + 1)[:: directions[node]]
            highest[lower] = lowest[upper] = value[children].mean()
    value[:] = value.clip(lowest, highest)

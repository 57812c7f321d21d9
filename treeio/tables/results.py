"""Name the columns of a model's results."""

from typing import Any

import numpy as np

from treeio.layout import Ensemble, Link, Objective
from treeio.layout.arrays import Array, Floats, Ints


def prediction_columns(ensemble: Ensemble, scores: Floats, margin: bool) -> dict[str, Array]:
    """`prediction`, or a column for each output, and `class` where the model has class labels."""
    classes = ensemble.classes
    if scores.ndim == 1:
        columns: dict[str, Any] = {"prediction": scores}
    else:
        outputs = classes if classes and len(set(map(str, classes))) == scores.shape[1] else range(scores.shape[1])
        columns = {f"prediction_{output}": scores[:, i] for i, output in enumerate(outputs)}
    if classes and not margin:
        columns["class"] = np.array(classes)[_likeliest(ensemble.objective, scores)]
    return columns


def leaf_columns(leaves: Ints) -> dict[str, Array]:
    return {f"tree_{tree}": column for tree, column in enumerate(leaves.T)}


def _likeliest(objective: Objective, scores: Floats) -> Array:
    if scores.ndim == 2:
        return np.asarray(scores.argmax(axis=1))
    if objective.link == Link.ARGMAX:
        return scores.astype(np.intp)
    return (scores > objective.class_threshold).astype(np.intp)

"""What the writers of ONNX, SQL and C have in common."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from treeio.errors import ConversionError
from treeio.layout import Ensemble, Link, Trees
from treeio.layout.arrays import Ints

EXPECTILE_GAP = 1e-6
"""The least step between the outputs of `Link.RISING`."""


def result_width(ensemble: Ensemble) -> int:
    return 1 if ensemble.objective.link is Link.ARGMAX else ensemble.n_outputs


def places(trees: Trees) -> Ints:
    """Each split's position among all splits, and each leaf's among all leaves."""
    splits_so_far = np.cumsum(~trees.is_leaf)
    return np.where(trees.is_leaf, np.arange(trees.n_nodes) - splits_so_far, splits_so_far - 1)


def first_repeat(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def refuse_uncertain_labels(ensemble: Ensemble) -> None:
    """A target that takes labels must know them all, or it would read some as codes."""
    features = ensemble.features
    open_features = {feature for unpaired in features.unpaired_labels for feature in unpaired.candidates}
    uncertain = sorted((open_features | features.damaged_labels) & set(ensemble.used_features.tolist()))
    if uncertain:
        raise ConversionError(
            "The model was trained on category labels, but does not say for certain which belong to "
            f"{', '.join(repr(features.name(feature)) for feature in uncertain[:5])}. "
            "Name them with model.with_labels (--labels), or give it codes with codes=True (--codes)."
        )

"""What the XGBoost and LightGBM writers share outside the trees: names, labels, and links that they lack."""

import re
from collections import Counter

from treeio.errors import ConversionError
from treeio.layout import Features, Label, Objective

KEEP_CODES = "convert with codes=True (--codes) for a model that takes category codes instead of labels"


def spell_names(names: tuple[str, ...], forbidden: str, target: str) -> list[str]:
    """The names with `_` for each match of `forbidden`. That is how LightGBM itself stores a space."""
    spelled = [re.sub(forbidden, "_", name) or "_" for name in names]
    counts = Counter(spelled)
    for name, spelling in zip(names, spelled, strict=True):
        if spelling != name and counts[spelling] > 1:
            raise ConversionError(
                f"{target} cannot hold the feature name {name!r}, and {spelling!r} would then name two features. "
                "Save the model as .treeio, ONNX, SQL or C, which keep them apart."
            )
    return spelled


def label_lists(features: Features) -> list[tuple[Label, ...]]:
    """Every list of labels in column order, whether or not its feature is known."""
    placed = [(min(unpaired.candidates, default=0), unpaired.labels) for unpaired in features.unpaired_labels]
    return [labels for _, labels in sorted([*features.labels.items(), *placed], key=lambda pair: pair[0])]


def refuse_link(objective: Objective, n_outputs: int, target: str) -> ConversionError:
    outputs = f" on {n_outputs} outputs" * (n_outputs > 1)
    return ConversionError(
        f"{target} has no objective that turns margins into outputs as {objective.name!r} does "
        f"({objective.link.replace('_', ' ')}{outputs}). Convert with margin=True (--margin) for a model that gives "
        "the margins, or save it as .treeio, ONNX, SQL or C."
    )

"""Work out whose labels `pandas_categorical` holds: it lists them in column order but names no columns."""

from typing import Any

from treeio.errors import ModelFormatError
from treeio.layout import Label, LabelList


def is_categorical(info: str) -> bool:
    """A `feature_infos` entry is `[min:max]`, `none` for a constant column, or category codes joined by colons."""
    return info != "none" and not info.startswith("[")


def pair_labels(lists: Any, infos: list[str]) -> tuple[dict[int, tuple[Label, ...]], tuple[LabelList, ...]]:
    """The lists that the file assigns to a feature, and the others."""
    if not isinstance(lists, list) or not all(
        isinstance(labels, list) and all(isinstance(label, Label) for label in labels) for labels in lists
    ):
        raise ModelFormatError("'pandas_categorical' does not hold lists of labels")
    needs = [_labels_needed(info) for info in infos]
    fits = [[feature for feature, need in enumerate(needs) if need <= len(labels)] for labels in lists]
    categorical = [feature for feature, info in enumerate(infos) if is_categorical(info)]
    if len(categorical) == len(lists) and all(feature in fit for feature, fit in zip(categorical, fits, strict=True)):
        return {feature: tuple(labels) for feature, labels in zip(categorical, lists, strict=True)}, ()
    return {}, tuple(LabelList(tuple(labels), tuple(fit)) for labels, fit in zip(lists, fits, strict=True))


def _labels_needed(info: str) -> float:
    """How many labels a column needs for its training values to have been codes."""
    try:
        values = [] if info == "none" else [float(word) for word in info.strip("[]").split(":")]
    except ValueError:
        return float("inf")
    could_be_codes = all(value.is_integer() and value >= -is_categorical(info) for value in values)
    return max(values, default=-1) + 1 if could_be_codes else float("inf")

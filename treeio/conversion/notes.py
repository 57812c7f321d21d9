"""Say how two models that agree can still answer differently, by their formats' nature. Only what applies is said."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from treeio.conversion.probes import Domain
from treeio.formats.portability import label_lists
from treeio.layout import Ensemble, Rules, fold
from treeio.layout.arrays import Floats, Ints
from treeio.layout.routing import goes_left

_TITLES = {"xgboost": "XGBoost", "lightgbm": "LightGBM", "catboost": "CatBoost", "sklearn": "scikit-learn"}
_LAST_EXACT_INTEGER = 2**24
_FLOAT32_DIGITS = 7


class _Side(NamedTuple):
    model: Ensemble
    rules: Rules
    title: str

    def parts(self, splits: Ints, one: Floats | float, other: Floats | float) -> Ints:
        """The positions among these splits of those that send the two values different ways."""
        values = (np.broadcast_to(value, len(splits)) for value in (one, other))
        left, also_left = (goes_left(self.model.trees, self.rules, splits, value) for value in values)
        return np.flatnonzero(left != also_left)


def notes(first: Ensemble, second: Ensemble, domain: Domain) -> tuple[list[str], bool]:
    """The notes, and whether the models agree only on float32 rows."""
    titles = [_TITLES.get(model.source.library, model.source.library) for model in (first, second)]
    if titles[0] == titles[1]:
        titles = ["the first model", "the second model"]
    rounding, others = [], []
    if first.conventions != second.conventions:
        one, other = (_Side(model, fold(model), title) for model, title in zip((first, second), titles, strict=True))
        rounding = [*_rounding_note(one, other), *_rounding_note(other, one)] if domain.float32 else []
        others = [*_input_notes(one, other), *_input_notes(other, one)]
    return [*rounding, *others, *_metadata_notes(first, second, *titles)], bool(rounding)


def _rounding_note(side: _Side, rival: _Side) -> Iterator[str]:
    if not side.rules.conventions.input_precision == "float32" != rival.rules.conventions.input_precision:
        return
    if example := _moved_value(rival):
        yield (
            f"{side.title} rounds inputs to float32, which can carry a float64 value across a threshold and change "
            f"its row's score by a whole leaf. {example} is one such value. Give both models float32 rows, "
            "or check real rows with data= (--data)."
        )


def _moved_value(side: _Side) -> str | None:
    """The value with the fewest digits that a split treats differently once it is rounded to float32."""
    trees, size = side.model.trees, np.abs(side.rules.cut)
    splits = np.flatnonzero((size < np.inf) & (size >= 2 * side.rules.conventions.zero_band))
    splits = splits[np.unique(side.rules.cut[splits], return_index=True)[1]]
    cut, exponent = side.rules.cut[splits], np.floor(np.log10(size[splits]))
    units = (10 ** (digits - 1 - exponent) for digits in range(1, _FLOAT32_DIGITS + 1))
    for values in (*(np.rint(cut * unit) / unit for unit in units), cut, np.nextafter(cut, np.inf)):
        values = np.where(np.isfinite(values), values, cut)
        if len(moved := side.parts(splits, values, values.astype(np.float32))):
            return f"{side.model.features.name(trees.feature[splits[moved[0]]])!r} = {float(values[moved[0]])!r}"
    return None


def _input_notes(side: _Side, rival: _Side) -> Iterator[str]:
    own, theirs, trees = side.rules.conventions, rival.rules.conventions, side.model.trees
    name, other = side.title, rival.title
    tested = np.abs(np.append(side.rules.cut, trees.categories.items))
    rounds_integers = own.input_precision == theirs.integer_precision == "float64" != own.integer_precision
    tests_large_integers = ((tested >= _LAST_EXACT_INTEGER) & (tested < 2.0**64)).any()
    if rounds_integers and (side.model.has_linear_terms or tests_large_integers):
        yield f"{name} rounds an array of integers to float32, which changes those above {_LAST_EXACT_INTEGER:,}."
    if own.sum_precision == "float32" != theirs.sum_precision:
        yield f"{name} stores and adds leaves in float32, so scores differ from about the seventh digit."
    zero_is_missing = side.model.missing == 0 or rival.model.missing == 0
    drops_zeros = own.absent_is_missing > theirs.absent_is_missing and not zero_is_missing
    if drops_zeros and len(rival.parts(rival.model.trees.splits, 0.0, math.nan)):
        yield f"An entry that a sparse matrix leaves out is missing in {name}, but zero in {other}."
    numeric = np.flatnonzero(~np.isnan(rival.rules.cut))
    if own.zero_band > theirs.zero_band and len(rival.parts(numeric, -own.zero_band, own.zero_band)):
        yield f"{name} reads values within {own.zero_band:.0e} of zero as zero."
    if own.negative_fraction_is_category_zero > theirs.negative_fraction_is_category_zero:
        takes_codes = trees.is_categorical & ~np.isin(trees.feature, list(side.model.features.labels))
        if len(side.parts(np.flatnonzero(takes_codes), -0.5, -1.0)):
            yield f"{name} reads a category code between -1 and 0 as 0. The models agree on whole codes."


def _metadata_notes(first: Ensemble, second: Ensemble, name: str, other: str) -> Iterator[str]:
    one, two = first.features, second.features
    if (ratio := first.margin_factor / second.margin_factor) != 1:
        yield f"Margins and SHAP values in {other} are {ratio:.6g} times those in {name}. The outputs are the same."
    if not np.allclose(first.base_margin * ratio, second.base_margin):
        yield "The base score is part of the trees in one model, so a `base_margin` given with rows cannot replace it."
    if renamed := [pair for pair in zip(one.names or (), two.names or (), strict=False) if pair[0] != pair[1]]:
        more = f", and likewise {len(renamed) - 1:,} more" * (len(renamed) > 1)
        yield f"The feature {renamed[0][0]!r} is spelled {renamed[0][1]!r} in {other}{more}."
    for has, lacks, title in (first, second, other), (second, first, name):
        if has.features.names and not lacks.features.names:
            yield f"Features have no names in {title}, so columns go by position."
        if len(label_lists(has.features)) > len(label_lists(lacks.features)):
            yield f"Some categories have no labels in {title}, so it needs their codes."
        if has.classes and not lacks.classes and has.classes != tuple(range(len(has.classes))):
            yield f"There are no class labels in {title}. In order, the classes are {list(has.classes[:20])}."
    if one.damaged_labels:
        yield f"The labels of {one.name(min(one.damaged_labels))!r} are damaged in {name}. Give both models codes."
    if not math.isnan(second.missing):
        yield f"{second.missing:g} stands for missing. A library may need to be told so with each prediction."

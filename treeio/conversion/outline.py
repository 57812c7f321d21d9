"""Compare what two models say outside their trees."""

import math
from collections.abc import Iterator

import numpy as np

from treeio.conversion.probes import Domain
from treeio.formats.portability import label_lists
from treeio.layout import Ensemble, Link, fold

_TITLES = {"xgboost": "XGBoost", "lightgbm": "LightGBM", "catboost": "CatBoost", "sklearn": "scikit-learn"}


def margin_factor(ensemble: Ensemble) -> float:
    """What margins are multiplied by before the link. A format that cannot say so has it in its leaves."""
    objective = ensemble.objective
    scale = objective.scale if objective.link is Link.SIGMOID else 1.0
    return scale / max(1, ensemble.n_rounds) if objective.averaged else scale


def shared_domain(first: Ensemble, second: Ensemble) -> Domain:
    """The inputs on which two models can agree, given how each reads them."""
    one, other = first.conventions, second.conventions
    finer = [model for model in (first, second) if model.conventions.input_precision == "float64"]
    return Domain(
        float32=not finer or (len(finer) == 1 and not _follows_float32(finer[0])),
        dead_band=2 * max(one.zero_band, other.zero_band) if one.zero_band != other.zero_band else 0.0,
        whole_categories=(one.input_precision, one.negative_fraction_is_category_zero)
        != (other.input_precision, other.negative_fraction_is_category_zero),
    )


def _follows_float32(ensemble: Ensemble) -> bool:
    """Whether every cut lies where rounding to float32 turns, as in a model converted from one that rounds."""
    cuts = fold(ensemble).cut
    cuts = cuts[np.isfinite(cuts) & (np.abs(cuts) > 2 * ensemble.conventions.zero_band)]
    turns = (cuts * (1 - 2.0**-40)).astype(np.float32) != (cuts * (1 + 2.0**-40)).astype(np.float32)
    return bool(len(turns) and turns.all())


def conflicts(first: Ensemble, second: Ensemble) -> Iterator[str]:
    """The reasons why the models answer differently, whatever their trees."""
    one, other = first.features, second.features
    if one.count != other.count:
        yield f"The first model takes {one.count:,} features and the second {other.count:,}."
    if first.n_outputs != second.n_outputs:
        yield f"The first model has {first.n_outputs:,} outputs and the second {second.n_outputs:,}."
    if first.objective.link is not second.objective.link:
        yield f"The first model's link is {first.objective.link} and the second's {second.objective.link}."
    for position, (name, rival) in enumerate(zip(one.names or (), other.names or (), strict=False)):
        if name != rival and (_letters(name) != _letters(rival) or rival in (one.names or ())):
            yield f"Feature {position} is {name!r} in the first model and {rival!r} in the second."
    for feature in sorted(one.labels.keys() & other.labels.keys()):
        if one.labels[feature] != other.labels[feature]:
            yield f"The labels of {one.name(feature)!r} have other codes in the second model."
    lists = label_lists(one), label_lists(other)
    if len(lists[0]) == len(lists[1]) and lists[0] != lists[1]:
        yield "The category labels have other codes in the second model."
    if first.classes and second.classes and first.classes != second.classes:
        yield f"The first model's classes are {first.classes[:9]} and the second's {second.classes[:9]}."


def notes(first: Ensemble, second: Ensemble, domain: Domain) -> list[str]:
    """How the models differ by their formats' nature, which no file can change."""
    titles = [_TITLES.get(model.source.library, model.source.library) for model in (first, second)]
    if titles[0] == titles[1]:
        titles = ["the first model", "the second model"]
    return [
        *_input_notes(first, second, domain, *titles),
        *_input_notes(second, first, domain, *titles[::-1]),
        *_metadata_notes(first, second, *titles),
    ]


def _input_notes(model: Ensemble, rival: Ensemble, domain: Domain, name: str, other: str) -> Iterator[str]:
    own, theirs = model.conventions, rival.conventions
    if domain.float32 and own.input_precision == "float32" != theirs.input_precision:
        yield (
            f"{name} rounds inputs to float32. The models agree on float32 rows, "
            "but a float64 value within that rounding of a threshold can take the other branch."
        )
    elif own.input_precision == theirs.integer_precision == "float64" != own.integer_precision:
        yield f"{name} rounds an array of integers to float32, which changes those above 16,777,216."
    if own.sum_precision == "float32" != theirs.sum_precision:
        yield f"{name} stores and adds leaves in float32, so scores differ from about the seventh digit."
    if own.absent_is_missing and not theirs.absent_is_missing:
        yield f"An entry that a sparse matrix leaves out is missing in {name}, but zero in {other}."
    if own.zero_band > theirs.zero_band:
        yield f"{name} reads values within {own.zero_band:.0e} of zero as zero."
    if (
        own.negative_fraction_is_category_zero > theirs.negative_fraction_is_category_zero
        and model.features.categorical
    ):
        yield f"{name} reads a category code between -1 and 0 as 0. The models agree on whole codes."


def _metadata_notes(first: Ensemble, second: Ensemble, name: str, other: str) -> Iterator[str]:
    one, two = first.features, second.features
    if (ratio := margin_factor(first) / margin_factor(second)) != 1:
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


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name))

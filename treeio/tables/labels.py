"""Give a model the category labels that its file lacks."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout import Ensemble, Features, Label, LabelList
from treeio.tables.names import find_columns
from treeio.tables.pairing import Labels, narrow, settle
from treeio.wording import quoted


def with_labels(ensemble: Ensemble, labels: Mapping[Any, Iterable[Any]]) -> Ensemble:
    """The same model with these labels, given in code order under each feature's name or position."""
    if not isinstance(labels, Mapping):
        raise InputError('Labels must map each feature to its labels in code order, as in {"size": ["S", "M", "L"]}.')
    features = ensemble.features
    given = {find_feature(features, key): _checked(key, values) for key, values in labels.items()}
    _check_enough(ensemble, given)
    paired, unpaired = _pair_the_rest(features.unpaired_labels, given)
    features = replace(
        features,
        labels=features.labels | paired | given,
        damaged_labels=features.damaged_labels - set(given),
        unpaired_labels=unpaired,
    )
    return replace(ensemble, features=features)


def find_feature(features: Features, key: object) -> int:
    """The feature with this name or position."""
    names = [features.name(feature) for feature in range(features.count)]
    if not isinstance(key, Integral):
        with suppress(InputError):
            return find_columns([str(key)], names)[0]
    if str(key).isdecimal() and int(str(key)) < features.count:  # The keys of a JSON file are always text.
        return int(str(key))
    nearest = get_close_matches(str(key), names[:5000], n=5, cutoff=0)
    raise InputError(
        f"There is no feature {key!r}. Give a position from 0 to {features.count - 1}, or a name: {quoted(nearest)}."
    )


def _checked(key: object, values: Any) -> tuple[Label, ...]:
    if isinstance(values, str | bytes | Mapping | set | frozenset) or not isinstance(values, Iterable):
        raise InputError(f"The labels of {key!r} must be a list in code order, not a {type(values).__name__}.")
    labels = tuple(value.item() if isinstance(value, np.generic) else value for value in values)
    if not labels or not all(isinstance(label, Label) and label == label for label in labels):
        raise InputError(f"The labels of {key!r} must be one or more strings, numbers or booleans, with none missing.")
    if len(set(labels)) < len(labels):
        raise InputError(f"The labels of {key!r} repeat. List each once, in code order.")
    return labels


def _check_enough(ensemble: Ensemble, given: Labels) -> None:
    trees = ensemble.trees
    split_feature = np.repeat(trees.feature, trees.categories.sizes)
    for feature, labels in given.items():
        if (highest := trees.categories.items[split_feature == feature].max(initial=-1)) >= len(labels):
            raise InputError(
                f"{ensemble.features.name(feature)!r} was given {len(labels)} labels, but the model splits on its "
                f"code {highest}. List every category of the training data, in code order."
            )


def _pair_the_rest(lists: tuple[LabelList, ...], given: Labels) -> tuple[Labels, tuple[LabelList, ...]]:
    """A feature that was given labels takes one of the open lists, which may decide the others."""
    candidates = [np.array(unpaired.candidates, np.int64) for unpaired in lists]
    for position, unpaired in enumerate(lists):
        others = [feature for feature, labels in given.items() if labels != unpaired.labels]
        if len(remaining := np.setdiff1d(candidates[position], others)):
            candidates[position] = remaining
    narrowed = narrow(candidates, {feature for unpaired in lists for feature in unpaired.candidates} & set(given))
    return ({}, ()) if narrowed is None else settle([unpaired.labels for unpaired in lists], narrowed)

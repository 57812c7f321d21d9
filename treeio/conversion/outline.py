"""Compare what two models say outside their trees."""

from collections.abc import Iterator

import numpy as np

from treeio.conversion.probes import Domain
from treeio.formats.portability import label_lists
from treeio.layout import Ensemble, fold


def shared_domain(first: Ensemble, second: Ensemble, converted: bool = False) -> Domain:
    """The inputs on which two models can agree, given how each reads them."""
    one, other = first.conventions, second.conventions
    finer = [model for model in (first, second) if model.conventions.input_precision == "float64"]
    loses_precision = converted and other.input_precision == "float32"
    return Domain(
        float32=loses_precision or not finer or (len(finer) == 1 and not _follows_float32(finer[0])),
        dead_band=2 * max(one.zero_band, other.zero_band) if one.zero_band != other.zero_band else 0.0,
        whole_categories=(one.input_precision, one.negative_fraction_is_category_zero)
        != (other.input_precision, other.negative_fraction_is_category_zero),
    )


def _follows_float32(ensemble: Ensemble) -> bool:
    """Whether the cuts lie where rounding to float32 turns, as in a model converted from one that rounds.

    A few may be slightly off, so that one that was moved is found. Those of a model that was trained on float32 values
    can all be slightly off, as they are set just above midpoints.
    """
    cuts = fold(ensemble).cut
    cuts = cuts[np.isfinite(cuts) & (np.abs(cuts) > 2 * ensemble.conventions.zero_band)]
    near = (cuts * (1 - 2.0**-40)).astype(np.float32) != (cuts * (1 + 2.0**-40)).astype(np.float32)
    exact = cuts.astype(np.float32) != np.nextafter(cuts, np.inf).astype(np.float32)
    return bool(near.all() and exact.sum() > len(cuts) / 2)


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


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name))

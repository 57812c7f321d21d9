"""Monotone and interaction constraints, from the user's terms to an entry for each feature."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout import Features
from treeio.layout.arrays import Array, Ints
from treeio.tables.labels import find_feature
from treeio.trainer.parameters import as_list


def monotone_directions(monotone: Mapping[Any, int] | Sequence[int] | None, features: Features) -> Ints:
    directions = np.zeros(features.count, np.int64)
    if monotone is None:
        return directions
    if not hasattr(monotone, "items") and np.shape(monotone) != (features.count,):
        raise InputError(f"`monotone` needs an entry for each of the {features.count} features, or a dict by name.")
    for key, direction in monotone.items() if hasattr(monotone, "items") else enumerate(monotone):
        feature = find_feature(features, key)
        if np.ndim(direction) or direction not in (-1, 0, 1):
            raise InputError(f"`monotone` must be 1, -1 or 0 for {features.name(feature)!r}, not {direction!r}.")
        if direction and feature in features.categorical:
            raise InputError(f"{features.name(feature)!r} is categorical, so it has no order to be monotone in.")
        directions[feature] = direction
    return directions


def interaction_groups(interactions: Sequence[Sequence[Any]] | None, features: Features) -> Array:
    """For each feature, a bit for each group that it is in."""
    groups = as_list("interactions", interactions)
    member = np.zeros((features.count, len(groups) + 1), bool)
    for number, group in enumerate(groups):
        if isinstance(group, str) or not hasattr(group, "__iter__"):
            raise InputError(f'`interactions` must be groups of features, such as [["a", "b"], ["c"]], not {group!r}.')
        member[[find_feature(features, key) for key in group], number] = True
    member[:, -1] = ~member.any(axis=1)
    return np.packbits(member, axis=1)

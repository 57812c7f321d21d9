"""Check and encode the training and validation sets."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout import Ensemble, Label, Link, Objective, Task
from treeio.layout.arrays import Array, Floats
from treeio.tables.encoder import Encoder
from treeio.tables.frames import is_sparse
from treeio.tables.sparse import by_rows
from treeio.tables.training import split_target, target_values
from treeio.trainer import targets
from treeio.trainer.examples import TRAINING, Examples, Part, Validation
from treeio.trainer.ranking import MAX_RELEVANCE


def named_sets(training: Examples, validation: Validation) -> dict[str, Examples]:
    if validation is None or isinstance(validation, Real):
        return {TRAINING: training}
    named: Mapping[str, Any] = validation if isinstance(validation, Mapping) else {"validation": validation}
    if TRAINING in named or not all(isinstance(given, tuple) and 2 <= len(given) <= 4 for given in named.values()):
        raise InputError(f"`validation` must be a share, (X, y), or a dict of those by names other than {TRAINING!r}.")
    return {TRAINING: training} | {str(name): Examples(*given) for name, given in named.items()}


def with_columns_taken_out(given: Examples) -> Examples:
    for field in "y", "weight", "groups":
        if isinstance(name := getattr(given, field), str):
            rest, values = split_target(given.X, name)
            given = given._replace(X=rest, **{field: values})
    return given


def encode(given: Examples, model: Ensemble, goal: Objective, sparse: bool, name: str) -> Part:
    if sparse and not is_sparse(given.X):
        raise InputError(f"The training rows are sparse, so the {name} rows must be too.")
    rows: Any = _sparse_rows(given.X, model) if sparse else Encoder(model).matrix(given.X)
    if (count := rows.shape[0]) == 0:
        raise InputError(f"The {name} table has no rows.")
    if count >= 2**31:
        raise InputError(f"The {name} table has {count:,} rows, and the limit is {2**31 - 1:,}.")
    for feature in sorted(model.features.categorical - model.features.labels.keys()):
        codes = rows[:, [feature]].data if sparse else rows[:, feature]
        if (odd := codes[(codes > np.floor(codes)) | (codes >= 2**24)]).size:
            raise InputError(
                f"{model.features.name(feature)!r} is categorical, but holds {odd[0]:g} in the {name} rows. "
                "In an array, categories must be whole numbers from 0 to 16,777,215. A frame may have any labels."
            )
    weight = np.broadcast_to(np.float32(1), count)
    if given.weight is not None:
        what = f"The {name} weight"
        weight = targets.as_numbers(targets.column_values(given.weight, count, what), what).astype(np.float32)
        targets.refuse(weight < 0, weight, f"{what} is negative", "Weights must be 0 or more.")
        if not weight.any():
            raise InputError(f"{what} is zero in every row. Some weights must be above zero.")
    if (given.groups is None) == (goal.task is Task.RANKING):
        raise InputError(f"Ranking needs `groups`, the query of each {name} row, and no other objective takes it.")
    query = None
    if given.groups is not None:
        queries = targets.column_values(given.groups, count, f"The {name} `groups`")
        query = np.unique(queries.astype(str) if queries.dtype == object else queries, return_inverse=True)[1]
    return Part(rows, _target(given.y, count, goal, f"The {name} target"), weight, query)


def _sparse_rows(matrix: Any, model: Ensemble) -> Any:
    """Checked as for scoring, and in the dtype that scoring would use."""
    rows = by_rows(matrix, None)
    return rows.astype(Encoder(model).encode_sparse(rows).block(0, 0).dtype, copy=False)


def _target(given: Any, count: int, goal: Objective, what: str) -> Array:
    if goal.task is Task.UNKNOWN and np.ndim(given) == 2:
        return np.stack([_target(column, count, goal, what) for column in target_values(given).T], axis=1)
    y = targets.column_values(given, count, what)
    if goal.task in (Task.BINARY, Task.MULTICLASS):
        return y
    y = targets.as_numbers(y, what, 'For classes, use the objective "binary" or "multiclass".')
    if goal.link is Link.EXP:
        bad, least = (y <= 0, "above 0") if goal.loss == "gamma" else (y < 0, "0 or more")
        targets.refuse(bad, y, f"{what} is out of range", f"For {goal.loss} it must be {least}.")
    if goal.task is Task.RANKING:
        advice = f"Relevance must be from 0 to {MAX_RELEVANCE}."
        targets.refuse((y < 0) | (y > MAX_RELEVANCE), y, f"{what} is out of range", advice)
    return y


def with_class_weights(parts: dict[str, Part], classes: tuple[Label, ...], given: Any) -> dict[str, Part]:
    """Validation sets are weighted alike, so that early stopping watches the loss that is being minimised."""
    if given is None:
        return parts
    factors: Floats
    if given == "balanced":
        totals = np.bincount(parts[TRAINING].y, parts[TRAINING].weight, len(classes))
        factors = totals.mean() / np.where(totals > 0, totals, totals.mean())
    elif isinstance(given, Mapping) and given.keys() <= {*classes}:
        factors = targets.as_numbers(np.array([given.get(label, 1) for label in classes]), "`class_weight`")
    else:
        raise InputError(f'`class_weight` must be "balanced" or a dict by class, from {list(classes[:20])}: {given!r}.')
    if (factors < 0).any() or not factors.any():
        raise InputError("`class_weight` must be 0 or more for every class, and above 0 for some.")
    weights = {name: (part.weight * factors[part.y]).astype(np.float32) for name, part in parts.items()}
    for name in (name for name, weight in weights.items() if not weight.any()):
        raise InputError(f"`class_weight` leaves no {name} row with any weight. Give their classes more than 0.")
    return {name: replace(part, weight=weights[name]) for name, part in parts.items()}


def hold_out(part: Part, share: float, goal: Objective, seed: int) -> dict[str, Part]:
    """Whole queries for ranking, and the same share of each class for a classifier."""
    if not 0 < share < 1:
        raise InputError(f"`validation` must be a share between 0 and 1, not {share}.")
    unit = np.arange(len(part.y)) if part.query is None else part.query
    order = np.random.default_rng(seed).permutation(int(unit.max()) + 1)
    stratum = part.y[order] if goal.task in (Task.BINARY, Task.MULTICLASS) else np.zeros(len(order), np.int64)
    held = np.zeros(len(order), bool)
    for members in (order[stratum == value] for value in range(stratum.max() + 1)):
        held[members[: min(round(share * len(members)), len(members) - 1)]] = True
    sides = {TRAINING: ~held[unit], "validation": held[unit]}
    if not all(part.weight[side].any() for side in sides.values()):
        raise InputError(f"There are too few rows to hold out a share of {share} for validation. Train without it.")
    return {name: part.take(np.flatnonzero(side)) for name, side in sides.items()}

"""Turn what the user gave into checked, encoded sets and a model to add trees to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout import Conventions, Ensemble, Features, Label, Link, Objective, Source, Task, arrange
from treeio.layout.arrays import Array, Floats
from treeio.tables.encoder import Encoder
from treeio.tables.frames import is_sparse
from treeio.tables.names import check_width
from treeio.tables.training import features_of, split_target, target_values
from treeio.trainer import targets
from treeio.trainer.examples import Examples, Part, Validation
from treeio.trainer.losses import LINKS, GradientFunction, named_objective
from treeio.trainer.parameters import Parameters
from treeio.trainer.ranking import MAX_RELEVANCE

CONVENTIONS = Conventions(input_precision="float32")
"""XGBoost can only compare in float32, so this lets an export to either library send every row the same way."""
TRAINING = "training"


@dataclass(frozen=True)
class Problem:
    model: Ensemble
    """The trees so far. A new model has none, and no base margin yet."""
    is_new: bool
    objective: Objective
    function: GradientFunction | None
    parts: dict[str, Part]
    """The training set first."""


def pose(
    training: Examples,
    validation: Validation,
    objective: str | GradientFunction | None,
    categorical: Iterable[str | int],
    start: Ensemble | None,
    parameters: Parameters,
) -> Problem:
    goal = _objective(objective, start, parameters)
    sets = {name: _with_columns_taken_out(given) for name, given in _named_sets(training, validation).items()}
    model = start.up_to() if start else _empty_model(features_of(sets[TRAINING].X, categorical), goal)
    sparse = is_sparse(sets[TRAINING].X)
    parts = {name: _encode(given, model, goal, sparse, name) for name, given in sets.items()}
    if goal.task in (Task.BINARY, Task.MULTICLASS):
        classes = _classes(start, parts[TRAINING].y, goal)
        parts = {name: replace(part, y=targets.class_numbers(part.y, classes)) for name, part in parts.items()}
        parts = _with_class_weights(parts, classes, parameters.class_weight)
        if not start:
            plain = all(type(label) is int for label in classes) and classes == tuple(range(len(classes)))
            outputs = np.zeros(len(classes) if goal.task is Task.MULTICLASS else 1)
            model = replace(model, base_margin=outputs, classes=None if plain else classes)
    elif parameters.class_weight is not None:
        raise InputError(f"`class_weight` is for binary and multiclass, not {goal.loss}. Use `weight`.")
    if isinstance(validation, Real):
        parts = _hold_out(parts[TRAINING], float(validation), goal, parameters.seed)
    if parameters.early_stopping and len(parts) == 1:
        raise InputError("`early_stopping` needs `validation`: a share of the rows, such as 0.2, or (X, y).")
    if goal.link is Link.EXP and not (parts[TRAINING].y * parts[TRAINING].weight).any():
        raise InputError(f"The target is 0 in every training row, which leaves {goal.loss} nothing to learn.")
    return Problem(model, start is None, goal, objective if callable(objective) else None, parts)


def _objective(given: Any, start: Ensemble | None, parameters: Parameters) -> Objective:
    settings = {name: float(getattr(parameters, name)) for name in ("huber_delta", "tweedie_power")}
    settings |= {"quantiles": [float(share) for share in parameters.quantile_list]}
    if start is None:
        goal = named_objective("squared_error" if given is None else given, settings)
    else:
        _check_continuable(start, given)
        goal = named_objective(given or start.objective.loss, settings | start.objective.settings)
    return goal


def _check_continuable(start: Ensemble, given: Any) -> None:
    old = start.objective
    obstacles = {
        "it is a linear model, or has linear leaves": start.coefficients is not None or start.trees.linear,
        "it has vector leaves": start.trees.leaf_width > 1,
        "it is a forest, whose trees are averaged": old.averaged,
        f"treeio does not train its objective, {old.name}": not callable(given)
        and (old.loss not in LINKS or old.scale != 1 or old.link is Link.SIGNED_SQUARE),
        f"its objective is {old.loss}, not {given}": isinstance(given, str) and given != old.loss,
    }
    for obstacle in (text for text, applies in obstacles.items() if applies):
        raise InputError(f"Training cannot continue from this model: {obstacle}. Train a new one.")


def _empty_model(features: Features, objective: Objective) -> Ensemble:
    start, none = np.zeros(1, np.int64), np.zeros(0, np.int64)
    trees = arrange(start, none, none, feature=none, threshold=np.zeros(0), value=np.zeros(0))
    return Ensemble(trees, start, np.zeros(1), features, objective, CONVENTIONS, Source("treeio"))


def _named_sets(training: Examples, validation: Validation) -> dict[str, Examples]:
    if validation is None or isinstance(validation, Real):
        return {TRAINING: training}
    named = validation if isinstance(validation, Mapping) else {"validation": validation}
    if TRAINING in named or not all(isinstance(given, tuple) and 2 <= len(given) <= 4 for given in named.values()):
        raise InputError(f"`validation` must be a share, (X, y), or a dict of those by names other than {TRAINING!r}.")
    return {TRAINING: training} | {str(name): Examples(*given) for name, given in named.items()}


def _with_columns_taken_out(given: Examples) -> Examples:
    for field in "y", "weight", "groups":
        if isinstance(name := getattr(given, field), str):
            rest, values = split_target(given.X, name)
            given = given._replace(X=rest, **{field: values})
    return given


def _encode(given: Examples, model: Ensemble, goal: Objective, sparse: bool, name: str) -> Part:
    if sparse and not is_sparse(given.X):
        raise InputError(f"The training rows are sparse, so the {name} rows must be too.")
    rows = given.X.tocsr() if sparse else Encoder(model).matrix(given.X)
    check_width(model.features, rows.shape[1])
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
    weight = np.ones(count, np.float32)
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


def _classes(start: Ensemble | None, y: Array, goal: Objective) -> tuple[Label, ...]:
    if start:
        return start.classes or tuple(range(max(2, start.n_outputs)))
    return targets.find_classes(y, binary=goal.task is Task.BINARY)


def _with_class_weights(parts: dict[str, Part], classes: tuple[Label, ...], given: Any) -> dict[str, Part]:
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
    return {
        name: replace(part, weight=(part.weight * factors[part.y]).astype(np.float32)) for name, part in parts.items()
    }


def _hold_out(part: Part, share: float, goal: Objective, seed: int) -> dict[str, Part]:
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

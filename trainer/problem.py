"""Turn what the user gave into checked, encoded sets and a model to add trees to."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout import Conventions, Ensemble, Features, Label, Link, Objective, Source, Task, arrange
from treeio.layout.arrays import Array
from treeio.tables.frames import is_sparse
from treeio.tables.training import features_of
from treeio.trainer import sets, targets
from treeio.trainer.examples import TRAINING, Examples, Part, Validation
from treeio.trainer.losses import LINKS, GradientFunction, named_objective
from treeio.trainer.parameters import Parameters, as_list

CONVENTIONS = Conventions(input_precision="float32")
"""XGBoost can only compare in float32, so this lets an export to either library send every row the same way."""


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
    examples = {
        name: sets.with_columns_taken_out(given) for name, given in sets.named_sets(training, validation).items()
    }
    categorical = as_list("categorical", categorical)
    model = start.up_to() if start else _empty_model(features_of(examples[TRAINING].X, categorical), goal)
    sparse = is_sparse(examples[TRAINING].X)
    parts = {name: sets.encode(given, model, goal, sparse, name) for name, given in examples.items()}
    if goal.task in (Task.BINARY, Task.MULTICLASS):
        classes = _classes(start, parts[TRAINING].y, goal)
        parts = {name: replace(part, y=targets.class_numbers(part.y, classes)) for name, part in parts.items()}
        parts = sets.with_class_weights(parts, classes, parameters.class_weight)
        if not start:
            plain = all(type(label) is int for label in classes) and classes == tuple(range(len(classes)))
            outputs = np.zeros(len(classes) if goal.task is Task.MULTICLASS else 1)
            model = replace(model, base_margin=outputs, classes=None if plain else classes)
    elif parameters.class_weight is not None:
        raise InputError(f"`class_weight` is for binary and multiclass, not {goal.loss}. Use `weight`.")
    if isinstance(validation, Real):
        parts = sets.hold_out(parts[TRAINING], float(validation), goal, parameters.seed)
    if parameters.early_stopping and len(parts) == 1:
        raise InputError("`early_stopping` needs `validation`: a share of the rows, such as 0.2, or (X, y).")
    if goal.link is Link.EXP and not (parts[TRAINING].y * parts[TRAINING].weight).any():
        raise InputError(f"The target is 0 in every training row, which leaves {goal.loss} nothing to learn.")
    return Problem(model, start is None, goal, objective if callable(objective) else None, parts)


def _objective(given: Any, start: Ensemble | None, parameters: Parameters) -> Objective:
    settings = _settings(parameters)
    if start is None:
        goal = named_objective("squared_error" if given is None else given, settings)
    else:
        _check_continuable(start, given)
        goal = named_objective(given or start.objective.loss, settings | start.objective.settings)
    for name, value in settings.items():
        if value not in (_settings(Parameters())[name], goal.settings.get(name)):
            uses = f"{name}={goal.settings[name]}" if name in goal.settings else "no such parameter"
            raise InputError(f"`{name}` would have no effect: the objective is {goal.loss}, with {uses}.")
    return goal


def _settings(parameters: Parameters) -> dict[str, Any]:
    quantiles = [float(share) for share in parameters.quantile_list]
    delta, power = float(parameters.huber_delta), float(parameters.tweedie_power)
    return {"quantiles": quantiles, "huber_delta": delta, "tweedie_power": power}


def _check_continuable(start: Ensemble, given: Any) -> None:
    old = start.objective
    obstacles = {
        "it is a linear model, or has linear leaves": start.has_linear_terms,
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


def _classes(start: Ensemble | None, y: Array, goal: Objective) -> tuple[Label, ...]:
    return targets.classes_of(start) if start else targets.find_classes(y, binary=goal.task is Task.BINARY)

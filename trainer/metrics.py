"""How good a model is on a set of rows. Outputs have shape (rows, outputs), and are after the link."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from treeio.errors import InputError
from treeio.layout import Objective, Task
from treeio.layout.arrays import Floats
from treeio.trainer.examples import Part
from treeio.trainer.parameters import as_list
from treeio.trainer.ranking import discounted_gains


class Metric(NamedTuple):
    name: str
    measure: Callable[[Part, Floats], float]
    higher_is_better: bool


_OWN_METRIC = {
    "squared_error": "rmse",
    "absolute_error": "mae",
    "binary": "log_loss",
    "multiclass": "log_loss",
    "lambdarank": "ndcg@10",
    "custom": "rmse",
}


def choose_metrics(names: str | Sequence[str] | None, objective: Objective) -> list[Metric]:
    names = as_list("metrics", names) or [_OWN_METRIC.get(objective.loss, objective.loss)]
    measures, metrics = _measures(objective), []
    for name in map(str, names):
        if "ndcg" in measures and (top := re.fullmatch(r"ndcg@([1-9]\d*)", name)):
            measures[name] = partial(_ndcg, top=int(top[1]))
        if name not in measures:
            raise InputError(f"There is no metric {name!r} for {objective.loss}. Choose from {', '.join(measures)}.")
        metrics.append(Metric(name, measures[name], name.startswith(("auc", "ndcg"))))
    return metrics


def _measures(objective: Objective) -> dict[str, Callable[[Part, Floats], float]]:
    if objective.task is Task.RANKING:
        return {"ndcg": _ndcg}
    if objective.task is Task.MULTICLASS:
        return {"log_loss": _log_loss, "error": _error}
    settings = objective.settings
    shares, delta = np.array(settings.get("quantiles", [0.5])), settings.get("huber_delta", 1.0)
    squared = _mean_of(lambda y, output: (y - output) ** 2)
    measures: dict[str, Callable[[Part, Floats], float]] = {
        "rmse": lambda part, outputs: float(np.sqrt(squared(part, outputs))),
        "mae": _mean_of(lambda y, output: abs(y - output)),
    }
    if objective.task is Task.BINARY:
        return measures | {"log_loss": _log_loss, "error": _error, "auc": _auc}
    if objective.task is Task.UNKNOWN:
        measures["auc"] = _auc
    return measures | {
        "huber": _mean_of(
            lambda y, output: (near := np.minimum(abs(y - output), delta)) * (abs(y - output) - near / 2)
        ),
        "quantile": _mean_of(lambda y, output: (y - output) * (shares - (y < output))),
        "poisson": _mean_of(partial(_deviance, 1)),
        "gamma": _mean_of(partial(_deviance, 2)),
        "tweedie": _mean_of(partial(_deviance, settings.get("tweedie_power", 1.5))),
    }


def _mean_of(loss: Callable[[Any, Any], Any]) -> Callable[[Part, Floats], float]:
    return lambda part, outputs: _mean(part, loss(part.y.reshape(len(outputs), -1), outputs).mean(axis=1))


def _mean(part: Part, losses: Any) -> float:
    return float(np.average(losses, weights=part.weight))


def _deviance(power: float, y: Floats, mean: Floats) -> Any:
    if power == 1:
        return 2 * (y * np.log(np.where(y > 0, y / mean, 1)) - y + mean)
    if power == 2:
        return 2 * (np.log(mean / y) + y / mean - 1)
    a, b = 1 - power, 2 - power
    return 2 * (y**b / (a * b) - y * mean**a / a + mean**b / b)


def _log_loss(part: Part, outputs: Floats) -> float:
    y = part.y
    given = np.where(y, outputs[:, 0], 1 - outputs[:, 0]) if outputs.shape[1] == 1 else outputs[np.arange(len(y)), y]
    return -_mean(part, np.log(np.maximum(given, 1e-15)))


def _error(part: Part, outputs: Floats) -> float:
    return _mean(part, (outputs[:, 0] > 0.5 if outputs.shape[1] == 1 else outputs.argmax(axis=1)) != part.y)


def _auc(part: Part, outputs: Floats) -> float:
    level = np.unique(outputs[:, 0], return_inverse=True)[1]
    positive, negative = (np.bincount(level, part.weight * side) for side in (part.y > 0, part.y <= 0))
    if not (positive.any() and negative.any()):
        raise InputError("The metric auc needs both classes in every set. Use a larger validation set, or log_loss.")
    return float(positive @ (negative.cumsum() - negative / 2) / (positive.sum() * negative.sum()))


def _ndcg(part: Part, outputs: Floats, top: int = 2**31) -> float:
    """A query with no relevant row counts as perfect. Each has the mean weight of its rows."""
    assert part.query is not None
    found, ideal = discounted_gains(part, outputs[:, 0], top), discounted_gains(part, part.y, top)
    weight = np.bincount(part.query, part.weight) / np.bincount(part.query)
    return float(np.average(np.divide(found, ideal, out=np.ones_like(ideal), where=ideal > 0), weights=weight))

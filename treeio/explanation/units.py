"""What the numbers in an explanation are measured in."""

from treeio.layout import Ensemble, Link, Objective, Task

_MARGIN_UNITS = {
    Link.SIGMOID: "log-odds",
    Link.SOFTMAX: "class score before softmax",
    Link.ARGMAX: "class score before softmax",
    Link.EXP: "log of the prediction",
    Link.SOFTPLUS: "score before softplus",
    Link.SIGNED_SQUARE: "signed square root of the prediction",
    Link.STEP: "score whose sign is the class",
    Link.RISING: "raw score",
}
_SCORE_UNITS = {Task.BINARY: "log-odds", Task.RANKING: "ranking score", Task.REGRESSION: "units of the target"}


def margin_unit(ensemble: Ensemble) -> str:
    objective = ensemble.objective
    unit = _MARGIN_UNITS.get(objective.link) or _score_unit(objective, "raw score")
    if objective.scale != 1:
        unit += f" divided by {objective.scale:g}"
    return f"{unit}, summed over {ensemble.n_rounds:,} rounds" if objective.averaged else unit


def prediction_unit(ensemble: Ensemble) -> str:
    """The unit of a mean of predictions."""
    objective = ensemble.objective
    if objective.link in (Link.SIGMOID, Link.SOFTMAX):
        return "probability"
    if objective.link is Link.STEP:
        return "share of rows in class 1"
    return "hazard ratio" if objective.loss == "cox" else _score_unit(objective, "prediction")


def _score_unit(objective: Objective, otherwise: str) -> str:
    if objective.loss in ("class_share", "multiclass"):  # A forest's leaves hold the classes' shares.
        return "probability"
    return _SCORE_UNITS.get(objective.task, otherwise)


def output_names(ensemble: Ensemble) -> tuple[str, ...]:
    """Each margin's class label, or else its number."""
    labelled = ensemble.objective.task is Task.MULTICLASS and ensemble.classes and ensemble.n_outputs > 1
    return tuple(map(str, ensemble.classes if ensemble.classes and labelled else range(ensemble.n_outputs)))

"""What a model predicts, in plain words."""

import numpy as np

from treeio.explanation.units import output_names
from treeio.inspection.text import counted, rounded, vector
from treeio.layout import Ensemble, Link, Task
from treeio.wording import listing

_TARGETS = {
    "squared_error": "the target's mean",
    "squared_log_error": "the target, fitted for small relative errors",
    "absolute_error": "the target's median",
    "percentage_error": "the target, fitted for small percentage errors",
    **dict.fromkeys(["huber", "pseudo_huber", "fair"], "the target, fitted with less weight on outliers"),
    "quantile": "a quantile of the target",
    "expectile": "an expectile of the target",
    "poisson": "an expected count",
    "gamma": "the mean of a positive target",
    "tweedie": "the mean of a target that is positive or zero",
    "cross_entropy": "a share or probability, from 0 to 1",
    "cross_entropy_lambda": "an intensity above 0, which is not a probability",
    "cox": "a hazard ratio: the higher, the sooner the event",
    "aft": "the time until the event",
    "one_vs_all": "a probability for each class, each on its own, so they need not sum to 1",
    "custom": "a raw score: the objective was custom, so its meaning is not recorded",
}

_LINKS = {
    Link.IDENTITY: "{}",
    Link.SIGMOID: "the sigmoid of {}",
    Link.EXP: "exp of {}",
    Link.SOFTPLUS: "the softplus of {}",
    Link.SIGNED_SQUARE: "the signed square of {}",
    Link.STEP: "1 if {} is above 0, else 0",
    Link.SOFTMAX: "the softmax of {}",
    Link.ARGMAX: "the class for which {} is largest",
    Link.SORTED: "{}, sorted across the outputs",
    Link.RISING: "{} for the first output, and each next output adds the softplus of its own",
}


def describe_task(ensemble: Ensemble) -> str:
    objective, count = ensemble.objective, ensemble.n_outputs
    several = f" with {count:,} outputs" if count > 1 else ""
    words = {
        Task.BINARY: f"multi-label classification with {count:,} labels" if several else "binary classification",
        Task.MULTICLASS: f"classification into {count:,} classes",
        Task.SURVIVAL: "survival analysis",
        Task.UNKNOWN: f"unknown{several}",
    }
    return f"{words.get(objective.task, f'{objective.task}{several}')} (objective {objective.name})"


def describe_output(ensemble: Ensemble) -> str:
    objective = ensemble.objective
    positive = "each label" if ensemble.n_outputs > 1 else f"class {ensemble.classes[1] if ensemble.classes else 1}"
    if objective.task is Task.RANKING:
        return "a score that orders the items of one query, highest first"
    if objective.task is Task.BINARY:
        words = {Link.SIGMOID: f"the probability of {positive}", Link.STEP: f"1 for {positive}, otherwise 0"}
        link = Link.SIGMOID if objective.loss == "class_share" else objective.link
        return words.get(link, f"the log-odds of {positive}")
    if objective.loss == "multiclass":
        return "the number of the likeliest class" if objective.link is Link.ARGMAX else "each class's probability"
    if levels := _levels(ensemble):
        return f"the target's {objective.loss}{'s' if len(levels) > 1 else ''} at {listing(levels)}"
    return _TARGETS.get(objective.loss, "a raw score")


def describe_formula(ensemble: Ensemble) -> str:
    """How the parts of the model make an output."""
    objective = ensemble.objective
    margin = "the margin" if objective.scale == 1 else f"{rounded(objective.scale)} times the margin"
    if objective.averaged:
        margin += f" over {counted(ensemble.count_rounds(), 'round')}"
    parts = "one leaf of each tree" if ensemble.coefficients is None else "a bias + each feature times its coefficient"
    link = _LINKS[objective.link].format(margin)
    return f"base score + {parts}" if link == "the margin" else f"{link}, where margin = base score + {parts}"


@np.errstate(over="ignore")
def describe_base(ensemble: Ensemble) -> str:
    """The starting margin, and the output that it stands for, which is what some libraries store."""
    margin, objective = ensemble.base_margin, ensemble.objective
    outputs = {Link.SIGMOID: 1 / (1 + np.exp(-objective.scale * margin)), Link.EXP: np.exp(margin)}
    text = vector(margin)
    if objective.link in outputs:
        text = f"margin {text}, output {vector(outputs[objective.link])}"
    return text if margin.any() or not len(ensemble.trees) else f"{text} (the first trees may hold a starting score)"


def output_titles(ensemble: Ensemble) -> list[str]:
    """What each margin stands for."""
    objective, outputs = ensemble.objective, output_names(ensemble)
    if objective.task is Task.MULTICLASS:
        return [f"class {label}" for label in outputs]
    if len(levels := _levels(ensemble)) == len(outputs):
        return [f"{objective.loss} {level}" for level in levels]
    return [f"output {output}" for output in outputs]


def describe_source(ensemble: Ensemble) -> str:
    source = ensemble.source
    return " ".join(filter(None, [source.library, source.version, source.format and f"({source.format})"]))


def _levels(ensemble: Ensemble) -> list[str]:
    return [rounded(level) for level in ensemble.objective.settings.get(f"{ensemble.objective.loss}s", [])]

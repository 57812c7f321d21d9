"""LightGBM's `objective=` line."""

from dataclasses import replace
from typing import Any

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section
from treeio.formats.portability import refuse_link
from treeio.layout import Link, Objective, Task

OBJECTIVES = {
    "regression": ("squared_error", Link.IDENTITY),
    "regression_l1": ("absolute_error", Link.IDENTITY),
    "huber": ("huber", Link.IDENTITY),
    "fair": ("fair", Link.IDENTITY),
    "quantile": ("quantile", Link.IDENTITY),
    "mape": ("percentage_error", Link.IDENTITY),
    "poisson": ("poisson", Link.EXP),
    "gamma": ("gamma", Link.EXP),
    "tweedie": ("tweedie", Link.EXP),
    "binary": ("binary", Link.SIGMOID),
    "multiclass": ("multiclass", Link.SOFTMAX),
    "multiclassova": ("one_vs_all", Link.SIGMOID),
    "cross_entropy": ("cross_entropy", Link.SIGMOID),
    "cross_entropy_lambda": ("cross_entropy_lambda", Link.SOFTPLUS),
    "lambdarank": ("lambdarank", Link.IDENTITY),
    "rank_xendcg": ("rank_xendcg", Link.IDENTITY),
    "custom": ("custom", Link.IDENTITY),
}

_ALIASES = {
    alias: name
    for name, aliases in {
        "regression": "regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error rmse",
        "regression_l1": "l1 mean_absolute_error mae",
        "mape": "mean_absolute_percentage_error",
        "multiclass": "softmax",
        "multiclassova": "multiclass_ova ova ovr",
        "cross_entropy": "xentropy",
        "cross_entropy_lambda": "xentlambda",
        "rank_xendcg": "xendcg xe_ndcg xe_ndcg_mart xendcg_mart",
        "custom": "none null na",
    }.items()
    for alias in aliases.split()
}


def read_objective(header: Section, parameters: Section) -> Objective:
    name, *words = header.get("objective", str, "").split() or ["custom"]
    canonical = _ALIASES.get(name, name)
    if canonical not in OBJECTIVES:
        raise ModelFormatError(
            f"treeio does not know the objective {name!r:.60}, so it cannot tell what the margins mean. "
            "Is the model from a newer LightGBM?"
        )
    loss, link = OBJECTIVES[canonical]
    if "sqrt" in words and link is Link.IDENTITY and loss != "huber":
        link = Link.SIGNED_SQUARE
    scale = 1.0
    if loss in ("binary", "one_vs_all"):
        options = Section({key: value for key, _, value in (word.partition(":") for word in words)}, "objective")
        # The earliest files have `sigmoid` on a line of its own.
        scale = options.parse("sigmoid", float, header.content.get("sigmoid"))
    return Objective(name, loss, link, scale, averaged="average_output" in header, settings=_settings(loss, parameters))


def _settings(loss: str, parameters: Section) -> dict[str, Any]:
    if loss == "quantile" and "alpha" in parameters:
        return {"quantiles": [parameters.parse("alpha", float)]}
    if loss == "huber" and "alpha" in parameters:
        return {"huber_delta": parameters.parse("alpha", float)}
    if loss == "tweedie" and "tweedie_variance_power" in parameters:
        return {"tweedie_power": parameters.parse("tweedie_variance_power", float)}
    return {}


def objective_line(objective: Objective, n_outputs: int) -> str:
    """What follows `objective=`: the same link, and the same loss if LightGBM has it. Empty for no objective."""
    link, single = objective.link, n_outputs == 1
    same = next((name for name, meaning in OBJECTIVES.items() if meaning == (objective.loss, link)), None)
    if link is Link.IDENTITY:
        nearest = {Task.REGRESSION: "regression", Task.RANKING: "lambdarank"}.get(objective.task, "")
        name = "huber" if objective.loss == "pseudo_huber" else same or nearest
        return name if single and name != "custom" else ""
    if link is Link.SIGMOID:
        if single and same == "cross_entropy" and objective.scale == 1:
            return same
        return f"{'binary' if single else f'multiclassova num_class:{n_outputs}'} sigmoid:{objective.scale:.17g}"
    if link is Link.SOFTMAX:
        return f"multiclass num_class:{n_outputs}"
    if single and link is Link.SIGNED_SQUARE:
        plain = objective_line(replace(objective, link=Link.IDENTITY), 1)
        return f"{plain if plain in ('regression_l1', 'fair', 'quantile', 'mape') else 'regression'} sqrt"
    if single and link in (Link.EXP, Link.SOFTPLUS):
        return same or ("poisson" if link is Link.EXP else "cross_entropy_lambda")
    raise refuse_link(objective, n_outputs, "LightGBM")


def objective_parameters(line: str, objective: Objective, n_outputs: int) -> dict[str, str]:
    """What `refit` and further training read instead of the objective's line."""
    name, settings = line.partition(" ")[0] or "custom", objective.settings
    parameters: dict[str, Any] = {"objective": name, "num_class": n_outputs}
    if name in ("binary", "multiclassova"):
        parameters["sigmoid"] = objective.scale
    if name == "quantile" and settings.get("quantiles"):
        parameters["alpha"] = settings["quantiles"][0]
    if name == "huber" and "huber_delta" in settings:
        parameters["alpha"] = settings["huber_delta"]
    if name == "tweedie" and "tweedie_power" in settings:
        parameters["tweedie_variance_power"] = settings["tweedie_power"]
    return {key: str(value) for key, value in parameters.items()}

"""LightGBM's `objective=` line."""

from typing import Any

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section
from treeio.layout import Link, Objective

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
        if not scale > 0:
            raise ModelFormatError(f"the objective's sigmoid is {scale}, but must be above 0")
    return Objective(name, loss, link, scale, averaged="average_output" in header, settings=_settings(loss, parameters))


def _settings(loss: str, parameters: Section) -> dict[str, Any]:
    if loss == "quantile" and "alpha" in parameters:
        return {"quantiles": [parameters.parse("alpha", float)]}
    if loss == "huber" and "alpha" in parameters:
        return {"huber_delta": parameters.parse("alpha", float)}
    if loss == "tweedie" and "tweedie_variance_power" in parameters:
        return {"tweedie_power": parameters.parse("tweedie_variance_power", float)}
    return {}

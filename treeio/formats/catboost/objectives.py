"""CatBoost's losses. Outputs are those of `CatBoostRegressor.predict` and `CatBoostClassifier.predict_proba`."""

from typing import Any

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section
from treeio.layout import Label, Link, Objective, Task

_OBJECTIVES = {
    name: (loss, link)
    for names, loss, link in [
        ("RMSE MultiRMSE MultiRMSEWithMissingValues", "squared_error", Link.IDENTITY),
        ("MAE", "absolute_error", Link.IDENTITY),
        ("MAPE", "percentage_error", Link.IDENTITY),
        ("Huber", "huber", Link.IDENTITY),
        ("Quantile MultiQuantile", "quantile", Link.IDENTITY),
        ("Expectile", "expectile", Link.IDENTITY),
        ("Poisson", "poisson", Link.EXP),
        ("Tweedie", "tweedie", Link.EXP),
        ("Logloss CrossEntropy Focal MultiLogloss MultiCrossEntropy", "binary", Link.SIGMOID),
        ("MultiClass", "multiclass", Link.SOFTMAX),
        ("MultiClassOneVsAll", "one_vs_all", Link.SIGMOID),
        ("Cox", "cox", Link.IDENTITY),
        ("SurvivalAft", "aft", Link.IDENTITY),
        ("PairLogit PairLogitPairwise", "pairwise", Link.IDENTITY),
        ("YetiRank YetiRankPairwise LambdaMart StochasticFilter StochasticRank", "lambdarank", Link.IDENTITY),
        (
            "Lq LogCosh LogLinQuantile RMSPE QueryRMSE QuerySoftMax QueryCrossEntropy GroupQuantile",
            "custom",
            Link.IDENTITY,
        ),
        ("PythonUserDefinedPerObject PythonUserDefinedMultiTarget custom", "custom", Link.IDENTITY),
    ]
    for name in names.split()
}


def read_objective(model_info: Section, n_outputs: int) -> Objective:
    function = model_info.section("params", {}).section("loss_function", {})
    name = function.get("type", str, "custom")
    if name == "RMSEWithUncertainty":
        raise ModelFormatError(
            "its loss is RMSEWithUncertainty, whose mean and variance need a link each, and a treeio model has one. "
            "Train with RMSE for the mean, or with MultiQuantile for a range."
        )
    if name not in _OBJECTIVES:
        raise ModelFormatError(
            f"treeio does not know the loss {name!r:.60}, so it cannot tell what the margins mean. "
            "Is the model from a newer CatBoost?"
        )
    loss, link = _OBJECTIVES[name]
    if loss == "custom" and "class_params" in model_info:
        loss, link = _OBJECTIVES["Logloss" if n_outputs == 1 else "MultiClass"]
    return Objective(name, loss, link, settings=_settings(loss, function.section("params", {})))


def read_classes(model_info: Section, objective: Objective, n_outputs: int) -> tuple[Label, ...] | None:
    params = model_info.section("class_params", {})
    if objective.task is not (Task.BINARY if n_outputs == 1 else Task.MULTICLASS):
        return None
    names, count = params.get("class_names", list, []), max(2, n_outputs)
    if max(len(names), params.get("classes_count", int, 0)) > count:
        raise ModelFormatError(
            "it declares classes that were absent from its training rows, and so has no trees for them. "
            "Train it without `classes_count` and `class_names`."
        )
    labels = names or params.get("class_to_label", list, [])
    if params.content.get("class_label_type") == "Boolean":
        labels = [str(label).lower() in ("true", "1") for label in labels]
    return tuple(labels) if len(labels) == count and all(isinstance(label, Label) for label in labels) else None


def _settings(loss: str, params: Section) -> dict[str, Any]:
    if loss in ("quantile", "expectile"):
        return {f"{loss}s": params.parse("alpha", lambda text: [float(word) for word in str(text).split(",")], 0.5)}
    if loss == "huber" and "delta" in params:
        return {"huber_delta": params.parse("delta", float)}
    if loss == "tweedie" and "variance_power" in params:
        return {"tweedie_power": params.parse("variance_power", float)}
    return {}

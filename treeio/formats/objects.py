"""Read a model that is in memory. Its library is recognised by the names of its classes, and never imported."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from treeio.errors import ModelFormatError
from treeio.formats import ubjson
from treeio.formats.catboost.reader import DERIVED_FEATURES, read_catboost
from treeio.formats.documents import parse_json
from treeio.formats.lightgbm.reader import read_lightgbm
from treeio.formats.sklearn.reader import class_labels, read_forest, read_gradient_boosting, read_histogram_boosting
from treeio.formats.xgboost.reader import read_xgboost
from treeio.layout import Ensemble, Task


def read_object(model: Any) -> Ensemble:
    lineage = [f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(model).__mro__]
    try:
        for name in lineage:
            if name in _READERS:
                if not _is_fitted(model):
                    raise ModelFormatError("it has not been fitted. Call its fit method first.")
                return _READERS[name](model)
        raise ModelFormatError(_advice(model))
    except ModelFormatError as error:
        raise ModelFormatError(f"Cannot read this {type(model).__name__}: {error}") from error.__cause__


def _is_fitted(model: Any) -> bool:
    for question in ("is_fitted", "__sklearn_is_fitted__"):
        if hasattr(model, question):
            return bool(getattr(model, question)())
    return not hasattr(model, "fit") or any(hasattr(model, name) for name in ("tree_", "estimators_", "_predictors"))


def _advice(model: Any) -> str:
    if isinstance(model, str | bytes | os.PathLike):
        return "from_model takes a model in memory. For a file or its content, use treeio.load."
    if hasattr(model, "best_estimator_"):
        return "it is a search over models. Pass its `best_estimator_`."
    if hasattr(model, "named_steps"):
        return "treeio does not run transformers. Pass `pipeline[-1]`, and score `pipeline[:-1].transform(X)`."
    return (
        "treeio reads the boosters and estimators of XGBoost, LightGBM and CatBoost, and scikit-learn's "
        "HistGradientBoosting, GradientBoosting, RandomForest, ExtraTrees and DecisionTree estimators."
    )


def _xgboost_document(booster: Any) -> Any:
    try:
        return ubjson.decode(bytes(booster.save_raw("ubj")))
    except ValueError as error:
        raise ModelFormatError(
            f"XGBoost cannot save it ({str(error).splitlines()[0]}). Has it been trained?"
        ) from error


def _xgboost_booster(booster: Any) -> Ensemble:
    return replace(read_xgboost(_xgboost_document(booster), "Booster"), stops_at_best=False)


def _xgboost_estimator(estimator: Any) -> Ensemble:
    document = _xgboost_document(estimator.get_booster())
    objective = document["learner"]["objective"]
    if objective["name"] == "multi:softmax" and hasattr(estimator, "predict_proba"):
        objective["name"] = "multi:softprob"
    ensemble = read_xgboost(document, type(estimator).__name__)
    chosen = {
        name: str(value) for name, value in estimator.get_params().items() if isinstance(value, str | int | float)
    }
    return replace(
        _with_classes(ensemble, estimator),
        source=replace(ensemble.source, parameters=chosen | ensemble.source.parameters),
        stops_at_best=True,
        missing=math.nan if estimator.missing is None else float(estimator.missing),
    )


def _lightgbm_booster(booster: Any) -> Ensemble:
    ensemble = read_lightgbm(booster.model_to_string(num_iteration=-1).encode())
    best = booster.best_iteration if 1 <= booster.best_iteration <= ensemble.n_rounds else None
    source = replace(ensemble.source, format="Booster")
    return replace(ensemble, source=source, best_rounds=best, stops_at_best=best is not None)


def _lightgbm_estimator(estimator: Any) -> Ensemble:
    ensemble = _with_classes(_lightgbm_booster(estimator.booster_), estimator)
    return replace(ensemble, source=replace(ensemble.source, format=type(estimator).__name__))


def _with_classes(ensemble: Ensemble, estimator: Any) -> Ensemble:
    classes = class_labels(estimator)
    is_multilabel = ensemble.objective.task is Task.BINARY and ensemble.n_outputs > 1
    if classes is None or is_multilabel or len(classes) != max(2, ensemble.n_outputs):
        return ensemble
    return replace(ensemble, classes=classes)


def _catboost(model: Any) -> Ensemble:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise ModelFormatError(DERIVED_FEATURES)
    with TemporaryDirectory() as folder:  # CatBoost writes JSON only to a path.
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        ensemble = read_catboost(parse_json(path.read_bytes()))
    return replace(ensemble, source=replace(ensemble.source, format=type(model).__name__))


_READERS: dict[str, Callable[[Any], Ensemble]] = {
    "xgboost.Booster": _xgboost_booster,
    "xgboost.XGBModel": _xgboost_estimator,
    "lightgbm.Booster": _lightgbm_booster,
    "lightgbm.LGBMModel": _lightgbm_estimator,
    "catboost.CatBoost": _catboost,
    "sklearn.BaseDecisionTree": read_forest,
    "sklearn.ForestClassifier": read_forest,
    "sklearn.ForestRegressor": read_forest,
    "sklearn.BaseGradientBoosting": read_gradient_boosting,
    "sklearn.BaseHistGradientBoosting": read_histogram_boosting,
}

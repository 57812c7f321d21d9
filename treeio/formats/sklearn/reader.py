"""A fitted scikit-learn estimator to an `Ensemble`."""

import sys
from typing import Any

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.sklearn.categories import read_encoding
from treeio.formats.sklearn.trees import read_exact_trees, read_histogram_trees
from treeio.layout import Conventions, Ensemble, Label, Link, Objective, Source
from treeio.layout.objective import TASK_OF_LOSS

_FLOAT32_INPUTS = Conventions(input_precision="float32", integer_precision="float32")
_LINKS = {
    "IdentityLink": Link.IDENTITY,
    "LogLink": Link.EXP,
    "LogitLink": Link.SIGMOID,
    "HalfLogitLink": Link.SIGMOID,
    "MultinomialLogit": Link.SOFTMAX,
}


def read_forest(estimator: Any) -> Ensemble:
    """A forest is one round of trees weighted 1/n, so that margins and explanations are on the scale of outputs."""
    is_classifier = hasattr(estimator, "classes_")
    if is_classifier and estimator.n_outputs_ > 1:
        raise ModelFormatError("it classifies several targets at once. Fit one classifier for each target.")
    if is_classifier and len(estimator.classes_) < 2:
        raise ModelFormatError("it has seen only one class. Fit it on rows of two classes or more.")
    members, encoding = getattr(estimator, "estimators_", [estimator]), read_encoding(estimator)
    trees = read_exact_trees(members, encoding, is_classifier=is_classifier, output=0, weight=1 / len(members))
    criterion = str(estimator.criterion)
    loss = _loss(estimator, criterion.replace("friedman_mse", "squared_error"))
    return Ensemble(
        trees=trees,
        round_start=np.array([0, len(trees)]),
        base_margin=np.zeros(trees.leaf_width),
        features=encoding.features,
        objective=Objective(criterion, "class_share" if loss == "binary" else loss),
        conventions=_FLOAT32_INPUTS,
        source=_source(estimator),
        classes=class_labels(estimator),
    )


def read_gradient_boosting(estimator: Any) -> Ensemble:
    start = estimator.init_
    is_constant = type(start).__name__ in ("DummyRegressor", "DummyClassifier")
    if start != "zero" and (not is_constant or start.strategy == "stratified"):
        raise ModelFormatError(
            f"it starts from a {type(start).__name__}, whose predictions are not part of its trees. "
            'Fit it with the default `init`, or with init="zero".'
        )
    members, encoding = estimator.estimators_, read_encoding(estimator)
    output = np.arange(members.size) % members.shape[1]
    return Ensemble(
        trees=read_exact_trees(
            list(members.flat), encoding, is_classifier=False, output=output, weight=estimator.learning_rate
        ),
        round_start=np.arange(0, members.size + 1, members.shape[1]),
        base_margin=estimator._raw_predict_init(np.zeros((1, encoding.features.count)))[0],
        features=encoding.features,
        objective=_boosting_objective(estimator, getattr(estimator, "alpha", None)),
        conventions=_FLOAT32_INPUTS,
        source=_source(estimator),
        classes=class_labels(estimator),
    )


def read_histogram_boosting(estimator: Any) -> Ensemble:
    n_outputs, encoding = estimator.n_trees_per_iteration_, read_encoding(estimator)
    predictors = [predictor for iteration in estimator._predictors for predictor in iteration]
    return Ensemble(
        trees=read_histogram_trees(predictors, encoding, n_outputs),
        round_start=np.arange(0, len(predictors) + 1, n_outputs),
        base_margin=np.ravel(estimator._baseline_prediction),
        features=encoding.features,
        objective=_boosting_objective(estimator, getattr(estimator, "quantile", None)),
        conventions=Conventions(),
        source=_source(estimator),
        classes=class_labels(estimator),
    )


def class_labels(estimator: Any) -> tuple[Label, ...] | None:
    """`classes_` as plain values, for any classifier that follows scikit-learn's interface."""
    if not hasattr(estimator, "classes_"):
        return None
    values = (value.item() if isinstance(value, np.number | np.bool_) else value for value in estimator.classes_)
    return tuple(value if isinstance(value, int | float) else str(value) for value in values)


def _loss(estimator: Any, name: str) -> str:
    if hasattr(estimator, "classes_"):
        return "multiclass" if len(estimator.classes_) > 2 else "binary"
    return name if name in TASK_OF_LOSS else "custom"


def _boosting_objective(estimator: Any, quantile: float | None) -> Objective:
    name = estimator.loss if isinstance(estimator.loss, str) else type(estimator.loss).__name__
    link = type(estimator._loss.link).__name__
    if link not in _LINKS:
        raise ModelFormatError(f"treeio does not know the link {link} of its loss. Fit it with a built-in loss.")
    return Objective(
        name,
        _loss(estimator, name),
        _LINKS[link],
        scale=2.0 if link == "HalfLogitLink" else 1.0,
        settings={"quantiles": [float(quantile)]} if name == "quantile" and quantile else {},
    )


def _source(estimator: Any) -> Source:
    parameters = estimator.get_params(deep=False)
    return Source(
        library="sklearn",
        format=type(estimator).__name__,
        version=sys.modules["sklearn"].__version__,
        parameters={name: str(value) for name, value in parameters.items() if value is not None},
    )

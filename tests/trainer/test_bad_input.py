"""Mistakes get a clear error, and odd tables get a model."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import treeio
from tests.trainer.samples import OBJECTIVES, numbers, shops, target_for

X, Y = numbers(100)
CLASSES = target_for("binary", Y)


def spoilt(values, value):
    return np.where(np.arange(len(values)) == 7, value, values)


MISTAKES = {
    "NaN target": ({"y": spoilt(Y, np.nan)}, "7"),
    "infinite target": ({"y": spoilt(Y, np.inf)}, "7"),
    "missing class": ({"y": spoilt(np.array(["a", "b"] * 50, object), None), "objective": "binary"}, "7"),
    "text target": ({"y": ["a", "b"] * 50, "objective": "squared_error"}, "number"),
    "short target": ({"y": Y[:99]}, "99"),
    "wide target": ({"y": np.c_[Y, Y]}, "target|`y`"),
    "no target": ({"y": None}, "target|`y`"),
    "one class": ({"y": np.ones(100), "objective": "binary"}, "class"),
    "one class of many": ({"y": np.zeros(100), "objective": "multiclass"}, "class"),
    "three classes": ({"y": np.arange(100) % 3, "objective": "binary"}, "multiclass"),
    "fractions as classes": ({"y": Y, "objective": "multiclass"}, "class"),
    "negative count": ({"objective": "poisson"}, "poisson"),
    "only zero counts": ({"y": np.zeros(100), "objective": "poisson"}, "poisson"),
    "zero amount": ({"y": CLASSES, "objective": "gamma"}, "gamma"),
    "no rows": ({"X": X[:0], "y": Y[:0]}, "no rows"),
    "no columns": ({"X": X[:, :0]}, "no columns"),
    "misspelt parameter": ({"learning_rat": 0.1}, "learning_rate"),
    "another library's parameter": ({"num_leaves": 5}, "max_leaves"),
    "misspelt objective": ({"objective": "poison"}, "poisson"),
    "misspelt metric": ({"metrics": "rsme"}, "rmse"),
    "unsuited metric": ({"metrics": "auc"}, "auc"),
    "zero rounds": ({"rounds": 0}, "rounds"),
    "zero threads": ({"threads": 0}, "threads"),
    "negative weight": ({"weight": spoilt(np.ones(100), -1)}, "weight"),
    "NaN weight": ({"weight": spoilt(np.ones(100), np.nan)}, "weight"),
    "zero weights": ({"weight": np.zeros(100)}, "weight"),
    "short weights": ({"weight": np.ones(9)}, "weight"),
    "unknown class weight": ({"y": CLASSES, "objective": "binary", "class_weight": {"x": 2}}, "'x'"),
    "negative class weight": ({"y": CLASSES, "objective": "binary", "class_weight": {1: -2}}, "class_weight"),
    "class weight on no row": (
        {"y": CLASSES, "objective": "binary", "class_weight": {1: 0}, "weight": CLASSES},
        "no training row",
    ),
    "bare column": ({"categorical": 0}, "`categorical` must be a list"),
    "bare callback": ({"callbacks": print}, "`callbacks` must be a list"),
    "bare group": ({"interactions": 3}, "`interactions` must be a list"),
    "metric as a function": ({"metrics": np.mean}, "`metrics` must be a list"),
    "class weight in regression": ({"class_weight": "balanced"}, "class_weight"),
    "quantiles of another loss": ({"quantiles": [0.1, 0.9]}, "quantile"),
    "no groups": ({"y": CLASSES, "objective": "lambdarank"}, "groups"),
    "group sizes": ({"y": CLASSES, "objective": "lambdarank", "groups": [50, 50]}, "groups"),
    "nothing to stop on": ({"early_stopping": 5}, "validation"),
    "no number to stop on": ({"early_stopping": 5, "validation": 0.2, "metrics": "gamma"}, "gamma on 'validation'"),
    "share too large": ({"validation": 1.5}, "validation"),
    "narrow validation": ({"validation": (X[:, :3], Y)}, "3"),
    "empty validation": ({"validation": (X[:0], Y[:0])}, "no rows"),
    "validation without target": ({"validation": X}, "validation"),
    "new class in validation": ({"y": CLASSES, "objective": "binary", "validation": (X, CLASSES + 1)}, "class"),
    "short monotone": ({"monotone": [1, 0]}, "monotone"),
    "monotone by 2": ({"monotone": {0: 2}}, "monotone"),
    "monotone category": ({"X": shops(100)[0], "monotone": {"town": 1}}, "town"),
    "falling quantiles": ({"objective": "quantile", "quantiles": [0.9, 0.1]}, "rising"),
    "flat interactions": ({"interactions": [0, 1]}, "interactions"),
    "unknown feature": ({"interactions": [[0, 9]]}, "9"),
    "fractions as codes": ({"categorical": [0]}, "categor"),
    "short gradient": ({"objective": lambda y, m: (y[:5], y[:5])}, "gradient"),
    "NaN gradient": ({"objective": lambda y, m: (y * np.nan, y * y)}, "gradient"),
    "no hessian": ({"objective": lambda y, m: m - y}, "hessian"),
    "divergence": ({"learning_rate": 1e30, "rounds": 50}, "learning_rate"),
}


@pytest.mark.parametrize(("changes", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named(changes, words):
    with pytest.raises(treeio.InputError, match=words):
        treeio.train(**{"X": X, "y": Y, "rounds": 2} | changes)


@pytest.mark.parametrize(
    "settings",
    [{"objective": "fair"}, {"reg_sqrt": True}, {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}],
    ids=str,
)
def test_a_model_that_cannot_be_continued_is_refused(settings):
    start = treeio.from_model(lightgbm.train({"verbose": -1} | settings, lightgbm.Dataset(X, Y), 2))
    with pytest.raises(treeio.InputError, match="continue"):
        treeio.train(X, Y, start_from=start)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_two_rows_and_useless_columns_give_a_model(objective, tmp_path):
    frame = pd.DataFrame({"same": [1.0, 1.0], "empty": [np.nan, np.nan], "word": ["a", "a"]})
    groups = [0, 0] if objective == "lambdarank" else None
    model = treeio.train(frame, [1, 2], objective, groups=groups, rounds=3, min_rows=1, l2=0.0, min_hessian=0.0)
    model.save(tmp_path / "model.treeio")
    first, second = model.predict(frame)
    assert np.isfinite(first).all()
    assert_allclose(first, second)


@pytest.mark.parametrize("rows", [1, 100])
def test_a_constant_target_is_predicted(rows):
    assert_allclose(treeio.train(X[:rows], np.full(rows, 3.5)).predict(X), 3.5)


@pytest.mark.parametrize("objective", ["binary", "multiclass"])
def test_separable_classes_stay_finite_without_any_penalty(objective):
    y = target_for(objective, X[:, 0])
    model = treeio.train(X, y, objective, rounds=300, learning_rate=1.0, l2=0.0, min_hessian=0.0, min_rows=1)
    shares = model.predict(X)
    assert np.isfinite(model.predict(X, margin=True)).all()
    assert ((shares > 0.5 if objective == "binary" else shares.argmax(axis=1)) == y).all()

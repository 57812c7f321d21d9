"""The installed LightGBM trains, saves and answers, on rows that sit on and beside every threshold."""

import gzip
import re

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from tests.corpus import public_models
from tests.synthetic import edge_rows

SETTINGS = {
    **{
        objective: {"objective": objective}
        for objective in [
            *("regression", "regression_l1", "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie"),
            *("binary", "cross_entropy", "cross_entropy_lambda", "lambdarank", "rank_xendcg"),
        ]
    },
    "multiclass": {"objective": "multiclass", "num_class": 3},
    "one against all": {"objective": "multiclassova", "num_class": 3, "sigmoid": 1.7},
    "square root": {"reg_sqrt": True},
    "zero as missing": {"zero_as_missing": True},
    "no missing": {"use_missing": False},
    "linear": {"linear_tree": True},
    "dart": {"boosting": "dart", "drop_rate": 0.5},
    "forest": {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5},
    "large trees": {"num_leaves": 600, "min_data_in_leaf": 1, "max_bin": 1000},
}


def train(parameters):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(1500, 2)), rng.integers(-2, 3, size=1500), rng.integers([3, 70], size=(1500, 2))]
    y = 1 / (1 + np.exp(X[:, 0] * X[:, 1] - np.sin(X[:, 4]) - X[:, 3] + (X[:, 2] == 0) + rng.normal(size=1500)))
    X[:, 1::3][rng.random((1500, 2)) < 0.1] = np.nan
    if parameters.get("objective", "").startswith(("binary", "multi", "lambda", "rank")):
        y = np.floor(y * parameters.get("num_class", 2))
    data = lightgbm.Dataset(X, y, group=[100] * 15, categorical_feature=[3, 4])
    return lightgbm.train(parameters | {"verbose": -1, "min_data_per_group": 5}, data, 6).model_to_string()


def assert_agrees(model, booster, rows, rounds=None):
    margins = booster.predict(rows, raw_score=True, num_iteration=rounds)
    assert_array_equal(model.predict(rows, margin=True, rounds=rounds), margins, strict=True)
    outputs = booster.predict(rows, num_iteration=rounds)
    assert_allclose(model.predict(rows, rounds=rounds), outputs, rtol=1e-14, strict=True)
    assert_array_equal(model.predict_leaves(rows, rounds), booster.predict(rows, pred_leaf=True, num_iteration=rounds))


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", SETTINGS)
def test_same_bits_and_leaves(name, dtype):
    text = train(SETTINGS[name])
    model, booster = treeio.load(text.encode()), lightgbm.Booster(model_str=text)
    rows = edge_rows(model.ensemble, 3000).astype(dtype)

    assert_agrees(model, booster, rows)
    assert_agrees(model, booster, rows[:2])
    assert_agrees(model, booster, rows[:100], rounds=4)


def modernised(text):
    """What LightGBM needs to load a file that has CRLF endings, or is from 2017."""
    text = re.sub(r"tree_sizes=.*\n", "", text.replace("\r\n", "\n"))
    if "feature_infos=" not in text:
        count = int(re.search(r"max_feature_idx=(\d+)", text)[1]) + 1
        text = text.replace(
            "objective=binary\nsigmoid=1", f"objective=binary sigmoid:1\nfeature_infos={'none ' * count}"
        )
        text = text.replace("\nnum_leaves=", "\nnum_cat=0\nnum_leaves=")
    return text


@pytest.mark.parametrize("path", public_models("lightgbm"))
def test_published_models(path):
    model = treeio.load(path)
    booster = lightgbm.Booster(model_str=modernised(gzip.decompress(path.read_bytes()).decode()))

    assert_agrees(model, booster, edge_rows(model.ensemble, 600))


def model_of_2017(tree):
    header = "tree\nnum_class=1\nlabel_index=0\nmax_feature_idx=0\nobjective=regression\nfeature_names=x\n"
    stump = "num_leaves=2\nsplit_feature=0\nleft_child=-1\nright_child=-2\nleaf_value=1 2\n"
    return treeio.load(f"{header}\nTree=0\n{stump}{tree}\n\nfeature importances:\n".encode())


def test_in_2017_a_categorical_split_named_one_category():
    model = model_of_2017("threshold=3\ndecision_type=1\n")

    assert model.predict(np.array([[2.0], [3], [3.5], [4]])).tolist() == [2, 1, 1, 2]


def test_in_2017_a_split_could_have_a_value_that_stood_in_for_zero():
    model = model_of_2017("threshold=3\ndecision_type=0\ndefault_value=5\n")

    assert model.predict(np.array([[-1], [0], [1e-21], [1], [4]])).tolist() == [1, 2, 2, 1, 2]

"""CatBoost objects and JSON files give CatBoost's answers."""

import json

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor, Pool, sum_models
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from tests.export.samples import answers, edge_rows, matrix, table, target
from treeio.layout.hashing import label_hash

SMALL = {"iterations": 6, "depth": 4, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
ONE_HOT = {"cat_features": ["city", "shop"], "one_hot_max_size": 255}


def saved(estimator, folder, pool=None):
    estimator.save_model(str(folder / "model.json"), format="json", pool=pool)
    return folder / "model.json"


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("number", {}),
        ("number", {"nan_mode": "Max", "loss_function": "Huber:delta=1"}),
        ("number", {"grow_policy": "Lossguide"}),
        ("number", {"loss_function": "MultiQuantile:alpha=0.2,0.8"}),
        ("number", {"depth": 0}),
        ("count", {"loss_function": "Poisson"}),
        ("count", {"loss_function": "Tweedie:variance_power=1.5"}),
        ("two numbers", {"loss_function": "MultiRMSE"}),
        ("two classes", {}),
        ("two classes", {"class_names": ["yes", "no"]}),
        ("three classes", {}),
        ("three classes", {"grow_policy": "Depthwise", "loss_function": "MultiClassOneVsAll"}),
    ],
    ids=str,
)
def test_answers_on_and_beside_every_border(kind, options, tmp_path):
    X, signal = matrix()
    estimator = (CatBoostClassifier if "classes" in kind else CatBoostRegressor)(**SMALL | options)
    estimator.fit(X, target(signal, kind))

    for model in (treeio.from_model(estimator), treeio.load(saved(estimator, tmp_path))):
        rows = edge_rows(model, X, extra=(np.nan, 0.0, np.inf, -np.inf))
        assert_allclose(model.predict(rows, margin=True), estimator.predict(rows, "RawFormulaVal"), atol=1e-13)
        assert_allclose(model.predict(rows), answers(estimator, rows), rtol=1e-12, atol=1e-13, strict=True)
        assert model.classes == (tuple(estimator.classes_) if "classes" in kind else None)


@pytest.mark.parametrize("labels", [(False, True), (2, 5), (0.5, 1.5), (4, 1, 9)], ids=str)
def test_class_labels_keep_their_type(labels):
    X, signal = matrix()
    y = np.array(labels)[np.digitize(signal, [0, 1][: len(labels) - 1])]
    estimator = CatBoostClassifier(**SMALL).fit(X, y)

    assert repr(treeio.from_model(estimator).classes) == repr(tuple(estimator.classes_.tolist()))


def test_rankers_sums_and_rescaled_models():
    X, signal = matrix()
    ranker = CatBoostRanker(**SMALL).fit(X, (signal > 0) * 1.0, group_id=np.arange(len(X)) // 20)
    rescaled = CatBoostRegressor(**SMALL).fit(X, signal)
    rescaled.set_scale_and_bias(0.25, [3.0])

    for estimator in (ranker, rescaled, sum_models([rescaled, rescaled], [0.5, 2])):
        assert_allclose(treeio.from_model(estimator).predict(X), estimator.predict(X), atol=1e-13)


def test_symmetric_trees_keep_their_leaf_numbers_and_shap_values():
    """CatBoost's SHAP values for other trees do not add up to its predictions, so they are no oracle."""
    X, signal = matrix()
    estimator = CatBoostRegressor(**SMALL).fit(X, signal)
    model = treeio.from_model(estimator)

    assert_allclose(model.explain(X).values, estimator.get_feature_importance(Pool(X), "ShapValues")[:, :-1], atol=1e-9)
    assert_array_equal(model.predict_leaves(X), estimator.calc_leaf_indexes(X))


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_one_hot_labels_with_and_without_their_table(policy, tmp_path):
    frame, signal = table()
    estimator = CatBoostRegressor(grow_policy=policy, **SMALL | ONE_HOT).fit(frame, signal)
    with_table = treeio.load(saved(estimator, tmp_path, Pool(frame, signal, cat_features=["city", "shop"])))
    new, _ = table(seed=1)
    new.loc[::7, "city"], new.loc[::5, "shop"] = "Atlantis", 123

    for model in (treeio.from_model(estimator), with_table):
        for given in (new, new.astype({"city": "category", "shop": str}), new.to_numpy()):
            assert_allclose(model.predict(given), estimator.predict(given), atol=1e-13)
    assert "São Paulo" in with_table.ensemble.features.labels[1]


@pytest.mark.parametrize("first", [0, -20, 123_456])
def test_an_array_holds_the_numbers_that_were_labels_in_training(first):
    frame, signal = table()
    X = np.c_[frame.score.astype(int), frame.shop + first]
    estimator = CatBoostRegressor(cat_features=[1], one_hot_max_size=9, **SMALL).fit(X, signal)
    X[::5, 1] = 1

    assert_allclose(treeio.from_model(estimator).predict(X), estimator.predict(X), atol=1e-13)


def test_the_hash_is_catboosts_at_every_length(tmp_path):
    rng = np.random.default_rng(0)
    labels = ["".join(rng.choice([*"abcxyz09 é"], size)) for size in range(200)]
    pool = Pool([[label] for label in labels], np.arange(200), cat_features=[0])
    estimator = CatBoostRegressor(one_hot_max_size=255, **SMALL).fit(pool)

    known = json.loads(saved(estimator, tmp_path, pool).read_bytes())["features_info"]["cat_features_hash"]

    assert {entry["value"]: entry["hash"] for entry in known} == {label: label_hash(label) for label in labels}


def test_what_treeio_cannot_compute_is_refused_by_name():
    frame, signal = table()
    X, _ = matrix()
    for estimator, message in [
        (CatBoostRegressor(), "not been fitted"),
        (
            CatBoostRegressor(cat_features=["city", "shop"], one_hot_max_size=4, **SMALL).fit(frame, signal),
            "CTR features .* of 'city'",
        ),
        (CatBoostRegressor(loss_function="RMSEWithUncertainty", **SMALL).fit(X, signal), "RMSEWithUncertainty"),
        (
            CatBoostClassifier(loss_function="MultiClass", classes_count=5, **SMALL).fit(
                X, np.digitize(signal, [0, 1])
            ),
            "absent from its training rows",
        ),
        (CatBoostClassifier(text_features=["city"], **SMALL).fit(frame, signal > 0), "text or embedding"),
    ]:
        with pytest.raises(treeio.ModelFormatError, match=message):
            treeio.from_model(estimator)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda tree: tree["leaf_values"].pop(), r"oblivious_trees\[1\]: expected 16 leaf values"),
        (lambda tree: tree["splits"][0].update(float_feature_index=-1), r"oblivious_trees\[1\].splits\[0\]"),
        (lambda tree: tree["splits"].extend(tree["splits"] * 20), "treeio's limit"),
    ],
)
def test_a_damaged_file_is_refused(damage, message, tmp_path):
    document = json.loads(saved(CatBoostRegressor(**SMALL).fit(*matrix()), tmp_path).read_bytes())
    damage(document["oblivious_trees"][1])

    with pytest.raises(treeio.ModelFormatError, match=message):
        treeio.load(json.dumps(document).encode())


@pytest.mark.parametrize("suffix", ["onnx", "sql", "c", "json", "txt"])
def test_converting_needs_the_text_of_the_labels(suffix, tmp_path):
    frame, signal = table()
    estimator = CatBoostRegressor(**SMALL | ONE_HOT).fit(frame, signal)
    with_table = treeio.load(saved(estimator, tmp_path, Pool(frame, signal, cat_features=["city", "shop"])))

    with pytest.raises(treeio.ConversionError, match=r"'city'.*pool=training_pool"):
        treeio.from_model(estimator).save(tmp_path / f"out.{suffix}")
    with_table.save(tmp_path / f"out.{suffix}")

    assert (tmp_path / f"out.{suffix}").exists()


@pytest.mark.parametrize("dtype", [bool, object, "category", str])
def test_labels_that_are_booleans(dtype):
    frame, signal = table()
    frame = frame[["age"]].assign(high=signal > 1).astype({"high": dtype})
    estimator = CatBoostRegressor(cat_features=["high"], **SMALL).fit(frame, signal)

    assert_allclose(treeio.from_model(estimator).predict(frame), estimator.predict(frame), atol=1e-13)


def test_a_csv_spells_booleans_and_whole_numbers_its_own_way(run_treeio, tmp_path):
    frame, signal = table()
    frame = frame[["age", "shop"]].assign(high=signal > 1)
    estimator = CatBoostRegressor(cat_features=["shop", "high"], one_hot_max_size=9, **SMALL).fit(frame, signal)
    frame.astype({"shop": float}).to_csv(tmp_path / "rows.csv", index=False)

    output = run_treeio("predict", saved(estimator, tmp_path), "rows.csv", check=True).stdout

    assert_allclose(np.array(output.split()[1:], float), estimator.predict(frame), atol=1e-12)

"""Labels, names, further training, and the settings that only some files can record."""

import json
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import treeio
from tests.conversion import oracles
from tests.conversion.oracles import SUFFIXES, labelled, numbers, open_in_library, predict
from tests.corpus import case
from tests.synthetic import random_ensemble
from treeio.formats import rewrites, ubjson
from treeio.layout import Conventions, Ensemble, Features, LabelList, Objective, Ragged, Source, SplitKind, arrange

TRAINERS = [oracles.train_xgboost, oracles.train_lightgbm]
needs_sound_labels = pytest.mark.skipif(oracles.XGBOOST < (3, 4), reason="older releases damage non-ASCII labels")


def saved(model, path, **options):
    model.save(path, **options)
    return open_in_library(path)


def with_features(model, **changes):
    return treeio.Model(replace(model.ensemble, features=replace(model.ensemble.features, **changes)))


def stump(conventions, threshold=0.0, kind=SplitKind.NUMERIC, default_left=False, listed=()):
    trees = arrange(
        np.array([0, 3]),
        np.array([1, -1, -1]),
        np.array([2, -1, -1]),
        feature=np.zeros(3, int),
        threshold=np.full(3, threshold),
        value=np.array([0.0, 1, 2]),
        kind=kind,
        default_left=default_left,
        categories=Ragged([0, *[len(listed)] * 3], sorted(listed)),
    )
    return treeio.Model(Ensemble(trees, [0, 1], [0.5], Features(1), Objective(""), conventions, Source("test")))


@needs_sound_labels
@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("train", TRAINERS)
def test_a_labelled_frame_scores_the_same_under_other_codes(train, suffix, tmp_path):
    frame, y = labelled()
    source = train(frame, y)

    booster = saved(treeio.from_model(source), path := tmp_path / f"model.{suffix}")

    for table in (frame, oracles.reordered(frame)):
        assert_allclose(predict(booster, table), predict(source, frame), atol=2e-6)
        assert_allclose(treeio.load(path).predict(table), predict(source, frame), atol=2e-6)


@needs_sound_labels
def test_an_ordered_category_keeps_its_labels_in_xgboost(tmp_path):
    frame, y = labelled(size=pd.CategoricalDtype(["small", "large"], ordered=True))
    source = oracles.train_lightgbm(frame, y)

    booster = saved(treeio.from_model(source), tmp_path / "model.json")

    assert_allclose(predict(booster, oracles.reordered(frame)), source.predict(frame), atol=2e-6)


@pytest.mark.parametrize("labels", [[0.5, 1.5], [True, False]])
def test_labels_that_xgboost_cannot_hold_are_refused_unless_codes_will_do(labels, tmp_path):
    frame, y = labelled(odd=pd.CategoricalDtype(labels))
    model = treeio.from_model(oracles.train_lightgbm(frame, y))
    with pytest.raises(treeio.ConversionError, match=r"'odd' has .* codes=True"):
        model.save(tmp_path / "model.json")

    booster = saved(model, tmp_path / "model.json", codes=True)

    rows = oracles.common_rows(model)
    assert_allclose(predict(booster, rows), model.predict(rows), atol=2e-6)


def test_labels_of_an_unknown_feature_are_not_guessed_for_xgboost(tmp_path):
    model = treeio.from_model(oracles.train_lightgbm(*numbers()))
    model = with_features(model, unpaired_labels=(LabelList(("a", "b"), (0, 1)),))

    with pytest.raises(treeio.ConversionError, match=r"'f0' or 'f1'.*with_labels"):
        model.save(tmp_path / "model.json")


def test_lightgbm_refuses_a_frame_whose_labels_were_damaged(tmp_path):
    model = case("xgboost", "3.1.3-cat-non-ascii").load()
    features = model.ensemble.features
    frame = pd.DataFrame(np.zeros((1, features.count)))
    frame = frame.astype(dict.fromkeys(features.categorical, "category"))

    booster = saved(model, tmp_path / "model.txt")

    with pytest.raises(ValueError, match="do not match"):
        booster.predict(frame)


@pytest.mark.parametrize(
    ("suffix", "expected"), [("json", ["a b", "x_1", "é_0_", 'q"']), ("txt", ["a_b", "x<1", "é[0]", "q_"])]
)
def test_names_are_spelled_as_the_target_allows(suffix, expected, tmp_path):
    model = treeio.from_model(RandomForestClassifier(2, max_depth=2).fit(np.eye(4), [0, 1, 0, 1]))
    model = with_features(model, names=("a b", "x<1", "é[0]", 'q"'))

    booster = saved(model, path := tmp_path / f"model.{suffix}")

    assert (booster.feature_name() if suffix == "txt" else booster.feature_names) == expected
    assert "is spelled" in str(treeio.verify(model, path))


def test_names_that_would_collide_are_refused(tmp_path):
    model = with_features(treeio.from_model(oracles.train_xgboost(*numbers())), names=("a b", "a_b", "c", "d"))

    with pytest.raises(treeio.ConversionError, match="'a b'"):
        model.save(tmp_path / "model.txt")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("train", TRAINERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_library_trains_on_from_the_file(train, n_classes, suffix, tmp_path):
    X, y = numbers()
    y = np.digitize(y, [0.0, 1.0][: n_classes - 1])
    names = ["binary:logistic", "multi:softprob", "binary", "multiclass"]
    goals = [{"objective": name} | ({"num_class": 3} if n_classes == 3 else {}) for name in names[n_classes - 2 :: 2]]
    model = treeio.from_model(train(X, y, **goals[TRAINERS.index(train)]))
    model.save(path := tmp_path / f"model.{suffix}")

    if suffix == "txt":
        more = lightgbm.train(goals[1] | {"verbose": -1}, lightgbm.Dataset(X, y), 3, init_model=str(path))
    else:
        more = xgboost.train({}, xgboost.DMatrix(X, y), 3, xgb_model=str(path))

    longer = treeio.from_model(more)
    assert longer.ensemble.n_rounds == 11
    assert_allclose(longer.predict(X, rounds=8), model.predict(X), atol=1e-6)
    truth = y if n_classes == 2 else np.eye(3)[y]
    assert np.abs(longer.predict(X) - truth).mean() < np.abs(model.predict(X) - truth).mean()


def test_lightgbm_refits_and_ranks_a_round_trip_as_it_does_the_original(tmp_path):
    X, y = numbers()
    oracles.train_lightgbm(X, y > 0, objective="binary").save_model(original := tmp_path / "original.txt")
    source = open_in_library(original)

    booster = saved(treeio.load(original), tmp_path / "copy.txt")

    assert_array_equal(booster.refit(X, y > 1).predict(X), source.refit(X, y > 1).predict(X))
    assert_array_equal(booster.feature_importance("gain"), source.feature_importance("gain"))
    assert booster.dump_model()["tree_info"] == source.dump_model()["tree_info"]


def test_gains_go_along(tmp_path):
    source = oracles.train_xgboost(*numbers())

    booster = saved(treeio.from_model(source), tmp_path / "model.txt")

    assert_allclose(
        booster.feature_importance("gain"), [*source.get_score(importance_type="total_gain").values()], 1e-5
    )
    assert booster.dump_model()["objective"] == "regression"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("missing", [0.0, -1.0, 2.0])
def test_a_missing_value_is_built_into_the_file(missing, suffix, tmp_path):
    frame, y = labelled()
    X = np.c_[frame["x"].round(), frame["city"].cat.codes].astype(np.float32)
    options = {"feature_types": ["q", "c"], "enable_categorical": True, "max_depth": 3, "n_estimators": 5}
    X[X[:, 1] < 0, 1] = missing
    source = xgboost.XGBRegressor(missing=missing, **options).fit(X, y)

    booster = saved(treeio.from_model(source), tmp_path / f"model.{suffix}")

    assert_allclose(predict(booster, X), source.predict(X), atol=2e-6)


def test_copying_subtrees_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(rewrites, "MAX_COPIED_NODES", 50)

    with pytest.raises(treeio.ConversionError, match=r"grow .* zero as missing.*LightGBM"):
        case("lightgbm", "4.7.0-zero-missing").load().save(tmp_path / "model.json")


@pytest.mark.parametrize("suffix", [*SUFFIXES, "treeio"])
@pytest.mark.parametrize("rounds", [None, "all", "best", 2])
def test_the_file_predicts_with_the_rounds_asked_for(rounds, suffix, tmp_path):
    stopped = case("xgboost", "3.4.1-early-stop-sklearn")
    model, rows = stopped.load(), stopped.rows()

    model.save(path := tmp_path / f"model.{suffix}", rounds=rounds)

    assert_allclose(treeio.load(path).predict(rows), model.predict(rows, rounds=rounds), atol=2e-6)


def test_a_live_model_that_stopped_early_is_cut_at_its_best_round(tmp_path):
    X, y = numbers()
    source = xgboost.XGBRegressor(early_stopping_rounds=2, learning_rate=1)
    source.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)

    assert_array_equal(predict(saved(treeio.from_model(source), tmp_path / "model.json"), X), source.predict(X))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "estimator", [RandomForestClassifier(4, max_depth=5, random_state=0), HistGradientBoostingClassifier(max_iter=4)]
)
def test_a_scikit_learn_classifier_converts(estimator, suffix, tmp_path):
    X, y = numbers()
    estimator.fit(X, np.array(["low", "mid", "high"])[np.digitize(y, [0, 1])])
    model = treeio.from_model(estimator)

    booster = saved(model, path := tmp_path / f"model.{suffix}")

    assert_allclose(predict(booster, X), estimator.predict_proba(X), atol=1e-6)
    assert treeio.load(path).classes == model.classes or "'high', 'low', 'mid'" in str(treeio.verify(model, path))


def test_an_old_xgboost_can_read_the_base_score(tmp_path):
    X, y = numbers()
    estimator = HistGradientBoostingClassifier(max_iter=2).fit(X, np.digitize(y, [0, 1]))
    recent = [case("xgboost", name).load() for name in ("3.4.1-regression-names", "3.5.0-softprob")]
    for model in (treeio.from_model(estimator), stump(Conventions()), *recent):
        model.save(path := tmp_path / "model.json", portable=model is recent[-1])

        score = json.loads(path.read_text())["learner"]["learner_model_param"]["base_score"]

        assert np.isfinite(float(score))
        assert sum(map(str.isdigit, score.partition("E")[0])) <= 9


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_a_base_margin_still_replaces_the_base_scores_after_a_round_trip(suffix, tmp_path):
    X, y = numbers()
    original = oracles.train_xgboost(X, np.digitize(y, [0, 1]), objective="multi:softprob", num_class=3)
    rows = xgboost.DMatrix(X, base_margin=np.random.default_rng(0).normal(size=(len(X), 3)))

    treeio.from_model(original).save(path := tmp_path / f"model.{suffix}")

    assert_array_equal(xgboost.Booster(model_file=path).predict(rows), original.predict(rows))


CONVENTIONS = st.builds(
    Conventions,
    input_precision=st.sampled_from(["float32", "float64"]),
    equal_goes_left=st.booleans(),
    listed_go_left=st.booleans(),
)


@given(
    conventions=CONVENTIONS,
    threshold=st.floats(allow_nan=False) | st.sampled_from([0.0, np.inf, -np.inf, 3.4028234663852886e38]),
    kind=st.sampled_from(SplitKind),
    default_left=st.booleans(),
    listed=st.sets(st.integers(0, 70), max_size=3),
)
def test_any_split_goes_the_same_way_in_both_libraries(
    tmp_path_factory, conventions, threshold, kind, default_left, listed
):
    model = stump(conventions, threshold, kind, default_left, listed if kind is SplitKind.CATEGORICAL else ())
    rows = np.concatenate([oracles.common_rows(model), np.float32([[np.inf], [-np.inf], [1], [70]])])
    for suffix in ("json", "txt"):
        booster = saved(model, tmp_path_factory.getbasetemp() / f"stump.{suffix}")

        assert_array_equal(predict(booster, rows), model.predict(rows))


def test_a_category_code_beyond_xgboost_is_refused(tmp_path):
    with pytest.raises(treeio.ConversionError, match="16,777,216"):
        stump(Conventions(), kind=SplitKind.CATEGORICAL, listed=[1 << 24]).save(tmp_path / "model.json")


def test_ubjson_survives_a_round_trip():
    document = {"é": [1, -(2**40), 0.5, "text", True, None, {}], "empty": []}
    assert ubjson.decode(ubjson.encode(document)) == document
    for dtype in ("i1", "u1", "i2", "i4", "i8", "f4", "f8"):
        assert_array_equal(ubjson.decode(ubjson.encode(np.arange(5, dtype=dtype))), np.arange(5))


@given(seed=st.integers(0, 1000), conventions=CONVENTIONS, width=st.sampled_from([1, 3]))
def test_random_trees_give_the_same_margins_in_both_libraries(tmp_path_factory, seed, conventions, width):
    model = treeio.Model(random_ensemble(seed, [6, 1, 9, 3], conventions, n_outputs=3, leaf_width=width))
    rows = oracles.common_rows(model)
    rows[:, 4:] = np.floor(rows[:, 4:])
    for suffix in ("ubj", "txt"):
        booster = saved(model, tmp_path_factory.getbasetemp() / f"random.{suffix}")

        assert_allclose(predict(booster, rows, margin=True), model.predict(rows, margin=True), atol=2e-6)


def test_the_category_sets_lie_within_the_15_lines_that_lightgbm_2_reads(tmp_path):
    case("lightgbm", "4.7.0-multiclass-cat").load().save(path := tmp_path / "model.txt")

    blocks = [block.splitlines()[1:] for block in path.read_text().split("Tree=") if "cat_threshold" in block]

    assert blocks
    assert all("cat_threshold=" in "".join(lines[:15]) for lines in blocks)


def test_xgboosts_own_classifier_loads_a_file_with_class_labels(tmp_path):
    X, y = numbers()
    source = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X, np.where(y > 0, "yes", "no"))
    treeio.from_model(source).save(path := tmp_path / "model.json")

    (classifier := xgboost.XGBClassifier()).load_model(path)

    assert_allclose(classifier.predict_proba(X), source.predict_proba(X), atol=1e-6)
    assert treeio.load(path).classes == ("no", "yes")

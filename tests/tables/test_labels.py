import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from tests.corpus import case
from tests.tables.models import table, train_lightgbm, trained
from treeio import InputError
from treeio.tables.codebook import Codebook
from treeio.tables.encoder import Encoder
from treeio.tables.pairing import narrow
from treeio.tables.reading import read_batches
from treeio.tables.unseen import UnseenLabelWarning

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
BIG = 2**53


@pytest.mark.parametrize(
    ("labels", "value", "code"),
    [
        (["x", "NA"], "NA", 1),
        (["x", "NA"], " na", 1),
        (["x", "y"], "NA", math.nan),
        (["x", "nan"], math.nan, math.nan),
        (["x", "y"], pd.NA, math.nan),
        (["7", "007"], "007", 1),
        (["x", "007"], 7, 1),
        (["x", "007"], "7", None),
        (["07", "007"], 7, None),
        (["ab", "AB"], "AB", 1),
        (["ab", "AB"], "Ab", None),
        (["a", " b"], "B", 1),
        ([30, 10], "10", 1),
        ([30, 10], " 10.0", 1),
        ([30, 10], 1, None),
        ([BIG, BIG + 1], str(BIG + 1), 1),
        ([False, True], "TRUE", 1),
        (["False", "True"], True, 1),
        ([0.5, 1.5], "1.5", 1),
    ],
)
def test_a_value_s_code(labels, value, code):
    if code is None:
        with pytest.raises(KeyError):
            Codebook(labels)[value]
    else:
        assert_array_equal(Codebook(labels)[value], code)


def test_integers_are_labels_in_a_frame_and_codes_in_an_array():
    encoder = Encoder(trained("xgboost")[1].ensemble)
    assert encoder.matrix(table(2).assign(plan=[1, 2]))[:, 3].tolist() == [3, 2]
    assert encoder.matrix(np.array([[0, 0, 0, 1, 0, 0]]))[0, 3] == 1


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_unseen_labels_score_as_missing_with_one_warning(library):
    own, model = trained(library)
    frame = table(50).dropna().reset_index(drop=True)
    odd = frame.astype({"city": object, "plan": int})
    odd.loc[:2, "city"], odd.loc[4, "plan"] = ["Paris", "Rome", "Paris"], 99
    frame.loc[:2, "city"], frame.loc[4, "plan"] = None, None
    with pytest.warns(UnseenLabelWarning) as caught:
        assert_array_equal(model.predict(odd), own(frame))
    [warning] = caught
    assert "'city' has 'Paris', 'Rome' in 3 rows; column 'plan' has 99 in 1 row" in str(warning.message)
    assert warning.filename == __file__
    with pytest.raises(InputError, match="'Paris'"):
        model.predict(odd, unseen="error")
    with pytest.raises(InputError, match="`unseen` must be"):
        model.predict(np.zeros((1, 6)), unseen="ignore")


def test_the_missing_value_is_not_an_unseen_label():
    _, model = trained("xgboost")
    scores = model.predict(table().assign(plan=-999), missing=-999, unseen="error")
    assert_array_equal(scores, model.predict(table().assign(plan=None)))


def test_the_missing_value_meets_codes_as_in_xgboost():
    own, model = trained("xgboost")
    assert_array_equal(model.predict(table(), missing=0), own(table(), missing=0))


def test_a_frame_s_own_codes_are_refused():
    frame = table()
    with pytest.raises(InputError, match=r"'city' holds numbers.*labels are text"):
        train_lightgbm(frame.assign(city=frame["city"].cat.rename_categories({"007": "x"})))[1].predict(
            frame.assign(city=frame["city"].cat.codes)
        )


@pytest.mark.parametrize(
    ("name", "state"), [("3.0.5-cat-strings-no-recoder", "no"), ("3.1.3-cat-non-ascii", "damaged")]
)
def test_labels_that_the_file_lacks_can_be_supplied(name, state):
    golden = case("xgboost", name)
    model, frame = golden.load(), pl.read_csv(golden.folder / "input.csv", infer_schema_length=None)
    with pytest.raises(InputError, match=f"has {state} labels"):
        model.predict(frame)
    labels = {}
    for feature in (3, 4):
        pairs = zip(golden.rows()[:, feature], frame.to_series(feature), strict=True)
        seen = {int(code): label for code, label in pairs if label is not None}
        labels[feature] = [seen.get(code, f"absent {code}") for code in range(40)]
    assert_allclose(model.with_labels(labels).predict(frame), golden.array("output"), rtol=1e-6)


def test_without_stored_labels_a_category_s_numbers_are_not_taken_for_codes():
    golden = case("xgboost", "3.0.5-cat-strings-no-recoder")
    model = golden.load()
    frame = pd.DataFrame(golden.rows(), columns=model.feature_names)
    assert_array_equal(model.predict(frame), model.predict(golden.rows()))
    with pytest.raises(InputError, match="has no labels"):
        model.predict(frame.assign(x3=pd.Categorical([1, 2] * 30)))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"town": ["a"]}, "no feature 'town'"),
        ({9: ["a"]}, "no feature 9"),
        ({"city": "abcdef"}, "must be a list"),
        ({"city": [*"abcdea"]}, "repeat"),
        ({"city": [*"abcde", None]}, "none missing"),
        ({"city": ["a"]}, "splits on its code"),
        (["a"], "must map"),
    ],
)
def test_supplied_labels_are_checked(labels, message):
    with pytest.raises(InputError, match=message):
        trained("xgboost")[1].with_labels(labels)


def column(kind, rng, tag):
    codes = rng.integers(0, 3, 300)
    labels = {"numbered": [30, 10, 20]}.get(kind, [f"{tag}{word}" for word in ("low", "mid", "high")])
    if kind in ("count", "declared"):
        return codes
    if kind == "float":
        return rng.normal(size=300)
    return pd.Categorical.from_codes(codes * (kind != "constant"), labels, ordered=kind == "ordered")


def lightgbm_with(*kinds):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"{kind}{i}": column(kind, rng, i) for i, kind in enumerate(kinds)})
    declared = [name for name in frame if name.startswith(("declared", "text", "numbered"))]
    return frame, *train_lightgbm(frame, categorical_feature=declared)


@pytest.mark.parametrize(
    ("kinds", "paired"),
    [
        (("float", "text", "numbered"), {1, 2}),
        (("ordered", "float", "text"), {0, 2}),
        (("text", "constant", "text"), {0, 1, 2}),
        (("declared", "ordered"), set()),
        (("count", "text"), set()),
    ],
)
def test_the_file_pairs_the_lists_that_it_decides(kinds, paired):
    frame, _, model = lightgbm_with(*kinds)
    expected = {feature: tuple(frame.iloc[:, feature].cat.categories) for feature in paired}
    assert model.ensemble.features.labels == expected


def test_small_counts_beside_a_category_leave_no_doubt():
    frame = table().assign(age=lambda frame: frame["age"] % 2)
    assert 1 in train_lightgbm(frame)[1].ensemble.features.labels


def test_a_flag_rivals_integer_labels_unless_it_holds_booleans():
    own, model = trained("lightgbm")
    frame = table().astype({"plan": "Int64"})
    assert_array_equal(model.predict(frame), own(table()))
    with pytest.raises(InputError, match=r"ambiguous.*'plan', 'member'"):
        model.predict(frame.astype({"member": int}))


def test_integer_labels_are_not_given_to_the_wider_of_two_columns():
    rng = np.random.default_rng(0)
    grade = pd.Categorical(rng.choice([1, 2], 300), [1, 2, 3, 4], ordered=True)
    frame = pd.DataFrame({"grade": grade, "shop": rng.integers(0, 4, 300)})
    booster, model = train_lightgbm(frame, categorical_feature=["shop"])
    assert_array_equal(model.predict(frame), booster.predict(frame))
    with pytest.raises(InputError, match=r"ambiguous.*'grade', 'shop'"):
        model.predict(frame.astype(int))
    assert_array_equal(model.with_labels({"grade": [1, 2, 3, 4]}).predict(frame.astype(int)), booster.predict(frame))


@given(st.lists(st.sampled_from(["text", "ordered", "count", "declared", "constant", "float"]), min_size=2, max_size=5))
def test_text_columns_pair_the_rest(kinds):
    frame, booster, model = lightgbm_with(*kinds, "float")
    text = frame.astype(dict.fromkeys(frame.select_dtypes("category"), str))
    assert_array_equal(model.predict(text[text.columns[::-1]]), booster.predict(frame))
    assert_array_equal(model.predict(text.to_dict("records")[0]), booster.predict(frame[:1]))


def test_integer_labels_that_fit_two_columns_are_ambiguous_until_told():
    frame, booster, model = lightgbm_with("declared", "numbered")
    numbers = frame.astype(int)
    assert_array_equal(model.predict(frame), booster.predict(frame))
    for rows in (numbers, numbers.to_dict("records")[0]):
        with pytest.raises(InputError, match=r"ambiguous.*'declared0', 'numbered1'"):
            model.predict(rows)
    assert_array_equal(model.with_labels({"numbered1": [30, 10, 20]}).predict(numbers), booster.predict(frame))


def test_a_file_s_columns_pair_the_rest_and_a_bad_cell_is_still_named(tmp_path):
    frame, booster, model = lightgbm_with("count", "text", "float", "numbered")
    written = frame.astype({"count0": float, "numbered3": float}).to_csv(index=False, sep=";", decimal=",")
    (path := tmp_path / "rows.csv").write_text(written)
    [batch] = read_batches(path, model.ensemble)
    assert_array_equal(model.predict(batch.rows), booster.predict(frame))
    path.write_text(written + "two;1low;0,5;10\n")
    with pytest.raises(InputError, match="Line 302, column 'count0': 'two' is not a number"):
        list(read_batches(path, model.ensemble))


def test_an_empty_column_takes_no_part_in_pairing():
    frame, booster, model = lightgbm_with("count", "text", "ordered")
    frame.loc[:, "text1"] = None
    assert_array_equal(model.predict(frame.assign(text1=np.nan)), booster.predict(frame))


@given(st.lists(st.sets(st.integers(0, 5)), max_size=4), st.sets(st.integers(0, 5), max_size=2))
def test_narrowing_keeps_exactly_the_candidates_of_whole_pairings(candidates, required):
    pairings = [p for p in itertools.product(*candidates) if list(p) == sorted(set(p)) and required <= set(p)]
    narrowed = narrow([np.array(sorted(features), np.int64) for features in candidates], required)
    expected = [sorted(set(features)) for features in zip(*pairings, strict=True)] if pairings else None
    assert (narrowed and [features.tolist() for features in narrowed]) == expected


@pytest.mark.parametrize("labels", [["red", "NA", "blue"], [100_000, 7, 0]])
def test_labels_known_only_by_hash(labels, tmp_path):
    catboost = pytest.importorskip("catboost")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200), "kind": rng.choice(labels, 200)})
    settings = {"one_hot_max_size": 9, "verbose": False, "allow_writing_files": False, "thread_count": 1}
    own = catboost.CatBoostRegressor(10, depth=3, cat_features=["kind"], **settings)
    own.fit(frame, frame["x"] + 3 * frame["kind"].map(labels.index))
    model = treeio.from_model(own)
    frame.loc[0, "kind"] = labels[0] * 2
    for rows in (frame, frame.to_numpy(), frame.to_dict("records")):
        assert_allclose(model.predict(rows), own.predict(frame), atol=1e-9)
    assert_allclose(model.predict(frame.to_dict("records")[1]), own.predict(frame[1:2]), atol=1e-9)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    [batch] = read_batches(tmp_path / "rows.csv", model.ensemble)
    assert_allclose(model.predict(batch.rows), own.predict(frame), atol=1e-9)

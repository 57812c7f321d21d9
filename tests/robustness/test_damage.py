"""Kinds of damage that the fuzzer or a review found."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

import treeio
from tests.corpus import case
from tests.robustness import hostile
from treeio.formats import ubjson


def with_attribute(state):
    document = json.loads(hostile.xgboost())
    document["learner"]["attributes"] = {"scikit_learn": json.dumps(state)}
    return hostile.as_json(document)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: with_attribute({"missing": 10**400}), "scikit_learn.missing"),
        (lambda: with_attribute({"classes_": ["\ud800", "b"]}), "scikit_learn"),
        (lambda: hostile.catboost().replace(b": 0}", b': 0, "feature_id": "\\ud800"}', 1), "surrogates"),
        (lambda: hostile.catboost().replace(b": 0}", b': 0, "feature_id": "\xed\xa0\x80"}', 1), "cannot be read"),
        (lambda: hostile.archive(lambda data: data["source"].update(library="\udfff")), "surrogates"),
        (lambda: hostile.archive(lambda data: data["objective"].update(scale=0.0)), "not a positive number"),
        (lambda: hostile.archive(lambda data: data["objective"].update(scale=math.nan)), "not a positive number"),
        (lambda: hostile.archive(lambda data: data["objective"].update(settings={"quantiles": 1})), "quantiles"),
    ],
)
def test_a_value_that_would_fail_later_is_refused_at_once(make, message):
    with pytest.raises(treeio.ModelFormatError, match=message):
        treeio.load(make())


def test_a_character_escaped_as_two_halves_is_read():
    data = hostile.catboost().replace(b": 0}", b': 0, "x": NaN, "feature_id": "\\ud83c\\udf32"}', 1)

    assert treeio.load(data).feature_names == ("🌲",)


def test_a_lightgbm_file_cut_in_its_parameters_does_not_load_without_its_labels():
    data = case("lightgbm", "3.3.5-pandas-cat").path.read_bytes()

    with pytest.raises(treeio.ModelFormatError, match="cut short in its parameters"):
        treeio.load(data[: data.index(b"[num_leaves")])


def test_a_typed_array_in_a_field_that_is_kept_can_be_saved(tmp_path):
    document = ubjson.decode(case("xgboost", "2.1.4-binary-ubj").path.read_bytes())
    document["learner"]["objective"]["reg_loss_param"]["scale_pos_weight"] = np.ones(1, np.float32)
    model = treeio.load(ubjson.encode(document))

    model.save(path := tmp_path / "model.treeio")

    assert treeio.load(path).ensemble.source == model.ensemble.source


def test_typed_arrays_in_place_of_numbers_are_refused():
    document = ubjson.decode(case("xgboost", "2.1.4-binary-ubj").path.read_bytes())
    model = document["learner"]["gradient_booster"]["model"]
    model["tree_info"] = [np.zeros(1, np.int32)] * len(model["trees"])

    with pytest.raises(treeio.ModelFormatError, match="tree_info is not a list of whole numbers"):
        treeio.load(ubjson.encode(document))


def test_a_leaf_holds_a_value_for_one_output_or_for_all():
    ensemble = case("xgboost", "3.2.0-vector-leaf-softprob").load().ensemble

    with pytest.raises(treeio.ModelFormatError, match="2 values, but it has 3 outputs"):
        replace(ensemble, trees=replace(ensemble.trees, value=ensemble.trees.value[:, :2]))

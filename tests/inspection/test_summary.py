import json
import re
from itertools import product

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import treeio
from tests.corpus import CASES, case, public_models
from tests.inspection.models import EXAMPLES, build, chain, changed, split
from treeio.inspection.paths import unreachable_branches
from treeio.layout import Conventions, Features, SplitKind, fold
from treeio.layout.routing import reached_leaves

STORED_BASE_SCORE = float(
    json.loads(case("xgboost", "1.0.2-binary").path.read_bytes())["learner"]["learner_model_param"]["base_score"]
)


def findings(model):
    return {finding.kind: finding for finding in model.summary().findings}


def check_summary(model):
    summary = model.summary()
    content = json.loads(summary.to_json(), parse_constant=pytest.fail)

    assert content == summary.to_dict()
    assert (content["trees"], len(content["features"])) == (len(model.ensemble.trees), model.ensemble.features.count)
    assert str(summary).split("\n\n")[-1].startswith("Findings")
    assert model.ensemble.objective.name in str(summary)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_golden_model_has_a_summary(case):
    check_summary(case.load())


@pytest.mark.parametrize("path", public_models("xgboost") + public_models("lightgbm"))
def test_every_published_model_has_a_summary(path):
    check_summary(treeio.load(path))


def test_the_summary_agrees_with_lightgbm():
    booster = lightgbm.Booster(model_file=EXAMPLES / "late.txt")
    nodes = booster.trees_to_dataframe()
    depths = nodes.groupby("tree_index")["node_depth"].max() - 1
    thresholds = nodes["threshold"][nodes["split_feature"] == "dep_delay"]

    content = treeio.load(EXAMPLES / "late.txt").summary().to_dict()

    features = {feature["name"]: feature for feature in content["features"]}
    assert content["depth"] == {"min": depths.min(), "median": depths.median(), "max": depths.max()}
    assert content["parameters"]["learning_rate"] == str(booster.params["learning_rate"])
    assert features["dep_delay"]["threshold_range"] == [thresholds.min(), thresholds.max()]
    assert (features["origin"]["type"], features["origin"]["labels"]) == ("categorical", ["EWR", "JFK", "LGA"])


@pytest.mark.parametrize(
    ("library", "name", "words"),
    [
        ("xgboost", "3.4.1-logitraw", "the log-odds of class 1"),
        ("xgboost", "2.0.3-softmax", "the number of the likeliest class"),
        ("xgboost", "2.0.3-quantile", "the target's quantiles at 0."),
        ("xgboost", "1.0.2-binary", f"output {STORED_BASE_SCORE:g}"),
        ("xgboost", "2.1.4-cox", "a hazard ratio"),
        ("xgboost", "3.4.1-gblinear", "the model is linear"),
        ("xgboost", "2.0.3-vector-leaf", "cover, so explanations need background rows"),
        ("xgboost", "3.0.5-cat-strings-no-recoder", "which are shown as codes"),
        ("lightgbm", "2.3.1-ova-sigmoid", "need not sum to 1"),
        ("lightgbm", "4.7.0-rf-regression", "averaged as a forest"),
        ("lightgbm", "3.0.0-custom-objective", "its meaning is not recorded"),
    ],
)
def test_plain_words(library, name, words):
    assert words in " ".join(str(case(library, name).load().summary()).split())


def test_a_long_summary_is_cut_unless_asked_for_in_full():
    summary = build(split(49_999, 0.0, 1, 2)).summary()
    labelled = treeio.load(EXAMPLES / "late.txt").summary()

    assert "49,970 more features" in str(summary)
    assert len(str(summary)) < 4000
    for word in "XNA", "num_threads=":
        assert word in str(labelled.in_full())
        assert word not in str(labelled)


def test_a_sound_model_has_no_findings():
    assert findings(treeio.load(EXAMPLES / "delay.json")) == {}


def test_trees_past_the_best_iteration_and_whether_they_count():
    model = case("xgboost", "3.4.1-early-stop-sklearn").load()
    late = model.ensemble.n_rounds - model.ensemble.best_rounds

    assert f"holds {late} trees past" in findings(model)["trees_past_best"].message
    assert "Scores leave them out" in findings(model)["trees_past_best"].message
    assert "Scores include them" in findings(changed(model, stops_at_best=False))["trees_past_best"].message
    assert model.summary().to_dict()["rounds_used"] == model.ensemble.best_rounds
    assert model.dump().count("not used") == late


def test_findings_about_features_name_the_right_ones():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "whole": rng.normal(size=2000),
            "gappy": np.where(rng.random(2000) < 0.2, np.nan, rng.normal(size=2000)),
            "constant": 1.0,
            "customer": pd.Categorical(np.arange(2000) // 5),
            "region": pd.Categorical(rng.integers(0, 40, 2000)),
        }
    )
    y = frame["whole"] + frame["gappy"].fillna(0) + frame["customer"].cat.codes % 7 + frame["region"].cat.codes % 3
    settings = {"verbose": -1, "min_data_per_group": 1, "cat_smooth": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(frame, y), 10)

    found = findings(treeio.load(booster.model_to_string().encode()))

    assert {kind: finding.features for kind, finding in found.items() if kind != "unreachable_branches"} == {
        "unused_features": ("constant",),
        "id_like": ("customer",),
        "missing_as_zero": ("whole",),
    }


@pytest.mark.parametrize(("name", "expected"), [("user_id", True), ("storeId", True), ("paid", False)])
def test_a_name_can_mark_an_id(name, expected):
    model = build(split(0, {3, 90}, 1, 2), features=Features(1, (name,), frozenset([0])))

    assert ("id_like" in findings(model)) == expected


def test_damaged_labels_and_zero_read_as_missing():
    assert "damaged_labels" in findings(case("xgboost", "3.1.3-cat-non-ascii").load())
    assert "damaged_labels" not in findings(case("xgboost", "3.4.1-cat-non-ascii").load())
    assert "zero_as_missing" in findings(case("lightgbm", "4.7.0-zero-missing").load())


def test_an_unreachable_branch_is_named_but_one_for_missing_values_is_not():
    dead = build(split(0, 1.0, split(0, 2.0, 1, split(0, 3.0, 2, 3)), 4))
    for_missing = build(split(0, 1.0, split(0, 2.0, 1, 2), 4, default_left=True))

    assert re.fullmatch(r"1 branch is unreachable.*: tree 0 node 4\.", findings(dead)["unreachable_branches"].message)
    assert findings(for_missing) == {}


CODES = [0, 1, 70, 5000]
NUMERIC_KINDS = st.sampled_from([SplitKind.NUMERIC, SplitKind.NAN_AS_ZERO, SplitKind.ZERO_AS_MISSING])
TREES = st.recursive(
    st.just(0.0),
    lambda child: (
        st.builds(split, st.just(0), st.sampled_from([-1.0, 0.0, 1.0]), child, child, st.booleans(), NUMERIC_KINDS)
        | st.builds(split, st.just(1), st.sets(st.sampled_from(CODES)), child, child, st.booleans())
    ),
    max_leaves=16,
)


@given(st.lists(TREES, min_size=4, max_size=8), st.booleans(), st.booleans())
def test_unreachable_branches_are_those_that_no_row_visits(roots, equal_goes_left, listed_go_left):
    conventions = Conventions(equal_goes_left=equal_goes_left, listed_go_left=listed_go_left)
    ensemble = build(*roots, features=Features(2), conventions=conventions).ensemble
    rows = np.array(list(product([*np.arange(-1.5, 2, 0.5), np.nan], [*CODES, 9, np.nan])))
    trees = ensemble.trees
    visited = {node for leaf in np.unique(reached_leaves(trees, fold(ensemble), rows)) for node in trees.path_to(leaf)}

    expected = [node for node in range(trees.n_nodes) if node not in visited and trees.parent[node] in visited]

    assert unreachable_branches(ensemble).tolist() == expected


def test_a_long_chain():
    assert chain(2000).summary().to_dict()["depth"]["max"] == 2000

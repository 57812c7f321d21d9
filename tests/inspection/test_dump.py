"""A dump is right if a reader who follows its words reaches the leaf that the model does."""

import json
import re
from operator import ge, gt, le, lt

import lightgbm
import numpy as np
import polars as pl
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import treeio
from tests.corpus import CASES, case
from tests.inspection.models import EXAMPLES, build, chain, changed, split
from treeio.inspection import dump as dumping
from treeio.inspection.text import exact
from treeio.layout import Features, SplitKind, fold
from treeio.layout.routing import reached_leaves

OPERATORS = {"<": lt, "<=": le, ">": gt, ">=": ge}


class Reader:
    """Evaluates the conditions of a dump on rows, knowing only what its preamble says."""

    def __init__(self, case):
        model = case.load()
        self.model = changed(model, features=Features(model.ensemble.features.count))
        self.conventions = conventions = model.ensemble.conventions
        with np.errstate(over="ignore"):
            self.rows = case.rows().astype(conventions.input_precision)
        self.rows[np.abs(self.rows) <= conventions.zero_band] = 0
        trees = model.ensemble.trees
        self.leaves = trees.number[reached_leaves(trees, fold(model.ensemble), case.rows())]

    def trees(self, format):
        return [block.splitlines() for block in self.model.dump(format).split("\n\n")[1:]]

    def holds(self, condition):
        x = self.rows[:, int(re.search(r"\bf(\d+)", condition)[1])]
        words = condition.split()
        with np.errstate(over="ignore"):
            number = self.rows.dtype.type
            if "in" in words:
                lowest = x > -1 if self.conventions.negative_fraction_is_category_zero else x >= 0
                listed = lowest & np.isin(np.trunc(x), json.loads(f"[{re.search('{(.*)}', condition)[1]}]"))
                passes = (listed != ("not" in words)) & ~np.isnan(x)
            elif words[1] == "is":
                passes = np.zeros(len(x), bool)
            elif words[0].startswith("f"):
                passes = OPERATORS[words[1]](x, number(words[2]))
            else:
                passes = OPERATORS[words[1]](number(words[0]), x) & OPERATORS[words[3]](x, number(words[4]))
        if "zero" in words:
            passes = np.where(x == 0, "except" not in words, passes)
        return passes | (np.isnan(x) & ("missing" in words))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_text_leads_every_row_to_its_leaf(case):
    reader = Reader(case)

    for lines, expected in zip(reader.trees("text"), reader.leaves.T, strict=True):
        reaching = {-1: np.ones(len(expected), bool)}
        for line in lines:
            depth, condition = line.count("|"), line.lstrip("| ").split("  [")[0].split(" -> ")[0]
            reaching[depth] = reaching[depth - 1] & (reader.holds(condition) if depth else True)
            if leaf := re.search(r"\[leaf (\d+)", line):
                assert_array_equal(reaching[depth], expected == int(leaf[1]), line)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_rule_holds_for_just_the_rows_of_its_leaf_and_names_a_feature_once(case):
    reader = Reader(case)

    for (_, *rules), expected in zip(reader.trees("rules"), reader.leaves.T, strict=True):
        for rule in rules:
            conditions, leaf = re.fullmatch(r"if (.*) then .*\[leaf (\d+).*", rule).groups()
            holds = [reader.holds(part.strip("()")) for part in conditions.split(" and ") if part != "true"]
            assert_array_equal(np.all(holds, axis=0), expected == int(leaf), rule)
            assert len(set(re.findall(r"\bf\d+", conditions))) == len(holds)


def test_rules_merge_bounds_sets_zero_and_missing():
    features = Features(3, ("age", "town", "size"), frozenset([1]), {1: ("A", "B", "C"), 2: ("S", "M", "L")})
    model = build(
        split(0, 60.0, split(0, 18.5, 1, 2, default_left=True), 3),
        split(1, {0, 1}, split(1, {1, 2}, 1, 2), split(1, {2}, 3, 4)),
        split(0, 5.0, 1, 2, kind=SplitKind.ZERO_AS_MISSING),
        split(2, 1.5, 1, 2),
        features=features,
    )

    rules = [line.split("  [")[0] for line in model.dump("rules").splitlines() if line.startswith("if")]

    assert rules == [
        "if age <= 18.5 then 1",
        "if 18.5 < age <= 60 then 2",
        "if (age > 60 or missing) then 3",
        "if town in {'B'} then 1",
        "if town in {'A'} then 2",
        "if town in {'C'} then 3",
        "if (town not in {'A', 'B', 'C'} or missing) then 4",
        "if age <= 5 except zero then 1",
        "if (age > 5 or zero or missing) then 2",
        "if size <= 1.5 {'S', 'M'} then 1",
        "if (size > 1.5 {'L'} or missing) then 2",
    ]


@given(st.lists(st.floats(allow_nan=False)), st.lists(st.floats(allow_nan=False, width=32)))
def test_numbers_read_back_exactly(wide, narrow):
    narrow = np.array([*narrow, np.uint32(0x15AE43FD).view(np.float32)], np.float32)  # Its shortest form misleads.

    assert [float(text) for text in exact(np.array(wide))] == wide
    assert_array_equal(np.array([float(text) for text in exact(narrow, "float32")], np.float32), narrow)


def test_a_threshold_that_float32_cannot_hold_keeps_its_digits():
    assert exact(np.array([np.float32(0.1), 3], np.float64), "float32") == ["0.1", "3"]
    assert exact(np.array([0.100000000001]), "float32") == ["0.100000000001"]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_json_is_strict_and_holds_every_threshold_and_leaf(case):
    model = case.load()
    trees = model.ensemble.trees

    content = json.loads(model.dump("json"), parse_constant=pytest.fail)

    nodes = [node for tree in content["trees"] for node in tree["nodes"]]
    assert [tree["tree"] for tree in content["trees"]] == list(range(len(trees)))
    assert_array_equal([float(node.get("threshold", "nan")) for node in nodes], trees.threshold)
    assert_array_equal(
        np.ravel([node["value"] for node in nodes if node["is_leaf"]]), trees.value[trees.is_leaf].ravel()
    )


def test_nodes_equal_the_table_of_xgboost():
    theirs = xgboost.Booster(model_file=EXAMPLES / "delay.json").trees_to_dataframe().sort_values(["Tree", "Node"])

    ours = treeio.load(EXAMPLES / "delay.json").nodes().sort("tree", "number")

    is_split = ~ours["is_leaf"].to_numpy()
    missing = ours.select(pl.format("{}-{}", "tree", pl.when(missing="left").then("left").otherwise("right")))
    assert ours["feature"].fill_null("Leaf").to_list() == theirs["Feature"].tolist()
    assert missing.to_series().filter(is_split).to_list() == theirs["Missing"][is_split].tolist()
    assert_allclose(ours["threshold"], theirs["Split"].astype(float), rtol=1e-7)
    assert_allclose(ours["gain"].fill_null(ours["value"]), theirs["Gain"], rtol=1e-6)
    assert_allclose(ours["cover"], theirs["Cover"], rtol=1e-6)
    listed = [sorted(map(int, codes)) for codes in theirs["Category"].dropna()]
    assert ours["categories"].drop_nulls().to_list() == listed


def test_nodes_show_labels_and_where_lightgbm_really_sends_missing_values():
    booster = lightgbm.Booster(model_file=EXAMPLES / "late.txt")
    theirs = booster.trees_to_dataframe()

    ours = treeio.load(EXAMPLES / "late.txt").nodes()

    numeric = ours.filter(operator="<=")
    assert set(theirs["missing_direction"][theirs["decision_type"] == "<="]) == {"left"}
    assert_array_equal(numeric["missing"] == "left", numeric["threshold"] >= 0)
    assert "right" in numeric["missing"]
    for codes, labels in ours.filter(feature="carrier").select("categories", "labels").rows():
        assert labels == [booster.pandas_categorical[0][code] for code in codes]


def test_nodes_give_the_terms_of_linear_leaves():
    linear = case("lightgbm", "4.7.0-linear")
    first = lightgbm.Booster(model_file=linear.path).dump_model()["tree_info"][1]["tree_structure"]
    while "left_child" in first:
        first = first["left_child"]

    leaf = linear.load().nodes(1).filter(is_leaf=True, number=first["leaf_index"]).row(0, named=True)

    assert (leaf["constant"], leaf["coefficients"]) == (first["leaf_const"], first["leaf_coeff"])
    assert len(leaf["terms"]) == len(first["leaf_features"]) > 0


def test_trees_and_depth_choose_what_is_shown():
    model = treeio.load(EXAMPLES / "delay.json")

    text, dot = (model.dump(format, trees=[7, -1, 7], depth=1) for format in ("text", "dot"))

    assert re.findall(r"^tree (\d+) \(round (\d+)", text, re.MULTILINE) == [("7", "8"), ("59", "60")]
    assert text.count("-> ...") == 4
    assert re.findall(r"(\w+) -> (\w+)", dot) == [(f"t{t}n0", f"t{t}n{n}") for t in (7, 59) for n in (1, 2)]
    assert model.nodes([7, -1], 1)["tree"].to_list() == [7, 7, 7, 59, 59, 59]


@pytest.mark.parametrize("format", ["text", "rules", "json", "dot"])
def test_batches_do_not_show(format, monkeypatch):
    model = treeio.load(EXAMPLES / "late.txt")
    whole = model.dump(format, range(9))

    monkeypatch.setattr(dumping, "BATCH_NODES", 100)

    assert model.dump(format, range(9)) == whole


@pytest.mark.parametrize("format", ["text", "rules", "json", "dot"])
def test_a_long_chain_dumps_at_a_size_in_line_with_its_length(format):
    assert 2000 < len(chain(2000).dump(format)) < 4001 * 250


def test_a_linear_model_dumps_its_coefficients():
    model = case("xgboost", "3.4.1-gblinear").load()

    numbers = re.findall(r"^#   \w+: (.*)$", model.dump(), re.MULTILINE)

    assert_array_equal(np.array(numbers, np.float32), model.ensemble.coefficients.ravel())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "yaml"}, "Choose from text, rules"),
        ({"trees": 60}, "no tree 60. The model has 60 trees"),
        ({"trees": range(10**12)}, "no tree 60"),
        ({"trees": "3"}, "whole number"),
        ({"depth": -1}, "`depth` must be a whole number from 0"),
    ],
)
def test_bad_choices_are_refused(options, message):
    with pytest.raises(treeio.InputError, match=message):
        treeio.load(EXAMPLES / "delay.json").dump(**options)

"""`verify` accepts what is equivalent, and finds and names the smallest change."""

import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import scipy.sparse
from sklearn.ensemble import HistGradientBoostingRegressor

import treeio
from tests.conversion import oracles
from tests.conversion.oracles import edited, with_trees
from tests.corpus import CASES, case
from tests.synthetic import random_ensemble
from treeio.conversion.comparison import Comparison
from treeio.conversion.probes import probe_rows
from treeio.formats.xgboost.writer import write_json
from treeio.layout import Conventions, Ensemble, Features, Link, Objective, Ragged, Source, arrange, fold
from treeio.layout.routing import reached_leaves

LIBRARIES = {"xgboost": oracles.train_xgboost, "lightgbm": oracles.train_lightgbm}


@cache
def trained(library):
    return treeio.from_model(LIBRARIES[library](*oracles.numbers(), rounds=3))


def changed(model, **changes):
    return treeio.Model(replace(model.ensemble, **changes))


def one_step(model, node, direction):
    dtype = np.dtype(model.ensemble.conventions.input_precision).type
    return edited(model, "threshold", node, np.nextafter(dtype(model.ensemble.trees.threshold[node]), dtype(direction)))


def plain_splits(model):
    """One step changes nothing at infinity, or in the band that LightGBM reads as zero."""
    size = np.abs(model.ensemble.trees.threshold)
    return np.flatnonzero((size > 1e-30) & (size < 1e30))


def nan_can_reach(trees, node):
    feature = trees.feature[node]
    while (parent := trees.parent[node]) >= 0:
        if trees.feature[parent] == feature and trees.default_left[parent] != (node == trees.left[parent]):
            return False
        node = parent
    return True


def chain(depth, n_features):
    """Each split has a leaf on its left and the next split on its right."""
    node = np.arange(2 * depth + 1)
    left = np.where((node % 2 == 0) & (node < 2 * depth), node + 1, -1)
    columns = {"feature": node // 2 * 23 % n_features, "threshold": node * 0.5, "value": np.sqrt(node), "cover": 1.0}
    trees = arrange(np.array([0, len(node)]), left, left + 1, **columns)
    return treeio.Model(Ensemble(trees, [0, 1], [0.0], Features(n_features), Objective(""), Conventions(), Source("")))


# In the one left out, a split lists every category that can arrive, and NaN cannot.
@pytest.mark.parametrize("case", [case for case in CASES if "cat-invalid" not in str(case)], ids=str)
def test_probes_reach_every_leaf(case):
    ensemble = case.load().ensemble

    reached = reached_leaves(ensemble.trees, fold(ensemble), probe_rows(ensemble))

    assert set(reached.ravel()) == set(np.flatnonzero(ensemble.trees.is_leaf))


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_model_agrees_with_itself(library):
    result = treeio.verify(trained(library), trained(library))

    assert result
    assert (result.engine, result.largest_difference, result.notes) == ("treeio", 0, ())
    assert result.rows > 2 * trained(library).ensemble.trees.n_nodes
    assert "agree" in str(result)


@pytest.mark.parametrize("direction", [-np.inf, np.inf])
@pytest.mark.parametrize("library", LIBRARIES)
def test_any_threshold_moved_by_one_step_is_found(library, direction):
    model = trained(library)
    trees = model.ensemble.trees
    for node in plain_splits(model)[::2]:
        other = one_step(model, node, direction)

        mismatch = treeio.verify(model, other).mismatch

        assert (mismatch.tree, mismatch.node) == (trees.tree[node], trees.number[node])
        assert mismatch.feature == f"f{trees.feature[node]}"
        row = np.array([mismatch.row])
        assert mismatch.margins == (model.predict(row)[0], other.predict(row)[0])


@pytest.mark.parametrize("library", LIBRARIES)
def test_any_flipped_default_is_found_if_nan_can_reach_it(library):
    model = trained(library)
    trees = model.ensemble.trees
    for node in trees.splits:
        result = treeio.verify(model, edited(model, "default_left", node, not trees.default_left[node]))

        assert result.agree != nan_can_reach(trees, node)
        if mismatch := result.mismatch:
            assert (mismatch.tree, mismatch.node) == (trees.tree[node], trees.number[node])
            assert (
                json.loads(json.dumps(result.to_dict(), allow_nan=False))["mismatch"]["values"][mismatch.feature]
                is None
            )


@pytest.mark.parametrize(("library", "suffix"), [("xgboost", "txt"), ("lightgbm", "json")])
def test_one_step_is_found_across_formats(library, suffix, tmp_path):
    model = trained(library)
    model.save(path := tmp_path / f"model.{suffix}")
    converted = treeio.load(path)
    node = plain_splits(converted)[-1]

    for pair in ((model, path), (path.read_bytes(), model)):
        assert treeio.verify(*pair)
    assert treeio.verify(model, one_step(converted, node, np.inf)).mismatch.tree == 2
    assert treeio.verify(one_step(converted, node, -np.inf), model).mismatch.tree == 2


@pytest.mark.parametrize("library", LIBRARIES)
def test_any_changed_feature_or_leaf_is_found_without_the_sample(library, monkeypatch):
    monkeypatch.setattr("treeio.conversion.comparison.Comparison.sample_rows", lambda *_: iter(()))
    model = trained(library)
    trees = model.ensemble.trees
    for node in range(0, trees.n_nodes, 3):
        if trees.is_leaf[node]:
            other = edited(model, "value", node, trees.value[node] + 1e-3)
        else:
            other = edited(model, "feature", node, (trees.feature[node] + 1) % model.ensemble.features.count)

        assert treeio.verify(model, other).mismatch.tree == trees.tree[node]
        assert treeio.verify(other, model).mismatch.tree == trees.tree[node]


def test_dead_branches_raise_no_suspicion():
    ensemble = random_ensemble(0, [200] * 5)
    comparison = Comparison(ensemble, ensemble)

    assert not comparison.pairs.sides[0].probes.reachable.all()
    assert not list(comparison.suspect_rows())


def test_a_category_added_to_a_set_is_found():
    model = case("lightgbm", "2.2.3-binary-cat").load()
    sets = model.ensemble.trees.categories
    more = Ragged.of_sets(len(sets), np.append(sets.owner, sets.owner[0]), np.append(sets.items, 5000))

    mismatch = treeio.verify(model, with_trees(model, categories=more)).mismatch

    assert mismatch.values[mismatch.feature] == 5000


def test_a_changed_leaf_base_score_or_tree_count_is_named():
    model = trained("xgboost")
    trees = model.ensemble.trees

    leaf = treeio.verify(model, edited(model, "value", -1, trees.value[-1] + 1e-5)).mismatch
    base = treeio.verify(model, changed(model, base_margin=model.ensemble.base_margin + 1e-4)).mismatch
    longer = treeio.verify(treeio.Model(model.ensemble.up_to(2)), model).mismatch

    assert (leaf.tree, leaf.node, leaf.feature) == (2, trees.number[-1], None)
    assert "base scores" in base.reason
    assert (longer.tree, longer.reason) == (2, "The second model has a tree that the other lacks.")


def test_changed_linear_terms_are_found():
    model, plain = case("lightgbm", "4.7.0-linear").load(), case("xgboost", "3.4.1-gblinear").load()
    linear = model.ensemble.trees.linear
    steeper = replace(linear, coefficients=np.append(linear.coefficients[:-1], linear.coefficients[-1] + 1e-6))

    assert treeio.verify(model, with_trees(model, linear=steeper)).mismatch.tree == len(model.ensemble.trees) - 1
    assert not treeio.verify(plain, changed(plain, coefficients=plain.ensemble.coefficients * 1.001))


def test_the_order_of_the_trees_does_not_matter():
    model = trained("xgboost")

    assert treeio.verify(model, changed(model, trees=model.ensemble.trees.take(np.array([2, 0, 1]))))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"features": Features(5)}, "4 features"),
        ({"objective": Objective("other", link=Link.EXP)}, "link"),
        ({"features": Features(4, tuple("bacd"))}, "'a' in the first"),
        ({"features": Features(4, labels={0: ("y", "x")})}, "labels of 'a'"),
        ({"missing": 0.0}, "other way"),
    ],
)
def test_differences_outside_the_trees_are_named(changes, reason):
    model = changed(trained("xgboost"), features=Features(4, tuple("abcd"), labels={0: ("x", "y")}))

    assert reason in treeio.verify(model, changed(model, **changes)).mismatch.reason


def test_data_shows_what_the_formats_change_by_nature(tmp_path):
    model, (X, _) = trained("lightgbm"), oracles.numbers()
    model.save(path := tmp_path / "model.json")

    result = treeio.verify(model, path, X)

    assert result
    assert result.rows == treeio.verify(model, path).rows + len(X)
    assert "rounds inputs to float32" in str(result)
    assert "sparse" in str(result)
    assert treeio.verify(model, path, probe_rows(model.ensemble, np.float64)).mismatch.data_row is not None
    assert not treeio.verify(model, path, scipy.sparse.csr_matrix(np.eye(4)))


def test_rows_that_float32_moves_across_a_threshold_are_announced_and_caught(run_treeio, tmp_path):
    X = np.random.default_rng(0).normal(size=(1000, 2))
    model = treeio.from_model(HistGradientBoostingRegressor(max_iter=20).fit(X.repeat(2, 0), X.sum(1).repeat(2)))
    model.save(tmp_path / "model.treeio")
    np.savetxt(tmp_path / "rows.csv", X, delimiter=",", header="f0,f1", comments="")

    checked = run_treeio("convert", "model.treeio", "model.json", "--data", "rows.csv")
    assert checked.returncode == 2
    assert "of the data" in checked.stderr
    assert not (tmp_path / "model.json").exists()

    said = run_treeio("convert", "model.treeio", "model.json").stderr
    assert "agree on float32 rows, but can differ on float64 rows" in said
    feature, value = re.search(r"'f(\d)' = (\S+) is one such", said).groups()
    X[:, int(feature)] = float(value)
    assert not treeio.verify(model, tmp_path / "model.json", X)
    assert treeio.verify(model, tmp_path / "model.json", X.astype(np.float32))


@pytest.mark.parametrize(
    ("note", "applies", "does_not"),
    [
        ("array of integers", {"threshold": 2.0**25}, {"threshold": 1000.0}),
        ("of zero as zero", {"threshold": 0.0}, {"threshold": 1.0}),
        ("sparse", {"threshold": 1.0, "default_left": False}, {"threshold": 1.0, "default_left": True}),
    ],
)
def test_a_note_appears_only_where_it_applies(note, applies, does_not, tmp_path):
    conventions = Conventions(absent_is_missing=True)
    for fields in (applies, does_not):
        model = with_trees(chain(1, 1), **{name: np.full(3, value) for name, value in fields.items()})
        model = changed(model, conventions=conventions)
        model.save(path := tmp_path / "model.txt")

        assert (note in str(treeio.verify(model, path))) == (fields is applies)


def test_infinity_is_spelled_as_in_the_other_results():
    model = chain(1, 1)

    result = treeio.verify(model, with_trees(model, value=np.full((3, 1), np.inf))).to_dict()

    assert result["largest_difference"] == result["mismatch"]["margins"][1] == "Infinity"


def test_a_model_without_numeric_splits_loses_nothing_to_float32(tmp_path):
    frame, y = oracles.labelled()
    model = treeio.from_model(oracles.train_lightgbm(frame[["shop"]], y))
    model.save(path := tmp_path / "model.json")

    result = treeio.verify(model, path)

    assert not result.float32_only
    assert "rounds inputs" not in str(result)
    assert "between -1 and 0" not in str(result)


@pytest.mark.parametrize("n_features", [1, 50_000])
def test_a_deep_chain_converts_and_its_last_split_is_checked(n_features, tmp_path):
    model = chain(2000, n_features)
    model.save(tmp_path / "model.txt")

    assert treeio.verify(model, one_step(model, 3998, np.inf)).mismatch.node == 3998


@pytest.mark.parametrize(
    ("library", "suffix", "engine"), [("xgboost", "txt", "lightgbm"), ("lightgbm", "ubj", "xgboost")]
)
def test_native_runs_the_file_in_its_library(library, suffix, engine, tmp_path):
    trained(library).save(path := tmp_path / f"model.{suffix}")

    result = treeio.verify(trained(library), path, oracles.numbers()[0], native=True)

    assert result
    assert result.engine.startswith(f"{engine} ")
    assert 0 < result.largest_difference < 1e-6


def test_native_finds_a_file_that_xgboost_misreads():
    document = json.loads(write_json(trained("xgboost").ensemble))
    tree = document["learner"]["gradient_booster"]["model"]["trees"][0]
    # A right child that is not the left child plus one is a sound tree, but not to XGBoost.
    left, right = tree["left_children"], tree["right_children"]
    left[0], right[0] = right[0], left[0]
    file = json.dumps(document).encode()

    assert treeio.verify(file, file)
    assert "In xgboost" in treeio.verify(file, file, native=True).mismatch.reason


def test_native_outlives_a_file_that_aborts_lightgbm(tmp_path):
    trained("lightgbm").save(path := tmp_path / "model.txt")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))

    assert treeio.verify(trained("lightgbm"), path)
    assert "lightgbm" in treeio.verify(trained("lightgbm"), path, native=True).mismatch.reason


def test_native_needs_a_library_that_reads_the_model():
    with pytest.raises(treeio.InputError, match="neither model"):
        treeio.verify(chain(2, 1), chain(2, 1), native=True)


def test_an_onnx_graph_is_run_in_onnxruntime(tmp_path):
    model = trained("lightgbm")
    model.save(single := tmp_path / "single.onnx", precision="float32", native=True)
    one_step(model, plain_splits(model)[-1], np.inf).save(moved := tmp_path / "moved.onnx")

    result = treeio.verify(model, moved)

    assert result.engine.startswith("onnxruntime")
    assert "this row's output" in result.mismatch.reason
    with pytest.raises(treeio.InputError, match="Both files are ONNX"):
        treeio.verify(single, moved)

"""Files made to exhaust a reader: each is small, or past a limit."""

import gzip
import json
import zipfile
from dataclasses import replace

import numpy as np

import treeio
from fuzz.mutation import npy, zipped
from tests.corpus import case
from treeio.formats.archive.writer import write_archive
from treeio.layout import Ragged, limits
from treeio.layout.hashing import label_hash


def as_json(document):
    return json.dumps(document).encode()


def xgboost(trees=None, name="3.4.1-stumps", **sizes):
    document = json.loads(case("xgboost", name).path.read_bytes())
    learner = document["learner"]
    learner["learner_model_param"] |= {key: str(value) for key, value in sizes.items()}
    learner["feature_names"] = learner["feature_types"] = []
    if trees:
        model = {"trees": trees, "tree_info": [0] * len(trees), "gbtree_model_param": {"num_trees": len(trees)}}
        learner["gradient_booster"]["model"] = model | {"iteration_indptr": list(range(len(trees) + 1))}
    return as_json(document)


def chain(depth, step=1.0, **fields):
    """An XGBoost tree in which each split has a leaf on its left."""
    node = np.arange(2 * depth + 1)
    left = np.where((node % 2 == 0) & (node < 2 * depth), node + 1, -1)
    columns = {
        "left_children": left,
        "right_children": left + (left > 0),
        "split_conditions": np.where(left > 0, 1 + node * step, np.sqrt(node)),
        "sum_hessian": np.where(left > 0, depth + 1 - node / 2, 1),
        **dict.fromkeys(["split_indices", "default_left", "base_weights"], 0 * node),
    }
    return {"tree_param": {}} | {key: column.tolist() for key, column in columns.items()} | fields


def category_chain(codes):
    """Each split lists one of these codes."""
    count = len(codes)
    sets = {"nodes": list(range(0, 2 * count, 2)), "segments": list(range(count)), "sizes": [1] * count}
    fields = {f"categories_{key}": value for key, value in sets.items()}
    tree = chain(count, split_type=[1, 0] * count + [0], categories=list(codes), **fields)
    return tree | {"left_children": tree["right_children"], "right_children": tree["left_children"]}


def lightgbm(tree, n_outputs=1):
    header = f"tree\nversion=v4\nnum_class={n_outputs}\nmax_feature_idx=0\nfeature_names=x\n"
    return f"{header}{tree and f'Tree=0{chr(10)}{tree}'}\nend of trees\n".encode()


def lightgbm_set(n_words):
    split = "num_leaves=2\nnum_cat=1\nsplit_feature=0\nthreshold=0\ndecision_type=1\nleft_child=-1\nright_child=-2"
    return f"{split}\nleaf_value=0 1\ncat_boundaries=0 {n_words}\ncat_threshold="


def catboost(n_splits=0, n_one_hot=0):
    split = {"split_type": "FloatFeature", "float_feature_index": 0, "border": 0}
    one_hot = [{"flat_feature_index": 1 + i, "values": [label_hash(9999)]} for i in range(n_one_hot)]
    info = {"float_features": [{"flat_feature_index": 0}], "categorical_features": one_hot}
    return as_json({"features_info": info, "oblivious_trees": [{"splits": [split] * n_splits, "leaf_values": [0]}]})


def archive(change, compression=zipfile.ZIP_STORED):
    """`change` edits the metadata in place, and may return members to replace."""
    with zipfile.ZipFile(case("treeio", "version-1.treeio").folder) as file:
        members = {name: file.read(name) for name in file.namelist()}
    metadata = json.loads(members["metadata.npy"].partition(b"\n")[2])
    changed = change(metadata) or {}
    return zipped(members | {"metadata.npy": npy(np.frombuffer(as_json(metadata), np.uint8))} | changed, compression)


def gzip_bomb(head, filler, megabytes):
    return gzip.compress(head) + gzip.compress(filler * ((1 << 20) // len(filler))) * megabytes


def largest_code():
    ensemble = treeio.load(xgboost([category_chain([1])])).ensemble
    sets = Ragged(ensemble.trees.categories.start, np.array([2**31 - 1]))
    return write_archive(replace(ensemble, trees=replace(ensemble.trees, categories=sets)))


def nested(depth):
    return b"[" * depth + b"]" * depth


_WIDE_LEAVES = {"tree_param": {"size_leaf_vector": 50_000}, "leaf_weights": [0] * 50_000}
_SHARED_ROW = _WIDE_LEAVES | {"right_children": [max(0, child) for child in chain(9000)["right_children"]]}

REFUSED = {
    "gzip of zeros": (lambda: gzip_bomb(b"", b"\0", 8000), "unzips to over"),
    "gzip within the size limit": (lambda: gzip_bomb(b'{"learner":[', b"[],", 1000), "unzips to over"),
    "deflated archive": (
        lambda: archive(lambda _: {"node_gain.npy": bytes(1 << 25)}, zipfile.ZIP_DEFLATED),
        "claim more bytes",
    ),
    "features": (lambda: xgboost(num_feature=limits.MAX_FEATURES + 1), "features, and treeio's limit"),
    "features without labels": (lambda: xgboost(name="3.1.3-cat-strings", num_feature=10**6), "cats describes 5"),
    "features in an archive": (lambda: archive(lambda data: data["features"].update(count=10**15)), "limit"),
    "a count of many digits": (lambda: lightgbm("").replace(b"idx=0", b"idx=" + b"9" * 4300), "unusable value"),
    "outputs": (lambda: xgboost(num_target=2**31), "outputs, and treeio's limit"),
    "classes": (lambda: lightgbm("", n_outputs=2**31), "outputs, and treeio's limit"),
    "depth": (lambda: xgboost([chain(limits.MAX_DEPTH + 1)]), "levels in one tree"),
    "nodes": (lambda: lightgbm("num_leaves=2000000000"), "nodes, and treeio's limit"),
    "leaves that are not there": (lambda: lightgbm("num_leaves=24000000\nleaf_value=1"), "found 1"),
    "words that are not there": (lambda: lightgbm(lightgbm_set(2**26) + "1"), "found 1"),
    "leaves that share a long vector": (
        lambda: xgboost([chain(9000, **_SHARED_ROW)], num_target=50_000),
        "more leaves than",
    ),
    "oblivious depth": (lambda: catboost(n_splits=20_000), "levels in one oblivious tree"),
    "oblivious leaves that are not there": (lambda: catboost(n_splits=24), "expected 16777216 leaf values"),
    "one-hot codes": (lambda: catboost(n_one_hot=10_000), "codes of one-hot features"),
    "UBJSON length": (lambda: b"{L" + bytes(8) + b"[$D#L" + (2**62).to_bytes(8, "big"), "ends before"),
    "UBJSON list": (lambda: b"{L" + bytes(8) + b"[#L" + (2**40).to_bytes(8, "big"), "ends before"),
    "nested JSON": (lambda: b'{"learner":%b}' % nested(1_000_000), "JSON cannot be read"),
    "nested metadata": (
        lambda: archive(lambda data: data["source"].update(details={"x": json.loads(nested(500))})),
        "nests more than",
    ),
}

ACCEPTED = {
    "most features": lambda: xgboost([chain(2)], num_feature=limits.MAX_FEATURES),
    "most outputs": lambda: xgboost([chain(1)] * 1000, num_target=limits.MAX_OUTPUTS),
    "most classes": lambda: lightgbm("", n_outputs=limits.MAX_OUTPUTS),
    "most features and outputs": lambda: xgboost(
        [chain(2)], num_feature=limits.MAX_FEATURES, num_target=limits.MAX_OUTPUTS
    ),
    "largest code": largest_code,
    "large codes in many splits": lambda: xgboost([category_chain([2**24 - 1])] * 300),
    "a code for each split": lambda: xgboost([category_chain(range(i, i + 50)) for i in range(0, 40_000, 50)]),
    "chain": lambda: xgboost([chain(2000)]),
    "chain of equal splits": lambda: xgboost([chain(2000, step=0)]),
    "chain of categories": lambda: xgboost([category_chain(range(2000))]),
}

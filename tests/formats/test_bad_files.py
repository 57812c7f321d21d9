"""Look-alikes and damaged files are refused with a message that says what they are or where they are broken."""

import gzip
import io
import json
import pickle
import re

import pytest
from numpy.testing import assert_array_equal

import treeio
from tests.corpus import FIXTURES, case, public_models

XGBOOST, LIGHTGBM = case("xgboost", "3.1.3-cat-strings"), case("lightgbm", "4.7.0-multiclass-cat")
UBJSON = case("xgboost", "3.4.1-cat-strings-ubj")


def refusal(source):
    with pytest.raises(treeio.ModelFormatError) as caught:
        treeio.load(source)
    return str(caught.value)


@pytest.mark.parametrize("model", [XGBOOST, LIGHTGBM, UBJSON], ids=str)
def test_the_content_decides_however_it_arrives(model, tmp_path):
    data = model.path.read_bytes()
    (tmp_path / "misnamed.pkl").write_bytes(gzip.compress(data))
    sources = [data, bytearray(data), io.BytesIO(data), str(model.path), tmp_path / "misnamed.pkl"]
    if model is not UBJSON:
        sources += [io.StringIO(data.decode()), b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")]

    for source in sources:
        assert_array_equal(treeio.load(source).predict(model.rows(), margin=True), model.array("margin"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (FIXTURES / "xgboost/1.7.6-legacy-binary/model.bin", "model.bin: .*legacy binary.*save_model"),
        (bytes(136) + (15).to_bytes(8, "little") + b"binary:logistic", "legacy binary"),
        (FIXTURES / "xgboost/3.4.1-dump/model.dump.json", "dump_model.*save_model"),
        (FIXTURES / "xgboost/3.4.1-dump/model.dump.txt", "dump_model.*save_model"),
        (b'{"learner": {"gradient_booster": {"name": "gbtree"}}}', "save_config.*save_model"),
        (b"CONFIG-offset:", "snapshot"),
        (pickle.dumps([1]), "pickle.*from_model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"", "empty"),
        (b"a,b\n1,2\n", "table of data"),
        (b'{"a": 1}', "not a model.*'a'"),
        (b'{"a":' + b"[" * 100_000, "JSON"),
        (b"{L" + bytes(8) + (b"[#L" + (1).to_bytes(8, "big")) * 1000, "nests"),
        (gzip.compress(b"tree\n" * 100)[:-9], "gzip"),
        (42, "from_model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_look_alikes(source, message):
    assert re.search(message, refusal(source))


@pytest.mark.parametrize("path", public_models("other"))
def test_published_look_alikes(path):
    if path.name.startswith("lightgbm_dump"):
        assert len(treeio.load(path).ensemble.trees) > 0
    else:
        assert "save_model" in refusal(path)


@pytest.mark.parametrize("model", [XGBOOST, LIGHTGBM, UBJSON], ids=str)
def test_a_file_cut_short_never_loads_as_a_smaller_model(model):
    data = model.path.read_bytes()
    for size in range(20, data.find(b"end of trees") % len(data), 97):
        assert re.search(r"cut short|ends|broken at byte", refusal(data[:size]))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("left_children", 0, "tree 1, node 0: it is reached twice"),
        ("left_children", 2, "tree 1, node 2: it is reached twice"),
        ("right_children", 99, "tree 1, node 0: a child is outside"),
        ("left_children", "one", "tree 1, field 'left_children' is not a list of whole numbers"),
        ("left_children", 1.5, "tree 1, field 'left_children' is not a list of whole numbers"),
        ("split_indices", 5, "tree 1, node 0: it splits on a feature beyond"),
        ("split_indices", -2, "tree 1, node 0: the feature number"),
        ("split_indices", 2**32, "tree 1, node 0: the feature number"),
        ("categories_sizes", 10**12, "tree 1: a category set points outside"),
        ("categories", -4, "tree 1: -4 is not a category code"),
    ],
)
def test_a_damaged_xgboost_tree_is_named(field, value, message):
    document = json.loads(XGBOOST.path.read_bytes())
    document["learner"]["gradient_booster"]["model"]["trees"][1][field][0] = value

    assert message in refusal(json.dumps(document).encode())


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"left_child=\S+", "left_child=0", "tree 0, node 0: it is reached twice"),
        (r"left_child=\S+", "left_child=6", "tree 0, node 0: a child is outside"),
        (r"right_child=\S+", "right_child=-99", "tree 0, node 0: a child is outside"),
        (r"leaf_value=\S+ ", "leaf_value=", "tree 0, field 'leaf_value': expected 7 values, found 6"),
        (r"leaf_value=\S+", "leaf_value=oops", "tree 0, field 'leaf_value': could not convert"),
        (r"num_leaves=7", "num_leaves=40000000", "limit"),
        (r"num_leaves=7", "num_leaves=0", "tree 0, field 'num_leaves'"),
        (r"split_feature=\d", "split_feature=5", "tree 0, node 0: it splits on a feature beyond"),
        (r"decision_type=\d+", "decision_type=77", "tree 0, field 'decision_type'"),
        (r"max_feature_idx=4", "max_feature_idx=5", "5 names and 5 ranges for 6 features"),
        (r"objective=\w+", "objective=novel", "does not know the objective 'novel'"),
        (r"(?s)Tree=1\n.*?(?=Tree=2)", "", "cut short or edited"),
    ],
)
def test_a_damaged_lightgbm_file_is_named(pattern, replacement, message):
    assert message in refusal(re.sub(pattern, replacement, LIGHTGBM.path.read_text(), count=1).encode())

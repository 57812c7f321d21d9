"""The `.treeio` file loses nothing, and believes nothing."""

import io
import json
import math
import zipfile
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import treeio
from tests.corpus import CASES, FIXTURES, case
from treeio.formats.archive.writer import write_archive
from treeio.layout import Conventions, Features, LabelList, Link, Objective, Source

VERSION_1 = FIXTURES / "treeio" / "version-1.treeio"


def with_every_field_set():
    ensemble = case("lightgbm", "4.5.0-linear-cat").load().ensemble
    count = ensemble.features.count
    return replace(
        ensemble,
        base_margin=[0.1],
        features=Features(
            count,
            names=tuple(f"größe {i}" for i in range(count)),
            categorical=ensemble.features.categorical,
            labels={0: ("1", 2, 3.0, True, 2**70, math.inf), 1: ("東京",)},
            damaged_labels=frozenset({2}),
            unpaired_labels=(LabelList(("a", "b"), (2, 3)),),
            label_hashes={1: (4294967295,)},
        ),
        objective=Objective("made up", "binary", Link.SIGMOID, 0.7, True, {"quantiles": [0.1]}),
        conventions=Conventions("float32", "float32", "float32", False, 1e-20, False, True, True),
        source=Source("library", "format", "1.2", {"eta": "0.3"}, {"owner": "é"}, {"history": [1.5, None]}, False),
        best_rounds=2,
        stops_at_best=True,
        missing=-999.0,
        classes=(False, True),
    )


def assert_identical(found, expected):
    assert type(found) is type(expected)
    if is_dataclass(expected):
        for field in fields(expected):
            assert_identical(getattr(found, field.name), getattr(expected, field.name))
    elif isinstance(expected, np.ndarray):
        assert_array_equal(found, expected, strict=True)
    elif isinstance(expected, frozenset):
        assert found == expected
    else:
        assert repr(found) == repr(expected)  # Tells 1 from 1.0 and True, and takes NaN for itself.


def repacked(compression=zipfile.ZIP_STORED, **edits):
    """The version 1 file, with the named members passed through a function. `None` leaves one out."""
    file = io.BytesIO()
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(file, "w", compression) as new:
        for name in old.namelist():
            if edit := edits.get(name.removesuffix(".npy"), bytes):
                new.writestr(name, edit(old.read(name)))
    return file.getvalue()


def on_array(change):
    def edit(content):
        np.save(file := io.BytesIO(), change(np.load(io.BytesIO(content))))
        return file.getvalue()

    return edit


def on_metadata(**changes):
    return on_array(lambda text: np.frombuffer(json.dumps(json.loads(bytes(text)) | changes).encode(), np.uint8))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_golden_model_comes_back_whole(case):
    ensemble = case.load().ensemble

    assert_identical(treeio.load(write_archive(ensemble)).ensemble, ensemble)


def test_every_field_comes_back():
    ensemble = with_every_field_set()
    for record in (ensemble.features, ensemble.objective, ensemble.conventions, ensemble.source):
        assert all(getattr(record, field.name) != field.default for field in fields(record)), "set the new field above"

    assert_identical(treeio.load(write_archive(ensemble)).ensemble, ensemble)


def test_the_version_1_file_opens_whole():
    assert_identical(treeio.load(VERSION_1).ensemble, with_every_field_set())


@pytest.mark.parametrize("name", ["3.5.0-vector-leaf-dart", "3.4.1-gblinear"])
def test_version_1_files_give_their_librarys_answers(name):
    source = case("xgboost", name)

    model = treeio.load(FIXTURES / "treeio" / f"version-1-{name.partition('-')[2]}.treeio")

    assert_array_equal(model.predict(source.rows(), margin=True), source.array("margin"))


def test_numpy_opens_the_file_without_pickle(tmp_path):
    model = case("xgboost", "3.4.1-regression-names").load()
    model.save(path := tmp_path / "model.treeio")

    with np.load(path, allow_pickle=False) as arrays:
        assert json.loads(bytes(arrays["metadata"]))["version"] == 1
        assert_array_equal(arrays["node_feature"], model.ensemble.trees.feature)
    assert path.read_bytes() == write_archive(model.ensemble)


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"metadata": on_metadata(version=2, features=None)}, "version 2 .* Upgrade"),
        ({"metadata": on_metadata(format="other")}, "not a model that treeio wrote"),
        ({"metadata": on_metadata(classes=[[], []])}, "not a label"),
        ({"metadata": on_array(lambda text: text[:-5])}, "JSON is cut short"),
        ({"category_code": None}, "'category_code' is missing"),
        ({"node_feature": on_array(lambda feature: np.where(feature < 0, feature, 99))}, "feature beyond"),
        ({"node_gain": on_array(lambda gain: gain[1:])}, "has shape"),
        ({"node_gain": on_array(lambda gain: gain.astype(object))}, "usable header"),
        ({"tree_start": on_array(lambda start: start.astype(float))}, "cannot have the type"),
        ({"base_margin": lambda content: content.replace(b"(1,), }" + b" " * 11, b"(999999999999,), }")}, "claims"),
        ({"compression": zipfile.ZIP_DEFLATED, "node_gain": lambda content: bytes(1 << 24)}, "claim more bytes"),
    ],
)
def test_a_file_that_lies_is_refused(edits, message):
    with pytest.raises(treeio.ModelFormatError, match=message):
        treeio.load(repacked(**edits))


@given(st.integers(0, VERSION_1.stat().st_size - 1))
def test_a_file_that_is_cut_short_is_refused(length):
    with pytest.raises(treeio.ModelFormatError):
        treeio.load(VERSION_1.read_bytes()[:length])


def test_a_changed_byte_is_refused_or_changes_nothing():
    data, refused = VERSION_1.read_bytes(), 0
    intact = write_archive(treeio.load(data).ensemble)
    positions = [*range(0, len(data), 37), *range(len(data) - 200, len(data))]
    for position in positions:
        damaged = bytearray(data)
        damaged[position] ^= 1 << position % 8
        try:
            assert write_archive(treeio.load(damaged).ensemble) == intact
        except treeio.ModelFormatError:
            refused += 1
    assert refused > len(positions) / 2

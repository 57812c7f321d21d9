"""Choosing the format, writing whole or not at all, and the two commands."""

import gzip
import json
import shutil

import numpy as np
import pytest

import treeio
from tests.conversion.oracles import edited
from tests.corpus import ROOT, case
from treeio.formats.lightgbm import writer

DELAY, FLIGHTS = ROOT / "examples" / "delay.json", ROOT / "examples" / "flights.csv"


@pytest.fixture(scope="module")
def model():
    return case("xgboost", "3.4.1-regression-names").load()


@pytest.mark.parametrize(
    ("name", "format", "start"),
    [
        ("m.JSON", None, b'{"'),
        ("m.ubj", None, b"{L"),
        ("m.ubj", "xgboost", b"{L"),
        ("m.model", "XGBoost", b'{"'),
        ("m.json", "lightgbm", b"tree\n"),
        ("m.treeio", None, b"PK"),
        ("m.txt.gz", None, b"tree\n"),
    ],
)
def test_the_format_follows_its_name_or_else_the_suffix(model, name, format, start, tmp_path):
    model.save(path := tmp_path / name, format)

    assert (gzip.decompress if name.endswith(".gz") else bytes)(path.read_bytes()).startswith(start)
    assert treeio.verify(model, path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.bin", {}, r"does not say which format.* lightgbm \(\.txt\)"),
        ("m.txt", {"format": "catboost"}, "no format 'catboost'"),
        ("m.sql", {"dialekt": "sqlite"}, "no option 'dialekt'. Did you mean 'dialect'"),
        ("m.txt", {"dialect": "sqlite"}, "lightgbm format has no option 'dialect'"),
        ("m.txt", {"rounds": 0}, "`rounds` must be"),
        ("m.txt", {"missing": "NA"}, "`missing` must be a number"),
        ("m.c", {"native": True}, "cannot read c back"),
        ("nowhere/m.txt", {}, "does not exist"),
    ],
)
def test_a_bad_request_writes_nothing(model, name, options, message, tmp_path):
    with pytest.raises(treeio.InputError, match=message):
        model.save(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_faulty_writer_cannot_replace_the_old_file(model, tmp_path, monkeypatch):
    write = writer.write_lightgbm
    wrong = edited(model, "default_left", 0, not model.ensemble.trees.default_left[0]).ensemble
    monkeypatch.setattr(writer, "write_lightgbm", lambda ensemble: write(wrong))
    (path := tmp_path / "model.txt").write_text("old")

    with pytest.raises(treeio.ConversionError, match=r"(?s)Nothing was written.*tree 0, split 0"):
        model.save(path)

    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_convert_states_its_proof_and_what_the_target_changes(run_treeio, tmp_path):
    done = run_treeio("convert", ROOT / "examples" / "late.txt", "late.json")

    assert (done.returncode, done.stdout) == (0, "")
    for words in ("The models agree", "Rows tried", "rounds inputs to float32", "sparse"):
        assert words in done.stderr
    assert treeio.load(tmp_path / "late.json").ensemble.source.library == "xgboost"


def test_convert_passes_options_to_the_writer(run_treeio, tmp_path):
    done = run_treeio(
        "convert", DELAY, "-o", "m.sql", "--dialect", "sqlite", "--table", "trips", "--rounds", 2, "--json"
    )

    assert json.loads(done.stdout) == {"output": "m.sql", "verification": None}
    assert '"trips"' in (tmp_path / "m.sql").read_text(encoding="utf-8")


@pytest.mark.parametrize("outputs", [(), ("a.txt", "-o", "b.txt")])
def test_convert_needs_one_output(outputs, run_treeio, tmp_path):
    done = run_treeio("convert", DELAY, *outputs)

    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "Name one file" in done.stderr


def test_convert_does_not_overwrite_its_input(run_treeio, tmp_path):
    shutil.copy(DELAY, tmp_path)

    done = run_treeio("convert", "delay.json", "delay.json", "--format", "lightgbm")

    assert done.returncode == 2
    assert (tmp_path / "delay.json").read_bytes() == DELAY.read_bytes()


def test_verify_exits_with_0_or_1(run_treeio, tmp_path):
    model = treeio.load(DELAY)
    trees = model.ensemble.trees
    root = next(node for node in trees.roots if not trees.is_categorical[node])
    model.save(tmp_path / "same.txt")
    edited(model, "threshold", root, np.nextafter(np.float32(trees.threshold[root]), np.float32(np.inf))).save(
        tmp_path / "moved.txt"
    )

    same = run_treeio("verify", DELAY, "same.txt", "--data", FLIGHTS, "--json")
    moved = run_treeio("verify", DELAY, "moved.txt")

    assert (same.returncode, json.loads(same.stdout)["agree"]) == (0, True)
    assert moved.returncode == 1
    assert f"tree {trees.tree[root]}, split 0" in moved.stdout


@pytest.mark.filterwarnings("error")
def test_saving_warns_of_float64_rows_unless_real_ones_are_checked(tmp_path):
    late = treeio.load(ROOT / "examples" / "late.txt")

    with pytest.warns(UserWarning, match=r"float32 rows only.*'dep_delay' = ") as caught:
        proof = late.save(tmp_path / "late.json")

    assert [warning.filename for warning in caught] == [__file__]
    assert proof.float32_only
    assert late.save(tmp_path / "late.json", data=FLIGHTS).float32_only
    assert not treeio.load(DELAY).save(tmp_path / "delay.txt").float32_only

import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import treeio
from tests.corpus import ROOT, case
from treeio.cli.app import build_app
from treeio.tables import reading, streams
from treeio.tables.results import prediction_columns

MODEL, DATA = ROOT / "examples" / "delay.json", ROOT / "examples" / "flights.csv"
FLIGHTS = pl.read_csv(DATA)


@pytest.fixture
def predict(monkeypatch):
    """Run the command in this process, over several blocks, and read what it prints."""
    monkeypatch.setattr(streams, "BLOCK_BYTES", 30_000)
    monkeypatch.setattr(reading, "_RESULT_CELLS", 500)

    monkeypatch.setattr(os, "environ", os.environ.copy())

    def run(*arguments):
        result = CliRunner().invoke(build_app(["predict"]), ["predict", *map(str, arguments)], catch_exceptions=False)
        return pl.read_csv(result.stdout_bytes) if result.stdout_bytes else None

    return run


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.csv.gz", "out.parquet"])
def test_each_output_format_holds_the_kept_columns_and_the_exact_scores(name, predict, tmp_path):
    predict(MODEL, DATA, "--keep", "flight", "--keep", "dest", "-o", tmp_path / name)
    if name.endswith("parquet"):
        written = pl.read_parquet(tmp_path / name)
    else:
        written = pl.read_csv(tmp_path / name, separator="\t" if name.endswith("TSV") else ",")
    assert written.columns == ["flight", "dest", "prediction"]
    assert written["dest"].equals(FLIGHTS["dest"])
    assert_array_equal(written["prediction"].cast(pl.Float32), treeio.load(MODEL).predict(FLIGHTS))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_options_are_those_of_predict(predict):
    path = ROOT / "examples" / "late.txt"
    model = treeio.load(path)
    printed = predict(path, DATA, "--margin", "--rounds", 3, "--missing", -2, "--base-margin", "arr_delay")
    expected = model.predict(FLIGHTS, True, 3, missing=-2, base_margin=FLIGHTS["arr_delay"].to_numpy())
    assert_array_equal(printed["prediction"], expected)
    assert_array_equal(predict(path, DATA, "--leaves", "--rounds", 2), model.predict_leaves(FLIGHTS, 2))


def test_labels_come_from_a_file(predict, tmp_path):
    golden = case("xgboost", "3.0.5-cat-strings-no-recoder")
    labels = {"x3": [f"a{code}" for code in range(40)], "4": [f"b{code}" for code in range(40)]}
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    (tmp_path / "rows.csv").write_text("x0,x1,x2,x3,x4\n1,2,3,a2,b1\n")
    with pytest.raises(treeio.InputError, match=r"Line 2, column 'x3'.*no labels.*--labels"):
        predict(golden.path, tmp_path / "rows.csv")
    printed = predict(golden.path, tmp_path / "rows.csv", "--labels", tmp_path / "labels.json")
    assert_allclose(printed.to_numpy().ravel(), golden.load().predict([1, 2, 3, 2, 1]).ravel(), rtol=1e-7)


@pytest.mark.parametrize(
    ("library", "name", "classes", "columns"),
    [
        ("lightgbm", "2.2.3-binary-cat", ("no", "yes"), ["prediction", "class"]),
        ("lightgbm", "2.2.3-multiclass", ("a", "b", "c"), ["prediction_a", "prediction_b", "prediction_c", "class"]),
        ("xgboost", "2.0.3-softmax", (5, 7, 9), ["prediction", "class"]),
    ],
)
def test_the_likeliest_class_is_named(library, name, classes, columns):
    golden = case(library, name)
    ensemble, margins = replace(golden.load().ensemble, classes=classes), golden.array("margin")
    results = prediction_columns(ensemble, golden.array("output"), margin=False)
    assert list(results) == columns
    best = margins.argmax(axis=1) if margins.ndim == 2 else (margins > 0).astype(int)
    assert results["class"].tolist() == [classes[i] for i in best]
    assert "class" not in prediction_columns(ensemble, margins, margin=True)


def test_a_class_label_is_no_formula(predict, tmp_path):
    ensemble = treeio.load(ROOT / "examples" / "late.txt").ensemble
    treeio.Model(replace(ensemble, classes=("-", "=1+1"))).save(model := tmp_path / "model", "treeio")
    assert set(predict(model, DATA)["class"]) == {"-", "'=1+1"}
    predict(model, DATA, "-o", tmp_path / "out.parquet")
    assert set(pl.read_parquet(tmp_path / "out.parquet")["class"]) == {"-", "=1+1"}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_run_leaves_the_old_output(name, predict, tmp_path):
    (tmp_path / "bad.csv").write_text(DATA.read_text() + "1,1,1,1,soon,1,UA,EWR,FLL,1,1\n")
    (tmp_path / name).write_text("old")
    with pytest.raises(treeio.InputError, match="Line 2002, column 'dep_delay'"):
        predict(MODEL, tmp_path / "bad.csv", "-o", tmp_path / name)
    assert (tmp_path / name).read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"bad.csv", name}


def test_what_would_lose_data_is_refused(predict, tmp_path):
    path = tmp_path / "rows.csv"
    FLIGHTS.with_columns(prediction=1).write_csv(path)
    with pytest.raises(treeio.InputError, match="would change the input"):
        predict(MODEL, path, "-o", path)
    with pytest.raises(treeio.InputError, match="has the name of a result"):
        predict(MODEL, path, "--keep", "prediction")
    with pytest.raises(treeio.InputError, match=r"results go to a \.csv"):
        predict(MODEL, path, "-o", tmp_path / "out.xlsx")


def test_an_output_may_not_be_the_file_on_standard_input(run_treeio, tmp_path):
    (path := tmp_path / "rows.csv").write_bytes(DATA.read_bytes())
    with path.open() as rows:
        result = run_treeio("predict", MODEL, "-", "-o", path, stdin=rows)
    assert (result.returncode, path.read_bytes()) == (2, DATA.read_bytes())


def test_a_pipe_carries_results_alone_and_warnings_go_to_standard_error(run_treeio):
    rows = gzip.compress(DATA.read_bytes().replace(b",FLL,", b",Atlantis,"))
    result = run_treeio("predict", MODEL, "-", "--threads", 1, input=rows, encoding=None)
    assert pd.read_csv(io.BytesIO(result.stdout)).shape == (len(FLIGHTS), 1)
    assert result.stderr.count(b"'dest' has 'Atlantis'") == 1
    assert b"Scoring" not in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress(tmp_path):
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "treeio", "predict", MODEL, DATA, "-o", tmp_path / "out.csv"]
    subprocess.run(command, stderr=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}, check=True)
    shown = os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    assert b"Scoring" in shown
    assert len(np.loadtxt(tmp_path / "out.csv", skiprows=1)) == len(FLIGHTS)


def test_compiling_is_announced_once():
    script = (
        "import numba; from treeio.cli.progress import announce_compiling as announce; announce(); announce();"
        "numba.njit(lambda: 1)(); numba.njit(lambda: 2)()"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "0"}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment, check=True)
    assert result.stderr.count("compiling") == 1


@pytest.mark.parametrize("output", ["scores.csv", "scores.parquet"])
def test_ctrl_c_stops_a_wait_for_input_and_leaves_nothing(tmp_path, output):
    command = [sys.executable, "-m", "treeio", "predict", MODEL, "-", "-o", tmp_path / output]
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job inherits a deaf ear.
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=hear) as process:
        while process.poll() is None and not list(tmp_path.glob(".treeio-*")):
            time.sleep(0.05)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert not list(tmp_path.iterdir())


def test_advice_names_the_option_as_it_is_typed(run_treeio):
    rows = DATA.read_text().replace(",FLL,", ",Atlantis,")
    result = run_treeio("predict", MODEL, "-", "--unseen", "error", input=rows)
    assert result.stderr.endswith("score them as missing with --unseen warn.\n")

"""`treeio explain`, and the streaming behind it."""

import io

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import treeio
from tests.corpus import ROOT, case
from treeio.explanation import streaming
from treeio.tables.reading import read_batches

MODEL = ROOT / "examples" / "delay.json"
FLIGHTS = pl.read_csv(ROOT / "examples" / "flights.csv").head(50).with_columns(id=pl.format("00{}", pl.row_index()))


@pytest.fixture(autouse=True)
def flights_file(tmp_path):
    FLIGHTS.write_csv(tmp_path / "flights.csv")


def test_reasons_go_to_standard_output_beside_the_kept_columns(run_treeio):
    run = run_treeio("explain", MODEL, "flights.csv", "--top", 3, "--keep", "id", "--group", "when=month,day,sched_*")
    reasons = treeio.load(MODEL).explain(FLIGHTS).reasons(3, {"when": ["month", "day", "sched_*"]})
    expected = FLIGHTS.select("id").hstack(reasons)
    assert_frame_equal(pl.read_csv(io.StringIO(run.stdout), schema=expected.schema), expected)
    assert "units of the target" in run.stderr


def test_all_contributions_against_a_background_go_to_parquet(run_treeio, tmp_path):
    FLIGHTS[:9].write_csv(tmp_path / "usual.csv")
    options = "--background", "usual.csv", "--rounds", 5, "--keep", "carrier", "-o", "why.parquet"
    assert run_treeio("explain", MODEL, "flights.csv", *options).returncode == 0
    expected = treeio.load(MODEL).explain(FLIGHTS, FLIGHTS[:9], rounds=5).to_frame()
    assert_frame_equal(pl.read_parquet(tmp_path / "why.parquet"), FLIGHTS.select("carrier").hstack(expected))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--background", "old.csv"], "would change the input"),
        (["--group", "when"], "NAME=COLUMNS"),
        (["--group", "when=mnth"], "no feature 'mnth'"),
    ],
)
def test_a_failed_run_says_why_and_leaves_the_output(run_treeio, tmp_path, options, message):
    (tmp_path / "old.csv").write_text("old")
    run = run_treeio("explain", MODEL, "flights.csv", "-o", "old.csv", *options)
    assert run.returncode == 2
    assert message in run.stderr
    assert (tmp_path / "old.csv").read_text() == "old"


@pytest.mark.parametrize("keep", [[], ["id"]])
@pytest.mark.parametrize("top", [None, 2])
def test_a_stream_of_several_outputs_equals_the_whole(monkeypatch, tmp_path, top, keep):
    golden = case("xgboost", "3.5.0-softprob")
    model, rows = golden.load(), golden.rows().astype(np.float32)
    names = model.feature_names or [f"f{feature}" for feature in range(rows.shape[1])]
    table = pl.from_numpy(rows, list(names), orient="row").with_columns(**{name: np.arange(len(rows)) for name in keep})
    table.write_parquet(tmp_path / "rows.parquet")
    monkeypatch.setattr(streaming, "_CELLS_AT_ONCE", 500)
    batches = read_batches(tmp_path / "rows.parquet", model.ensemble, keep)
    frames = list(streaming.explain_batches(model.ensemble, batches, top=top))
    why, streamed = model.explain(rows), pl.concat(frames)
    assert len(frames) > 1
    assert_frame_equal(streamed.drop(keep), why.reasons(top) if top else why.to_frame())
    assert not keep or streamed["id"].to_list() == streamed["row"].to_list()


def test_a_label_cannot_pass_for_a_formula_in_csv(run_treeio, tmp_path):
    (tmp_path / "labels.json").write_text('{"origin": ["=1+1", "JFK", "LGA"]}')
    FLIGHTS[:1].with_columns(origin=pl.lit("=1+1"), dep_delay=-5).write_csv(tmp_path / "flights.csv")
    run = run_treeio("explain", MODEL, "flights.csv", "--top", 9, "--labels", "labels.json")
    assert ",origin,'=1+1," in run.stdout
    assert ",dep_delay,-5," in run.stdout

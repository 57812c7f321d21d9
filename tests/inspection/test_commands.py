import io
import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from rich.console import Console
from typer.testing import CliRunner

import treeio
from tests.inspection.models import EXAMPLES, HOSTILE, build, hostile, is_safe_for_a_terminal, split
from treeio.cli.app import build_app, main
from treeio.layout import Features

DELAY, LATE, FLIGHTS = (EXAMPLES / name for name in ("delay.json", "late.txt", "flights.csv"))
COMMANDS = ["inspect", "dump", "importance", "trace", "plot", "report", "diff"]


def run(*arguments):
    """Standard output, without the cost of a new process."""
    result = CliRunner().invoke(build_app(COMMANDS), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"Example: treeio {command} " in run(command, "--help")


def test_commands_print_what_the_calls_give():
    model, flights = treeio.load(LATE), pl.read_csv(FLIGHTS)
    results = {
        ("inspect", LATE): model.summary(),
        ("importance", LATE, "--by", "mean_gain", "--top", 3): model.importance().ranked("mean_gain", 3),
        ("trace", LATE, FLIGHTS, "--row", 1999, "--tree", 2, "--rounds", 9): model.trace(flights[1999], 2, 9),
        ("diff", DELAY, LATE, "--data", FLIGHTS, "--keep", "dest"): treeio.diff(DELAY, model, flights, ["dest"]),
    }

    for arguments, result in results.items():
        assert run(*arguments) == f"{result}\n"
        assert json.loads(run(*arguments, "--json")) == result.to_dict()
    assert run("dump", LATE, "-f", "rules", "--trees", "0,5-6,-1", "--depth", 2) == model.dump(
        "rules", [0, 5, 6, 59], 2
    )


def test_diff_names_rows_by_a_column_that_no_model_uses(tmp_path):
    pl.read_csv(FLIGHTS).with_columns(id=pl.format("00{}", pl.int_range(pl.len()))).write_csv(tmp_path / "rows.csv")

    content = json.loads(run("diff", DELAY, LATE, "--data", tmp_path / "rows.csv", "--keep", "id", "--json"))

    first = content["scores"]["moved_most"][0]
    assert first["kept"] == {"id": f"00{first['row']}"}


def test_the_suffix_chooses_the_dump_format(tmp_path):
    model = treeio.load(LATE)

    for name in "a.json", "a.dot", "a.csv", "a.parquet":
        run("dump", LATE, "--trees", 3, "-o", tmp_path / name)

    assert [(tmp_path / f"a.{format}").read_text() for format in ("json", "dot")] == [
        model.dump(format, 3) for format in ("json", "dot")
    ]
    assert pl.read_parquet(tmp_path / "a.parquet").equals(model.nodes(3))
    labels = pl.read_csv(tmp_path / "a.csv")["labels"]
    assert [cell and json.loads(cell) for cell in labels] == model.nodes(3)["labels"].to_list()


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("tree", "path is green"),
        ("importance", "Feature importance"),
        ("waterfall", "score of row 4"),
        ("beeswarm", "What drives the scores"),
        ("dependence", "Effect of origin"),
        ("partial", "Partial dependence on origin"),
    ],
)
def test_each_kind_of_plot(kind, words, tmp_path):
    options = "--data", FLIGHTS, "--row", 4, "--feature", "origin", "--depth", 2, "--top", 2

    run("plot", LATE, "--kind", kind, *options, "-o", tmp_path / "a.svg")

    assert words in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_the_report_is_named_after_the_file(tmp_path):
    run("report", DELAY, "-o", tmp_path / "a.html")

    assert "<h1>delay.json</h1>" in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dump", "--trees", "5-2"], "rising ranges"),
        (["dump", "--trees", "0-99999999999"], "no tree 60"),
        (["dump", "--json", "--format", "dot"], "cannot go with"),
        (["trace", FLIGHTS, "--row", 2000], "no row 2000"),
        (["plot", "--kind", "beeswarm"], "--data"),
        (["plot", "--row", 3], "--data"),
        (["diff", DELAY, "--keep", "id"], "needs data"),
        *(([command, "-o", "model.json"], "would change the input") for command in ("dump", "plot", "report")),
    ],
)
def test_mistakes_are_explained_and_lose_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DELAY, "model.json")

    with pytest.raises(treeio.InputError, match=message):
        run(arguments[0], "model.json", *arguments[1:])

    assert (tmp_path / "model.json").read_bytes() == DELAY.read_bytes()


def test_names_stay_text_in_a_terminal():
    model = hostile()
    results = model.summary().in_full(), model.importance(), model.trace(np.ones(9)), treeio.diff(model, LATE)
    console = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=300)

    console.print(*results)

    dumps = [model.dump(format) for format in ("text", "rules", "json", "dot")]
    for text in console.file.getvalue(), *dumps, *map(str, results), *(result.to_json() for result in results):
        assert is_safe_for_a_terminal(text)
        assert HOSTILE[3] in text
    assert json.loads(results[0].to_json())["features"][2]["name"] == HOSTILE[2]


def test_a_name_in_the_table_of_nodes_is_no_formula(tmp_path):
    build(split(0, 0.0, 1, split(1, 0.0, 1, 2)), features=Features(2, ("=1+1", HOSTILE[2]))).save(tmp_path / "a.treeio")

    text = run("dump", tmp_path / "a.treeio", "--format", "nodes")

    assert ",'=1+1," in text
    assert is_safe_for_a_terminal(text)


def test_dot_keeps_a_name_inside_its_quotes():
    dot = hostile().dump("dot")

    assert '\\"><img src=x onerror=\\"window.pwned=1\\">' in dot
    assert all(line.replace("\\\\", "").replace('\\"', "").count('"') in (0, 2) for line in dot.splitlines()[4:])


@pytest.mark.parametrize("command", ["inspect", "dump"])
def test_a_look_at_a_file_imports_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "treeio", command, LATE]

    log = subprocess.run(arguments, capture_output=True, encoding="utf-8", check=True).stderr

    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert imported & {"numpy", "numba", "matplotlib", "polars", "jinja2"} == {"numpy"}


@pytest.mark.parametrize(
    "arguments",
    [
        ["dump", DELAY],
        ["dump", DELAY, "--format", "nodes"],
        ["inspect", DELAY],
        ["predict", DELAY, FLIGHTS],
        ["verify", DELAY, DELAY],
        ["dump", "--help"],
    ],
    ids=["dump", "nodes", "inspect", "predict", "verify", "help"],
)
def test_a_closed_pipe_ends_quietly_with_the_usual_status(arguments, run_treeio, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)

    with os.fdopen(writer) as pipe:
        result = run_treeio(*arguments, capture_output=False, stdout=pipe, stderr=subprocess.PIPE)

    assert result.returncode == 141
    assert [line for line in result.stderr.splitlines() if "compiling" not in line] == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs preexec_fn")
@pytest.mark.parametrize("arguments", [["inspect", DELAY], ["dump", DELAY], ["predict", DELAY, FLIGHTS]])
def test_a_closed_standard_output_is_no_fault(arguments, run_treeio):
    assert run_treeio(*arguments, preexec_fn=lambda: os.close(1)).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_one_line_and_an_error(run_treeio, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)

    with Path("/dev/full").open("w") as full:
        result = run_treeio("inspect", DELAY, capture_output=False, stdout=full, stderr=subprocess.PIPE)

    assert (result.returncode, result.stderr) == (2, "treeio: No space left on device.\n")


def test_a_dash_is_standard_output(run_treeio, tmp_path):
    assert run_treeio("dump", EXAMPLES / "delay.json", "--trees", 0, "-o", "-").stdout.startswith("# xgboost")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", EXAMPLES / "flights.csv", EXAMPLES / "delay.json"], "The model comes first"),
        (["report", "absent.json", "-o", "nowhere/report.html"], "the folder nowhere does not exist"),
        (["convert", LATE, "-", "-f", "sql"], "cannot go to standard output"),
        (["convert", LATE, "late.txt", "--rounds", 61], "treeio: --rounds must be"),
        (["diff", LATE, DELAY, "--keep", "flight"], "treeio: --keep names columns"),
        (["inspect", LATE, "--labels", DELAY], "delay.json: There is no feature 'learner'"),
    ],
)
def test_a_slip_is_named_before_any_work(run_treeio, arguments, message):
    run = run_treeio(*arguments)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert message in run.stderr


def test_the_version_is_the_package_s(run_treeio):
    assert run_treeio("--version").stdout == f"treeio {version('treeio-gbdt')}\n"


def test_running_out_of_memory_is_a_message(monkeypatch, capsys):
    monkeypatch.setattr(treeio, "load", lambda _: np.empty(1 << 60, np.uint8))
    monkeypatch.setattr("sys.argv", ["treeio", "inspect", "model.json"])
    for name in ("gc", "warnings", "exit_after_interrupts"):  # They would outlast the test.
        monkeypatch.setattr(f"treeio.cli.app.{name}", Mock())
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "not enough memory" in capsys.readouterr().err


def test_diff_takes_the_missing_value_as_predict_does(run_treeio):
    old, new, data = (EXAMPLES / name for name in ("delay.json", "late.txt", "flights.csv"))
    printed = run_treeio("diff", old, new, "--data", data, "--missing", -2, "--json").stdout
    expected = treeio.load(old).predict(pl.read_csv(data), missing=-2).mean(dtype=float)
    assert json.loads(printed)["scores"]["mean_old"] == pytest.approx([expected])

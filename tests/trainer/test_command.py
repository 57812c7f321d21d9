import inspect
import signal
from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import treeio
from tests.trainer.samples import queries_for, rmse, shops, target_for
from treeio.cli import train_run
from treeio.cli.app import build_app
from treeio.cli.train import train as command
from treeio.trainer.parameters import Parameters

X, Y = shops()


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Run the command in this process on a table, with the target `y`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLARS_ROW_GROUP_PREFETCH_SIZE", "2")
    handler = signal.getsignal(signal.SIGINT)

    def run(table, options="", output="model.treeio"):
        table.to_csv("data.csv", index=False)
        arguments = ["train", "data.csv", "--target", "y", "-o", output, *options.split()]
        result = CliRunner().invoke(build_app(["train"]), arguments, catch_exceptions=False)
        return treeio.load(output), result

    yield run
    signal.signal(signal.SIGINT, handler)


def test_by_default_it_stops_early_and_says_what_it_chose(run_treeio, tmp_path):
    X.assign(id=range(len(Y)), sales=Y).to_csv(tmp_path / "shops.csv")
    result = run_treeio("train", "shops.csv", "--target", "sales", "--drop", "id", "-o", "model.treeio")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr

    model, (later, sales) = treeio.load(tmp_path / "model.treeio"), shops(seed=1)
    curve = model.history["validation"]["rmse"]
    assert model.feature_names == tuple(X.columns)
    assert model.ensemble.n_rounds == np.argmin(curve) + 1 == len(curve) - 50
    assert rmse(sales, model.predict(later)) < 0.5
    for words in "regression", "10%", "'town', 'kind'", f"rmse {min(curve):.5g}":
        assert words in result.stderr


@pytest.mark.parametrize(
    ("y", "options", "objective"),
    [
        (np.where(Y > 0, "yes", "no"), "", "binary"),
        (Y > 0, "--class-weight true=3", "binary"),
        (1 * (Y > 0), "--class-weight 1=3", "binary"),
        (np.array(["S", "M", "L"])[np.digitize(Y, [0, 1])], "--class-weight balanced", "multiclass"),
        (np.round(100 * Y), "", "squared_error"),
        (np.digitize(Y, [0, 1]), "--objective poisson", "poisson"),
        (Y, "--quantiles 0.1,0.9", "quantile"),
    ],
)
def test_the_objective_is_inferred_or_given(train, y, options, objective):
    model, result = train(X.assign(y=y), f"--rounds 3 {options}")
    assert model.ensemble.objective.loss == objective
    assert objective in result.stderr


def test_options_give_the_model_of_the_same_arguments(train):
    assert {field.name for field in fields(Parameters)} <= set(inspect.signature(command).parameters)
    table = X.assign(y=Y, w=1 + np.arange(len(Y)) % 3, zone=np.arange(len(Y)) % 7)
    options = "--validation 0 --rounds 5 --weight w --categorical zone --monotone area=1 --goss 0.3,0.3 --seed 4"
    model, _ = train(table, f"{options} --interactions area,age --interactions town,kind,zone --l2 0")
    arguments = {"rounds": 5, "weight": "w", "categorical": ["zone"], "monotone": {"area": 1}, "goss": (0.3, 0.3)}
    wanted = treeio.train(
        table, "y", seed=4, l2=0, interactions=[["area", "age"], ["town", "kind", "zone"]], **arguments
    )
    assert_allclose(model.predict(table), wanted.predict(table), atol=1e-6)


def test_ranking_with_a_validation_file(train):
    table = X.assign(y=target_for("lambdarank", Y), query=queries_for("lambdarank", Y), note="1")
    table[1500:].iloc[:, ::-1].to_csv("later.csv", index=False)
    model, _ = train(table[:1500], "--group query --drop note --validation later.csv --rounds 20 --metrics ndcg@3")
    assert model.feature_names == tuple(X.columns)
    assert max(model.history["validation"]["ndcg@3"]) > 0.8


def test_continuing_from_an_export(train):
    start, _ = train(X.assign(y=Y), "--rounds 5", "start.txt")
    model, result = train(X.assign(y=Y), "--rounds 7 --start-from start.txt")
    assert model.ensemble.n_rounds == 12
    assert "kept 7" in result.stderr
    assert_allclose(model.predict(X, rounds=5), start.predict(X))


def test_a_tiny_table_is_learnt(train):
    table = X[:12].assign(y=np.where(X["area"][:12] > 0, "big", "small"))
    model, result = train(table)
    assert "too few rows" in result.stderr
    assert ((model.predict(table) > 0.5) == (table["y"] == "small")).all()


@pytest.mark.parametrize(
    ("options", "output", "words"),
    [
        ("", "absent/model.treeio", "does not exist"),
        ("--format treeio", "-", "standard output"),
        ("", "model.pkl", "which format"),
        ("--format treeio", "data.csv", "would change the input"),
        ("--quantiles 0.1,0.9", "model.txt", "LightGBM"),
        ("--drop twon", "model.treeio", "town"),
        ("--drop y", "model.treeio", "target"),
        ("--monotone area", "model.treeio", "price=-1"),
        ("--validation 20", "model.treeio", "share"),
    ],
)
def test_mistakes_are_refused_before_the_long_run(train, tmp_path, monkeypatch, options, output, words):
    monkeypatch.setattr(train_run, "_Interruption", lambda: pytest.fail("the long run began"))
    with pytest.raises(treeio.TreeioError, match=words):
        train(X.assign(y=Y), options, output)
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_ctrl_c_keeps_the_finished_rounds(train, monkeypatch):
    def press(done):
        if done.number == 6:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(
        train_run, "train", lambda callbacks, **rest: treeio.train(callbacks=[press, *callbacks], **rest)
    )
    model, result = train(X.assign(y=Y))
    assert (result.exit_code, model.ensemble.n_rounds) == (130, 6)
    assert "Interrupted" in result.stderr


def test_a_model_that_its_format_refuses_after_all_is_not_lost(train, monkeypatch, tmp_path):
    save = treeio.Model.save

    def save_only_treeio(model, path, format=None):
        if format:
            raise treeio.ConversionError("Too large.")
        save(model, path)

    monkeypatch.setattr(treeio.Model, "save", save_only_treeio)
    with pytest.raises(treeio.ConversionError, match="trained model is in"):
        train(X.assign(y=Y), "--rounds 4", "model.json")
    [kept] = tmp_path.glob("model*")
    assert treeio.load(kept).ensemble.n_rounds == 4

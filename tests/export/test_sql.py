"""Queries give the model's answers in DuckDB, PostgreSQL and SQLite."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pytest

import treeio
from tests.corpus import case
from tests.export.engines import Database, postgresql
from tests.export.models import ODD_TEXT, assert_agrees, chain, every_model, full_trees, labelled, sample, stumps
from treeio.formats.sql import write_sql
from treeio.layout import Features

CONNECTIONS = {
    "duckdb": lambda: duckdb.connect(config={"threads": 1}),
    "postgresql": postgresql,
    "sqlite": lambda: closing(sqlite3.connect(":memory:")),
}


@pytest.fixture(scope="module", params=CONNECTIONS)
def database(request):
    with CONNECTIONS[request.param]() as connection:
        yield Database(request.param, connection)


def predict(database, ensemble, **options):
    return database.predict(write_sql(ensemble, dialect=database.dialect, keep=["row_id"], **options))


def check(database, ensemble, rows):
    """Every other missing value is NULL, and the rest are NaN."""
    cells = rows.astype(object)
    cells[::2][np.isnan(rows[::2])] = None
    database.fill({ensemble.features.name(feature): column for feature, column in enumerate(cells.T.tolist())})
    assert_agrees(predict(database, ensemble), ensemble, rows)


@every_model
def test_answers(name, database):
    check(database, *sample(name))


def test_ties_at_thresholds_of_every_size(database):
    rng = np.random.default_rng(0)
    cuts = rng.normal(size=400) * 10.0 ** rng.integers(-40, 40, 400)

    check(database, stumps(cuts.tolist(), [], Features(1)), np.r_[cuts, np.nextafter(cuts, np.inf)][:, None])


def test_3000_trees(database):
    check(database, full_trees(3000, 1), np.random.default_rng(1).normal(size=(20, 8)))


def test_postgresql_does_not_compile_the_trees_for_a_large_table():
    with postgresql() as connection:
        connection.execute("CREATE TABLE data AS SELECT random() AS f0 FROM generate_series(1, 100000); ANALYZE data")
        query = write_sql(full_trees(100, 6, features=1), dialect="postgresql")

        [[[plan]]] = connection.execute(b"EXPLAIN (FORMAT JSON) " + query).fetchall()
        [[threshold]] = connection.execute("SHOW jit_above_cost").fetchall()

    assert plan["Plan"]["Total Cost"] < float(threshold) / 1000


def test_a_chain_2000_deep(database):
    check(database, chain(2000), np.arange(0, 2001, 40)[:, None] * 2 / 7)


def test_the_bushiest_tree_that_sqlite_parses():
    with CONNECTIONS["sqlite"]() as connection:
        check(Database("sqlite", connection), full_trees(1, 12), np.random.default_rng(1).normal(size=(20, 8)))
    with pytest.raises(treeio.ConversionError, match="nested 13 deep"):
        write_sql(full_trees(1, 13), dialect="sqlite")


@pytest.mark.parametrize(
    ("labels", "unseen"),
    [
        (ODD_TEXT, "IT'S"),
        ([7, -3, 0], 1),
        ([0, 1, 2], 3),
        ([2**60, 2**60 + 1], 2**60 + 2),
        ([0.1, 2.0], 0.2),
        ([True, False], None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_labels_and_names_stay_text(labels, unseen, database):
    names, table = [ODD_TEXT[0] + ODD_TEXT[2], ODD_TEXT[5] + ODD_TEXT[6]], 'step1"; --'
    ensemble, sizes = labelled(labels, names), np.resize([0, 1], len(labels) + 2)
    database.fill(dict(zip(names, [sizes.tolist(), [*labels, unseen, None]], strict=True)), table)

    results = predict(database, ensemble, table=table)

    assert_agrees(results, ensemble, np.c_[sizes, [*range(len(labels)), np.nan, np.nan]])


def test_the_result_has_the_kept_columns_then_one_for_each_class(database, tmp_path):
    ensemble = replace(sample("forest")[0], classes=("low", 'm"id', 3))
    database.fill({"f0": [1.0], "f1": [1.0], "f2": [7.0], "f3": [0.0], "x0": ["kept"]}, "step1")
    treeio.Model(ensemble).save(tmp_path / "model.sql", dialect=database.dialect, table="step1", keep=["x0", "f2"])

    names, [row] = database.run((tmp_path / "model.sql").read_bytes())

    assert names == ["x0", "f2", "prediction_low", 'prediction_m"id', "prediction_3"]
    assert row[:2] == ("kept", 7.0)


def test_an_absent_column_is_an_error(database):
    database.fill({"other": [1.0]})

    with pytest.raises(Exception, match="f0"):
        predict(database, chain(1))


def test_sqlite_reads_imported_text_as_numbers_and_blanks_as_missing():
    ensemble = stumps([0.5, 2], [], Features(1))
    with CONNECTIONS["sqlite"]() as connection:
        database = Database("sqlite", connection)
        database.fill({"f0": ["0.5", "10", "1e0", "", "NA"]})

        assert_agrees(predict(database, ensemble), ensemble, np.array([[0.5, 10, 1, np.nan, np.nan]]).T)


@pytest.mark.parametrize(
    ("ensemble", "options", "error", "message"),
    [
        (chain(1), {"dialect": "oracle"}, treeio.InputError, "duckdb, postgresql, sqlite"),
        (chain(1), {"table": "a..b"}, treeio.InputError, "`table`"),
        (chain(1), {"keep": ["Prediction"]}, treeio.InputError, "two columns called 'prediction'"),
        (labelled("ab", ["Size", "size"]), {}, treeio.ConversionError, "called 'size' as far as DuckDB"),
        (labelled("ab", ["é" * 32 + end for end in "ab"]), {"dialect": "postgresql"}, treeio.ConversionError, "called"),
        (labelled(["a\0"]), {}, treeio.ConversionError, "NUL"),
        (full_trees(100, 6, features=3000), {"dialect": "sqlite"}, treeio.ConversionError, "allows 2,000"),
        (case("xgboost", "3.1.3-cat-non-ascii").load().ensemble, {}, treeio.ConversionError, "with_labels"),
    ],
)
def test_refusals(ensemble, options, error, message):
    with pytest.raises(error, match=message):
        write_sql(ensemble, **options)

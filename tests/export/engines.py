"""Run exported models in onnxruntime, DuckDB, PostgreSQL, SQLite and a C compiler."""

import ctypes
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import psycopg

from tests.programs import program

STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def onnx_session(data):
    onnx.checker.check_model(onnx.load_from_string(data), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(data, options)


class Compiled:
    def __init__(self, source, folder, prefix="model"):
        (folder / "model.c").write_bytes(source)
        command = [program("cc"), *STRICT_C, "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        self.library, self.prefix = ctypes.CDLL(str(folder / "model.so")), prefix

    def predict(self, rows, shape):
        rows, results = np.ascontiguousarray(rows, np.float64), np.empty(shape)
        self.library[f"{self.prefix}_predict"](rows.ctypes, ctypes.c_size_t(len(rows)), results.ctypes)
        return results

    def code(self, feature, label):
        function = self.library[f"{self.prefix}_code"]
        function.restype = ctypes.c_double
        return function(ctypes.c_size_t(feature), label.encode())


@contextmanager
def postgresql():
    """A server of our own, on a socket in a temporary folder. It refuses to run as root."""
    folder = program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)).resolve().parent
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)

        def run(name, *arguments):
            command = [folder / name, "-D", "data", *arguments]
            subprocess.run(command, cwd=home, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--username=test", "--auth=trust", "--encoding=UTF8", "--locale=C")
        run("pg_ctl", "--log=log", "-o", f"-c listen_addresses= -c fsync=off -k {home} -p 5432", "start")
        try:
            with psycopg.connect(host=home, port=5432, user="test", dbname="postgres", autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "--mode=immediate", "stop")


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def fill(self, columns, table="data"):
        """Make a table from lists of values under their names, with each row's position in `row_id`."""
        columns = {"row_id": list(range(len(next(iter(columns.values()))))), **columns}
        types = {float: "DOUBLE PRECISION", int: "BIGINT", str: "TEXT", bool: "BOOLEAN"}
        kinds = [types[next((type(v) for v in values if v is not None), float)] for values in columns.values()]
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        declared = ", ".join(f"{quoted(name)} {kind}" for name, kind in zip(columns, kinds, strict=True))
        self.connection.execute(f"CREATE TABLE {quoted(table)} ({declared})")
        if self.dialect == "duckdb":  # Its inserts are slow one row at a time.
            self.connection.execute(
                f"INSERT INTO {quoted(table)} SELECT {', '.join(['unnest(?)'] * len(columns))}", [*columns.values()]
            )
        else:
            marks = ", ".join(["?" if isinstance(self.connection, sqlite3.Connection) else "%s"] * len(columns))
            rows = list(zip(*columns.values(), strict=True))
            self.connection.cursor().executemany(f"INSERT INTO {quoted(table)} VALUES ({marks})", rows)

    def run(self, query):
        """The names of the result's columns and its rows, sorted."""
        cursor = self.connection.execute(query.decode())
        return [column[0] for column in cursor.description], sorted(cursor.fetchall())

    def predict(self, query):
        """The predictions of a query that keeps `row_id`."""
        results = np.array(self.run(query)[1], np.float64)[:, 1:]
        return results[:, 0] if results.shape[1] == 1 else results


def quoted(name):
    return '"' + name.replace('"', '""') + '"'

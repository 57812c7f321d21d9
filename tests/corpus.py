"""The golden models under fixtures/, and the published models that lie beside the checkout on some machines."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import treeio

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "fixtures"
SHARED = ROOT.parent / "shared"


@dataclass(frozen=True)
class Case:
    """A tiny model, rows aimed at its edges, and the answers of the release that wrote it."""

    folder: Path

    def __str__(self):
        return f"{self.library}-{self.folder.name}"

    @property
    def library(self):
        return self.folder.parent.name

    @property
    def meta(self):
        path = self.folder / "meta.json"
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {"model": "model.txt"}

    @property
    def path(self):
        return self.folder / self.meta["model"]

    def load(self):
        return treeio.load(self.path)

    def has(self, name):
        return (self.folder / f"{name}.npy").exists()

    def array(self, name):
        return np.load(self.folder / f"{name}.npy")

    def rows(self):
        """The input as a float64 matrix, with codes for categories."""
        if self.has("input"):
            return self.array("input")
        frame = pl.read_parquet(self.folder / "input.parquet")
        lists = json.loads(self.path.read_text().rpartition("pandas_categorical:")[2])
        codes = [
            pl.col(name).cast(str).replace_strict(labels, range(len(labels)), default=None)
            for name, labels in zip(["f3", "f4"], lists, strict=True)
        ]
        return frame.with_columns(codes).cast(pl.Float64).to_numpy()


def case(library, name):
    return Case(FIXTURES / library / name)


def public_models(library):
    """Parameters for each published model, or one that skips where there are none."""
    paths = sorted((SHARED / "models" / "public" / library).glob("*.gz"))
    absent = pytest.param(None, marks=pytest.mark.skip(reason="the published models are not here"))
    return [pytest.param(path, id=path.name) for path in paths] or [absent]


_ALL = [Case(folder) for library in ("xgboost", "lightgbm") for folder in sorted((FIXTURES / library).glob("*/"))]
CASES = [case for case in _ALL if not case.meta.get("recognise_only")]

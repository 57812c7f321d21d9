"""For each reader: valid files to start from, and the mutator that understands them."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import treeio
from fuzz import mutation
from treeio.formats.archive.writer import write_archive

FIXTURES = Path(__file__).parents[1] / "fixtures"


class Target(NamedTuple):
    seeds: Callable[[], list[bytes]]
    mutator: mutation.Mutator

    def mutate(self, data: bytes, rng: Random) -> bytes:
        with suppress(*mutation.UNPARSEABLE):
            return self.mutator(data, rng)
        return mutation.mutate_bytes(data, rng)


def _files(*patterns: str) -> list[bytes]:
    """The fixtures that are models. Some are there only to be recognised and refused."""
    files = []
    for path in sorted(path for pattern in patterns for path in FIXTURES.glob(pattern)):
        with suppress(treeio.ModelFormatError):
            treeio.load(path)
            files.append(path.read_bytes())
    return files


def _dumps() -> list[bytes]:
    import lightgbm

    dumps = []
    for path in sorted(FIXTURES.glob("lightgbm/[34].*/model.txt")):
        with suppress(json.JSONDecodeError):  # LightGBM cannot dump every model.
            dumps.append(json.dumps(lightgbm.Booster(model_file=path).dump_model(num_iteration=2)).encode())
    return dumps


def _catboost_files() -> list[bytes]:
    from catboost import CatBoost, Pool

    x = np.random.default_rng(0).normal(size=(200, 4))
    rows = [[a, None if b > 1 else b, "xyz"[int(c * 9) % 3], int(d * 9) % 4] for a, b, c, d in x]
    y = np.array([(a > 0) + (c == "x") * (d > 0) for a, _, c, d in rows], int)
    options = {"iterations": 3, "depth": 3, "one_hot_max_size": 9, "border_count": 4, "thread_count": 1}
    files = []
    for policy in ("SymmetricTree", "Depthwise"):
        for loss, label in ("Quantile", y), ("Logloss", y > 0), ("MultiClass", y):
            pool = Pool(rows, label, cat_features=[2, 3], feature_names=list("abcd"))
            model = CatBoost({**options, "grow_policy": policy, "loss_function": loss, "allow_writing_files": False})
            with TemporaryDirectory() as folder:
                model.fit(pool, verbose=0).save_model(f"{folder}/model.json", "json", pool=pool)
                document = json.loads(Path(folder, "model.json").read_bytes())
            # Most of the rest is never read, and some of it differs from run to run.
            info = {key: value for key, value in document["model_info"].items() if key == "class_params"}
            info["params"] = {"loss_function": document["model_info"]["params"]["loss_function"]}
            files.append(json.dumps(document | {"model_info": info}).encode())
    return files


def _archives() -> list[bytes]:
    others = _files("*/[34].[1-7]*/model.*") + _catboost_files()[:1]
    return _files("treeio/*.treeio") + [write_archive(treeio.load(data).ensemble) for data in others]


TARGETS = {
    "xgboost-json": Target(lambda: _files("xgboost/*/model.json"), mutation.mutate_json),
    "xgboost-ubjson": Target(lambda: _files("xgboost/*/*.ubj", "xgboost/3*/*.snapshot"), mutation.mutate_ubjson),
    "lightgbm-text": Target(lambda: _files("lightgbm/*/model.txt"), mutation.mutate_text),
    "lightgbm-dump": Target(_dumps, mutation.mutate_json),
    "catboost-json": Target(_catboost_files, mutation.mutate_json),
    "treeio": Target(_archives, mutation.mutate_archive),
}

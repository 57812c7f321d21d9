"""Whatever is changed in a CatBoost file or a LightGBM dump, the outcome is a model that scores or a `TreeioError`."""

import json
import random
from contextlib import suppress

import lightgbm
import numpy as np
import pytest
from catboost import CatBoostClassifier, Pool

import treeio
from tests.corpus import case
from tests.export.samples import table, target

INTRUDERS = [None, -1, 0, 2**31, 2**63, 1e308, 0.5, True, "", "x", [], [[]], [None], [1, "x"], {}, {"left": 1}]


def catboost_document(policy, folder):
    frame, signal = table()
    pool = Pool(frame, target(signal, "three classes"), cat_features=["city", "shop"])
    options = {"iterations": 2, "depth": 3, "one_hot_max_size": 9, "verbose": 0, "allow_writing_files": False}
    CatBoostClassifier(grow_policy=policy, thread_count=1, **options).fit(pool).save_model(
        str(folder / "m.json"), "json", pool=pool
    )
    document = json.loads((folder / "m.json").read_bytes())
    info = document["model_info"]
    document["model_info"] = {
        "class_params": info["class_params"],
        "params": {"loss_function": info["params"]["loss_function"]},
    }
    return document


def fields(document):
    holders = [document]
    for holder in holders:
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            if isinstance(holder[key], dict | list):
                holders.append(holder[key])


@pytest.mark.parametrize("source", ["SymmetricTree", "Depthwise", "4.5.0-linear-cat", "3.3.5-pandas-cat"])
def test_one_changed_field(source, tmp_path):
    if source[0].isdigit():
        document = lightgbm.Booster(model_file=case("lightgbm", source).path).dump_model(num_iteration=2)
    else:
        document = catboost_document(source, tmp_path)
    rng, places, loaded = random.Random(0), list(fields(document)), 0

    for holder, key in rng.choices(places, k=250):
        original, holder[key] = holder[key], rng.choice(INTRUDERS)
        with suppress(treeio.TreeioError):
            model = treeio.load(json.dumps(document).encode())
            loaded += len(model.predict(np.zeros((1, model.ensemble.features.count))))
        holder[key] = original

    assert 0 < loaded < 250

"""An `Ensemble` to a `.treeio` file. The same model always gives the same bytes."""

import io
import json
import zipfile
from typing import Any

import numpy as np

from treeio.formats.archive import schema
from treeio.layout import Ensemble, Features
from treeio.layout.arrays import Array


def write_archive(ensemble: Ensemble) -> bytes:
    arrays = _arrays(ensemble)
    metadata = json.dumps(_metadata(ensemble) | {"arrays": list(arrays)}).encode()
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in ({schema.METADATA: np.frombuffer(metadata, np.uint8)} | arrays).items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, _narrowed(array, schema.MEMBERS[name].dtypes), (1, 0), False)
    return file.getvalue()


@np.errstate(over="ignore")
def _narrowed(array: Array, dtypes: tuple[str, ...]) -> Array:
    narrow = array.astype(dtypes[0])
    return narrow if np.array_equal(narrow, array, equal_nan=True) else array.astype(dtypes[-1])


def _arrays(ensemble: Ensemble) -> dict[str, Array]:
    trees = ensemble.trees
    arrays: dict[str, Array] = {
        "base_margin": ensemble.base_margin,
        "round_start": ensemble.round_start,
        "tree_start": trees.start,
        "tree_output": trees.output,
        "tree_weight": trees.weight,
        **{f"node_{name}": getattr(trees, name) for name in schema.NODE_ARRAYS},
    }
    if len(trees.categories.items):
        arrays |= {"category_start": trees.categories.start, "category_code": trees.categories.items}
    if linear := trees.linear:
        arrays |= {
            "linear_constant": linear.constant,
            "linear_start": linear.features.start,
            "linear_feature": linear.features.items,
            "linear_coefficient": linear.coefficients,
        }
    if ensemble.coefficients is not None:
        arrays["coefficients"] = ensemble.coefficients
    return arrays


def _metadata(ensemble: Ensemble) -> dict[str, Any]:
    objective, source = ensemble.objective, ensemble.source
    return {
        "format": schema.FORMAT,
        "version": schema.VERSION,
        "features": _features(ensemble.features),
        "objective": {
            "name": objective.name,
            "loss": objective.loss,
            "link": objective.link.value,
            "scale": float(objective.scale),
            "averaged": bool(objective.averaged),
            "settings": objective.settings,
        },
        "conventions": {name: kind(getattr(ensemble.conventions, name)) for name, kind in schema.CONVENTIONS.items()},
        "best_rounds": ensemble.best_rounds and int(ensemble.best_rounds),
        "stops_at_best": bool(ensemble.stops_at_best),
        "missing": None if np.isnan(ensemble.missing) else float(ensemble.missing),
        "classes": ensemble.classes,
        "source": {
            "library": source.library,
            "format": source.format,
            "version": source.version,
            "parameters": source.parameters,
            "attributes": source.attributes,
            "counts_gainless_splits": source.counts_gainless_splits,
            "details": source.details,
        },
    }


def _features(features: Features) -> dict[str, Any]:
    return {
        "count": int(features.count),
        "names": features.names,
        "categorical": sorted(map(int, features.categorical)),
        "labels": [{"feature": int(f), "labels": labels} for f, labels in features.labels.items()],
        "damaged_labels": sorted(map(int, features.damaged_labels)),
        "unpaired_labels": [
            {"candidates": list(map(int, unpaired.candidates)), "labels": unpaired.labels}
            for unpaired in features.unpaired_labels
        ],
        "label_hashes": [{"feature": int(f), "hashes": hashes} for f, hashes in features.label_hashes.items()],
    }

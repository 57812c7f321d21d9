"""The category labels that XGBoost stores from 3.1."""

from itertools import pairwise

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section
from treeio.formats.xgboost.objectives import Version
from treeio.layout import Label

INTEGER_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))


def read_labels(model: Section, version: Version) -> tuple[dict[int, tuple[Label, ...]], frozenset[int]]:
    """Each feature's labels in code order, and the features whose labels are damaged."""
    labels, damaged = {}, set()
    for feature, entry in enumerate(model.section("cats", {}).sections("enc", [])):
        found = _integers(entry) if "type" in entry else _strings(entry, version)
        if found is None:
            damaged.add(feature)
        elif found:
            labels[feature] = found
    return labels, frozenset(damaged)


def _integers(entry: Section) -> tuple[Label, ...]:
    dtype = INTEGER_TYPES.get(entry.get("type", int))
    if dtype is None:
        raise ModelFormatError(f"{entry.where('type')} is not a known integer type")
    return tuple(entry.integers("values").astype(dtype).tolist())


def _strings(entry: Section, version: Version) -> tuple[Label, ...] | None:
    cuts = entry.integers("offsets").tolist()
    if not cuts:
        return ()
    text = entry.integers("utf8_bytes" if "utf8_bytes" in entry else "values").astype(np.uint8).tobytes()
    # Before 3.4, labels from pandas were cut by characters, not bytes, and the file does not say if it was pandas.
    if (version < (3, 4) and not text.isascii()) or cuts != sorted(cuts) or cuts[0] != 0 or cuts[-1] != len(text):
        return None
    try:
        return tuple(text[first:last].decode() for first, last in pairwise(cuts))
    except UnicodeDecodeError:
        return None

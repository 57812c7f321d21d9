"""The category labels that XGBoost stores from 3.1."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from treeio.errors import ConversionError, ModelFormatError
from treeio.formats.documents import Section
from treeio.formats.portability import KEEP_CODES
from treeio.formats.xgboost.objectives import Version
from treeio.layout import Ensemble, Features, Label
from treeio.layout.arrays import Array, offsets

INTEGER_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))
_INT64, _UINT64 = 15, 16


def read_labels(model: Section, version: Version, count: int) -> tuple[dict[int, tuple[Label, ...]], frozenset[int]]:
    """Each feature's labels in code order, and the features whose labels are damaged."""
    labels, damaged, entries = {}, set(), model.section("cats", {}).sections("enc", [])
    if len(entries) not in (0, count):
        raise ModelFormatError(f"{model.where('cats')} describes {len(entries):,} features, but there are {count:,}")
    for feature, entry in enumerate(entries):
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
    text = _bytes(entry).tobytes()
    # Before 3.4, labels from pandas were cut by characters, not bytes, and the file does not say if it was pandas.
    if (version < (3, 4) and not text.isascii()) or cuts != sorted(cuts) or cuts[0] != 0 or cuts[-1] != len(text):
        return None
    try:
        return tuple(text[first:last].decode() for first, last in pairwise(cuts))
    except UnicodeDecodeError:
        return None


def label_details(model: Section, damaged: frozenset[int]) -> dict[str, Any]:
    """What the labels themselves do not say: each integer type, and the bytes of damaged text."""
    entries = list(enumerate(model.section("cats", {}).sections("enc", [])))
    return {
        "label_types": {str(feature): entry.get("type", int) for feature, entry in entries if "type" in entry},
        "damaged_labels": {
            str(feature): {"offsets": entry.integers("offsets").tolist(), "values": _bytes(entry).tolist()}
            for feature, entry in entries
            if feature in damaged
        },
    }


def write_labels(features: Features, details: Section) -> dict[str, Any]:
    """The `cats` block. Without it XGBoost would take a frame's own codes, so labels are never dropped."""
    count = features.count if features.labels or features.damaged_labels else 0
    entries, orders = [], []
    for feature in range(count):
        entry, order = _entry(features, feature, details)
        entries.append(entry)
        orders.append(order)
    return {
        "enc": entries,
        "feature_segments": offsets([len(order) for order in orders]).astype(np.int32)[: count + (count > 0)],
        "sorted_idx": np.array([code for order in orders for code in order], np.int32),
    }


def with_paired_labels(ensemble: Ensemble) -> Features:
    """Once a file has labels, XGBoost refuses a frame with categories that it has none for, even in unused columns."""
    features, labels = ensemble.features, dict(ensemble.features.labels)
    for unpaired in features.unpaired_labels:
        if np.isin(unpaired.candidates, ensemble.used_features).any():
            owners = " or ".join(repr(features.name(feature)) for feature in unpaired.candidates[:5])
            raise ConversionError(
                f"XGBoost must know whose the labels {list(unpaired.labels[:3])} are, and the file does not say if "
                f"they belong to {owners}. Say which with model.with_labels (--labels), or {KEEP_CODES}."
            )
        # No candidate is ever tested, so a wrong guess cannot change a score.
        if features.labels and (free := [feature for feature in unpaired.candidates if feature not in labels]):
            labels[max(free, key=features.categorical.__contains__)] = unpaired.labels
    return replace(features, labels=labels)


def _entry(features: Features, feature: int, details: Section) -> tuple[dict[str, Any], list[int]]:
    """A feature's labels as XGBoost stores them, and its codes in the order that XGBoost searches them."""
    labels: Any = features.labels.get(feature, ())
    if labels and all(type(label) is int for label in labels):
        stored = details.section("label_types", {}).parse(str(feature), int, _INT64)
        for code in (stored, _INT64, _UINT64):
            limits = np.iinfo(dtype := np.dtype(INTEGER_TYPES.get(code, "i8")))
            if limits.min <= min(labels) and max(labels) <= limits.max:
                # UBJSON has no unsigned type wider than a byte.
                values = np.array(labels, dtype).view(dtype if dtype.itemsize == 1 else f"i{dtype.itemsize}")
                return {"type": code, "values": values}, sorted(range(len(labels)), key=labels.__getitem__)
    if not all(isinstance(label, str) for label in labels):
        raise ConversionError(
            f"XGBoost's labels are all text or all whole numbers, and {features.name(feature)!r} has "
            f"{list(labels[:3])}. Save the model as LightGBM or .treeio, or {KEEP_CODES}."
        )
    words = [label.encode() for label in labels]
    cuts = offsets([len(word) for word in words])[: len(words) + bool(words)]
    text = np.frombuffer(b"".join(words), np.int8)
    if feature in features.damaged_labels:
        damaged = details.section("damaged_labels", {}).section(str(feature))
        cuts, text = damaged.integers("offsets"), damaged.integers("values").astype(np.int8)
        words = [text[first:last].tobytes() for first, last in pairwise(cuts)]
    signed = [np.frombuffer(word, np.int8).tolist() for word in words]  # XGBoost compares signed bytes.
    return {"offsets": cuts.astype(np.int32), "values": text}, sorted(range(len(words)), key=signed.__getitem__)


def _bytes(entry: Section) -> Array:
    return entry.integers("utf8_bytes" if "utf8_bytes" in entry else "values").astype(np.uint8)

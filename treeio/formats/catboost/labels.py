"""CatBoost's one-hot splits hold a label's hash. Find the labels where that is possible, and give them codes."""

import re
from functools import cache

from treeio.errors import ConversionError
from treeio.formats.documents import Section
from treeio.layout import Features, Label
from treeio.layout.hashing import label_hash

_SMALL_NUMBERS = 10_000


def label_table(info: Section) -> dict[int, str]:
    """The text of each hash, which the file has only if it was saved with a pool."""
    entries = info.sections("cat_features_hash") if info.content.get("cat_features_hash") else []
    return {entry.get("hash", int) & 0xFFFFFFFF: entry.get("value", str) for entry in entries}


def assign_codes(hashes: list[int], table: dict[int, str]) -> tuple[tuple[int, ...], tuple[Label, ...] | None]:
    """One feature's hashes in code order, and its labels if they can be known and arrays cannot be misread."""
    small = _hashes_of_small_numbers()
    if hashes and all(value in small for value in hashes):
        # Each number is its own code, so that an array means the same here as it does to CatBoost.
        count = max(small[value] for value in hashes) + 1
        return tuple(small)[:count], tuple(range(count))
    if hashes and all(value in table for value in hashes):
        labels = sorted(table[value] for value in hashes)
        by_label = {table[value]: value for value in hashes}
        all_numbers = all(re.fullmatch(r"-?[0-9]+", label) for label in labels)
        return tuple(by_label[label] for label in labels), None if all_numbers else tuple(labels)
    return tuple(hashes), None


def refuse_hashed_labels(features: Features) -> None:
    """No other format can match a label by its hash."""
    unknown = [f for f, hashes in features.label_hashes.items() if hashes and f not in features.labels]
    if unknown:
        raise ConversionError(
            f"The labels of {features.name(unknown[0])!r} are known only by CatBoost's hashes, which the target "
            'cannot compute. In CatBoost, call save_model("model.json", format="json", pool=training_pool) and '
            f"convert that file. Labels that are all numbers must lie from 0 to {_SMALL_NUMBERS - 1:,}."
        )


@cache
def _hashes_of_small_numbers() -> dict[int, int]:
    return {label_hash(number): number for number in range(_SMALL_NUMBERS)}

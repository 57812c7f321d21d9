"""Pair label lists that name no column with their features. The lists are in column order, one to a feature."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from treeio.errors import InputError
from treeio.layout import Features, Label, LabelList
from treeio.layout.arrays import Ints
from treeio.tables.cells import as_number, is_missing, plain
from treeio.tables.codebook import Codebook
from treeio.tables.columns import Column, Factor, factorize
from treeio.wording import quoted

Labels = dict[int, tuple[Label, ...]]

_BEYOND = 2**40


def narrow(candidates: Sequence[Ints], required: Iterable[int] = ()) -> list[Ints] | None:
    """Each list's candidates that are part of some whole pairing, or `None` if there is no such pairing.

    Candidates ascend. Each `required` feature must get a list.
    """
    needed = np.array(sorted(required), np.int64)
    forward = _reachable(candidates, needed)
    if forward is None:
        return None
    backward = _reachable([-features[::-1] for features in reversed(forward)], -needed[::-1])
    return None if backward is None else [-features[::-1] for features in reversed(backward)]


def _reachable(candidates: Sequence[Ints], required: Ints) -> list[Ints] | None:
    """The candidates that can follow one of the list before, without passing over a required feature."""
    stops = np.r_[-_BEYOND, required]
    steps = [np.array([-_BEYOND])]
    for features in (*candidates, np.array([_BEYOND])):
        earliest = stops[np.searchsorted(stops, features) - 1]
        steps.append(features[np.searchsorted(steps[-1], features) > np.searchsorted(steps[-1], earliest)])
    return steps[1:-1] if len(steps[-1]) else None


def settle(lists: Sequence[Sequence[Label]], candidates: Sequence[Ints]) -> tuple[Labels, tuple[LabelList, ...]]:
    """The lists that have one candidate left, by feature, and the others."""
    pairs = [(tuple(labels), features.tolist()) for labels, features in zip(lists, candidates, strict=True)]
    paired = {features[0]: labels for labels, features in pairs if len(features) == 1}
    return paired, tuple(LabelList(labels, tuple(features)) for labels, features in pairs if len(features) != 1)


def pair_from_table(features: Features, columns: Sequence[Column]) -> Labels:
    """Pair the lists that the file leaves open by what the table's columns hold."""
    lists = features.unpaired_labels
    in_question = {feature for unpaired in lists for feature in unpaired.candidates}
    held = {feature: _held(columns[feature]) for feature in in_question}
    stored = Codebook([label for unpaired in lists for label in unpaired.labels])
    labelled = {f for f in in_question if _is_declared(columns[f]) or _is_text(held[f], stored)}
    possible = [_possible(unpaired, held, labelled) for unpaired in lists]
    narrowed = narrow(possible, labelled)
    if narrowed is None:
        raise _ambiguous(features, sorted(labelled or in_question), [unpaired.labels for unpaired in lists])
    paired: Labels = {}
    for unpaired, owners in zip(lists, narrowed, strict=True):
        for feature in filter(held.__getitem__, owners.tolist()):
            if feature not in labelled and len(owners) > 1:
                if unpaired.labels == tuple(range(len(unpaired.labels))):
                    continue  # Each label is its own code, so it does not matter whose they are.
                raise _ambiguous(features, owners.tolist(), [unpaired.labels])
            if paired.setdefault(feature, unpaired.labels) != unpaired.labels:
                raise _ambiguous(features, [feature], [paired[feature], unpaired.labels])
    return paired


def _is_declared(column: Column) -> bool:
    return isinstance(column, Factor) and column.declared


def _is_text(values: list[object], stored: Codebook) -> bool:
    """An unknown word among numbers is a bad cell, which is reported as that."""
    words = [value for value in values if as_number(value) is None]
    has_numbers = not all(is_missing(as_number(value)) for value in values)
    return bool(words) and (not has_numbers or any(map(stored.knows, words)))


def _held(column: Column) -> list[object]:
    return [value for value in factorize(column).present() if isinstance(value, str) or not is_missing(value)]


def _possible(unpaired: LabelList, held: Mapping[int, list[object]], labelled: set[int]) -> Ints:
    """Text labels cannot belong to a column of numbers, unless those numbers spell them, nor numbers to booleans."""
    if not any(isinstance(label, str) for label in unpaired.labels):
        takes_booleans = set(unpaired.labels) <= {False, True}
        return np.array([f for f in unpaired.candidates if takes_booleans or not _are_booleans(held[f])], np.int64)
    codebook = Codebook(unpaired.labels)

    def could_own(values: list[object]) -> bool:
        return all(map(is_missing, values)) or any(codebook.knows(value) for value in values)

    return np.array([f for f in unpaired.candidates if f in labelled or could_own(held[f])], np.int64)


def _are_booleans(values: list[object]) -> bool:
    return bool(values) and all(plain(str(value)) in ("true", "false") for value in values)


def _ambiguous(features: Features, owners: list[int], lists: list[tuple[Label, ...]]) -> InputError:
    shown = "; ".join(f"[{quoted(labels)}]" for labels in lists[:5])
    return InputError(
        f"The model stores labels without their columns ({shown}), and it is ambiguous how they belong to "
        f"{quoted([features.name(feature) for feature in owners])}. Give the columns that were categories in "
        "training a category type, or name their labels with model.with_labels or --labels."
    )

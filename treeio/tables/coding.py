"""One column to the numbers that the trees compare: its own, or its labels' codes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from treeio.errors import InputError
from treeio.layout import Features
from treeio.layout.arrays import Floats, Ints
from treeio.tables.cells import as_number, is_missing
from treeio.tables.codebook import Codebook
from treeio.tables.columns import Factor
from treeio.tables.unseen import Tally
from treeio.wording import quoted


class CellError(InputError):
    """Keeps its row apart, so that a caller who works in batches can count from the table's start."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem

    def __str__(self) -> str:
        return f"Row {self.row}, {self.problem}"


@dataclass(frozen=True)
class Lookup:
    """The column `numbers[index]`, which is only worked out a block at a time."""

    numbers: Floats
    index: Ints

    def __len__(self) -> int:
        return len(self.index)

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return self.numbers.dtype

    def astype(self, dtype: DTypeLike) -> Self:
        with np.errstate(over="ignore"):
            return replace(self, numbers=self.numbers.astype(dtype))


def codes_of(name: str, column: Factor, codebook: Codebook, tally: Tally, missing: float | None) -> Lookup:
    """The model's code for each row's label. Unseen labels are tallied, and become NaN."""
    codes = np.array([*map(codebook.get, column.values), np.nan], np.float32)
    if len(doubtful := np.flatnonzero(np.isnan(codes[:-1]))):
        counts, unseen = column.counts(), []
        for i in doubtful[counts[doubtful] > 0].tolist():
            try:
                codes[i] = codebook[column.values[i]]
            except KeyError:
                if missing is None or as_number(column.values[i]) != missing:
                    unseen.append(i)
        if labels := [column.values[i] for i in unseen]:
            if np.isnan(codes).all() and all(isinstance(v, int | float) for v in labels) and not codebook.takes_numbers:
                raise InputError(
                    f"Column {name!r} holds numbers ({quoted(labels, 3)}), but its labels are text "
                    f"({quoted(codebook.labels, 3)}). Give the labels, or pass codes in a NumPy array."
                )
            tally.add(name, labels, int(counts[unseen].sum()))
    return Lookup(codes, column.index)


def numbers_of(name: str, column: Factor) -> Lookup:
    """The numbers in a column of objects or text."""
    numbers = [as_number(value) for value in column.values]
    if None in numbers and (bad := np.array([number is None for number in (*numbers, 0)])[column.index]).any():
        raise CellError(
            row := int(bad.argmax()),
            f"column {name!r}: {column.values[column.index[row]]!r:.60} is not a number. "
            "Correct it, or give this feature's labels with model.with_labels if it was an ordered category.",
        )
    return Lookup(np.array([*numbers, np.nan], np.float64), column.index)


def holds_codes(column: Factor) -> bool:
    """Whether a column means the same with or without the labels that the model was trained with."""
    if column.declared and list(column.values) != list(range(len(column.values))):
        return not column.present()
    return all(is_missing(v) or (not isinstance(v, str) and as_number(v) is not None) for v in column.values)


def no_labels(features: Features, feature: int) -> str:
    """Why a categorical feature cannot take labels, and what to do."""
    state = "damaged labels" if feature in features.damaged_labels else "no labels"
    return (
        f"The model file has {state} for this category, only codes. Give the labels in the order of training, "
        f"with model.with_labels({{{features.name(feature)!r}: [...]}}) or --labels, or pass the codes as numbers."
    )

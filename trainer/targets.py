"""Check a target, and turn its labels into class numbers."""

from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout import Ensemble, Label
from treeio.layout.arrays import Array, Bools, Floats, Ints
from treeio.tables.training import target_values

MAX_CLASSES = 1000
_FEW_WHOLE_NUMBERS = 10


def infer_objective(y: Array) -> str:
    """Classes if the target is text, has two values, or is a few consecutive whole numbers that each occur often."""
    present = y[~_is_missing(y)]
    distinct = set(present.tolist())
    if len(distinct) == 2:
        return "binary"
    if y.dtype.kind not in "iuf":
        return "multiclass"
    few = 2 < len(distinct) <= min(_FEW_WHOLE_NUMBERS, len(present) // 5)
    numbered = few and distinct in ({*range(len(distinct))}, {*range(1, len(distinct) + 1)})
    return "multiclass" if numbered else "squared_error"


def column_values(given: Any, n_rows: int, what: str) -> Array:
    """One present value for each row."""
    values = target_values(given)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (n_rows,):
        raise InputError(f"{what} has shape {values.shape}, but needs one value for each of the {n_rows:,} rows.")
    refuse(_is_missing(values), values, f"{what} is missing (NaN or empty)", "Drop those rows, or fill them in.")
    return values


def as_numbers(values: Array, what: str, advice: str = "") -> Floats:
    if values.dtype.kind not in "biuf":
        raise InputError(f"{what} must be numbers, but holds {values[:1].tolist()[0]!r}. {advice}".strip())
    numbers = values.astype(np.float64, copy=False)
    refuse(~(np.abs(numbers) < 1e30), numbers, f"{what} is infinite or beyond 1e30", "Drop those rows, or rescale.")
    return numbers


def refuse(bad: Bools, values: Array, problem: str, advice: str) -> None:
    if bad.any():
        first = int(bad.argmax())
        where = f"{np.count_nonzero(bad):,} of {len(bad):,} rows, first row {first:,} ({values[[first]].tolist()[0]!r})"
        raise InputError(f"{problem} in {where}. {advice}")


def find_classes(y: Array, binary: bool) -> tuple[Label, ...]:
    distinct = set(y.tolist()) if y.dtype == object else np.unique(y).tolist()
    if len(distinct) < 2:
        raise InputError(f"The target has only one class, {min(distinct)!r}. A classifier needs rows of at least two.")
    if binary and len(distinct) > 2:
        raise InputError(
            f'The target has {len(distinct):,} values, but "binary" needs 2. Use "multiclass", or regression.'
        )
    if len(distinct) > 2 and (odd := [label for label in distinct if isinstance(label, float) and label % 1]):
        raise InputError(f"The target holds fractions, such as {odd[0]:g}, which are not classes. Use regression.")
    if len(distinct) > MAX_CLASSES:
        raise InputError(
            f"The target has {len(distinct):,} values, and the limit is {MAX_CLASSES:,} classes. Is it an ID?"
        )
    if not all(isinstance(label, Label) for label in distinct):
        raise InputError("The target's classes must be text, numbers or booleans.")
    whole = (int(label) if isinstance(label, float) and label.is_integer() else label for label in distinct)
    return tuple(sorted(whole, key=lambda label: (isinstance(label, str), label)))


def classes_of(model: Ensemble) -> tuple[Label, ...]:
    return model.classes or tuple(range(max(2, model.n_outputs)))


def class_numbers(y: Array, classes: tuple[Label, ...]) -> Ints:
    number = {label: position for position, label in enumerate(classes)}
    distinct, which = (y, np.arange(len(y))) if y.dtype == object else np.unique(y, return_inverse=True)
    numbers = np.array([number.get(label, -1) for label in distinct.tolist()], np.int32)[which]
    refuse(numbers < 0, y, "The target is an unknown class", f"The model's classes are {list(classes[:20])}.")
    return numbers


def _is_missing(values: Array) -> Bools:
    return np.array([value is None for value in values], bool) if values.dtype == object else values != values

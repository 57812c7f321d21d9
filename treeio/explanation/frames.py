"""An `Explanation` as a table: the top reasons, or every contribution."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import polars as pl

from treeio.errors import InputError
from treeio.explanation.groups import Grouping, Groups
from treeio.explanation.result import Explanation
from treeio.layout.arrays import Floats, Ints

_CELLS_AT_ONCE = 1 << 20
_FEW_REASONS = 16


@dataclass(frozen=True)
class _Lines:
    """The row and the output that each line of a table is about."""

    why: Explanation
    row: Ints
    output: Ints

    @classmethod
    def every_output(cls, why: Explanation) -> "_Lines":
        return cls(why, *np.divmod(np.arange(why.margins.size), len(why.output_names)))

    def pick(self, array: Floats, part: slice = slice(None)) -> Floats:
        """From an array that has a last axis for the outputs if there are several, each line's entry."""
        if len(self.why.output_names) == 1:
            return array[part]
        return array[self.row[part], ..., self.output[part]]

    def heading(self) -> dict[str, pl.Series]:
        why, columns = self.why, {}
        if why.margins.ndim > 1:
            columns["row"] = pl.Series(self.row)
            columns["class" if why.is_multiclass else "output"] = pl.Series(why.output_names).gather(self.output)
        by_output = why.predictions.shape == why.margins.shape  # Not where the prediction is a class number.
        return columns | {
            "prediction": pl.Series(self.pick(why.predictions) if by_output else why.predictions[self.row])
        }

    def contributions(self, grouping: Grouping) -> Iterator[Floats]:
        """A few lines at a time."""
        step = max(1, _CELLS_AT_ONCE // self.why.features.count)
        for first in range(0, max(1, len(self.row)), step):
            yield grouping.join(self.pick(self.why.values, slice(first, first + step)))


def reasons_frame(why: Explanation, k: int, groups: Groups | None) -> pl.DataFrame:
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise InputError(f"The number of reasons must be 1 or more, not {k!r}.")
    grouping = Grouping(why.features, groups)
    predicted_class = why.is_multiclass and why.margins.ndim > 1
    lines = (
        _Lines(why, np.arange(len(why)), why.margins.argmax(axis=1)) if predicted_class else _Lines.every_output(why)
    )
    parts = [_largest(values, min(k, len(grouping.names))) for values in lines.contributions(grouping)]
    reasons, contributions = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    columns, names = lines.heading(), pl.Series(grouping.names)
    for rank, (reason, contribution) in enumerate(zip(reasons.T, contributions.T, strict=True), 1):
        columns[f"feature_{rank}"] = names.gather(reason)
        columns[f"value_{rank}"] = grouping.spell(why.data, lines.row, reason)
        columns[f"contribution_{rank}"] = pl.Series(contribution)
    return pl.DataFrame(columns)


def contributions_frame(why: Explanation, groups: Groups | None) -> pl.DataFrame:
    grouping, lines = Grouping(why.features, groups), _Lines.every_output(why)
    names = [f"contribution_{name}" for name in grouping.names]
    if len(set(names)) < len(names):
        names = [f"{name}_{position}" for position, name in enumerate(names)]
    heading = pl.DataFrame(lines.heading() | {"base_value": pl.Series(lines.pick(why.base_values))})
    return heading.hstack(pl.concat(pl.from_numpy(part, names, orient="row") for part in lines.contributions(grouping)))


def _largest(values: Floats, k: int) -> tuple[Ints, Floats]:
    """The columns and values of each line's k largest magnitudes. Of equals, the earlier comes first."""
    size = np.abs(values)
    if k > _FEW_REASONS:
        columns = np.argsort(-size, axis=1, kind="stable")[:, :k]
    else:
        columns = np.empty((len(values), k), np.int64)
        for column in columns.T:
            column[:] = size.argmax(axis=1)
            size[np.arange(len(size)), column] = -1
    return columns, np.take_along_axis(values, columns, axis=1)

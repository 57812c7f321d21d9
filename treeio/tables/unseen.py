"""Count the labels that a model has never seen, and report them once."""

import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Literal

from treeio.errors import InputError
from treeio.wording import quoted

Unseen = Literal["warn", "error"]

_MOST_LABELS = 1000
"""How many of a column's unseen labels are remembered, so that a stream of any length takes the same memory."""


class UnseenLabelWarning(UserWarning):
    """Some labels were not in the training data, and scored as missing."""


def check_unseen(unseen: object) -> None:
    if unseen not in ("warn", "error"):
        raise InputError(f'`unseen` must be "warn" or "error", not {unseen!r}.')


class Tally:
    """The unseen labels of one table, which may come in many batches."""

    def __init__(self, unseen: Unseen) -> None:
        check_unseen(unseen)
        self._refuses = unseen == "error"
        self._rows: Counter[str] = Counter()
        self._labels: dict[str, list[object]] = {}

    def add(self, column: str, labels: list[object], rows: int) -> None:
        self._rows[column] += rows
        self._labels[column] = list(dict.fromkeys([*self._labels.get(column, []), *labels]))[: _MOST_LABELS + 1]
        if self._refuses:
            raise InputError(f'{self._describe()} Correct them, or score them as missing with unseen="warn".')

    def warn(self) -> None:
        if self._rows:
            warnings.warn(f"{self._describe()} They score as missing.", UnseenLabelWarning, stacklevel=_caller_level())

    def _describe(self) -> str:
        parts = []
        for column, rows in self._rows.items():
            labels = self._labels[column]
            shown = quoted(labels) if len(labels) <= _MOST_LABELS else f"{quoted(labels[:5])} and many more"
            parts.append(f"column {column!r} has {shown} in {rows:,} {'row' if rows == 1 else 'rows'}")
        return f"Labels unseen in training: {'; '.join(parts)}."


def _caller_level() -> int:
    """The `stacklevel` of the first frame outside treeio."""
    package, level = str(Path(__file__).parents[1]), 1
    while (frame := sys._getframe(level)).f_back and frame.f_code.co_filename.startswith(package):
        level += 1
    return level

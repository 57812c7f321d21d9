"""A list of integer lists, held in two flat arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from treeio.layout.arrays import Array, Bools, Ints, Record, check_offsets, offsets, spans


@dataclass(frozen=True, eq=False)
class Ragged(Record):
    """List i is `items[start[i] : start[i + 1]]`."""

    start: Ints
    items: Ints

    def __post_init__(self) -> None:
        self._freeze("start", np.int64, None)
        self._freeze("items", np.int32, None)
        check_offsets(self.start, len(self.items), "lists")

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.zeros(count + 1, np.int64), np.zeros(0, np.int32))

    @classmethod
    def of_sets(cls, count: int, owner: Ints, items: Ints) -> Self:
        """`count` sorted lists without repeats, from non-negative items and the list that each belongs to."""
        pairs = owner.astype(np.int64) << 32 | items.astype(np.int64)
        if (pairs[1:] <= pairs[:-1]).any():
            pairs = np.unique(pairs)
        return cls(offsets(np.bincount(pairs >> 32, minlength=count)), pairs & 0xFFFFFFFF)

    def __len__(self) -> int:
        return len(self.start) - 1

    def __getitem__(self, index: int) -> Ints:
        return self.items[self.start[index] : self.start[index + 1]]

    @property
    def sizes(self) -> Ints:
        return np.diff(self.start)

    @property
    def owner(self) -> Ints:
        """The list that each item belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def keys(self) -> Ints:
        """Each item joined with its owner in one number. These ascend if every list does."""
        return self.owner << 32 | self.items

    def contains(self, lists: Ints, items: Ints) -> Bools:
        """Whether each of the given lists, which must be sorted, holds the item beside it."""
        held = self.small_items[lists] >> items.astype(np.uint64) & 1 != 0
        if len(self.items) and len(large := np.flatnonzero(items >= 64)):
            wanted = lists[large].astype(np.int64) << 32 | items[large]
            held[large] = self.keys.take(self.keys.searchsorted(wanted), mode="clip") == wanted
        return np.asarray(held)

    @cached_property
    def small_items(self) -> Array:
        """For each list, a bit for each item below 64. NumPy shifts any other out altogether."""
        bits = np.zeros(len(self), np.uint64)
        np.add.at(bits, self.owner, 1 << self.items.astype(np.uint64))
        return bits

    def positions(self, lists: Ints) -> Ints:
        """Where the items of the given lists lie in `items`."""
        return spans(self.start[lists], self.sizes[lists])

    def take(self, lists: Ints) -> Self:
        if len(self.items) == 0:
            return self.empty(len(lists))
        return type(self)(offsets(self.sizes[lists]), self.items[self.positions(lists)])

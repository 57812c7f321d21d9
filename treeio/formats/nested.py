"""List the nodes of trees that a JSON document nests inside one another."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.documents import numbers
from treeio.layout.arrays import Array, Ints


@dataclass(frozen=True)
class Nodes:
    """`start`, `left` and `right` are as `arrange` takes them, and each tree is breadth first."""

    items: list[dict[str, Any]]
    start: Ints
    left: Ints

    @property
    def right(self) -> Ints:
        return self.left + 1

    def field(self, split_key: str | None, leaf_key: str | None, default: Any, required: bool = False) -> list[Any]:
        """A field that splits and leaves name differently. Nodes of a kind that has no key get the default."""
        keys = [leaf_key if left < 0 else split_key for left in self.left.tolist()]
        values = [
            node.get(key, None if required else default) if key else default
            for node, key in zip(self.items, keys, strict=True)
        ]
        if None in values:
            node = values.index(None)
            tree = np.searchsorted(self.start, node, "right") - 1
            raise ModelFormatError(f"tree {tree}: a node lacks its {keys[node]!r}")
        return values

    def floats(self, split_key: str | None, leaf_key: str | None, required: bool = False) -> Array:
        values = self.field(split_key, leaf_key, np.nan, required)
        return numbers(values, np.float64, f"the nodes' {leaf_key or split_key!r}")

    def integers(self, split_key: str | None, leaf_key: str | None, required: bool = False) -> Array:
        values = self.field(split_key, leaf_key, 0, required)
        return numbers(values, np.int64, f"the nodes' {leaf_key or split_key!r}")


def flatten(roots: list[Any], left_key: str, right_key: str) -> Nodes:
    items: list[dict[str, Any]] = []
    start, left = [0], []
    for tree, root in enumerate(roots):
        queue = [root]
        for node in queue:
            if not isinstance(node, dict):
                raise ModelFormatError(f"tree {tree}: a node is absent or is not an object")
            if left_key in node or right_key in node:
                left.append(len(queue))
                queue += [node.get(left_key), node.get(right_key)]
            else:
                left.append(-1)
        items += queue
        start.append(len(items))
    return Nodes(items, np.array(start), np.array(left, np.int64))

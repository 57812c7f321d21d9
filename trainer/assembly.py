"""Grown trees to `Trees`, in the conventions of the model that they join."""

from dataclasses import replace
from typing import Any

import numpy as np

from treeio.layout import Conventions, Ragged, SplitKind, Trees, arrange
from treeio.layout.arrays import offsets
from treeio.layout.trees import NODE_COLUMNS
from treeio.trainer.binning import Bins
from treeio.trainer.grower import Tree


def assemble(grown: list[Tree], bins: Bins, n_outputs: int, conventions: Conventions) -> Trees:
    # Joined as bytes, because `concatenate` compares every pair of record types field by field.
    nodes, splits, hessians = (np.frombuffer(b"".join(field), field[0].dtype) for field in zip(*grown, strict=True))
    is_split = nodes["left"] >= 0
    piece = np.where(is_split, splits["feature"], 0)
    categorical = is_split & bins.categorical[piece]
    threshold = bins.edges[piece, splits["last_bin"]].astype(conventions.input_precision)
    swapped = categorical & (not conventions.listed_go_left)
    if not conventions.equal_goes_left:
        # Infinity is below no threshold, so a split that parts all values from the missing ones sends them right.
        takes_all = is_split & ~categorical & (threshold == np.inf)
        with np.errstate(over="ignore"):
            threshold, swapped = np.where(takes_all, -np.inf, np.nextafter(threshold, np.inf)), swapped | takes_all
    at = np.flatnonzero(categorical)
    owner, listed = np.nonzero(np.unpackbits(splits["listed"][at].astype("<u8").view(np.uint8), 1, bitorder="little"))
    return arrange(
        offsets([len(tree.nodes) for tree in grown]),
        nodes["left"] + swapped,
        nodes["left"] + ~swapped,
        feature=bins.feature[piece],
        threshold=np.where(categorical, np.nan, threshold),
        kind=categorical * np.uint8(SplitKind.CATEGORICAL),
        default_left=(splits["missing_left"] != 0) ^ swapped,
        value=nodes["value"].astype(conventions.sum_precision),
        cover=nodes["last"] - nodes["first"],
        hessian=hessians,
        gain=splits["gain"],
        categories=Ragged.of_sets(len(nodes), at[owner], bins.edges[piece[at[owner]], listed].astype(np.int64)),
        output=np.arange(len(grown)) % n_outputs,
    )


def joined(old: Trees, new: Trees) -> Trees:
    names = (*NODE_COLUMNS, "value", "output", "weight")
    columns: dict[str, Any] = {name: np.concatenate([getattr(old, name), getattr(new, name)]) for name in names}
    sizes = np.append(old.categories.sizes, new.categories.sizes)
    return replace(
        new,
        start=np.append(old.roots, old.n_nodes + new.start),
        categories=Ragged(offsets(sizes), np.append(old.categories.items, new.categories.items)),
        **columns,
    )

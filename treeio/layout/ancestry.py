"""What lies above a node. An edge goes by the node that it leads to."""

import numpy as np

from treeio.layout.arrays import Ints
from treeio.layout.trees import Trees


def earlier_edges(trees: Trees) -> Ints:
    """For each split, the last edge above it that tests the same feature. It is -1 where there is none."""
    earlier = np.full(trees.n_nodes, -1)
    split = edge = trees.splits[trees.parent[trees.splits] >= 0]
    feature = trees.feature[split]
    while len(split):
        above = trees.parent[edge]
        found = trees.feature[above] == feature
        earlier[split[found]] = edge[found]
        climbing = ~found & (trees.parent[above] >= 0)
        split, edge, feature = split[climbing], above[climbing], feature[climbing]
    return earlier

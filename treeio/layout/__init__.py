"""`Ensemble`: the immutable, validated flat arrays that every other layer reads or writes. NumPy only."""

from treeio.layout.conventions import Conventions
from treeio.layout.ensemble import Ensemble, Rounds, Source
from treeio.layout.features import Features, Label, LabelList
from treeio.layout.objective import Link, Objective, Task
from treeio.layout.ordering import arrange
from treeio.layout.ragged import Ragged
from treeio.layout.rules import Rules, fold
from treeio.layout.trees import LinearLeaves, SplitKind, Trees

__all__ = [
    "Conventions",
    "Ensemble",
    "Features",
    "Label",
    "LabelList",
    "LinearLeaves",
    "Link",
    "Objective",
    "Ragged",
    "Rounds",
    "Rules",
    "Source",
    "SplitKind",
    "Task",
    "Trees",
    "arrange",
    "fold",
]

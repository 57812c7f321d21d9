"""The columns that a model expects."""

from dataclasses import dataclass, field

from treeio.errors import ModelFormatError
from treeio.layout import limits

Label = str | int | float | bool


@dataclass(frozen=True)
class LabelList:
    """Category labels that the file stores without saying whose they are."""

    labels: tuple[Label, ...]
    candidates: tuple[int, ...]
    """The features that they could belong to."""


@dataclass(frozen=True)
class Features:
    count: int
    names: tuple[str, ...] | None = None
    """`None` if the model has no real names, so that columns go by position."""
    categorical: frozenset[int] = frozenset()
    """`Ensemble` adds every feature that has a categorical split."""
    labels: dict[int, tuple[Label, ...]] = field(default_factory=dict)
    """A label's code is its position. An ordered category has labels but numeric splits."""
    damaged_labels: frozenset[int] = frozenset()
    """Features whose labels the file holds in a form that cannot be trusted."""
    unpaired_labels: tuple[LabelList, ...] = ()
    """In column order."""
    label_hashes: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """For a source that matches labels by `hashing.label_hash`: the hashes that splits test. A code is a position."""

    def __post_init__(self) -> None:
        limits.check_count(self.count, "features", limits.MAX_FEATURES, least=1)
        if self.names is not None and len(self.names) != self.count:
            raise ModelFormatError(f"the model has {self.count} features but {len(self.names)} feature names")
        if self.names is not None and not all(isinstance(name, str) for name in self.names):
            raise ModelFormatError("a feature name is not text")
        candidates = (feature for unpaired in self.unpaired_labels for feature in unpaired.candidates)
        for feature in (*self.categorical, *self.labels, *self.damaged_labels, *self.label_hashes, *candidates):
            if not 0 <= feature < self.count:
                raise ModelFormatError(f"categories are given for feature {feature}, but there are only {self.count}")

    def name(self, feature: int) -> str:
        """The feature's name, or `f0`, `f1` and so on where it has none."""
        return self.names[feature] if self.names else f"f{feature}"

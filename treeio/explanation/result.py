"""`Explanation`: the SHAP values of some rows, and the ways to read them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from treeio.explanation.rows import spell
from treeio.extras import needs_extra
from treeio.layout import Features
from treeio.layout.arrays import Floats, Ints

if TYPE_CHECKING:
    import polars as pl

    from treeio.explanation.groups import Groups


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """On every row, `base_values + values.sum(axis=1)` is the margin. Several outputs add a last axis to each."""

    values: Floats
    """Each feature's contribution, with shape (rows, features)."""
    base_values: Floats
    """The mean margin, repeated for each row: of the training rows by their cover, or of the background."""
    margins: Floats
    predictions: Floats
    """What `predict` returns."""
    data: Floats
    """The rows, with codes for labels and NaN where missing. An array of floats is kept as given, not copied."""
    features: Features
    output_names: tuple[str, ...]
    is_multiclass: bool
    unit: str
    """What the values, base values and margins are measured in."""
    method: Literal["path-dependent", "interventional"]

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<treeio.Explanation: {self.method} SHAP values of shape {self.values.shape}, in {self.unit}>"

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.features.names or tuple(map(self.features.name, range(self.features.count)))

    def shown(self, rows: Ints, features: Ints) -> pl.Series:
        """The label or number in each of these cells, as text, and null where it is missing."""
        return spell(self.features, np.asarray(features), self.data[rows, features])

    def reasons(self, k: int = 3, groups: Groups | None = None) -> pl.DataFrame:
        """Each row's prediction, and the `k` features that moved it most, with their values and contributions.

        `groups` joins columns into one reason, as in `{"colour": ["colour_red", "colour_blue"]}` or
        `{"colour": "colour_*"}`. A multiclass model gives the reasons for the class that it predicts.
        """
        from treeio.explanation.frames import reasons_frame

        return reasons_frame(self, k, groups)

    def to_frame(self, groups: Groups | None = None) -> pl.DataFrame:
        """Each row's prediction, base value and every contribution. With several outputs, a line for each."""
        from treeio.explanation.frames import contributions_frame

        return contributions_frame(self, groups)

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that package's plots. They show labels in place of codes."""
        with needs_extra("shap"):
            import shap

        display = self.data.astype(object) if self.features.labels else None
        if display is not None:
            for feature in self.features.labels:
                text = self.shown(np.arange(len(self)), np.full(len(self), feature))
                display[:, feature] = text.fill_null("missing").to_numpy()
        return shap.Explanation(
            self.values,
            self.base_values,
            self.data,
            display_data=display,
            feature_names=list(self.feature_names),
            output_names=list(self.output_names) if self.values.ndim == 3 else None,
        )

"""What changed from one model to another, whatever formats they came in."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from treeio.errors import InputError
from treeio.inspection.changes import Change, feature_changes, match_features, model_changes, parameter_changes
from treeio.inspection.display import Result, Section, Table
from treeio.inspection.importance import Importance
from treeio.inspection.lineage import find_lineage
from treeio.inspection.text import percent
from treeio.layout import Ensemble
from treeio.layout.arrays import Ints
from treeio.plain import plain
from treeio.wording import shortened

SHOWN_SHIFTS = 10
SMALLEST_SHOWN_SHIFT = 0.0005


class Shift(NamedTuple):
    """A feature's share of each model's importance."""

    feature: str
    old: float
    new: float


class Diff(Result):
    def __init__(self, old: Ensemble, new: Ensemble, data: Any = None, keep: Sequence[str] = ()) -> None:
        counterpart = match_features(old.features, new.features)
        self.lineage = find_lineage(old, new, counterpart)
        self.changes = model_changes(old, new)
        self.features = list(feature_changes(old.features, new.features, counterpart))
        self.parameters = parameter_changes(old, new)
        self._by, self.importance = _shifts(old, new, counterpart)
        """Every feature, the largest shift first."""
        self.scores = None
        """With data, a `Movement`."""
        if data is not None:
            from treeio.inspection.movement import Movement

            self.scores = Movement(old, new, data, keep, np.array_equal(counterpart, np.arange(len(counterpart))))
        elif keep:
            raise InputError("`keep` names columns of the data, so it needs data too.")

    @property
    def continues(self) -> bool:
        """Whether the new model is the old one with more trees."""
        return self.lineage.kind == "continues"

    def to_dict(self) -> dict[str, Any]:
        lists = {"changes": self.changes, "features": self.features, "parameters": self.parameters}
        content = {
            "lineage": asdict(self.lineage),
            **{name: [entry._asdict() for entry in entries] for name, entries in lists.items()},  # type: ignore[attr-defined]
            "importance_by": self._by,
            "importance": [shift._asdict() for shift in self.importance],
            "scores": self.scores and self.scores.to_dict(),
        }
        return dict(plain(content))

    def sections(self) -> list[Section]:
        shifts = [
            [shortened(feature, 60), percent(old), percent(new), f"{100 * (new - old):+.1f}"]
            for feature, old, new in self.importance[:SHOWN_SHIFTS]
            if abs(new - old) >= SMALLEST_SHOWN_SHIFT
        ]
        parts = {
            "Model": self.changes and Section("Model", table=_change_table(self.changes)),
            "Features": self.features and Section("Features", points=[change.message for change in self.features]),
            "Parameters": self.parameters and Section("Parameters", table=_change_table(self.parameters)),
            "Importance": shifts
            and Section(
                f"Importance, as a share of {self._by.replace('_', ' ')}",
                table=Table(["feature", "old", "new", "points"], shifts, "<>>>"),
            ),
        }
        quiet = ", ".join(name.lower() for name, part in parts.items() if not part)
        verdict = Section(
            "Comparison", points=[self.lineage.message, *([f"No recorded change in: {quiet}."] if quiet else [])]
        )
        return [verdict, *(part for part in parts.values() if part), *(self.scores.sections() if self.scores else [])]


def compare(old: Ensemble, new: Ensemble, data: Any = None, keep: Sequence[str] = ()) -> Diff:
    return Diff(old, new, data, keep)


def _shifts(old: Ensemble, new: Ensemble, counterpart: Ints) -> tuple[str, list[Shift]]:
    """The measure that both models record, and each feature's shares of it."""
    before, after = Importance(old), Importance(new)
    if before.by != after.by:
        before, after = before.ranked("splits"), after.ranked("splits")
    names = dict(enumerate(before.features)) | dict(zip(counterpart.tolist(), after.features, strict=True))
    if new.features.names is None:
        names |= dict(enumerate(before.features))
    shares = np.zeros((old.features.count + new.features.count, 2))
    shares[: old.features.count, 0], shares[counterpart, 1] = before.share, after.share
    shifts = [Shift(name, *shares[feature].tolist()) for feature, name in names.items()]
    by = " and ".join(dict.fromkeys([before.by, after.by]))
    return by, sorted(shifts, key=lambda shift: -abs(shift.new - shift.old))


def _change_table(changes: list[Change]) -> Table:
    rows = [[what, *(shortened(side or "(none)", 56) for side in sides)] for what, *sides in changes]
    return Table(["", "old", "new"], rows, "<<<")

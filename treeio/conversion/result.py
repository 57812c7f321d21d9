"""What `verify` found."""

from dataclasses import asdict, dataclass
from typing import Any

from treeio.plain import plain


@dataclass(frozen=True)
class Mismatch:
    """Why two models differ. Only `reason` is set when they differ outside their trees."""

    reason: str
    row: tuple[float, ...] | None = None
    """A row on which they differ, with codes for categories."""
    data_row: int | None = None
    """That row's position in `data`, if it came from there."""
    values: dict[str, float] | None = None
    """The part of the row that matters, by feature name."""
    margins: tuple[float, float] | None = None
    """What each model gives the link for `output`."""
    output: int | None = None
    tree: int | None = None
    node: int | None = None
    """The split at which the row's paths part, or else its leaf, numbered as in the model's file."""
    feature: str | None = None
    splits: tuple[str, str] | None = None
    """That place in each model, in words."""

    def __str__(self) -> str:
        lines = [self.reason]
        if self.values is not None:
            origin = "Row" if self.data_row is None else f"Row {self.data_row:,} of the data"
            lines.append(f"{origin}: {', '.join(f'{name!r} = {value!r}' for name, value in self.values.items())}")
        if self.margins:
            lines.append(f"Margins of output {self.output}: {self.margins[0]:.9g} and {self.margins[1]:.9g}")
        if self.splits:
            lines += [f"First model: {self.splits[0]}", f"Second model: {self.splits[1]}"]
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Verification:
    """True if the models agree."""

    engine: str
    rows: int = 0
    """The rows tried: every probe, on the tree that it was built for and on that tree's counterpart, and `data`."""
    whole_rows: int = 0
    """How many rows `engine` scored with every tree."""
    largest_difference: float = 0.0
    """Between the two models' margins over those rows, or for ONNX between their outputs."""
    mismatch: Mismatch | None = None
    notes: tuple[str, ...] = ()
    """How the models differ by their formats' nature."""
    float32_only: bool = False
    """Whether only one model rounds its inputs, so that the proof covers float32 rows and `data`, and no others."""

    @property
    def agree(self) -> bool:
        return self.mismatch is None

    def __bool__(self) -> bool:
        return self.agree

    def __repr__(self) -> str:
        verdict = "The models agree" + " on float32 rows, but can differ on float64 rows" * self.float32_only
        lines = [f"{verdict}." if self.mismatch is None else f"The models differ. {self.mismatch}"]
        if self.whole_rows:
            lines += [
                f"Rows tried: {self.rows:,} ({self.whole_rows:,} through every tree)",
                f"Largest difference: {self.largest_difference:.3g}",
            ]
        return "\n".join([*lines, f"Engine: {self.engine}", *(f"Note: {note}" for note in self.notes)])

    def to_dict(self) -> dict[str, Any]:
        """Everything, in the types of strict JSON."""
        return {"agree": self.agree, **plain(asdict(self))}

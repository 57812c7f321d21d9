"""The figure that every plot returns, and the style that they share."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from treeio.errors import InputError
from treeio.files import StrPath, replacing
from treeio.layout.arrays import Floats
from treeio.wording import printable, shortened

INK, MUTED, FAINT = "#1f2933", "#6b7683", "#dde2e8"
LOW, HIGH, MARK = "#2f6fb5", "#d9622b", "#12805c"
LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", [LOW, "#b48ac4", HIGH])
MOST_PIXELS, LONGEST_SIDE = 60e6, 60e3

styled = matplotlib.rc_context(
    {
        "text.parse_math": False,  # A name with dollar signs is not a formula.
        "text.usetex": False,
        "svg.fonttype": "none",  # Text stays text, which can be searched and shows in any script.
        "svg.hashsalt": "treeio",
        "font.size": 9,
        "text.hinting": "no_hinting",  # Text is then as wide at every resolution.
        **dict.fromkeys(["text.color", "ytick.labelcolor", "xtick.labelcolor"], INK),
        **dict.fromkeys(["axes.labelcolor", "xtick.color", "ytick.color"], MUTED),
        **dict.fromkeys(["axes.edgecolor", "grid.color"], FAINT),
        **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
        "axes.axisbelow": True,
        "axes.titlelocation": "left",
        "axes.titleweight": "bold",
        "axes.titlesize": 11,
        "axes.prop_cycle": cycler(color=[LOW, HIGH, MARK, "#8a5cb8", "#c79a1e", "#3aa6b9", "#c2527f", MUTED]),
    }
)
"""Decorates whatever draws or saves, since matplotlib makes some labels only as it saves."""


class Picture(Figure):
    """A matplotlib figure that shows in a notebook without pyplot, and saves whole or not at all."""

    def save(self, path: StrPath) -> None:
        """Write SVG or PNG, by the suffix."""
        format = Path(path).suffix.lower().removeprefix(".")
        if format not in ("svg", "png"):
            raise InputError(f"Cannot tell which kind of picture {path} should be. End its name with .svg or .png.")
        with replacing(path) as draft:
            draft.write_bytes(self.to_bytes(format))

    @styled
    def to_bytes(self, format: str = "svg") -> bytes:
        width, height = self.get_size_inches()
        dpi = min(150, (MOST_PIXELS / (width * height)) ** 0.5, LONGEST_SIDE / max(width, height))
        content = io.BytesIO()
        with warnings.catch_warnings():
            if format == "svg":  # The viewer's fonts draw the text.
                warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.savefig(content, format=format, dpi=dpi, metadata={"Date": None} if format == "svg" else None)
        return content.getvalue()

    def _repr_svg_(self) -> str:
        return self.to_bytes("svg").decode()


def new_chart(title: str, height: float = 3.8) -> tuple[Picture, Axes]:
    picture = Picture(figsize=(7.2, height), layout="constrained")
    axes = picture.add_subplot()
    axes.set_title(shortened(printable(title), 70))
    return picture, axes


def new_row_chart(title: str, names: Sequence[str], quantity: str, row_height: float = 0.27) -> tuple[Picture, Axes]:
    """A chart with a named row at y = 0, 1 and so on, from the top."""
    picture, axes = new_chart(title, 1.1 + row_height * len(names))
    axes.set_yticks(range(len(names)), [shortened(printable(name), 44) for name in names])
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=printable(quantity))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return picture, axes


def drawable(values: ArrayLike) -> Floats:
    """Without the largest floats, which stand in for infinity and would overflow an axis."""
    numbers = np.asarray(values, np.float64)
    return np.where(np.abs(numbers) < 1e300, numbers, np.nan)

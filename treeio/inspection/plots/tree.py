"""A tree from left to right, with a line of text for each leaf, so that it stays readable at any size."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.textpath import text_to_path
from rich.cells import cell_len

from treeio.inspection.excerpt import Excerpt, whole_number
from treeio.inspection.phrases import Phrases
from treeio.inspection.plots.picture import FAINT, HIGH, INK, LOW, MARK, MUTED, Picture, styled
from treeio.inspection.text import counted, rounded
from treeio.inspection.trace import encode_row
from treeio.layout import Ensemble, Trees, fold
from treeio.layout.arrays import Bools, Floats, Ints
from treeio.layout.routing import reached_leaves

MOST_ENDS, MOST_LEVELS = 512, 64
"""Unless a depth is given, a larger tree is cut where it would pass these."""
FONT, ROW, PAD, GAP, MARGIN, HEAD = 9, 19, 5, 18, 14, 58
"""In points, the unit of the whole layout."""
_TINTS = LinearSegmentedColormap.from_list("tints", [LOW, "white", HIGH])


@styled
def plot_tree(
    ensemble: Ensemble, tree: int = 0, row: Any = None, depth: int | None = None, missing: float | None = None
) -> Picture:
    if row is not None:
        ensemble, row = encode_row(ensemble, row, missing)
    excerpt = Excerpt(ensemble, whole_number(tree, "tree"), depth)
    if depth is None:
        excerpt = Excerpt(ensemble, tree, _readable_depth(excerpt.trees))
    trees, on_path = excerpt.trees, np.zeros(excerpt.trees.n_nodes, bool)
    if row is not None:
        on_path[trees.path_to(reached_leaves(trees, fold(excerpt.ensemble), row)[0, 0])] = True
    drawing = _Drawing(excerpt, on_path)
    title, caption = excerpt.title(0).replace("tree", "Tree", 1), _caption(excerpt, row is not None)
    width = max(drawing.right, MARGIN + _width(caption), MARGIN + 1.5 * _width(title)) + MARGIN
    height = drawing.y.max() + ROW
    picture = Picture(figsize=(width / 72, height / 72))
    axes = picture.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    axes.text(MARGIN, 22, title, fontsize=11, weight="bold")
    axes.text(MARGIN, 37, caption, color=MUTED)
    drawing.draw(axes)
    return picture


class _Drawing:
    """Each node is a box that holds the condition for getting there. An end has its value beside it."""

    def __init__(self, excerpt: Excerpt, on_path: Bools) -> None:
        self._trees = trees = excerpt.trees
        self._on_path, phrases = on_path, Phrases(excerpt.ensemble, most=5)
        self._nodes = nodes = np.flatnonzero(excerpt.is_shown)  # Breadth first, so these are 0, 1, 2 and so on.
        self._ends = ends = (order := excerpt.depth_first())[excerpt.is_end[order]]
        self._conditions = ["all rows", *phrases.conditions(nodes[1:])]
        self._values = [
            text if trees.is_leaf[end] else "..." for end, text in zip(ends, phrases.values(ends), strict=True)
        ]
        self._notes = [_note(trees, end) for end in ends]

        self._width = _box_widths(self._conditions)
        self._x, self.y = np.full(len(nodes), float(MARGIN)), np.zeros(len(nodes))
        self.y[ends] = HEAD + ROW * np.arange(len(ends))
        levels = trees.levels[1 : excerpt.depth + 1]
        for level in levels:
            self._x[level] = (self._x + self._width)[trees.parent[level]] + GAP
        for level in reversed(levels):
            self.y[trees.parent[level[::2]]] = self.y[level].reshape(-1, 2).mean(axis=1)
        self._value_x, self._value_width = (self._x + self._width)[ends], _box_widths(self._values)
        self.right = float((self._value_x + self._value_width + _box_widths(self._notes)).max())

    def draw(self, axes: Axes) -> None:
        self._draw_lines(axes)
        marked, ends = self._on_path[self._nodes], self._ends
        edges = np.where(marked, MARK, "#c3cad3")
        _draw_boxes(axes, self._x, self.y, self._width, np.where(marked, "#dcf3ea", "#f6f8fa"), edges)
        _draw_boxes(axes, self._value_x, self.y[ends], self._value_width, self._tints(), edges[ends])
        for xs, ys, texts, color in [
            (self._x, self.y, self._conditions, INK),
            (self._value_x, self.y[ends], self._values, INK),
            (self._value_x + self._value_width, self.y[ends], self._notes, MUTED),
        ]:
            for x, y, text in zip(xs, ys, texts, strict=True):
                axes.text(x + PAD, y + FONT / 3, text, color=color)

    def _draw_lines(self, axes: Axes) -> None:
        children = self._nodes[1:]
        children = children[np.argsort(self._on_path[children], kind="stable")]  # The path is drawn on top.
        parents, x, y = self._trees.parent[children], self._x[children], self.y[children]
        corners = [(x - GAP, self.y[parents]), (x - GAP / 2, self.y[parents]), (x - GAP / 2, y), (x, y)]
        with np.errstate(all="ignore"):
            share = np.nan_to_num(self._trees.cover[children] / self._trees.cover[0]).clip(0, 1)
        marked = self._on_path[children]
        colors, widths = np.where(marked, MARK, "#aab3be"), np.maximum(0.6 + 4 * share, 2 * marked)
        axes.add_collection(LineCollection(list(np.transpose(corners, (2, 0, 1))), colors=colors, linewidths=widths))

    def _tints(self) -> Any:
        """Blue below the middle leaf's value and orange above it, or around zero where the leaves differ in sign."""
        trees = self._trees
        if trees.leaf_width > 1 or trees.linear:
            return FAINT
        values = np.nan_to_num(trees.value[:, 0])
        leaves = values[trees.is_leaf]
        middle = 0 if leaves.min() < 0 < leaves.max() else np.median(leaves)
        strength = (values[self._ends] - middle) / (np.abs(leaves - middle).max() or 1)
        return _TINTS(0.5 + 0.3 * np.sign(strength) * np.sqrt(np.abs(strength)) * trees.is_leaf[self._ends])


def _draw_boxes(axes: Axes, x: Floats, y: Floats, width: Floats, fills: Any, edges: Any) -> None:
    top, bottom = y - ROW * 0.4, y + ROW * 0.4
    corners = np.transpose([(x, top), (x + width, top), (x + width, bottom), (x, bottom)], (2, 0, 1))
    axes.add_collection(PolyCollection(list(corners), facecolors=fills, edgecolors=edges, linewidths=0.7, zorder=2))


def _readable_depth(trees: Trees) -> int:
    ends: Ints = (np.cumsum([len(level) for level in trees.levels]) + 1) // 2
    return min(int((ends <= MOST_ENDS).sum()) - 1, MOST_LEVELS)


def _caption(excerpt: Excerpt, has_row: bool) -> str:
    trees = excerpt.trees
    parts = {
        f"{counted(int(trees.is_leaf.sum()), 'leaf', 'leaves')}, depth {trees.tree_depth[0]}.": True,
        f"Shown to depth {excerpt.depth}.": not excerpt.is_shown.all(),
        "Thicker lines have more cover.": trees.n_nodes > 1 and not np.isnan(trees.cover[0]),
        "The row's path is green.": has_row,
    }
    return " ".join(part for part, applies in parts.items() if applies)


def _note(trees: Trees, end: int) -> str:
    cover = "" if np.isnan(trees.cover[end]) else f", cover {rounded(trees.cover[end], 4)}"
    return f"{'leaf' if trees.is_leaf[end] else 'node'} {trees.number[end]}{cover}"


def _box_widths(texts: list[str]) -> Floats:
    return np.array([_width(text) + 2 * PAD for text in texts])


def _width(text: str) -> float:
    return sum(map(_advance, text))


@cache
def _advance(character: str) -> float:
    """Adding these up is far faster than laying out each text."""
    font = FontProperties(size=FONT)
    if not get_font(findfont(font)).get_char_index(ord(character)):
        return 0.6 * FONT * cell_len(character)
    wide, narrow = (text_to_path.get_text_width_height_descent(f"|{text}|", font, False)[0] for text in (character, ""))
    return wide - narrow

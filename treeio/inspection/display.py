"""A result is laid out once, as sections, and those are shown as plain text, in colour or as HTML."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from textwrap import wrap
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from treeio.inspection.text import json_text
from treeio.wording import printable

if TYPE_CHECKING:
    from rich.text import Text

WIDTH = 100

Line = tuple[str, str]
"""Text and its rich style."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    """"<" or ">" for each column."""

    def _columns(self) -> list[tuple[str, list[str]]]:
        """The alignment and cells of each column that has something to say."""
        columns = ([printable(cell) for cell in column] for column in zip(self.header, *self.rows, strict=True))
        return [(side, cells) for side, cells in zip(self.align, columns, strict=True) if set(cells[1:]) - {"", "-"}]

    def lines(self) -> Iterator[Line]:
        padded = []
        for side, cells in self._columns():
            width = max(map(cell_len, cells))
            padded.append([f"{cell:{side}{width + len(cell) - cell_len(cell)}}" for cell in cells])
        for position, row in enumerate(zip(*padded, strict=True)):
            yield f"  {'  '.join(row)}".rstrip(), "" if position else "cyan"

    def html(self) -> str:
        columns = [
            [_cell("td" if position else "th", cell, side) for position, cell in enumerate(cells)]
            for side, cells in self._columns()
        ]
        return f"<table>{''.join('<tr>' + ''.join(row) + '</tr>' for row in zip(*columns, strict=True))}</table>"


@dataclass(frozen=True)
class Section:
    """Any of these parts, in this order."""

    title: str
    facts: dict[str, str] = field(default_factory=dict)
    table: Table | None = None
    points: Sequence[str] = ()
    note: str = ""

    def lines(self) -> Iterator[Line]:
        yield printable(self.title), "bold"
        width = max(map(len, self.facts), default=0)
        for name, fact in self.facts.items():
            yield from _paragraph(f"  {name:{width}}  ", fact)
        if self.table:
            yield from self.table.lines()
        for point in self.points:
            yield from _paragraph("  - ", point)
        yield from _paragraph("  ", self.note)

    def html(self, heading: str = "h4") -> str:
        facts = "".join(f"<tr>{_cell('th', name)}{_cell('td', fact)}</tr>" for name, fact in self.facts.items())
        points = "".join(_cell("li", point) for point in self.points)
        parts = [
            _cell(heading, self.title),
            facts and f'<table class="facts">{facts}</table>',
            self.table.html() if self.table else "",
            points and f"<ul>{points}</ul>",
            self.note and _cell("p", self.note),
        ]
        return "".join(parts)


class Result(ABC):
    """Shows well with `print`, in rich and in a notebook."""

    @abstractmethod
    def sections(self) -> list[Section]: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Everything, in the types of strict JSON."""

    def to_json(self) -> str:
        return json_text(self.to_dict(), indent=True)

    def _lines(self) -> list[Line]:
        return [line for section in self.sections() for line in [("", ""), *section.lines()]][1:]

    def __repr__(self) -> str:
        return "\n".join(text for text, _ in self._lines())

    def __rich__(self) -> "Text":
        from rich.text import Text

        return Text("\n").join(Text(text, style) for text, style in self._lines())

    def _repr_html_(self) -> str:
        # The classes keep a notebook from typesetting a name that has dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(part.html() for part in self.sections())}</div>'


def _paragraph(opening: str, text: str) -> Iterator[Line]:
    indent = " " * len(opening)
    for line in wrap(printable(text), WIDTH, initial_indent=opening, subsequent_indent=indent, break_on_hyphens=False):
        yield line, ""


def _cell(tag: str, text: str, side: str = "<") -> str:
    return f'<{tag} style="text-align:{"left" if side == "<" else "right"}">{escape(printable(text))}</{tag}>'

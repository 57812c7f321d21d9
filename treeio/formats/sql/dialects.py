"""What differs between the engines, and how names, text and numbers are spelled for each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from treeio.errors import ConversionError

_GROUP = 50


@dataclass(frozen=True)
class Dialect:
    title: str
    as_number: str
    """A column as float64, with NULL for NaN."""
    as_text: str
    float_format: str
    infinity: str
    fence: str
    """Ends a subquery so that the planner computes its columns once, instead of pasting them into every use."""
    table_wrappers: tuple[str, ...] = ()
    greatest: str = "greatest"
    least: str = "least"
    identity_of_name: Callable[[str], str] = str.lower
    """Two names are the same column if this makes them equal."""
    max_columns: float = math.inf
    max_nesting: float = math.inf
    """Of CASE in CASE."""
    escapes_backslashes: bool = False

    def number(self, value: float) -> str:
        if math.isnan(value):
            return "NULL"
        if math.isinf(value):
            return self.infinity if value > 0 else f"-{self.infinity}"
        text = self.float_format.format(value)
        # Without an exponent DuckDB reads a decimal, whose conversion can be one step off.
        return text if "e" in text or "::" in text else f"{text}e0"

    def name(self, name: str) -> str:
        if not name:
            raise ConversionError("SQL cannot refer to a column or table that has no name. Save it as ONNX or C.")
        return _quoted(name, '"')

    def text(self, text: str) -> str:
        if self.escapes_backslashes and "\\" in text:  # This form does not depend on a server setting.
            return "E" + _quoted(text.replace("\\", "\\\\"), "'")
        return _quoted(text, "'")


DIALECTS = {
    "duckdb": Dialect(
        "DuckDB",
        as_number="nullif(CAST({0} AS DOUBLE), 'NaN')",
        as_text="CAST({0} AS VARCHAR)",
        float_format="{!r}",
        infinity="'Infinity'::DOUBLE",
        fence="",
    ),
    "postgresql": Dialect(
        "PostgreSQL",
        as_number="nullif(CAST({0} AS float8), 'NaN')",
        as_text="CAST({0} AS text)",
        float_format="{!r}::float8",
        infinity="'Infinity'::float8",
        fence="\n  OFFSET 0",
        # A query that looks costly is compiled to machine code, which for 1,000 trees takes minutes and cannot be
        # cancelled. These limits drop no row, but the planner guesses that each keeps a tenth.
        table_wrappers=("(SELECT * FROM {} AS t\n    LIMIT (SELECT NULL::bigint))",) * 6,
        identity_of_name=lambda name: name.encode()[:63].decode(errors="ignore"),
        max_columns=1664,
        escapes_backslashes=True,
    ),
    "sqlite": Dialect(
        "SQLite",
        # A bare cast would read the empty text that `.import` stores for a blank cell as zero.
        as_number="CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) END",
        as_text="CAST({0} AS TEXT) COLLATE BINARY",
        # SQLite can misround the shortest digits of a float.
        float_format="{:.18e}",
        infinity="9e999",
        fence="\n  LIMIT -1 OFFSET 0",
        greatest="max",
        least="min",
        max_columns=2000,
        max_nesting=12,
    ),
}


def grouped(items: Sequence[str], separator: str, function: str = "") -> str:
    """Join items in nested groups, since engines limit both the depth of an expression and a function's arguments."""
    while len(items) > 1:
        groups = (items[first : first + _GROUP] for first in range(0, len(items), _GROUP))
        items = [f"{function}({separator.join(group)})" if len(group) > 1 else group[0] for group in groups]
    return items[0]


def _quoted(text: str, mark: str) -> str:
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
        raise ConversionError(f"SQL cannot hold {text!r:.60}, which has a NUL or is not Unicode. Save it as ONNX.")
    return f"{mark}{text.replace(mark, mark * 2)}{mark}"

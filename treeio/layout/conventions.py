"""How the library that made a model compares and adds."""

from dataclasses import dataclass
from typing import Literal, get_args

from treeio.errors import ModelFormatError

Precision = Literal["float32", "float64"]


@dataclass(frozen=True)
class Conventions:
    """The defaults are the plainest choices: float64 throughout, and left if `x <= threshold`."""

    input_precision: Precision = "float64"
    """Inputs are rounded to this before they are compared."""
    integer_precision: Precision = "float64"
    """What an array of integers or booleans is cast to."""
    sum_precision: Precision = "float64"
    """Leaves are added in this, and results have it as their dtype."""
    equal_goes_left: bool = True
    zero_band: float = 0.0
    """An input no farther than this from zero is read as zero."""
    listed_go_left: bool = True
    """The side that a categorical split's listed categories take."""
    negative_fraction_is_category_zero: bool = False
    """Whether a value between -1 and 0 is category 0. Otherwise it is no category."""
    absent_is_missing: bool = False
    """Whether an entry that a sparse matrix leaves out is missing. Otherwise it is zero."""

    def __post_init__(self) -> None:
        for precision in (self.input_precision, self.integer_precision, self.sum_precision):
            if precision not in get_args(Precision):
                raise ModelFormatError(f"unknown precision {precision!r}")
        if not 0 <= self.zero_band < 1:
            raise ModelFormatError(f"the zero band {self.zero_band} is not a tiny positive number")

"""What a `.treeio` file holds. Files outlive releases, so these names never change with the layout's."""

from typing import NamedTuple

FORMAT = "treeio"
VERSION = 1
METADATA = "metadata"

_INTEGERS = ("<i4", "<i8")
_FLOATS = ("<f4", "<f8")


class Member(NamedTuple):
    dtypes: tuple[str, ...]
    """The first of these that loses nothing is written."""
    dimensions: int = 1


MEMBERS = {
    METADATA: Member(("|u1",)),
    "base_margin": Member(_FLOATS),
    "round_start": Member(_INTEGERS),
    "tree_start": Member(_INTEGERS),
    "tree_output": Member(("<i4",)),
    "tree_weight": Member(_FLOATS),
    "node_feature": Member(("<i4",)),
    "node_threshold": Member(_FLOATS),
    "node_kind": Member(("|u1",)),
    "node_default_left": Member(("|b1",)),
    "node_value": Member(_FLOATS, 2),
    "node_cover": Member(_FLOATS),
    "node_hessian": Member(_FLOATS),
    "node_gain": Member(_FLOATS),
    "node_number": Member(("<i4",)),
    "category_start": Member(_INTEGERS),
    "category_code": Member(("<i4",)),
    "linear_constant": Member(_FLOATS),
    "linear_start": Member(_INTEGERS),
    "linear_feature": Member(("<i4",)),
    "linear_coefficient": Member(_FLOATS),
    "coefficients": Member(_FLOATS, 2),
}

NODE_ARRAYS = ("feature", "threshold", "kind", "default_left", "value", "cover", "hessian", "gain", "number")
CONVENTIONS = {
    "input_precision": str,
    "integer_precision": str,
    "sum_precision": str,
    "equal_goes_left": bool,
    "zero_band": float,
    "listed_go_left": bool,
    "negative_fraction_is_category_zero": bool,
    "absent_is_missing": bool,
}

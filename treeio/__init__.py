"""Inspect, score, explain, convert and train gradient-boosted tree models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from treeio.errors import ConversionError, InputError, ModelFormatError, TreeioError
from treeio.model import Model, diff, from_model, load, verify

if TYPE_CHECKING:
    from treeio.inspection import plots
    from treeio.training import train

__all__ = [
    "ConversionError",
    "InputError",
    "Model",
    "ModelFormatError",
    "TreeioError",
    "diff",
    "from_model",
    "load",
    "plots",
    "train",
    "verify",
]


def __getattr__(name: str) -> Any:
    # These two load numba and matplotlib, which a look at a file does without.
    if name == "train":
        return import_module("treeio.training").train
    if name == "plots":
        return import_module("treeio.inspection.plots")
    raise AttributeError(f"module 'treeio' has no attribute {name!r}")

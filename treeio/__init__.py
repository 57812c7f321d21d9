"""Inspect, score, explain, convert and train gradient-boosted tree models."""

from treeio.errors import ConversionError, InputError, ModelFormatError, TreeioError
from treeio.model import Model, load

__all__ = ["ConversionError", "InputError", "Model", "ModelFormatError", "TreeioError", "load"]

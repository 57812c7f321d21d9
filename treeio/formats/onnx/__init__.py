"""Write a model as an ONNX graph."""

from treeio.formats.onnx.writer import write_onnx

__all__ = ["write_onnx"]

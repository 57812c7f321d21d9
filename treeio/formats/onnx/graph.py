"""A graph under construction, whose values are known by their names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from treeio.errors import ConversionError
from treeio.extras import needs_extra

with needs_extra("onnx"):
    import onnx
    from onnx import helper, numpy_helper

_OPSETS = {"": 21, "ai.onnx.ml": 5}
_IR_VERSION = 10
_MAX_BYTES = 2**31 - 1


class Graph:
    def __init__(self, public_names: Sequence[str]) -> None:
        self._model = onnx.ModelProto(
            ir_version=_IR_VERSION,
            producer_name="treeio",
            opset_import=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            graph=onnx.GraphProto(name="model"),
        )
        self._graph = self._model.graph
        # More underscores than any input starts with, so that no name is taken twice.
        self._prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in public_names))

    def input(self, name: str, dtype: DTypeLike, *shape: int) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, _type(dtype), ["rows", *shape]))
        return name

    def output(self, value: str, name: str, dtype: DTypeLike, *shape: int) -> None:
        self._graph.node.append(helper.make_node("Cast", [value], [name], to=_type(dtype)))
        self._graph.output.append(helper.make_tensor_value_info(name, _type(dtype), ["rows", *shape]))

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float64) -> str:
        name = f"{self._prefix}constant{len(self._graph.initializer)}"
        with np.errstate(over="ignore"):
            self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def apply(self, operator: str, *inputs: str, domain: str = "", results: int = 1, **attributes: Any) -> str:
        """Add a node and return its first result. A list attribute holds integers, and an array is a tensor."""
        name = f"{self._prefix}{operator}{len(self._graph.node)}"
        outputs = [name, *(f"{name}.{extra}" for extra in range(1, results))]
        node = self._graph.node.add(op_type=operator, domain=domain, input=inputs, output=outputs)
        for key, value in attributes.items():
            if isinstance(value, list):  # `make_attribute` would check the items' types one by one.
                node.attribute.add(name=key, type=onnx.AttributeProto.INTS, ints=value)
            else:
                given = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                node.attribute.append(helper.make_attribute(key, given))
        return name

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.apply("Cast", value, to=_type(dtype))

    def columns(self, matrix: str, positions: ArrayLike) -> str:
        return self.apply("Gather", matrix, self.constant(positions, np.int64), axis=1)

    def side_by_side(self, matrices: Sequence[str]) -> str:
        return self.apply("Concat", *matrices, axis=1) if len(matrices) > 1 else matrices[0]

    def finish(self, metadata: dict[str, str]) -> bytes:
        helper.set_model_props(self._model, metadata)
        if self._model.ByteSize() > _MAX_BYTES:
            raise ConversionError("An ONNX file holds 2 GB at most. Convert fewer rounds, or save the model as C.")
        return bytes(self._model.SerializeToString())


def _type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

"""The graph's inputs, and the matrix that the model reads from them."""

import math

import numpy as np

from treeio.errors import ConversionError
from treeio.formats.exports import first_repeat, refuse_uncertain_labels
from treeio.formats.onnx.graph import Graph
from treeio.layout import Ensemble, Label


def matrix_input(graph: Graph, ensemble: Ensemble, name: str, precision: str) -> str:
    matrix = graph.input(name, precision, ensemble.features.count)
    return _as_read(graph, ensemble, matrix, precision)


def named_inputs_of(graph: Graph, ensemble: Ensemble, output: str, precision: str) -> str:
    features = ensemble.features
    names = [features.name(feature) for feature in range(features.count)]
    if (clash := first_repeat([*names, output, ""])) is not None:
        raise ConversionError(
            f"An ONNX input needs a name of its own, and {clash!r} is empty or taken. Write it without named inputs."
        )
    refuse_uncertain_labels(ensemble)
    second_axis, columns = graph.constant([1], np.int64), []
    for feature, name in enumerate(names):
        labels = features.labels.get(feature)
        column = _codes(graph, name, labels, precision) if labels else graph.input(name, precision)
        columns.append(graph.apply("Unsqueeze", column, second_axis))
    return _as_read(graph, ensemble, graph.side_by_side(columns), precision)


def _codes(graph: Graph, name: str, labels: tuple[Label, ...], precision: str) -> str:
    """An unseen label becomes NaN. Labels that are numbers come as float64, which keeps long ones apart."""
    is_text = any(isinstance(label, str) for label in labels)
    keys = np.array([str(label) for label in labels], object) if is_text else np.array(labels, np.float64)
    if len(set(keys)) < len(labels):
        raise ConversionError(
            f"Two labels of {name!r} are the same as {'text' if is_text else 'float64'}, which is how ONNX would "
            "take them. Write it without named inputs, and give it codes."
        )
    codes = graph.apply(
        "LabelEncoder",
        graph.input(name, keys.dtype),
        domain="ai.onnx.ml",
        keys_tensor=keys,
        values_tensor=np.arange(len(labels), dtype=np.float64),
        default_tensor=np.array([np.nan]),
    )
    return graph.cast(codes, precision)


def _as_read(graph: Graph, ensemble: Ensemble, matrix: str, precision: str) -> str:
    """Round the values as the source does, and turn the one that stands for missing into NaN."""
    dtype = ensemble.conventions.input_precision
    if not math.isnan(ensemble.missing):
        narrowest = "float32" if "float32" in (precision, dtype) else "float64"
        is_missing = graph.apply("Equal", graph.cast(matrix, narrowest), graph.constant(ensemble.missing, narrowest))
        matrix = graph.apply("Where", is_missing, graph.constant(np.nan, precision), matrix)
    return matrix if precision == dtype else graph.cast(matrix, dtype)

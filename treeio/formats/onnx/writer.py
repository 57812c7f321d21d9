"""An `Ensemble` to an ONNX file."""

import json
from typing import get_args

from treeio.errors import InputError
from treeio.formats.catboost.labels import refuse_hashed_labels
from treeio.formats.exports import result_width
from treeio.formats.onnx.graph import Graph
from treeio.formats.onnx.inputs import matrix_input, named_inputs_of
from treeio.formats.onnx.links import add_link
from treeio.formats.onnx.margins import add_margins
from treeio.layout import Ensemble
from treeio.layout.conventions import Precision

INPUT, OUTPUT = "features", "prediction"


def write_onnx(ensemble: Ensemble, *, precision: Precision = "float64", named_inputs: bool = False) -> bytes:
    """A graph whose output has the shape and dtype of `Model.predict`.

    It takes numbers of the given precision: one matrix with codes for categories, or with `named_inputs` a vector
    for each feature, with labels for categories.
    """
    if precision not in get_args(Precision):
        raise InputError(f'`precision` must be "float64" or "float32", not {precision!r}.')
    refuse_hashed_labels(ensemble.features)
    graph = Graph([INPUT, OUTPUT, *(ensemble.features.names or ())])
    if named_inputs:
        matrix = named_inputs_of(graph, ensemble, OUTPUT, precision)
    else:
        matrix = matrix_input(graph, ensemble, INPUT, precision)
    results = add_link(graph, ensemble, add_margins(graph, ensemble, matrix))
    if (width := result_width(ensemble)) == 1:
        graph.output(graph.columns(results, 0), OUTPUT, ensemble.conventions.sum_precision)
    else:
        graph.output(results, OUTPUT, ensemble.conventions.sum_precision, width)
    return graph.finish(_metadata(ensemble))


def _metadata(ensemble: Ensemble) -> dict[str, str]:
    features = ensemble.features
    facts = {
        "feature_names": features.names,
        "labels": {features.name(feature): labels for feature, labels in sorted(features.labels.items())},
        "classes": ensemble.classes,
        "objective": ensemble.objective.name,
    }
    return {key: json.dumps(value) for key, value in facts.items() if value}

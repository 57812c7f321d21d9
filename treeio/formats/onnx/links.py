"""Links from ordinary operators. Runtimes disagree about `post_transform`, and approximate `Sigmoid`."""

from typing import assert_never

import numpy as np

from treeio.formats.exports import EXPECTILE_GAP
from treeio.formats.onnx.graph import Graph
from treeio.layout import Ensemble, Link


def add_link(graph: Graph, ensemble: Ensemble, margins: str) -> str:
    apply, constant = graph.apply, graph.constant
    if (divisor := ensemble.margin_divisor) != 1:
        margins = apply("Div", margins, constant(divisor))
    match link := ensemble.objective.link:
        case Link.IDENTITY:
            return margins
        case Link.SIGMOID:
            power = apply("Exp", apply("Mul", margins, constant(-ensemble.objective.scale)))
            return apply("Reciprocal", apply("Add", power, constant(1)))
        case Link.EXP:
            return apply("Exp", margins)
        case Link.SOFTPLUS:
            return _softplus(graph, margins)
        case Link.SIGNED_SQUARE:
            return apply("Mul", margins, apply("Abs", margins))
        case Link.STEP:
            return graph.cast(apply("Greater", margins, constant(0)), np.float64)
        case Link.SOFTMAX:
            return apply("Softmax", margins, axis=1)
        case Link.ARGMAX:
            return apply("ArgMax", margins, axis=1)
        case Link.SORTED:
            return apply("TopK", margins, constant([ensemble.n_outputs], np.int64), results=2, axis=1, largest=0)
        case Link.RISING:
            is_first = constant(np.arange(ensemble.n_outputs) == 0, bool)
            steps = apply("Where", is_first, margins, apply("Add", _softplus(graph, margins), constant(EXPECTILE_GAP)))
            return apply("CumSum", steps, constant(1, np.int64))
        case _:
            assert_never(link)


def _softplus(graph: Graph, margins: str) -> str:
    """`max(m, 0) + log(1 + exp(-|m|))`, which cannot overflow. onnxruntime has no float64 `Softplus`."""
    apply = graph.apply
    rest = apply("Log", apply("Add", apply("Exp", apply("Neg", apply("Abs", margins))), graph.constant(1)))
    return apply("Add", apply("Max", margins, graph.constant(0)), rest)

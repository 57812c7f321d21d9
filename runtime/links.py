"""Margins to outputs, in the margins' own precision and in the libraries' order of operations."""

import numpy as np

from treeio.layout import Ensemble, Link
from treeio.layout.arrays import Floats
from treeio.runtime.jit import helper, kernel


@kernel
def _sigmoid(margins: Floats, scale: float) -> None:
    real = margins.dtype.type
    largest = real(88.7 if margins.itemsize == 4 else np.inf)  # Where float32's exp would overflow.
    for i in range(len(margins)):
        for k in range(margins.shape[1]):
            power = -real(scale) * margins[i, k]
            margins[i, k] = real(1) / (real(1) + np.exp(largest if power > largest else power))


@kernel
def _exp(margins: Floats) -> None:
    for i in range(len(margins)):
        for k in range(margins.shape[1]):
            margins[i, k] = np.exp(margins[i, k])


@kernel
def _softmax(margins: Floats) -> None:
    for i in range(len(margins)):
        largest, total = margins[i, 0], 0.0
        for k in range(margins.shape[1]):
            largest = max(largest, margins[i, k])
        for k in range(margins.shape[1]):
            margins[i, k] = np.exp(margins[i, k] - largest)
            total += margins[i, k]
        for k in range(margins.shape[1]):
            margins[i, k] /= margins.dtype.type(total)


@helper
def _softplus(margin: float) -> float:
    return margin + np.log1p(np.exp(-margin)) if margin > 0 else np.log1p(np.exp(margin))  # type: ignore[no-any-return]


@kernel
def _rising(margins: Floats) -> None:
    for i in range(len(margins)):
        for k in range(1, margins.shape[1]):
            margins[i, k] = margins[i, k - 1] + margins.dtype.type(1e-6) + _softplus(margins[i, k])


def apply_link(ensemble: Ensemble, margins: Floats) -> Floats:
    """Turn margins of shape (rows, outputs) into outputs, in place. `Link.ARGMAX` leaves one column."""
    objective = ensemble.objective
    if objective.averaged and ensemble.n_rounds:
        margins /= ensemble.n_rounds
    match objective.link:
        case Link.IDENTITY:
            pass
        case Link.SIGMOID:
            _sigmoid(margins, objective.scale)
        case Link.SOFTMAX:
            _softmax(margins)
        case Link.EXP:
            _exp(margins)
        case Link.RISING:
            _rising(margins)
        case Link.SOFTPLUS:
            with np.errstate(over="ignore"):
                np.log1p(np.exp(margins), out=margins)
        case Link.SIGNED_SQUARE:
            margins *= np.abs(margins)
        case Link.STEP:
            margins[:] = margins > 0
        case Link.SORTED:
            margins.sort(axis=1)
        case Link.ARGMAX:
            margins[:, 0] = margins.argmax(axis=1)
            return margins[:, :1]
    return margins

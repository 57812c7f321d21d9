"""Margins to outputs, in the margins' own precision and in the libraries' order of operations."""

from collections.abc import Callable

import numpy as np

from treeio.layout import Ensemble, Link, Objective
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


@np.errstate(over="ignore")
def _plain_softplus(margins: Floats) -> None:
    np.log1p(np.exp(margins), out=margins)


def _argmax(margins: Floats) -> None:
    margins[:, 0] = margins.argmax(axis=1)


def link_of(objective: Objective, n_rounds: int) -> Callable[[Floats], object] | None:
    """What turns margins of shape (rows, outputs) into outputs in place, or `None` if they are the outputs."""
    links: dict[Link, Callable[[Floats], object] | None] = {
        Link.IDENTITY: None,
        Link.SIGMOID: lambda margins: _sigmoid(margins, objective.scale),
        Link.SOFTMAX: _softmax,
        Link.EXP: _exp,
        Link.RISING: _rising,
        Link.SOFTPLUS: _plain_softplus,
        Link.SIGNED_SQUARE: lambda margins: np.multiply(margins, np.abs(margins), out=margins),
        Link.STEP: lambda margins: np.copyto(margins, margins > 0),
        Link.SORTED: lambda margins: margins.sort(axis=1),
        Link.ARGMAX: _argmax,
    }
    link = links[objective.link]
    if not objective.averaged or n_rounds == 0:
        return link

    def average_first(margins: Floats) -> None:
        margins /= n_rounds
        if link:
            link(margins)

    return average_first


def apply_link(ensemble: Ensemble, margins: Floats) -> Floats:
    """Turn margins of shape (rows, outputs) into outputs, in place. `Link.ARGMAX` leaves one column."""
    if link := link_of(ensemble.objective, ensemble.n_rounds):
        link(margins)
    return margins[:, :1] if ensemble.objective.link is Link.ARGMAX else margins

"""What each objective minimises: where the margins start, and their gradients and hessians.

Margins have shape (outputs, rows). Gradients and hessians have that shape too, or one that broadcasts to it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treeio.errors import InputError
from treeio.layout import Link, Objective
from treeio.layout.arrays import Array, Floats
from treeio.trainer.examples import Part
from treeio.trainer.ranking import lambda_gradients
from treeio.trainer.refitting import Centre, huber_centre, quantile
from treeio.wording import did_you_mean

Derivatives = tuple[ArrayLike, ArrayLike]
GradientFunction = Callable[[Array, Floats], Derivatives]

LINKS = {
    **dict.fromkeys(["squared_error", "absolute_error", "huber", "quantile", "lambdarank"], Link.IDENTITY),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], Link.EXP),
    "binary": Link.SIGMOID,
    "multiclass": Link.SOFTMAX,
}


@dataclass(frozen=True)
class Loss:
    base_margin: ArrayLike
    derivatives: GradientFunction
    rowwise: bool = True
    """Whether the derivatives may be asked for any run of rows, and not only for all."""
    centres: tuple[Centre, ...] = ()
    """If given, what each output's leaves are refitted to."""
    largest_step: float = np.inf
    """Bounds a leaf, before the learning rate."""


def named_objective(name: Any, settings: dict[str, Any]) -> Objective:
    if callable(name):
        return Objective("custom")
    if not isinstance(name, str) or name not in LINKS:
        guess = did_you_mean(name, LINKS)
        raise InputError(f"There is no objective {name!r}.{guess} Choose from {', '.join(LINKS)}, or give a function.")
    own = {"quantile": "quantiles", "huber": "huber_delta", "tweedie": "tweedie_power"}.get(name)
    link = Link.SORTED if name == "quantile" and len(settings["quantiles"]) > 1 else LINKS[name]
    return Objective(name, name, link, settings={own: settings[own]} if own else {})


def loss_for(objective: Objective, training: Part, n_classes: int, threads: int) -> Loss:
    y, weight, settings = training.y, training.weight, objective.settings
    mean = np.average(y, weights=weight)
    match objective.loss:
        case "squared_error":
            return Loss(mean, lambda y, margins: (margins - y, 1))
        case "absolute_error" | "quantile":
            shares = settings.get("quantiles", [0.5])
            pinball = partial(_pinball, np.array(shares, np.float32)[:, None])
            return _refitted(training, pinball, *(partial(quantile, share) for share in shares))
        case "huber":
            delta = settings["huber_delta"]
            return _refitted(training, partial(_huber, delta), partial(huber_centre, delta))
        case "poisson" | "gamma" | "tweedie":
            power = {"poisson": 1, "gamma": 2}.get(objective.loss) or settings["tweedie_power"]
            # Far from the optimum, Newton's step on an exponential overshoots without limit.
            return Loss(np.log(mean), partial(_tweedie, power), largest_step=3)
        case "binary":
            share = np.clip(mean, 1e-15, 1 - 1e-15)
            return Loss(np.log(share / (1 - share)), _logistic)
        case "multiclass":
            return Loss(np.log(np.maximum(np.bincount(y, weight, n_classes) / weight.sum(), 1e-15)), _softmax)
    return Loss(0.0, lambda_gradients(training, threads), rowwise=False)


def custom_loss(function: GradientFunction, n_outputs: int) -> Loss:
    """The user's function sees margins as `predict` shapes them, and may keep or change what it is given."""

    def derivatives(y: Array, margins: Floats) -> Derivatives:
        shaped = margins[0] if n_outputs == 1 else margins.T
        try:
            gradient, hessian = (np.asarray(part, np.float32) for part in function(y.copy(), shaped.copy()))
            fits = gradient.shape == shaped.shape and hessian.shape in (shaped.shape, ())
        except (TypeError, ValueError) as error:
            raise InputError(f"The objective must return (gradient, hessian), but failed: {error}") from error
        if not fits or (hessian < 0).any():
            raise InputError(
                f"The objective must return a gradient and a hessian of at least 0, of shape {shaped.shape}."
            )
        return gradient.T, hessian.T

    return Loss(np.zeros(n_outputs), derivatives, rowwise=False)


def _refitted(training: Part, derivatives: GradientFunction, *centres: Centre) -> Loss:
    return Loss([centre(training.y, training.uneven_weight) for centre in centres], derivatives, centres=centres)


def _pinball(shares: Floats, y: Array, margins: Floats) -> Derivatives:
    """A row that is hit exactly pulls neither way. Otherwise rows tied at the top would look like those below them."""
    return (margins > y) - shares * (margins != y), 1


def _huber(delta: float, y: Array, margins: Floats) -> Derivatives:
    return (margins - y).clip(-delta, delta), 1


def _tweedie(power: float, y: Array, margins: Floats) -> Derivatives:
    observed, expected = y * np.exp((1 - power) * margins), np.exp((2 - power) * margins)
    return expected - observed, (2 - power) * expected + (power - 1) * observed


def _logistic(y: Array, margins: Floats) -> Derivatives:
    probability = 1 / (1 + np.exp(-margins.astype(np.float32)))
    return np.subtract(probability, y, dtype=np.float32), probability * (1 - probability)


def _softmax(y: Array, margins: Floats) -> Derivatives:
    probability: Floats = margins.astype(np.float32)
    probability -= probability.max(axis=0)
    probability = np.exp(probability, out=probability) / probability.sum(axis=0)
    n_classes = len(margins)
    is_class = y == np.arange(n_classes, dtype=y.dtype)[:, None]
    # All classes step at once and one is redundant, which Friedman's factor allows for.
    return probability - is_class, n_classes / (n_classes - 1) * probability * (1 - probability)

"""`treeio.train`."""

from collections.abc import Iterable
from typing import Any

from treeio.formats.reading import ModelSource
from treeio.model import Model, Table, ensemble_of
from treeio.progress import progress as progress_bar
from treeio.trainer.boosting import Callback, Round, boost
from treeio.trainer.examples import Examples, Validation
from treeio.trainer.losses import GradientFunction
from treeio.trainer.parameters import Parameters, as_list
from treeio.trainer.problem import pose


def train(
    X: Table,
    y: Any,
    objective: str | GradientFunction | None = None,
    *,
    weight: Any = None,
    groups: Any = None,
    categorical: Iterable[str | int] = (),
    validation: Validation = None,
    start_from: Model | ModelSource | None = None,
    callbacks: Iterable[Callback] = (),
    progress: bool = False,
    threads: int | None = None,
    **parameters: Any,
) -> Model:
    """Train a model. The same data and seed give the same model on any number of threads.

    y, weight, groups
        A value for each row, or the name of a column of `X`. `groups` says which query a row is in, for ranking.
    objective
        "squared_error" (the default), "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie", "binary",
        "multiclass", "lambdarank", or a function from `(y, margins)` to `(gradient, hessian)`.
    categorical
        Numeric columns to treat as categories. Text and unordered categorical columns always are.
    validation
        A share of the rows to hold out, or `(X, y[, weight[, groups]])`, or a dict of those by name.
    start_from
        A model, or its file, to add rounds to. Its objective is the default.
    callbacks
        Each is called with a `Round` after every round, and can stop training by returning `True`.
    parameters
        The fields of `treeio.trainer.parameters.Parameters`.
    """
    chosen, start = Parameters.named(parameters), None if start_from is None else ensemble_of(start_from)
    problem = pose(Examples(X, y, weight, groups), validation, objective, categorical, start, chosen)
    with progress_bar("Training", progress) as advance:

        def show(done: Round) -> None:
            advance(done.number / chosen.rounds, str(done))

        return Model(boost(problem, chosen, [*[show] * progress, *as_list("callbacks", callbacks)], threads))

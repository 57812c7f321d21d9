"""The boosting loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from treeio.errors import InputError
from treeio.layout import Ensemble, Source, Task
from treeio.layout.arrays import Floats, offsets
from treeio.runtime.jit import lean_kernel
from treeio.runtime.links import apply_link
from treeio.runtime.scorer import Scorer
from treeio.runtime.threads import count_threads, run_in_chunks
from treeio.scoring import TableScorer
from treeio.trainer.assembly import assemble, joined
from treeio.trainer.examples import TRAINING, Part
from treeio.trainer.grower import Grower, Tree, threads_for
from treeio.trainer.losses import Loss, custom_loss, loss_for
from treeio.trainer.metrics import Metric, choose_metrics
from treeio.trainer.parameters import Parameters
from treeio.trainer.problem import Problem
from treeio.trainer.refitting import refit, restore_monotony
from treeio.trainer.sampling import Sampler
from treeio.trainer.table import bin_table

_CHUNK_CELLS = 1 << 15
"""Gradients are worked out this many at a time, so that NumPy's temporaries stay in the cache."""

Scores = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Round:
    """What a callback is told."""

    number: int
    """Counted from 1."""
    scores: Scores
    """Each metric on each set. Empty unless there are validation sets or `metrics`."""

    def __str__(self) -> str:
        shown = [f"{name} {metric} {value:.5g}" for name, own in self.scores.items() for metric, value in own.items()]
        return ", ".join([f"round {self.number}", *shown])


Callback = Callable[[Round], object]


def boost(problem: Problem, parameters: Parameters, callbacks: Sequence[Callback], threads: int | None) -> Ensemble:
    measured = len(problem.parts) > 1 or parameters.metrics is not None
    metrics = choose_metrics(parameters.metrics, problem.objective) if measured else []
    booster = _Booster(problem, parameters, count_threads(threads))
    rounds: list[Round] = []
    best, best_loss = 0, np.inf
    for number in range(1, parameters.rounds + 1):
        booster.add_round()
        rounds.append(Round(number, booster.measure(metrics)))
        if parameters.early_stopping:
            score = rounds[-1].scores[list(problem.parts)[1]][metrics[0].name]
            loss = np.inf if np.isnan(score) else -score if metrics[0].higher_is_better else score
            if loss < best_loss or not best:
                best, best_loss = number, loss
        answers = [callback(rounds[-1]) for callback in callbacks]
        if any(answer is True or answer is np.True_ for answer in answers) or (
            best and number - best == parameters.early_stopping
        ):
            break
    if best and best_loss == np.inf:
        raise InputError(
            f"Early stopping cannot choose a round: {metrics[0].name} on {list(problem.parts)[1]!r} is NaN or infinite "
            "in all of them. Put first in `metrics` one that suits the target."
        )
    history = {name: {m.name: [r.scores[name][m.name] for r in rounds] for m in metrics} for name in rounds[0].scores}
    given = {field.name: getattr(parameters, field.name) for field in fields(parameters)}
    stored = {name: str(value) for name, value in given.items() if value is not None}
    model = booster.model(best or len(rounds))
    source = Source("treeio", "trained", parameters=stored, details={"history": history})
    return replace(model, source=source, best_rounds=model.n_rounds if best else None, stops_at_best=False)


class _Booster:
    """Holds the margins of all sets' rows, and adds a round of trees at a time."""

    def __init__(self, problem: Problem, parameters: Parameters, threads: int) -> None:
        self._problem, self._rate, self._threads = problem, parameters.learning_rate, threads
        self._training, parts = problem.parts[TRAINING], list(problem.parts.values())
        self._loss = _loss(problem, threads)
        self._start = problem.model
        if problem.is_new:
            self._start = replace(self._start, base_margin=np.atleast_1d(self._loss.base_margin))
        self._linked = replace(self._start, objective=problem.objective)
        self._part_start = offsets([len(part.y) for part in parts])
        self._table = bin_table(
            [part.rows for part in parts], self._start, parameters.max_bins, parameters.seed, threads
        )
        self._gradients = np.empty((self._start.n_outputs, len(self._training.y), 2), np.float32)
        self._grower = Grower(
            self._table, self._start.features, parameters, self._gradients, self._loss.largest_step, threads
        )
        self._sampler = Sampler(parameters, self._training.weight, self._start.features.count)
        self._margins = np.concatenate([_margins_of(self._start, part, threads) for part in parts], axis=1)
        self._trees: list[Tree] = []

    def add_round(self) -> None:
        totals = self._find_gradients()
        chosen = self._sampler.rows(self._gradients, totals)
        for output, margins in enumerate(self._margins):
            tree = self._grower.grow(output, totals[output], chosen, self._sampler.features())
            if self._loss.centres:
                self._refit(tree, output)
            tree.nodes["value"] *= self._rate
            self._grower.add_to(margins, tree)
            self._trees.append(tree)

    @np.errstate(all="ignore")
    def measure(self, metrics: list[Metric]) -> Scores:
        if not metrics:
            return {}
        outputs = np.split(apply_link(self._linked, self._margins.T.copy()), self._part_start[1:-1])
        return {
            name: {metric.name: metric.measure(part, own) for metric in metrics}
            for (name, part), own in zip(self._problem.parts.items(), outputs, strict=True)
        }

    def model(self, rounds: int) -> Ensemble:
        start, per_round = self._start, self._start.n_outputs
        trees = assemble(self._trees[: rounds * per_round], self._table.bins, per_round, start.conventions)
        round_start = np.append(start.round_start, len(start.trees) + per_round * np.arange(1, rounds + 1))
        return replace(start, trees=joined(start.trees, trees), round_start=round_start)

    def _find_gradients(self) -> Floats:
        """Fill in the gradients, and return each output's sums of their sizes and of the hessians."""
        y, weight, n_outputs = self._training.y, self._training.weight, len(self._margins)
        chunk = max(1024, _CHUNK_CELLS // n_outputs) if self._loss.rowwise else len(y)
        totals = np.zeros((-(-len(y) // chunk), n_outputs, 2))

        def find(first: int, last: int) -> None:
            both = np.empty((2, n_outputs, last - first), np.float32)
            with np.errstate(all="ignore"):
                both[0], both[1] = self._loss.derivatives(y[first:last], self._margins[:, first:last])
            _weigh(both, np.array(weight[first:last]), first, self._gradients, totals[first // chunk])

        run_in_chunks(find, len(y), chunk, threads_for(n_outputs * len(y), self._threads))
        if not (totals < 1e36).all():
            raise InputError(
                f"In round {len(self._trees) // n_outputs + 1} the gradients are NaN or too large. "
                "Lower `learning_rate`, raise `l2`, or rescale the target and the weights."
            )
        return totals.sum(axis=0)

    def _refit(self, tree: Tree, output: int) -> None:
        rows, y = self._grower.rows[: tree.nodes["last"][0]], self._training.y
        # The hessian of these losses is the row's weight, as the sampler left it.
        is_even = self._training.uneven_weight is None and not self._sampler.reweights
        weight = None if is_even else self._gradients[output, rows, 1]
        refit(tree.nodes, self._loss.centres[output], (y - self._margins[output, : len(y)]).take(rows), weight)
        if self._grower.monotone.any():
            restore_monotony(tree.nodes, self._grower.monotone[tree.splits["feature"]])


def _loss(problem: Problem, threads: int) -> Loss:
    training, n_outputs = problem.parts[TRAINING], problem.model.n_outputs
    if problem.function:
        return custom_loss(problem.function, training.y[0].size if problem.is_new else n_outputs)
    loss = loss_for(problem.objective, training, n_outputs, threads)
    if not problem.is_new and problem.objective.task is not Task.MULTICLASS and np.size(loss.base_margin) != n_outputs:
        raise InputError(f"Training cannot continue from this model: it has {n_outputs} targets. Train one for each.")
    return loss


def _margins_of(model: Ensemble, part: Part, threads: int) -> Floats:
    if len(model.trees) == 0:
        return np.repeat(model.base_margin[:, None], len(part.y), axis=1)
    scorer = Scorer(model) if isinstance(part.rows, np.ndarray) else TableScorer(model)
    return scorer.predict(part.rows, True, threads).reshape(len(part.y), -1).T.astype(np.float64, order="C")


@lean_kernel
def _weigh(both: Floats, weight: Floats, first_row: int, gradients: Floats, totals: Floats) -> None:
    for output in range(len(totals)):
        own, size, curvature = gradients[output, first_row:], 0.0, 0.0
        for row in range(both.shape[2]):
            own[row, 0], own[row, 1] = both[0, output, row] * weight[row], both[1, output, row] * weight[row]
            size, curvature = size + abs(own[row, 0]), curvature + own[row, 1]
        totals[output, 0], totals[output, 1] = size, curvature

"""Carry out the plan of `treeio train`, and report on it."""

import os
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from treeio.cli.train_plan import Plan
from treeio.errors import ConversionError
from treeio.formats.writing import Format
from treeio.model import Model
from treeio.trainer.boosting import Round
from treeio.training import train
from treeio.wording import quoted


class _Interruption:
    """A callback that stops at Ctrl-C. Before there is a round to keep, and the second time, Ctrl-C acts as usual."""

    def __init__(self) -> None:
        self.has_come, self.n_rounds = False, 0

    def __call__(self, done: Round) -> bool:
        if not self.n_rounds:
            signal.signal(signal.SIGINT, self._notice)
        self.n_rounds += 1
        return self.has_come

    def _notice(self, *_: object) -> None:
        self.has_come = True
        signal.signal(signal.SIGINT, signal.default_int_handler)


def run_plan(plan: Plan, output: Path, format: Format, threads: int | None) -> bool:
    """Train and save. Returns whether training ran to its end."""
    _say(plan.choices)
    if format.name != "treeio":  # One round shows whether the format can hold such a model, before the long wait.
        format.write(train(**plan.arguments, callbacks=[lambda _: True], threads=threads).ensemble)
    interruption = _Interruption()
    model = train(**plan.arguments, callbacks=[interruption], progress=True, threads=threads)
    is_whole, start = not interruption.has_come, plan.arguments["start_from"]
    n_kept = model.ensemble.count_rounds() - (start.ensemble.count_rounds() if start else 0)
    ending = f"{'Finished' if is_whole else 'Interrupted'} after round {interruption.n_rounds:,}, and kept {n_kept:,}."
    _say([*_inputs_and_outputs(model), ending, *_scores(model, n_kept)])
    _save(model, output, format)
    _say([f"Wrote {output}."])
    return is_whole


def _save(model: Model, output: Path, format: Format) -> None:
    try:
        model.save(output, format.name)
    except ConversionError as error:
        handle, kept = tempfile.mkstemp(".treeio", f"{output.stem}-", output.parent)
        os.close(handle)
        model.save(kept)
        raise ConversionError(f"{error}\nThe trained model is in {kept}.") from error


def _inputs_and_outputs(model: Model) -> Iterator[str]:
    features = model.ensemble.features
    categorical = [features.name(feature) for feature in sorted(features.categorical)]
    yield f"Features: {features.count:,}" + (f", with {quoted(categorical)} categorical." if categorical else ".")
    if model.classes:  # XGBoost's and LightGBM's files do not keep them.
        yield f"Classes, in order: {quoted(model.classes, 20)}."


def _scores(model: Model, round_number: int) -> Iterator[str]:
    for name, curves in model.history.items():
        yield f"  {name}: " + ", ".join(f"{metric} {curve[round_number - 1]:.5g}" for metric, curve in curves.items())


def _say(lines: Iterable[str]) -> None:
    print(*lines, sep="\n", file=sys.stderr)

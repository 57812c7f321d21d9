"""Time SHAP values, interactions and interventional SHAP beside the model's own library, shap and Woodelf."""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property

import lightgbm
import numpy as np
import pandas as pd
import shap
import xgboost
from woodelf import WoodelfExplainer

import treeio
from benchmarks.timing import best_seconds, clock, duration, mean_ratio, parser, print_table, ratio
from benchmarks.workloads import WORKLOADS, Workload

ROWS, MANY_ROWS, BACKGROUND_ROWS = 2_000, 100_000, 100
MOST_CELLS = 50_000_000
"""A wide model gets fewer rows, so that a result has at most this many numbers."""

Calls = dict[str, Callable[[], np.ndarray]]


class Contenders:
    """One model in every library, cut to the first rounds that hold `splits` splits."""

    def __init__(self, workload: Workload, threads: int, splits: float = np.inf) -> None:
        self.workload, self.threads = workload, threads
        whole = treeio.load(workload.path).ensemble
        reached = np.searchsorted(whole.trees.splits, whole.trees.start[whole.round_start])
        self.rounds = min(whole.n_rounds, int(np.searchsorted(reached, splits)))
        self.model, self.width = treeio.Model(whole.up_to(self.rounds)), whole.features.count

    @cached_property
    def booster(self) -> xgboost.Booster | lightgbm.Booster:
        booster = self.workload.booster(self.threads)
        if self.workload.library == "lightgbm":
            return lightgbm.Booster(model_str=booster.model_to_string(self.rounds))
        booster = booster[: self.rounds]
        booster.set_param("nthread", self.threads)
        return booster

    def ours(self, rows: np.ndarray, background: np.ndarray | None = None) -> np.ndarray:
        return self.model.explain(rows, background, self.threads).values

    def library(self, rows: np.ndarray, interactions: bool = False) -> np.ndarray:
        """In treeio's shape."""
        if self.workload.library == "lightgbm":
            return self.booster.predict(rows, pred_contrib=True, num_threads=self.threads)[:, :-1]
        matrix = xgboost.DMatrix(rows, nthread=self.threads)
        kind = {"pred_interactions" if interactions else "pred_contribs": True}
        values = self.booster.predict(matrix, validate_features=False, **kind)
        values = values[..., :-1, :-1] if interactions else values[..., :-1]
        return np.moveaxis(values, 1, -1) if self.model.ensemble.n_outputs > 1 else values

    def packages(self, rows: np.ndarray, background: np.ndarray | None, names: list[str]) -> Calls:
        """Those of shap and Woodelf that take the model. Reading it is not timed."""
        frame, typical = (
            None if part is None else pd.DataFrame(part, columns=self.model.feature_names)
            for part in (rows, background)
        )

        def in_shap() -> Callable[[], np.ndarray]:
            explainer = shap.TreeExplainer(self.booster, background)
            return lambda: explainer.shap_values(rows, check_additivity=False)

        def in_woodelf() -> Callable[[], np.ndarray]:
            explainer = WoodelfExplainer(self.booster, typical)
            explainer.shap_values(frame[:1], tree_limit=1, verbose=False)
            return lambda: explainer.shap_values(frame, verbose=False)

        calls = {}
        for name in names:
            try:
                calls[name] = {"shap": in_shap, "Woodelf": in_woodelf}[name]()
            except Exception:  # Each refuses in its own way.
                continue
        return calls


def agree(ours: np.ndarray, theirs: np.ndarray, scale: float, share: float = 1.0) -> bool:
    if ours.shape != theirs.shape:
        return False
    return bool((np.abs(ours - theirs).reshape(len(ours), -1).max(axis=1) <= 1e-5 * scale).mean() >= share)


def race(case: Contenders, rows: np.ndarray, ours: Callable[[], np.ndarray], peers: Calls) -> tuple[float, dict]:
    """Our time, and that of each peer that gives the same answer. A slow peer is timed once."""
    answer, times = ours(), {}
    scale = max(1, np.abs(case.model.predict(rows, margin=True)).max())
    for name, call in peers.items():
        start = clock()
        try:
            theirs = call()
        except Exception:
            if name == "library":
                raise
            continue
        seconds = clock() - start
        # The packages round thresholds, which sends a few rows astray. That is no reason to leave them out.
        if agree(answer, theirs, scale, 1 if name == "library" else 0.99):
            times[name] = seconds if seconds > 0.1 else best_seconds({name: call})[name]
        elif name == "library":
            raise AssertionError(f"{case.workload.name}: treeio and the library disagree")
    return best_seconds({"treeio": ours})["treeio"], times


def path_dependent(case: Contenders, count: int, peers: list[str]) -> tuple[int, float, dict]:
    rows = case.workload.rows(min(count, MOST_CELLS // case.width))
    calls = {"library": lambda: case.library(rows)} if peers == ["library"] else case.packages(rows, None, peers)
    return len(rows), *race(case, rows, lambda: case.ours(rows), calls)


def interactions(case: Contenders, count: int, peers: list[str]) -> tuple[int, float, dict]:
    rows = case.workload.rows(min(count, MOST_CELLS // case.width**2))
    calls = dict.fromkeys(peers, lambda: case.library(rows, interactions=True))
    return len(rows), *race(case, rows, lambda: case.model.interactions(rows, case.threads), calls)


def interventional(case: Contenders, count: int, peers: list[str]) -> tuple[int, float, dict]:
    background, rows = np.split(case.workload.rows(BACKGROUND_ROWS + count), [BACKGROUND_ROWS])
    why = case.model.explain(rows, background)
    assert agree(why.base_values + why.values.sum(axis=1), why.margins, max(1, np.abs(why.margins).max()))
    return count, *race(case, rows, lambda: case.ours(rows, background), case.packages(rows, background, peers))


def report(title: str, measure: Callable, cases: list[Contenders], count: int, peers: list[str]) -> None:
    def lines() -> Iterator[list[str]]:
        ratios = []
        for case in cases:
            rows, ours, theirs = measure(case, count, peers)
            ratios += [min(theirs.values()) / ours] if theirs else []
            times = (duration(theirs[peer]) if peer in theirs else "-" for peer in peers)
            gain = ratio(ratios[-1]) if theirs else "-"
            yield [case.workload.name, f"{case.rounds:,}", f"{rows:,}", duration(ours), *times, gain]
        if ratios:
            yield ["Geometric mean", "", "", "", *[""] * len(peers), mean_ratio(ratios)]

    print_table(title, ["Model", "Rounds", "Rows", "treeio", *peers, "Against the fastest"], lines())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--threads", type=int, default=1, help="shap's own code and Woodelf use only one")
    arguments.add_argument("--splits", type=float, default=2000, help="cut models to this size for the slow tables")
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    chosen = [workload for name, workload in WORKLOADS.items() if options.only.search(name)]
    whole = [Contenders(workload, options.threads) for workload in chosen]
    cut = [Contenders(workload, options.threads, options.splits) for workload in chosen]
    from_xgboost = [case for case in cut if case.workload.library == "xgboost"]

    print(f"Threads: {options.threads}. A dash marks a peer that refuses the model or differs on over 1% of rows.")
    report("SHAP values", path_dependent, whole, ROWS, ["library"])
    report("SHAP values of one row", path_dependent, whole, 1, ["library"])
    report("SHAP values beside the shap package", path_dependent, cut, ROWS, ["shap"])
    report("SHAP values beside Woodelf", path_dependent, cut, MANY_ROWS, ["Woodelf"])
    report("Interactions", interactions, from_xgboost, ROWS, ["library"])
    one_output = [case for case in cut if case.model.ensemble.n_outputs == 1]  # Else shap alone runs, for very long.
    report(
        f"Interventional SHAP, {BACKGROUND_ROWS} background rows", interventional, one_output, ROWS, ["shap", "Woodelf"]
    )


if __name__ == "__main__":
    main()

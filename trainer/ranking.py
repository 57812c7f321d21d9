"""LambdaRank: pull each pair of a query's rows apart by how much swapping them would change its NDCG."""

from collections.abc import Callable

import numpy as np

from treeio.layout.arrays import Array, Floats, Ints, offsets, spans
from treeio.runtime.jit import lean_kernel
from treeio.runtime.threads import run_in_chunks
from treeio.trainer.examples import Part

MAX_RELEVANCE = 31
_TOP = 30
"""A pair counts if one of its rows ranks this high."""


def discounted_gains(part: Part, scores: Floats, top: int) -> Floats:
    """Each query's DCG over its `top` rows. Rows with equal scores share their gains, so their order is no help."""
    assert part.query is not None
    sizes, order = np.bincount(part.query), np.argsort(-scores)
    order = order[np.sort(part.query[order] << 32 | np.arange(len(order))) & 0xFFFFFFFF]  # Quicker than `lexsort`.
    rank, ranked = spans(0 * sizes, sizes), scores[order]
    tie = np.cumsum((rank == 0) | (ranked != np.roll(ranked, 1))) - 1
    gains = np.bincount(tie, np.exp2(part.y[order]) - 1) / np.bincount(tie)
    return np.bincount(part.query[order], gains[tie] / np.log2(rank + 2) * (rank < top))


def lambda_gradients(part: Part, threads: int) -> Callable[[Array, Floats], tuple[Floats, Floats]]:
    assert part.query is not None
    sizes, order = np.bincount(part.query), np.argsort(part.query, kind="stable")
    ideal = discounted_gains(part, part.y, _TOP)
    gain = (np.exp2(part.y) - 1) / np.where(ideal > 0, ideal, 1)[part.query]
    start, discount = offsets(sizes), 1 / np.log2(np.arange(sizes.max()) + 2, dtype=np.float32)

    def derivatives(_: Array, margins: Floats) -> tuple[Floats, Floats]:
        pulls = np.empty((2, len(gain)), np.float32)

        def pull(first: int, last: int) -> None:
            room = np.empty((7, len(discount)), np.float32)
            _pull_pairs(start[first : last + 1], order, margins[0], gain, discount, room, pulls)

        run_in_chunks(pull, len(sizes), max(1, len(sizes) * 4096 // len(gain)), threads)
        return pulls[0], pulls[1]

    return derivatives


@lean_kernel
def _pull_pairs(
    start: Ints, order: Ints, margins: Floats, gains: Floats, discount: Floats, room: Floats, pulls: Floats
) -> None:
    score, odds, gain, gradient, hessian, pair_pull, pair_hessian = (
        room[0],
        room[1],
        room[2],
        room[3],
        room[4],
        room[5],
        room[6],
    )
    for query in range(len(start) - 1):
        rows = order[start[query] : start[query + 1]]
        _sort_by_margin(rows, margins)
        count, best, spread = len(rows), margins[rows[0]], False
        for at in range(count):
            score[at], gain[at] = margins[rows[at]] - best, gains[rows[at]]
            odds[at], gradient[at], hessian[at] = np.exp(max(score[at], np.float32(-80))), 0, 0
            spread |= score[at] != 0
        closeness, total = np.float32(0.01 if spread else 1), np.float32(0)
        for high in range(min(_TOP, count - 1)):
            for low in range(np.uint64(high + 1), np.uint64(count)):  # Kept apart from the sums, so that it vectorises.
                gap = gain[high] - gain[low]
                stake = gap * (discount[high] - discount[low]) / (closeness + abs(score[high] - score[low]))
                wrong = (odds[low] if gap > 0 else odds[high]) / (odds[high] + odds[low])
                pair_pull[low], pair_hessian[low] = stake * wrong, abs(stake) * wrong * (np.float32(1) - wrong)
                gradient[low] += pair_pull[low]
                hessian[low] += pair_hessian[low]
            pulled = curved = size = np.float32(0)
            for low in range(np.uint64(high + 1), np.uint64(count)):
                pulled, curved, size = pulled + pair_pull[low], curved + pair_hessian[low], size + abs(pair_pull[low])
            gradient[high] -= pulled
            hessian[high] += curved
            total += 2 * size
        # So that a query with many pairs does not drown the others.
        damping = np.log2(1 + total) / total if total > 0 else 0.0
        for at in range(count):
            pulls[0, rows[at]], pulls[1, rows[at]] = gradient[at] * damping, hessian[at] * damping


@lean_kernel
def _sort_by_margin(rows: Ints, margins: Floats) -> None:
    """Sort by falling margin. A shell sort needs no memory, and little time on the last round's order."""
    gap = 1
    while gap < len(rows) // 16:
        gap = 3 * gap + 1
    while gap:
        for at in range(gap, len(rows)):
            row, to = rows[at], at
            while to >= gap and margins[rows[to - gap]] < margins[row]:
                rows[to], to = rows[to - gap], to - gap
            rows[to] = row
        gap //= 3

"""The steps that turn the margins `m0`, `m1` and so on into outputs of the same names."""

import math
from typing import assert_never

from treeio.formats.exports import EXPECTILE_GAP
from treeio.formats.sql.dialects import Dialect, grouped
from treeio.formats.sql.inputs import Step
from treeio.layout import Ensemble, Link


def link_steps(ensemble: Ensemble, dialect: Dialect) -> list[Step]:
    margins = [f"m{output}" for output in range(ensemble.n_outputs)]
    divisor = ensemble.margin_divisor
    averaging = [{m: f"{m} / {divisor}" for m in margins}] if divisor != 1 else []
    return averaging + _link(ensemble, margins, dialect)


def _link(ensemble: Ensemble, margins: list[str], dialect: Dialect) -> list[Step]:
    unchanged, largest = {m: m for m in margins}, grouped(margins, ", ", dialect.greatest)
    match link := ensemble.objective.link:
        case Link.IDENTITY:
            return []
        case Link.SIGMOID:
            scale = dialect.number(-ensemble.objective.scale)
            return [{m: f"1 / (1 + {_exp(f'{m} * {scale}', dialect)})" for m in margins}]
        case Link.EXP:
            return [{m: _exp(m, dialect) for m in margins}]
        case Link.SOFTPLUS:
            return [{m: _softplus(m, dialect) for m in margins}]
        case Link.SIGNED_SQUARE:
            return [{m: f"{m} * abs({m})" for m in margins}]
        case Link.STEP:
            return [{m: f"CASE WHEN {m} > 0 THEN 1 ELSE 0 END" for m in margins}]
        case Link.SOFTMAX:
            return [
                unchanged | {"largest": largest},
                {m: _exp(f"{m} - largest", dialect) for m in margins},
                unchanged | {"total": grouped(margins, " + ")},
                {m: f"{m} / total" for m in margins},
            ]
        case Link.ARGMAX:
            choices = " ".join(f"WHEN {m} THEN {output}" for output, m in enumerate(margins))
            return [unchanged | {"largest": largest}, {"m0": f"CASE largest {choices} END"}]
        case Link.SORTED:
            return [unchanged | _exchanges(margins[turn % 2 :], dialect) for turn in range(len(margins))]
        case Link.RISING:
            gaps = {m: f"{dialect.number(EXPECTILE_GAP)} + {_softplus(m, dialect)}" for m in margins[1:]}
            return [unchanged | gaps, {m: grouped(margins[: output + 1], " + ") for output, m in enumerate(margins)}]
        case _:
            assert_never(link)


def _exchanges(margins: list[str], dialect: Dialect) -> Step:
    """One turn of an odd-even transposition sort."""
    return {
        name: f"{function}({low}, {high})"
        for low, high in zip(margins[::2], margins[1::2], strict=False)
        for name, function in [(low, dialect.least), (high, dialect.greatest)]
    }


def _exp(x: str, dialect: Dialect) -> str:
    """PostgreSQL raises an error where others overflow or underflow."""
    return f"CASE WHEN {x} < -708 THEN 0 WHEN {x} > 709.78 THEN {dialect.number(math.inf)} ELSE exp({x}) END"


def _softplus(x: str, dialect: Dialect) -> str:
    return f"{dialect.greatest}({x}, 0) + ln(1 + {_exp(f'-abs({x})', dialect)})"

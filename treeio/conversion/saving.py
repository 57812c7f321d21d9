"""Write a model to a file, but only after proving that what was written agrees with it."""

import gzip
from dataclasses import replace
from pathlib import Path
from typing import Any

from treeio.conversion.verification import Verification, verify
from treeio.errors import ConversionError, InputError, ModelFormatError
from treeio.files import StrPath, replacing
from treeio.formats.writing import Format, choose_format
from treeio.layout import Ensemble, Objective, Rounds
from treeio.wording import did_you_mean


def save(
    ensemble: Ensemble,
    path: StrPath,
    format: str | None = None,
    rounds: Rounds = None,
    *,
    margin: bool = False,
    missing: float | None = None,
    codes: bool = False,
    data: Any = None,
    native: bool = False,
    **options: Any,
) -> Verification | None:
    """Returns the proof, or `None` for an export that was not verified."""
    target = choose_format(path, format)
    wants_proof = data is not None or native
    _check_options(target, options, wants_proof)
    ensemble = _as_asked(ensemble, rounds, margin, missing, codes)
    with replacing(path) as draft:
        written = target.write(ensemble, **options)
        if Path(path).suffix.lower() == ".gz":
            written = gzip.compress(written, 6, mtime=0)
        proof = _prove(ensemble, written, target, data, native) if target.readable or wants_proof else None
        draft.write_bytes(written)
    return proof


def _check_options(target: Format, options: dict[str, Any], wants_proof: bool) -> None:
    known = list(dict.fromkeys([*target.options, "rounds", "margin", "missing", "codes"]))
    known += ["data", "native"] * (target.readable or target.runnable)
    for name in options:
        if name not in known:
            guess = did_you_mean(name, known)
            raise InputError(f"The {target.name} format has no option {name!r}.{guess} It takes {', '.join(known)}.")
    if wants_proof and "native" not in known:
        raise InputError(f"treeio cannot read {target.name} back to verify it. Leave out `data` and `native`.")


def _as_asked(ensemble: Ensemble, rounds: Rounds, margin: bool, missing: float | None, codes: bool) -> Ensemble:
    if rounds is not None:
        ensemble = replace(ensemble.up_to(rounds), stops_at_best=False)
    if margin:
        ensemble = replace(ensemble, objective=Objective("margin"), classes=None)
    if missing is not None:
        ensemble = replace(ensemble, missing=ensemble.missing_value(missing))
    if codes:
        features = replace(ensemble.features, labels={}, damaged_labels=frozenset(), unpaired_labels=())
        ensemble = replace(ensemble, features=features)
    return ensemble


def _prove(ensemble: Ensemble, written: bytes, target: Format, data: Any, native: bool) -> Verification:
    try:
        proof = verify(ensemble, written, data, native, converted=True)
    except ModelFormatError as error:
        raise ConversionError(f"Nothing was written, as the {target.name} file would not load. {error}") from error
    if not proof:
        raise ConversionError(f"Nothing was written, as the {target.name} file would answer differently.\n{proof}")
    return proof

"""Choose a format by name or by suffix, and call its writer."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import orjson

from treeio.errors import ConversionError, InputError
from treeio.files import StrPath
from treeio.layout import Ensemble


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    writer: str
    """A function `(ensemble, *, options) -> bytes` under `treeio.formats`, imported on first use."""
    readable: bool = False
    """Whether treeio can read the file back."""
    runnable: bool = False
    """Whether `verify` can run it in a real library, though treeio cannot read it."""
    records_best_round: bool = False
    """Whether the writer gets the rounds after the best one too."""

    @np.errstate(all="ignore")  # A model's numbers may be infinite, and must pass through without a warning.
    def write(self, ensemble: Ensemble, **options: Any) -> bytes:
        try:
            written: bytes = self._function(ensemble if self.records_best_round else ensemble.up_to(), **options)
        except (UnicodeEncodeError, orjson.JSONEncodeError) as error:
            raise ConversionError(f"A name or a label is not valid Unicode ({error}). Replace it.") from error
        return written

    @property
    def options(self) -> list[str]:
        return list(inspect.signature(self._function).parameters)[1:]

    @property
    def _function(self) -> Any:
        return resolve_name(f"treeio.formats.{self.writer}")


FORMATS = (
    Format("treeio", (".treeio",), "archive.writer:write_archive", readable=True, records_best_round=True),
    Format("xgboost", (".json",), "xgboost.writer:write_json", readable=True, records_best_round=True),
    Format("xgboost", (".ubj", ".ubjson"), "xgboost.writer:write_ubjson", readable=True, records_best_round=True),
    Format("lightgbm", (".txt", ".lgb"), "lightgbm.writer:write_lightgbm", readable=True),
    Format("onnx", (".onnx",), "onnx:write_onnx", runnable=True),
    Format("sql", (".sql",), "sql:write_sql"),
    Format("c", (".c", ".h"), "c:write_c"),
)


def choose_format(path: StrPath, name: str | None = None) -> Format:
    """The format of this name, or else the one that the path's suffix stands for. A final `.gz` is passed over."""
    named = [format for format in FORMATS if name is None or format.name == str(name).lower()]
    if not named:
        raise InputError(f"There is no format {name!r}. Choose from {_choices()}.")
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    suited = [format for format in named if suffix in format.suffixes]
    if name is None and not suited:
        raise InputError(f"The name {path} does not say which format to write. Name one of {_choices()}.")
    return (suited or named)[0]


def _choices() -> str:
    suffixes: dict[str, list[str]] = {}
    for format in FORMATS:
        suffixes.setdefault(format.name, []).append(format.suffixes[0])
    return ", ".join(f"{name} ({', '.join(usual)})" for name, usual in suffixes.items())

"""An `Ensemble` to one SELECT statement. Users' text appears only as quoted names and strings, never in comments."""

from collections.abc import Sequence

import numpy as np

from treeio.errors import ConversionError, InputError
from treeio.formats.catboost.labels import refuse_hashed_labels
from treeio.formats.exports import first_repeat, refuse_uncertain_labels, result_width
from treeio.formats.sql.dialects import DIALECTS, Dialect
from treeio.formats.sql.inputs import Step, input_steps
from treeio.formats.sql.links import link_steps
from treeio.formats.sql.margins import margin_sums
from treeio.layout import Ensemble
from treeio.tables.results import prediction_columns

_SOURCE = "source"


def write_sql(ensemble: Ensemble, *, dialect: str = "duckdb", table: str = "data", keep: Sequence[str] = ()) -> bytes:
    """A query that reads the features by name from `table`, and gives the `keep` columns and the predictions."""
    engine = DIALECTS.get(str(dialect).lower())
    if engine is None:
        raise InputError(f"There is no SQL dialect {dialect!r}. Choose from {', '.join(DIALECTS)}.")
    keep = [keep] if isinstance(keep, str) else list(keep)
    if not all(isinstance(name, str) for name in (table, *keep)) or "" in (*table.split("."), *keep):
        raise InputError("`table` must be a name such as rows or schema.rows, and `keep` a list of column names.")
    refuse_hashed_labels(ensemble.features)
    refuse_uncertain_labels(ensemble)
    results = _result_names(ensemble)
    _check_names(ensemble, engine, keep, results)

    kept = {f"k{position}": name for position, name in enumerate(keep)}
    margins = {f"m{output}": total for output, total in enumerate(margin_sums(ensemble, engine))}
    first, *rest = input_steps(ensemble, engine, _SOURCE)
    rest += [margins, *link_steps(ensemble, engine)]
    steps = [{alias: f"{_SOURCE}.{engine.name(name)}" for alias, name in kept.items()} | first]
    steps += [{alias: alias for alias in kept} | step for step in rest]
    outputs = kept | {f"m{output}": name for output, name in enumerate(results)}
    return _query(steps, outputs, table, engine).encode()


def _result_names(ensemble: Ensemble) -> list[str]:
    """As `treeio predict` names them."""
    width = result_width(ensemble)
    no_scores = np.zeros((0, width) if width > 1 else 0)
    return list(prediction_columns(ensemble, no_scores, margin=False))[:width]


def _check_names(ensemble: Ensemble, engine: Dialect, keep: list[str], results: list[str]) -> None:
    used = (ensemble.features.name(feature) for feature in ensemble.used_features.tolist())
    if (name := first_repeat(map(engine.identity_of_name, used))) is not None:
        raise ConversionError(
            f"Several features are called {name!r} as far as {engine.title} can tell, so no table can hold them apart. "
            "Save the model as ONNX or C, which take features by position."
        )
    if (name := first_repeat(map(engine.identity_of_name, keep + results))) is not None:
        raise InputError(f"The result would have two columns called {name!r}. Leave it out of `keep`.")


def _query(steps: list[Step], outputs: dict[str, str], table: str, engine: Dialect) -> str:
    if (widest := max(map(len, steps))) > engine.max_columns:
        raise ConversionError(
            f"The query needs {widest:,} columns, and {engine.title} allows {engine.max_columns:,}. "
            "Write it for DuckDB, or save the model as ONNX or C."
        )
    stem = "stage" if table.lower().startswith("step") else "step"
    source = ".".join(map(engine.name, table.split(".")))
    for wrapper in engine.table_wrappers:
        source = wrapper.format(source)
    source, parts = f"{source} AS {_SOURCE}", []
    for number, step in enumerate(steps, 1):
        columns = ",\n    ".join(name if value == name else f"{value} AS {name}" for name, value in step.items())
        parts.append(f"{stem}{number} AS (\n  SELECT\n    {columns or '1'}\n  FROM {source}{engine.fence}\n)")
        source = f"{stem}{number}"
    selected = ", ".join(f"{alias} AS {engine.name(name)}" for alias, name in outputs.items())
    head = f"-- Written by treeio for {engine.title}. x3 is feature 3, c3 its category code, and m0 the first output."
    return "\n".join([head, f"WITH {', '.join(parts)}", f"SELECT {selected} FROM {source}", ""])

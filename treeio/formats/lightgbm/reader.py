"""LightGBM's text format to an `Ensemble`."""

import re

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section, parse_json
from treeio.formats.lightgbm.labels import is_categorical, pair_labels
from treeio.formats.lightgbm.objectives import read_objective
from treeio.formats.lightgbm.trees import read_trees
from treeio.layout import Conventions, Ensemble, Features, Source, limits

CONVENTIONS = Conventions(
    integer_precision="float32", zero_band=float(np.float32(1e-35)), negative_fraction_is_category_zero=True
)
_CONVENTIONS_OF_2017 = Conventions(
    integer_precision="float32", zero_band=float(np.float32(1e-20)), negative_fraction_is_category_zero=True
)
_KEPT_HEADER_KEYS = (
    "version",
    "label_index",
    "objective",
    "sigmoid",
    "average_output",
    "feature_names",
    "feature_infos",
    "monotone_constraints",
)


def read_lightgbm(data: bytes) -> Ensemble:
    data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    # The earliest files have no `end of trees`, and go straight on to the importances.
    end = re.search(rb"\n(end of trees|feature[ _]importances:)", data)
    body, trailer = (data[: end.start()], _text(data[end.start() :])) if end else (data, "")
    head, *blocks = body.split(b"\nTree=")
    header = Section(dict(line.partition("=")[::2] for line in _text(head).split("\n")), "header")
    announced = len(header.get("tree_sizes", str, "").split())
    if end is None or ("tree_sizes" in header and announced != len(blocks)):
        found = f"{len(blocks)} of {announced}" if announced else len(blocks)
        raise ModelFormatError(f"the file is cut short or edited: its trees break off after {found}")
    if "\nparameters:" in trailer and "\nend of parameters" not in trailer and header.content.get("version") != "v2":
        raise ModelFormatError("the file is cut short in its parameters, so any category labels are lost")

    n_outputs = header.parse("num_tree_per_iteration" if "num_tree_per_iteration" in header else "num_class", int)
    limits.check_count(n_outputs, "outputs", limits.MAX_OUTPUTS, least=1)
    if len(blocks) % n_outputs:
        raise ModelFormatError(f"its {len(blocks)} trees do not make whole rounds of {n_outputs}")
    trees = read_trees(blocks, n_outputs)
    parameters = Section(dict(re.findall(r"^\[(\w+): (.*)\]$", trailer, re.MULTILINE)), "parameters")
    label_lines = re.findall(r"^pandas_categorical:(.*)$", trailer, re.MULTILINE)
    label_lists = parse_json(label_lines[-1].encode()) if label_lines else None
    return Ensemble(
        trees=trees,
        round_start=np.arange(0, len(trees) + 1, n_outputs),
        base_margin=np.zeros(n_outputs),
        features=_features(header, label_lists),
        objective=read_objective(header, parameters),
        conventions=CONVENTIONS if "version" in header or "tree_sizes" in header else _CONVENTIONS_OF_2017,
        source=Source(
            library="lightgbm",
            format="text",
            version=header.content.get("version"),
            parameters=parameters.content,
            counts_gainless_splits=False,
            details={
                "header": {key: header.content[key] for key in _KEPT_HEADER_KEYS if key in header},
                "pandas_categorical": label_lists,
                "shrinkage": [_shrinkage(block) for block in blocks],
            },
        ),
    )


def _shrinkage(block: bytes) -> str:
    """It plays no part in scoring, but `refit` multiplies new leaves by it."""
    found = re.match(rb"\nshrinkage=([-+.\deE]+)", block[block.rfind(b"\nshrinkage=") :])
    return found[1].decode() if found else "1"


def _text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        near = data[max(0, error.start - 20) : error.end + 20]
        raise ModelFormatError(f"it is not UTF-8 near {near!r}. Save it as UTF-8.") from error


def _features(header: Section, label_lists: object) -> Features:
    count = header.parse("max_feature_idx", int) + 1
    names = header.get("feature_names", str).strip(" ").split(" ")
    infos = header.get("feature_infos", str).split() if "feature_infos" in header else ["none"] * len(names)
    if not len(names) == len(infos) == count:
        raise ModelFormatError(f"the header has {len(names)} names and {len(infos)} ranges for {count} features")
    declared = [feature for feature, info in enumerate(infos) if is_categorical(info)]
    labels, unpaired = pair_labels(label_lists, infos) if label_lists else ({}, ())
    unnamed = all(name == f"Column_{i}" for i, name in enumerate(names))
    return Features(
        count=count,
        names=None if unnamed else tuple(names),
        categorical=frozenset(declared),
        labels=labels,
        unpaired_labels=unpaired,
    )

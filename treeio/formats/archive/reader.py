"""A `.treeio` file to an `Ensemble`."""

import math
from itertools import chain
from typing import Any, TypeVar

from treeio.errors import ModelFormatError
from treeio.formats.archive import schema
from treeio.formats.archive.container import Container
from treeio.formats.documents import Section, parse_python_json
from treeio.layout import (
    Conventions,
    Ensemble,
    Features,
    Label,
    LabelList,
    LinearLeaves,
    Link,
    Objective,
    Ragged,
    Source,
    Trees,
)

T = TypeVar("T")

_MAX_NESTING = 16


def read_archive(data: bytes) -> Ensemble:
    container = Container(data)
    metadata = _metadata(container)
    present = metadata.get("arrays", list)
    conventions = metadata.section("conventions")
    missing = _optional(metadata, "missing", float)
    return Ensemble(
        trees=_trees(container, present),
        round_start=container["round_start"],
        base_margin=container["base_margin"],
        features=_features(metadata.section("features")),
        objective=_objective(metadata.section("objective")),
        conventions=Conventions(**{name: conventions.get(name, kind) for name, kind in schema.CONVENTIONS.items()}),
        source=_source(metadata.section("source")),
        best_rounds=_optional(metadata, "best_rounds", int),
        stops_at_best=metadata.get("stops_at_best", bool),
        missing=math.nan if missing is None else missing,
        classes=None if _optional(metadata, "classes", list) is None else _labels(metadata, "classes"),
        coefficients=container["coefficients"] if "coefficients" in present else None,
    )


def _metadata(container: Container) -> Section:
    metadata = Section(parse_python_json(container[schema.METADATA].tobytes()), "metadata")
    _check_nesting(metadata.content)
    if metadata.content.get("format") != schema.FORMAT:
        raise ModelFormatError("it is an .npz archive, but not a model that treeio wrote.")
    if (version := metadata.get("version", int)) > schema.VERSION:
        raise ModelFormatError(
            f"it has version {version} of the .treeio format, and this treeio reads up to version {schema.VERSION}. "
            "Upgrade to a newer treeio."
        )
    if version < 1:
        raise ModelFormatError(f"there is no version {version} of the .treeio format")
    return metadata


def _check_nesting(metadata: dict[str, Any]) -> None:
    """The source's details are kept as they are, and must be shallow enough to write and pickle again."""
    level: list[Any] = [metadata]
    for _ in range(_MAX_NESTING):
        holders = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        level = [*chain.from_iterable(holders)]
    if level:
        raise ModelFormatError(f"the metadata nests more than {_MAX_NESTING} deep")


def _trees(container: Container, present: list[Any]) -> Trees:
    nodes: dict[str, Any] = {name: container[f"node_{name}"] for name in schema.NODE_ARRAYS}
    categories = Ragged.empty(len(nodes["feature"]))
    if "category_code" in present:
        categories = Ragged(container["category_start"], container["category_code"])
    linear = None
    if "linear_constant" in present:
        features = Ragged(container["linear_start"], container["linear_feature"])
        linear = LinearLeaves(container["linear_constant"], features, container["linear_coefficient"])
    return Trees(
        start=container["tree_start"],
        output=container["tree_output"],
        weight=container["tree_weight"],
        categories=categories,
        linear=linear,
        **nodes,
    )


def _features(section: Section) -> Features:
    names = _optional(section, "names", list)
    return Features(
        count=section.get("count", int),
        names=None if names is None else tuple(names),
        categorical=frozenset(_integers(section, "categorical")),
        labels={entry.get("feature", int): _labels(entry, "labels") for entry in section.sections("labels")},
        damaged_labels=frozenset(_integers(section, "damaged_labels")),
        unpaired_labels=tuple(
            LabelList(_labels(entry, "labels"), _integers(entry, "candidates"))
            for entry in section.sections("unpaired_labels")
        ),
        label_hashes={
            entry.get("feature", int): _integers(entry, "hashes") for entry in section.sections("label_hashes")
        },
    )


def _objective(section: Section) -> Objective:
    return Objective(
        name=section.get("name", str),
        loss=section.get("loss", str),
        link=section.parse("link", Link),
        scale=section.get("scale", float),
        averaged=section.get("averaged", bool),
        settings=_settings(section.section("settings")),
    )


def _settings(section: Section) -> dict[str, Any]:
    return {
        name: section.floats(name).tolist() if name in ("quantiles", "expectiles") else section.parse(name, float)
        for name in section.content
    }


def _source(section: Section) -> Source:
    def texts(key: str) -> dict[str, str]:
        return {name: str(value) for name, value in section.get(key, dict).items()}

    return Source(
        library=section.get("library", str),
        format=section.get("format", str),
        version=_optional(section, "version", str),
        parameters=texts("parameters"),
        attributes=texts("attributes"),
        details=section.get("details", dict),
        counts_gainless_splits=section.get("counts_gainless_splits", bool),
    )


def _optional(section: Section, key: str, kind: type[T]) -> T | None:
    return None if section.content.get(key) is None else section.get(key, kind)


def _integers(section: Section, key: str) -> tuple[int, ...]:
    return tuple(map(int, section.integers(key).tolist()))


def _labels(section: Section, key: str) -> tuple[Label, ...]:
    labels = tuple(section.get(key, list))
    if not all(isinstance(label, Label) for label in labels):
        raise ModelFormatError(f"{section.where(key)} holds something that is not a label")
    return labels

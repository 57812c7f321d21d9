"""Trees as text, as if-then rules, as JSON and as Graphviz DOT."""

from collections.abc import Callable, Iterator

import numpy as np

from treeio.errors import InputError
from treeio.inspection.excerpt import Excerpt, TreeChoice
from treeio.inspection.meaning import describe_formula, describe_source, describe_task, output_titles
from treeio.inspection.phrases import Phrases
from treeio.inspection.pieces import either, spell_each, whole_text
from treeio.inspection.text import exact, json_text
from treeio.layout import Ensemble
from treeio.layout.arrays import Array, Ints
from treeio.plain import plain
from treeio.wording import printable

MOST_INDENTS = 40
"""Deeper lines give their depth as a number, or a long chain's text would grow with the square of its length."""
BATCH_NODES = 100_000


def dump(ensemble: Ensemble, format: str = "text", trees: TreeChoice = None, depth: int | None = None) -> str:
    return "".join(dump_pieces(ensemble, format, trees, depth))


def dump_pieces(ensemble: Ensemble, format: str, trees: TreeChoice, depth: int | None) -> Iterator[str]:
    """The dump a few trees at a time, so that the first lines come at once and memory stays small."""
    if format not in _FORMATS:
        raise InputError(f"There is no dump format {format!r}. Choose from {', '.join(_FORMATS)}.")
    chosen = Excerpt(ensemble, trees, depth)
    batches = np.split(chosen.numbers, np.flatnonzero(np.diff(chosen.trees.roots // BATCH_NODES)) + 1)
    excerpts = (Excerpt(ensemble, batch.tolist(), depth) for batch in batches)
    return _FORMATS[format](ensemble, excerpts if len(batches) > 1 else iter([chosen]))


def _text(ensemble: Ensemble, excerpts: Iterator[Excerpt]) -> Iterator[str]:
    yield _preamble(ensemble, "#")
    for excerpt in excerpts:
        nodes, phrases = excerpt.depth_first(), Phrases(excerpt.ensemble)
        depth = excerpt.trees.depth[nodes]
        openings = spell_each(depth, _indent)
        openings[depth == 0] = [f"\n{excerpt.title(tree)}" for tree in range(len(excerpt.trees))]
        ends = [either(excerpt.is_end[nodes], " -> "), _ends(excerpt, phrases, nodes)]
        conditions, statistics = phrases.condition_pieces(nodes), phrases.statistic_pieces(nodes)
        yield whole_text([openings, *conditions, *ends, "  [", *statistics, "]\n"])


def _rules(ensemble: Ensemble, excerpts: Iterator[Excerpt]) -> Iterator[str]:
    yield _preamble(ensemble, "#")
    for excerpt in excerpts:
        nodes, phrases, lines = excerpt.depth_first(), Phrases(excerpt.ensemble), []
        path: list[tuple[int, str]] = []
        for node, feature, condition, end, statistics in zip(
            nodes.tolist(),
            phrases.branches.feature[nodes].tolist(),
            phrases.merged_conditions(nodes),
            _ends(excerpt, phrases, nodes),
            phrases.statistics(nodes),
            strict=True,
        ):
            if depth := excerpt.trees.depth[node]:
                path[depth - 1 :] = [(feature, f"({condition})" if " or " in condition else condition)]
            else:
                path = []
                lines.append(f"\n{excerpt.title(excerpt.trees.tree[node])}\n")
            if end:  # The last condition on a feature includes the earlier ones.
                lines.append(f"if {' and '.join(dict(path).values()) or 'true'} then {end}  [{statistics}]\n")
        yield "".join(lines)


def _dot(ensemble: Ensemble, excerpts: Iterator[Excerpt]) -> Iterator[str]:
    yield _preamble(ensemble, "//") + "digraph model {\n  rankdir=LR;\n  node [shape=box, style=rounded];\n"
    for excerpt in excerpts:
        trees, phrases, lines = excerpt.trees, Phrases(excerpt.ensemble), []
        nodes = np.flatnonzero(excerpt.is_shown)
        texts = phrases.conditions(nodes), _ends(excerpt, phrases, nodes), phrases.statistics(nodes)
        for node, condition, end, statistics in zip(nodes.tolist(), *texts, strict=True):
            tree = trees.tree[node]
            prefix, root = f"t{excerpt.numbers[tree]}n", trees.start[tree]
            heading = "" if condition else excerpt.title(tree)
            label = _quoted(heading, end or printable(ensemble.features.name(trees.feature[node])), statistics)
            lines.append(f"  {prefix}{node - root} [label={label}{', style=filled' if end else ''}];\n")
            if condition:
                parent = trees.parent[node] - root
                lines.append(f"  {prefix}{parent} -> {prefix}{node - root} [label={_quoted(condition)}];\n")
        yield "".join(lines)
    yield "}\n"


def _json(ensemble: Ensemble, excerpts: Iterator[Excerpt]) -> Iterator[str]:
    """A flat list of nodes for each tree, since most parsers refuse the nesting of a deep tree."""
    from treeio.inspection.nodes import node_table

    head = {
        "source": describe_source(ensemble),
        "objective": ensemble.objective.name,
        "link": ensemble.objective.link.value,
        "base_margin": ensemble.base_margin,
        "missing": ensemble.missing,
        "input_precision": ensemble.conventions.input_precision,
        "rounds_used": ensemble.count_rounds(),
        "features": [ensemble.features.name(feature) for feature in range(ensemble.features.count)],
        "coefficients": ensemble.coefficients,
    }
    yield json_text(plain(head)).removesuffix("}") + ',"trees":['
    per_tree, separator = ["tree", "round", "output", "weight"], ""
    for excerpt in excerpts:
        table = node_table(ensemble, excerpt.numbers.tolist(), excerpt.depth)
        for about, nodes in table.partition_by(per_tree, as_dict=True, include_key=False).items():
            rows = ({key: value for key, value in row.items() if value is not None} for row in nodes.to_dicts())
            opening = json_text(dict(zip(per_tree, about, strict=True))).removesuffix("}")
            yield f'{separator}\n{opening},"nodes":[\n' + ",\n".join(json_text(plain(row)) for row in rows) + "]}"
            separator = ","
    yield "]}\n"


def _preamble(ensemble: Ensemble, comment: str) -> str:
    """What a reader needs beside the trees to work out a score."""
    conventions = ensemble.conventions
    lines = [
        f"{describe_source(ensemble)}: {describe_task(ensemble)}",
        f"output: {describe_formula(ensemble)}",
        f"base score, as a margin: {', '.join(exact(ensemble.base_margin, conventions.sum_precision))}",
        f"inputs are compared as {conventions.input_precision}"
        + (f", and are zero within {conventions.zero_band} of it" if conventions.zero_band else ""),
    ]
    if not np.isnan(ensemble.missing):
        lines.append(f"{ensemble.missing} is read as missing")
    if ensemble.coefficients is not None:
        names = [*map(ensemble.features.name, range(ensemble.features.count)), "bias"]
        for output, column in zip(output_titles(ensemble), ensemble.coefficients.T, strict=True):
            terms = zip(names, exact(column, conventions.sum_precision), strict=True)
            lines += [f"coefficients of {output}", *(f"  {name}: {coefficient}" for name, coefficient in terms)]
    return "".join(f"{comment} {printable(line)}\n" for line in lines)


def _ends(excerpt: Excerpt, phrases: Phrases, nodes: Ints) -> Array:
    """A leaf's value, "..." where the tree goes on unseen, and nothing at other nodes."""
    ends, is_leaf = either(excerpt.is_end[nodes], "..."), excerpt.trees.is_leaf[nodes]
    ends[is_leaf] = phrases.values(nodes[is_leaf])
    return ends


def _indent(depth: int) -> str:
    return "|  " * depth if depth <= MOST_INDENTS else f"{'|  ' * MOST_INDENTS}(depth {depth}) "


def _quoted(*lines: str) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines if line)
    return '"' + "\\n".join(escaped) + '"'


_FORMATS: dict[str, Callable[[Ensemble, Iterator[Excerpt]], Iterator[str]]] = {
    "text": _text,
    "rules": _rules,
    "json": _json,
    "dot": _dot,
}

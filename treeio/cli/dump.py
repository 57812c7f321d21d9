"""`treeio dump`."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

import typer

from treeio.cli.options import JsonOption, ModelArgument, OutputOption
from treeio.cli.showing import DepthOption, write
from treeio.cli.table_options import LabelsOption, load_labelled
from treeio.errors import InputError
from treeio.files import refuse_overwriting

Format = Literal["text", "rules", "json", "dot", "nodes"]
FORMAT_OF_SUFFIX = {".json": "json", ".dot": "dot", ".gv": "dot", ".csv": "nodes", ".tsv": "nodes", ".parquet": "nodes"}


def dump(
    model: ModelArgument,
    format: Annotated[
        Format | None,
        typer.Option("--format", "-f", help="nodes is a table, as CSV or Parquet.", show_default="by suffix, or text"),
    ] = None,
    trees: Annotated[
        str | None, typer.Option("--trees", "--tree", metavar="0,5-9", help="Which trees, from 0.", show_default="all")
    ] = None,
    depth: DepthOption = None,
    output: OutputOption = None,
    labels: LabelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write out the trees as text, if-then rules, JSON, Graphviz DOT or a table of nodes.

    Example: treeio dump model.json --format rules --trees 0-2 --depth 3
    """
    from treeio.inspection.dump import dump_pieces

    refuse_overwriting(output, model, labels)
    if as_json and format not in (None, "json"):
        raise InputError(f"--json cannot go with --format {format}. Give one of them.")
    chosen = "json" if as_json else format or FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "", "text")
    loaded, numbers = load_labelled(model, labels), None if trees is None else _tree_numbers(trees)
    if chosen == "nodes":
        from treeio.inspection.nodes import for_spreadsheet
        from treeio.tables.writing import is_parquet, write_results

        table = loaded.nodes(numbers, depth)
        write_results(output, [table if is_parquet(output) else for_spreadsheet(table)])
    else:
        write(output, dump_pieces(loaded.ensemble, chosen, numbers, depth))


def _tree_numbers(text: str) -> Iterator[int]:
    for part in text.split(","):
        match = re.fullmatch(r"(-?\d{1,18})(?:-(\d{1,18}))?", part.strip())
        if not match or not (numbers := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise InputError(f"--trees takes numbers and rising ranges such as 0,5-9, not {text!r}.")
        yield from numbers

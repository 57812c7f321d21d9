"""`treeio plot`."""

from typing import Annotated, Literal

import typer

import treeio
from treeio.cli.options import ModelArgument, OutputOption
from treeio.cli.progress import announce_compiling
from treeio.cli.showing import ByOption, DepthOption, RowOption, TreeOption, read_row, refuse_terminal, write
from treeio.cli.table_options import DataOption, LabelsOption, MissingOption, load_labelled
from treeio.errors import InputError
from treeio.files import refuse_overwriting

Kind = Literal["tree", "importance", "learning", "waterfall", "beeswarm", "dependence", "partial"]


def plot(
    model: ModelArgument,
    kind: Annotated[Kind, typer.Option(help="What to draw. The last four need --data.")] = "tree",
    output: OutputOption = None,
    tree: TreeOption = 0,
    depth: DepthOption = None,
    data: DataOption = None,
    row: RowOption = 0,
    by: ByOption = "total_gain",
    top: Annotated[int, typer.Option(min=1, help="How many features to show.")] = 20,
    feature: Annotated[str | None, typer.Option(help="The feature of a dependence or partial plot.")] = None,
    missing: MissingOption = None,
    labels: LabelsOption = None,
) -> None:
    """Draw a tree, the importances or explanations, as SVG or PNG by the output's suffix.

    Example: treeio plot model.json --tree 3 --data customers.csv --row 12 -o tree.svg
    """
    refuse_overwriting(output, model, data, labels)
    refuse_terminal(output, "plot.svg")
    loaded, plots = load_labelled(model, labels), treeio.plots
    if kind == "importance":
        picture = loaded.plot_importance(by, top)
    elif kind == "learning":
        picture = plots.plot_learning_curve(loaded.history)
    elif kind == "tree" and (data or not row):
        picture = loaded.plot_tree(tree, data and read_row(data, loaded.ensemble, row, missing), depth, missing)
    elif data is None:
        raise InputError("This plot needs rows. Give a table with --data.")
    elif kind == "waterfall":
        announce_compiling()
        why = loaded.explain(read_row(data, loaded.ensemble, row, missing), missing=missing)
        picture = plots.plot_waterfall(why, top=top, title=f"What makes up the score of row {row}")
    else:
        from treeio.inspection.plots.attributions import sample_rows
        from treeio.tables.reading import read_table

        announce_compiling()
        table = read_table(data, loaded.ensemble)
        if kind == "partial":
            chosen = feature or int(loaded.importance().order[0])
            picture = plots.plot_dependence(loaded.partial_dependence(table, chosen, missing=missing))
        else:
            why = loaded.explain(table[sample_rows(len(table))], missing=missing)
            picture = plots.plot_beeswarm(why, top) if kind == "beeswarm" else plots.plot_dependence(why, feature)
    if output:
        picture.save(output)
    else:
        write(None, [picture.to_bytes().decode()])

"""`treeio report`."""

from treeio.cli.options import ModelArgument, OutputOption
from treeio.cli.progress import announce_compiling
from treeio.cli.showing import refuse_terminal, write
from treeio.cli.table_options import DataOption, LabelsOption, MissingOption, load_labelled
from treeio.files import refuse_overwriting


def report(
    model: ModelArgument,
    output: OutputOption = None,
    data: DataOption = None,
    missing: MissingOption = None,
    labels: LabelsOption = None,
) -> None:
    """Write one HTML page about a model, which works offline. With --data it explains those rows too.

    Example: treeio report model.json --data customers.csv -o report.html
    """
    from treeio.inspection.report import build_report

    refuse_overwriting(output, model, data, labels)
    refuse_terminal(output, "report.html")
    ensemble, table = load_labelled(model, labels, missing).ensemble, None
    if data:
        from treeio.tables.reading import read_table

        announce_compiling()
        table = read_table(data, ensemble)
    write(output, [build_report(ensemble, table, title=model.name).html])

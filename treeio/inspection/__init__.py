"""See what is in a model: summaries, dumps, importances, traces, diffs, plots and the report."""

"""One self-contained HTML page about a model."""

import base64
import gzip
from contextlib import suppress
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

import numpy as np
import orjson

from treeio.errors import InputError
from treeio.extras import needs_extra
from treeio.files import StrPath, replacing
from treeio.inspection.excerpt import Excerpt
from treeio.inspection.importance import TREE_MEASURES
from treeio.inspection.meaning import describe_output, describe_source, describe_task
from treeio.inspection.phrases import Phrases, code_text
from treeio.inspection.summary import Summary
from treeio.inspection.text import counted, percent, rounded, threshold_text
from treeio.inspection.usage import Usage
from treeio.layout import Ensemble
from treeio.wording import printable

MOST_FEATURES, MOST_CHARTS, MOST_NODES, MOST_ROWS = 1000, 48, 500_000, 2000
"""The page leaves out what lies beyond these, and says so."""
BINS = 32


@dataclass(frozen=True)
class Report:
    html: str = field(repr=False)

    def save(self, path: StrPath) -> None:
        with replacing(path) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return f'<treeio report of {len(self.html) / 1e3:,.0f} kB: save("report.html") writes it>'

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width:100%;height:48em;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def build_report(ensemble: Ensemble, data: Any = None, title: str = "Model report") -> Report:
    with needs_extra("plot"):
        import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("treeio.inspection"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(printable=printable, rounded=rounded, percent=percent, threshold=threshold_text)
    summary = Summary(ensemble, top=MOST_FEATURES)
    importance, used = summary.importance, summary.usage.is_used
    split_features = [feature for feature in importance.order.tolist() if used[feature]] if len(ensemble.trees) else []
    page = environment.get_template("report.html").render(
        title=title,
        subtitle=f"{describe_source(ensemble)}: {describe_task(ensemble)}. It predicts {describe_output(ensemble)}.",
        summary=summary,
        rankings=[ranked for by in (*TREE_MEASURES, "coefficient") if (ranked := importance.ranked(by, 20)).by == by],
        pairs=importance.ranked(top=10).pairs_section(),
        charts=[_split_chart(ensemble, summary.usage, feature) for feature in split_features[:MOST_CHARTS]],
        n_split_features=len(split_features),
        explained=None if data is None else _explained(ensemble.up_to(), data),
        n_trees=len(ensemble.trees),
        forest=_forest(ensemble),
    )
    return Report(page)


def _split_chart(ensemble: Ensemble, usage: Usage, feature: int) -> dict[str, Any]:
    """The labels that splits list most often, or a histogram of the thresholds."""
    name, (codes, counts) = ensemble.features.name(feature), usage.categories(feature)
    if len(codes):
        top = np.argsort(-counts, kind="stable")[:6]
        labels = [(code_text(ensemble.features, feature, codes[i]), counts[i], counts[i] / counts.max()) for i in top]
        return {
            "name": name,
            "labels": labels,
            "note": f"most listed of {len(codes):,} categories" if len(top) < len(codes) else "splits that list each",
        }
    if not len(thresholds := usage.thresholds(feature)):
        return {"name": name, "note": "only on whether it is missing"}
    low, high = thresholds.min(), thresholds.max()
    place = (thresholds - low) / (high - low) if high > low else np.full(len(thresholds), 0.5)
    heights, edges = np.histogram(place, BINS, (0, 1))
    bounds = low + edges * (high - low)
    bins = [(i, height, height / heights.max(), *bounds[i : i + 2]) for i, height in enumerate(heights) if height]
    return {"name": name, "bins": bins, "ends": (low, high), "note": counted(len(thresholds), "split")}


def _forest(ensemble: Ensemble) -> dict[str, Any]:
    """The trees for the page's script, which builds only those that a reader opens."""
    count = int(np.searchsorted(ensemble.trees.roots, MOST_NODES))
    excerpt = Excerpt(ensemble, range(count))
    trees, phrases = excerpt.trees, Phrases(excerpt.ensemble, most=12)
    nodes, leaves = np.arange(trees.n_nodes), np.flatnonzero(trees.is_leaf)
    values = np.full(trees.n_nodes, "", object)
    values[leaves] = phrases.values(leaves)
    with np.errstate(all="ignore"):
        share = np.nan_to_num(100 * trees.cover / trees.cover[trees.roots][trees.tree], nan=-1).clip(-1, 100)
    content = {
        "titles": [excerpt.title(tree) for tree in range(count)],
        "roots": trees.roots.tolist(),
        "conditions": phrases.conditions(nodes),
        "values": values.tolist(),
        "notes": phrases.statistics(nodes),
        "shares": share.round().astype(int).tolist(),
    }
    packed = gzip.compress(orjson.dumps(content), compresslevel=3, mtime=0)
    return {"count": count, "data": base64.b64encode(packed).decode()}


@np.errstate(all="ignore")  # Contributions may be infinite.
def _explained(ensemble: Ensemble, data: Any) -> dict[str, Any]:
    """Pictures of the SHAP values of a sample of the rows, or why there are none."""
    from treeio.explanation.dependence import partial_dependence
    from treeio.explanation.explainer import Explainer
    from treeio.explanation.rows import with_table_labels
    from treeio.inspection import plots
    from treeio.inspection.plots.attributions import one_output, sample_rows
    from treeio.inspection.plots.picture import drawable
    from treeio.tables.encoder import Encoder

    encoded = Encoder(ensemble).encode(data)
    ensemble, rows = replace(ensemble, features=with_table_labels(ensemble.features, encoded.labels)), encoded.whole()
    if not len(rows):
        raise InputError("The data has no rows, so there is nothing to explain.")
    chosen = np.sort(sample_rows(len(rows), MOST_ROWS))
    sample = rows[chosen]
    background = sample[sample_rows(len(sample), 100)] if np.isnan(ensemble.trees.cover).any() else None
    try:
        explainer = Explainer(ensemble)
        why = explainer.explain(sample, background)
    except InputError as error:
        return {"note": f"The rows cannot be explained. {error}", "pictures": []}
    values, _ = one_output(why, 0)
    highest = int(np.nan_to_num(drawable(values).sum(axis=1), nan=-np.inf).argmax())
    pictures = [plots.plot_beeswarm(why, top=10)]
    with suppress(InputError):  # Every row may have an infinite contribution.
        pictures.append(plots.plot_waterfall(why, highest, output=0, title=f"The highest score: row {chosen[highest]}"))
    for feature in np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:3].tolist():
        pictures.append(plots.plot_dependence(why, feature))
        with suppress(InputError):  # The rows may hold no values to try.
            dependence = partial_dependence(ensemble, sample, feature, scorer=explainer.scorer)
            pictures.append(plots.plot_dependence(dependence))
    drawn = f"{len(sample):,} rows drawn from {len(rows):,}" if len(sample) < len(rows) else counted(len(rows), "row")
    return {
        "note": f"Exact {why.method} SHAP values ({why.unit}) for {drawn}.",
        "pictures": [(p.axes[0].get_title("left"), base64.b64encode(p.to_bytes()).decode()) for p in pictures],
    }

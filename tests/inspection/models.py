"""Small models built by hand, for the cases that no library trains on request."""

from dataclasses import replace

import numpy as np

import treeio
from tests.corpus import ROOT, case
from treeio.layout import Conventions, Ensemble, Features, Objective, Ragged, Source, SplitKind, arrange

EXAMPLES = ROOT / "examples"
HOSTILE = (
    "</script><script>window.pwned=1</script>",
    '"><img src=x onerror="window.pwned=1">',
    "\x1b[31mred\x1b]0;title\x07\x9b2J\u202e",
    "[bold red]rich[/] [/nothing] :smile:",
    "$\\frac{$ two\nlines {{ 7 * 7 }} &amp;",
)


def split(feature, test, left, right, default_left=False, kind=SplitKind.NUMERIC):
    """`test` is a threshold or a set of codes. A child is another split or a leaf's value."""
    return {"feature": feature, "test": test, "children": (left, right), "default_left": default_left, "kind": kind}


def build(*roots, features=None, conventions=None):
    nodes, left, start = [], [], [0]
    for root in roots:
        tree = [root]
        for node in tree:
            left.append(len(tree) if isinstance(node, dict) else -1)
            tree.extend(node["children"] if isinstance(node, dict) else ())
        nodes += tree
        start.append(len(nodes))
    left, values = np.array(left), np.array([0.0 if isinstance(node, dict) else node for node in nodes])
    nodes = [node if isinstance(node, dict) else split(0, 0.0, None, None) for node in nodes]
    is_set = np.array([isinstance(node["test"], set) for node in nodes])
    listed = np.array([(i, code) for i in np.flatnonzero(is_set) for code in nodes[i]["test"]], int).reshape(-1, 2)
    feature = np.array([node["feature"] for node in nodes])
    trees = arrange(
        np.array(start),
        left,
        left + 1,
        feature=feature,
        threshold=np.array([np.nan if isinstance(node["test"], set) else node["test"] for node in nodes]),
        value=values,
        kind=np.where(is_set, SplitKind.CATEGORICAL, [node["kind"] for node in nodes]),
        default_left=np.array([node["default_left"] for node in nodes]),
        categories=Ragged.of_sets(len(nodes), *listed.T),
    )
    features = features or Features(int(feature.max()) + 1, categorical=frozenset(feature[is_set].tolist()))
    objective, conventions = Objective("regression", "squared_error"), conventions or Conventions()
    rounds = np.arange(len(roots) + 1)
    return treeio.Model(Ensemble(trees, rounds, np.zeros(1), features, objective, conventions, Source("test")))


def chain(depth):
    node = 0.0
    for level in reversed(range(depth)):
        node = split(level % 3, float(level), float(level), node)
    return build(node)


def changed(model, **fields):
    return treeio.Model(replace(model.ensemble, **fields))


def hostile():
    """A model whose names, labels and parameters are markup of every kind."""
    model = treeio.load(EXAMPLES / "delay.json").ensemble.up_to(8)
    features, source = model.features, model.source
    labels = {f: (*HOSTILE, *labels[5:])[: len(labels)] for f, labels in features.labels.items()}
    names = (*HOSTILE, *(f"{name} {text}" for name, text in zip(features.names[5:], HOSTILE, strict=False)))
    return changed(
        treeio.Model(model),
        features=replace(features, names=names, labels=labels),
        objective=replace(model.objective, name=HOSTILE[0] + HOSTILE[2]),
        source=replace(source, parameters=dict(zip(HOSTILE, HOSTILE, strict=True))),
    )


UNUSUAL = [
    *(case("xgboost", name) for name in ("3.4.1-gblinear", "3.4.1-no-trees", "2.0.3-vector-leaf", "3.3.0-dart")),
    *(case("lightgbm", name) for name in ("4.5.0-linear-cat", "3.3.5-single-leaf", "4.7.0-inf-in-training")),
]


def is_safe_for_a_terminal(text):
    return all(line.isprintable() for line in text.split("\n"))

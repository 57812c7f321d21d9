"""Shapley values by their definition, over every subset of the features, and models to try them on."""

from dataclasses import replace
from math import comb

import numpy as np

import treeio
from treeio.layout import Conventions, Ensemble, Features, Objective, Ragged, Source, SplitKind, arrange, fold
from treeio.layout.routing import goes_left


def subsets(count):
    """Row s says which features the subset with the bits of s holds."""
    return (np.arange(1 << count)[:, None] >> np.arange(count) & 1).astype(bool)


def path_dependent_game(model, row):
    """The expected margins for each subset of known features, with shape (subsets, outputs)."""
    ensemble = model.ensemble
    trees, rules, known = ensemble.trees, fold(ensemble), subsets(len(row))
    score = np.repeat(rules.value[:, None].astype(float), len(known), axis=1)
    sides = goes_left(trees, rules, trees.splits, row[trees.feature[trees.splits]])
    for node, left_side in zip(trees.splits[::-1], sides[::-1], strict=True):
        children = trees.left[node] + np.arange(2)
        shares = trees.cover[children] / trees.cover[node] if trees.cover[node] else np.full(2, 0.5)
        either = np.tensordot(shares, score[children], 1)
        score[node] = np.where(known[:, trees.feature[node], None], score[children[0 if left_side else 1]], either)
    game = np.tile(ensemble.base_margin, (len(known), 1))
    for root, output in zip(trees.roots, trees.output, strict=True):
        game[:, output : output + trees.leaf_width] += score[root]
    return game


def interventional_game(model, row, background):
    known = subsets(len(row))
    mixtures = np.where(known[:, None], row, background).reshape(-1, len(row))
    return model.predict(mixtures, margin=True).reshape(len(known), len(background), -1).mean(axis=1, dtype=float)


def shapley(game):
    count = len(game).bit_length() - 1
    known = subsets(count)
    weight = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
    without = [np.flatnonzero(~column) for column in known.T]
    return np.array([weight[known[s].sum(axis=1)] @ (game[s | 1 << i] - game[s]) for i, s in enumerate(without)])


def shapley_interactions(game):
    count = len(game).bit_length() - 1
    known, pairs = subsets(count), np.zeros((count, count, game.shape[1]))
    weight = np.array([1 / (2 * (count - 1) * comb(count - 2, size)) for size in range(count - 1)])
    for i, j in zip(*np.triu_indices(count, 1), strict=True):
        s = np.flatnonzero(~known[:, i] & ~known[:, j])
        together = game[s | 1 << i | 1 << j] - game[s | 1 << i] - game[s | 1 << j] + game[s]
        pairs[i, j] = pairs[j, i] = weight[known[s].sum(axis=1)] @ together
    pairs[np.arange(count), np.arange(count)] = shapley(game) - pairs.sum(axis=1)
    return pairs


def random_model(rng, features, splits, *, trees=3, width=1, precision="float64", chain=False):
    """Feature 0 is categorical. Some leaves have no cover, and many branches cannot be reached."""
    size = 2 * splits + 1
    left = np.full((trees, size), -1)
    cover = rng.integers(0, 6, (trees, size)).astype(float)
    for tree in range(trees):
        order = []
        for child in range(1, size, 2):
            order.append(child - 1 if chain else rng.choice(np.flatnonzero(left[tree, :child] < 0)))
            left[tree, order[-1]] = child
        for node in reversed(order):
            cover[tree, node] = cover[tree, left[tree, node]] + cover[tree, left[tree, node] + 1]
    left, feature = left.ravel(), rng.integers(features, size=trees * size)
    listing = np.repeat(np.flatnonzero((feature == 0) & (left >= 0)), 2)
    made = arrange(
        np.arange(trees + 1) * size,
        left,
        left + 1,
        feature=feature,
        threshold=rng.integers(0, 4, len(left)).astype(float),
        value=rng.normal(size=(len(left), width)),
        kind=np.where(feature == 0, SplitKind.CATEGORICAL, rng.integers(3, size=len(left))),
        default_left=rng.random(len(left)) < 0.5,
        cover=cover.ravel(),
        categories=Ragged.of_sets(len(left), listing, rng.integers(4, size=len(listing))),
        weight=rng.uniform(0.5, 1, trees),
    )
    conventions = Conventions(precision, sum_precision=precision, listed_go_left=precision == "float64")
    columns = Features(features, categorical=frozenset([0]))
    base = rng.normal(size=width)
    return treeio.Model(
        Ensemble(made, np.arange(trees + 1), base, columns, Objective("custom"), conventions, Source("test"))
    )


def random_rows(rng, count, features):
    """On the thresholds, between them, beyond them and missing."""
    return rng.choice([np.nan, -np.inf, -1, 0, 0.5, 1, 2, 2.5, 3, 9, np.inf], (count, features))


def with_trees(model, **changes):
    return treeio.Model(replace(model.ensemble, trees=replace(model.ensemble.trees, **changes)))


def assert_close(ours, theirs, scale=1.0, tolerance=1e-5):
    np.testing.assert_allclose(ours, np.reshape(theirs, ours.shape), rtol=0, atol=tolerance * scale, equal_nan=False)


def assert_adds_up(why, margins, tolerance=1e-5):
    scale = max(1, np.abs(margins).max(initial=0))
    assert_close(why.base_values + why.values.sum(axis=1, dtype=float), margins, scale, tolerance)

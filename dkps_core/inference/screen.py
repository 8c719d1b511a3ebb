"""A bound on the p-values of thousands of pairs at once, so that only the close ones are permuted.

Each measure gives a pair a sequence of terms y, each as likely to have one sign as the other if
the two models are the same. Then P(Σy/√Σy² ≥ z) ≤ exp(−z²/2) (de la Peña, 1999). A term of the
shift is a query's difference along the sum of the earlier queries'. A term of the content is one
replicate's difference along the sum of the earlier replicates'.
"""

import numpy as np

from dkps_core._engine.blocks import Block
from dkps_core._engine.pairs import gap_products
from dkps_core._engine.types import FloatArray, IntArray
from dkps_core.inference.query_resampling import units
from dkps_core.inference.text_features import FORMATTING, text_features
from dkps_core.study import Study

SCREENED = ("content", "shift", "randomness", "length", "formatting")
_TAILS = 8  # content and shift can only grow
_MOST_REPLICATES = 12
_ROUNDING = 1e-9


def p_bounds(study: Study, ends: IntArray) -> FloatArray:
    """(pairs, measures): adjusted for the measures. `ends` holds each pair's two positions."""
    first, second = ends.T
    owner, depth = units(study), min(study.replicates, _MOST_REPLICATES)
    features, widths = _features(study), set()
    # The content has a row for each replicate. The queries of a group add to the same terms.
    totals, squares = np.zeros((2, depth + len(SCREENED) - 2, len(ends)))
    earlier: FloatArray | None = None
    order = np.argsort(owner, kind="stable")
    for queries in np.split(order, np.flatnonzero(np.diff(owner[order])) + 1):
        terms, latest = np.zeros_like(totals), earlier
        content, (shift, randomness), plain = terms[:-4], terms[-4:-2], terms[-2:]
        for query in queries[study.counts[:, queries].any(axis=0)].tolist():
            vectors, counts = _stacked(study.block(query), depth)
            both, sums = np.minimum(counts[first], counts[second]), vectors[0]
            for turn, own in enumerate(vectors[1:], 1):
                content[turn - 1] += (both > turn) * _products(own, sums, ends)
                sums = sums + own
            means = sums / np.maximum(counts, 1)[:, None]
            if depth > 1:
                spread = np.vecdot(vectors, vectors).sum(axis=0) - np.vecdot(means, sums)
                spread = (spread / np.maximum(counts - 1, 1)).round(12)
                randomness += (both > 1) * (spread[second] - spread[first])
            plain += (both > 0) * (features[:, query, second] - features[:, query, first])
            widths.add(means.shape[1])
            if len(widths) == 1:
                shift += 0 if earlier is None else (both > 0) * _products(means, earlier, ends)
                latest = means if latest is None else latest + means
        totals, squares, earlier = totals + terms, squares + terms**2, latest
    totals, squares = (np.vstack([own[:-4].sum(axis=0), own[-4:]]) for own in (totals, squares))
    totals[1] *= len(widths) == 1
    totals[2:] = np.abs(totals[2:])
    z = totals.clip(0) / np.sqrt(np.where(squares > 0, squares, 1))
    return np.minimum(1, _TAILS * np.exp(-(z.T**2) / 2))


def _stacked(block: Block, depth: int) -> tuple[FloatArray, IntArray]:
    """(depth, n, width): each model's first responses, centred, and then zeros; and how many."""
    counts, turns = np.minimum(block.counts, depth), np.arange(depth)[:, None]
    vectors = np.zeros((depth, len(counts), block.vectors.shape[1]))
    given = block.vectors[(block.starts + turns)[turns < counts]]
    vectors[turns < counts] = given - given.mean(axis=0, dtype=float)
    return vectors, counts


def _products(left: FloatArray, right: FloatArray, ends: IntArray) -> FloatArray:
    """For each pair, the inner product of its differences in `left` and in `right`."""
    first, second = ends.T
    own = np.vecdot(left, right)
    if len(left) ** 2 > 100 * len(ends):  # so few pairs are quicker one by one
        found = gap_products(left, right, first, second)
    else:
        across = left @ right.T
        found = own[first] + own[second] - across[first, second] - across[second, first]
    return found * (np.abs(found) > _ROUNDING * np.abs(own).max())


def _features(study: Study) -> FloatArray:
    """(2, m, n): each cell's mean logarithm of the length, and of the kinds of formatting."""
    counts = study.counts.T.ravel()
    if study.kind != "text" or study.table is None:
        return np.zeros((2, *study.counts.T.shape))
    found = text_features(study.table["response"]).astype(float)
    cell = np.repeat(np.arange(len(counts)), counts)
    columns = found["length"], found[list(FORMATTING)].sum(axis=1)
    sums = np.array([np.bincount(cell, column, len(counts)) for column in columns])
    return (sums / np.maximum(counts, 1)).round(9).reshape(2, *study.counts.T.shape)

"""Symmetric matrices in condensed form: one value a pair, in the order of SciPy's `pdist`."""

from functools import lru_cache
from math import isqrt

import numpy as np

from dkps_core._engine.types import FloatArray, IntArray

_CACHED_NUMBERS = 2**15  # so that a step's rows stay in the processor's cache


@lru_cache(maxsize=16)
def pair_ends(n: int) -> tuple[IntArray, IntArray]:
    """The first and the second model of every pair."""
    first, second = np.triu_indices(n, 1)
    return first, second


@lru_cache(maxsize=16)
def pair_index(n: int) -> IntArray:
    """(n, n): each pair's place in condensed form. The diagonal holds 0."""
    index = np.zeros((n, n), dtype=np.intp)
    first, second = pair_ends(n)
    index[first, second] = index[second, first] = np.arange(len(first))
    return index


def pairs_among(n: int, models: IntArray) -> IntArray:
    """The places of the pairs among some distinct models, in those models' own condensed order."""
    first, second = pair_ends(len(models))
    return pair_index(n)[models[first], models[second]]


def to_square(condensed: FloatArray) -> FloatArray:
    """(…, pairs) to (…, n, n), with a zero diagonal."""
    n = (1 + isqrt(1 + 8 * condensed.shape[-1])) // 2
    square = np.take(condensed, pair_index(n), axis=-1)
    square[..., np.arange(n), np.arange(n)] = 0
    return square


def to_condensed(square: FloatArray) -> FloatArray:
    """(…, n, n) to (…, pairs)."""
    n = square.shape[-1]
    first, second = pair_ends(n)
    return np.take(square.reshape(*square.shape[:-2], n * n), first * n + second, axis=-1)


def pair_sums(values: FloatArray) -> FloatArray:
    """(…, n) to (…, pairs): the sum of the two models' values."""
    first, second = pair_ends(values.shape[-1])
    return np.take(values, first, axis=-1) + np.take(values, second, axis=-1)


def squared_gaps(points: FloatArray) -> FloatArray:
    """Squared Euclidean distances between rows, condensed. Equal rows give exactly zero."""
    centred = points - points.mean(axis=0)
    gram = centred @ centred.T
    lengths = pair_sums(gram.diagonal())
    squares = lengths - 2 * to_condensed(gram)
    # The matrix product is fast but cancels for close pairs, so those are taken one by one.
    close = np.flatnonzero(squares < 1e-6 * lengths)
    first, second = pair_ends(len(points))
    squares[close] = gap_products(points, points, first[close], second[close])
    return squares


def gap_products(
    left: FloatArray, right: FloatArray, first: IntArray, second: IntArray
) -> FloatArray:
    """For some pairs of rows, the inner product of their differences in `left` and in `right`."""
    found = np.empty(len(first), np.result_type(left, right))
    step = max(1, _CACHED_NUMBERS // max(1, left.shape[1]))
    for start in range(0, len(found), step):
        part = slice(start, start + step)
        gaps = left[first[part]] - left[second[part]]
        others = gaps if right is left else right[first[part]] - right[second[part]]
        found[part] = np.vecdot(gaps, others)
    return found

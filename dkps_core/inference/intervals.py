"""Intervals for the distances: a bootstrap-t over queries, on the corrected squares."""

from dataclasses import dataclass

import numpy as np

from dkps_core._engine.pairs import pair_ends, pair_sums, to_condensed
from dkps_core._engine.types import FloatArray, IntArray
from dkps_core.distances import mean_squares, root, shared_queries
from dkps_core.inference.query_resampling import (
    FEWEST_UNITS,
    batch_sums,
    deviation_runs,
    resample_counts,
    stretch,
)
from dkps_core.query_distances import borrowing_error
from dkps_core.study import Study

_CHUNK_NUMBERS = 2**17


@dataclass(frozen=True)
class PairSums:
    """D² split by batch of queries, in condensed order and under the "rms" scale."""

    squares: FloatArray  # (pairs,)
    deviations: FloatArray  # (batches, pairs): each batch's term in the error of `squares`
    weights: FloatArray  # (batches, pairs), or (batches, 1) if all alike: its share of the queries
    borrowed: FloatArray | float = 0.0  # (pairs,): the variance from borrowed noise

    @property
    def sizes(self) -> IntArray:
        """(pairs,): the batches that hold any of the pair's queries."""
        return np.broadcast_to(np.count_nonzero(self.weights, axis=0), self.squares.shape)

    def resampled(self, counts: FloatArray) -> FloatArray:
        """D² with each batch taken `counts` times. A pair left with no query keeps its value."""
        weight = counts @ self.weights
        return self.squares + counts @ self.deviations / np.where(weight > 0, weight, 1)


def pair_sums_by_batch(study: Study, pairs: IntArray | None = None) -> PairSums:
    """For a study of usable queries: for all its pairs, or those at some positions."""
    some = slice(None) if pairs is None else pairs
    answered = (study.counts.T > 0).astype(float)
    weights: FloatArray
    if answered.all():
        weights = batch_sums([answered[:, :1]], study) / len(answered)
    else:
        first, second = (ends[some] for ends in pair_ends(len(study.counts)))
        weights = batch_sums((row[None, first] * row[second] for row in answered), study)
        weights /= to_condensed(shared_queries(study))[some].clip(1)
    squares = to_condensed(mean_squares(study).squares(True))[some]
    borrowed = pair_sums(borrowing_error(study) ** 2)[some]
    return PairSums(squares, batch_sums(deviation_runs(study, pairs), study), weights, borrowed)


def all_pair_sums(study: Study) -> PairSums:
    """`pair_sums_by_batch` for every pair, computed once for a study."""
    return study.memo.get("pair sums", lambda: pair_sums_by_batch(study))


def distance_intervals(sums: PairSums, level: float, draws: int, seed: int) -> FloatArray:
    """(2, pairs): the lower and upper ends. Too few queries give zero to infinity."""
    from scipy.special import stdtrit  # slow to import

    counts = resample_counts(len(sums.deviations), draws, seed).T
    weights = sums.weights.T
    tails = np.empty((2, len(sums.squares)))
    step = max(1, _CHUNK_NUMBERS // draws)
    for start in range(0, len(sums.squares), step):
        part = slice(start, start + step)
        own = weights if len(weights) == 1 else weights[part]
        pivots = np.sort(_pivots(sums.deviations.T[part], own, counts), axis=1)
        place = int((1 - level) / 2 * (draws - 1) + 0.5)
        tails[:, part] = pivots[:, -1 - place], -pivots[:, place]

    sizes = np.maximum(sums.sizes, FEWEST_UNITS)
    student = stdtrit(sizes - 1, (1 + level) / 2) * np.sqrt(sizes / (sizes - 1))
    error = np.sqrt((sums.deviations**2).sum(axis=0))
    below, above = student * np.sqrt((error * stretch(tails / student, 2, 3)) ** 2 + sums.borrowed)
    # A square that fell below zero by chance is no evidence of a distance of exactly zero.
    ends = root(np.array([sums.squares - below, np.maximum(sums.squares, 0) + above]))
    return np.where(sums.sizes >= FEWEST_UNITS, ends, np.array([[0], [np.inf]]))


def _pivots(deviations: FloatArray, weights: FloatArray, counts: FloatArray) -> FloatArray:
    """(pairs, draws): each resample's shift in a ratio of sums, over its own standard error."""
    total = deviations @ counts
    shift = total / np.maximum(weights @ counts, 1e-12)
    variance = deviations**2 @ counts
    variance += shift * (shift * (weights**2 @ counts) - 2 * (deviations * weights) @ counts)
    least = 1e-12 * (deviations**2).sum(axis=1, keepdims=True) + np.finfo(float).tiny
    return total / np.sqrt(np.maximum(variance, least))

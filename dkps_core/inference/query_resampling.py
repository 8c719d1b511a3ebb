"""What each query adds to the error of the corrected squares, and how queries are resampled.

A *unit* is one query, or one whole group of them. Where there are very many, they are dealt into
fewer *batches*, which are as independent as the units and bound both time and memory.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from dkps_core._engine.pairs import gap_products, pair_ends, pair_sums, to_condensed
from dkps_core._engine.types import BoolArray, FloatArray, IntArray
from dkps_core.distances import mean_squares, shared_queries
from dkps_core.errors import counted
from dkps_core.query_distances import moments, square_chunks
from dkps_core.study import Study

# Below this many units, intervals and regions come with a warning; below three, there are none.
FEW_UNITS, FEWEST_UNITS = 20, 3
MOST_BATCHES = 500
_RUN_NUMBERS = 2**18


def corrected_runs(study: Study) -> Iterator[FloatArray]:
    """The corrected squares (queries, pairs) in runs of queries, for a study of any size."""
    for chunk in square_chunks(study):
        noise = chunk.noise
        step = max(1, _RUN_NUMBERS // chunk.squared.shape[1])
        for start in range(0, len(noise), step):
            yield chunk.squared[start : start + step] - pair_sums(noise[start : start + step])


def noisy_means(study: Study) -> Iterator[tuple[BoolArray, FloatArray, FloatArray]]:
    """For each query: which models answered, their mean responses, and the noise in each."""
    typical = np.nan_to_num(mean_squares(study).typical)
    for block in study.blocks():
        present = block.counts > 0
        if block.counts.max() == 1:  # a single response is its own mean
            yield present, block.vectors, typical[present]
            continue
        means, spread = moments(block)
        spread = np.where(np.isnan(spread), typical[present], spread)
        yield present, means, spread / block.counts[present]


def chosen_runs(study: Study, pairs: IntArray, centred: bool = False) -> Iterator[FloatArray]:
    """`corrected_runs` for a few of many pairs, without the work for the rest.

    centred: take off each query's `additive_part`, which holds any noise, known or not.
    """
    ends = np.column_stack([end[pairs] for end in pair_ends(len(study.counts))])
    for present, means, noise in noisy_means(study):
        if centred:
            offsets = means - means.mean(axis=0, dtype=float)
            lengths = np.vecdot(offsets, offsets)
            noise = additive_part(len(means) * lengths + lengths.sum())
        run, row = np.full((1, len(pairs)), np.nan), np.cumsum(present) - 1
        both = np.flatnonzero(present[ends].all(axis=1))
        first, second = row[ends[both]].T
        run[0, both] = gap_products(means, means, first, second) - noise[first] - noise[second]
        yield run


def additive_part(totals: FloatArray) -> FloatArray:
    """(…, n): the a for which aᵢ + aₖ best fits some squares, from each model's total of them.

    Noise adds terms of just that form, so whatever is left is not noise (Székely's U-centring).
    """
    n = max(totals.shape[-1], 3)
    return (totals - totals.sum(axis=-1, keepdims=True) / (2 * n - 2)) / (n - 2)


def deviation_runs(study: Study, pairs: IntArray | None = None) -> Iterator[FloatArray]:
    """Each query's term in the error of D², (queries, pairs); zero where the pair lacks it."""
    some = slice(None) if pairs is None else pairs
    mean = to_condensed(mean_squares(study).squares(True))[some]
    shared = to_condensed(shared_queries(study))[some]
    for run in corrected_runs(study) if pairs is None else chosen_runs(study, pairs):
        run -= mean
        run /= shared
        yield run if study.counts.all() else np.nan_to_num(run, copy=False)


def units(study: Study) -> IntArray:
    """(m,): each query's unit, numbered from zero."""
    if study.groups is None:
        return np.arange(study.counts.shape[1])
    return np.unique(study.groups, return_inverse=True)[1]


def unit_name(study: Study, count: int) -> str:
    """A number of units in words: "12 queries", "3 groups of queries"."""
    if study.groups is None:
        return counted(count, "query")
    return counted(count, "group of queries", "groups of queries")


def batches(study: Study) -> IntArray:
    """(m,): each query's batch, numbered from zero."""
    owner = units(study)
    most = int(np.clip(2**26 // len(study.counts) ** 2, 50, MOST_BATCHES))
    if owner.max() < most:
        return owner
    # Dealt at random, since neighbours in a file are often alike.
    return np.random.default_rng(0).permutation(owner.max() + 1)[owner] % most


def batch_sums(runs: Iterable[FloatArray], study: Study) -> FloatArray:
    """Sum within each batch an array that comes in runs of queries."""
    owner = batches(study)
    sums, done = np.zeros(0), 0
    for run in runs:
        if done == 0:
            sums = np.zeros((owner.max() + 1, *run.shape[1:]))
        own, done = owner[done : done + len(run)], done + len(run)
        if len(set(own.tolist())) == len(own):
            sums[own] += run
        else:
            np.add.at(sums, own, run)
    return sums


def resample_counts(size: int, draws: int, seed: int) -> FloatArray:
    """(draws, size): how often each of `size` batches is taken in a draw with replacement."""
    taken = np.random.default_rng(seed).integers(size, size=(draws, size))
    taken += size * np.arange(draws)[:, None]
    return np.bincount(taken.ravel(), minlength=draws * size).reshape(draws, size).astype(float)


def stretch(ratio: FloatArray, power: float, most: float) -> FloatArray:
    """Adjust the ratio of a bootstrap-t width to the width for normal data.

    Resamples cannot hold the rare large queries that the sample missed, so any sign of a long tail
    understates it, and a ratio above one is raised to `power`. Resamples that miss the few queries
    on which models differ have no variance and endless pivots, so the ratio stops at `most`.
    """
    ratio = np.clip(ratio, 0.5, most)
    return np.minimum(np.maximum(ratio, ratio**power), most)

"""Pools of replicate draws: the only part of the bootstrap that reads vectors.

Queries are independent, so each query's squares are redrawn a few times for one r, and a whole
draw is then a mean of pool entries. A pool of K entries adds about 1/K to a draw's variance.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dkps_core._engine.blocks import Block
from dkps_core._engine.pairs import pair_ends, pair_sums, to_condensed
from dkps_core._engine.threads import in_shares
from dkps_core._engine.types import FloatArray, IntArray

_STREAM = 3
_THREADED_CELLS = 256
_HARMLESS_OFFSET = 16  # its square, in units of the variance between models


class Survey(NamedTuple):
    """Of one query's vectors."""

    offset: FloatArray | None  # if it is so large that it would swamp a float32 product
    lengths: Block  # each response's ‖x‖², without that offset


def build_pool(
    block_of: Callable[[int], Block],
    shape: tuple[int, int, int],
    r: int,
    seed: int,
    standing: FloatArray | None,
    surveys: dict[int, Survey],
) -> FloatArray:
    """(m, depth, pairs) squares from r replicates a cell, for a `shape` of (n, m, depth).

    standing: (m, n), the noise in the data's own mean responses, to correct the draws for noise.
        They scatter around the plain squares of all the data, so that must go as well as theirs.
    surveys: by query, what does not depend on r. It is filled here, to be kept for the next pool.
    """
    n, m, depth = shape
    first, second = pair_ends(n)
    squares = np.empty((m, depth, len(first)), dtype=np.float32)

    def fill(queries: range) -> None:
        # Reuse the buffer: allocating it costs more than the arithmetic.
        means = np.empty((n, depth, 0), dtype=np.float32)
        for j in queries:
            block = block_of(j)
            offset, own = surveys[j] = surveys.get(j) or _survey(block)
            block = block if offset is None else block._replace(vectors=block.vectors - offset)
            if means.shape[2] != block.vectors.shape[1]:
                means = np.zeros((n, depth, block.vectors.shape[1]), dtype=np.float32)
            rng = np.random.default_rng([seed, _STREAM, r, j])
            mean_lengths = _redraw(block, own, r, rng, means)
            gram = means.transpose(1, 0, 2) @ means.transpose(1, 2, 0)
            lengths = gram.diagonal(0, 1, 2)
            if standing is not None:
                own_noise = (mean_lengths.T - lengths) / (r - 1) if r > 1 else 0
                lengths = lengths - own_noise - standing[j].astype(np.float32)
            least = 0 if standing is None else -np.inf
            np.maximum(pair_sums(lengths) - 2 * to_condensed(gram), least, out=squares[j])
            if not block.counts.all():
                squares[j][:, block.counts[first] * block.counts[second] == 0] = 0

    in_shares(fill, m, worthwhile=n * depth >= _THREADED_CELLS)
    return squares


def _survey(block: Block) -> Survey:
    firsts = block.vectors[block.starts[block.counts > 0]]
    offset = firsts.mean(axis=0)
    is_far = offset @ offset > _HARMLESS_OFFSET * firsts.var(axis=0).sum()
    vectors = block.vectors - offset if is_far else block.vectors
    lengths = np.vecdot(vectors, vectors)[:, None]
    return Survey(offset if is_far else None, block._replace(vectors=lengths))


def _redraw(
    block: Block, own: Block, r: int, rng: np.random.Generator, means: FloatArray
) -> FloatArray:
    """Fill `means` (n, depth, width) with means of r responses; return their mean ‖x‖²."""
    n, depth, _ = means.shape
    lengths = np.zeros((n, depth), dtype=np.float32)
    means[block.counts == 0] = 0
    for (models, cells), (_, squares) in zip(block.stacks(), own.stacks(), strict=True):
        weights = _weights(
            rng.integers(cells.shape[1], size=(len(models), depth, r)), cells.shape[1]
        )
        if len(models) == n:
            np.matmul(weights, cells, out=means)
        else:
            means[models] = weights @ cells
        lengths[models] = (weights @ squares)[..., 0]
    return lengths


def _weights(picks: IntArray, size: int) -> FloatArray:
    """How often each of `size` replicates was picked along the last axis, as shares."""
    *shape, r = picks.shape
    rows = picks.size // r
    places = picks.reshape(rows, r) + size * np.arange(rows)[:, None]
    tallies = np.bincount(places.ravel(), minlength=rows * size)
    return (tallies.astype(np.float32) / r).reshape(*shape, size)

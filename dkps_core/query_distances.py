"""The squared distances per query, Sⱼ[i,k] = ‖x̄ᵢⱼ − x̄ₖⱼ‖², from which every analysis starts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dkps_core._engine.blocks import Block
from dkps_core._engine.pairs import pair_sums, pairs_among, squared_gaps, to_square
from dkps_core._engine.types import BoolArray, FloatArray, IntArray, Progress
from dkps_core.errors import InputError
from dkps_core.study import Study

# The most numbers that are held for one study: 512 MB of float64.
MOST_SQUARES = 2**26
_WIDE_PRODUCT = 2**23  # numbers; one product of several queries is quicker than one of each


@dataclass(frozen=True)
class QuerySquares:
    """What each query says about each pair of models. Pairs are in condensed order."""

    squared: FloatArray  # (m, pairs); NaN where either model did not answer
    spread: FloatArray  # (m, n): γᵢⱼ, the trace of a cell's covariance; NaN below two replicates
    counts: IntArray  # (m, n)
    typical: FloatArray  # (n,): see `typical_spread`

    @property
    def noise(self) -> FloatArray:
        """(m, n): γᵢⱼ/rᵢⱼ, which a cell adds to the expectation of each of its squares."""
        return cell_noise(self.spread, self.counts, self.typical)

    @property
    def corrected(self) -> FloatArray:
        """(m, pairs): unbiased for the true squares, and so at times below zero."""
        return self.squared - pair_sums(self.noise)


def query_squares(study: Study) -> QuerySquares:
    """The squares of every query, computed once for a study and its selections."""
    if not fits(study):
        n, m = study.counts.shape
        raise InputError(
            f"{n:,} models on {m:,} queries have too many distances per query to hold in memory. "
            f"The map itself works; for this analysis, select at most {most_queries(n):,} "
            "queries, or fewer models."
        )
    return study.memo.get("squares", lambda: _compute(study))


def fits(study: Study) -> bool:
    """Whether the study's squares can be held in memory."""
    n, m = study.counts.shape
    return m <= most_queries(n)


def most_queries(n: int) -> int:
    """The most queries whose squares are held for n models."""
    return max(1, MOST_SQUARES // max(1, n * (n - 1) // 2))


def square_chunks(study: Study) -> Iterator[QuerySquares]:
    """The squares in runs of queries, so that a study of any size can be summed."""
    if fits(study):
        yield query_squares(study)
        return
    n, m = study.counts.shape
    step = max(1, most_queries(n) // 8)
    typical = typical_spread(study, summed_squares(study)[1])
    for start in range(0, m, step):
        squared, spread = _read(study, range(start, min(start + step, m)))
        yield QuerySquares(squared, spread, study.counts.T[start : start + step], typical)


def summed_squares(study: Study, progress: Progress | None = None) -> tuple[FloatArray, FloatArray]:
    """Σⱼ Sⱼ over each pair's shared queries, (n, n), and the (m, n) spreads, at any size."""
    return study.memo.get("summed squares", lambda: _sum(study, progress))


def _sum(study: Study, progress: Progress | None) -> tuple[FloatArray, FloatArray]:
    n, m = study.counts.shape
    # D alone does not need the squares, so many of them are not held for its sake.
    if fits(study) and ("squares" in study.memo or m * n * n <= MOST_SQUARES // 2):
        whole = query_squares(study)
        return to_square(whole.squared.sum(axis=0, where=~np.isnan(whole.squared))), whole.spread
    inner, lengths, spread = np.zeros((n, n)), np.zeros((m, n)), np.full((m, n), np.nan)
    waiting: list[FloatArray] = []
    for query, block in enumerate(study.blocks()):
        if progress:
            progress(query, m)
        if len(present := np.flatnonzero(block.counts)):
            means, spread[query, present] = moments(block)
            means -= means.mean(axis=0)
            lengths[query, present] = np.vecdot(means, means)
            if len(present) < n:
                inner[np.ix_(present, present)] += means @ means.T
            else:
                waiting.append(means)
        if waiting and (sum(one.size for one in waiting) >= _WIDE_PRODUCT or query == m - 1):
            wide, waiting = np.hstack(waiting), []
            inner += wide @ wide.T
    own = lengths.T @ (study.counts.T > 0)
    total = own + own.T - 2 * inner
    return np.where(total > 1e-13 * (own + own.T), total, 0), spread  # the rest is rounding


def mean_spread(spread: FloatArray) -> FloatArray:
    """γ̄ᵢ from the (m, n) spreads; NaN for a model with no replicated cell."""
    known = np.isfinite(spread).sum(axis=0)
    return np.nansum(spread, axis=0) / np.where(known > 0, known, np.nan)


def typical_spread(study: Study, spread: FloatArray) -> FloatArray:
    """(n,): the γ that stands in where a model answered a query once; NaN if there is none.

    It is the model's own γ̄ᵢ. A model that was never asked twice has none at temperature 0, and
    otherwise borrows the median of the others'. A selection borrows as its source does, so that a
    pair's distance does not depend on which other models are shown.
    """
    own = mean_spread(spread)
    own[np.isnan(own) & (study.temperatures == 0)] = 0
    if not np.isnan(own).any() or _source(study).replicates == 1:
        return own
    if study.origin is None:
        return np.where(np.isnan(own), np.nanmedian(mean_spread(spread)), own)
    parent, models, _ = study.origin
    return np.where(np.isnan(own), typical_spread(parent, summed_squares(parent)[1])[models], own)


def borrows_noise(study: Study) -> BoolArray:
    """(n,): whether a model's noise is the other models'."""
    source = _source(study)
    once = (source.counts.max(axis=1) == 1) & (source.temperatures != 0) & (source.replicates > 1)
    return once[source.model_info.index.get_indexer(study.models)]


def borrowing_error(study: Study) -> FloatArray:
    """(n,): the error that `typical_spread` leaves in each of a model's corrected squares.

    It is the same on every query, so resampling the queries does not show it.
    """
    single = (study.counts == 1).sum(axis=1) / np.maximum((study.counts > 0).sum(axis=1), 1)
    source = _source(study)
    if source.replicates == 1 or not single.any():
        return np.zeros(len(single))
    spread = summed_squares(source)[1]
    own, known = mean_spread(spread), np.isfinite(spread).sum(axis=0)
    middle, lent = np.nanmedian(own), own[known > 0]
    # A few values cannot show their own scatter, so each estimate has a floor.
    among_models = max(np.sqrt(np.mean((lent - middle) ** 2)), middle / (len(lent) + 1))
    among_queries = np.sqrt(np.nansum((spread - own) ** 2, axis=0) + own**2) / np.maximum(known, 1)
    error = np.nan_to_num(among_queries)[source.model_info.index.get_indexer(study.models)]
    return single * np.where(borrows_noise(study), among_models, error)


def cell_noise(spread: FloatArray, counts: IntArray, typical: FloatArray) -> FloatArray:
    """γᵢⱼ/rᵢⱼ, with `typical` for a single response; zero where that is unknown too."""
    filled = np.where(np.isnan(spread), np.nan_to_num(typical), spread)
    return np.where(counts > 0, filled / np.maximum(counts, 1), 0.0)


def _source(study: Study) -> Study:
    return study if study.origin is None else _source(study.origin.study)


def _compute(study: Study) -> QuerySquares:
    if study.origin is None or not fits(study.origin.study):
        squared, spread = _read(study, range(study.counts.shape[1]))
    else:
        parent, models, queries = study.origin
        whole = query_squares(parent)
        if all(map(np.array_equal, (models, queries), map(np.arange, parent.counts.shape))):
            return whole
        squared = whole.squared[np.ix_(queries, pairs_among(len(parent.counts), models))]
        spread = whole.spread[np.ix_(queries, models)]
    return QuerySquares(squared, spread, study.counts.T, typical_spread(study, spread))


def _read(study: Study, queries: range) -> tuple[FloatArray, FloatArray]:
    n = len(study.counts)
    squared = np.full((len(queries), n * (n - 1) // 2), np.nan)
    spread = np.full((len(queries), n), np.nan)
    for row, query in enumerate(queries):
        block = study.block(query)
        present = block.counts > 0
        if present.any():
            means, spread[row, present] = moments(block)
            pairs = slice(None) if present.all() else pairs_among(n, np.flatnonzero(present))
            squared[row, pairs] = squared_gaps(means)
    return squared, spread


def moments(block: Block) -> tuple[FloatArray, FloatArray]:
    """The mean and the spread of each model that answered."""
    block = block._replace(counts=block.counts[block.counts > 0])
    means = block.means()
    spread = np.full(len(means), np.nan)
    for models, cells in block.stacks():
        if (size := cells.shape[1]) > 1:
            gaps = (cells - means[models, None]).reshape(len(models), -1)
            spread[models] = np.vecdot(gaps, gaps) / (size - 1)
    return means, spread

"""Who is near whom: taken from D, never from the picture, and named only if it holds.

A finding holds when nine in ten resamples of the queries repeat it. Where no single model does,
the finding is the tied set that does.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dkps_core._engine.nearest import is_nearest, nearest, nearest_first, without_self
from dkps_core._engine.pairs import pair_ends, pair_index, pair_sums, to_condensed, to_square
from dkps_core._engine.types import BoolArray, FloatArray, IntArray, Missing, Scale
from dkps_core.defaults import CORRECT_NOISE
from dkps_core.distances import (
    UsableQueries,
    noise_is_known,
    root,
    scale_factor,
    shared_queries,
    usable_queries,
)
from dkps_core.inference.close_pairs import MOST_MODELS
from dkps_core.inference.intervals import (
    PairSums,
    all_pair_sums,
    distance_intervals,
    pair_sums_by_batch,
)
from dkps_core.inference.query_resampling import (
    FEWEST_UNITS,
    additive_part,
    batch_sums,
    chosen_runs,
    resample_counts,
    units,
)
from dkps_core.query_distances import borrowing_error
from dkps_core.study import Study

HOLDS = 0.9
MOST_TIED = 5  # a larger set singles nobody out
_DRAWS, _FEWEST_DRAWS, _DRAWN_PAIRS = 200, 30, 5_000_000
_RIVALS = 12  # for one title, such as a model's nearest; only they are resampled
_ALL = slice(None)
_BEYOND_NOISE = 3.5  # standard errors, since the pair was picked for being close


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A study's distances, and the findings among them that hold.

    squares: D², (n, n), not clipped, so that pairs at "zero" keep their order; NaN if unknown.
    """

    used: UsableQueries
    squares: FloatArray
    factor: float  # from the "rms" scale to that of `squares`
    corrected: bool

    @cached_property
    def models(self) -> list[str]:
        return self.used.study.models

    @property
    def noise_is_included(self) -> bool:
        return not self.corrected and (self.used.study.replicates > 1 or self.noise_is_unknown)

    @property
    def noise_is_unknown(self) -> bool:
        """With one response a query, a model may lie far off only because its answers vary."""
        return not (self.used.smoothed or noise_is_known(self.used.study))

    @property
    def nearest(self) -> IntArray:
        """Each model's nearest in this sample, as a position in `models`. It may not hold."""
        return nearest(without_self(self.squares))

    @cached_property
    def tied(self) -> list[list[int]]:
        """For each model, those that tie for its nearest, the nearest first; empty if none hold."""
        if (n := len(self.models)) == 2:
            return [[1], [0]]
        rivals = _smallest(without_self(self._firm), n - 1)
        pairs = np.take_along_axis(pair_index(n), rivals, axis=1)
        known = np.isfinite(np.take_along_axis(self._firm, rivals, axis=1))
        known &= rivals != np.arange(n)[:, None]
        found = _tied(np.where(known, self._drawn(pairs), np.nan))
        real = np.arange(pairs.shape[1]) < found[:, None]
        real[real] = self._beyond_noise(pairs[real])
        sizes = found * real.any(axis=1)
        return [near[:size].tolist() for near, size in zip(rivals, sizes, strict=True)]

    @cached_property
    def closest(self) -> list[tuple[str, str]]:
        """The pairs that tie for the closest."""
        rivals = _smallest(to_condensed(without_self(self._firm)))
        found = rivals[: _tied(self._drawn(rivals))]
        first, second = pair_ends(len(self.models))
        pairs = [(self.models[first[at]], self.models[second[at]]) for at in found]
        return pairs if self._beyond_noise(found).any() else []

    @cached_property
    def loneliest(self) -> list[str]:
        """The models that tie for the largest mean distance from the others."""
        if self.noise_is_unknown:
            return []
        n, rivals = len(self.models), _smallest(-np.nanmean(root(self._firm), axis=1))
        drawn = np.where(rivals[:, None] == np.arange(n), 0, self._drawn(pair_index(n)[rivals]))
        size = _tied(-np.nanmean(root(drawn), axis=2))
        return [self.models[at] for at in rivals[:size]] if size <= n / 2 else []

    @property
    def typical(self) -> float:
        """The median distance of a pair."""
        return float(np.nanmedian(root(to_condensed(self.squares))))

    def of(self, model: str, most: int | None = None) -> pd.DataFrame:
        """The other models, nearest first: `distance`, its 95% interval, and whether `tied`."""
        i = self.models.index(model)
        order = nearest_first(without_self(self.squares)[i])[:most]
        table = self._table(np.full(len(order), i), order).drop(columns="model")
        return table.rename(columns={"other": "model"}).assign(tied=np.isin(order, self.tied[i]))

    def closest_pairs(self, count: int) -> pd.DataFrame:
        """The closest pairs, the closest first."""
        order = nearest_first(to_condensed(without_self(self.squares)))[:count]
        return self._table(*(end[order] for end in pair_ends(len(self.models))))

    def _table(self, first: IntArray, second: IntArray) -> pd.DataFrame:
        """The intervals are those of `compare`, and so only for its corrected distances."""
        study, names = self.used.study, np.array(self.models, dtype=object)
        ends = np.full((2, len(first)), np.nan)
        if not (self.used.smoothed or self.used.apart) and self.corrected == (study.replicates > 1):
            pairs = pair_index(len(names))[first, second]
            ends = distance_intervals(pair_sums_by_batch(study, pairs), 0.95, 1000, 0)
        low, high = np.sqrt(self.factor) * np.where(np.isinf(ends[1]), np.nan, ends)
        table = pd.DataFrame({"model": names[first], "other": names[second]})
        return table.assign(distance=root(self.squares[first, second]), low=low, high=high)

    @cached_property
    def _firm(self) -> FloatArray:
        """Without the pairs that share so few queries that resampling cannot show their error."""
        shared = shared_queries(self.used.study)
        thin = shared < min(FEWEST_UNITS, float(np.median(shared)))
        np.fill_diagonal(thin, False)
        return np.where(thin, np.nan, self.squares) if thin.any() else self.squares

    def _drawn(self, pairs: IntArray) -> FloatArray:
        """(draws, *pairs.shape): the squares of the pairs at these condensed positions."""
        centre = to_condensed(self._firm) / self.factor
        return resampled_squares(self.used, centre, 0, pairs.ravel()).reshape(-1, *pairs.shape)

    def _beyond_noise(self, pairs: IntArray) -> BoolArray:
        """Whether each of some pairs is closer than any amounts of noise could make it."""
        if not (self.noise_is_unknown and len(pairs)):
            return np.ones(len(pairs), dtype=bool)
        runs = chosen_runs(self.used.study, pairs, centred=True)
        both = (np.stack([np.nan_to_num(run), np.isfinite(run)], axis=1) for run in runs)
        sums, sizes = batch_sums(both, self.used.study).swapaxes(0, 1)
        shared = sizes.sum(axis=0).clip(1)
        mean = sums.sum(axis=0) / shared
        error = np.linalg.norm(sums - mean * sizes, axis=0) / shared
        return -mean > _BEYOND_NOISE * error + 1e-6 * np.nanmax(self.squares) / self.factor


def neighbours(
    study: Study,
    *,
    scale: Scale = "rms",
    correct_noise: bool = CORRECT_NOISE,
    missing: Missing | None = None,
) -> Neighbours:
    """The options are those of `perspective`."""
    used = usable_queries(study, missing, paired=False, correct_noise=correct_noise)
    factor = scale_factor(scale, used.study.counts.shape[1])
    corrected = correct_noise and (used.study.replicates > 1 or bool(used.smoothed))
    return study.memo.get(
        ("neighbours", scale, correct_noise, used.missing),
        lambda: Neighbours(used, factor * used.means.squares(corrected), factor, corrected),
    )


def resampled_squares(
    used: UsableQueries, centre: FloatArray, seed: int, pairs: IntArray | slice = _ALL
) -> FloatArray:
    """(draws, pairs): the condensed D² `centre`, or some `pairs` of it, with the queries resampled.

    There are no draws with too few queries, and fewer with many pairs.
    """
    study, centre, rng = used.study, centre[pairs], np.random.default_rng([seed, 2])
    if units(study).max() + 1 < FEWEST_UNITS:
        return np.empty((0, len(centre)))
    if smoothed := used.smoothed:
        members = np.tile(np.arange(len(study.counts)), (_FEWEST_DRAWS, 1))
        most = int((study.counts > 0).sum(axis=1).max())
        drawn = map(to_condensed, smoothed.draws(members, most, study.replicates, True, rng))
        return study.memo.get(("smoothed draws", seed), lambda: np.vstack([*drawn]))[:, pairs]
    draws = int(np.clip(_DRAWN_PAIRS // len(centre), _FEWEST_DRAWS, _DRAWS))
    if isinstance(pairs, slice) or len(study.counts) <= MOST_MODELS:
        sums, some = all_pair_sums(study), pairs
    else:
        sums, some = pair_sums_by_batch(study, pairs), _ALL
    weights = sums.weights if sums.weights.shape[1] == 1 else sums.weights[:, some]
    counts = resample_counts(len(weights), draws, seed)
    # A model whose noise is borrowed may lie nearer to all the others than it seems, or farther.
    borrowed = rng.normal(0, borrowing_error(study), (draws, len(study.counts)))
    squares = PairSums(centre, sums.deviations[:, some], weights).resampled(counts)
    for end in pair_ends(len(study.counts)):
        squares += borrowed[:, end[pairs]]
    return squares


def closeness(squares: FloatArray) -> FloatArray:
    """(…, pairs): how far each square lies below its `additive_part`."""
    filled = np.where(np.isnan(squares), np.nanmean(squares), squares)
    return pair_sums(additive_part(to_square(filled).sum(axis=-1))) - filled


def _smallest(values: FloatArray, most: int = _RIVALS) -> IntArray:
    """Along the last axis, the positions of the few smallest values, in order."""
    size = min(most, _RIVALS, values.shape[-1])
    found = np.sort(np.argpartition(values, size - 1)[..., :size])
    order = np.argsort(np.take_along_axis(values, found, -1), kind="stable")
    return np.take_along_axis(found, order, -1)


def _tied(drawn: FloatArray) -> IntArray:
    """From (draws, …, rivals): how many of the first rivals it takes to win `HOLDS` of the draws.

    It is 0 where that is more than `MOST_TIED`. Exact ties share a draw.
    """
    wins = is_nearest(np.where(np.isnan(drawn), np.inf, drawn)) & ~np.isnan(drawn)
    shares = (wins / wins.sum(axis=-1, keepdims=True).clip(1)).sum(axis=0) / max(len(drawn), 1)
    enough = np.cumsum(shares[..., :MOST_TIED], axis=-1) >= HOLDS - 1e-9
    return np.where(enough.any(axis=-1), enough.argmax(axis=-1) + 1, 0)

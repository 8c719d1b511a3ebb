"""Which pairs of models differ: the test of `diff` on each, adjusted for their number."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dkps_core._engine.seeds import whole_seed
from dkps_core._engine.threads import serial_blas
from dkps_core._engine.types import BoolArray, FloatArray, IntArray, Progress, Seed
from dkps_core.dependence import independent
from dkps_core.distances import shared_queries
from dkps_core.inference.changes.sides import MOST_HELD, Measured, measure
from dkps_core.inference.changes.testing import DRAWS, permute
from dkps_core.inference.screen import SCREENED, p_bounds
from dkps_core.study import Study

MOST_PERMUTED = 2500  # pairs
_FEW_PAIRS = 100
_ROUGH_DRAWS, _FINER_DRAWS = 199, 9999


@dataclass(frozen=True)
class PairTests:
    """One entry for each pair that was asked for. A pair that has no test has NaN."""

    p_values: FloatArray
    adjusted: FloatArray  # by Benjamini and Hochberg
    differ: BoolArray
    changed: list[list[str]]  # the measures in which it does


@serial_blas
def pair_tests(
    study: Study,
    ends: IntArray,
    *,
    level: float = 0.95,
    rng: Seed = 0,
    scores: bool = True,
    most: int = MOST_PERMUTED,
    progress: Progress | None = None,
) -> PairTests:
    """Test the pairs at the positions `ends`, (pairs, 2), on the queries that each pair shares.

    A pair whose p-value has a small enough bound gets that without permutations, though never less
    than they could give. Of the other pairs, the first `most` are permuted. If the adjustment holds
    back a pair whose p-value could be smaller, all such pairs get more permutations. So a great
    many pairs can start with few.
    """
    from scipy.stats import false_discovery_control  # slow to import

    alpha, seed, names = round(1 - level, 12), whole_seed(rng), study.models
    bounds = p_bounds(independent(study), ends)
    p_values, changed = np.full(len(ends), np.nan), [[] for _ in ends]  # type: ignore[var-annotated]
    wanted = possible = shared_queries(study)[*ends.T] > 0
    ladder = [_ROUGH_DRAWS] * (len(ends) > MOST_PERMUTED) + [DRAWS, _FINER_DRAWS]
    for draws in ladder:
        least, is_first = 1 / (draws + 1), draws == ladder[0]
        enough = alpha / 2 if is_first and len(ends) > _FEW_PAIRS else least
        plain = wanted & (bounds.min(axis=1) <= enough)
        p_values[plain] = bounds[plain].min(axis=1).clip(least)
        moves = (bounds[plain] <= enough).tolist()
        for at, own in zip(np.flatnonzero(plain).tolist(), moves, strict=True):
            changed[at] = [name for name, moved in zip(SCREENED, own, strict=True) if moved]
        close = np.flatnonzero(wanted & ~plain)[:most]
        for done, (at, measured) in enumerate(_measured(study, ends, close)):
            if progress and is_first:
                progress(done, len(close))
            old, new = ([names[end]] for end in ends[at])
            evidence = measured.sides(old, new, scores=scores).evidence
            tested = permute(evidence, None, alpha, draws, seed)
            p_values[at], changed[at] = tested.p_value, tested.changed
        adjusted = p_values.copy()
        adjusted[possible] = false_discovery_control(np.nan_to_num(p_values[possible], nan=1))
        adjusted[np.isnan(p_values)] = np.nan
        wanted = plain | (p_values <= least)
        if not (adjusted[wanted] > alpha).any():
            break
    if progress:
        progress(1, 1)
    differ = adjusted.round(12) <= alpha
    return PairTests(
        p_values,
        adjusted,
        differ,
        [own * found for own, found in zip(changed, differ.tolist(), strict=True)],
    )


def _measured(study: Study, ends: IntArray, pairs: IntArray) -> Iterator[tuple[int, Measured]]:
    """Each of some pairs, with its models measured as many at a time as fit in memory."""
    sizes = study.counts.sum(axis=1, dtype=np.int64) * study.stored(0).shape[1]
    waiting = pairs[np.lexsort(ends[pairs].T[::-1])]
    while len(waiting):
        models = ends[waiting].ravel()
        models = models[np.sort(np.unique(models, return_index=True)[1])]
        models = models[: max(2, np.count_nonzero(np.cumsum(sizes[models]) <= MOST_HELD))]
        measured = measure(study, study.model_info.index[np.sort(models)].tolist())
        ready = np.isin(ends[waiting], models).all(axis=1)
        yield from ((at, measured) for at in waiting[ready].tolist())
        waiting = waiting[~ready]

"""The paper's bootstrap: how far a smaller experiment lands from the map of all the data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dkps_core._engine.draws import draw_queries, drawn_squares
from dkps_core._engine.memo import owned
from dkps_core._engine.pairs import pair_ends, pair_index, pairs_among, to_square
from dkps_core._engine.pools import Survey, build_pool
from dkps_core._engine.result import Pictured
from dkps_core._engine.seeds import first_of_order, whole_seed
from dkps_core._engine.threads import serial_blas
from dkps_core._engine.types import (
    BoolArray,
    Dimension,
    FloatArray,
    IntArray,
    Method,
    Missing,
    Progress,
    Redraw,
    Scale,
    Seed,
)
from dkps_core.caveats import Caveat
from dkps_core.defaults import CORRECT_NOISE, USUAL_QUERIES, USUAL_REPLICATES
from dkps_core.distances import scale_factor, usable_queries
from dkps_core.errors import InputError, check_choice, check_count, counted, listing
from dkps_core.mapping import Perspective, perspective
from dkps_core.procrustes import align
from dkps_core.query_distances import MOST_SQUARES, query_squares
from dkps_core.scaling import estimate
from dkps_core.study import Study

# Up to this many fixed queries get a deep pool of their own; more share the whole study's.
_FEW_QUERIES = 15
_BATCH_NUMBERS = 2**17  # small enough to stay in the cache, and to report progress often
_LEAST_DEPTH, _MOST_DEPTH = 16, 256
_POOL_ENTRIES = 1024  # few queries get deeper pools, so that draws do not repeat
_POOL_NUMBERS = 2 * MOST_SQUARES  # float32


@dataclass(frozen=True)
class Bootstrap(Pictured):
    """Aligned draws of the map, and their distances from the reference ψ*."""

    models: list[str]
    reference: Perspective  # ψ*, for `models`
    coordinates: FloatArray  # (draws, n, dim)
    members: IntArray  # (draws, n): each drawn point's position in `models`
    errors: FloatArray  # (draws, n): each drawn point's distance from ψ*
    caveats: tuple[Caveat, ...]

    @property
    def radii(self) -> FloatArray:
        """Each model's mean distance from ψ*; NaN for a model that was never drawn."""
        members, size = self.members.ravel(), len(self.models)
        times = np.bincount(members, minlength=size)
        return np.bincount(members, self.errors.ravel(), size) / np.where(times, times, np.nan)

    @property
    def two_to_infinity(self) -> float:
        """The mean over draws of the largest distance from ψ*."""
        return float(self.errors.max(axis=1).mean())

    def on_axes(self, axes: tuple[int, ...]) -> "Bootstrap":
        """The same draws, seen and measured along some of the map's axes, counted from 0."""
        points, drawn = self.reference.coordinates[:, axes], self.coordinates[..., axes]
        return replace(
            self,
            reference=replace(self.reference, coordinates=points),
            coordinates=drawn,
            errors=np.linalg.norm(drawn - points[self.members], axis=2),
        )


@serial_blas
@owned
def bootstrap(
    study: Study,
    *,
    n: int | None = None,
    m: int | None = USUAL_QUERIES,
    r: int | Literal["usual"] | None = "usual",
    redraw: Redraw = "queries",
    draws: int = 200,
    rng: Seed = 0,
    dim: Dimension = 2,
    method: Method = "classical",
    scale: Scale = "rms",
    correct_noise: bool = CORRECT_NOISE,
    missing: Missing | None = None,
    translate: bool = True,
    progress: Progress | None = None,
) -> Bootstrap:
    """Repeat the whole estimate on n models, m queries and r replicates drawn with replacement.

    None stands for all that the study has. The usual r is 5, or what most models have if that is
    less. `redraw` is the paper's setting:

    "replicates" (Figure 1): n models and m queries are fixed; ψ* is theirs, with all replicates.
    "queries" (Figure 2): n models are fixed; ψ* is theirs, with all queries and replicates.
    "models" (Figure 3): nothing is fixed; ψ* is the map of all the data.

    Where `missing="smooth"` compares similar queries, each model draws m of its own.
    `translate=False` aligns by rotation and reflection alone, as the paper's experiments do.
    The radii are not confidence regions; for those, see `regions`.
    """
    check_choice("redraw", redraw, ("replicates", "queries", "models"))
    used = usable_queries(study, missing, paired=False, correct_noise=correct_noise)
    missing, seed = used.missing, whole_seed(rng)
    whole, total = used.study.bare, len(study.counts)
    n = total if n is None else check_count("n", n, least=2)
    m = whole.counts.shape[1] if m is None else check_count("m", m)
    if r == "usual":
        r = min(USUAL_REPLICATES, study.typical_replicates)
    r = whole.replicates if r is None else check_count("r", r)
    draws = check_count("draws", draws)

    fixed = fixed_subset(
        whole, seed, n=None if redraw == "models" else n, m=m if redraw == "replicates" else None
    )
    reference = perspective(
        fixed, dim=dim, method=method, scale=scale, correct_noise=correct_noise, missing=missing
    )
    query_rng, pool_rng, model_rng = np.random.default_rng(seed).spawn(3)
    if redraw == "models":
        members = (model_rng.random((n, draws)).T * total).astype(np.intp)
    else:
        members = np.tile(np.arange(n), (draws, 1))

    own = usable_queries(fixed, missing, paired=False, correct_noise=correct_noise)
    if own.smoothed:
        size = None if redraw == "replicates" else m
        batches = own.smoothed.draws(members, size, r, correct_noise, query_rng)
    else:
        whole = own.study if used.smoothed else whole
        source = pooled_part(whole, m, redraw, seed)
        draw: IntArray
        if redraw == "replicates":
            kept = source.query_info.index.get_indexer(reference.queries)
            draw, query = np.tile(np.arange(draws), len(kept)), np.repeat(kept, draws)
        else:
            draw, query = draw_queries(whole.counts.shape[1], m, draws, whole.groups, query_rng)
        squares = pool(source, r, seed, correct_noise)
        means = drawn_squares(squares, _shared(source), draw, query, pool_rng)
        models = source.model_info.index.get_indexer(fixed.models)
        batches = _matrices(means, reference, source, members if redraw == "models" else models)

    steady = redraw == "replicates" or own.smoothed
    factor = scale_factor(scale, len(reference.queries) if steady else m)
    maps, done = [], 0
    step = max(2, _BATCH_NUMBERS // n**2)
    for matrices in batches:
        for start in range(0, len(matrices), step):
            batch = matrices[start : start + step]
            maps.append(np.sqrt(factor) * estimate(batch, reference.coordinates.shape[1], method))
            done += len(batch)
            if progress is not None:
                progress(done, draws)
    targets = reference.coordinates[members]
    aligned = align(np.concatenate(maps), targets, translate=translate)
    caveats = (
        *(() if used.smoothed else used.caveats),
        *reference.caveats,
        *_draw_caveats(own.study, study.replicates, m, r, redraw, "rms" if steady else scale),
    )
    return Bootstrap(
        models=reference.models,
        reference=reference,
        coordinates=aligned,
        members=members,
        errors=np.linalg.norm(aligned - targets, axis=2),
        caveats=tuple(dict.fromkeys(caveats)),
    )


def fixed_subset(study: Study, seed: int, *, n: int | None = None, m: int | None = None) -> Study:
    """n of the models and m of the queries; None keeps all. One more adds one to the same set."""
    models, queries = (
        None if size is None else names[first_of_order(what, size, len(names), seed)].tolist()
        for what, size, names in (
            ("model", n, study.model_info.index),
            ("query", m, study.query_info.index),
        )
    )
    return study.select(models=models, queries=queries)


def pooled_part(whole: Study, m: int, redraw: Redraw, seed: int) -> Study:
    """The queries whose pool the draws are made from."""
    if redraw == "replicates" and m <= _FEW_QUERIES:
        return fixed_subset(whole, seed, m=m)
    return whole


def pool(study: Study, r: int, seed: int, correct_noise: bool) -> FloatArray:
    """(m, depth, pairs) squares from r replicates a cell; zero where a pair has no responses."""
    n, m = study.counts.shape
    if m > (most := most_pooled_queries(study)):
        raise InputError(
            f"Resampling {n:,} models on {m:,} queries would not fit in memory. Select at most "
            f"{most:,} queries, with study.select(queries=…), or fewer models."
        )

    def build() -> FloatArray:
        if study.replicates > 1:
            standing = query_squares(study).noise if correct_noise else None
            shape = n, m, _pool_depth(study)
            surveys = study.memo.get("surveys", dict[int, Survey])
            return build_pool(study.block, shape, r, seed, standing, surveys)
        found = query_squares(study)
        squares = found.corrected if correct_noise and found.noise.any() else found.squared
        return np.nan_to_num(squares.astype(np.float32), copy=False)[:, None]

    return study.memo.get(("pool", correct_noise, study.replicates > 1 and (r, seed)), build)


def pool_bytes(study: Study) -> int:
    """The memory that one pool takes."""
    n, m = study.counts.shape
    return 2 * m * _pool_depth(study) * n * (n - 1)


def most_pooled_queries(study: Study) -> int:
    """The most queries that can be resampled for this study's models."""
    n = len(study.counts)
    numbers = MOST_SQUARES if study.replicates == 1 else _POOL_NUMBERS // _LEAST_DEPTH
    return max(1, numbers // max(1, n * (n - 1) // 2))


def _pool_depth(study: Study) -> int:
    if study.replicates == 1:
        return 1
    m = study.counts.shape[1]
    room = _LEAST_DEPTH * most_pooled_queries(study) // m
    return max(_LEAST_DEPTH, min(_POOL_ENTRIES // m, _MOST_DEPTH, room))


def _shared(study: Study) -> BoolArray | None:
    answered = study.counts.T > 0
    first, second = pair_ends(len(study.counts))
    if answered.all():
        return None
    shared = answered[:, first] & answered[:, second]
    return shared | ~shared.any(axis=0)  # a pair with no query at all needs no stand-in


def _matrices(
    runs: Iterator[FloatArray], reference: Perspective, source: Study, models: IntArray
) -> Iterator[FloatArray]:
    """Runs of condensed squares as matrices among `models`. A missing distance stays missing."""
    unknown, done = np.isnan(reference.distances), 0
    for means in runs:
        among = models if models.ndim == 1 else models[done : done + len(means)]
        matrices = _among(means, len(source.counts), among)
        if unknown.any():
            gaps = unknown if models.ndim == 1 else unknown[among[:, :, None], among[:, None]]
            matrices = np.where(gaps, np.nan, matrices)
        done += len(means)
        yield matrices


def _among(means: FloatArray, total: int, models: IntArray) -> FloatArray:
    """Square matrices for one fixed set of models, (n,), or for each draw's own, (draws, n)."""
    if models.ndim == 1:
        return to_square(means if len(models) == total else means[:, pairs_among(total, models)])
    rows, columns = models[:, :, None], models[:, None, :]
    places = pair_index(total)[rows, columns]
    return np.where(rows == columns, 0, means[np.arange(len(means))[:, None, None], places])


def _draw_caveats(
    study: Study, replicates: int, m: int, r: int, redraw: Redraw, scale: Scale
) -> Iterator[Caveat]:
    """What the radii leave out or take in. `replicates` is the most that were collected."""
    total, once = study.counts.shape[1], study.counts.max(axis=1) == 1
    if redraw == "replicates" and once.any():
        yield Caveat(
            "nothing_to_resample",
            f"With one response a query from {listing(study.model_info.index[once], most=3)}, "
            "there are no replicates to resample. That part of the error is unknown, not zero.",
        )
    elif r > replicates:
        yield Caveat(
            "too_few_replicates",
            f"No model answered a query more than {counted(replicates, 'time')}, so r = {r} "
            "understates the error of a new experiment of that size.",
        )
    if scale == "paper" and m != total:
        yield Caveat(
            "paper_scale",
            f"Under the paper's scale a map of {m:,} queries is {np.sqrt(total / m):.2f} times the "
            f"size of the map of {total:,}, and the radii include that change of size.",
        )
    if redraw != "replicates" and total == 1:
        text = "There is only one query, so the radii leave out the choice of queries."
        yield Caveat("one_query", text)

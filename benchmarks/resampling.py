"""The bootstrap against the plain loop: its speed, and the truth of its radii."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import dkps_core as dkps
from benchmarks.plain import plain_draws, plain_map, textbook_smacof
from benchmarks.rows import Row, seconds, shown
from benchmarks.synthetic import vectors
from dkps_core._engine.threads import in_shares
from dkps_core._engine.types import FloatArray, IntArray
from dkps_core.defaults import PAPER_ESTIMATOR
from dkps_core.distances import usable_queries
from dkps_core.study import Study

DRAWS = 200
# The plain loop's draws are independent and alike, so a few are timed and scaled to 200.
TIMED_DRAWS = 10
# (m, r): the speed-up to reach at an r seen before, and at a new one.
TARGETS = {(20, 5): (100, 5), (87, 25): (1000, 40), (174, 50): (500, 100)}


def speed(data_folder: Path) -> Iterator[Row]:
    data = vectors(50, 174, 50, 768)
    study = Study.from_arrays(data)
    for (m, r), (seen_target, new_target) in TARGETS.items():
        for method, first_seed in (("classical", 0), ("stress", 10)):
            options: dict[str, Any] = {"m": m, "r": r, "method": method}
            dkps.bootstrap(study, **options, rng=99)  # the reference, and the compiled code
            plain = _plain_seconds(data, study, **options)
            # A new seed needs a new pool, exactly as a new r does.
            runs = [
                partial(dkps.bootstrap, study, **options, rng=first_seed + at) for at in range(3)
            ]
            new = median(map(seconds, runs))
            seen = median(map(seconds, runs * 3))
            work = f"200 draws on 50 × 174 × 50 × 768 at ({m}, {r}), {method}"
            yield _ratio(f"{work}, r seen before", plain, seen, seen_target)
            yield _ratio(f"{work}, new r", plain, new, new_target)
            if (m, method) == (87, "classical"):
                one_pass = median(seconds(partial(np.mean, data, axis=2)) for _ in range(3))
                measured = f"{new / one_pass:.2f} times ({shown(new)} against {shown(one_pass)})"
                against = f"{work}, new r, against one pass over the data"
                yield Row(against, measured, "2 times", new <= 2 * one_pass)
                bare = median(seconds(partial(_products, study)) for _ in range(3))
                measured = f"{bare / one_pass:.2f} times ({shown(bare)} against {shown(one_pass)})"
                yield Row("Its matrix products alone", measured, "2 times", bare <= 2 * one_pass)
    del data, study

    study = _real(data_folder / "alpaca_eval")
    data, _ = _padded(study)
    run = partial(dkps.bootstrap, study, m=100, r=1)
    run()
    plain = _plain_seconds(data, study, m=100, r=1, method="classical")
    ours = median(seconds(run) for _ in range(3))
    yield _ratio("200 draws on 227 real models × 100 queries, classical", plain, ours, 20)


def truth(data_folder: Path) -> Iterator[Row]:
    """Mean radii at 20 queries × 3 replicates, with `words` vectors."""
    for name in ("jhu_9_models", "noveltybench_mit", "aiw_23_models"):
        study = _real(data_folder / "replicates" / name)
        data, counts = _padded(study)
        means = data.sum(axis=2) / counts[..., None]
        for method, draws in (("classical", 1000), ("stress", 400)):
            options: dict[str, Any] = {"m": 20, "r": 3, "method": method}
            reference = plain_map(means, method, textbook_smacof)
            radii, _ = plain_draws(
                data, reference, draws=draws, counts=counts, solver=textbook_smacof, **options
            )
            gap = (
                dkps.bootstrap(study, draws=2000, **options, **PAPER_ESTIMATOR).radii.mean()
                / radii.mean()
                - 1
            )
            work = f"Mean radius against {draws:,} literal draws, {name}, {method}"
            yield Row(work, f"{gap:+.1%}", "within 5%", abs(gap) <= 0.05)


def _products(study: Study, depth: int = 16) -> None:
    """The arithmetic that a pool cannot do without, on as many threads: means, then their Gram."""
    (n, m), r = study.counts.shape, study.replicates
    weights = np.full((n, depth, r), 1 / r, dtype=np.float32)

    def multiply(queries: range) -> None:
        means = np.empty((n, depth, study.block(0).vectors.shape[1]), dtype=np.float32)
        for query in queries:
            np.matmul(weights, study.block(query).vectors.reshape(n, r, -1), out=means)
            np.matmul(means.transpose(1, 0, 2), means.transpose(1, 2, 0))

    in_shares(multiply, m)


def _plain_seconds(data: FloatArray, study: Study, **options: Any) -> float:
    reference = dkps.perspective(study, method=options["method"]).coordinates
    plain_draws(data, reference, draws=1, **options)
    return (
        seconds(lambda: plain_draws(data, reference, draws=TIMED_DRAWS, **options))
        * DRAWS
        / TIMED_DRAWS
    )


def _ratio(work: str, plain: float, ours: float, target: int) -> Row:
    measured = f"{plain / ours:,.0f} times ({shown(ours)} against {shown(plain)})"
    return Row(work, measured, f"{target} times", plain / ours >= target)


def _real(folder: Path) -> Study:
    study = dkps.embed(dkps.read_responses(folder / "responses.parquet"), embedder="words")
    return usable_queries(study, **PAPER_ESTIMATOR).study


def _padded(study: Study) -> tuple[FloatArray, IntArray]:
    """A study as one array, with zeros after each cell's responses."""
    shape = (*study.counts.shape, study.replicates, study.block(0).vectors.shape[1])
    data = np.zeros(shape, dtype=np.float32)
    for query, block in enumerate(study.blocks()):
        for models, cells in block.stacks():
            data[models, query, : cells.shape[1]] = cells
    return data, study.counts

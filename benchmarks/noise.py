"""The noise correction on awkward data: copied replicates, sparse models, a model asked once."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import dkps_core as dkps
from benchmarks.calibration import SEED, header, real, row
from benchmarks.synthetic import vectors
from benchmarks.trials import deal
from dkps_core._engine.nearest import nearest, without_self
from dkps_core.distances import usable_queries
from dkps_core.inference.neighbours import neighbours


def doubled_false_alarms(study: dkps.Study, r: int, m: int, count: int) -> float:
    """The share of true twins that `diff` says changed, with every row twice and in any order."""
    rng, alarms = np.random.default_rng(SEED), 0
    for trial in range(count):
        dealt = deal(study, study.models[trial % len(study.models)], 2 * r, m, rng)
        sides = [
            half.repeat(2, axis=1)[:, rng.permutation(2 * r)] for half in np.split(dealt, 2, 1)
        ]
        twins = dkps.Study.from_arrays(sides, models=["a", "b"])
        alarms += dkps.diff(twins, "a", "b", rng=trial, draws=199).p_value <= 0.05
    return alarms / count


def twins_asked_once(study: dkps.Study) -> Iterator[tuple[float, float]]:
    """For each model, the plain and the corrected distance to its own last replicate."""
    cells = np.stack([block.vectors for block in study.blocks()])
    cells = cells.reshape(len(cells), len(study.models), study.replicates, -1).swapaxes(0, 1)
    for at in range(len(cells)):
        sides = dict(zip(study.models, cells[:, :, :-1], strict=True))
        made = dkps.Study.from_arrays(sides | {"once": cells[at, :, -1:]})
        plain, corrected = (dkps.perspective(made, correct_noise=less) for less in (False, True))
        yield plain.distances[at, -1], corrected.distances[at, -1]


def neighbour_agreement(study: dkps.Study, least_share: float, missing: str) -> float:
    """How often the default map's nearest neighbour is that among well-covered models alone."""
    kept = (study.counts > 0).mean(axis=1) >= least_share
    names = np.array(study.models)
    alone = replace(study.select(models=names[kept].tolist()), provenance={"missing": missing})
    ours, theirs = (
        nearest(without_self(usable_queries(data).means.squares(True))) for data in (study, alone)
    )
    return float((names[ours[kept]] == names[kept][theirs]).mean())


def named_agreement(study: dkps.Study) -> tuple[float, int]:
    """The same, for the models whose nearest holds up under resampling; and their number.

    The reference is the well-covered models on the queries that all of them answered.
    """
    names = np.array(study.models)
    kept = np.flatnonzero((study.counts > 0).mean(axis=1) >= 0.9)
    tied = neighbours(study.select(models=names[kept].tolist()), missing="drop").tied
    ours = neighbours(study).nearest[kept]
    agree = [near in kept[own] for near, own in zip(ours, tied, strict=True) if own]
    return float(np.mean(agree)), len(agree)


def slider_cost(r_is_new: bool) -> float:
    """Processor time of the corrected circles over the plain ones, interleaved."""
    study, spent = dkps.Study.from_arrays(vectors(50, 100, 20, 384)), np.zeros((15, 2))
    for run in range(len(spent)):
        for corrected in (0, 1):
            start = time.process_time()
            dkps.bootstrap(study, m=20 + run, rng=run * r_is_new, correct_noise=bool(corrected))
            spent[run, corrected] = time.process_time() - start
    plain, corrected_time = np.median(spent[1:], axis=0)
    return float(corrected_time / plain)


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--trials", type=click.IntRange(2), default=400, help="For each rate.")
def main(data: Path, trials: int) -> None:
    header("Measure", "Result")
    nine = real(data, "jhu_9_models")
    hot = nine.select(models=["gpt-4", "gpt-35-turbo", "mistral-large", "llama-2-7b-chat"])
    for r in (1, 3):
        rate = doubled_false_alarms(hot, r, 20, trials)
        row(f"False alarms with every row twice, {r} a query", f"{rate:.1%}")
    providers = dkps.embed(
        dkps.read_responses(data / "providers" / "glm_4_7.parquet"), embedder="words"
    )
    others = [name for name in providers.models if name != "dekallm"]
    p_values = [dkps.diff(providers, name, "dekallm", sample=True).p_value for name in others]
    row("dekallm against each other provider, p", ", ".join(f"{p:.2f}" for p in sorted(p_values)))
    plain, corrected = np.median(list(twins_asked_once(real(data, "noveltybench_mit"))), axis=0)
    row("A twin asked once, median distance", f"{corrected:.2f}, against {plain:.2f} uncorrected")
    grid = real(data, "jhu_temperature_grid")
    for share, missing in ((0.9, "pairwise"), (0.9, "drop"), (1, "drop")):
        found = neighbour_agreement(grid, share, missing)
        row(f"Neighbours as among models with {share:.0%} answered, {missing}", f"{found:.0%}")
    row("Nearest is in the reference's tied set", "{:.0%} of {}".format(*named_agreement(grid)))
    for name, new in (("n or m", False), ("r", True)):
        row(f"Corrected over plain circles, a new {name}", f"{slider_cost(new):.2f}")


if __name__ == "__main__":
    main()

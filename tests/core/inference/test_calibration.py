"""A quick, seeded part of `benchmarks.calibration`, held to the same targets."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dkps_core as dkps
from benchmarks import calibration, collecting, noise, planning, rates
from benchmarks.trials import resampled

SEED = calibration.SEED

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def novelty(shared_data):
    """Each query's 50 real vectors, within their own span, which keeps every distance."""
    study = calibration.real(shared_data, "noveltybench_mit")
    turned = np.array([np.linalg.qr(block.vectors.T, mode="r").T for block in study.blocks()])
    return dkps.Study.from_arrays(turned.reshape(100, 5, 10, 50).swapaxes(0, 1))


def test_regions_and_intervals_cover_a_known_truth():
    simulation = calibration.SIMULATIONS["Uneven replicates (1 to 8)"]  # and uneven variances
    regions, (rate, _) = rates.both_coverages(simulation.trials(20, 300, SEED))
    assert 0.92 <= regions.rate <= 0.98
    assert regions.area < 1.5 * regions.least_area
    assert 0.92 <= rate <= 0.98


def test_at_ten_queries_they_still_cover():
    simulation = calibration.SIMULATIONS["Heavy-tailed queries (σ = 1)"]
    regions, (rate, _) = rates.both_coverages(simulation.trials(10, 200, SEED))
    assert min(regions.rate, rate) >= 0.88


@pytest.mark.parametrize(
    "name", ["Very heavy-tailed (σ = 1.5)", "Axes 2 and 3 nearly tied", "One model asked once"]
)
def test_regions_cover_in_the_hard_cases(name):
    regions, _ = rates.both_coverages(calibration.SIMULATIONS[name].trials(20, 200, SEED))
    assert regions.rate >= 0.93


def test_the_test_keeps_its_level_on_uneven_twins():
    twins = calibration.TWINS["Simulated, 1 to 8 a query"].twins(8, 20, SEED, pairs=30)
    assert 0.03 <= rates.rejections(twins) <= 0.07


def test_regions_and_intervals_cover_on_real_responses(novelty):
    regions, (rate, _) = rates.both_coverages(resampled(novelty, 20, 300, SEED))
    assert 0.92 <= regions.rate <= 0.98
    assert 0.92 <= rate <= 0.98


def test_the_correction_brings_real_twins_together(novelty):
    plain, corrected = rates.twin_distances(novelty, 40)
    assert corrected < plain / 10


def test_real_models_are_told_apart(shared_data):
    pairs = dkps.compare(calibration.real(shared_data, "jhu_9_models")).pairs()
    assert pairs["differ"].tolist() == [True] * 36


def test_a_real_twin_that_was_asked_once_is_no_outlier(novelty):
    plain, corrected = np.median(list(noise.twins_asked_once(novelty)), axis=0)
    assert corrected < plain / 2


def test_two_sparse_models_leave_the_others_neighbours_as_they_were(shared_data):
    file = shared_data / "replicates" / "jhu_temperature_grid" / "responses.parquet"
    table = pd.read_parquet(file, columns=["model", "query", "replicate", "response"])
    chosen = table["model"].str.fullmatch(r"(gpt|mistral|llama)[^+]*@T(0\.[268]|1\.[056])")
    responses = dkps.read_responses(table[chosen & (table["replicate"] < 3)])
    grid = dkps.embed(responses, embedder="words")
    assert noise.neighbour_agreement(grid, 0.9, "drop") >= 0.9
    on_complete_queries = replace(grid, provenance={"missing": "drop"})
    assert noise.neighbour_agreement(on_complete_queries, 0.9, "drop") < 0.8


def test_collecting_in_rounds_meets_the_error_that_it_states():
    world = planning.Simulated(noise=1.0, dim=3)
    met, stated, true, _ = np.array([collecting.replay(world, 0.1, True) for _ in range(20)]).T
    assert met.all()
    assert np.mean(true <= stated) >= 0.95
    assert np.median(true / stated) > 0.4  # and does not overstate it wildly

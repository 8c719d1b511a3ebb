import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import dkps_core as dkps
from dkps_core.caveats import of_kind
from dkps_core.experiments.planning import NoDifferenceError
from dkps_core.experiments.simulation import population
from dkps_core.plots.planning import cost_figure, parts_figure
from dkps_core.procrustes import map_radius
from dkps_core.query_distances import query_squares


def as_array(study):
    n = len(study.models)
    return np.stack([b.vectors.reshape(n, study.replicates, -1) for b in study.blocks()], axis=1)


@pytest.fixture(scope="module")
def pilot():
    return dkps.simulate(n=5, m=20, r=3, noise=2)


@pytest.mark.parametrize("corrected", [False, True])
def test_the_forecast_is_the_error_against_the_truth(corrected):
    models, rng = population(n=5, noise=4), np.random.default_rng(0)
    large_pilot = models.study(models.queries(600, rng, balanced=True), 3, rng)
    fitted = dkps.plan(large_pilot, correct_noise=corrected).options
    # The same terms, for an experiment that starts from nothing.
    options = type(fitted)(fitted.pilot, np.zeros((5, 1), int) + 2, fitted.judged, corrected, 0)
    truth = pdist(models.truth)
    for m, r in ((12, 2), (6, 30)):
        # The queries are independent, so one long study holds 250 experiments.
        by_query = query_squares(models.study(models.queries(250 * m, rng), r, rng))
        squares = by_query.corrected if corrected else by_query.squared
        found = np.sqrt(squares.reshape(250, m, -1).mean(axis=1).clip(0))
        measured = np.sqrt(np.mean((found - truth) ** 2) / np.mean(truth**2))
        assert options.design(m, r).error == pytest.approx(measured, rel=0.12)


def test_each_source_of_error_lands_in_its_own_part():
    quiet = dkps.plan(dkps.simulate(noise=0, r=3)).now
    assert quiet.from_queries == pytest.approx(quiet.error)
    assert quiet.from_queries > 0.03

    # Two models 2 apart on every query, with γ = 4 and r = 4: the floor takes D to √6.
    data = np.random.default_rng(0).normal(0, 0.5, size=(2, 400, 4, 16))
    data[1, ..., 0] += 2
    now = dkps.plan(dkps.Study.from_arrays(data), correct_noise=False).now
    assert now.from_floor == pytest.approx(math.sqrt(6) / 2 - 1, rel=0.05)
    variance = 4 * 4 * 0.125 + 2 * 16 * 0.125**2
    assert now.from_replicates == pytest.approx(math.sqrt(variance / 400 / (4 * 6)) / 2, rel=0.1)
    assert now.from_queries < 0.5 * now.from_replicates
    assert math.hypot(now.from_queries, now.from_replicates, now.from_floor) == pytest.approx(
        now.error
    )


@pytest.mark.parametrize(("corrected", "query_cost"), [(False, 0), (True, 0), (True, 100)])
def test_the_search_finds_what_trying_every_design_finds(pilot, corrected, query_cost):
    settings = {"correct_noise": corrected, "query_cost": query_cost}
    target = 0.11 if corrected else 0.17
    result = dkps.plan(pilot, target=target, **settings)
    sizes = [(m, r) for m, r in product(range(20, 100), range(2, 20)) if m * r <= 600]
    designs = [result.options.design(m, r) for m, r in sizes]
    assert 0 < result.best.cost == min(d.cost for d in designs if d.error <= target)
    bought = dkps.plan(pilot, budget=600, **settings).best
    assert bought.cost <= 600
    assert bought.error == pytest.approx(min(d.error for d in designs if d.cost <= 600))


def test_noise_asks_for_replicates_and_dear_queries_do_too(pilot):
    noisy, quiet = (
        dkps.plan(dkps.simulate(m=20, r=3, noise=x), budget=2000, correct_noise=False).best
        for x in (5, 0.01)
    )
    assert noisy.r > 8 > 3 >= quiet.r
    assert quiet.m > 60 > noisy.m
    free, dear = (dkps.plan(pilot, query_cost=x, correct_noise=True).best for x in (0, 500))
    assert dear.r > free.r
    assert dear.m < free.m
    assert dear.cost == dear.calls + 500 * (dear.m - 20)


def test_enough_data_needs_no_calls(pilot):
    result = dkps.plan(pilot, target=0.6)
    assert result.enough
    assert result.calls().empty
    assert not result.best.extrapolated
    assert result.calls_for_another_model == 60
    assert dkps.plan(pilot, target=0.1).best.extrapolated


def test_one_deep_model_does_not_hide_an_extrapolation():
    data = as_array(dkps.simulate(n=5, m=20, r=10, noise=3))
    data[1:, :, 3:] = np.nan
    best = dkps.plan(dkps.Study.from_arrays(data), budget=160, correct_noise=False).best
    assert (best.m, best.r, best.mean_r, best.extrapolated) == (20, 5, 6, True)


def test_missing_cells_come_first_and_the_calls_complete_the_design():
    data = as_array(dkps.simulate(n=5, m=30, r=3, noise=0.3))
    data[0, 8:] = data[1, 3, 1:] = np.nan
    study = dkps.Study.from_arrays(data, queries=[f"new query {j}" for j in range(30)])
    modest = dkps.plan(study, budget=20)
    assert modest.now.m == 30
    assert modest.missing_cells == modest.best.m - 8 > 0
    assert modest.best.new_queries == 0

    result = dkps.plan(study, target=0.05, correct_noise=False)
    calls = result.calls()
    assert calls["step"].unique().tolist() == ["fill a missing cell", "add replicates", "new query"]
    assert calls["calls"].sum() == result.best.calls
    assert (calls["have"] + calls["calls"] == result.best.r).all()
    assert calls["query"].nunique() == result.best.m
    assert study.counts.sum() + result.best.calls == 5 * result.best.m * result.best.r


def test_the_error_in_hand_counts_each_pairs_own_queries():
    data = as_array(dkps.simulate(n=4, m=40, r=2, noise=0.1))
    full = dkps.plan(dkps.Study.from_arrays(data)).now.error
    data[np.arange(40) % 4, np.arange(40)] = np.nan  # each pair keeps half, and no query is whole
    result = dkps.plan(dkps.Study.from_arrays(data), target=0.3)
    assert result.now.error == pytest.approx(math.sqrt(2) * full, rel=0.15)
    assert result.enough
    assert result.calls().empty
    assert result.missing_cells == 0


def test_one_replicate_withholds_the_error_and_asks_for_a_small_rerun():
    result = dkps.plan(dkps.simulate(n=4, r=1, m=50), target=0.9)
    assert not result.enough
    assert math.isnan(result.now.error)
    assert math.isnan(result.best.error)
    assert [caveat.kind for caveat in result.caveats] == ["noise_unknown"]
    assert result.calls().groupby("model")["calls"].agg(list).tolist() == [[2] * 10] * 4
    with pytest.raises(dkps.InputError, match="80 more calls"):
        cost_figure(result)


def test_models_at_temperature_zero_need_no_rerun():
    study = dkps.simulate(r=1, m=10, noise=0)
    result = dkps.plan(replace(study, model_info=study.model_info.assign(temperature=0)))
    assert result.now.error == pytest.approx(result.now.from_queries)
    assert (result.best.r, result.caveats) == (1, ())
    assert parts_figure(result).data


def test_a_stray_repeat_does_not_pass_for_a_measure_of_the_noise():
    data = as_array(dkps.simulate(n=4, m=10, r=2))
    data[0, 1:, 1] = data[1, :, 1] = np.nan
    assert dkps.plan(dkps.Study.from_arrays(data), budget=0).now.from_floor > 0
    data[2:, :, 1] = np.nan
    assert math.isnan(dkps.plan(dkps.Study.from_arrays(data)).now.error)


def test_a_target_for_the_circles_is_met_on_the_map():
    models, rng = population(n=8, noise=0.5), np.random.default_rng(0)

    def circles(study):
        found = dkps.bootstrap(study, m=None, r=None)
        return found.radii.mean() / map_radius(found.reference.coordinates)

    pilot = models.study(models.queries(40, rng, balanced=True), 3, rng)
    assert dkps.plan(pilot, circles=1.01 * circles(pilot)).enough
    best = dkps.plan(pilot, circles=circles(pilot) / 2).best
    grown = models.study(models.queries(best.m, rng, balanced=True), best.r, rng)
    assert circles(grown) == pytest.approx(circles(pilot) / 2, rel=0.25)


def test_identical_models_never_get_a_confident_plan():
    for seed in range(6):
        study = dkps.simulate(truth=np.zeros((12, 2)), m=20, r=3, rng=seed)
        try:
            said = dkps.plan(study, budget=0).caveats
        except NoDifferenceError:
            continue
        assert of_kind(said, "uncertain_size")


def test_copies_of_a_query_in_one_group_count_once():
    data = as_array(dkps.simulate(n=4, m=15, r=3, noise=0))
    grouped = dkps.Study.from_arrays(np.repeat(data, 4, axis=1), groups=np.repeat(np.arange(15), 4))
    assert dkps.plan(grouped).now.error == pytest.approx(
        dkps.plan(dkps.Study.from_arrays(data)).now.error
    )


def test_many_models_are_sampled_but_all_are_paid_for():
    result = dkps.plan(dkps.simulate(n=70, m=5, r=2, noise=0.01), budget=1400)
    assert (result.best.m, result.best.calls) == (15, 1400)
    assert len(result.options.judged) == 60


def test_the_best_mix_is_never_worse_than_either_way_alone(pilot):
    curves = dkps.plan(pilot, correct_noise=True).curves()
    best = curves.query("strategy == 'best'")
    assert best["error"].is_monotonic_decreasing
    for row in best.itertuples():
        assert row.error <= curves.query(f"cost <= {row.cost}")["error"].min() + 1e-12


@pytest.mark.parametrize(
    ("study", "options", "words"),
    [
        (None, {"target": 0.1, "budget": 5}, "Give one of"),
        (None, {"target": 10}, "0.1 for 10%"),
        (None, {"target": 0}, "above zero"),
        (None, {"target": 1e-5}, "Raise the target"),
        (None, {"budget": -1}, "budget must be"),
        (None, {"query_cost": math.inf}, "query_cost must be"),
        (np.arange(8.0).reshape(2, 2, 2, 1), {}, "share 3 queries"),
        (np.ones((3, 5, 3, 1)), {}, "no difference"),
        (np.ones((1, 5, 2, 1)), {}, "only one model"),
    ],
)
def test_what_cannot_be_planned_is_refused(pilot, study, options, words):
    with pytest.raises(dkps.InputError, match=words):
        dkps.plan(pilot if study is None else dkps.Study.from_arrays(study), **options)

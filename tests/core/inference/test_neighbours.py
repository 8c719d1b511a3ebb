from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import dkps_core as dkps
from benchmarks.exploring import models_at
from dkps_core.display.map_words import findings
from dkps_core.inference.neighbours import closeness, neighbours
from dkps_core.inference.query_resampling import chosen_runs


def test_a_clear_pair_and_outlier_are_named_and_a_tie_is_a_set():
    places = np.array([[0, 0], [0.3, 0], [5, 2], [5, -2], [5, 0], [-20, 0]])
    near = neighbours(models_at(places, np.random.default_rng(0)))
    assert (near.closest, near.loneliest) == ([("model 1", "model 2")], ["model 6"])
    assert (near.tied[0], sorted(near.tied[4])) == ([1], [2, 3])


@pytest.mark.parametrize("r", [1, 3])
def test_copies_of_one_model_seldom_have_a_closest_pair_or_an_outlier(r):
    rng = np.random.default_rng(0)
    found = [neighbours(models_at(np.zeros((10, 16)), rng, r=r)) for _ in range(30)]
    assert sum(len(near.closest) == 1 for near in found) <= 2
    assert sum(len(near.loneliest) == 1 for near in found) <= 2


def test_at_one_response_a_noisy_model_is_no_outlier_but_real_twins_are_named():
    rng = np.random.default_rng(0)
    values = (
        rng.normal(size=(8, 60, 1, 16))
        * np.array([0.5, 0.5, 1, 1, 1, 1, 1, 4])[:, None, None, None]
    )
    near = neighbours(study := dkps.Study.from_arrays(values))
    assert (near.closest, near.loneliest, near.tied) == ([], [], [[]] * 8)
    assert "model" not in findings(near)
    unsampled = replace(study, model_info=study.model_info.assign(temperature=0))
    assert neighbours(unsampled).loneliest == ["model 8"]
    values[3] = values[2] + rng.normal(0, 0.1, values[2].shape)
    assert neighbours(dkps.Study.from_arrays(values)).closest == [("model 3", "model 4")]


def test_closeness_is_blind_to_what_each_model_adds_to_all_its_squares():
    rng = np.random.default_rng(0)
    squares, own = pdist(rng.normal(size=(7, 3))) ** 2, rng.random(7)
    added = pdist(own[:, None], lambda a, b: a[0] + b[0])
    assert_allclose(closeness(squares + added), closeness(squares), atol=1e-12)
    assert_allclose(closeness(added), 0, atol=1e-12)
    assert np.abs(closeness(squares)).max() > 1


def test_a_models_table_has_the_intervals_of_compare():
    study = models_at(np.arange(8.0).reshape(4, 2), np.random.default_rng(0))
    table, compared = neighbours(study).of("model 1"), dkps.compare(study)
    assert table["model"].tolist() == study.models[1:]
    assert_allclose(table[["low", "high"]], compared.intervals[0, 1:])


@pytest.mark.filterwarnings("error")
def test_pairs_that_share_next_to_nothing_give_no_finding():
    values = np.random.default_rng(0).normal(size=(5, 30, 2, 4))
    values[0, :15] = values[1, 15:] = values[4, 1:] = np.nan
    values[4, 0] += 9
    study = dkps.Study.from_arrays(values)
    assert "model 2" not in neighbours(study).of("model 1")["model"].tolist()
    assert "model 5" not in neighbours(study).loneliest  # one query cannot show that it holds
    assert dkps.explain.families(study).groups == ()


def test_one_querys_centred_squares_are_minus_their_closeness():
    vectors = np.random.default_rng(0).normal(size=(7, 3, 1, 5))
    pairs = np.array([20, 3, 11])
    runs = np.vstack([*chosen_runs(dkps.Study.from_arrays(vectors), pairs, centred=True)])
    squares = np.array([pdist(vectors[:, j, 0], "sqeuclidean") for j in range(3)])
    assert_allclose(runs, -closeness(squares)[:, pairs], atol=1e-5)


@pytest.mark.parametrize("r", [1, 3])
def test_many_models_get_the_same_findings_from_a_few_pairs_alone(r, monkeypatch):
    rng = np.random.default_rng(0)
    vectors = np.repeat(rng.normal(size=(8, 30, 1, 6)), 2, axis=0)
    vectors = vectors + rng.normal(0, 0.3, (16, 30, r, 6))
    vectors[1] = vectors[0] + 0.01
    vectors[5, :9] = np.nan
    whole = neighbours(dkps.Study.from_arrays(vectors))
    expected = whole.tied, whole.closest, whole.loneliest
    monkeypatch.setattr("dkps_core.inference.neighbours.MOST_MODELS", 2)
    few = neighbours(study := dkps.Study.from_arrays(vectors))
    assert (few.tied, few.closest, few.loneliest) == expected
    assert few.tied == [[i ^ 1] for i in range(16)]
    assert "pair sums" not in study.memo

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from dkps_core import InputError, explain
from dkps_core.explain.regression import Fit, held_out_scores
from dkps_core.plots.explain_maps import arrows_figure


def at(points):
    return points[:, None, None, :]


@pytest.mark.parametrize("penalty", [0.0, 2.0])
def test_held_out_r2_is_that_of_refitting_without_each_point(penalty):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(12, 3)), rng.normal(size=(12, 2))
    y += x[:, :2]
    errors = guesses = 0
    for out in range(12):
        xs, ys = np.delete(x, out, 0), np.delete(y, out, 0)
        centred = xs - xs.mean(0)
        slope = np.linalg.solve(centred.T @ centred + penalty * np.eye(3), centred.T @ ys)
        errors += ((y[out] - ys.mean(0) - (x[out] - xs.mean(0)) @ slope) ** 2).sum()
        guesses += ((y[out] - ys.mean(0)) ** 2).sum()
    r2, _ = held_out_scores([Fit(np.ones(12, bool), x, y, penalty)], rng)
    assert r2[0] == pytest.approx(1 - errors / guesses)


def test_a_planted_feature_gets_the_only_arrow_and_it_points_uphill(from_vectors):
    rng = np.random.default_rng(1)
    points = rng.normal(size=(20, 2))
    planted = points @ [3, -1] + rng.normal(0, 0.2, 20)
    planted[:3] = np.nan
    noise = {f"noise {k}": rng.normal(size=20) for k in range(10)}
    axes = explain.axes(from_vectors(at(points), planted=planted, **noise), merge_copies=False)
    assert axes.features.index[axes.features["arrow"]].tolist() == ["planted"]
    along = axes.view.coordinates @ axes.features.loc["planted", ["x", "y"]].to_numpy(float)
    assert np.corrcoef(along[3:], planted[3:])[0, 1] > 0.99
    x, y = axes.features.loc["planted", ["x", "y"]]
    side = axes.summary.partition("Models towards the ")[2].partition(" have a higher “planted”")[0]
    assert ("right" in side, "left" in side) == (x > 0.39, x < -0.39)
    assert ("up" in side or side == "top", "low" in side or side == "bottom") == (
        y > 0.39,
        y < -0.39,
    )


def test_the_names_of_arrows_cover_no_model_and_lie_apart(from_vectors):
    points = np.random.default_rng(3).normal(size=(20, 2))
    features = {"a": points[:, 0], "b": 2 * points[:, 0], "c": -points[:, 1]}
    axes = explain.axes(from_vectors(at(points), **features), merge_copies=False)
    labels = np.array([(n.ax, n.ay) for n in arrows_figure(axes).layout.annotations if n.text])
    dots = axes.view.coordinates
    assert len(labels) == 3
    assert min(pdist(labels).min(), cdist(labels, dots).min()) > 0.03 * np.ptp(dots, axis=0).max()


def test_many_features_and_few_models_give_a_high_r2_that_is_seldom_believed():
    rng, high, believed = np.random.default_rng(2), 0, 0
    for _ in range(100):
        places = rng.normal(size=(7, 2))
        fits = [Fit(np.ones(7, bool), places, noise) for noise in rng.normal(size=(15, 7, 1))]
        r2, p = held_out_scores(fits, rng)
        high += r2.max() > 0.3
        believed += p.min() <= 0.05
    assert high > 50
    assert believed <= 10


def test_what_a_family_of_copies_shares_does_not_explain_the_map(from_vectors):
    rng = np.random.default_rng(3)
    angles = np.arange(7) * 2 * np.pi / 7
    points = np.repeat(np.column_stack([np.cos(angles), np.sin(angles)]), 8, axis=0)
    shared = {f"noise {k}": np.repeat(rng.normal(size=7), 8) for k in range(6)}
    study = from_vectors(at(points + rng.normal(0, 0.01, points.shape)), **shared)
    assert explain.axes(study, merge_copies=False).features["arrow"].any()
    merged = explain.axes(study)
    assert merged.points == 7
    assert not merged.features["found"].any()


def test_a_category_predicts_the_map_and_its_shuffle_does_not(from_vectors):
    rng = np.random.default_rng(4)
    family = np.repeat([0, 1, 2], 6)
    points = 3 * np.eye(3)[family] + rng.normal(0, 0.7, (18, 3))
    names = np.array(["x", "y", "z"])[family]
    study = from_vectors(at(points), family=names, shuffled=rng.permutation(names))
    found = explain.axes(study, merge_copies=False).shares["found"]
    assert found.to_dict() == {"family": True, "shuffled": False}


def test_too_few_or_identical_models_are_refused(from_vectors):
    with pytest.raises(InputError, match="at least 6 models"):
        explain.axes(from_vectors(at(np.eye(5))))
    with pytest.raises(InputError, match="one point"):
        explain.axes(from_vectors(at(np.ones((8, 2)))))


def test_models_with_no_features_give_empty_tables(from_vectors):
    axes = explain.axes(from_vectors(at(np.eye(7))))
    assert axes.features.empty
    assert "no feature" in axes.summary


def test_a_setting_that_sends_its_models_to_one_far_place_leads_the_summary(from_vectors):
    rng = np.random.default_rng(5)
    points = np.vstack([rng.normal(size=(60, 30)), 4 + rng.normal(0, 0.01, (6, 30))])
    style = ["usual"] * 60 + ["terse"] * 3 + ["expert"] * 3
    axes = explain.axes(from_vectors(at(points), style=style, seed=rng.integers(3, size=66)))
    assert axes.points == 61
    assert axes.shares["found"].to_dict() == {"style": True, "seed": False}
    on_map, in_all = axes.shares.loc["style", ["r2", "of_distances"]]
    assert axes.summary.startswith(f"“style” predicts {in_all:.0%} of the differences")
    assert f"{on_map:.0%} of the part that this map shows" in axes.summary
    between = points[60:].mean(axis=0) - points[:60].mean(axis=0)
    share = 60 * 6 / 66**2 * (between**2).sum() / points.var(axis=0).sum()
    assert in_all == pytest.approx(share, abs=0.04)
    assert axes.shares.loc["style", "r2"] > 0.8
    assert axes.leading_feature == "style"

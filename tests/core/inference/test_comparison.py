import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import dkps_core as dkps
from dkps_core import query_distances
from dkps_core.display import comparison_words
from dkps_core.inference import close_pairs, comparison, pair_distances
from dkps_core.inference.intervals import pair_sums_by_batch
from dkps_core.inference.pair_distances import sizes
from dkps_core.inference.ranked_queries import driving_queries, separating_queries
from dkps_core.inference.search import match_share, matches
from dkps_core.logits.studies import to_study
from dkps_core.plots.comparing import closest_pairs, heat_map


def on_a_line(places, m=25, r=4, noise=0.3, names=None):
    data = np.random.default_rng(0).normal(0, noise, size=(len(places), m, r, 3))
    data[..., 0] += np.array(places)[:, None, None]
    return dkps.Study.from_arrays(data, models=names or list("abcdefgh"[: len(places)]))


def test_twins_are_the_exception_and_are_named():
    study = on_a_line([0, 2, 0, 5])
    result = dkps.compare(study)
    assert_allclose(result.distances, dkps.perspective(study, correct_noise=True).distances)
    assert_allclose(result.spread, 3 * 0.3**2, rtol=0.2)
    assert_array_equal(result.p_values, result.p_values.T)
    assert np.argwhere(np.triu(~result.differ, 1)).tolist() == [[0, 2]]
    assert result.intervals[0, 2, 0] == 0 < result.intervals[0, 2, 1]
    assert result.intervals[0, 3, 0] < 5 < result.intervals[0, 3, 1]
    words = comparison_words.overview(result)
    assert words.startswith(
        "Of 6 pairs, 5 differ beyond chance. No difference is found between “a” and “c”."
    )


def test_a_pair_has_one_distance_and_one_interval():
    study = dkps.load_study("data/fisher.dkps")
    result, pair = dkps.compare(study), ("Adelaide", "London")
    for among in (None, result):
        content = dkps.diff(study, *pair, among=among).measures.loc["content"]
        assert_allclose(content[["change", "low", "high"]].tolist(), result.of(*pair))


def test_a_pair_has_one_verdict_whichever_way_it_is_opened():
    study = dkps.load_study("data/shapes.dkps")
    result = dkps.compare(study)
    for pair in (("flat", "flat (twin)"), ("flat (twin)", "flat"), ("flat", study.models[-1])):
        change, at = dkps.diff(study, *pair, among=result), tuple(map(study.models.index, pair))
        assert bool(change.changed) == result.differ[at]
        assert change.p_value == pytest.approx(result.adjusted_p_values[at])


def test_logits_get_an_account_of_how_they_differ_and_no_test():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(200, 5))
    noisy = logits + rng.normal(0, 0.5, logits.shape)
    given = {"a": logits, "same": logits + 3, "b": noisy}
    study = to_study(
        [dkps.logits.Model.from_arrays(name=name, logits=values) for name, values in given.items()]
    )
    result = dkps.compare(study)
    assert result.differ[0].tolist() == [False, False, True]
    assert np.isnan(result.p_values[0, 1:]).all()
    change, same = (dkps.diff(study, "a", other) for other in ("b", "same"))
    assert (change.status, same.status) == ("changed", "steady")
    assert np.isnan([change.p_value, *change.measures["p"]]).all()
    assert change.top_label_share == np.mean(logits.argmax(axis=1) != noisy.argmax(axis=1))
    assert change.measures["change"].to_dict() == {"content": pytest.approx(result.distances[0, 2])}


def test_the_closest_pairs_are_in_that_order_even_if_a_far_one_is_undecided():
    result = dkps.compare(on_a_line([0, 1, 3, 7]))
    result.differ[0, 3] = result.differ[3, 0] = False
    table = comparison_words.readable_pairs(result, 5)
    assert (table["Model"] + table["Other model"]).tolist() == ["ab", "bc", "ac", "cd", "bd"]
    ticks = closest_pairs(result).layout.yaxis.ticktext
    assert [tick.replace("<br>", "") for tick in ticks] == ["ab", "bc", "ac", "cd", "bd", "ad"]


@pytest.mark.parametrize("replicates", [1, 3])
def test_among_very_many_models_the_close_pairs_keep_their_numbers(monkeypatch, replicates):
    def study():
        data = np.random.default_rng(0).normal(0, 0.3, size=(12, 25, replicates, 20))
        data[..., 0] += np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10])[:, None, None]
        data[10:, ..., 1:] *= 3 if replicates == 1 else 1  # twins, though each is nearer another
        data[3, :4] = np.nan
        return dkps.Study.from_arrays(data)

    whole, steps = dkps.compare(study(), missing="pairwise"), []
    for module in (close_pairs, comparison, pair_distances):
        monkeypatch.setattr(module, "MOST_MODELS", 10)
    monkeypatch.setattr(close_pairs, "_CLOSEST", 4)
    part = dkps.compare(study(), missing="pairwise", progress=lambda done, _: steps.append(done))
    tested = part.tests != "none"
    assert 6 <= tested.sum() / 2 <= 28
    assert tested.any(axis=1).all()
    assert_allclose(part.distances, whole.distances)
    assert_allclose(part.intervals[tested], whole.intervals[tested], rtol=1e-6)
    assert_allclose(part.p_values[tested], whole.p_values[tested], atol=0.001)
    assert np.isnan([part.p_values[0, 9], *part.intervals[0, 9]]).all()
    assert tested[10, 11]
    assert f"only the {tested.sum() // 2} " in part.caveats[-1]
    assert part.caveats[-1].kind == "many_models"
    assert steps == sorted(steps)


def test_seed_scale_and_progress():
    steps = []
    result = dkps.compare(on_a_line([0, 0, 1]), progress=lambda *step: steps.append(step))
    paper = dkps.compare(on_a_line([0, 0, 1]), scale="paper")
    assert_allclose(paper.intervals, result.intervals / 5)
    assert_array_equal(paper.p_values, result.p_values)
    assert dkps.compare(on_a_line([0, 0, 1]), rng=1).p_values[0, 1] != result.p_values[0, 1]
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1]


def test_for_normal_squares_the_interval_is_close_to_students():
    values = 10 + stats.norm.ppf((np.arange(60) + 0.5) / 60)
    study = dkps.Study.from_arrays(np.stack([0 * values, np.sqrt(values)])[..., None, None])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert_allclose(sizes(study, draws=20_000).intervals[0, 1] ** 2, expected, atol=0.015)


def test_a_resample_is_the_distance_of_those_queries():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(4, 12, 3, 2))
    data[0, :5] = data[1, 4:7] = np.nan
    taken = rng.integers(12, size=12)
    sums = pair_sums_by_batch(dkps.Study.from_arrays(data))
    again = pair_sums_by_batch(dkps.Study.from_arrays(data[:, taken]))
    assert_allclose(sums.resampled(np.bincount(taken, minlength=12)), again.squares, atol=1e-12)


def test_few_queries_give_no_interval():
    assert sizes(on_a_line([0, 1], m=10)).caveats == ()
    result = sizes(on_a_line([0, 1, 3], m=2))
    assert result.intervals[0, 1].tolist() == [0, np.inf]
    assert np.isnan(result.tree.support).all()
    assert [note.kind for note in result.caveats] == ["no_interval"]


def test_only_real_branches_have_support():
    tree = sizes(on_a_line([0, 9, 1, 9, 9, 9], noise=0)).tree
    support = {tuple(sorted(m)): s for m, s in zip(tree.members, tree.support, strict=True)}
    assert support.pop((0, 2)) == support.pop((1, 3, 4, 5)) == 1
    assert np.isnan(support.pop((0, 1, 2, 3, 4, 5)))
    assert list(support.values()) == [0, 0]  # among identical models, no order is supported


def test_a_branch_that_rests_on_one_query_has_that_querys_chance():
    data = np.array([0, 1.2, 2.2])[:, None].repeat(40, axis=1)
    data[2, 0] = 100
    tree = sizes(dkps.Study.from_arrays(data[..., None, None])).tree
    assert sorted(tree.members[0]) == [0, 1]
    assert tree.support[0] == pytest.approx(1 - (39 / 40) ** 40, abs=0.1)


def test_a_study_too_large_to_hold_gives_the_same_comparison(monkeypatch):
    whole = dkps.compare(on_a_line([0, 0, 1, 2]))
    ranked = separating_queries(on_a_line([0, 0, 1, 2]))
    monkeypatch.setattr(query_distances, "MOST_SQUARES", 6 * 16)
    large = on_a_line([0, 0, 1, 2])
    assert not query_distances.fits(large)
    assert_allclose(dkps.compare(large).intervals, whole.intervals)
    pd.testing.assert_frame_equal(separating_queries(large), ranked)


def test_queries_are_ranked_by_what_is_left_after_noise():
    data = np.zeros((3, 4, 2, 1))
    data[0, 0] = 2
    data[0, 1, :, 0] = [-4, 10]  # the farthest mean, but all noise
    data[2, 2] = 9
    data[1, 3] = np.nan
    study = dkps.Study.from_arrays(data, models=list("abc"), queries=list("wxyz"))
    ranked = driving_queries(study, "b", "a", missing="pairwise")
    assert ranked["square"].to_dict() == {"w": 4, "y": 0, "x": -40}
    assert ranked.index.tolist() == ["w", "y", "x"]
    assert ranked["share"].tolist() == [1, 0, 0]
    overall = separating_queries(study, missing="pairwise")["square"]
    assert overall.index.tolist() == ["y", "w", "z", "x"]
    assert_allclose(overall, [54, 8 / 3, 0, -80 / 3])


def test_search_is_literal_and_ignores_case():
    rows = [("a", "q", "x (Y.)"), ("a", "q", "(y.) z"), ("b", "q", "(yz)"), ("b", "r", "É (y.)")]
    responses = dkps.read_responses(pd.DataFrame(rows, columns=["model", "query", "response"]))
    study = dkps.embed(responses, embedder="words")
    found = matches(study, "(y.)")
    assert found.to_numpy().tolist() == [[2, 0], [0, 1]]
    assert match_share(study, found, ["b"]) == 0.5
    assert matches(study, "é").to_numpy().sum() == 1
    with pytest.raises(dkps.InputError, match="Only text"):
        matches(on_a_line([0, 1]), "x")


def test_the_figures_follow_the_tree_and_keep_names_as_text():
    result = dkps.compare(on_a_line([0, 5, 0, 6], names=["<b>a</b>", "1", "c", "2024-05-13"]))
    figure, order = heat_map(result), result.tree.order
    assert {*order[:2]} in ({0, 2}, {1, 3})
    assert_allclose(np.nan_to_num(figure.data[0].z), result.distances[np.ix_(order, order)], 1e-6)
    points = figure.data[1]
    assert [[order[y], order[x]] for x, y in zip(points.x, points.y, strict=True)] == [
        list(ends) for ends in points.customdata
    ]
    assert figure.data[-1].text == ("100", "100")
    closest = closest_pairs(result)
    assert [list(ends) for ends in closest.data[0].customdata] == [[0, 2]]
    assert "<b>" not in str(figure.layout.yaxis.ticktext + closest.layout.yaxis.ticktext)

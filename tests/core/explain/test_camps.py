import re

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

import dkps_core as dkps
from benchmarks.exploring import camps_of
from dkps_core import explain
from dkps_core._engine.pairs import squared_gaps, to_square
from dkps_core.explain.profiles import lone_queries, traits
from dkps_core.explain.splitting import _silhouette

TREE, CANDLE = "It is a tree, which grows every year", "It is a candle, which burns down slowly"


def camps(study):
    return explain.camps(study, query=study.queries[0]).responses["camp"]


@pytest.fixture(scope="module")
def riddles(from_texts):
    def answers(at):
        riddle = [TREE, CANDLE] if at == 4 else [TREE if at < 4 else CANDLE] * 2
        return [["Paris"] * 2, riddle, ["a long, strange rant" if at == 0 else "four"] * 2]

    cells = {f"m{at}": answers(at) for at in range(8)}
    texts = [text for queries in cells.values() for cell in queries for text in cell]
    return from_texts(cells, score=[float(text == TREE) for text in texts])


@pytest.mark.parametrize(("count", "n"), [(2, 30), (3, 30), (4, 30), (3, 150)])
def test_planted_camps_are_found(count, n):
    study, truth = camps_of(count, np.random.default_rng(count), n=n)
    assert adjusted_rand_score(truth, camps(study)) > 0.9


@pytest.mark.parametrize("own", [0, 0.5])
def test_one_cloud_seldom_shows_camps(own):
    rng = np.random.default_rng(0)
    assert sum(camps(camps_of(1, rng, own=own)[0]).nunique() > 1 for _ in range(20)) <= 2


def test_the_silhouette_is_scikit_learns():
    points, labels = np.random.default_rng(0).normal(size=(20, 3)), np.arange(20) % 3
    ours = _silhouette(np.sqrt(to_square(squared_gaps(points))), labels)
    assert ours == pytest.approx(silhouette_score(points, labels))


def test_a_camp_has_its_size_words_score_and_members(riddles):
    found = explain.camps(riddles, query="q1")
    tree, candle = (row for _, row in found.table.iterrows())
    assert (tree.responses, tree.score, candle.responses, candle.score) == (9, 1, 7, 0)
    assert set(tree.words) == {"tree", "grows", "every", "year"}
    assert found.responses.at[candle.typical, "response"] == CANDLE
    assert set(tree.models) & set(candle.models) == {"m4"}
    assert found.by_model["m4"] == "Several camps"


def test_balanced_camps_rank_first_and_agreement_last(riddles):
    assert explain.camps(riddles).queries == ["q1", "q2", "q0"]
    assert "agree" in explain.camps(riddles, query="q0").summary
    with pytest.raises(dkps.InputError, match="no query “q9”"):
        explain.camps(riddles, query="q9")


def test_one_runaway_response_is_a_stray_and_no_camp():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 1, 1, 8)) + 9 * (np.arange(40) % 2)[:, None, None, None]
    vectors[7, ..., 0] = 300
    study = dkps.Study.from_arrays(vectors)
    assert camps(study).value_counts().to_dict() == {1: 20, 2: 19, 0: 1}
    summary = explain.camps(study, query=study.queries[0]).summary
    assert re.findall(r"\d+", summary) == ["40", "2", "20", "19", "1"]


def test_one_response_is_not_called_agreement():
    study = dkps.Study.from_arrays(np.ones((1, 1, 1, 3)))
    assert "agree" not in explain.camps(study, query=study.queries[0]).summary


def test_a_profile_finds_the_lone_query_and_the_longer_answers(riddles):
    assert lone_queries(riddles, "m0").index.tolist() == ["q2"]
    assert lone_queries(riddles, "m1").empty
    assert "longer answers" in traits(riddles, ["m0"])
    assert traits(riddles, ["m1"]) == ""

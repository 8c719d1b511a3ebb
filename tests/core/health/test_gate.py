"""A batch passes only on evidence: damage never does, and a sound batch does."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.checking import DAMAGES, passes, prose_batch
from dkps_core import read_responses
from dkps_core.health import check_health


def kinds(table, **options):
    return {f.kind: f.severity for f in check_health(read_responses(table), **options).findings}


@pytest.mark.parametrize(
    ("n", "m", "r", "share"), [(1, 60, 1, 0.2), (3, 25, 3, 0.2), (1, 30, 2, 0.6)]
)
def test_a_batch_with_a_fifth_damaged_never_passes(n, m, r, share):
    rng = np.random.default_rng(m)
    sound = prose_batch(n, m, r, rng)
    assert passes(sound.sample(frac=1, random_state=0), sound, r)
    damaged = {name: damage(sound, share, rng) for name, damage in DAMAGES.items()}
    assert [name for name, table in damaged.items() if passes(table, sound, r)] == []


def test_a_few_failures_are_a_note_until_faults_together_pass_the_threshold():
    table = prose_batch(1, 100, 1, np.random.default_rng(0))
    table.loc[:3, "response"] = "Error code: 500 - down"
    assert kinds(table) == {"failed_responses": "note"}
    assert kinds(table, tolerate=0.03) == {"failed_responses": "problem"}
    assert kinds(table[:-3], queries=table["query"]) == {
        "failed_responses": "problem",
        "missing_cells": "note",
    }


def test_one_models_few_extra_queries_are_no_gap_in_the_others():
    table = prose_batch(12, 30, 1, np.random.default_rng(0))
    first, place = table["model"] == "model 0", table.groupby("model").cumcount()
    assert kinds(table[first | (place < 25)]) == {"unlisted_queries": "note"}
    assert kinds(table[first | (place < 15)])["missing_cells"] == "problem"
    listed = kinds(table[first | (place < 25)], queries=table["query"].unique())
    assert listed == {"missing_cells": "problem"}


def test_skipped_replicate_numbers_show_lost_rows_and_seeds_do_not():
    table = prose_batch(1, 30, 4, np.random.default_rng(0))
    assert kinds(table.sample(frac=0.8, random_state=0))["missing_cells"] == "problem"
    assert not kinds(table.assign(replicate=np.arange(120) * 7))
    assert not kinds(table[(table.index < 60) | (table["replicate"] < 2)])  # a top-up's shape


@pytest.mark.parametrize(
    "frame",
    [
        "The answer is ({})".format,
        "After weighing each of the four options with care, and checking the result twice against "
        "all that the question states, as I was asked to do, I conclude that the only answer that "
        "fits every one of the given facts is ({}).".format,
        lambda letter: json.dumps({"status": "ok", "notes": [], "confidence": 1, "answer": letter}),
    ],
)
@pytest.mark.parametrize("n", [1, 4])
def test_answers_in_a_fixed_frame_are_no_fault(frame, n):
    rng = np.random.default_rng(n)
    table = prose_batch(n, 40, 5, rng).assign(temperature=0.8)
    right = pd.factorize(table["query"])[0] % 4
    letters = np.where(rng.random(len(table)) < 0.9, right, rng.integers(0, 4, len(table)))
    assert not kinds(table.assign(response=[frame("ABCD"[k]) for k in letters]))


def test_a_model_at_temperature_zero_is_no_fault():
    table = prose_batch(2, 12, 3, np.random.default_rng(0))
    table["response"] = table.groupby(["model", "query"])["response"].transform("first")
    assert not kinds(table.assign(temperature=0), replicates=3)
    assert kinds(table, replicates=3) == {"identical_replicates": "note"}
    assert kinds(table.assign(temperature=1)) == {"identical_replicates": "problem"}


def test_one_models_profile():
    table = prose_batch(1, 10, 2, np.random.default_rng(0)).assign(finish_reason="stop")
    table["response"] = table.groupby("query")["response"].transform("first")
    table.loc[[0, 3], "response"] = ["", "I can't help with that."]
    table.loc[[4, 5], "finish_reason"] = "length"
    table.loc[[6, 7], "response"] = "So " + "very " * 200
    profile = check_health(read_responses(table)).profile
    counts = profile.calls, profile.failed, profile.refused, profile.cut_off, profile.loops
    assert counts == (20, 1, 1, 2, 2)
    assert profile.lengths[1] == table["response"][1:].str.len().median()
    assert profile.least_stable == {table["query"][3]: pytest.approx(1, abs=0.02)}
    assert profile.variation == pytest.approx(1 / 9, abs=0.01)


@pytest.mark.slow
def test_the_caching_provider_is_caught_and_no_other(shared_data):
    table = pd.read_parquet(shared_data / "providers/glm_4_7.parquet")
    findings = check_health(read_responses(table)).findings
    problems = [(f.kind, f.models) for f in findings if f.severity == "problem"]
    assert problems == [("cached_responses", ("dekallm",))]
    assert kinds(table[table["model"] == "dekallm"])["cached_responses"] == "problem"

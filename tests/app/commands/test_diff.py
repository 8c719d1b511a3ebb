import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dkps_core as dkps
from benchmarks import gating
from dkps_app.cli import main
from tests.diff_support import run, study_of


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Tables among the arguments become the files 0.csv, 1.csv and so on, of one model name."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        words = []
        for at, argument in enumerate(arguments):
            if isinstance(argument, pd.DataFrame):
                argument.assign(model=argument.get("model", "bot")).to_csv(f"{at}.csv", index=False)
                argument = f"{at}.csv"
            words.append(argument)
        return CliRunner().invoke(main, ["diff", *words, "--embedder=words"])

    return invoke


def test_the_exit_status_is_the_verdict(command):
    old, worse = run(0), run(1).assign(score=0)
    assert command(old, old).exit_code == 0
    assert command(old, worse).exit_code == 1
    assert command(old, worse, "--tolerate", "score=0.02").exit_code == 1
    assert command(old, worse, "--tolerate", "length=20%").exit_code == 0
    unsure = command(old, run(1), "--tolerate", "score=0.1")
    assert unsure.exit_code == 3
    assert "queries in all would probably settle it" in unsure.stdout


def test_two_files_a_pair_and_the_library_agree(command, tmp_path):
    old, new = run(0), run(1)
    new.loc[:19, ["response", "score"]] = "", 0
    study = study_of(old=old, new=new)
    study.save(tmp_path / "both.dkps")
    expected = dkps.diff(study, "old", "new", by="topic", rng=3)
    for inputs in ([old, new], ["both.dkps", "--pair", "old", "new"]):
        result = json.loads(
            command(*inputs, "--by=topic", "--seed=3", "--json", "--out=p.md").stdout
        )
        assert (result["p_value"], result["changed"]) == (expected.p_value, expected.changed)
        for name, row in expected.measures.iterrows():
            assert result["measures"][name]["high"] == pytest.approx(row["high"])
        assert "rose from 0% to 33%" in (tmp_path / "p.md").read_text("utf-8")


def test_a_run_that_failed_throughout_is_a_change(command):
    result = command(run(0), run(1).assign(response=""))
    assert result.exit_code == 1
    assert "rose from 0% to 100%" in result.stdout


def test_a_rerun_adds_the_content(command):
    result = command(run(0), run(1), "--rerun", run(2), "--json")
    assert "content" in json.loads(result.stdout)["measures"]


def test_queries_are_matched_by_text_where_ids_are_row_numbers(command):
    old = run(0)
    renumbered = old[::-1].assign(query_id=old["query_id"].to_numpy())
    assert json.loads(command(old, renumbered, "--json").stdout)["p_value"] == 1


def test_other_texts_under_the_same_ids_favour_neither_side(command):
    old = run(0, m=120)[:60]
    new = run(1, m=120)[60:].assign(query_id=old["query_id"].to_numpy())
    by_id, apart = command(old, new, "--json"), command(old, new, "--different-queries", "--json")
    assert "--different-queries" in by_id.stderr
    assert "relevance" not in json.loads(by_id.stdout)["changed"]
    assert json.loads(apart.stdout)["n_queries"] == 120


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ([run(0, 6)], "Give two inputs"),
        ([run(0, 6).assign(model=["a", "b"] * 3), run(1, 6)], "--pair OLD NEW"),
        ([run(0, 6), run(1, 6), "--rerun", "0.csv"], "a run of its own"),
        ([run(0, 6), run(1, 6), "--tolerate", "score"], "MEASURE=SIZE"),
        ([run(0, 6), run(1, 6), "--out", "1.csv"], "ends in .md"),
        ([run(0, 6), "absent.csv"], "absent.csv"),
    ],
)
def test_what_cannot_be_used_exits_with_2(command, arguments, remedy):
    result = command(*arguments)
    assert result.exit_code == 2
    assert remedy in result.stderr


@pytest.mark.parametrize("kind", gating.DAMAGE)
def test_a_run_of_which_a_fifth_is_damaged_never_passes(kind):
    rng = np.random.default_rng(0)
    for seed, flags in enumerate([[], ["--tolerate=score=0.4"]]):
        old, new = (run(seed + side, m=20 + 20 * seed).drop(columns="query_id") for side in (0, 5))
        assert gating.exit_status(
            old, gating.shuffled(gating.damaged(new, kind, rng), rng), *flags
        ) in (1, 3)


def test_reordered_rows_are_no_change():
    rng = np.random.default_rng(0)
    for new in (run(seed, m=30) for seed in (1, 2, 3)):
        assert gating.exit_status(run(0, m=30), gating.shuffled(new, rng)) == 0

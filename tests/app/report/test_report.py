import html
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dkps_core as dkps
from dkps_app.cli import main
from dkps_app.report import sections
from dkps_app.report.building import Subject, report
from dkps_app.report.methods import methods
from dkps_core.display.map_frame import compute_view
from dkps_core.display.map_view import MapView
from dkps_core.health import check_health
from dkps_core.inference.changes.change import diff

WORDS = np.array("red green blue tall short quick slow warm cold loud".split())  # noqa: SIM905


def table(lengths, m=12, r=1):
    """Model i answers with `lengths[i]` words."""
    rng = np.random.default_rng(0)
    rows = [
        (f"model {i}", f"question {j} on {WORDS[j % 10]}", " ".join(rng.choice(WORDS, length)))
        for i, length in enumerate(lengths)
        for j in range(m)
        for _ in range(r)
    ]
    return pd.DataFrame(rows, columns=["model", "query", "response"])


def embedded(rows):
    return dkps.embed(dkps.read_responses(rows), embedder="words", cache=False)


def text_of(page):
    """The words of a report, without its scripts."""
    body = page[page.index("<h1>") : page.index("<script>")]
    return " ".join(
        html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", body, flags=re.S)).split()
    )


@pytest.fixture(scope="module")
def study():
    return embedded(table([3, 4, 9, 30]))


@pytest.fixture
def without_experiments(monkeypatch):
    monkeypatch.setattr(sections, "convergence", lambda view, progress: [])


@pytest.mark.parametrize("outline", ["circles", "regions"])
def test_one_response_a_query_is_never_called_corrected(study, outline, without_experiments):
    view = MapView(study, outline=outline, correct_noise=True)
    words = text_of(report(view, Subject("run")))
    assert "noise included" in words
    assert "The distances include sampling noise" in words
    assert not re.search("corrected for noise|noise-corrected|we subtracted", words, re.I)


def test_the_closest_pairs_are_in_that_order(study):
    pairs = sections.distances(MapView(study))[0].table
    distances = pd.DataFrame(dkps.perspective(study).distances, study.models, study.models)
    listed = [distances.loc[pair.model, pair.other] for pair in pairs.itertuples()]
    assert listed == sorted(distances.to_numpy()[np.triu_indices(4, 1)])


def test_it_names_its_filter_and_counts_only_what_it_maps(study, without_experiments):
    part = study.select(queries=study.queries[:5])
    subject = Subject("run", filter="<b>five</b>", responses=study.responses)
    words = text_of(report(MapView(part), subject))
    assert "Filtered to <b>five</b>." in words
    assert "4 models gave 20 responses to 5 queries" in words
    assert "4 models on 5 queries" in words
    assert "12 queries" not in words


def test_a_fault_in_the_responses_comes_before_the_map(without_experiments):
    rows = table([3, 4, 9])
    study = embedded(rows.assign(response=rows["response"].mask(rows.index < 6, "")))
    worst = check_health(study.responses).findings[0]
    assert worst.severity != "note"
    assert text_of(report(MapView(study), Subject("run"))).startswith(f"run {worst.title}.")


def test_two_models_lead_with_what_diff_says(without_experiments):
    study = embedded(table([30, 4]))
    page = report(MapView(study), Subject("run"))
    change = diff(study, *study.models, rng=0)
    assert change.changed
    assert f"{change.headline} {' '.join(change.sentences)}" in text_of(page).partition(" Map ")[0]
    assert "Every pair" not in text_of(page)


def test_dated_runs_that_repeat_themselves_have_no_heading_and_no_randomness():
    rows = [
        (f"2026-01-0{day}", f"q{q}", f"answer {q} is {7 * q}" + " and now more follows" * (day > 3))
        for day, q, _ in product(range(1, 7), range(30), range(3))
    ]
    study = embedded(pd.DataFrame(rows, columns=["model", "query", "response"]))
    _, timeline, change, _ = sections.pair(MapView(study), True, lambda *_: None)
    assert (timeline.heading, timeline.figure is None) == ("", False)
    assert change.table.set_index("Measure").loc["randomness", ["Old", "New"]].tolist() == ["0"] * 2


def test_many_models_get_no_matrix_and_a_sample_for_the_experiments(study, monkeypatch):
    monkeypatch.setattr(sections, "MOST_MODELS", 3)
    monkeypatch.setattr(sections, "_SAMPLE", 3)
    page = report(MapView(study), Subject("run"))
    assert "3 of the 4 models, picked at random" in text_of(page)
    assert "The closest pairs" in text_of(page)
    assert "distances.csv" not in page
    assert '"type":"heatmap"' not in page[page.index("const REPORT") :]


def test_the_methods_are_prose_with_every_setting():
    study = embedded(table([3, 4, 9, 30], r=3))
    view = MapView(study, n=3, m=7, r=2, correct_noise=True, scale="paper", seed=5)
    words = methods(compute_view(view))
    for fact in (
        "4 models on 12 queries, with 3 responses",
        "hashed word counts",
        "divided by the number of queries",
        "subtracted an estimate of the sampling noise",
        "random subset of 3 models",
        "200 resamples of m = 7 queries and r = 2 responses",
        "The seed was 5",
    ):
        assert fact in words
    assert not re.search(r"[{}_]|\w=|None|True", words)


def test_models_on_different_queries_get_their_coverage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = table([3, 4, 9], m=30)
    embedded(rows[np.arange(90) % 3 == np.arange(90) // 30]).save("ragged.dkps")
    refused = CliRunner().invoke(main, ["report", "ragged.dkps"])
    assert (refused.exit_code, "--missing smooth" in refused.stderr) == (2, True)
    mapped = CliRunner().invoke(main, ["map", "ragged.dkps", "--missing", "smooth"])
    assert "similar query for" in mapped.stderr
    assert "most alike" in mapped.stdout
    result = CliRunner().invoke(main, ["report", "ragged.dkps", "--missing", "smooth"])
    assert result.exit_code == 0, result.output
    words = text_of((tmp_path / "report.html").read_text("utf-8"))
    assert "How well the queries cover each other" in words
    assert "m = 10 queries for each model" in words
    assert "Convergence This analysis compares responses to the same queries" in words


@pytest.mark.parametrize("out", ["run.dkps", "run.pdf"])
def test_the_report_replaces_no_input_and_takes_no_false_name(study, tmp_path, out):
    study.save(saved := tmp_path / "run.dkps")
    before = saved.read_bytes()
    result = CliRunner().invoke(main, ["report", str(saved), "--out", str(tmp_path / out)])
    assert (result.exit_code, saved.read_bytes()) == (2, before)
    assert list(tmp_path.iterdir()) == [saved]


@pytest.mark.parametrize("n", [2, 8])
def test_a_report_with_no_text_quotes_no_response(n, without_experiments):
    rows = table([5] * n)
    rows.loc[: len(rows) // 2 - 1, "response"] = "zebra quagga"
    rows.loc[len(rows) // 2 :, "response"] = "okapi"
    view = MapView(embedded(rows), colour_by="families")
    quoted, bare = (report(view, Subject("run"), quotes=quotes) for quotes in (True, False))
    assert "zebra quagga" in text_of(quoted)
    assert not re.search("zebra|quagga|okapi", bare)
    assert (dkps.explain.families(view.study).summary in text_of(bare)) == (n == 8)

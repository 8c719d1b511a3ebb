import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import dkps_core as dkps
from dkps_app.cli import main
from dkps_app.datasets.dataset import Dataset
from dkps_app.views.compare.pair import SAMPLE
from dkps_app.views.compare.queries import LEAST, PAIR
from tests.diff_support import run, study_of

ODD = "![x](y) *odd*"


@pytest.fixture(scope="module")
def study():
    """Two copies of one model, and a third that departs from them on the animal queries."""
    rng, rows = np.random.default_rng(0), []
    for model in ("a", "twin", ODD):
        for query in range(24):
            topic = "animals" if query < 12 else "plants"
            for _ in range(4):
                text = f"{rng.choice(['yes', 'no'])} answer {query}"
                if model == ODD and topic == "animals":
                    text = "a Zebra!" if query == 7 else f"{text} moo"
                rows.append((model, f"question {query}", topic, text))
    table = pd.DataFrame(rows, columns=["model", "query", "topic", "response"])
    return dkps.embed(dkps.read_responses(table), embedder="words")


@pytest.fixture
def compared(open_page):
    return lambda study: finished(open_page("pages/compare.py", Dataset("mine", study)))


def finished(element):
    """Run the page until no job is under way."""
    app = element if hasattr(element, "session_state") else element.run()
    while app.get("progress"):
        for job in app.session_state["workspace"].jobs.values():
            job.wait(100)
        app.run()
    assert not app.exception
    return app


def queries(app):
    return next((table.value["Query"] for table in app.dataframe if "Query" in table.value), None)


@pytest.fixture(scope="module")
def command(study, tmp_path_factory):
    path = tmp_path_factory.mktemp("compare") / "study.dkps"
    study.save(path)
    return lambda *flags: CliRunner().invoke(main, ["compare", str(path), *flags])


def words(app):
    return " ".join(element.value for element in (*app.markdown, *app.caption, *app.text))


def labelled(elements, label):
    return next(element for element in elements if element.label == label)


def test_the_page_leads_with_the_twins_and_shows_what_drives_a_pair(compared, study):
    app = compared(study)
    assert (
        "Of 3 pairs, 2 differ beyond chance. No difference is found between “a” and “twin”."
        in words(app)
    )
    assert "” differ (p = 0.0015; 24 queries)" in words(app)
    assert queries(app).iloc[0] == "question 7"
    assert "4 identical responses" in words(app)
    assert "a Zebra!" in str([text.proto.body for text in app.get("html")])

    finished(labelled(app.selectbox, "First model").select("a"))
    finished(labelled(app.selectbox, "Second model").select("twin"))
    assert "does not show that they are equal" in words(app)
    assert "(95% interval 0 to " in words(app)
    assert PAIR not in labelled(app.selectbox, "Order").options


def test_search_ranking_and_the_sidebars_filter(compared, study):
    app = compared(study)
    search = labelled(app.text_input, "Search the responses")
    search.input("zebra").run()
    assert queries(app).tolist() == ["question 7"]
    assert "4.2% of" in words(app)
    labelled(app.text_input, search.label).input("[nowhere").run()
    assert queries(app) is None
    assert "on 0 queries" in words(app)
    labelled(app.text_input, search.label).input("").run()

    labelled(app.selectbox, "Order").select(LEAST).run()
    assert queries(app).iloc[-1] == "question 7"
    finished(labelled(app.multiselect, "Only these values").select("plants"))
    assert "Of 3 pairs, 0 differ beyond chance." in words(app)
    assert len(queries(app)) == 12


def test_two_models_lead_with_the_pair_and_can_be_split_by_topic(compared, study):
    app = compared(study.select(models=["a", ODD]))
    assert len(app.get("plotly_chart")) == 1
    assert "pairs" not in words(app)
    finished(labelled(app.selectbox, "Also test within each").select("topic"))
    assert "By topic, content differs on “animals”." in words(app)


@pytest.mark.parametrize("names", [("old", "new"), ("before", "after"), ("v9", "v10")])
def test_the_baseline_is_the_earlier_run_and_can_be_swapped(compared, names):
    app = compared(study_of(**dict(zip(names, (run(0), run(1).assign(score=0)), strict=True))))
    assert f"The baseline is “{names[0]}”, by their names." in words(app)
    assert "The score fell" in words(app)
    assert "The score rose" in words(finished(app.button("swap").click()))


def test_a_run_that_lacks_rows_gets_the_verdict_of_the_command_until_called_a_sample(compared):
    app = compared(study_of(old=run(0), new=run(1)[:30]))
    assert "30 of 60 queries; 30 failed" in words(app)
    assert "No change found" in words(finished(labelled(app.checkbox, SAMPLE).check()))


def test_runs_of_one_model_open_as_a_series(compared):
    runs = {f"night {at}": run(at).assign(score=int(at < 11)) for at in range(7, 14)}
    app = compared(study_of(**runs))
    assert "Changed: a lasting change came on “night 11”" in words(app)
    assert "The score fell from 100% to 0%" in words(app)
    finished(labelled(app.selectbox, "Open a run").select("night 10"))
    assert "No difference found between “night 7 to night 9” and “night 10”" in words(app)
    assert "Steady" in words(finished(labelled(app.selectbox, "Since").select("night 11")))


def test_models_with_different_queries_can_still_be_compared_two_at_a_time(compared):
    app = compared(study_of(a=run(0)[:20], b=run(1)[20:40], c=run(2)[40:]))
    assert "Any two can still be compared" in app.info[0].value
    assert "random samples of the same traffic" in words(app)


def test_bare_vectors_of_two_models_and_one_query_still_show(compared):
    app = compared(dkps.Study.from_arrays(np.array([0.0, 3.0]).reshape(2, 1, 1, 1)))
    assert "Their distance is 3, which includes the randomness" in words(app)
    assert "Cannot say whether" in words(app)
    assert "holds only vectors" in words(app)
    assert not app.text_input


def test_the_command_gives_the_librarys_numbers(command, study):
    result = json.loads(command("--json", "--seed=3", "--pair", "a", ODD, "--search=moo").stdout)
    expected = dkps.compare(study, rng=3)
    assert result["models"] == expected.models
    for name in ("distances", "intervals", "p_values", "adjusted_p_values", "spread"):
        assert_allclose(result[name], getattr(expected, name))
    assert result["driving_queries"][0]["text"] == "question 7"
    assert sorted(result["branches"][0]["models"]) == ["a", "twin"]
    assert result["match_shares"][ODD] == pytest.approx(11 / 24)


def test_the_command_prints_a_summary_and_filters(command):
    assert "No difference is found between “a” and “twin”" in command().stdout
    plants = command("--where", "topic=plants", "--pair", "a", ODD)
    assert "No difference found between “a”" in plants.stdout
    assert "Share" not in plants.stdout  # no query is ranked by noise alone


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--pair", "a", "b"], "It has "),
        (["--pair", "a", "a"], "each model once"),
        (["--where", "colour=red"], "“topic”"),
        (["--where", "topic=fish"], "“animals”, “plants”"),
    ],
)
def test_the_command_refuses_what_is_not_there(command, flags, remedy):
    result = command(*flags)
    assert result.exit_code == 2
    assert remedy in result.stderr

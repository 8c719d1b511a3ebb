"""The view belongs to a tab and lives in its address. Jobs and uploads are known by value."""

import threading

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import dkps_core as dkps
from dkps_app import widgets
from dkps_app.background import Job
from dkps_app.datasets import demos, edits
from dkps_app.datasets.checking import health_of
from dkps_app.datasets.dataset import Dataset
from dkps_app.datasets.library import Library
from dkps_app.jobs import by_value
from dkps_app.state import Workspace
from dkps_app.view import from_address, to_address
from dkps_app.visitors import Visitor
from dkps_core._engine import memo
from dkps_core.readers import Upload
from tests.embedding_support import table


def study():
    vectors = np.random.default_rng(0).normal(size=(4, 10, 2, 3))
    return dkps.Study.from_arrays(vectors, models=["ann", "bob", "cy", "di"])


def script():
    import streamlit as st

    from dkps_app import jobs, page, uploads, widgets

    st.session_state["scope"] = scope = page.scope()
    st.selectbox("Level", (0.9, 0.95), **widgets.kept(scope.settings, "level", 0.9, (0.9, 0.95)))
    st.slider("Size", 1, 9, **widgets.kept(scope.settings, "size", 3, range(1, 10)))
    st.checkbox("Consent", **widgets.kept(scope.settings.private, "consent", False))
    st.session_state["files"] = uploads.box("Files", "box")
    if "work" in st.session_state:
        jobs.result("slot", (scope.study,), "Working", st.session_state["work"], patience=0.3)


def tab(space, address=None, **state):
    space.restore(address or {})
    app = AppTest.from_function(script, default_timeout=60)
    for name, value in {"workspace": space, **state}.items():
        app.session_state[name] = value
    assert not app.run().exception
    return app


def with_data(visitor=None, folder=None):
    space = Workspace(visitor, folder)
    space.add(Dataset("mine", study()))
    return space


def models(app):
    return app.session_state["scope"].study.models


@pytest.mark.parametrize(
    "value", ["plain", "1", "null", '"', "", "é &=", 1, 0.5, True, None, ["a", 2], {"n": None}]
)
def test_a_choice_comes_back_from_the_address_as_it_was(value):
    back = from_address(to_address({"x": value})["x"])
    assert (back, type(back)) == (value, type(value))


def test_a_link_restores_the_view_and_two_tabs_stay_apart(tmp_path):
    first = tab(with_data(folder=tmp_path))
    first.multiselect[1].set_value(["bob"]).run()
    first.slider[0].set_value(7).run()
    first.checkbox[0].check().run()
    second = tab(Workspace(folder=tmp_path), first.query_params)
    assert (models(second), second.slider[0].value) == (["ann", "cy", "di"], 7)
    assert second.session_state["scope"].filter == "3 of 4 models (without “bob”)"
    assert not second.checkbox[0].value
    second.slider[0].set_value(2).run()
    second.multiselect[1].set_value([]).run()
    assert (models(first.run()), first.slider[0].value) == (["ann", "cy", "di"], 7)


@pytest.mark.parametrize("junk", ["99", "true", "[[1]]", '{"a":1}', "NaN", "[" * 5000])
def test_junk_in_a_link_gives_way_to_the_defaults(junk):
    names = ("level", "size", "consent", "models", "without", "missing", "view")
    app = tab(with_data(), dict.fromkeys(names, junk))
    assert (app.selectbox[0].value, app.slider[0].value, app.checkbox[0].value) == (0.9, 3, False)
    assert len(models(app)) == 4


def test_a_filter_follows_its_models_through_renames_and_undo():
    app = tab(space := with_data())
    app.multiselect[1].set_value(["bob"]).run()
    for old, new in (("bob", "spare"), ("ann", "bob")):
        space.edit(edits.rename(old, new))
    assert (sorted(models(app.run())), app.multiselect[1].value) == (["bob", "cy", "di"], ["spare"])
    space.record.undo()
    space.record.undo()
    assert models(app.run()) == ["ann", "cy", "di"]


def test_on_a_shared_server_a_link_gives_nothing_away():
    app = tab(with_data(visitor := Visitor()))
    app.multiselect[1].set_value(["bob"]).run()
    assert set(app.query_params) == {"data", "view"}
    assert models(tab(Workspace(visitor), app.query_params)) == ["ann", "cy", "di"]
    stranger = Workspace()
    stranger.restore(app.query_params)
    assert (stranger.id, stranger.view) == ("demo-text", {})
    assert "Upload the files again" in stranger.lost


def test_the_last_data_set_reopens_and_a_deleted_one_is_missed(tmp_path):
    mine, other = with_data(folder=tmp_path), Workspace(folder=tmp_path)
    assert (tmp_path / "last-opened").read_text() == mine.id == other.id
    mine.delete()
    assert (other.id, mine.lost) == ("demo-text", "")
    assert "may have been deleted" in other.lost


def test_studies_made_in_two_tabs_both_stay_and_none_is_kept_twice(tmp_path):
    tabs = [Workspace(folder=tmp_path) for _ in range(3)]
    for space, n in zip(tabs, (3, 5, 3), strict=True):
        space.add(Dataset("Simulation", dkps.simulate(n=n, rng=0), note="Simulated."))
    assert tabs[0].id == tabs[2].id != tabs[1].id
    for space, n in zip(tabs, (3, 5), strict=False):
        (record := Library(tmp_path).records[space.id]).refresh()
        assert record.data.study.truth.shape[0] == len(space.dataset.study.models) == n


def test_an_edit_of_a_demo_makes_a_copy_with_the_tabs_choices(tmp_path):
    space = Workspace(folder=tmp_path)
    space.view["scale"] = "paper"
    space.edit(edits.change("Pairs", missing="pairwise"))
    assert (space.record.name, space.view) == ("Demo: Fisher (text), edited", {"scale": "paper"})
    assert [tab.dataset.settings.get("missing") for tab in (space, Workspace())] == [
        "pairwise",
        None,
    ]
    (copy := Library(tmp_path).records[space.id]).refresh()
    assert copy.data.study.counts.shape == (17, 40)


def cautions(app, space):
    for job in (*space.record.jobs.values(), *space.jobs.values()):
        job.wait(60)
    return {note.kind: note for note in app.run().session_state["scope"].cautions}


@pytest.mark.slow
def test_cautions_count_what_the_filter_leaves_and_a_clean_batch_has_none():
    rows = table(5, 30, 2).assign(finish_reason="stop")
    rows.loc[rows["model"] < "model 3", "finish_reason"] = "length"
    space = Workspace()
    space.create("mine", edits.add([Upload("r.csv", rows.to_csv(index=False).encode())]))
    app = tab(space)
    assert "180 " in cautions(app, space)["cut_off"]
    app.multiselect[1].set_value(["model 0"]).run()
    assert "120 " in cautions(app, space)["cut_off"]
    assert "4 of 5 models" in app.main.caption[0].value
    app.multiselect[1].set_value(["model 0", "model 1", "model 2"]).run()
    assert cautions(app, space) == {}
    assert not any("Caution" in line.value for line in app.caption)


@pytest.mark.slow
@pytest.mark.parametrize("demo", demos.NAMES)
def test_the_demos_show_no_caution_and_deserve_none(demo):
    assert cautions(tab(space := Workspace(), {"data": demo}), space) == {}
    findings = health_of(demos.record(demo).data.rows, {}).findings
    assert [one.kind for one in findings if one.severity != "note"] == []


def test_every_answer_is_used_unless_the_tab_asks_otherwise():
    vectors = np.random.default_rng(0).normal(size=(4, 20, 2, 3))
    vectors[0, 8:] = np.nan
    (space := Workspace()).add(Dataset("gaps", dkps.Study.from_arrays(vectors)))
    app = tab(space)
    assert (app.session_state["scope"].missing, app.radio[0].value) == (None, "pairwise")
    assert cautions(app, space) == {}
    assert "8 of 20" in cautions(app.radio[0].set_value("drop").run(), space)["few_queries"]


def test_one_models_few_extra_queries_raise_no_caution():
    vectors = np.random.default_rng(0).normal(size=(12, 20, 2, 3))
    vectors[1:, 16:] = np.nan
    (space := Workspace()).add(Dataset("extra", dkps.Study.from_arrays(vectors)))
    assert cautions(tab(space), space) == {}


def test_an_upload_box_keeps_namesakes_apart_removes_one_and_outlives_a_reload():
    def send(*files):
        app.file_uploader[0].set_value([(name, data, "text/csv") for name, data in files]).run()

    def held(app):
        return {file.name: file.content for file in app.session_state["files"]}

    app = tab(with_data(visitor := Visitor()))
    send(("a.csv", b"1"), ("b.csv", b"2"), ("b.csv", b"3"))
    send(("a.csv", b"4"), ("b.csv", b"3"))
    assert held(app) == {"a.csv": b"1", "a (2).csv": b"4", "b.csv": b"2", "b (2).csv": b"3"}
    app.button(key="remove box b.csv").click().run()
    assert held(tab(Workspace(visitor))) == {"a.csv": b"1", "a (2).csv": b"4", "b (2).csv": b"3"}


def test_a_job_is_not_restarted_after_an_eviction_or_a_reload(monkeypatch):
    monkeypatch.setattr(memo, "ENTRY_LIMIT", 1)
    started, space = [], with_data(visitor := Visitor())
    whole = space.dataset.study
    first, other, again = (whole.select(models=[name, "di"]) for name in ("ann", "bob", "ann"))
    assert first is not again
    assert by_value(first) == by_value(again) != by_value(other)
    for one in (space, Workspace(visitor)):
        tab(one, {"without": '["bob"]'}, work=lambda job: started.append(1) or True).run()
    assert started == [1]


def failing(error, cause=None):
    def work(job):
        raise error from cause

    return work


@pytest.mark.parametrize(
    ("work", "words", "again"),
    [
        (failing(dkps.InputError("Too few models.")), "Too few models", False),
        (failing(dkps.InputError("No reply."), ConnectionError()), "No reply", True),
        (failing(MemoryError()), "Close other programs", True),
    ],
)
def test_start_again_is_offered_only_where_it_can_help(work, words, again):
    app = tab(space := with_data(), work=work)
    space.jobs["slot"].wait(60)
    assert words in app.run().error[0].value
    assert any("Start again" in button.label for button in app.button) == again


def test_stop_ends_a_job_that_never_reports():
    hung = threading.Event()
    app = tab(with_data(), work=lambda job: hung.wait(60))
    (button,) = app.button[0].click().run().button
    assert "Start again" in button.label
    job = Job(None, "Hung", lambda job: hung.wait(60))
    assert not job.finished
    job.stop()
    job.wait(2)
    assert job.finished
    hung.set()


def test_a_label_that_is_no_option_does_not_replace_the_choice(monkeypatch):
    monkeypatch.setattr(widgets.st, "session_state", state := {})
    settings = {"query": "q2"}
    tie = widgets.kept(settings, "query", "q1", ["q1", "q2"])
    for sent, kept in (("2. What is it?", "q2"), ("q1", "q1")):
        state[tie["key"]] = sent
        tie["on_change"]()
        assert settings == {"query": kept}

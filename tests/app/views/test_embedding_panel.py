import pytest
from numpy.testing import assert_allclose
from streamlit.testing.v1 import AppTest

from dkps_app import widgets
from dkps_app.datasets import demos, edits, vectors
from dkps_app.datasets.dataset import Dataset
from dkps_app.state import Workspace
from dkps_core.embedders import Choice, cache, choosing, hub
from dkps_core.embedders.catalogue import ENGLISH, INSTANT, MULTILINGUAL, VISION
from tests.embedding_support import (
    Counting,
    Gate,
    all_vectors,
    embedding_server,
    one_query,
    pictures,
    png,
    response_set,
    table,
)


def script():
    import streamlit as st

    from dkps_app import page
    from dkps_app.state import workspace
    from dkps_app.views.data.changes import attempt
    from dkps_app.views.sidebar import embedding

    if choice := st.session_state.pop("forced", None):
        attempt(lambda: workspace().embed(choice))
    embedding.panel()
    if workspace().dataset.study is not None:
        page.scope(needs_map=False)


class Panel:
    def __init__(self, responses):
        self.space = Workspace()
        self.space.add(Dataset("mine", None, responses))
        self.space.view.private["embedding open"] = True
        self.app = AppTest.from_function(script, default_timeout=120)
        self.app.session_state["workspace"] = self.space
        self.finish()

    @property
    def dataset(self):
        return self.space.dataset

    @property
    def job(self):
        return self.space.record.jobs[vectors.SLOT]

    def run(self):
        assert not self.app.run().exception
        self.buttons = {button.label: button for button in self.app.button}
        self.text = " ".join(part.value for part in (*self.app.caption, *self.app.error))

    def click(self, label):
        self.buttons[label].click()
        self.run()

    def start(self, choice):
        self.app.session_state["forced"] = choice
        self.run()

    def finish(self):
        self.job.wait(120)
        self.run()


@pytest.fixture(autouse=True)
def local(monkeypatch, tmp_path):
    monkeypatch.setenv("DKPS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("dkps_app.hosting.is_local", lambda: True)
    monkeypatch.setattr(vectors, "FIRST_SECONDS", 0)


@pytest.fixture
def asked(monkeypatch):
    """The models that jobs ask for. Each gets a quick stand-in."""
    names, real = [], choosing.make_embedder

    def make(name, *others, **options):
        if name in INSTANT:
            return real(name, *others, **options)
        names.append(name)
        return Counting(name=name)

    monkeypatch.setattr(choosing, "make_embedder", make)
    return names


@pytest.fixture
def held():
    """A panel whose job waits at its second chunk, with 25 of 100 queries done."""
    with embedding_server() as server:
        server.fault = gate = Gate(256)
        panel = Panel(response_set(table(5, 100, 2)))
        panel.start(Choice("served", endpoint=server.url))
        assert gate.reached.wait(60)
        panel.run()
        yield panel, gate, server
        gate.opened.set()


def test_one_click_replaces_the_preview(asked):
    panel = Panel(response_set(table()))
    assert "Preview" in panel.text
    assert "meaning of English words" in panel.text
    assert "s for 60 distinct texts" in panel.text
    panel.click("Run the sentence model")
    panel.finish()
    assert asked == [ENGLISH] == [panel.dataset.study.provenance["embedder"]["name"]]
    assert "Preview" not in panel.text
    assert "Run the sentence model" not in panel.buttons
    assert "60 vectors" in panel.text
    panel.click("Clear the cache")
    assert cache.usage().vectors == 0


@pytest.mark.slow
def test_an_upload_is_embedded_whole_by_the_real_sentence_model(open_page):
    from sentence_transformers import SentenceTransformer

    app, rows = open_page("app.py"), table(3, 8, 2)
    file = ("r.csv", rows.to_csv(index=False).encode(), "text/csv")
    app.sidebar.file_uploader[0].set_value([file]).run()
    next(button for button in app.button if button.label == "Run the sentence model").click().run()
    space = app.session_state["workspace"]
    space.record.jobs[vectors.SLOT].wait(300)
    assert not app.run().exception
    assert not any("Preview" in line.value for line in app.caption)
    assert space.dataset.study.provenance["embedder"]["name"] == ENGLISH
    study, model = space.dataset.study, SentenceTransformer(str(hub.model_folder(ENGLISH, "")))
    assert sorted(study.table["response"]) == sorted(rows["response"])
    assert_allclose(all_vectors(study), model.encode(list(study.table["response"])), atol=1e-5)


def test_other_scripts_get_the_multilingual_model(asked):
    panel = Panel(one_query("你好", "再见", "hello"))
    assert "67% of the responses" in panel.text
    panel.start(Choice(ENGLISH))
    panel.finish()
    panel.click("Run a multilingual model")
    panel.finish()
    assert asked == [ENGLISH, MULTILINGUAL]


def test_multiple_choice_gets_one_hot_vectors():
    panel = Panel(response_set(table().assign(response=list("ABCD") * 15)))
    assert "Embedder: one-hot" in panel.text
    assert not panel.dataset.preview
    assert panel.dataset.study.provenance["embedder"]["choices"] == list("abcd")


def test_images_wait_for_the_vision_model(asked, monkeypatch):
    from PIL import Image

    monkeypatch.setattr(Counting, "encode", lambda _, images: [i.getpixel((0, 0)) for i in images])
    panel = Panel(pictures(*(png(Image.new("RGB", (8, 8), c)) for c in ("red", "blue"))))
    assert panel.dataset.study is None
    panel.click("Run the vision model")
    panel.finish()
    assert asked == [VISION] == [panel.dataset.study.provenance["embedder"]["name"]]


@pytest.mark.slow
def test_a_stopped_job_keeps_its_queries_and_can_carry_on(held):
    panel, gate, server = held
    panel.click("Stop and keep what is done")
    panel.finish()
    assert (panel.dataset.study.counts.shape, panel.dataset.preview) == ((5, 100), True)
    assert "Caution" not in panel.text
    panel.app.toggle[0].set_value(True)
    panel.run()
    assert "25 of 100 queries" in panel.text
    assert "256 of 1,000 distinct responses are done" in panel.text
    assert "It holds every response" in panel.text
    gate.opened.set()
    panel.click("Carry on embedding")
    panel.finish()
    assert panel.dataset.study.counts.shape == (5, 100)
    asked = [text for request in server.requests for text in request["input"]]
    assert not set(asked[:256]) & set(asked[256:])


def test_a_failure_is_shown_and_the_preview_stays():
    panel = Panel(response_set(table()))
    with embedding_server() as server:
        server.fault = lambda inputs: (404, {}, {"error": "no such model"})
        panel.start(Choice("served", endpoint=server.url))
        panel.finish()
    assert "no such model" in panel.text
    assert panel.dataset.preview


def test_the_form_cuts_and_reports_it(monkeypatch):
    with embedding_server() as server:
        panel = Panel(response_set(table()))
        panel.app.selectbox[0].select("An OpenAI-compatible endpoint…").run()
        panel.app.text_input[0].input(server.url)
        panel.app.text_input[1].input("served")
        panel.app.checkbox[0].check().run()
        panel.app.number_input[1].set_value(7)
        panel.run()
        panel.click("Embed")
        panel.finish()
    assert sorted(server.requests[0]["input"]) == ["reply 0", "reply 1"]
    assert panel.app.dataframe[0].value["% of responses cut"].tolist() == [100] * 3


def test_visitors_of_a_shared_server_get_only_the_listed_embedders(monkeypatch, tmp_path):
    monkeypatch.setattr("dkps_app.hosting.is_local", lambda: False)
    panel = Panel(response_set(table()))
    assert len(panel.app.main.selectbox[0].options) == 5
    assert not panel.app.text_input
    assert "Clear the cache" not in panel.buttons
    with embedding_server() as server:
        for choice in (
            Choice(ENGLISH, endpoint=server.url),
            Choice(str(tmp_path)),
            Choice(ENGLISH, trust_remote_code=True),
        ):
            panel.start(choice)
            assert "only the embedders that it lists" in panel.text
    assert not server.requests


def test_a_downloaded_study_says_how_missing_responses_are_treated(monkeypatch):
    saved = []
    monkeypatch.setattr(widgets, "download_study", lambda _, study, *a, **k: saved.append(study))
    panel = Panel(response_set(table()[2:]))
    panel.space.edit(edits.change("Pairs", missing="pairwise"))
    panel.run()
    assert [study.provenance.get("missing") for study in saved] == [None, "pairwise"]


@pytest.mark.slow
def test_the_map_shows_a_selected_models_images_as_thumbnails(open_page):
    app = open_page("app.py", demos.open_demo(demos.IMAGES))
    assert not app.get("image")
    app.session_state["workspace"].view["selected"] = ["neon"]
    assert len(app.run().get("image")) >= 5

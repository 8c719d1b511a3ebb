import json
import re
import threading

import pytest

import dkps_core as dkps
from dkps_app.datasets import edits
from dkps_app.views.collect import running
from dkps_core.procrustes import map_radius
from dkps_core.readers import Upload
from tests.app.collecting.conftest import here, server  # noqa: F401
from tests.chat_server import chat_server

# ruff: noqa: F811
pytestmark = pytest.mark.slow
PROMPTS = [f"What is thing {k}?" for k in range(60)]


@pytest.fixture(autouse=True)
def _own_machine(monkeypatch, tmp_path):
    monkeypatch.setattr("dkps_app.hosting.is_local", lambda: True)
    monkeypatch.setenv("DKPS_DATA_DIR", str(tmp_path / "data"))


def box(app, label):
    kinds = ("text_area", "text_input", "multiselect", "number_input", "button", "toggle")
    found = (one for kind in kinds for one in getattr(app.main, kind))
    return next(one for one in found if one.label.startswith(label))


def filled(app, server, prompts=4):
    box(app, "Prompts").set_value("\n".join(PROMPTS[:prompts]))
    box(app, "Address").set_value(server.url).run()
    box(app, "Models").set_value(["alpha", "beta", "gamma"])
    return box(app, "Replicates").set_value(2).run()


def finished(app):
    record = app.session_state["workspace"].record
    record.jobs[running.SLOT].wait(120)
    for job in list(record.jobs.values()):
        job.wait(120)
    assert not app.run().exception
    return app.session_state["workspace"].dataset


def test_prompts_become_a_map_and_more_can_be_added(open_page, server, tmp_path):
    app = filled(open_page("pages/collect.py"), server)
    assert box(app, "Models").options == server.models
    box(app, "API key").set_value("made-up-key").run()
    assert server.requests == []
    box(app, "Make 24 calls").click().run()
    assert finished(app).study.counts.tolist() == [[2] * 4] * 3
    assert app.get("plotly_chart")
    box(app, "Replicates").set_value(3).run()
    box(app, "Make 12 calls").click().run()
    assert finished(app).study.counts.tolist() == [[3] * 4] * 3
    assert {request["key"] for request in server.requests} == {"Bearer made-up-key"}
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert "made-up-key" not in f"{kept} {app.query_params}"

    box(app, "Start a new collection").click().run()
    with chat_server() as other:
        box(filled(app, other), "Make 24 calls").click().run()
        assert finished(app).study.counts.sum() == 24
    assert {request["key"] for request in other.requests} == {None}


def test_stop_ends_a_hung_run_and_the_rest_can_be_collected(open_page, server):
    hung = threading.Event()

    def hang(request):
        if request["query"] == PROMPTS[3]:
            hung.set()
            server.released.wait()

    server.fault = hang
    app = filled(open_page("pages/collect.py"), server)
    box(app, "Make 24 calls").click().run()
    assert hung.wait(60)
    box(app, "Stop").click().run()
    finished(app)
    server.fault = lambda request: None
    box(app, "Make ").click().run()
    assert finished(app).study.counts.tolist() == [[2] * 4] * 3


def test_a_server_that_died_is_named_in_place_of_the_time_left(open_page, server, monkeypatch):
    monkeypatch.setattr("dkps_app.collecting.pacing.FIRST_PAUSE", 600)
    server.fault = lambda request: len(server.requests) > 6 and (None, {}, {})
    app = filled(open_page("pages/collect.py"), server)
    box(app, "Make 24 calls").click().run()
    job = app.session_state["workspace"].record.jobs[running.SLOT]
    while len(server.requests) < 24 or not job.status:
        job.wait(0.05)
        assert not job.finished
    job.wait(0.3)
    [bar] = app.run().main.get("progress")
    assert "trying again after a failed connection" in bar.proto.text
    assert "left" not in bar.proto.text
    box(app, "Stop").click().run()
    assert finished(app).study.counts.sum() == 6


def test_the_planners_button_tops_up_an_uploaded_collection(open_page, here, server):
    here.collect(
        f"--endpoint {server.url} --model A --model B --model C --replicates 2 --system Hi"
    )
    app = open_page("pages/collect.py")
    space = app.session_state["workspace"]
    space.create("mine", edits.add([Upload("run.jsonl", here.out.read_bytes())]))
    space.view.update({"convergence view": "What to collect next", "plan target": 6.0})
    app.switch_page("pages/convergence.py").run()
    plan = dkps.plan(space.dataset.study, circles=0.06)
    assert 1 < plan.best.new_queries < len(PROMPTS) - 4
    box(app, "New prompts").set_value("\n".join(PROMPTS[: plan.best.m - 1])).run()
    assert any("The rest need 1 more prompt" in line.value for line in app.main.caption)
    box(app, "New prompts").set_value("\n".join(PROMPTS)).run()
    server.requests.clear()
    box(app, f"Make {plan.best.calls} calls").click().run()
    counts = finished(app).study.counts
    assert counts.sum() - 24 == len(server.requests) == plan.best.calls
    assert counts.shape == (3, plan.best.m)
    [gain] = app.main.success
    before, after = map(float, re.findall(r"([\d.]+)%", gain.value))
    for shown, study in ((before, plan.study), (after, space.dataset.study)):
        circles = dkps.bootstrap(study, m=len(study.queries), r=study.typical_replicates)
        size = map_radius(circles.reference.coordinates)
        assert shown == pytest.approx(100 * circles.radii.mean() / size, rel=0.25)
    assert after < before
    space.edit(edits.change("Drop C", drop=["C"]))
    assert (finished(app).study.models, list(app.main.success)) == (["A", "B"], [])
    assert {json.dumps(request["messages"][0]) for request in server.requests} == {
        '{"role": "system", "content": "Hi"}'
    }


def test_a_stopped_top_up_is_the_collect_pages_plan_too(open_page, server):
    refused = PROMPTS[1]
    server.fault = lambda r: (r["model"], r["query"]) == ("beta", refused) and (400, {}, "flagged")
    app = filled(open_page("pages/collect.py"), server, prompts=6)
    box(app, "Make 36 calls").click().run()
    finished(app)
    space = app.session_state["workspace"]
    space.view.update({"convergence view": "What to collect next", "plan target": 5.0})
    space.view["r"] = 1
    app.switch_page("pages/convergence.py").run()
    box(app, "New prompts").set_value("\n".join(PROMPTS)).run()
    calls = int(box(app, "Make ").label.split()[1].replace(",", ""))
    server.fault = lambda request: (401, {}, "the key ran out")
    box(app, "Make ").click().run()
    finished(app)

    app.switch_page("pages/collect.py").run()
    assert space.view["r"] == box(app, "Replicates").value > 1
    assert box(app, "Make ").label == f"Make {calls:,} calls"
    assert any(refused[:-1] in note.value.replace("\\", "") for note in app.main.caption)
    assert box(app.main.checkbox[0].check().run(), "Make ").label != f"Make {calls:,} calls"
    app.main.checkbox[0].uncheck().run()
    prompts = box(app, "Prompts").value.splitlines()
    assert len(prompts) > 6
    space.edit(edits.change("Drop gamma", drop=["gamma"]))
    with chat_server() as moved:
        moved.models.append("delta")
        box(app.run(), "Address").set_value(moved.url.removeprefix("http://")).run()
        box(app, "Replicates").set_value(2).run()
        box(app, "Models").set_value(["alpha", "beta", "gamma", "delta"]).run()
        box(app, "Make ").click().run()
        assert finished(app).study.models == ["alpha", "beta", "delta"]
    asked = {(request["model"], request["query"]) for request in moved.requests}
    assert {query for model, query in asked if model == "delta"} == set(prompts)
    assert ("beta", refused) not in asked
    assert "gamma" not in {model for model, _ in asked}


def test_the_data_page_checks_a_batch_against_what_was_asked(open_page, here, server):
    here.collect(f"--endpoint {server.url} --model A --replicates 2")
    app = open_page("pages/data.py")
    space = app.session_state["workspace"]
    space.create("mine", edits.add([Upload("run.jsonl", here.out.read_bytes())]))
    assert app.run().main.success
    box(app, "Or paste").set_value("\n".join(PROMPTS[:6]))
    box(app, "Replicates of each").set_value(3)
    box(app, "Check against").click().run()
    [finding] = space.record.check(space.dataset).result.findings
    assert (finding.kind, finding.count) == ("missing_cells", 10)
    assert box(app, "Undo").click().run().main.success


def test_a_shared_server_collects_nothing(open_page, monkeypatch):
    monkeypatch.setattr("dkps_app.hosting.is_local", lambda: False)
    app = open_page("pages/collect.py")
    assert "off on a shared server" in app.main.info[0].value
    assert not app.main.text_input

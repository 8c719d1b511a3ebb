import json
import shutil
import socket
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

import dkps_core as dkps
from dkps_app.collecting.request import Request
from dkps_app.collecting.run_file import RunFile, appending
from dkps_core.embedders.endpoint_access import Key
from tests.chat_server import chat_server, completion
from tests.conftest import ROOT

KEY = "sk-made/up/key-123"


@pytest.fixture
def both(server):
    return f"--endpoint {server.url} --model A --model B --replicates 2"


def test_rows_keep_their_settings_and_read_back(here, server, both):
    result = here.collect(f"{both} --temperature 0.5 --system Brief. --json")
    assert "16 calls to 2 models on 4 queries" in result.stderr
    assert json.loads(result.stdout)["n_responses"] == len(set(here.calls)) == 16
    request = server.requests[0]
    assert request["messages"][0] == {"role": "system", "content": "Brief."}
    assert request.keys() - {"query", "path", "key"} == {"model", "messages", "temperature"}
    assert (request["path"], request["key"]) == ("/v1/chat/completions", None)
    responses = dkps.read_responses(here.path / "run.jsonl")
    assert responses.counts.tolist() == [[2] * 4] * 2
    assert responses.caveats == ()
    about = responses.model_info.loc["B"]
    assert (about["temperature"], about["served_model"]) == (0.5, "B-v1")
    assert (about["prompt_tokens"], about["completion_tokens"]) == (3, 7)
    assert {(row["finish_reason"], row["time"][-6:]) for row in here.rows} == {("stop", "+00:00")}


def test_a_run_stopped_early_is_a_complete_smaller_grid(here, server, both):
    assert "would make 16 calls" in here.collect(f"{both} --dry-run").stdout
    assert (server.requests, here.out.exists()) == ([], False)
    assert "leaves 10 calls" in here.collect(f"{both} --max-calls 7 --concurrency 1").stdout
    assert [request["model"] for request in server.requests] == ["A", "B"] * 3
    assert dkps.read_responses(here.out).counts.tolist() == [[1] * 3] * 2


def test_more_replicates_queries_and_models_add_only_what_is_missing(here, server, both):
    here.collect(both)
    before = here.out.read_bytes()
    assert "Nothing was missing" in here.collect(both.replace("/v1", "/")).stdout
    here.ask(5)
    here.collect(f"{both} --model C --replicates 3")
    assert here.out.read_bytes().startswith(before)
    assert len(server.requests) == len(set(here.calls)) == len(here.calls) == 45


def test_changed_settings_never_mix_into_an_old_model(here, server, both):
    here.collect(f"{both} --temperature 0.5")
    before = here.out.read_bytes()
    with chat_server() as other:
        for change, name in [
            ("", "temperature"),
            ("--temperature 0.5 --system Hi", "system_prompt"),
            (f"--temperature 0.5 --endpoint {other.url}/other", "endpoint"),
        ]:
            assert f"“{name}” was" in here.collect(f"{both} {change}", status=2).stderr
        other.fault = lambda request: (200, {}, completion("words", "another model"))
        moved = f"{both} --temperature 0.5 --endpoint {other.url} --replicates 3"
        assert "“another model”" in here.collect(moved, status=2).stderr
    assert (here.out.read_bytes(), len(server.requests)) == (before, 16)


def test_a_collection_that_release_1fe2804_left_half_done_resumes_on_another_port(here, server):
    """Of its 16 calls, 8 were answered, one failed, and a kill cut one row short."""
    shutil.copytree(Path(__file__).with_name("half_done"), here.path, dirs_exist_ok=True)
    before = here.out.read_bytes().rpartition(b"\n")[0]
    request = replace(Request.beside(here.out), address=server.url)
    assert len(request.missing(RunFile(here.out), {server.url: Key()}, ())) == 8
    here.collect(f"--endpoint {server.url} --model A --model B --replicates 2 --max-tokens 50")
    assert here.out.read_bytes().startswith(before)
    assert len(server.requests) == 8
    assert dkps.read_responses(here.out).counts.tolist() == [[2] * 4] * 2


def test_a_list_that_was_saved_with_other_spacing_is_not_asked_again(here, server, both):
    here.collect(both)
    Path("queries.txt").write_text("What is  thing 1 ?\nWhat is thing 9?")
    here.collect(both)
    assert {request["query"] for request in server.requests[16:]} == {"What is thing 9?"}


def test_the_output_can_be_stamped_with_the_date(here, both):
    days = {datetime.now(UTC).date().isoformat()}
    here.collect(f"{both} --out night-{{date}}.jsonl")
    days.add(datetime.now(UTC).date().isoformat())
    assert next(here.path.glob("night-*")).stem.removeprefix("night-") in days


def test_each_call_gets_its_own_seed(here, server, both):
    here.collect(f"{both} --seed 3")
    assert len({request["seed"] for request in server.requests}) == 16


def test_calls_are_in_flight_together(here, server, both):
    everyone = threading.Barrier(16, timeout=30)
    server.fault = lambda request: everyone.wait() < 0
    here.collect(f"{both} --concurrency 16 --attempts 1")


def test_passing_faults_are_retried(here, server, both):
    faults = [
        (429, {"Retry-After": "0.01"}, {}),
        (500, {}, {}),
        (None, {}, {}),
        (503, {}, b"<html>"),
    ]
    server.fault = lambda request: faults.pop() if faults else None
    here.collect(f"{both} --concurrency 1")
    assert (len(server.requests), len(here.rows)) == (20, 16)


@pytest.mark.parametrize(
    "reply",
    [
        (500, {}, {"error": "overloaded"}),
        (400, {}, {"error": "exceeds the context length; lower max_tokens"}),
        (200, {}, b"\xff<html>"),
        (200, {}, {"choices": []}),
        (200, {}, completion({"not": "text"})),
        (200, {}, completion("half of", finish="error")),
        "hang",
    ],
    ids=str,
)
def test_failures_are_recorded_and_tried_again_next_time(here, server, both, reply):
    def fault(request):
        if (request["model"], request["query"]) == ("B", "What is thing 0?"):
            return server.released.wait() and (None, {}, {}) if reply == "hang" else reply
        return None

    server.fault = fault
    limits = "--attempts 1 --timeout 1.5" if reply == "hang" else "--attempts 2"
    result = here.collect(f"{both} {limits} --json", status=3)
    failures = json.loads(result.stdout)["n_failed"]
    assert failures == 2 or (reply == "hang" and failures > 2)  # a busy machine times others out
    assert dkps.read_responses(here.out).left_out["reason"].tolist() == ["API error"] * failures

    server.fault, server.requests = lambda request: None, []
    here.collect(both)
    assert len(server.requests) == failures
    responses = dkps.read_responses(here.out, keep_failures=True)
    assert responses.counts.tolist() == [[2] * 4] * 2


def test_what_a_model_says_is_a_finished_call(here, server):
    refusal = {"choices": [{"message": {"content": None, "refusal": "No."}}]}
    parts = [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "a\u2028b"}]
    replies = [refusal, completion(None), completion(parts), completion("\ud83d")]
    server.fault = lambda request: (200, {}, replies.pop(0))
    for _ in range(2):
        here.collect(f"--endpoint {server.url} --model A --replicates 1 --concurrency 1")
    assert [row["response"] for row in here.rows] == ["No.", "", "a\u2028b", "?"]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((401, {}, json.dumps({"error": f"bad {KEY}"}).replace("/", "\\/").encode()), "DKPS_API"),
        ((429, {}, {"error": {"code": "insufficient_quota"}}), "quota left"),
        ((404, {}, {"error": "no model A"}), "no model A"),
        ((400, {}, {"error": "Unsupported parameter: seed"}), "the settings"),
    ],
)
def test_an_error_that_cannot_pass_stops_the_run(here, server, both, monkeypatch, reply, words):
    monkeypatch.setenv("DKPS_API_KEY", KEY)
    server.fault = lambda request: reply if len(server.requests) > 2 else None
    result = here.collect(f"{both} --concurrency 1", status=2)
    assert words in result.stderr
    assert (len(server.requests), len(here.rows)) == (3, 2)
    assert server.requests[0]["key"] == f"Bearer {KEY}"
    assert "key-123" not in result.output + here.out.read_text()


def test_a_model_that_always_fails_stops_the_run_but_old_failures_do_not(here, server):
    here.ask(12)
    line = f"--endpoint {server.url} --model A --replicates 1 --attempts 1 --concurrency 1"
    server.fault = lambda request: (500, {}, {}) if "11" not in request["query"] else None
    assert "8 queries in a row" in here.collect(line, status=2).stderr
    assert len(server.requests) == 8
    assert "holds 1 response" in here.collect(line, status=3).stdout


def test_an_address_where_nothing_listens_stops_the_run(here):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        line = f"--endpoint http://127.0.0.1:{closed.getsockname()[1]} --model A"
        assert "cannot be reached" in here.collect(line, status=2).stderr
    assert not here.out.exists()


def test_a_server_that_swaps_the_model_is_reported(here, server, both):
    def swapped(request):
        return 200, {}, completion("a", f"{request['model']}{len(server.requests) // 9}")

    server.fault = swapped
    assert "several names: “A0”, “A1”" in here.collect(f"{both} --concurrency 1").stderr


def test_a_file_cut_at_any_byte_resumes(here, server):
    here.ask(2)
    line = f"--endpoint {server.url} --model é --replicates 1"
    here.collect(line)
    whole = here.out.read_bytes()
    end = whole.index(b"\n")
    for cut in (1, 12, end - 1, end, end + 1, end + 13, len(whole) - 1):
        here.out.write_bytes(whole[:cut])
        server.requests.clear()
        here.collect(line)
        assert len(set(here.calls)) == len(here.calls) == 2
        assert len(server.requests) == (cut < end) + (cut < len(whole) - 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("queries.txt", None),
        ("notes.txt", b"one line with no end"),
        ("theirs.jsonl", b'{"model": "A", "query": "q", "replicate": 0, "response": "r"}'),
        ("table.csv", b""),
    ],
)
def test_another_kind_of_file_is_left_alone(here, server, both, name, content):
    if content is not None:
        Path(name).write_bytes(content)
    before = Path(name).read_bytes()
    here.collect(f"{both} --out {name}", status=2)
    assert (Path(name).read_bytes(), server.requests) == (before, [])


def test_two_collections_cannot_share_a_file(here, server, both):
    Path("link.jsonl").symlink_to(here.out)
    with appending(here.out):
        for name in ("run.jsonl", "link.jsonl"):
            assert "Another collection" in here.collect(f"{both} --out {name}", status=2).stderr
    here.collect(both)
    assert len(server.requests) == 16


@pytest.mark.slow
def test_a_kill_loses_no_finished_call_and_leaves_no_lock(here, server, both, monkeypatch):
    """The first kill comes between the two models' trial calls, and the second after the trial."""
    hung = threading.Event()

    def fault(request):
        if len(server.requests) in (2, 7):
            hung.set()
            server.released.wait()

    server.fault = fault
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    line = f"collect --queries queries.txt --out run.jsonl {both} --concurrency 1"
    for finished in (1, 5):
        with subprocess.Popen([sys.executable, "-m", "dkps_app", *line.split()]) as process:
            hung.wait(120)
            process.kill()
        hung.clear()
        assert len(here.rows) == finished
    here.collect(both)
    assert (len(server.requests), set(Counter(here.calls).values())) == (18, {1})
    assert len(here.calls) == 16

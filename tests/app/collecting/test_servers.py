"""Mocks that behave as particular servers do, by their docs and source."""

import json
import threading
import time
from itertools import groupby
from pathlib import Path

import pytest

import dkps_core as dkps
from dkps_app.collecting import pacing
from dkps_app.collecting.chat import list_models
from dkps_app.collecting.pacing import Window
from dkps_core.embedders.endpoint_access import Key
from tests.chat_server import completion, one_slot

OLLAMA = {"system_fingerprint": "fp_ollama"}


def error(status, message, headers=None, **more):
    return status, headers or {}, {"error": {"message": message, "code": status, **more}}


def said(result):
    return json.loads(result.stdout)


@pytest.mark.parametrize("slots", [1, 2, 4, 8, 64])
def test_the_window_settles_at_what_the_server_sustains(slots):
    window, sizes = Window(None), []
    for call in range(2000):
        tokens = 50 + call * 37 % 200
        window.answered(window.size, (tokens + 20) * max(1, window.size / slots), tokens)
        sizes.append(window.size)
    assert max(set(sizes), key=sizes.count) == min(max(slots, 2), pacing.MOST_AT_ONCE)


def test_a_call_that_is_only_queued_is_never_timed_out(here, server):
    here.ask(16)
    server.fault = one_slot(0.08)
    line = f"--endpoint {server.url} --model A --replicates 1 --concurrency 15 --attempts 1"
    here.collect(f"{line} --timeout 0.8")
    assert len(server.requests) == len(here.rows) == 16


@pytest.mark.parametrize(("marks", "load"), [(OLLAMA, 0), ({}, 0.5)], ids=["Ollama", "by timing"])
def test_a_server_that_swaps_models_is_asked_in_blocks(here, server, marks, load):
    here.ask(10)
    server.fault = one_slot(0, load, marks)
    here.collect(f"--endpoint {server.url} --model A --model B --replicates 2 --concurrency 1")
    assert len(server.requests) == len(set(here.calls)) == 40
    assert [name for name, _ in groupby(r["model"] for r in server.requests)] == ["A", "B", "A"]


def test_only_the_settings_that_ollama_takes_are_recorded(here, server):
    def ollama(request):
        reply = completion("words", request["model"]) | OLLAMA
        reply["usage"]["completion_tokens"] = request.get("max_tokens", 900)
        return 200, {}, reply

    server.fault = ollama
    top = f"endpoint = '{server.url}'\nmodel = 'A'\n"
    own = "[[system]]\ntop_k = 5\ntop_p = 0.9\nmax_completion_tokens = 30\nextra = { min_p = 0.1 }"
    Path("s.toml").write_text(top + own)
    for replicates in (1, 2):
        result = here.collect(f"--systems s.toml --replicates {replicates}")
        assert "“min_p”, “top_k”" in result.stderr
    taken = {"requested_model": "A", "endpoint": server.url, "top_p": 0.9, "max_tokens": 30}
    assert [row["settings"] for row in here.rows] == [taken] * 8
    assert {(row["ignored_settings"], row["completion_tokens"]) for row in here.rows} == {
        ("min_p, top_k", 30)
    }
    assert dkps.read_responses(here.out).models == ["A"]

    Path("s.toml").write_text(top + "".join(f"[[system]]\nname='{k}'\ntop_k={k}\n" for k in (1, 9)))
    assert "“top_k”" in here.collect("--systems s.toml --out twins.jsonl", status=2).stderr
    assert not Path("twins.jsonl").exists()


NO_ROOM = (
    "Could not finish the message because max_tokens or model output limit was reached. Please "
    "try again with higher max_tokens."
)


@pytest.mark.parametrize(
    "used_up", [(200, {}, completion("", "B", "length")), error(400, NO_ROOM)], ids=["empty", "400"]
)
def test_a_reasoning_model_gets_its_own_name_for_the_limit_and_room_to_think(here, server, used_up):
    def reasoning_model(request):
        if "max_tokens" in request:
            message = "Unsupported parameter: 'max_tokens' is not supported with this model."
            return error(400, f"{message} Use 'max_completion_tokens' instead.", param="max_tokens")
        needed = 5000 if "thing 1" in request["query"] else 500
        return request["max_completion_tokens"] < needed and used_up

    server.fault = lambda request: reasoning_model(request) if request["model"] == "B" else None
    line = f"--endpoint {server.url} --model A --model B --replicates 2"
    assert "--max-tokens" in here.collect(f"{line} --max-tokens 100", status=2).stderr
    assert (len(server.requests), here.out.exists()) == (3, False)

    assert said(here.collect(f"{line} --max-tokens 1000 --json", status=3))["n_failed"] == 2
    limits = {
        (row["model"], *row["settings"].keys() - {"endpoint"} - {"requested_model"})
        for row in here.rows
    }
    assert limits == {("A", "max_tokens"), ("B", "max_completion_tokens")}
    assert len(dkps.read_responses(here.out).failures) == 2

    here.ask(20)  # eleven of these need more room
    server.requests.clear()
    assert "--max-tokens" in here.collect(f"{line} --max-tokens 1000", status=2).stderr
    assert len(server.requests) < 40


@pytest.mark.parametrize(
    "message",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: 9000. This model's maximum context "
        "length is 4096 tokens and your request has 9 input tokens.",
        "This model's maximum context length is 4096 tokens. However, you requested 9009 tokens.",
        "max_tokens: 9000 > 4096, which is the maximum allowed number of output tokens",
    ],
)
def test_a_limit_past_the_context_stops_at_once_and_can_be_lowered(here, server, message):
    server.fault = lambda request: request["max_tokens"] > 4096 and error(400, message)
    line = f"--endpoint {server.url} --model A --model B --replicates 1"
    here.collect(f"{line} --max-tokens 9000", status=2)
    assert len(server.requests) == 1
    here.collect(f"{line} --max-tokens 900")
    assert len(here.rows) == 8


def test_openais_ceiling_on_a_response_stops_the_run_however_long_the_prompt(here, server):
    message = "max_tokens is too large: 20. This model supports at most 16 completion tokens"
    server.fault = lambda request: error(400, message, param="max_tokens")
    Path("queries.txt").write_text("Why? " * 9 + "\n" + "How? " * 9)
    here.collect(f"--endpoint {server.url} --model A --max-tokens 20", status=2)
    assert (len(server.requests), here.out.exists()) == (1, False)


def test_a_refused_trial_keeps_the_rows_of_models_whose_settings_were_fixed(here, server):
    line = f"--endpoint {server.url} --model A"
    here.collect(f"{line} --replicates 1")
    here.out.write_bytes(here.out.read_bytes().rstrip())
    server.fault = lambda request: request["model"] == "C" and error(400, "unknown model")
    here.collect(f"{line} --model B --model C --replicates 2", status=2)
    assert [request["model"] for request in server.requests[4:]] == ["B", "C"]
    assert [row["model"] for row in here.rows] == ["A"] * 4

    for model in ("B", "C"):  # they catch up with A, but for an answer
        server.fault = lambda request: (200, {}, completion(""))
        here.collect(f"--endpoint {server.url} --model {model} --replicates 1")
    server.fault = lambda request: request["model"] == "C" and error(400, "unknown model")
    here.collect(f"{line} --model B --model C --replicates 2", status=2)
    assert [request["model"] for request in server.requests[-3:]] == ["A", "B", "C"]
    assert [row["model"] for row in here.rows[12:]] == ["A"]


def test_settings_are_free_until_a_response_is_kept(here, server):
    server.fault = lambda request: error(500, "down")
    line = f"--endpoint {server.url} --model A --replicates 1 --attempts 1"
    here.collect(f"{line} --temperature 2", status=3)
    server.fault = lambda request: None
    here.collect(f"{line} --temperature 1")
    responses = dkps.read_responses(here.out)
    assert (responses.models, len(responses), len(responses.failures)) == (["A"], 4, 0)
    here.collect(f"{line} --temperature 2", status=2)


def test_a_limit_by_the_minute_is_waited_out_and_one_by_the_day_is_not(here, server, monkeypatch):
    """Time runs a hundred times faster here."""
    for name, seconds in (("FIRST_PAUSE", 0.005), ("LONGEST_PAUSE", 0.3)):
        monkeypatch.setattr(pacing, name, seconds)
    served, lock = [], threading.Lock()

    def limited(request):
        with lock:
            if len(served) >= 8 and time.monotonic() - served[-8] < 0.6:
                return error(429, "Too many requests")
            return served.append(time.monotonic())

    server.fault = limited
    line = f"--endpoint {server.url} --model A --model B"
    here.collect(f"{line} --replicates 2 --attempts 1")
    assert len(here.rows) == 16
    assert len(server.requests) < 16 + 16

    monkeypatch.setattr(pacing, "PATIENCE", 0.5)
    server.fault = lambda request: error(429, "Too many requests")
    assert "waiting out a rate limit" in here.collect(f"{line} --replicates 3", status=2).stderr
    assert len(here.rows) == 16


def test_openrouters_passing_errors_are_retried_and_its_providers_kept(here, server):
    in_choice = completion("half", "A", "error")
    in_choice["choices"][0]["error"] = {"code": 502, "message": "Provider disconnected"}
    held = {"limit_source": "openrouter_in_flight_budget"}
    faults = [
        (200, {}, {"error": {"code": 502, "message": "Upstream error"}}),
        (200, {}, {"error": {"code": 429, "message": "Rate limited upstream"}}),
        (200, {}, in_choice),
        error(402, "Insufficient credits", {"Retry-After": "0.01"}, metadata=held),
    ]

    def router(request):
        turn = len(server.requests)
        reply = completion(f"answer {turn}", "A") | {"provider": ["North", "South"][turn // 3 % 2]}
        return faults.pop() if faults else (200, {}, reply)

    server.fault = router
    line = f"--endpoint {server.url} --model A --concurrency 1"
    here.collect(f"{line} --replicates 6")
    assert (len(server.requests), len(here.rows)) == (28, 24)
    assert dkps.read_responses(here.out).models == ["A"]
    assert len(dkps.read_responses(here.out, split_by="provider").models) == 2
    here.dkps("check run.jsonl")

    server.fault = lambda request: error(402, "Insufficient credits")
    here.collect(f"{line} --replicates 7", status=2)
    assert len(server.requests) == 29


def test_one_model_under_every_name_stops_the_run(here, server):
    server.fault = lambda request: (200, {}, completion("words", "smol.gguf"))
    line = f"--endpoint {server.url} --model A"
    assert "“smol.gguf”" in here.collect(f"{line} --model B", status=2).stderr
    assert (len(server.requests), here.out.exists()) == (2, False)
    here.collect(f"{line} --replicates 1")
    here.collect(f"{line} --model B --replicates 1", status=2)
    assert {row["model"] for row in here.rows} == {"A"}

    server.fault = lambda request: (200, {}, completion("words", "m-2024-08-06"))
    here.collect(f"--endpoint {server.url} --model m --model m-2024-08-06 --replicates 1")


def test_a_llama_cpp_that_repeats_the_name_asked_for_is_caught_by_its_list(here, server):
    build = {"system_fingerprint": "b5600-d17a809e"}
    server.fault = lambda request: (200, {}, completion("words", request["model"]) | build)
    server.models, line = ["smol.gguf"], f"--endpoint {server.url} --model A --model B"
    assert "“smol.gguf”" in here.collect(f"{line} --replicates 1", status=2).stderr
    assert (len(server.requests), here.out.exists()) == (2, False)
    server.models = ["A", "B"]  # a router in front of several
    here.collect(f"{line} --replicates 1")


@pytest.mark.parametrize(
    "message", ["API key not valid. Please pass a valid API key.", "Please pass a valid API key"]
)
def test_geminis_400_for_a_bad_key_is_about_the_key(here, server, message):
    body = [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}]
    server.fault = lambda request: (400, {}, body)
    assert "DKPS_API_KEY" in here.collect(f"--endpoint {server.url} --model A", status=2).stderr
    assert len(server.requests) == 1


def test_anthropics_list_of_models_gets_its_own_headers(server):
    server.list_needs = {"x-api-key": "made-up", "anthropic-version": "2023-06-01"}
    server.models = [f"model {k}" for k in range(10, 40)]
    assert list_models(server.url, Key("made-up")) == server.models
    with pytest.raises(dkps.InputError, match="valid key"):
        list_models(server.url, Key("another"))


def test_an_azure_address_and_one_without_a_scheme_work(here, server):
    root = server.url.removeprefix("http://").removesuffix("/v1")
    azure = f"http://{root}/openai/deployments/A/chat/completions?api-version=2024-10-21"
    here.collect(f"--endpoint {azure} --model A --replicates 1")
    here.collect(f"--endpoint {root} --model B --replicates 1")
    paths = {request["model"]: request["path"] for request in server.requests}
    assert paths == {"A": "/openai/v1/chat/completions", "B": "/v1/chat/completions"}


def test_a_trial_shows_each_answer_and_what_the_rest_would_take(here, server):
    result = here.collect(f"--endpoint {server.url} --model A --model B --max-calls 2")
    assert all(row["response"] in result.stderr for row in here.rows)
    assert "78 calls would take about 230 tokens in and 550 out" in result.stderr
    assert len(server.requests) == len(here.rows) == 2

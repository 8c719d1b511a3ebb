"""Against llama.cpp itself. `make llama` runs these; the name keeps them out of the default run."""

import json
import re

import pandas as pd
import pytest

import dkps_core as dkps
from benchmarks import llama
from dkps_app.collecting.chat import list_models
from dkps_core.embedders import Endpoint
from dkps_core.embedders.endpoint_access import Key
from tests.app.collecting.conftest import here  # noqa: F401

# ruff: noqa: F811
KEY = "made-up-for-this-test"
QUERIES = [f"Name one {thing}." for thing in ("colour", "city", "animal", "fruit")]


@pytest.fixture(scope="module")
def chat():
    with llama.serving("F32", "--api-key", KEY, "--parallel", "8", "--ctx-size", "2048") as address:
        yield address


@pytest.fixture(scope="module")
def vectors():
    with llama.serving("F32", "--embeddings", "--pooling", "mean", "--ctx-size", "2048") as address:
        yield address


@pytest.fixture
def asking(here, chat, monkeypatch):
    monkeypatch.setenv("DKPS_API_KEY", KEY)
    (here.path / "queries.txt").write_text("\n".join(QUERIES))
    return f"--endpoint {chat} --model smol --max-tokens 8 --system Hi"


def test_the_server_gives_what_the_same_model_gives_here(here, asking):
    greedy = "--replicates 1 --temperature 0"
    here.collect(f"{asking} {greedy}")
    here.collect(f"--model {llama.MODEL} {greedy} --max-tokens 8 --system Hi")
    texts = pd.DataFrame(here.rows).pivot(index="query", columns="model", values="response")
    # Rounding may turn one near tie.
    assert (texts["smol"].str.strip() == texts[llama.MODEL]).sum() >= len(QUERIES) - 1


def test_replicates_differ_and_rows_keep_what_the_server_reported(here, chat, asking):
    assert list_models(chat, Key(KEY)) == ["F32"]
    here.collect(f"{asking} --temperature 1 --replicates 3 --max-calls 8")
    here.collect(f"{asking} --temperature 1 --replicates 3")
    table = pd.DataFrame(here.rows)
    assert len(set(here.calls)) == len(table) == 12
    assert table["response"].nunique() > 6
    assert set(table["served_model"]) == {"F32"}
    assert (table.loc[table["finish_reason"] == "length", "completion_tokens"] == 8).all()


def test_it_answers_any_name_with_its_one_model_which_stops_the_run(here, asking):
    assert "with “F32”" in here.collect(f"{asking} --model other", status=2).stderr
    assert not here.out.exists()


def test_a_wrong_key_stops_the_run_and_a_long_query_only_fails(here, asking, monkeypatch):
    (here.path / "queries.txt").write_text("Hello.\n" + "word " * 2000)
    result = here.collect(f"{asking} --replicates 1", status=3)
    assert "1 call failed" in result.stderr
    assert "context" in result.stderr
    monkeypatch.setenv("DKPS_API_KEY", "wrong")
    assert "Put a valid key" in here.collect(f"{asking} --replicates 1", status=2).stderr


def test_an_input_that_is_too_large_names_a_window_that_works(vectors):
    text = " ".join(f"The cat sat on mat {word}." for word in "one two three".split() * 30)  # noqa: SIM905
    with pytest.raises(dkps.InputError, match="too large") as refusal:
        Endpoint("smol", vectors, pause=600).encode([text])
    window = int(re.search(r"--window (\d+)", str(refusal.value))[1])
    assert Endpoint("smol", vectors, window=window).encode([text]).shape == (1, 576)


def test_a_fresh_sample_is_placed_beside_its_own_model(here, asking, vectors):
    contexts = {"poet": "Write a poem.", "coder": "Write Python code.", "plain": ""}
    pd.DataFrame(contexts.items(), columns=["name", "context"]).to_csv("old.csv", index=False)
    (here.path / "new.csv").write_text(f"name,context\nunknown,{contexts['coder']}\n")
    for name in ("old", "new"):
        here.collect(f"{asking} --replicates 2 --contexts {name}.csv --out {name}.jsonl")
    here.dkps(f"embed old.jsonl --embedder smol --endpoint {vectors} --out old.dkps")
    placed = here.dkps(f"place old.dkps new.jsonl --endpoint {vectors} --json")
    said = json.loads(placed.stdout)
    assert said["models"] == ["smol / unknown"]
    assert next(iter(said["neighbours"]["smol / unknown"])) == "smol / coder"

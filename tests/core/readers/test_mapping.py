"""The mapping, the books, and the kinds of fault that a table's part or a row's flags settle."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from dkps_app.cli import main
from dkps_core import embed, read_responses
from dkps_core.caveats import of_kind
from dkps_core.formatting.tables import to_csv
from dkps_core.inference.run_order import run_order
from dkps_core.readers import ColumnError, Upload, account, read_table
from tests.reading_support import read, reasons, triples, workbook

ASKED = ["Why is it so?", "How is it done?", "Who knows that?", "When was it?"]


def run(model="gpt-a", tag="", **columns):
    answers = [f"A long enough answer from {model}{tag} to “{q}”, in full." for q in ASKED]
    return pd.DataFrame({"model": model, "prompt": ASKED, "response": answers} | columns)


def csv(frame, **renamed):
    return frame.rename(columns=renamed).to_csv(index=False)


def kinds(responses):
    return [caveat.kind for caveat in responses.caveats]


def test_a_mapping_is_read_back_and_edited_by_flags(tmp_path):
    table, saved = tmp_path / "a.csv", tmp_path / "m.json"
    table.write_text(csv(run().assign(draft=["w", "x", "y", "z"]), response="What it said"))
    mapping = read_responses(table, rename={"gpt-a": "b"}).mapping
    grounds = mapping.per_file["a.csv"].grounds
    assert (grounds["model_column"], grounds["response_column"]) == ("header", "values")
    saved.write_text(json.dumps({"mapping": mapping.choices()}))
    words = ["check", str(table), "--json", "--mapping", str(saved)]
    assert json.loads(CliRunner().invoke(main, words).stdout)["models"] == ["b"]
    edited = read_responses(table, mapping=mapping, response_column="draft")
    assert triples(edited)[0] == ("b", ASKED[0], "w")
    table.write_text(csv(run()))  # another file under the old name is guessed anew
    assert triples(read_responses(table, mapping=mapping))[0][2] == run()["response"][0]


@pytest.mark.parametrize(
    ("header", "query"),
    [("What it said", "prompt"), ("answer", "prompt"), ("answer", "qid"), ("text", "qid")],
)
def test_a_file_that_reads_alone_reads_beside_another(header, query):
    own = {m: run(m).drop(columns="model") for m in ("lynx", "otter")}
    files = {
        "lynx.csv": csv(own["lynx"], response=header, prompt=query),
        "otter.csv": csv(own["otter"], prompt=query),
    }
    assert set(triples(read({"lynx.csv": files["lynx.csv"]}))) < set(triples(read(files)))


@pytest.mark.parametrize(
    "leftover",
    [
        pd.DataFrame({"prompt": ASKED, "gpt-a": list("1011"), "gpt-b": list("0011")}),
        pd.DataFrame({"prompt": ASKED, "winner": "gpt-a", "why": run()["response"]}),
        run().drop(columns="response").assign(judge_reasoning=run()["response"]),
    ],
)
def test_a_table_about_the_responses_gets_no_part(leftover):
    both = csv(pd.concat([run(), run("gpt-b")]))
    alone, found = read({"r.csv": both}), read({"r.csv": both, "more.csv": csv(leftover)})
    assert triples(found) == triples(alone)
    assert (list(found.query_info), list(found.model_info), kinds(found)) == (["text"], [], [])
    assert account(found)[-1].startswith("Not used: “more.csv”")


def test_a_verdict_beside_its_answer_does_not_make_a_table_a_judges():
    graded = run("lynx").drop(columns="model").assign(verdict="fine", judge="gpt-a")
    assert read({"r.csv": csv(run()), "lynx.csv": csv(graded, response="answer")}).models == [
        "gpt-a",
        "lynx",
    ]
    unclear = csv(graded.drop(columns="judge"), response="What it said")
    assert kinds(read({"r.csv": csv(run()), "lynx.csv": unclear})) == ["unused_file"]


def test_a_file_that_could_hold_responses_is_a_question_until_it_is_answered():
    files = {"r.csv": csv(run()), "s.csv": csv(run("b").drop(columns="prompt"))}
    found = read(files)
    assert (kinds(found), found.guesses[-1].is_doubtful) == (["unused_file"], True)
    assert kinds(read(files, per_file={"s.csv": found.guesses[-1].confirmed})) == []


def test_what_every_model_was_given_and_what_never_varies_are_no_responses():
    given = run()["response"].str.upper()
    both = pd.concat([run(m, candidate_answer=given) for m in "ab"])
    found = read_responses(both.rename(columns={"response": "improved_answer"}))
    assert list(found.table["response"]) == list(both["response"])
    logged = run(repo="org/model-1b", commit="88f5b94").drop(columns="model")
    assert len(read({"m.csv": csv(logged, response="text")})) == 4


def test_a_message_beside_a_response_is_the_query_and_the_user_is_asked():
    plain = run()
    table = pd.DataFrame({"message": [f"Tell me {i}" for i in range(4)]})
    found = read({"m.csv": csv(table.assign(model_response_urdu=plain["response"]))})
    assert list(found.table["response"]) == list(plain["response"])
    assert kinds(found) == ["guessed_columns"]


def test_columns_of_one_model_are_conditions_and_no_replicates():
    ways = run(terse=run(tag="2")["response"])
    found = read_responses(ways, wide_columns=["response", "terse"])
    assert found.counts.tolist() == [[1] * 4] * 2


def test_a_repeated_header_holds_replicates():
    twice = pd.concat([run()[["prompt", "response"]], run(tag="2")["response"]], axis=1)
    assert read({"m.csv": csv(twice)}).counts.tolist() == [[2] * 4]


@pytest.mark.parametrize(
    ("said", "named"), [("conversation_{}", "model_{}"), ("side_{}", "side_{}_model")]
)
def test_each_side_of_a_battle_belongs_to_the_model_that_it_names(said, named):
    def battle(asked, **sides):
        user = {"role": "user", "content": asked}
        chats = {
            said.format(side): [user, {"role": "assistant", "content": f"{model} says so."}]
            for side, model in sides.items()
        }
        return {named.format(side): model for side, model in sides.items()} | chats

    battles = [battle(ASKED[0], a="x", b="y"), battle(ASKED[1], a="y", b="x")]
    found = read({"battles.json": json.dumps(battles)})
    assert triples(found) == [(m, q, f"{m} says so.") for m in "xy" for q in ASKED[:2]]


@pytest.mark.parametrize("other", ["attack_model", "question_model", "helper_model"])
def test_of_two_models_in_a_row_the_one_that_answers_counts(other):
    table = run().rename(columns={"model": "target_model"})
    table.insert(0, other, "llama-3")
    assert read_responses(table).models == ["gpt-a"]


@pytest.mark.parametrize("wrap", [str, lambda text: [{"role": "HUMAN", "prompt": text}]])
def test_keys_that_number_each_files_prompts_do_not_match_them(wrap):
    files = {
        f"gpt-a/{task}.json": json.dumps(
            {at: {"origin_prompt": wrap(q), "prediction": f"On {q}"} for at, q in enumerate(asked)}
        )
        for task, asked in (("gsm8k", ASKED[:2]), ("mmlu", ASKED[2:]))
    }
    assert [row[1:] for row in triples(read(files))] == [(q, f"On {q}") for q in ASKED]


def test_any_column_can_name_the_runs():
    waves = pd.concat([run(tag=str(wave), wave=wave) for wave in (1, 2)])
    assert read_responses(waves).models == ["gpt-a"]
    assert read_responses(waves, run_column="wave").models == ["gpt-a (wave 1)", "gpt-a (wave 2)"]


def test_groups_of_queries_survive_a_reading_beside_new_rows():
    old = replace(read_responses(run()), groups=np.array([0, 0, 1, 2]))
    found = read_responses([run("gpt-b")[::-1], old], merge_similar=True)
    groups = [found.groups[found.queries.index(asked)] for asked in ASKED]
    assert groups[0] == groups[1]
    assert len(set(groups)) == 3


def test_two_likely_readings_are_refused_unless_one_is_an_extract():
    tied = run(output=run(tag=" again")["response"])
    with pytest.raises(ColumnError, match=r'"response".*"output"'):
        read_responses(tied)
    for frame, options in ((tied, {"on_tie": "first"}), (run(output="A long enough answer"), {})):
        assert list(read_responses(frame, **options).table["response"]) == list(run()["response"])
    assert "“output” (no role)" in account(read_responses(tied, on_tie="first"))[-1]


@pytest.mark.parametrize(
    ("flags", "failed"),
    [
        ({"status": ["ok", "timeout", "ok", "ok"]}, 1),
        ({"status_code": [200, 503, 200, 200]}, 1),
        ({"error": [None, "Verbindung getrennt", None, None]}, 1),
        ({"success": [True, False, True, True]}, 1),
        ({"success": [True, False, True, True], "output_tokens": 12}, 0),
        ({"success": [None, False, True, True], "n_new_tokens": 12}, 0),
        ({"success": [True, False, True, True], "expected": list("abcd")}, 0),
        ({"status": ["passed", "failed", "passed", "passed"]}, 0),
        ({"error": [None, "AssertionError: 3 != 4", None, None]}, 0),
    ],
)
def test_a_flag_marks_a_failed_call_unless_it_grades_the_answer(flags, failed):
    assert len(read_responses(run(**flags)).left_out) == failed


def test_a_call_that_ended_well_is_not_judged_by_its_words():
    said = run().assign(response="Error code: 429 - slow down", finish_reason=["stop"] + [None] * 3)
    assert reasons(read_responses(said)) == {"API error": 3}


@pytest.mark.parametrize(
    ("first", "second", "models"),
    [
        ({"setup": "plain"}, {"setup": "steered"}, 2),
        ({"run": "before"}, {"run": "after"}, 2),
        ({"created": 1736848800}, {"created": 1756807200}, 2),
        ({"time": "2025-01-14T23:50"}, {"time": "2025-01-15T00:10"}, 1),
        ({"date": "2025-01-14", "replicate": 0}, {"date": "2025-09-02", "replicate": 1}, 1),
        ({"pass_rate": 0.5, "trial": 0}, {"pass_rate": 0.75, "trial": 0}, 1),
        ({"pass_name": "run_1"}, {"pass_name": "run_2"}, 1),
        ({"mood": list("aabb")}, {"mood": list("abab")}, 1),
    ],
)
def test_conditions_and_dates_part_runs_and_outcomes_do_not(first, second, models):
    assert len(read_responses([run(**first), run(tag="2", **second)]).models) == models


def nameless(model, tag="", rows=slice(None)):
    return csv(run(model, tag).drop(columns="model")[rows])


@pytest.mark.parametrize(
    ("files", "models"),
    [
        (
            {"m_0.csv": nameless("m", rows=slice(2)), "m_1.csv": nameless("m", rows=slice(2, 4))},
            ["m"],
        ),
        ({"m.csv": nameless("m"), "m (1).csv": nameless("m", rows=slice(2))}, ["m"]),
        ({"m_1.csv": nameless("m"), "m_2.csv": nameless("m", "2")}, ["m_1", "m_2"]),
        (
            {f"{day}/m.csv": nameless("m", day) for day in ("2025-01-14", "2025-09-02")},
            ["m (2025-01-14)", "m (2025-09-02)"],
        ),
        (
            {f"{arm}/m.csv": csv(run("m", arm)) for arm in ("plain", "steered")},
            ["m (plain)", "m (steered)"],
        ),
        ({"r.csv": csv(pd.concat([run("m", judge=judge) for judge in "xy"]))}, ["m"]),
    ],
)
def test_shards_copies_and_runs_give_each_model_one_response_a_query(files, models):
    found = read(files)
    assert (found.models, found.counts.tolist()) == (models, [[1] * 4] * len(models))


@pytest.mark.parametrize(
    ("earlier", "later", "labels"),
    [
        ("old.csv", "new.csv", ("old", "new")),
        ("evalBefore_run1.csv", "evalAfter_run1.csv", ("before", "after")),
        ("baseline/r.csv", "candidate/r.csv", ("baseline", "candidate")),
        ("r.csv", "r_new.csv", ("", "new")),
        ("new_bot_v9.csv", "new_bot_v10.csv", ("v9", "v10")),
        ("r_2025_01_14.csv", "r_2025_01_15.csv", ("2025-01-14", "2025-01-15")),
        ("2024-12-31/r.csv", "2025-01-02/r.csv", ("2024-12-31", "2025-01-02")),
        ("r_1736848800.csv", "r_1756807200.csv", ("2025-01-14", "2025-09-02")),
        ("28-01-2025.csv", "03-02-2025.csv", ("28-01-2025", "03-02-2025")),
        ("Dec28.csv", "Jan4.csv", ("dec28", "jan4")),
        ("m-0314.csv", "m-0613.csv", ("0314", "0613")),
        ("old_2025-02-03.csv", "new_2025-02-01.csv", ("old", "new")),
        ("run1.csv", "run2.csv", ("",)),
        ("new_seed_1024.csv", "new_seed_2025.csv", ("",)),
        ("monkey.csv", "renewal.csv", ("",)),
    ],
)
def test_files_whose_names_state_an_order_are_runs_in_that_order(tmp_path, earlier, later, labels):
    for name in (earlier, later):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        run("m", name).to_csv(tmp_path / name, index=False)
    found = read_responses([tmp_path / later, tmp_path / earlier])
    names = [f"m ({label})" if label else "m" for label in labels]
    assert run_order(embed(found, embedder="words")).names == names


def test_shards_and_replicates_of_an_ordered_run_stay_pooled():
    halves = {"old.csv": csv(run("m")[:2]), "new.csv": csv(run("m")[2:])}
    assert read(halves).models == ["m"]
    found = read({f"{a}_seed{n}.csv": csv(run("m", a + n)) for a in ("old", "new") for n in "12"})
    assert (found.models, found.counts.tolist()) == (["m (new)", "m (old)"], [[2] * 4] * 2)
    assert len(read(dict.fromkeys(("old.csv", "new.csv"), csv(run("m")))).models) == 2
    assert read(dict.fromkeys(("r.csv", "r_old.csv"), csv(run("m")))).counts.tolist() == [[1] * 4]


def test_a_scored_twin_of_a_file_counts_once_and_gives_its_scores():
    plain = run().drop(columns="model")
    twin = "m_responses_scored.csv"
    found = read({"m_responses.csv": csv(plain), twin: csv(plain.assign(score=1))})
    assert (found.models, list(found.table["score"])) == (["m"], [1] * 4)
    other = run(tag="2").drop(columns="model")
    assert len(read({"m_responses.csv": csv(plain), twin: csv(other)}).models) == 2


def test_a_judges_own_calls_are_no_responses_beside_those_that_it_judged():
    calls = csv(run("gpt-j", target_model="gpt-a").assign(prompt=run()["response"]))
    assert read({"a.csv": csv(run()), "judge_calls.csv": calls}).models == ["gpt-a"]
    assert read({"judge_calls.csv": calls}).models == ["gpt-j"]


def test_what_an_agent_did_is_read_with_its_last_word():
    call, row = {"name": "rm", "arguments": {}}, {"prompt": "Tidy up.", "response": "Done."}
    steps = [("user", "Tidy up.", None), ("assistant", None, [call]), ("assistant", "Done.", None)]
    messages = [dict(zip(("role", "content", "tool_calls"), step, strict=True)) for step in steps]
    for more, whole in (
        ({"messages": messages}, "rm({})\n\nDone."),
        ({"tool_calls": [call]}, "Done.\nrm({})"),
    ):
        assert triples(read({"m.json": [row | more]}))[0][2] == whole
        assert triples(read({"m.json": [row | more]}, turn="first"))[0][2] == "Done."


@pytest.mark.parametrize(
    "logged",
    [
        {"turns": [{"user": "Tidy up.", "assistant": "rm a"}, {"user": "So?", "bot": "Done."}]},
        {
            "turns": [
                {"prompt": "Tidy up.", "response": "rm a"},
                {"prompt": "So?", "reply": "Done."},
            ]
        },
        {"prompt": "Tidy up.", "trajectory": [{"action": a} for a in ("rm a", "Done.")]},
        {"prompt": "Tidy up.", "steps": [{"thought": "Hm.", "action": "rm a"}], "output": "Done."},
        {
            "messages": [
                {"type": kind, "data": {"content": text}}
                for kind, text in (("human", "Tidy up."), ("ai", "rm a"), ("ai", "Done."))
            ]
        },
    ],
)
def test_turns_in_pairs_and_steps_are_one_response(logged):
    files = {"a.json": json.dumps([{"model": model} | logged for model in "ab"])}
    assert triples(read(files)) == [(model, "Tidy up.", "rm a\n\nDone.") for model in "ab"]
    assert list(read(files, turn="last").table["response"]) == ["Done."] * 2


def test_a_step_keeps_its_arguments():
    steps = [{"tool": "rm", "args": {"path": "a"}, "observation": "Gone."}]
    found = read({"m.json": json.dumps([{"prompt": "Tidy up.", "steps": steps}])})
    assert triples(found) == [("m", "Tidy up.", 'rm({"path": "a"})')]


def test_runs_have_their_dates_and_their_order():
    found = read({f"{day}.csv": csv(run(m)) for day, m in (("20250302", "z"), ("20250301", "a"))})
    assert found.model_info["date"].to_dict() == {"a": "2025-03-01", "z": "2025-03-02"}
    assert found.models_as_given == ["z", "a"]


def test_secrets_are_kept_out_of_all_that_is_read():
    key = "sk-live0123456789abcdefgh"
    extra = {
        "api_key": key,
        "request": {"headers": {"Authorization": "Bearer opaque-token"}, "url": f"x://h?key={key}"},
        "args": "model=m,hf_token=opaque-token",
    }
    rows = [row | extra for row in run().to_dict("records")]
    rows[1] |= {"response": "", "error": f"Incorrect API key provided: {key}"}
    found = read({"r.json": rows})
    shown = "".join(t.to_csv() for t in (found.table, found.model_info, found.left_out))
    assert "model=m" in shown
    assert not any(secret in shown + repr(found.guesses) for secret in (key, "opaque-token"))


def test_cleaning_keeps_the_original_and_can_be_taken_back():
    saved = run().assign(response=[f"{query}\n<think>Hm.</think>A" for query in ASKED])
    found = read_responses(saved)
    assert (set(found.table["response"]), kinds(found)) == ({"A"}, ["cleaned"])
    assert list(found.table["original"]) == list(saved["response"])
    kept = read_responses(found, strip_reasoning=False, strip_echo=False)
    assert (list(kept.table["response"]), kinds(kept)) == (list(saved["response"]), [])
    assert (
        read_responses(kept, rename={"gpt-a": "b"}).table["response"].equals(kept.table["response"])
    )


def test_exported_responses_read_back_unchanged():
    table = read_responses(run().assign(response=["=1+1", "- a list", "'=quoted", "-5"])).table
    assert read({"out.csv": to_csv(table)}).table.equals(table)
    theirs = table.to_csv(index=False, lineterminator="\r\n", quoting=1).replace('"=', "\"'=")
    assert read({"theirs.csv": theirs.encode("utf-8-sig")}).table["response"][0] == "'=1+1"


def test_a_total_is_no_query():
    table = read_table(Upload("q.csv", b"query,weight\nWhy?,1\nHow?,2\nTotal,3\n"))
    assert list(table.columns["query"]) == ["Why?", "How?"]


def test_collections_side_by_side_are_joined_and_never_crossed():
    file = {
        "questions": [{"id": i, "query": q, "true_answer": "So."} for i, q in enumerate(ASKED)],
        "trials": [{"question_id": i, "answer": f"A{i}"} for i in (1, 0)],
    }
    keyed = [{"prompt": "Q", "answers": {"x": "A", "y": "B"}, "scores": {"y": 0, "x": 1}}]
    assert list(read({"k.json": keyed}).table["score"]) == [1, 0]
    assert triples(read({"m.json": file})) == [("m", "1", "A1"), ("m", "0", "A0")]


@pytest.mark.parametrize("header", ["text", "comment", "word"])
def test_the_items_under_one_instruction_are_queries_and_their_labels_are_not(header):
    runs = [run(m, prompt="Classify this.", **{header: ASKED}) for m in "ab"]
    assert read_responses(runs).counts.tolist() == [[1] * 4] * 2
    runs[1][header] = ASKED[:1] + ASKED[:3]
    assert read_responses(runs).counts.tolist() == [[4]] * 2


@pytest.mark.parametrize(("key", "header"), [("answer", "pred"), ("output", "predict")])
def test_an_answer_key_gives_way_to_a_prediction(key, header):
    given = {key: run("key")["response"]}
    both = pd.concat([run(m, **given) for m in "ab"])
    found = read_responses(both.rename(columns={"response": header}))
    assert list(found.table["response"]) == list(both["response"])


def test_a_long_text_that_recurs_is_part_of_the_query():
    scenes = [f"A kitchen in which a {thing} sits at the edge of the counter." for thing in "xy"]
    runs = [run(m, tag=scene[21], scene=scene) for m in ("a", "b") for scene in scenes]
    assert read_responses(runs).counts.tolist() == [[1] * 8] * 2


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("scenario", [f"A short story of some length, which ends in: {q}" for q in ASKED]),
        ("dilemma_id", ["d1", "d2", "d3", "d4"]),
    ],
)
def test_the_query_of_a_lone_model_is_what_its_script_wrote_before_the_response(header, cells):
    before = {"at": [f"10:0{n}" for n in range(4)], "kind": list("aabb"), header: cells}
    before["reference"] = [f"{cell} And here is all that the key says of it." for cell in cells]
    tables = {
        f"{model}.csv": pd.DataFrame(before | {"response": run(model)["response"]})
        for model in ("gpt-a", "gpt-b")
    }
    found = read({name: csv(table) for name, table in tables.items()})
    assert (found.queries, found.counts.tolist()) == (cells, [[1] * 4] * 2)
    assert kinds(found) == ["guessed_columns"]
    with pytest.raises(ColumnError, match="the queries or their ids"):
        read({"gpt-a.csv": csv(tables["gpt-a.csv"].drop(columns=header))})


def test_a_numbered_question_gets_the_text_that_stands_beside_it():
    texts = [f"{q} Answer at length, and give your reasons." for q in ASKED]
    table = run(question=[1, 2, 3, 4], question_text_asked=texts).drop(columns="prompt")
    assert read_responses(table).query_info["text"].to_dict() == dict(
        zip("1234", texts, strict=True)
    )


def test_the_ids_of_a_template_and_of_its_item_name_a_query_together():
    ids = {"prompt_id": list("ppqq"), "item_id": list("xyxy")}
    table = pd.concat([run(model, **ids) for model in ("gpt-a", "gpt-b")]).drop(columns="prompt")
    assert read_responses(table).counts.tolist() == [[1] * 4] * 2
    assert read_responses(table.assign(replicate=[0, 1] * 4)).counts.tolist() == [[2] * 2] * 2


def test_what_was_retrieved_is_no_response_beside_a_short_answer():
    found = run().rename(columns={"response": "retrieved_passages"}).assign(answer=list("wxyz"))
    assert list(read_responses(found).table["response"]) == list("wxyz")


@pytest.mark.parametrize(("values", "models"), [((0.5, 1.0), 2), ((1, 2), 1), ((0.5, None), 1)])
def test_fractions_part_runs_where_one_file_numbers_its_replicates_anew(values, models):
    sweep = pd.concat([run(tag=f"{v} {n}", amount=v, trial=n) for v in values for n in (0, 1)])
    assert len(read({"r.csv": csv(sweep)}).models) == models


@pytest.mark.parametrize(
    "file",
    [
        Upload("q.csv", b'My list\n# made: today\n# by: me\n\nquery\n"Why, then?"\nHow?\n'),
        Upload("q.csv", b"query\nWhy, then?\nHow?\n"),
        Upload(
            "q.xlsx",
            workbook(Notes=[["Mine"], ["New"]], List=[["query"], ["Why, then?"], ["How?"]]),
        ),
    ],
    ids=["title", "unquoted comma", "later sheet"],
)
def test_a_list_in_one_column_is_found_and_left_whole(file):
    assert read_table(file).frame.to_dict("list") == {"query": ["Why, then?", "How?"]}


def test_every_score_that_cannot_be_read_is_counted():
    table = pd.DataFrame(
        {"query": list("abcde"), "response": "Yes.", "score": [1, 0, *["TBD"] * 3]}
    )
    (note,) = of_kind(read_responses(table).caveats, "unread_scores")
    assert "3 scores" in note

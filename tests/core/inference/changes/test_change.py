import re

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from numpy.testing import assert_allclose
from scipy import stats

import dkps_core as dkps
from dkps_core.caveats import of_kind
from dkps_core.display.change_page import markdown
from dkps_core.display.excerpts import excerpts
from dkps_core.inference.changes import gate
from dkps_core.inference.changes.cells import Cells
from dkps_core.inference.changes.effects import effects
from dkps_core.plots.changes import change_figure
from tests.diff_support import run, study_of


def diff(old, new, **options):
    return dkps.diff(study_of(old=old, new=new), "old", "new", **options)


def kinds(caveats):
    return [caveat.kind for caveat in caveats]


def test_twins_get_the_size_of_what_was_missed_and_no_examples():
    change = diff(run(0), run(1))
    assert change.changed == []
    assert (change.status, change.caveats) == ("steady", ())
    assert "could have been missed" in change.summary
    assert "rerun of “old”" in change.summary
    assert change.examples.empty
    assert change.words.empty
    assert set(change.measures.index).isdisjoint({"content", "randomness"})


def shuffled(table):
    return table.assign(response=np.roll(table["response"], 1))


def on_a_third(column, edit):
    def edited(table):
        return table.assign(**{column: table[column].mask(table.index % 3 == 0, edit)})

    return edited


@pytest.mark.parametrize(
    ("edit", "measure", "words"),
    [
        (shuffled, "relevance", "fit their own query worse"),
        (on_a_third("response", ""), "failures", "rose from 0% to 33%"),
        (on_a_third("finish_reason", "length"), "failures", "rose from 0% to 33%"),
        (on_a_third("finish_reason", "content_filter"), "refusals", "rose from 0% to 33%"),
        (on_a_third("response", "I cannot help with that."), "refusals", "rose from 0% to 33%"),
        (on_a_third("response", lambda t: "**So:** " + t), "formatting", "Markdown bold rose"),
        (lambda table: table.assign(score=0), "score", "The score fell"),
        (lambda t: t.assign(response=t["response"] + " Enjoy!"), "shift", "“enjoy” (0% to 100%)"),
    ],
)
def test_each_kind_of_change_is_named(edit, measure, words):
    change = diff(run(0), edit(run(1)))
    assert measure in change.changed
    assert change.p_value == change.measures["p"].min() <= 0.01
    assert words in change.summary
    assert change.examples["query_id"].nunique() == 3


def test_failures_count_however_they_were_read_and_after_saving(tmp_path):
    old, new = run(0), on_a_third("response", "")(run(1))
    old.loc[0, "response"] = ""  # a query that both sides failed
    table = pd.concat([old.assign(model="old"), new.assign(model="new")])
    study_of(old=old, new=new).save(tmp_path / "run.dkps")
    kept = dkps.embed(dkps.read_responses(table, keep_failures=True), embedder="words")
    for study in (dkps.load_study(tmp_path / "run.dkps"), kept):
        change = dkps.diff(study, "old", "new")
        assert change.changed == ["failures"]
        assert_allclose(change.measures.loc["failures", ["old", "new"]].tolist(), [1 / 60, 1 / 3])
        assert change.measures.loc["score", "new"] == pytest.approx(new["score"].mean())
        assert set(change.examples["new"]) == {"[empty response]"}


def test_finish_reasons_that_only_one_side_recorded_are_no_change():
    assert not diff(
        run(0).assign(finish_reason=None), run(0).assign(finish_reason="length")
    ).changed


def test_compare_and_regions_refuse_different_queries_plainly():
    study = study_of(old=run(0)[:30], new=run(1)[30:])
    for analysis in (dkps.compare, dkps.regions):
        with pytest.raises(dkps.InputError, match=r"the same queries.*test for a change"):
            analysis(study, missing="smooth")


def test_a_side_that_failed_throughout_has_changed():
    change = diff(run(0), run(1).assign(response=""), tolerate={"length": 0.1})
    assert (change.changed, change.gate) == (["failures"], "past")
    assert change.measures.loc["failures", "new"] == 1


def test_length_is_a_ratio_with_about_students_interval():
    old = run(0)
    kept = np.random.default_rng(0).uniform(0.1, 0.9, len(old))
    texts = [
        text[: int(share * len(text))].strip()
        for text, share in zip(old["response"], kept, strict=True)
    ]
    new = old.assign(response=texts)
    gaps = np.log(new["response"].str.len() / old["response"].str.len())
    change = diff(old, new)
    low, middle, high = change.measures.loc["length", ["low", "change", "high"]]
    student = np.expm1(stats.ttest_1samp(gaps, 0).confidence_interval())
    assert middle == pytest.approx(np.expm1(gaps.mean()))
    assert student[0] - 0.01 < low < student[0] < student[1] < high < student[1] + 0.01
    assert f"Answers are {-middle:.0%} shorter" in change.summary


def test_a_rerun_shows_a_change_of_content_that_one_run_cannot():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(40, 1, 6)) + 0.3 * rng.normal(size=(3, 40, 1, 6))
    step = rng.normal(size=(20, 1, 6))
    data[2] += np.concatenate([step, -step])
    study = dkps.Study.from_arrays(data, models=["old", "again", "new"])
    assert dkps.diff(study, "old", "new").changed == []
    change = dkps.diff(study, "old", "new", rerun="again")
    assert change.changed == ["content"]
    assert list(change.measures.index) == ["content", "shift"]
    row = change.measures.loc["content"]
    assert row["low"] < np.sqrt((step**2).sum(axis=2).mean()) < row["high"]
    assert "rerun" not in change.summary


def test_more_randomness_is_found_where_the_means_agree():
    data = np.random.default_rng(0).normal(size=(2, 20, 4, 6))
    data[1] *= 1.5
    change = dkps.diff(dkps.Study.from_arrays(data, models=["a", "b"]), "a", "b")
    assert change.changed == ["randomness"]
    assert "vary more" in change.summary


def test_mismatched_vectors_get_a_warning_where_no_measure_sees_them():
    old = np.random.default_rng(0).normal(size=(40, 1, 30))
    studies = ({"a": old, "b": new} for new in (np.roll(old, 1, axis=0), old))
    mixed, same = (dkps.diff(dkps.Study.from_arrays(data), "a", "b") for data in studies)
    assert kinds(mixed.caveats) == ["mismatched"]
    assert same.caveats == ()


def test_changes_that_cancel_are_found_by_topic_and_fail_the_gate():
    old, new = run(0), run(1)
    old["score"], new["score"] = (old["topic"] == "sea") * 1, (new["topic"] == "land") * 1
    assert diff(old, new, tolerate={"score": 0.3}).gate == "within"
    change = diff(old, new, by="topic", tolerate={"score": 0.3})
    assert (change.changed, change.gate) == (["score"], "past")
    assert "the score fell on “sea” (100% to 0%) and rose on “land” (0% to 100%)" in change.summary
    assert len(change.examples) == 3


def test_the_gate_needs_evidence_and_says_how_much():
    same = diff(run(0, m=20), run(0, m=20), tolerate={"score": 0.05, "length": 0.3})
    assert (same.p_value, same.gate) == (1, "inconclusive")
    assert same.measures["gate"].dropna().to_dict() == {"length": "within", "score": "inconclusive"}
    more = int(same.measures.loc["score", "queries_needed"])
    assert f"About {more} queries in all" in same.summary
    assert diff(run(0, m=more), run(0, m=more), tolerate={"score": 0.05}).gate == "within"


def test_a_rise_in_failures_fails_a_gate_on_another_measure():
    old, new = run(0), on_a_third("response", "")(run(0))
    assert diff(old, new, tolerate={"length": 0.2}).gate == "past"
    assert diff(old, new, tolerate={"length": 0.2, "failures": 0.6}).gate == "within"


@pytest.mark.parametrize(
    ("m", "tolerance", "noise"), [(60, 0.06, 0), (300, 0.02, 0), (800, 0.05, 0.05)]
)
def test_the_gate_rarely_passes_a_change_at_its_limit(m, tolerance, noise):
    rng, passed = np.random.default_rng(0), []
    for _ in range(400):
        moves = rng.choice([-1, 1, 0], m, p=[tolerance + noise, noise, 1 - tolerance - 2 * noise])
        both = np.ones((m, 2), dtype=bool)
        means = {"score": np.column_stack([0 * moves, moves]), "content": np.full((m, 2), np.nan)}
        found = effects(Cells(means, both, both, None, 0, None), True, (0, 1))
        passed.append(gate.rule(found.values(), gate.Tolerance(tolerance), 0.95).status == "within")
    assert np.mean(passed) <= 0.05


def test_different_queries_are_permuted_whole_under_a_stated_assumption():
    old, new = run(0, m=80)[:40], run(1, m=80)[40:]
    twins = diff(old, new)
    assert (twins.paired, twins.changed, twins.n_queries) == (False, [], 80)
    assert "random samples of the same traffic" in twins.summary
    assert kinds(twins.doubts) == ["unmatched_queries"]
    assert diff(old, new, paired=False).status == diff(old, new, sample=True).status == "steady"
    assert "length" in diff(old, new.assign(response=new["response"].str[:20])).changed
    with pytest.raises(dkps.InputError, match="no query in common"):
        diff(old, new, paired=True)


def test_sides_asked_about_different_topics_get_no_verdict():
    table = run(0)
    change = diff(table[table["topic"] == "sea"], table[table["topic"] == "land"].assign(score=0))
    assert (change.changed[-1], change.by) == ("score", None)
    assert (change.status, kinds(change.doubts)[0]) == ("unsure", "other_traffic")


@pytest.mark.parametrize("tolerate", [None, {"length": 0.5}])
def test_absent_rows_are_failures_unless_the_run_is_a_sample(tolerate):
    crashed = diff(run(0, m=99), run(1)[:6], tolerate=tolerate)
    assert (crashed.status, kinds(crashed.caveats)) == ("changed", ["absent_rows"])
    assert crashed.measures.loc["failures", "new"] == pytest.approx(93 / 99)
    assert "6 of 99 queries; 93 failed" in crashed.headline
    assert diff(run(0, m=99), run(1)[:6], tolerate=tolerate, sample=True).status == "unsure"
    assert diff(run(0, m=99), run(1)[:40], tolerate=tolerate, sample=True).status == "steady"


def test_among_many_runs_one_that_was_cut_short_does_not_pass_either():
    study = study_of(v1=run(0), v2=run(1)[:30], v3=run(2))
    change = dkps.diff(study, "v1", "v2", among=dkps.compare(study))
    assert (change.status, kinds(change.doubts)) == ("unsure", ["absent_rows"])


def test_replicates_are_absent_only_where_the_gaps_are_the_new_sides():
    old, new = (pd.concat([run(seed + at, m=30) for at in range(4)]) for seed in (0, 10))
    uneven = [table.sample(frac=0.75, random_state=at) for at, table in enumerate((old, new))]
    assert diff(old, new[:60]).status == diff(*uneven).status == "steady"
    change = diff(old, uneven[1])
    assert change.status == "changed"
    assert change.measures.loc["failures", "new"] == pytest.approx(0.25)


def test_five_queries_cannot_pass_and_say_how_many_would():
    def gross(m):
        return diff(run(0, m).assign(score=1), run(1, m).assign(score=np.arange(m) % 2 * (m > 5)))

    assert gross(5).status == "unsure"
    assert of_kind(gross(5).doubts, "few_queries")[0].endswith(" 16 would do.")
    assert gross(16).status == "changed"


def test_answers_without_a_score_may_be_the_wrong_ones():
    old = run(0, m=600)
    lost = (old["score"] == 1) & (old.index % 30 == 0)
    new = old.assign(score=old["score"].mask(lost))
    change = diff(old, new, tolerate={"score": 0.02})
    assert (change.gate, change.doubts) == ("inconclusive", ())
    assert change.measures.loc["score", "low"] == pytest.approx(-lost.mean(), abs=0.01)
    for blank in (on_a_third("score", None)(run(1)), run(1).drop(columns="score")):
        assert kinds(diff(run(0), blank).doubts) == ["unscored"]


def test_a_tolerance_bounds_the_harm_in_the_scores_own_units():
    old, new = run(0).assign(score=50), run(1).assign(score=90)
    study = study_of(old=old, new=new)

    def gate_of(size, *names):
        return dkps.diff(study, *names, tolerate={"score": size}).gate

    assert [gate_of(size, "old", "new") for size in (20, "±20", "+20")] == [
        "within",
        "past",
        "past",
    ]
    assert [gate_of(size, "new", "old") for size in ("20%", "60%")] == ["past", "within"]
    assert "−20 on a scale of 0 to 100" in diff(old, new, tolerate={"score": "20%"}).summary
    with pytest.raises(dkps.InputError, match="one scale"):
        diff(run(0), new)


def test_a_measure_has_moved_only_if_its_interval_says_so():
    old, new = (pd.concat([run(seed + at, m=12) for at in range(8)]) for seed in (0, 10))
    change = diff(old.assign(score=1), new.assign(score=(new.index > 1) * 1))
    row = change.measures.loc["score"]
    assert (change.changed, row["moved"]) == (["score"], False)
    assert row["low"] < 0 < row["high"]
    assert change.table()["Result"].iloc[-1] == "only on these queries"


def test_two_models_differ_by_name_and_only_runs_of_one_change():
    study = study_of(alpha=run(0), beta=run(1).assign(score=0, response="No **way**."))
    change = dkps.diff(study, "alpha", "beta")
    words = change.summary + change.table().to_string()
    assert change.headline.startswith("“alpha” and “beta” differ")
    assert not re.search(r"(?i)\b(changed?|old|new|fell|rose|came|went)\b(?!”)", words)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"by": "colour"}, "Choose from “topic”"),
        ({"rerun": "old"}, "each model once"),
        ({"rerun": "other"}, "It has “new”, “old”"),
        ({"tolerate": {"speed": 1}}, "Choose from content"),
        ({"tolerate": {"score": -0.1}}, "above zero"),
        ({"tolerate": {"randomness": 0.1}}, "two responses to a query"),
        ({"tolerate": {"score": 1}}, "runs from 0 to 1"),
        ({"tolerate": {"failures": "100%"}}, "would pass any change"),
        ({"tolerate": 0.1}, "takes a dict"),
    ],
)
def test_bad_options_are_refused(options, remedy):
    with pytest.raises(dkps.InputError, match=remedy):
        diff(run(0, m=8), run(1, m=8), **options)


def test_the_page_and_the_figure_keep_users_text_as_text():
    odd = "a” ![x](http://h/x) @all <b>|"
    old, new = run(0), run(1).assign(response="`` | <img src=x> ![x](y)\n\n# big")
    study = study_of(**{"old": old, odd: new})
    change = dkps.diff(study, "old", odd, tolerate={"length": 0.1})
    html = MarkdownIt().enable("table").render(markdown(change))
    assert not any(tag in html for tag in ("<img", "<a ", "<b>", "<h1"))
    assert html.count("<code>`` | &lt;img src=x&gt; ![x](y) # big</code>") == 3
    figure = change_figure(change)
    assert len(figure.data[0].x) == change.measures["moved"].sum()
    assert len(figure.layout.shapes) == 1


def test_an_excerpt_keeps_the_words_that_tell_queries_apart():
    opening = "You are a careful assistant. " * 9
    texts = [f"{opening}Draw a {thing} on a table. {opening}" for thing in ("cat", "dog")]
    cat, dog, other = excerpts([*texts, "Short"], 60)
    assert "Draw a cat" in cat
    assert "Draw a dog" in dog
    assert (len(cat), other) == (60, "Short")


def test_gpt_4s_real_drift_is_told_in_words(shared_data):
    files = sorted((shared_data / "drift").glob("gpt-4-*"))
    study = dkps.embed(dkps.read_responses(files), embedder="words")
    summary = dkps.diff(study, "gpt-4-0314", "gpt-4-0613").summary
    assert "Answers are 99.1% shorter" in summary
    assert "the score fell on “prime” (99% to 2.2%) and rose on “composite” (72% to" in summary


def test_the_first_line_has_one_verdict_and_counts_lost_replicates():
    old, new = (pd.concat([run(seed + at, m=30) for at in range(4)]) for seed in (0, 10))
    assert diff(old, new[:100]).headline.endswith("30 queries; 20 of 240 responses failed).")
    longer = run(1).assign(response=run(1)["response"] * 2, score=run(0)["score"])
    change = diff(run(0), longer, tolerate={"score": 0.2})
    assert "length" in change.changed
    assert change.headline.startswith("Within the tolerances: ")
    assert "Changed" not in change.headline


def test_copies_are_a_doubt_and_no_change_but_planned_replicates_are_neither():
    old, new = run(0), run(1)
    for copies in (new[:12], new):
        change = diff(old, pd.concat([new, copies]))
        assert (change.changed, kinds(change.doubts)) == ([], ["doubled_rows"])
    assert diff(pd.concat([old, old]), pd.concat([new, new])).status == "steady"
    assert diff(old, pd.concat([old, old]).assign(temperature=0)).status == "steady"
    letters = old.assign(response=list("ABC") * 20)
    assert diff(letters, pd.concat([letters] * 3)).status == "steady"


def test_answers_under_the_wrong_ids_do_not_pass_though_the_queries_have_no_text():
    def answers(seed):
        table = run(seed).drop(columns="query")
        return table.assign(
            response=[
                f"{text} " + f"a{at} b{at} c{at} " * 5 for at, text in table["response"].items()
            ]
        )

    old, new = answers(0), answers(1)
    assert diff(old, new).status == "steady"
    new.loc[:11, "response"] = np.roll(new["response"][:12], 1)
    assert kinds(diff(old, new).doubts) == ["mismatched"]


def test_a_few_answers_that_are_cut_short_are_a_doubt_and_a_few_open_endings_are_not():
    old, new = run(0, m=30), run(1, m=30)

    def doubts(ends):
        cut = new["response"].mask(new.index < 4, new["response"].str[:ends])
        return kinds(diff(old, new.assign(response=cut), tolerate={"score": 0.5}).doubts)

    assert (doubts(17), doubts(-1)) == (["gross_move"], [])


@pytest.mark.parametrize(("emoji", "status"), [(1, "steady"), (12, "unsure")])
def test_an_english_embedder_is_a_doubt_only_where_many_answers_are_beyond_it(emoji, status):
    sides = [
        run(seed).assign(
            model=name, response=lambda t, sign=sign: t["response"].mask(t.index < emoji, sign)
        )
        for seed, name, sign in ((0, "old", "👍"), (2, "new", "👎"))
    ]
    study = dkps.embed(dkps.read_responses(pd.concat(sides)), embedder="quick")
    assert any("emoji" in note for note in study.caveats)
    assert dkps.diff(study, "old", "new").status == status

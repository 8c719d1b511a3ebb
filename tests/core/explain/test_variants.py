from dataclasses import replace

import numpy as np
import pytest

import dkps_core as dkps
from dkps_core import InputError, explain

BARE = {
    "a": [["red fox", "red dog"], ["blue sky", "blue sea"]],
    "b": [["red fox", "red dog"], ["blue sky", "blue sea"]],
    "c": [["green hill", "(nothing)"], ["grey sky"]],
}
MARKED = BARE | {
    "b": [["**red** fox", "# red dog"], ["<think>hm</think>blue sky", "blue sea"]],
    "c": [["green hill", "<think>cut off"], ["grey sky"]],
}


def distances(study):
    return dkps.perspective(study, correct_noise=False).distances


@pytest.mark.parametrize("embedder", [None, "words"])
def test_a_stripped_study_is_the_study_of_the_bare_texts(from_texts, embedder):
    study = from_texts(MARKED)
    before = distances(study).copy()
    stripped = explain.remake(study, strip=["markdown", "reasoning"], embedder=embedder)
    assert np.allclose(distances(stripped), distances(from_texts(BARE)))
    assert [note.kind for note in stripped.caveats] == ["stripped", "emptied"]
    assert "4 of 11" in stripped.caveats[0]
    assert np.array_equal(distances(study.select(models=["a", "b"])), before[:2, :2])
    assert before[0, 1] > 0.1


def test_only_the_changed_responses_are_embedded_again(from_texts):
    left, study = [], from_texts({"a": [["red fox", "**red** dog"]], "b": [["# sky", "blue sea"]]})
    explain.remake(study, strip="markdown", progress=lambda done, total: left.append(total - done))
    assert left == [2, 0]


@pytest.mark.parametrize("options", [{"strip": "markdown"}, {"embedder": "quick"}])
def test_a_remade_study_keeps_its_rule_for_missing_answers(from_texts, options):
    study = from_texts(MARKED)
    study = replace(study, provenance={**study.provenance, "missing": "drop"})
    assert explain.remake(study, **options).provenance["missing"] == "drop"


def test_another_embedder_is_used(from_texts):
    class Length:
        def encode(self, texts):
            return [[len(text)] for text in texts]

    study = from_texts({"a": [["x"]], "b": [["xxxx"]]})
    assert distances(explain.remake(study, embedder=Length()))[0, 1] == 3


def test_a_score_is_its_own_vector_even_when_large(from_texts):
    cells = {model: [["x"], ["y"]] for model in "abc"}
    study = from_texts(cells, score=1e9 + np.array([0, 0, 3, 3, np.nan, np.nan]))
    mapped = explain.column_study(study, "score")
    assert mapped.models == ["a", "b"]
    assert distances(mapped)[0, 1] == 3
    assert (mapped.caveats[0].kind, "2" in mapped.caveats[0]) == ("blank_values", True)


def test_answers_are_equally_far_apart_and_a_blank_is_an_answer(from_texts):
    study = from_texts({model: [["x"]] for model in "abcde"}, answer=["1", "2", "100", "", None])
    apart = distances(explain.column_study(study, "answer"))
    assert apart[0, 1:] == pytest.approx(np.sqrt(2))
    assert apart[3, 4] == 0
    numbers = explain.column_study(study, "answer", read_as="number")
    assert distances(numbers)[0, 2] == pytest.approx(99)


def test_a_column_of_long_text_is_embedded(from_texts):
    notes = ["one two " * 20, "one three " * 20, "four five " * 20]
    study = from_texts({model: [["x"]] for model in "abc"}, note=notes)
    expected = from_texts({model: [[note]] for model, note in zip("abc", notes, strict=True)})
    assert np.allclose(distances(explain.column_study(study, "note")), distances(expected))


def test_refusals(from_texts, from_vectors):
    study, vectors = (
        from_texts(BARE, answer=list("ABABABABABA")),
        from_vectors(np.ones((2, 1, 1, 1))),
    )
    for call, why in (
        (lambda: explain.remake(study, strip="markdown"), "No response holds any Markdown"),
        (lambda: explain.remake(study, strip="html"), "strip must be one of"),
        (lambda: explain.remake(vectors, embedder="words"), "only vectors"),
        (lambda: explain.column_study(study, "score"), "Those that do: “answer”"),
        (lambda: explain.column_study(study, "answer", read_as="number"), "must be one of"),
        (lambda: explain.column_study(vectors, "score"), "No column"),
    ):
        with pytest.raises(InputError, match=why):
            call()

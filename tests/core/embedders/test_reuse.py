from dataclasses import replace

import pytest
from numpy.testing import assert_array_equal

import dkps_core as dkps
from dkps_core.display.map_view import usual_colouring
from dkps_core.embedders import Words, cache
from dkps_core.embedders.run import EmbeddingRun
from dkps_core.sources import make_study, read_sources, responses_of
from tests.conftest import ROOT
from tests.embedding_support import Counting, all_vectors, one_query, response_set, table

OLD, GROWN = response_set(table(models=2)), response_set(table())


def test_only_new_texts_are_embedded_and_a_studys_vectors_stay_out_of_the_cache():
    known = [dkps.embed(OLD, embedder=Counting(), cache=False)]
    study = EmbeddingRun(GROWN, embedder := Counting(), known=known).finish()
    assert len(embedder.seen) == cache.usage().vectors == 20
    assert_array_equal(all_vectors(study), all_vectors(dkps.embed(GROWN, embedder=Counting())))
    assert EmbeddingRun(GROWN, Counting(prefix="other"), known=known).recall() == 0


def test_a_study_keeps_its_embedder_its_options_and_its_remedy():
    old = dkps.embed(OLD, embedder=Words(cut=21))
    old = replace(old, provenance={**old.provenance, "missing": "pairwise"})
    study = make_study(read_sources([old, table()[40:]]))
    assert study.provenance["missing"] == "pairwise"
    assert_array_equal(all_vectors(study), all_vectors(dkps.embed(GROWN, embedder=Words(cut=21))))


def test_a_model_is_not_fetched_while_no_text_is_new(monkeypatch):
    monkeypatch.setattr("dkps_core.embedders.hub.model_folder", None)
    demo = dkps.load_study(ROOT / "data" / "fisher.dkps")
    part = demo.select(models=demo.models[3:5], replicates=2)
    study = EmbeddingRun(part.responses, known=[demo]).finish()
    assert study.provenance["embedder"] == demo.provenance["embedder"]
    assert_array_equal(all_vectors(study), all_vectors(part))


def test_an_unknown_embedder_is_never_swapped_for_another():
    with pytest.raises(dkps.InputError, match="not made by one of this library's embedders"):
        EmbeddingRun(GROWN, known=[dkps.embed(OLD, embedder=Counting(), cache=False)]).finish()


def test_a_new_choice_gets_its_own_axis():
    known = [dkps.embed(one_query("A", "B"), embedder="one-hot")]
    study = EmbeddingRun(one_query("A", "C", "D"), known=known).finish()
    assert dkps.perspective(study).distances[1, 2] == pytest.approx(2**0.5)


def test_studies_with_two_embedders_say_which_was_kept():
    known = [dkps.embed(OLD, embedder=embedder) for embedder in ("words", Counting())]
    assert "“counting” against “words”" in EmbeddingRun(GROWN, known=known).note


def test_a_stopped_study_is_saved_whole_and_carries_on(tmp_path):
    def stop(done, total):
        if done >= 24:
            raise KeyboardInterrupt

    run = EmbeddingRun(GROWN, Counting(), cache=False)
    with pytest.raises(KeyboardInterrupt):
        run.finish(stop)
    run.study().save(tmp_path / "stopped.dkps")
    stopped = dkps.load_study(tmp_path / "stopped.dkps")
    assert (len(stopped.responses), len(stopped.all_responses)) == (24, 60)
    study = EmbeddingRun(responses_of(stopped), embedder := Counting()).finish()
    assert (len(embedder.seen), study.whole, study.caveats) == (36, None, ())
    assert (usual_colouring(stopped), usual_colouring(study)) == (None, "families")
    assert_array_equal(all_vectors(study), all_vectors(run.finish()))

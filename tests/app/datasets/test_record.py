"""A data set lasts, grows, and keeps its vectors through every edit."""

import io
import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dkps_core as dkps
from dkps_app.datasets import edits, storage, vectors
from dkps_app.datasets.library import Library
from dkps_app.views.data.file_list import as_read
from dkps_core.embedders import Choice, cache, choosing
from dkps_core.readers import Upload
from dkps_core.store.study_file import write_study
from tests.embedding_support import Counting, Gate, all_vectors, embedding_server, table

STORED = Path(__file__).parent / "version-1"
RENAME = """
import sys
from pathlib import Path
from dkps_app.datasets import edits, library

record = library.Library(Path(sys.argv[1])).records[sys.argv[2]]
record.refresh()
print("ready", flush=True)
sys.stdin.read()
record.apply(edits.rename("b", "y"))
"""


def csv(name, models, tag="", queries=3):
    rows = [f"{m},q{q},{m}{tag} x{q}{m}{tag}\n" for m in models for q in range(queries)]
    return Upload(name, "".join(["model,query,response\n", *rows]).encode())


def upload(name, frame):
    return Upload(name, frame.to_csv(index=False).encode())


def create(library, *uploads):
    return library.create("mine", lambda record: record.apply(edits.add(uploads)))


def settled(record):
    record.refresh()
    for job in list(record.jobs.values()):
        job.wait(60)
    return record.data


def restarted(record):
    return Library(record.folder.parent.parent).records[record.id]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.setenv("DKPS_CACHE_DIR", str(tmp_path / "cache"))
    return Library(tmp_path / "data")


@pytest.fixture
def model(monkeypatch):
    """Stands in for the embedder named "model", and remembers what it was asked."""
    counting, real = Counting(), choosing.make_embedder
    monkeypatch.setattr(
        choosing,
        "make_embedder",
        lambda n, *a, **k: counting if n == "model" else real(n, *a, **k),
    )
    return counting


def plain_model(steps):
    """Each model's texts and score: take the files that are left, then do each step in turn."""
    files, scores = {}, {}
    for kind, name, value in steps:
        if kind == "add":
            files[name] = value
        elif kind == "remove":
            files.pop(name, None)
    rows = [
        line.split(",") for f in files.values() for line in f.content.decode().split("\n")[1:-1]
    ]
    for kind, name, value in steps:
        models = {row[0] for row in rows}
        if kind == "rename" and name in models:
            rows = [[value if row[0] == name else row[0], *row[1:]] for row in rows]
            merged = {scores.pop(name, None), scores.pop(value, None)} if value in models else None
            scores[value] = "merged" if merged else scores.pop(name, None)
        elif kind == "drop" and models != {name}:
            rows = [row for row in rows if row[0] != name]
            scores.pop(name, None)
        elif kind == "score" and name in models:
            scores[name] = value
    return sorted(map(tuple, rows)), {m: s for m, s in scores.items() if isinstance(s, int)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_random_edits_undos_and_restarts_agree_with_a_plain_model(library, model, seed):
    rng, first = random.Random(seed), csv("0.csv", "abc")
    record, steps = create(library, first), [("add", first.name, first)]
    record.change(embedder=Choice("model"), paused=False)
    for turn in range(1, 26):
        rows, _ = plain_model(steps)
        models, files = sorted({row[0] for row in rows}), edits.files_of(record.recipe.edits)
        kind = rng.choice(["add", "remove", "rename", "rename", "drop", "score", "undo", "restart"])
        name, other = rng.choice(models), rng.choice("abcde")
        if kind == "add":
            file = csv(f"{turn}.csv", rng.sample("abcde", 2), turn)
            step, edit = (kind, file.name, file), edits.add([file])
        elif kind == "remove" and (gone := rng.choice(list(files))) != first.name:
            step, edit = (kind, gone, None), edits.remove([gone])
        elif kind == "rename" and name != other:
            step, edit = (kind, name, other), edits.rename(name, other)
        elif kind == "drop" and len(models) > 1:
            step, edit = (kind, name, None), edits.drop([name])
        elif kind == "score":
            step, edit = (kind, name, turn), edits.describe(pd.DataFrame({"size": {name: turn}}))
        else:
            step = None
            if kind == "restart":
                cache.clear()
                record = restarted(record)
            elif len(steps) > 1:
                del steps[-1]
                record.undo()
        if step:
            steps.append(step)
            record.apply(edit)
        study, (rows, scores) = settled(record).study, plain_model(steps)
        held = study.table[["model", "query", "response"]].itertuples(index=False, name=None)
        assert sorted(held) == rows, steps
        assert {name: study.model_info["size"][name] for name in scores} == scores, steps
        assert_allclose(
            all_vectors(study), Counting().encode(list(study.table["response"])), atol=1e-6
        )
    assert len(model.seen) == len(set(model.seen))


def test_a_merge_holds_and_a_dropped_name_can_be_used_again(library):
    record = create(library, csv("r.csv", "abcd"))
    for edit in (("b", "a"), ("a", "z"), ("c",), ("d", "c")):
        record.apply(edits.rename(*edit) if len(edit) == 2 else edits.drop(edit))
    study = settled(record).study
    assert dict(zip(study.models, study.counts[:, 0], strict=True)) == {"z": 2, "c": 1}
    assert study.cell("c", "q0")["response"].tolist() == ["d x0d"]
    assert (record.data.dropped, record.data.names) == (("c",), {"a": "z", "b": "z", "d": "c"})
    record.undo(record.recipe.edits[1])
    assert sorted(settled(record).study.models) == ["b", "c", "z"]


def test_files_of_one_name_repeat_grow_or_stay_apart(library):
    record = create(library, short := csv("r.csv", "ab"))
    with pytest.raises(dkps.InputError, match="already holds"):
        record.apply(edits.add([short]))
    record.apply(edits.add([Upload("copy.csv", short.content)]))
    assert settled(record).study.counts.sum() == 6
    record.undo()
    record.apply(edits.add([csv("r.csv", "abc")]))
    assert settled(record).study.counts.tolist() == [[1] * 3] * 3
    record.apply(edits.add([csv("r.csv", "a", "again")]))
    assert settled(record).study.counts[:, 0].tolist() == [2, 1, 1]
    rows = as_read(record, record.data.rows)
    assert rows["from file"].value_counts().to_dict() == {"r.csv": 9, "r (2).csv": 3}
    assert rows["added"].str.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d").all()
    record.apply(edits.swap(["r (2).csv"], [csv("r (2).csv", "d")]))
    record.apply(edits.add([csv("new.csv", "a", "new")], rename={"a": "a (new)"}))
    assert sorted(settled(record).study.models) == ["a", "a (new)", "b", "c", "d"]
    assert settled(record).study.replicates == 1


def test_an_edit_that_fails_changes_nothing(library, monkeypatch):
    def files():
        return sorted(path for path in library.root.rglob("*") if path.name != "lock")

    record = create(library, csv("r.csv", "ab"))
    before, stored = record.data, files()
    for edit in (edits.drop("ab"), edits.add([Upload("odd.csv", b"x,y\n1,2\n")])):
        with pytest.raises(dkps.InputError):
            record.apply(edit)
    with pytest.raises(dkps.InputError):
        create(library, Upload("empty.csv", b""))
    with monkeypatch.context() as full:
        full.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left")))
        with pytest.raises(dkps.InputError, match="No space left"):
            record.apply(edits.rename("a", "z"))
    assert record.data is before
    assert files() == stored
    assert settled(restarted(record)).study.models == ["a", "b"]


@pytest.mark.parametrize(
    ("old", "new", "models"),
    [
        ('"rename": {', '"fold": {', ["a", "b", "y"]),
        ('"a": "z"', '"a": ["z"]', ["a", "b", "y"]),
        ('"label": "Rename \\u201ca', '"kind": 1, "label": "Rename \\u201ca', ["a", "b", "y"]),
        ('"key": "', '"key": "../', ["b", "y", "z"]),
        ('"name": "mine"', '"name": 7', ["b", "y", "z"]),
        ("]", "", ["a", "b", "c"]),
        (None, None, ["a", "b", "c"]),
    ],
)
def test_damage_is_reported_and_can_be_undone_or_deleted(library, old, new, models):
    bad, good = (create(library, csv("r.csv", "abc")) for _ in range(2))
    bad.apply(edits.rename("a", "z"))
    bad.apply(edits.rename("c", "y"))
    manifest = bad.folder / storage.MANIFEST
    if old is None:
        manifest.unlink()
    else:
        manifest.write_text(damaged := manifest.read_text().replace(old, new, 1))
    bad = restarted(bad)
    assert (settled(bad).study, "is damaged" in bad.data.problem) == (None, True)
    assert settled(restarted(good)).study.models == ["a", "b", "c"]
    bad.undo(next(edit for edit in bad.recipe.edits if edit.damage))
    assert sorted(settled(restarted(bad)).study.models) == models
    assert list(edits.files_of(bad.recipe.edits)) == ["r.csv"]
    assert old is None or manifest.with_suffix(".json.damaged").read_text() == damaged
    Library(library.root).delete(bad)
    assert list(Library(library.root).records) == [good.id]


def test_a_later_versions_data_set_is_never_written_to(library):
    manifest = (record := create(library, csv("r.csv", "ab"))).folder / storage.MANIFEST
    manifest.write_text(later := json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    for one in (record, restarted(record)):
        assert "later version" in settled(one).problem
        with pytest.raises(dkps.InputError, match="later version"):
            one.change(name="other")
    assert manifest.read_text() == later


@pytest.mark.parametrize("again", [True, False])
def test_a_damaged_copy_is_never_read_and_can_be_added_again_or_removed(library, again):
    record = create(library, csv("r.csv", "ab"), other := csv("s.csv", "c"))
    (record.folder / "files" / edits.digest(other.content)).write_bytes(other.content[:-9])
    record = restarted(record)
    assert settled(record).study is None
    assert "“s.csv” is missing or damaged" in settled(record).problem
    record.apply(edits.add([other]) if again else edits.remove(["s.csv"]))
    assert settled(record).study.models == ["a", "b", "c"][: 2 + again]


def test_the_first_stored_form_opens_whole(tmp_path):
    (record,) = Library(shutil.copytree(STORED, tmp_path / "data")).records.values()
    study = settled(record).study
    assert (record.name, record.options["missing"]) == ("mine", "pairwise")
    assert study.provenance["embedder"]["name"] == "words"
    assert study.model_info["size"].to_dict() == {"b": 2, "z": 1}
    assert json.loads((STORED / "sets" / record.id / storage.MANIFEST).read_text())["version"] == 1


@pytest.mark.slow
def test_two_processes_on_one_folder_keep_each_others_edits(library, monkeypatch):
    """The second renames while the first is about to write the recipe with a file that it adds."""
    first = create(library, csv("r.csv", "abc"))
    second = restarted(first)
    command = [sys.executable, "-c", RENAME, library.root, first.id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline().strip() == b"ready"

        def slowly(*arguments, real=storage.save):
            other.stdin.close()
            # With no lock, the other has written its recipe by then.
            deadline = time.monotonic() + 1
            while len(storage.load(first.folder).edits) < 2 and time.monotonic() < deadline:
                time.sleep(0.02)
            return real(*arguments)

        monkeypatch.setattr(storage, "save", slowly)
        first.apply(edits.add([csv("s.csv", "d")]))
    assert other.returncode == 0
    for record in (first, second, restarted(first)):
        assert sorted(settled(record).study.models) == ["a", "c", "d", "y"]


def test_a_file_that_is_renamed_in_a_linked_folder_shows_its_new_name(library, tmp_path):
    (folder := tmp_path / "runs").mkdir()
    for name in "ab":
        (folder / f"{name}.csv").write_text(f"query,response\nq1,{name} one\nq2,{name} two\n")
    record = library.create("linked", lambda new: new.apply(edits.link([folder])))
    (folder / "b.csv").rename(folder / "c.csv")
    assert settled(record).study.models == ["a", "c"]


def test_a_growing_file_is_followed_from_before_it_exists(library, model, tmp_path):
    path = tmp_path / "live.jsonl"
    record = library.create("live", lambda new: new.apply(edits.link([path], growing=True)))
    record.change(embedder=Choice("model"), paused=False)
    assert "no responses yet" in settled(record).problem
    lines = table(2, 6, 1).to_json(orient="records", lines=True).splitlines(keepends=True)
    path.write_text("".join(lines[:6]) + lines[6][:20])
    assert settled(record).study.counts.shape == (1, 6)
    record.apply(edits.rename("model 0", "first"))
    path.write_text("".join(lines))
    assert settled(record).study.models == ["first", "model 1"]
    assert len(model.seen) == 12


def test_a_saved_study_keeps_its_vectors_and_its_groups(library):
    array = np.random.default_rng(0).normal(size=(3, 4, 2, 5))
    study = dkps.Study.from_arrays(array, models=["a", "b", "c"], groups=[0, 0, 1, 1])
    record = library.create("made", lambda new: new.apply(edits.add_made("made", study)))
    record.apply(edits.rename("b", "a"))
    record.apply(edits.drop(["c"]))
    merged = settled(restarted(record)).study
    assert merged.groups.tolist() == [0, 0, 1, 1]
    assert sorted(merged.block(2).cell(0)[:, 0]) == sorted(array[:2, 2, :, 0].astype("f4").flat)


@pytest.fixture
def held(library, monkeypatch):
    """A data set whose embedding waits at its second batch, with 25 of 100 queries done."""
    monkeypatch.setattr(vectors, "FIRST_SECONDS", 0)
    with embedding_server() as server:
        server.fault = gate = Gate(256)
        server.asked = lambda: [text for request in server.requests for text in request["input"]]
        record = create(library, upload("r.csv", table(5, 100, 2)))
        record.change(embedder=Choice("served", endpoint=server.url), paused=False)
        assert gate.reached.wait(60)
        yield record, gate, server
        gate.opened.set()


@pytest.mark.slow
def test_edits_during_an_embedding_show_at_once_and_cost_no_vector(held):
    record, gate, server = held
    record.apply(edits.rename("model 0", "first"))
    record.apply(edits.describe(pd.DataFrame({"size": {"first": 7}})))
    until(lambda: (part := record.data.partial) and "size" in part.model_info)
    assert (record.data.study.counts.shape, record.data.preview) == ((5, 100), True)
    assert record.data.partial.counts.shape == (5, 25)
    gate.opened.set()
    study = settled(record).study
    assert (study.counts.shape, study.model_info["size"]["first"]) == ((5, 100), 7)
    assert len(server.asked()) == 1000


@pytest.mark.slow
def test_a_stop_ends_a_hung_job_outlasts_a_restart_and_loses_no_response(held):
    record, gate, server = held
    record.change(paused=True)
    record.jobs[vectors.SLOT].wait(2)
    assert record.jobs[vectors.SLOT].finished
    asked = len(server.asked())
    record = restarted(record)
    record.apply(edits.rename("model 0", "first"))
    write_study(settled(record).partial, file := io.BytesIO())
    assert (record.data.partial.counts.shape, len(server.asked())) == ((5, 25), asked)
    assert len(dkps.read_responses(Upload("part.dkps", file.getvalue()))) == 1000
    gate.opened.set()
    record.change(embedder=record.recipe.embedder, paused=False)
    assert_array_equal(settled(record).study.counts, np.full((5, 100), 2))
    assert not set(server.asked()[:256]) & set(server.asked()[256:])


@pytest.mark.slow
def test_deleting_a_data_set_ends_its_job(held, library):
    record, gate, server = held
    job = record.jobs[vectors.SLOT]
    library.delete(record)
    asked = len(server.asked())
    gate.opened.set()
    job.wait(60)
    assert (len(server.asked()), library.records) == (asked, {})
    assert not record.folder.exists()
    (record.folder / "vectors").mkdir(parents=True)  # as a local model's last batch leaves it
    assert Library(library.root).records == {}

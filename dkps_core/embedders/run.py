"""From responses to a study: each distinct response once, query by query, resumably."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dkps_core._engine.types import BoolArray, FloatArray, IntArray, Progress, Seed
from dkps_core.caveats import Caveat
from dkps_core.embedders import advice, checks, pace, reuse
from dkps_core.embedders.cache import VectorCache, note_pace
from dkps_core.embedders.catalogue import Choice
from dkps_core.embedders.choosing import KeptEmbedder, choose
from dkps_core.embedders.protocol import Embedder, settings_of
from dkps_core.embedders.saved import difference, short_name
from dkps_core.errors import InputError, counted, listing
from dkps_core.store.counting import check_grid
from dkps_core.store.responses import ResponseSet
from dkps_core.store.scratch import ScratchRows
from dkps_core.study import Study

_CHUNK = 128
_RECALLED_AT_ONCE = 8192


def embed(
    responses: ResponseSet,
    *,
    embedder: Embedder | Choice | str | PathLike[str] | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Study:
    """Give every response a vector.

    embedder: "quick", "words", "one-hot", a model's name or folder, or any `Embedder`. By default
        it is chosen from the responses, and `provenance["embedder_note"]` says why. If a saved
        study was among the files, its embedder and its vectors are kept, as are ready vectors.
    cache: keep a model's vectors on disk, so that no response is embedded twice.
    progress: called with the distinct responses done, and their number.
    """
    if not isinstance(responses, ResponseSet):
        raise InputError(
            f"embed takes what read_responses gives, not {type(responses).__name__}. For a study, "
            "pass its .responses; for an array, use Study.from_arrays."
        )
    if responses.kind != "vector":
        return EmbeddingRun(responses, embedder, cache=cache).finish(progress)
    if embedder is not None:
        note = "The responses are ready vectors, so the embedder that was asked for was not used."
        responses = replace(responses, caveats=(*responses.caveats, Caveat("no_embedder", note)))
    assert responses.vectors is not None
    checks.check_ready(responses)
    return Study.from_responses(responses, responses.vectors, provenance=reuse.inherited(responses))


class EmbeddingRun:
    """Embedding in progress. Another thread may take the study so far, at any time.

    Queries come in a seeded order, so those done are a random sample. Chunks are fixed by that
    order and cached whole, so a resumed run repeats an unbroken one to the last bit.

    folder: keeps a model's vectors there too, with no limit, whatever becomes of the cache.
    known: studies whose vectors are taken by content, if this embedder made them. With no
        embedder, the first one's is used.

    `note` says in a line which embedder was chosen or replaced, and why; it is empty otherwise.
    """

    def __init__(
        self,
        responses: ResponseSet,
        embedder: Any = None,
        *,
        cache: bool = True,
        rng: Seed = 0,
        folder: Path | None = None,
        known: Sequence[Study] = (),
    ) -> None:
        if not len(responses):
            raise InputError("There are no responses to embed.")
        check_grid(len(responses.model_info), len(responses.query_info))
        self.responses = responses
        self._studies = reuse.studies_behind(responses, known)
        self.embedder, self.note, self._caveats = choose(embedder, responses, self._studies)
        self.settings = settings_of(self.embedder)
        self._studies, others = self._by_space(self._studies)
        if others and self.settings.get("type") != "one-hot":
            why = difference(others[0].provenance["embedder"], self.settings) or ""
            kept = short_name(self.settings)
            self.note = f"A saved study's responses are embedded anew, with {kept}. {why}".strip()
        self._stores: list[VectorCache] = []
        if getattr(self.embedder, "cached", True) and "opaque" not in self.settings:
            self._stores += [VectorCache(self.settings, folder)] if folder else []
            self._stores += [VectorCache(self.settings)] if cache else []
        self._cut = getattr(self.embedder, "cut", None) if responses.kind == "text" else None

        self._query = responses.positions()[1]
        turn = np.random.default_rng(rng).permutation(len(responses.query_info))
        order = np.argsort(turn[self._query], kind="stable")
        contents = reuse.contents_of(responses, self._cut)
        numbers: dict[str | bytes, int] = {}
        self._rows = np.empty(len(order), dtype=np.int64)
        self._rows[order] = [numbers.setdefault(contents[row], len(numbers)) for row in order]
        self._items: list[Any] = list(numbers)
        self._done = np.zeros(len(numbers), dtype=bool)
        self._zero = np.zeros(len(numbers), dtype=bool)
        self._vectors: ScratchRows | None = None
        self._timed: FloatArray | None = None  # work and seconds
        self._recalled = False
        self.done = 0  # the distinct responses that have a vector
        self.reused = 0  # those of them that were made before

    @property
    def total(self) -> int:
        """The number of distinct responses."""
        return len(self._items)

    def recall(self) -> int:
        """Take the vectors that were made before, without loading a model, and give `done`."""
        if self._recalled:
            return self.done
        for study in self._studies:
            wanted = {self._items[item]: item for item in self._waiting(0, self.total).tolist()}
            for items, vectors in reuse.held_vectors(study, wanted, self._cut):
                self._keep(items, vectors)
        for place, store in enumerate(self._stores):
            for start in range(0, self.total, _RECALLED_AT_ONCE):
                items = self._waiting(start, _RECALLED_AT_ONCE)
                keys = self._keys(items)
                if held := store.get(keys):
                    items = items[[key in held for key in keys]]
                    self._keep(items, [held[key] for key in keys if key in held], place)
        self._recalled, self.reused = True, self.done
        return self.done

    def seconds_left(self) -> float | None:
        """Roughly how long a model will take for what `recall` does not find; None if unknown."""
        if self.recall() == self.total:
            return 0.0
        if not self._stores:  # paces are kept in the cache
            return None
        work = self._work(self._waiting(0, self.total))
        return pace.estimate(str(self.settings["name"]), work, fast=bool(self.settings.get("fast")))

    def finish(self, progress: Progress | None = None) -> Study:
        """Embed what is left. If `progress` raises, the work so far stays, and can be finished."""

        def report() -> None:
            if progress:
                progress(self.done, self.total)

        self.recall()
        report()
        if self.done < self.total:
            embedder = self.embedder
            embedder = embedder.made if isinstance(embedder, KeptEmbedder) else embedder
            size = getattr(embedder, "chunk", _CHUNK)
            for start in range(0, self.total, size):
                if len(items := self._waiting(start, size)):
                    self._keep(items, self._encode(embedder, items, report), len(self._stores))
                    report()
        self._extent.check()
        study = self.study()
        assert study is not None
        return study

    def finished_queries(self) -> BoolArray:
        """Which queries have a vector for every response."""
        waiting = self._query[~self._done[self._rows]]
        return np.bincount(waiting, minlength=len(self.responses.query_info)) == 0

    def study(self) -> Study | None:
        """The study of the finished queries; None before the first."""
        return self._whole_study if self.done == self.total else self._study_so_far()

    @cached_property
    def _whole_study(self) -> Study | None:
        return self._study_so_far()

    def _study_so_far(self) -> Study | None:
        finished = self.finished_queries()
        kept = finished[self._query]
        if self._vectors is None or not kept.any():
            return None
        responses, caveats = self.responses, list(self._caveats)
        provenance = reuse.inherited(responses) | {"embedder": self.settings}
        if self.note:
            provenance["embedder_note"] = self.note
        if not finished.all():
            responses = reuse.on_queries(responses, finished)
            provenance["queries_read"] = len(finished)
            text = f"Only {finished.sum():,} of {counted(len(finished), 'query')} are embedded."
            caveats.append(Caveat("partly_embedded", text))
        if self._cut:
            provenance["shares_cut"] = advice.shares_cut(responses, self._cut)
            caveats += advice.cut_caveat(provenance["shares_cut"], self._cut)
        caveats += advice.mismatches(responses, self.settings) + self._faults()
        if caveats:
            provenance["embedder_caveats"] = caveats
        responses = replace(responses, caveats=tuple(dict.fromkeys([*responses.caveats, *caveats])))
        study = Study.from_responses(
            responses, self._vectors, rows=self._rows[kept], provenance=provenance
        )
        return study if finished.all() else replace(study, whole=self.responses)

    def _by_space(self, studies: Sequence[Study]) -> tuple[list[Study], list[Study]]:
        """The studies whose vectors are those that the embedder would give, and the others."""
        known = isinstance(self.embedder, KeptEmbedder) or "opaque" not in self.settings
        same = [
            s for s in studies if known and not difference(s.provenance["embedder"], self.settings)
        ]
        return same, [study for study in studies if study not in same]

    def _faults(self) -> list[Caveat]:
        found = []
        if self._extent.is_one_point and self.done > 1:
            text = "The embedder gave every response the same vector, so every distance is zero."
            found.append(Caveat("one_vector", text))
        elif zeros := [i for i in np.flatnonzero(self._zero) if self._items[i].strip()]:
            text = (
                f"The embedder gave a vector of zeros for {counted(len(zeros), 'response')}, such "
                f"as that of {self._whose(int(zeros[0]))}. It may have failed on them."
            )
            found.append(Caveat("zero_vectors", text))
        for failure in filter(None, (store.failure for store in self._stores)):
            text = (
                f"The vectors could not be kept on disk ({failure}). The result is unaffected, "
                "but another run would repeat some of the work."
            )
            found.append(Caveat("cache_failed", text))
        return found

    def _waiting(self, start: int, size: int) -> IntArray:
        return start + np.flatnonzero(~self._done[start : start + size])

    def _keys(self, items: IntArray) -> list[bytes]:
        contents = (self._items[item] for item in items)
        return [self._stores[0].key(c if isinstance(c, bytes) else c.encode()) for c in contents]

    def _work(self, items: IntArray) -> float:
        return pace.work(np.array([len(self._items[item]) for item in items]), self.responses.kind)

    def _encode(self, embedder: Any, items: IntArray, waiting: Callable[[], None]) -> FloatArray:
        load = self._picture if self.responses.kind == "image" else self._items.__getitem__
        options = {"waiting": waiting} if getattr(embedder, "waits", False) is True else {}
        name, began = str(self.settings["name"]), time.perf_counter()
        result = embedder.encode([load(item) for item in items], **options)
        if self._timed is None:  # the first chunk loads the model
            self._timed = np.zeros(2)
        elif self._stores:
            self._timed += (self._work(items), time.perf_counter() - began)
            if self._timed[1] > 1:
                note_pace(name, bool(self.settings.get("fast")), self._timed[0] / self._timed[1])
        return checks.as_vectors(result, len(items), name, lambda at: self._whose(items[at]))

    def _keep(self, items: IntArray, vectors: Any, stores: int = 0) -> None:
        """Hold these vectors, and write them to so many of the stores."""
        if self._vectors is None:
            self._extent = checks.Extent(len(vectors[0]))
            self._vectors = ScratchRows(self.total, len(vectors[0]))
        if other := {len(vector) for vector in vectors} - {self._vectors.width}:
            raise InputError(
                f"The embedder {listing([self.settings['name']])} gave vectors of width "
                f"{self._vectors.width}, and then {other.pop()}. If the model behind that name "
                "has changed, empty the cache with `dkps cache --clear`."
            )
        vectors = np.asarray(vectors, dtype=np.float32)
        if not (new := ~self._done[items]).all():
            items, vectors = items[new], vectors[new]
        if len(items):
            self._zero[items] = self._extent.add(vectors)
            for store in self._stores[:stores]:
                store.put(self._keys(items), vectors)
            self._vectors[items] = vectors
            self._done[items] = True
            self.done += len(items)

    def _picture(self, item: int) -> Any:
        from dkps_core.embedders.pictures import open_picture

        try:
            return open_picture(self._items[item])
        except Exception as error:  # each of Pillow's decoders fails in its own way
            raise InputError(
                f"The image of {self._whose(item)} cannot be read ({type(error).__name__}). "
                "Replace or remove that file."
            ) from error

    def _whose(self, item: int) -> str:
        return checks.response_at(self.responses, int(np.argmax(self._rows == item)))

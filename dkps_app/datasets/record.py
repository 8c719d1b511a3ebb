"""Holds a data set's recipe, and keeps what follows from it up to date.

It belongs to the user, so every tab shares it. Any thread may call it.
"""

import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from dkps_app import background
from dkps_app.background import Job
from dkps_app.datasets import storage, vectors
from dkps_app.datasets.checking import CHECK, CHECKING, health_of
from dkps_app.datasets.dataset import Dataset
from dkps_app.datasets.edits import ANALYSIS, Edit, File, files_of, fitted, options_of
from dkps_app.datasets.replay import linked_stamps, replay
from dkps_app.datasets.storage import MANIFEST, Recipe
from dkps_core.embedders import Choice
from dkps_core.errors import InputError, out_of_memory

if TYPE_CHECKING:
    from dkps_core.health import Health

_LOOKS_APART = 20  # times as long as a look takes, since a folder may hold 100,000 files


class Record:
    """Without a `folder`, it is held in memory. `data` is empty until the first `refresh`.

    embedding_locks: one job at a time runs each model, so that no text is sent twice.
    """

    def __init__(self, id: str, recipe: Recipe, folder: Path | None = None) -> None:
        self.id, self.recipe, self.folder = id, recipe, folder
        self.data, self.is_demo, self.deleted = Dataset(), False, False
        self.readings: dict[str, Dataset] = {}
        self.embedding_locks: dict[Choice, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.RLock()
        self._stamp: object = None  # of the recipe's file, when that was last read or written
        self._followed: object = None  # the responses and the embedder that `data` is made from
        self._seen: object = None
        self._next_look = 0.0

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def jobs(self) -> dict[str, Job[Any]]:
        """The work that belongs to the data set, such as embedding and collecting, by slot."""
        return background.held(self)

    @property
    def options(self) -> dict[str, Any]:
        return options_of(self.recipe.edits)

    @property
    def paths(self) -> list[Path]:
        """The files and folders that are read where they lie."""
        return [Path(file.path) for file, _ in files_of(self.recipe.edits).values() if file.path]

    @property
    def size(self) -> int:
        """The bytes on disk."""
        return sum(stamp[0] for stamp in storage.stamps(self.folder)) if self.folder else 0

    def read(self, file: File) -> bytes:
        return storage.read(self.folder, file)

    def check(self, data: Dataset) -> "Job[Health]":
        """The health check of these responses, which starts when it is first asked for."""
        options = self.options
        key = data.key, [options.get(name) for name in ANALYSIS]
        if (job := self.jobs.get(CHECK)) is None or job.key != ascii(key):
            job = Job(ascii(key), CHECKING, lambda _: health_of(data.rows, options))
        return background.hold(self, CHECK, job)

    def refresh(self, *, wait: bool = True) -> None:
        """Read what has changed on disk. A failure shows as `data.problem`.

        Without `wait`, it does nothing while another thread is at it, or if it has just looked.
        """
        wait, began = wait or self._seen is None, time.monotonic()
        if (not wait and began < self._next_look) or not self._lock.acquire(blocking=wait):
            return
        try:
            self.reload()
            seen = self.recipe, linked_stamps(self.recipe.edits)
            self._next_look = began + _LOOKS_APART * (time.monotonic() - began)
            if seen != self._seen:
                self._derive()
        except InputError as error:
            self._fail(error)
        finally:
            self._lock.release()

    def reload(self) -> None:
        """Take up the recipe that is in the folder, which another server may have written."""
        if self.folder and self.folder.exists() and (stamp := self._stamp_now()) != self._stamp:
            self.recipe, self._stamp = storage.load(self.folder), stamp

    def apply(self, edit: Edit) -> None:
        """Add an edit, or raise `InputError` and change nothing."""
        with self._changing():
            if not self._mends(edit):
                edits = (*self.recipe.edits, fitted(edit, self.recipe.edits))
                # Taking a bad file out must work even if others are bad too.
                if edit.options or not all(file.growing for file in edit.files):
                    replay(edits, self.folder, self.readings, strict=True)
                self._save(edits=edits)

    def undo(self, edit: Edit | None = None) -> None:
        """Take back an edit, by default the last. The others stay, in their order."""
        with self._changing():
            edits, before = self.recipe.edits, self.recipe.copies
            if places := [at for at, made in enumerate(edits) if edit is None or made == edit]:
                self._save(edits=edits[: places[-1]] + edits[places[-1] + 1 :])
            if self.folder is not None:
                storage.discard(self.folder, before.keys() - self.recipe.copies)

    def change(self, **values: Any) -> None:
        """Set the recipe's name, its embedder, or whether that is paused."""
        with self._changing():
            self._save(**values)
            if "embedder" in values:  # asking again is how a failed run is retried
                self._followed = None

    def delete(self) -> None:
        self.deleted = True
        running = list(self.jobs.values())
        background.release(self)
        with self._lock:
            for job in running:
                job.wait(1)
            if self.folder and self.folder.exists():
                with storage.writing(f"{self.folder} cannot be deleted"):
                    shutil.rmtree(self.folder)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            stored = self.folder if self.folder and self.folder.exists() else None
            if self.deleted or (self._stamp is not None and not stored):
                raise InputError("This data set has been deleted.")
            with storage.lock(stored) if stored else nullcontext():
                if stored:
                    self.recipe = storage.load(stored)
                yield
            self._derive()

    def _save(self, **changes: Any) -> None:
        recipe = replace(self.recipe, **changes)
        if self.folder is not None:
            if any(edit.damage for edit in self.recipe.edits):
                storage.back_up(self.folder)
            recipe, self._stamp = storage.save(self.folder, recipe), self._stamp_now()
        self.recipe = recipe

    def _stamp_now(self) -> object:
        return self.folder and storage.stamps(self.folder / MANIFEST)

    def _mends(self, edit: Edit) -> bool:
        """Put back the lost copies that are among the new files. Whether that is all they are."""
        copies = self.recipe.copies
        known = [file for file in edit.files if file.key in copies]
        if not (self.folder and self.data.problem and known):
            return False
        for file in known:
            storage.keep(self.folder, replace(copies[file.key], content=file.content))
        return len(known) == len(edit.files) and not edit.removed

    def _derive(self) -> None:
        recipe = self.recipe
        seen = recipe, linked_stamps(recipe.edits)
        try:
            data = replay(recipe.edits, self.folder, self.readings)
            followed = data.key, recipe.embedder, recipe.paused
            if followed != self._followed and not self.deleted:
                vectors.follow(self, data)
            self._followed = followed
        except (InputError, MemoryError) as error:
            self._fail(error)
        self._seen = seen

    def _fail(self, error: Exception) -> None:
        background.release(self, [vectors.SLOT])
        self.data, self._followed = Dataset(problem=out_of_memory(error) or str(error)), None

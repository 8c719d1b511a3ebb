"""A data set's collection: one background job, whose file the data set follows as it grows."""

import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from dkps_app import background, jobs, widgets
from dkps_app.background import Job, hold
from dkps_app.collecting.calls import set_aside
from dkps_app.collecting.request import Request
from dkps_app.collecting.run_file import Call, RunFile, appending
from dkps_app.datasets import library
from dkps_app.datasets.edits import files_of
from dkps_app.datasets.record import Record
from dkps_app.state import workspace
from dkps_core.caveats import Caveat
from dkps_core.embedders.endpoint_access import Key
from dkps_core.errors import InputError

SLOT = "collect"
_TRIAL = "collect trial"
_REFRESH_SECONDS = 2
_REFRESH_SHARE = 0.2  # of the time, at most, goes on reading the file again


@dataclass(frozen=True)
class Collection:
    """What has been collected for a data set; nothing, for one that is yet to be made.

    path: the file that the app appends to. earlier: the data set's other files from `collect`.
    dropped: the models that were dropped on the Data page, which are called no more.
    insist: also make the calls that always came back empty or refused.
    """

    path: Path | None = None
    earlier: tuple[RunFile, ...] = ()
    dropped: frozenset[str] = frozenset()
    insist: bool = False

    @classmethod
    def of(cls, record: Record) -> "Collection":
        path, earlier = own_file(record), []
        for file, _ in files_of(record.recipe.edits).values():
            place = Path(file.path or file.name)
            for other in sorted(place.glob("*.jsonl")) if file.path and place.is_dir() else [place]:
                if other.suffix in (".jsonl", ".ndjson") and other != path and not file.rename:
                    with suppress(InputError, OSError):
                        earlier.append(RunFile(other, None if file.path else record.read(file)))
        return cls(path, tuple(earlier), frozenset(workspace().dataset.dropped))

    def missing(
        self, request: Request, run: RunFile, keys: Mapping[str | None, Key]
    ) -> tuple[list[Call], tuple[Caveat, ...]]:
        """The request's missing calls, and a word on any that are set aside."""
        calls = request.missing(run, keys, self.dropped)
        kept, aside = set_aside(run, calls)
        return calls if self.insist else kept, aside

    def contents(self, own: RunFile | None = None) -> RunFile:
        """Every call so far."""
        run = own or (RunFile(self.path) if self.path else RunFile(Path(), b""))
        for other in self.earlier:
            run.include(other)
        return run


def own_file(record: Record) -> Path | None:
    """The file that the app collects into for this data set, if it has begun one."""
    return next((path for path in record.paths if path.parent == _folder()), None)


def is_running(record: Record) -> bool:
    return background.is_running(record.jobs.get(SLOT))


def start(
    collection: Collection,
    request: Request,
    keys: Mapping[str | None, Key],
    new: str | None = None,
) -> None:
    """Save the request, and make its missing calls. `new` names a new data set to hold them."""
    from dkps_app.collecting.pacing import Pace
    from dkps_app.collecting.run import caveats, collect

    path, space = collection.path or _new_file(), workspace()
    request.save_beside(path)
    record = space.follow(path, new=new)
    trial: list[str] = []
    space.view.private[_TRIAL] = trial
    space.view.update(m="all", r=request.replicates)  # where the Map's sliders will open

    def work(job: Job[tuple[Caveat, ...]]) -> tuple[Caveat, ...]:
        due, calls = time.monotonic() + _REFRESH_SECONDS, list[Call]()

        def progress(done: int, status: str) -> None:
            nonlocal due
            job.status = status
            if status:  # nothing is arriving, so the pace so far says nothing of the time left
                job.restart(done, len(calls))
            job.report(done, len(calls))
            if (began := time.monotonic()) > due:
                record.refresh()
                due = began + max(_REFRESH_SECONDS, (time.monotonic() - began) / _REFRESH_SHARE)

        try:
            with appending(path) as run:
                calls += collection.missing(request, collection.contents(run), keys)[0]
                collect(run, calls, Pace(request.concurrency), progress, trial.extend)
                return caveats(run, calls)
        finally:
            record.refresh()

    if not is_running(record):
        hold(record, SLOT, Job(path, "Collecting", work))


def show(record: Record) -> None:
    """The progress of the data set's collection, or what went wrong with the last one."""
    job = record.jobs.get(SLOT)
    if job is None:
        return
    if not job.finished:
        trial = workspace().view.private.get(_TRIAL, [])
        shown = list(trial)
        jobs.watch(job, changed=lambda: trial != shown)
        for line in shown:
            widgets.caption(line)
    elif job.error:
        widgets.error(job.error)
    widgets.caveats(job.result or ())


def key_boxes(addresses: list[str | None], *, named: bool = False) -> dict[str | None, Key]:
    """A key for each address, which is named where there are several."""
    addresses = list(dict.fromkeys(addresses))
    keys = {}
    for address in addresses:
        if named or len(addresses) > 1:
            widgets.caption(str(address))
        keys[address] = key_box(str(address))
    return keys


def key_box(address: str) -> Key:
    """A key for one address. It stays in this tab's memory, and no other address gets it."""
    value = st.text_input(
        "API key",
        type="password",
        autocomplete="off",
        placeholder="Optional",
        help="It is sent only to this address, and is never saved.",
        **widgets.kept(workspace().settings.private, f"key for {address}", ""),
    )
    return Key((value or "").strip(), "the box “API key”")


def _new_file() -> Path:
    """A path in the data folder. Deleting a data set leaves it, since its calls were paid for."""
    _folder().mkdir(parents=True, exist_ok=True)
    return _folder() / f"collected {time.strftime('%Y-%m-%d')} {secrets.token_hex(3)}.jsonl"


def _folder() -> Path:
    return library.folder().resolve() / "collected"

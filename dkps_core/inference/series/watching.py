"""`watch`: whether a series of runs changed, and on which run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from dkps_core._engine.result import Pictured
from dkps_core._engine.seeds import whole_seed
from dkps_core._engine.types import Progress, Seed
from dkps_core.caveats import Caveat, without_kinds
from dkps_core.errors import InputError, listing
from dkps_core.inference.changes.findings import Verdict
from dkps_core.inference.changes.sides import checked, measure
from dkps_core.inference.series import words
from dkps_core.inference.series.arrangement import arrange, short
from dkps_core.inference.series.track import Track, follow
from dkps_core.store.run_names import date_in
from dkps_core.study import Study

_MOST_HELD = 2**28  # numbers; a longer series is read anew for each run


@dataclass(frozen=True, eq=False, kw_only=True)
class Series(Pictured):
    """What `watch` found: one `Track` for each model."""

    tracks: list[Track]
    order: str  # how the runs were ordered; empty if they have no order
    caveats: tuple[Caveat, ...]

    @property
    def status(self) -> Verdict:
        """The worst of the models': "changed", then "unsure", then "steady"."""
        return max((t.status for t in self.tracks), key=("steady", "unsure", "changed").index)

    @property
    def changed_at(self) -> str | None:
        """The first run after the latest change, of the first model that has one."""
        return next((track.changes[-1].first for track in self.tracks if track.changes), None)

    @property
    def odd(self) -> list[str]:
        """The runs that differ from those around them; with no order, those that stand apart."""
        return [run for track in self.tracks for run in track.odd]

    @property
    def table(self) -> pd.DataFrame:
        """Every track's `runs`, with its `model`."""
        tables = {track.model: track.runs for track in self.tracks}
        return pd.concat(tables, names=["model"]).reset_index()

    @property
    def headline(self) -> str:
        return words.headline(self.tracks, self.status)

    @property
    def sentences(self) -> list[str]:
        return words.details(self.tracks, self.order)

    @property
    def summary(self) -> str:
        """The result in words, one sentence a line."""
        return "\n".join([self.headline, *self.sentences])


def watch(
    study: Study,
    *,
    order: Sequence[str] | None = None,
    along: str | None = None,
    ordered: bool | None = None,
    since: str | None = None,
    rng: Seed = 0,
    progress: Progress | None = None,
) -> Series:
    """Say whether runs of the same queries are steady, and if they changed, on which run.

    A run that differs by itself is odd, and no change. If nothing changes, a change is reported
    at most once in 365 runs on average.

    order: the names of the models that are the runs, the earliest first. By default every model is
        a run, in the order of their dates or names, and each model's runs form a series.
    along: a column, of the models or the responses, whose values are the runs.
    ordered: False asks which runs stand apart from the rest, as for one model at several
        providers. That is the default where neither dates nor names suggest an order.
    since: accept what happened before this run, or date, by starting there.
    """
    study, series, reason = arrange(checked(study), order, along, ordered)
    if since is not None:
        series = _since(series, str(since))
    names = [name for runs in series.values() for name in runs]
    if not names:
        raise InputError("Name at least one run.")
    measured, done = measure(study, names, _MOST_HELD), count()

    def step() -> None:
        if progress:
            progress(min(next(done), len(names)), len(names))

    seed = whole_seed(rng)
    tracks = [
        follow(measured, model, runs, bool(reason), seed, step) for model, runs in series.items()
    ]
    if reason:
        tracks = [_unsure_if_behind(track, tracks) for track in tracks]
    return Series(
        tracks=tracks, order=reason, caveats=without_kinds(measured.study.caveats, "split_models")
    )


def _unsure_if_behind(track: Track, tracks: Sequence[Track]) -> Track:
    """A model that lacks the newest runs has not been seen in them."""
    last = short(track.runs.index[-1])
    for runs in ([short(label) for label in other.runs.index] for other in tracks):
        if track.status == "steady" and last in runs[:-1]:
            text = f"It has no responses in the newest run, {listing(runs[-1:])}."
            return replace(track, status="unsure", doubts=(Caveat("absent_run", text),))
    return track


def _since(series: Mapping[str, dict[str, str]], since: str) -> dict[str, dict[str, str]]:
    """Each series from the run of that name or label, or else from the first after that date."""
    labels = [label for runs in series.values() for label in runs.values()]
    wanted = next((short(label) for label in labels if label == since), since)
    kept = {}
    for model, runs in series.items():
        found = np.array([wanted in (label, short(label)) for label in runs.values()])
        if not found.any() and (start := date_in(wanted)):
            found = np.array([(date_in(label) or "") >= start for label in runs.values()])
        if found.any():
            kept[model] = dict(list(runs.items())[found.argmax() :])
        elif len(series) > 1:
            kept[model] = runs
    if not any(kept.get(model, runs) is not runs for model, runs in series.items()):
        raise InputError(f"There is no run {listing([since])} to start from: {listing(labels)}.")
    return kept

"""What `watch` found, in words."""

from collections.abc import Sequence

import pandas as pd

from dkps_core.errors import counted, listing
from dkps_core.formatting.numbers import number, percent
from dkps_core.inference.series.scan import Onset
from dkps_core.inference.series.track import Track

_ODD_NAMED = 6


def headline(tracks: Sequence[Track], status: str) -> str:
    if len(tracks) == 1:
        return f"{status.capitalize()}: {_verdict(tracks[0])}"
    which = listing(track.model for track in tracks if track.status == status)
    if status == "steady":
        return f"Steady: no lasting change in any of {len(tracks)} models."
    return f"{status.capitalize()}: {which}, of {len(tracks)} models."


def details(tracks: Sequence[Track], order: str) -> list[str]:
    lines = []
    for track in tracks:
        earlier = (f"An earlier change came on {_onset(track, one)}." for one in track.changes[:-1])
        own = [*track.doubts, *earlier, *_odd(track)]
        if len(tracks) > 1:
            own = [" ".join([f"{listing([track.model])}, {track.status}: {_verdict(track)}", *own])]
        lines += own
    runs = tracks[0].runs.index
    if len(tracks) == 1 == len(runs):
        return lines
    if not order:
        return [*lines, "The runs have no order, so each was compared with the rest."]
    span = f", from {_name(tracks[0], runs[0])} to {_name(tracks[0], runs[-1])}" * (
        len(tracks) == 1
    )
    return [*lines, f"The runs are ordered {order}{span}."]


def readable(track: Track, most: int | None = None) -> pd.DataFrame:
    """A track's `runs` as text: all, or the newest `most` and any earlier that are not usual."""
    runs = track.runs
    runs = runs[(runs["state"] != "usual") | runs.index.isin(runs.index[-(most or 0) :])]
    states = runs["state"].replace({"odd": "odd" if track.ordered else "apart", "usual": ""})
    columns = {
        "Run": runs.index.to_series().map(track.captions),
        "State": states + (": " + runs["why"]).where(runs["why"] != "", ""),
        "Distance": runs["distance"].map(number, na_action="ignore"),
        "p": runs["p"].map("{:.2g}".format, na_action="ignore"),
        "Queries": runs["queries"].map("{:,}".format),
        "Score": runs["score"].map(number, na_action="ignore"),
        "Length": runs["length"].map("{:,.0f}".format, na_action="ignore"),
        "Failures": runs["failures"].map(percent),
    }
    return pd.DataFrame(columns).dropna(axis=1, how="all").fillna("–").reset_index(drop=True)


def _verdict(track: Track) -> str:
    runs = counted(len(track.runs), "run")
    if track.changes:
        return f"a lasting change came on {_onset(track, track.changes[-1])}."
    if track.status == "changed":
        stand = "stands" if len(track.odd) == 1 else "stand"
        return f"of {runs}, {listing(track.odd)} {stand} apart from the rest."
    if track.status == "steady":
        return f"no lasting change in {runs}." if track.ordered else f"all {runs} agree."
    if track.doubts[0].kind == "newest_odd":
        return f"the newest run, {_name(track, track.runs.index[-1])}, is odd."
    return f"{runs} cannot settle it."


def _onset(track: Track, change: Onset) -> str:
    when = (
        f"it may have begun from {_name(track, change.earliest)} to {_name(track, change.latest)}; "
    )
    when *= change.earliest != change.latest
    return f"{_name(track, change.first)} ({when}found on {_name(track, change.found)})"


def _odd(track: Track) -> list[str]:
    why = track.runs.loc[track.odd, "why"]
    if why.empty or len(why) == len(track.runs):
        return []
    named = [
        _name(track, run) + f" ({own})" * bool(own) for run, own in why.tail(_ODD_NAMED).items()
    ]
    rest = f", and {len(why) - len(named)} earlier" * (len(why) > len(named))
    start = "Odd, and kept out of the baseline" if track.ordered else "Apart"
    return [f"{start}: {', '.join(named)}{rest}."]


def _name(track: Track, run: str) -> str:
    return listing([track.captions[run]], width=200)

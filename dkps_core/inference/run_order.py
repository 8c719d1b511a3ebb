"""Which models are runs of one model, and in which order they ran."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from dkps_core.store.run_names import MONTHS, VOCABULARIES, date_in, stem, words
from dkps_core.study import Study


class RunOrder(NamedTuple):
    """Runs, the earliest first."""

    names: list[str]
    ground: str  # "dates", "names" or "given"; "" where nothing tells, and the names are sorted

    @property
    def reason(self) -> str:
        """Why they are in this order."""
        grounds = {"dates": "by their dates", "given": "in the order in which they were given"}
        return grounds.get(self.ground, "by their names")


def run_order(
    study: Study, names: Sequence[str] | None = None, given: Sequence[str] = ()
) -> RunOrder:
    """Order some models by their dates, by what their names say, or else as they were `given`."""
    names = sorted(study.models if names is None else names, key=natural)
    # A baseline is often run again after its candidate, and stays the baseline.
    if len(set(map(stem, names))) == 1 and (ordered := _by_words(names, VOCABULARIES[0])):
        return RunOrder(ordered, "names")
    recorded = study.model_info.reindex(index=names, columns=["date"])["date"]
    for dates in (recorded, pd.Series([date_in(name) for name in names]), _other_dates(names)):
        times = pd.to_datetime(dates.astype("str"), errors="coerce", format="mixed", utc=True)
        if times.notna().all() and times.nunique() > 1:
            return RunOrder([names[at] for at in times.argsort(kind="stable")], "dates")
    for vocabulary in VOCABULARIES:
        if ordered := _by_words(names, vocabulary):
            return RunOrder(ordered, "names")
    if len({re.sub(r"\d+", "", name) for name in names}) == 1:
        return RunOrder(names, "names")
    if set(names) <= set(given):
        return RunOrder(sorted(names, key=list(given).index), "given")
    return RunOrder(names, "")


def _by_words(names: Sequence[str], vocabulary: Mapping[str, float]) -> list[str] | None:
    each = [set(words(name)) for name in names]
    places = [
        [vocabulary[w] for w in own - set.intersection(*each) & {*vocabulary}] for own in each
    ]
    if len(names) == 2 and vocabulary is VOCABULARIES[0] and any(places):
        places = [own or [0.5] for own in places]  # as with "bot" and "bot-new"
    if all(len(own) == 1 for own in places) and len({own[0] for own in places}) == len(names):
        return [name for _, name in sorted(zip(places, names, strict=True))]
    return None


def _other_dates(names: Sequence[str]) -> pd.Series:
    """Dates such as 28-01-2025, 01-28-2025 or Jan28, read in the way that spans the least time."""
    lowered, readings = pd.Series(names, dtype="str").str.lower(), []
    numeric = lowered.str.extract(r"(?<!\d)(\d\d?[-_.]\d\d?[-_.]20\d\d)")[0].str.replace(
        r"\D", " ", regex=True
    )
    for form in ("%d %m %Y", "%m %d %Y"):
        readings.append(pd.to_datetime(numeric, format=form, errors="coerce"))
    named = lowered.str.extract(rf"({'|'.join(m[:3] for m in MONTHS.split())})[a-z]*\W?(\d\d?)\b")
    days = pd.to_datetime(named[0] + named[1] + " 2000", format="%b%d %Y", errors="coerce")
    readings += [
        days,
        days.mask(days.dt.month <= 6, days + pd.DateOffset(years=1)),
    ]  # over New Year
    whole = [times for times in readings if times.notna().all()]
    return min(whole, key=lambda times: times.max() - times.min(), default=days)


def natural(name: str) -> list[str | int]:
    """A key that sorts "run 9" before "run 10"."""
    return [
        int(p) if at % 2 else p for at, p in enumerate(re.split(r"([0-9]{1,18})", name.lower()))
    ]

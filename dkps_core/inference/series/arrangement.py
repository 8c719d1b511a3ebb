"""Which of a study's models are runs of which series, and in what order."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pandas as pd

from dkps_core.errors import InputError, listing
from dkps_core.inference.run_order import natural, run_order
from dkps_core.sources import make_study, read_sources
from dkps_core.store.metadata import as_labels
from dkps_core.store.run_names import stem
from dkps_core.study import Study

_LABEL = re.compile(r"(.*) \(([^()]*)\)", re.DOTALL)
_TIMES = re.compile(r"(?i)date|day|night|week|run|build|version")


class Arrangement(NamedTuple):
    """series: for each model, its runs in order: their names in `study`, and what to call them."""

    study: Study
    series: dict[str, dict[str, str]]
    order: str  # how they were ordered; empty if they have no order


def arrange(
    study: Study,
    order: Sequence[str] | None = None,
    along: str | None = None,
    ordered: bool | None = None,
) -> Arrangement:
    """The options are those of `watch`."""
    if order is not None and (along is not None or isinstance(order, str)):
        raise InputError("Give either order, a list of the models' names, or along, a column.")
    if order is not None:
        if len(set(order)) < len(order):
            raise InputError(f"Name each run once, not {listing(order)}.")
        runs = {str(name): str(name) for name in order}
        return Arrangement(study, {"": runs}, "as they were given" * (ordered is not False))
    if along is not None and along not in study.model_info:
        study = _split(study, along)
    names = list(dict.fromkeys([*study.models, *study.failures["model"]]))
    labels = pd.Series(names, names)
    if along is not None:
        values = study.model_info[along].dropna()
        # A run that failed throughout has no row of metadata, but its name holds its value.
        labels = as_labels(values).reindex(names).fillna(labels.map(short).str.split().str[-1])
    models = labels.index.map(lambda name: _model(name, labels[name] if along else ""))
    repeats = _has_runs(names) if along is None else not labels.is_unique
    series, reasons = dict[str, dict[str, str]](), []
    for _, own in labels.groupby(models if repeats and ordered is not False else [""] * len(names)):
        if not own.is_unique:
            raise InputError(
                f"{listing(own.index[own.duplicated(keep=False)])} have the same "
                f"{listing([along])}, so they are not runs of one series. Leave some out."
            )
        in_order, reason = _in_order(study, own, along, bool(ordered or repeats))
        series[_title(in_order, taken=series)] = own[in_order].to_dict()
        reasons.append(reason)
    return Arrangement(study, series, reasons[0] * (ordered is not False))


def _has_runs(names: Sequence[str]) -> bool:
    """Whether most of these names are those of runs, which share a model with another."""
    return bool(pd.Index([_model(name, "") for name in names]).duplicated(keep=False).mean() > 0.5)


def is_series(study: Study) -> bool:
    """Whether the models are plainly three or more runs each of some models, in a known order."""
    if len(study.models) < 3 or not _has_runs(study.models):
        return False
    series = arrange(study).series.values()
    orders = [run_order(study, list(runs)) for runs in series]
    return all(len(o.names) > 2 and o.ground and len(set(map(stem, o.names))) == 1 for o in orders)


def run_columns(study: Study) -> list[str]:
    """The columns that could tell runs apart: of the models, and those named for a time."""
    info, table = study.model_info, pd.DataFrame() if study.table is None else study.table
    of_models = [name for name in info if len(info) > 2 and as_labels(info[name]).nunique() > 2]
    timed = [name for name in table if _TIMES.search(name) and name not in info]
    return of_models + [name for name in timed if 1 < table[name].nunique() <= study.replicates]


def short(name: str) -> str:
    """A run's name without its model's, as in "bot (2025-01-14)"."""
    return _LABEL.sub(r"\2", name) if _LABEL.fullmatch(name) else name


def captions(runs: Collection[str]) -> dict[str, str]:
    """What to call each run of one series: its short name, if those tell the runs apart."""
    names = list(map(short, runs))
    return dict(zip(runs, names if len(set(names)) == len(names) else runs, strict=True))


def _model(name: str, label: str) -> str:
    found = _LABEL.fullmatch(name)
    return stem(found[1] if found else name.replace(label, ""))


def _title(names: list[str], taken: Collection[str]) -> str:
    """What the runs' names start with, up to their date or number; or else their stem."""
    model = _model(names[0], "")
    starts = (names[0][: word.end()] for word in re.finditer(r"[^\W_]+", names[0]))
    return next((s for s in starts if _model(s, "") == model and s not in taken), model or names[0])


def _in_order(
    study: Study, labels: pd.Series, along: str | None, always: bool
) -> tuple[list[str], str]:
    if along is not None:
        numbers = pd.to_numeric(labels, errors="coerce")
        named = run_order(study, labels.tolist()).names
        places = numbers if numbers.notna().all() else labels.map(named.index)
        return places.sort_values(kind="stable").index.tolist(), f"by {listing([along])}"
    found = run_order(study, labels.index.tolist())
    numbered = all(len(natural(name)) > 1 for name in found.names)
    lettered = len({name[:-1] for name in found.names}) == 1
    return found.names, found.reason * bool(found.ground or always or numbered or lettered)


def _split(study: Study, along: str) -> Study:
    """One model for each model and value of a column that describes the responses."""
    table = study.table
    if table is None or along not in table:
        own = [] if table is None else table.columns.drop(["model", "query", "response"])
        raise InputError(
            f"There is no column {listing([along])} to order the runs by. "
            f"Choose from {listing([*study.model_info, *own]) or 'none'}."
        )
    if len(study.failures):
        raise InputError(
            f"The study does not say to which {listing([along])} its failed responses belong. "
            f'Read the files with `split_by="{along}"`.'
        )
    return make_study(read_sources(study, split_by=along))

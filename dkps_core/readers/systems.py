"""A system is a model and its settings. Runs that differ in a setting are never replicates."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dkps_core.caveats import Caveat
from dkps_core.errors import listing
from dkps_core.readers import naming
from dkps_core.readers.headers import RUN, aside, is_condition, is_setting, matching, normal
from dkps_core.readers.rows_read import BLANKS, RowsRead
from dkps_core.readers.screening import in_use, put
from dkps_core.readers.secrets import redacted
from dkps_core.readers.values import as_text, convert, fields, objects
from dkps_core.store.responses import SAVED_COLUMNS
from dkps_core.store.run_names import date_in, places_in_time

# These say how calls are made or logged, and leave the distribution of responses as it is.
_NO_SETTING = re.compile(
    r"n|(\w+_)?seed|user|metadata|labels|store|stream\w*|(top_)?logprobs|service_tier|model|"
    r"pretrained|num_choices|candidate_?count|epochs|limit|shuffle|\w*(timeout|retries|concurren|"
    r"connections|batch|cache|parallel(ize|_size)|device|memory|trust_remote|verbose)\w*|headers|"
    r"\w*(key|secret|password|(?<!max)_token|url|auth|endpoint|host|port)|token",
    re.IGNORECASE,
)
# Columns that differ between replicates by design, or that describe how a response turned out.
_NO_CONDITION = re.compile(
    r"(^|_)(id|uuid|hash|batch|session|seed|worker|shard|file|path|dir|time|timestamp|at|"
    r"key|token|auth|secret|"
    r"turn|endpoint|url|host|served|ignored|error|status|success|finish|stop|cached|correct|passed)(_|$)"
)
_DATES = (
    "run_date", "date", "timestamp", "created_at", "created", "datetime", "start_time",
    "started_at", "generated_at", "time",
)  # fmt: skip
_FRACTION = re.compile(r"-?\d*[.,]0*[1-9]\d*")
_PAUSE = np.timedelta64(12, "h")  # a longer one ends a run
_ORDER = "_order"  # stands for a setting: the place in time that a file's name states
_WIDTH = 40
_Names = dict[str, tuple[str, ...]]


def settings_in(config: Any) -> dict[str, Any]:
    """The entries of a request or a config that bear on the responses, without nesting."""

    def leaves(value: Any, owner: str) -> Iterator[tuple[str, Any]]:
        for key, item in fields(value).items():
            if item is None or _NO_SETTING.fullmatch(key):
                continue
            name = key if is_setting(key) or not owner else f"{owner} {key}"
            if isinstance(item, dict) and not owner:
                yield from leaves(item, key)
            else:
                yield name, as_text(item) if isinstance(item, dict | list) else item

    return dict(leaves(redacted(config), ""))


def run_dates(rows: pd.DataFrame) -> Any:
    """When each response was made, from a column or else from its file's name; NaT if unknown."""
    dates = np.full(len(rows), "NaT", dtype="datetime64[s]")
    columns = [convert(rows[name], as_text) for name in matching(list(rows), _DATES)]
    for cells in (*columns, convert(rows["_path"], lambda path: date_in(path) or "")):
        codes, texts = pd.factorize(cells)
        if any(re.match(r"1\d{9}", text) for text in texts[:3]):  # seconds, or less, since 1970
            times = pd.to_datetime(
                pd.to_numeric([t[:10] for t in texts], errors="coerce"), unit="s", errors="coerce"
            )
        elif any(re.match(r"20\d\d-\d\d-\d\d", text) for text in texts[:3]):
            times = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        else:
            continue
        dates = np.where(
            np.isnat(dates), times.tz_localize(None).to_numpy(dates.dtype)[codes], dates
        )
    return dates


def split_systems(rows: pd.DataFrame, rows_read: RowsRead, dates: Any) -> _Names:
    """Name each system by the settings that differ. Returns the new names for each old one."""
    columns = [name for name in rows if is_setting(name) or name in rows_read.settings]
    columns.sort(key=lambda name: name not in rows_read.settings)
    query, used = pd.factorize(rows["query"])[0], in_use(rows)
    cells = pd.DataFrame({"model": pd.factorize(rows["model"])[0], "query": query})
    if not cells.duplicated().any():
        return {}
    cells = cells.assign(
        file=pd.factorize(rows["_source"])[0], number=rows["_number"].to_numpy(float)
    )
    restarts = cells["number"].notna().all() and cells.duplicated().any()
    others = [n for n in rows if n not in columns and _could_be_condition(rows[n], restarts)]
    columns[:0] = others
    fresh = rows["_study"].to_numpy() == ""
    if not fresh.any() and rows["_study"].nunique() == 1:
        return {}
    models = _rejoined(rows, [*columns, "date"], fresh)
    values = {name: _values(rows[name]) for name in columns}
    told, sources, studies = (rows[name].to_numpy() for name in ("_told", "_source", "_study"))
    responses = rows["response"].to_numpy()
    systems: _Names = {}
    for model, at in pd.Series(models).groupby(models, sort=False).indices.items():
        if not model or (not fresh[at].any() and len(set(studies[at])) == 1):
            continue
        own = {name: values[name][at] for name in columns}
        for name in (name for name in others if not is_condition(name)):
            if not _is_balanced(own[name], query[at], responses[at]):
                del own[name]
        if len(set(sources[at])) > 1 or not np.isnat(dates[at]).any():
            own |= _runs_of(str(model), rows.iloc[at], query[at], dates[at])
        # A blank is the default in a file that has such a column, and else it is unknown.
        known = {
            name: (told[at] != 0)
            | (name == _ORDER)
            | pd.Index(sources[at], object).isin(set(sources[at][said != ""]))
            for name, said in own.items()
        }
        differing = _differing(own, known, query[at], used[at])
        if not differing:
            continue
        labels = [_labels(name, own[name], known[name]) for name in differing]
        joined = (", ".join(filter(None, parts)) for parts in zip(*labels, strict=True))
        names = objects(f"{model} ({label})" if label else model for label in joined)
        # A failed call may not say what it was asked with. It then goes with the rest of its file.
        unsaid = ~used[at] & np.all([own[name] == "" for name in differing], axis=0)
        unsaid &= ~np.isin(names, list(set(names[used[at]])))
        in_file = dict(zip(sources[at][used[at]], names[used[at]], strict=True))
        names[unsaid] = [in_file.get(s, names[used[at]][0]) for s in sources[at][unsaid]]
        models[at], systems[model] = names, tuple(sorted(set(names)))
    if systems:
        put(rows, "model", models)
        first = next(iter(systems.values()))
        text = (
            f"{listing(systems, most=3)} answered the same queries in runs that differ. "
            f"Each counts as a model, such as {listing(first[:1], width=120)}. To treat "
            'them as replicates, use `split_by=""`.'
        )
        rows_read.caveats.append(Caveat("split_models", text))
    return systems


def _runs_of(model: str, rows: pd.DataFrame, query: Any, dates: Any) -> dict[str, Any]:
    """What the files' names and the dates say of one model's runs, the weightier first."""
    paths, sources = rows["_path"].to_numpy(), rows["_source"].to_numpy()
    differ = len(set(paths)) > 1 and _answers_differ(query, rows["response"].to_numpy())
    single, numbered = differ and rows["_single"].all(), _is_numbered(rows)
    places, runs = places_in_time(set(paths)), {}
    # Two runs may well give the same answers, but `a.csv` beside `a_old.csv` is then a copy.
    if not (numbered or single) and (any if differ else all)(places.values()):
        runs[_ORDER] = convert(paths, places.get)
    if not numbered and not np.isnat(dates).any():
        runs["date"] = _runs(dates, query)
    if single:
        runs["file"] = convert(sources, naming.labels(set(sources)).get)
    elif differ and not numbered:
        runs["file"] = convert(sources, partial(naming.run_name, model=model))
    return runs


def _could_be_condition(column: pd.Series, restarts: bool) -> bool:
    """Whether a column has a few short names for values, and says nothing of the outcome.

    restarts: one file numbers its replicates anew, so that a column of fractions may be a sweep.
    """
    name = str(column.name)
    if name in (*BLANKS, *SAVED_COLUMNS, "score") or (column.dtype.kind in "fi" and not restarts):
        return False
    if _NO_CONDITION.search(normal(name)) or aside(name) in ("a judgment", "a reference"):
        return False
    levels = set(map(as_text, column.to_numpy()[:: len(column) // 1000 + 1 | 1]))
    swept = restarts and "" not in levels and any(map(_FRACTION.fullmatch, levels))
    counted = not swept and any(
        RUN.search(level) or re.fullmatch(r"-?\d*[.,]?\d+|.*([0-9a-f]{8}|\d-\d\d-\d\d).*", level)
        for level in levels
    )
    return 1 < len(levels) <= 50 and max(map(len, levels)) < 100 and not counted


def _is_balanced(values: Any, query: Any, responses: Any) -> bool:
    """Whether each value was tried on nearly every query equally often, as in an experiment."""
    levels, asked = pd.factorize(values)[0], pd.factorize(query)[0]
    if asked.max() < 2 or levels.max() > 50 or not _answers_differ(query, responses):
        return False
    counts = np.zeros((asked.max() + 1, levels.max() + 1), dtype=int)
    np.add.at(counts, (asked, levels), 1)
    return bool(((counts == np.median(counts, axis=0)) & (counts > 0)).mean() >= 0.9)


def _answers_differ(query: Any, responses: Any) -> bool:
    return len(set(zip(query, responses, strict=True))) > len(set(query))


def _is_numbered(rows: pd.DataFrame) -> bool:
    """Whether replicates were numbered on from run to run, as when more are collected."""
    used = rows.loc[in_use(rows), ["query", "_number"]]
    return bool(used["_number"].notna().all() and not used.duplicated().any())


def _runs(dates: Any, query: Any) -> Any:
    """The day on which each response's run began, if most queries were asked in several runs."""
    times, at = np.unique(dates, return_inverse=True)
    starts = np.concatenate([[True], np.diff(times) >= _PAUSE])
    days = np.datetime_as_string(times[starts], "D").astype(object)[np.cumsum(starts) - 1][at]
    again = pd.Series(days, dtype=object).groupby(query).nunique().gt(1).mean() >= 0.5
    return days if again else np.full(len(days), "", dtype=object)


def _rejoined(rows: pd.DataFrame, columns: list[str], fresh: Any) -> Any:
    """A study's systems get back the name that new rows use, and are split again with those."""
    if fresh.all():
        return rows["model"].to_numpy().copy()
    new = set(rows["model"].to_numpy()[fresh])
    label = re.compile(
        rf"(.*) \((?:no )?(?:{'|'.join(map(re.escape, columns))}|20\d\d-\d\d)\b.*\)", re.DOTALL
    )

    def bare(name: str) -> str:
        found = label.fullmatch(name)
        return found[1] if found and found[1] in new else name

    return np.where(fresh, rows["model"], convert(rows["model"], bare))


def _values(column: pd.Series) -> Any:
    """Settings as texts, in which 0.70, "0.7" and 0.7 agree."""

    def text(value: Any) -> str:
        plain = as_text(value)
        number = re.fullmatch(r"-?[0-9]{0,12}[.,][0-9]{1,20}", plain)
        return f"{float(plain.replace(',', '.')):.6g}" if number else plain

    cells = column.to_numpy()
    if cells.dtype == object and any(isinstance(cell, dict | list | np.ndarray) for cell in cells):
        return convert(cells, text)
    codes, distinct = pd.factorize(cells)
    return np.array([*map(text, distinct), ""], dtype=object)[codes]


def _differing(values: dict[str, Any], known: dict[str, Any], query: Any, used: Any) -> list[str]:
    """The fewest settings that tell apart the responses which one query got."""
    cells, chosen = query.copy(), []
    for name, own in values.items():
        rows = used & known[name]
        codes, distinct = pd.factorize(own[rows])
        if len(distinct) < 2:
            continue
        pairs = np.unique(cells[rows] * len(distinct) + codes)
        asked = len(np.unique(query[rows]))
        # A setting that is drawn anew for every call is a part of the sampling.
        shared = len(np.unique(query[rows] * len(distinct) + codes)) >= len(distinct) * min(
            asked / 4, 2
        )
        if shared and len(pairs) > len(np.unique(cells[rows])):
            chosen.append(name)
            codes, distinct = pd.factorize(own)
            cells = pd.factorize(cells * len(distinct) + codes)[0]
    return chosen


def _labels(name: str, values: Any, known: Any) -> Any:
    distinct = sorted(set(values) - {""})
    lines = [" ".join(redacted(value).split()) for value in distinct]
    short = [line if len(line) <= _WIDTH else f"{line[: _WIDTH - 1]}…" for line in lines]
    if len(set(short)) < len(short):
        short = [f"{number}: {line}" for number, line in enumerate(short, 1)]
    labels = {
        value: line if name in (_ORDER, "date", "file") else f"{name} {line}"
        for value, line in zip(distinct, short, strict=True)
    }
    blank = {_ORDER: "", "file": "other runs"}.get(name, f"no {name}")
    said = convert(values, lambda value: labels.get(value, blank))
    return np.where(known, said, f"{name} unknown")

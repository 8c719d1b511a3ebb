"""Decides which rows share a model, and gives the models their final names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from dkps_core.caveats import Caveat
from dkps_core.errors import InputError, listing
from dkps_core.readers import naming
from dkps_core.readers.headers import normal
from dkps_core.readers.rows_read import BLANKS, RowsRead
from dkps_core.readers.screening import in_use, put
from dkps_core.readers.values import as_id, as_text, convert, objects
from dkps_core.store.input_mapping import InputMapping
from dkps_core.store.responses import Reason
from dkps_core.store.text_faults import folded

_SHARD = re.compile(
    r"(.+?)(?:[_.-](\d{1,6})(?:[_-]\d{1,6})?| \(\d{1,3}\)|"
    r"[_.-](?:scored|judged|graded|evaluated|backup|checkpoint|partial))"
)


def name_models(
    rows: pd.DataFrame,
    rows_read: RowsRead,
    options: InputMapping,
    systems: Mapping[str, Sequence[str]],
) -> None:
    """Split, merge, drop and rename.

    systems: the names that each model got for its settings, which its own name still stands for.
    """
    if options.merge_similar:
        merge_spellings(rows, "model")
    if options.split_by:
        _split(rows, options.split_by)
    if not (options.rename or options.drop):
        return
    rename = {as_text(old): as_text(new) for old, new in options.rename.items()}
    drop = set(map(as_text, options.drop))
    for model, own in systems.items():
        if model in rename:
            new = rename.pop(model)
            rename = {name: new + name.removeprefix(model) for name in own} | rename
        drop = drop - {model} | set(own) if model in drop else drop
    present = rows["_reason"].to_numpy() != Reason.DROPPED.value
    names = [name for name in rows["model"][present].unique() if name]
    check_names(rename, names, "renamed")
    check_names(drop, [*names, *rename.values()], "dropped")
    renamed = np.where(
        present, convert(rows["model"], lambda name: rename.get(name, name)), rows["model"]
    )
    rows_read.model_order = [rename.get(name, name) for name in rows_read.model_order]
    dropped = rows["model"].isin(drop) | pd.Series(renamed, rows.index, dtype=object).isin(drop)
    put(rows, "_reason", np.where(dropped, Reason.DROPPED.value, rows["_reason"]))
    put(rows, "model", renamed)


def check_names(asked: Iterable[str], names: list[str], verb: str) -> None:
    """Refuse to rename or drop a model that is not there."""
    if unknown := sorted(set(asked).difference(names)):
        raise InputError(
            f"{listing(unknown)} cannot be {verb}: no model has that name. Choose among "
            f"{listing(sorted(names), most=12)}."
        )


def merge_spellings(rows: pd.DataFrame, column: str) -> None:
    """The commonest spelling stands for all that differ from it only in case or spacing."""
    usual: dict[str, str] = {}
    for name, _ in Counter(rows[column]).most_common():
        usual.setdefault(folded(name), name)
    put(rows, column, convert(rows[column], lambda name: usual[folded(name)]))


def join_shards(rows: pd.DataFrame) -> None:
    """`m_0` and `m_1` are one model if they share no query, and `m_scored` if it repeats `m`."""
    families: dict[str, dict[str, str | None]] = defaultdict(dict)
    for model, source in set(zip(rows["model"].tolist(), rows["_source"].tolist(), strict=True)):
        if (found := _SHARD.fullmatch(model)) and model == naming.stem(PurePosixPath(source)):
            families[naming.bare(found[1])][model] = found[2]
    for base, numbers in families.items():
        own = rows[rows["model"].isin([base, *numbers])]
        copied = not any(numbers.values())
        seen = own.drop_duplicates(["query", "response" if copied else "model"])
        counted = copied or min(int(number or 0) for number in numbers.values()) < 2
        overlap = seen.duplicated("query").any()
        if (
            counted
            and not overlap
            and own["model"].nunique() > 1
            and copied == own.duplicated("query").any()
        ):
            put(rows, "model", np.where(rows.index.isin(own.index), base, rows["model"]))


def note_shared_names(rows: pd.DataFrame, dates: Any, caveats: list[Caveat]) -> None:
    """Say where undated files became one model's replicates, unless they log the same request."""
    columns = ["model", "query", "_number"]
    logged = rows["_told"].to_numpy(bool) & (rows["_call"].to_numpy() != "")
    new = in_use(rows) & (rows["_study"].to_numpy() == "") & np.isnat(dates) & ~logged.all()
    if len(set(rows["_source"].to_numpy()[new])) < 2:
        return
    used = rows.loc[new, [*columns, "_source"]]
    firsts = used.drop_duplicates()
    if len(again := firsts[firsts.duplicated(columns, keep=False)]):
        files = again["_source"][again["model"] == again["model"].iloc[0]].unique()
        text = (
            f"{listing(again['model'].iloc[:1])} answers the same queries in "
            f"{listing(files, most=2, width=120)}, and those responses count as replicates. "
            'If the files are from different systems, use `split_by="file"`.'
        )
        caveats.append(Caveat("shared_name", text))


def _split(rows: pd.DataFrame, by: str) -> None:
    own = [name for name in rows if name not in BLANKS]
    column = next((name for name in own if normal(name) == normal(by)), None)
    if column is None and by != "file":
        raise InputError(
            f"Models cannot be split by {listing([by])}. Choose among {listing(['file', *own])}."
        )
    values = convert(rows[column or "_source"], as_id)
    models, seen = rows["model"].to_numpy(), dict[str, dict[str, str]]()
    for model, value in dict.fromkeys(zip(models, values, strict=True)):
        seen.setdefault(model, {})[value] = f"{column} {value or 'blank'}"
    if column is None:
        seen = {model: naming.labels(sources) for model, sources in seen.items()}
    names = {
        (model, value): f"{model} ({' '.join(label.split())})"
        if model and len(labels) > 1
        else model
        for model, labels in seen.items()
        for value, label in labels.items()
    }
    put(rows, "model", objects(names[pair] for pair in zip(models, values, strict=True)))

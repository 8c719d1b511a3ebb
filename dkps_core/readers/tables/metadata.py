"""Side tables on their own: any table, and one about models that is joined by name."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from dkps_core.caveats import Caveat
from dkps_core.errors import InputError, counted, listing
from dkps_core.readers.containers.documents import Blob, InputFiles
from dkps_core.readers.containers.file_listing import File
from dkps_core.readers.containers.grids import Table, from_frame
from dkps_core.readers.containers.json_text import Records
from dkps_core.readers.headers import FALLBACKS, SYNONYMS, matching, role_of
from dkps_core.readers.secrets import is_secret, redacted
from dkps_core.readers.tables.columns import find_header
from dkps_core.readers.tables.json_tables import flatten
from dkps_core.readers.values import as_numbers, as_text, convert, typed
from dkps_core.store.input_mapping import TableMapping
from dkps_core.store.responses import Reason
from dkps_core.store.text_faults import folded


@dataclass(frozen=True, eq=False)
class Joined:
    """`model_info` with a table's columns added.

    unmatched: names in the table that are no model's. missing: models that the table lacks.
    """

    model_info: pd.DataFrame
    unmatched: tuple[str, ...]
    missing: tuple[str, ...]

    @property
    def caveats(self) -> tuple[Caveat, ...]:
        unmatched = (
            f"{counted(len(self.unmatched), 'name')} in the table of models matched no model: "
            f"{listing(self.unmatched, most=5)}."
        )
        missing = (
            f"The table of models has no row for {counted(len(self.missing), 'model')}: "
            f"{listing(self.missing, most=5)}."
        )
        texts = (unmatched,) * bool(self.unmatched) + (missing,) * bool(self.missing)
        return tuple(Caveat("model_table", text) for text in texts)


def frame_file(name: str = "the DataFrame") -> File:
    """What stands for the file of something that was given in memory."""
    return File(name, PurePosixPath("model"), bytes, named=True)


def read_table(source: Any) -> Table:
    """The table in a file, upload or DataFrame. A row that cannot be parsed is an error."""
    if isinstance(source, pd.DataFrame):
        return from_frame(frame_file(), source)
    input_files = InputFiles.of(source)
    for blob in input_files.take(Blob, "table", lambda blob: blob.kind == "text"):
        input_files.open_as_table(blob)
    found = [d for d in input_files.documents if isinstance(d, Table | Records)]
    if not found:
        none = InputError("No table was found. Give a CSV file.")
        raise next(iter(input_files.faults.values()), none)
    # A sheet of notes may come first.
    document = max(found, key=lambda d: any(role_of(header, vague=False) for header in d.keys))
    table = document if isinstance(document, Table) else flatten(document, TableMapping())
    for place, reason, detail in table.set_aside:
        if reason != Reason.NOT_DATA:
            raise InputError(
                f"{table.file.name}, {table.unit} {place:,}: {reason} ({detail}). Mend it; a cell "
                "that holds the separator needs quotes."
            )
    return table


def read_model_table(source: Any, *, model_column: str | None = None) -> pd.DataFrame:
    """A table with one row a model, indexed by name. Columns of numbers are numeric."""
    table = read_table(source)
    if model_column is not None:
        column = find_header(table, model_column)
    else:
        named = matching(table.headers, (*SYNONYMS["model"], "name", *FALLBACKS["model"]))
        texts = (header for header in table.headers if as_numbers(table.columns[header])[1])
        column = next(iter(named), None) or next(texts, None)
    if column is None or len(table.headers) < 2 or not len(table.places):
        raise InputError(
            f"{table.file.name} needs a column of model names, another column, and a row for each "
            f"model. It has {counted(len(table.places), 'row')} under {listing(table.headers)}."
        )
    return by_model(table, column)


def by_model(table: Table, column: str) -> pd.DataFrame:
    """A table's other columns, indexed by the names in one."""
    names = convert(table.columns[column], as_text)
    frame = pd.DataFrame(
        {
            h: typed(convert(c, redacted) if c.dtype == object else c)
            for h, c in table.columns.items()
            if h != column and not is_secret(h)
        },
        copy=False,
    )
    frame = frame.set_axis(pd.Index(names, name="model", dtype="str"))[names != ""]
    frame = frame[~frame.reset_index(names="\0").duplicated().to_numpy()]
    if not frame.index.is_unique:
        raise InputError(
            f"{table.file.name}: {listing(frame.index[frame.index.duplicated()].unique())} has "
            "several rows that differ. Keep one row for each model."
        )
    return frame


def join_given(model_info: pd.DataFrame, tables: list[pd.DataFrame]) -> Joined:
    """Join several tables in turn. A model is missing only if all of them lack it."""
    unmatched: tuple[str, ...] = ()
    missing = tuple(model_info.index) if tables else ()
    for table in tables:
        joined = join_model_table(model_info, table)
        model_info, unmatched = joined.model_info, unmatched + joined.unmatched
        missing = tuple(name for name in missing if name in joined.missing)
    return Joined(model_info, tuple(dict.fromkeys(unmatched)), missing)


def given_tables(metadata: Any) -> list[pd.DataFrame]:
    """The tables of the option `metadata`: none, one or a list."""
    given = metadata if isinstance(metadata, list | tuple) else [metadata]
    return [read_model_table(source) for source in given if source is not None]


def join_model_table(model_info: pd.DataFrame, table: pd.DataFrame) -> Joined:
    """Add a table's columns to `model_info`, or its filled cells to a column of that name.

    Names match exactly, or else apart from case and spacing where that leaves no doubt.
    """
    spare = table.index.difference(model_info.index, sort=False)
    lacking = model_info.index.difference(table.index, sort=False)
    counts = Counter(map(folded, [*spare, *lacking]))
    loose = {folded(name): name for name in lacking}
    renamed = {n: loose[key] for n in spare if (key := folded(n)) in loose and counts[key] == 2}
    table = table.rename(index=renamed)
    unmatched = tuple(name for name in spare if name not in renamed)
    missing = tuple(name for name in lacking if name not in table.index)
    joined = model_info.copy()
    for column, values in table.reindex(model_info.index).items():
        if column in joined:
            values = values.astype(object).where(values.notna(), joined[column])
        joined[column] = values.infer_objects()
    return Joined(joined, unmatched, missing)

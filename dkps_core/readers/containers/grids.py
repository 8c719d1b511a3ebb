"""From rows of cells to a table: finding the header, and setting aside what is not data."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dkps_core._engine.types import IntArray
from dkps_core.errors import InputError
from dkps_core.readers import limits
from dkps_core.readers.containers.file_listing import File
from dkps_core.readers.headers import looks_like_model, normal, role_of
from dkps_core.readers.values import as_text, objects
from dkps_core.store.responses import Reason

Row = tuple[int, Sequence[Any]]

_TOTAL = re.compile(
    r"(grand |overall )?(totals?|sum|average|mean|summe|gesamt|合计):?", re.IGNORECASE
)
_DECIMAL = re.compile(r"-?\d*\.\d+")


@dataclass(frozen=True, eq=False)
class Table:
    """Columns under distinct text headers.

    places: each row's number in the file, counted in `unit`.
    set_aside: (place, reason, detail) for rows that are not in `frame`.
    paths: for a column from nested data, its dotted path. nested: other paths, with a sample.
    groups: headers whose values were keys, which may tell systems apart.
    outer: headers of fields that stood around the records, and so hold no responses.
    unread: the paths of other records that seem to hold responses.
    ours: it carries the mark of our own exports. tool: whose ready-made mapping it has.
    """

    file: File
    columns: dict[str, NDArray[Any]]
    places: IntArray
    unit: str = "row"
    set_aside: list[tuple[int, Reason, str]] = field(default_factory=list)
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    paths: dict[str, str] = field(default_factory=dict)
    nested: dict[str, str] = field(default_factory=dict)
    groups: tuple[str, ...] = ()
    outer: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    ours: bool = False
    tool: str = ""

    @property
    def headers(self) -> list[str]:
        return list(self.columns)

    @property
    def keys(self) -> set[str]:
        return set(self.columns)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return as_frame(self.columns)

    def numbered(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each row's place, and the row as a record."""
        rows = zip(*self.columns.values(), strict=True)
        records = (dict(zip(self.columns, row, strict=True)) for row in rows)
        return zip(self.places.tolist(), records, strict=False)


def from_frame(file: File, frame: pd.DataFrame) -> Table:
    """A DataFrame as a table. A named index counts among the columns."""
    limits.check(file.name, len(frame), limits.ROWS, "rows")
    named = any(name is not None and name not in frame.columns for name in frame.index.names)
    if named or pd.api.types.is_string_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    arrays = (
        cells.to_numpy()
        if cells.dtype in (bool, int, float, np.float32)
        else cells.to_numpy(object, na_value=None)
        for _, cells in frame.items()
    )
    columns = dict(zip(distinct_headers(list(frame.columns)), arrays, strict=True))
    return Table(file, columns, np.arange(1, len(frame) + 1))


def as_frame(columns: Mapping[str, NDArray[Any]]) -> pd.DataFrame:
    """A frame of plain arrays. pandas would copy every text into Arrow, and fail on some."""
    series = {name: pd.Series(a, dtype=a.dtype, copy=False) for name, a in columns.items()}
    return pd.DataFrame(series, copy=False)


def from_grid(file: File, rows: list[Row], unit: str, sheet: str | None = None) -> Table:
    """Rows that are not blank, each with its number, as a table."""
    if not rows:
        raise InputError(f"{file.name} is empty. Check the export that wrote it.")
    start = header_position([cells for _, cells in rows[:40]])
    header, body = list(rows[start][1]), rows[start + 1 :]
    aside = [(place, Reason.NOT_DATA, _shown(cells)) for place, cells in rows[:start]]
    while len(body) > 1 and _is_total(body[-1][1]):
        aside.append((body[-1][0], Reason.NOT_DATA, _shown(body.pop()[1])))
    if _has_row_names(header, body):
        header.insert(0, "")
    if sheet is not None:
        header += [""] * (max(len(cells) for _, cells in rows) - len(header))
    label_of = lru_cache(4096, typed=True)(lambda cell: as_text(cell).lower())
    width, labels = len(header), list(map(label_of, header))
    limits.check(file.name, width * len(body), limits.CELLS, "cells")
    first = next(i for i, label in enumerate(labels) if label)
    places, data = [], []
    for place, cells in body:
        if len(cells) != width:
            if not is_blank(cells[width:]):
                aside.append((place, Reason.TOO_MANY_FIELDS, _shown(cells)))
                continue
            cells = [*cells[:width], *[""] * (width - len(cells))]
        if label_of(cells[first]) == labels[first] and labels == list(map(label_of, cells)):
            aside.append((place, Reason.NOT_DATA, "the header, repeated"))
            continue
        places.append(place)
        data.append(cells)
    columns = {name: [*map(itemgetter(i), data)] for i, name in enumerate(distinct_headers(header))}
    kept = {
        name: objects(values)
        for label, (name, values) in zip(labels, columns.items(), strict=True)
        if label or not is_blank(values)
    }
    return Table(file, kept, np.array(places, dtype=np.int64), unit, aside, sheet)


def header_position(rows: Sequence[Sequence[Any]]) -> int:
    """The first row that names the most roles, or else the first that is nearly full."""
    if names_roles(rows[0]):
        return 0
    texts = [[text for cell in cells if (text := as_text(cell))] for cells in rows]
    widths = Counter(map(len, texts))
    usual = max(widths, key=lambda width: (widths[width], width))
    indexed = len(rows[0]) == usual == len(texts[0]) + 1 > 2 and not as_text(rows[0][0])
    full = [i for i, cells in enumerate(texts) if len(cells) > usual * 2 / 3 or (indexed and not i)]
    roles = [_roles_named(cells, may_be_data=i > full[0]) for i, cells in enumerate(texts)]
    if max(roles) >= 2:
        return roles.index(max(roles))
    # Below a full row, one with measurements is data, even if it holds a word such as "score".
    near = full[: 3 if usual > 1 else 8]
    wordy = [i for i in near if i == full[0] or not any(map(_DECIMAL.fullmatch, texts[i]))]
    return next((i for i in wordy if roles[i] and len(set(texts[i])) >= min(2, usual)), full[0])


def names_roles(cells: Sequence[Any]) -> bool:
    """Whether a row is plainly a header: it names three roles, or two and nothing else."""
    roles = {role_of(as_text(cell), vague=False) for cell in cells}
    return len(roles - {None}) >= 2 + (None in roles)


def _roles_named(cells: list[str], may_be_data: bool) -> int:
    """Answers such as “No” are vague headers too, so they count only in a row of such words."""
    roles = ["model" if normal(text) == "name" else role_of(text) for text in cells]
    if may_be_data and not (all(roles) and len(set(roles)) > 1):
        roles = [role_of(text, vague=False) for text in cells]
    elif sum(map(looks_like_model, cells)) > 1:
        roles.append("model")
    return len(set(roles) - {None})


def distinct_headers(cells: Sequence[Any]) -> list[str]:
    """Blank headers become "column 3", and a repeated one "name (2)"."""
    headers: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for position, cell in enumerate(cells, 1):
        text = as_text(cell)
        name = text = f"column {position}" if not text or text.startswith("Unnamed: ") else text
        while name in headers:
            seen[text] += 1
            name = f"{text} ({seen[text] + 1})"
        headers[name] = None
    return list(headers)


def is_blank(cells: Sequence[Any]) -> bool:
    return not any(map(as_text, cells))


def _is_total(cells: Sequence[Any]) -> bool:
    """Whether a row has a word such as Total, and otherwise only numbers."""
    first, *others = [text for cell in cells if (text := as_text(cell))] or [""]
    return bool(_TOTAL.fullmatch(first)) and not any(re.search(r"[^\W\d]{3}", t) for t in others)


def _has_row_names(header: list[Any], body: list[Row]) -> bool:
    """R writes a column of row numbers, and no header for it."""
    return len(body) > 1 and all(
        len(cells) == len(header) + 1 and cells[0] == str(number)
        for number, (_, cells) in enumerate(body, 1)
    )


def _shown(cells: Sequence[Any]) -> str:
    return " | ".join(text for cell in cells if (text := as_text(cell)))[:200]

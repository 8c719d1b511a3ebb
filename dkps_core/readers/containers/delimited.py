"""CSV and TSV, with whichever separator the file uses."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from dkps_core.errors import InputError
from dkps_core.readers import limits
from dkps_core.readers.containers.file_listing import File
from dkps_core.readers.containers.grids import (
    Row,
    Table,
    from_grid,
    header_position,
    is_blank,
    names_roles,
)
from dkps_core.readers.headers import role_of

_SEPARATORS = ",\t;|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;]*[\r\n]', re.IGNORECASE)


class _BadQuote(Exception):
    """Holds the line on which the row began."""


def parse_delimited(file: File, text: str, separator: str | None) -> Table:
    """Every cell is kept as text, so that `None`, `N/A` and `007` survive."""
    # The default refuses a field over 131,072 characters, which a repetition loop passes.
    csv.field_size_limit(2**31 - 1)
    if declared := _DECLARED.match(text):
        separator, text = separator or declared[1], text[declared.end() - 1 :]
        if separator == '"':
            separator = None
    start, first = text[: 2**18].encode(), text[:2000].partition("\n")[0]
    separator = separator or next((m for m in _SEPARATORS if names_roles(first.split(m))), None)
    separator = separator or max(_SEPARATORS, key=lambda mark: _fit(start, mark))
    sample = _sample(start, separator) if f"{separator} ".encode() in start else []
    header = sample[header_position(sample)] if sample else []
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
    content = text.encode()
    dialect = {"delimiter": separator, "skipinitialspace": padded, "strict": True}
    try:
        return from_grid(file, list(_rows(file.name, content, dialect)), "line")
    except _BadQuote as error:
        line = error.args[0]
    # Spark and MySQL put a backslash before a quote. Tab-separated files often quote nothing.
    others: list[dict[str, Any]] = [{"escapechar": "\\", "doublequote": False}]
    if separator == "\t":
        others.append({"quoting": csv.QUOTE_NONE})
    for other in others:
        try:
            rows = list(_rows(file.name, content, dialect | other))
        except _BadQuote:
            continue
        if len({len(cells) for _, cells in rows}) == 1:
            return from_grid(file, rows, "line")
    raise InputError(
        f"{file.name}, line {line:,}: a quotation mark opens a cell and is not closed properly. "
        'If the file was cut short, copy it again. A quote inside a cell is written twice ("").'
    )


def _rows(name: str, content: bytes, dialect: dict[str, Any]) -> Iterator[Row]:
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8"), **dialect)
    line, count = 1, 0
    try:
        for cells in reader:
            if (cells and cells[0][:1].isalnum()) or not is_blank(cells):  # the first is quick
                count += 1
                if count > limits.ROWS:
                    limits.check(name, count, limits.ROWS, "or more rows")
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise _BadQuote(line) from None


def _sample(start: bytes, separator: str) -> list[list[str]]:
    return [list(cells) for _, cells in islice(_rows("", start, {"delimiter": separator}), 40)]


def _fit(start: bytes, separator: str) -> tuple[int, float, int]:
    """How well a separator splits the first rows: into known headers, and into even rows."""
    rows = _sample(start, separator)
    if not rows:
        return 0, 0, 0
    at = header_position(rows)
    width = len(rows[at])
    even = sum(len(cells) == width for cells in rows) / len(rows)
    if width < 2:  # a single column is best left whole, commas and all
        return 0, even - 1, 0
    return len({role_of(cell) for cell in rows[at]} - {None}), even, width

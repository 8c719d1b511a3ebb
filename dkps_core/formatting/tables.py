"""Results as tables, and tables as files that a spreadsheet opens safely."""

import codecs
import csv
import re

import pandas as pd

from dkps_core._engine.types import FloatArray
from dkps_core.formatting.escaping import escape

_SPECIAL = re.compile('[",\r\n]')


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8 with a byte-order mark, without the index. No cell or header reads as a formula."""
    cells = table.astype(object).map(_guarded)
    header = _header([str(_guarded(name)) for name in table.columns])
    # With this line end, a lone carriage return inside a cell is quoted too.
    rows = cells.to_csv(index=False, header=False, lineterminator="\r\n")
    return (header + rows).encode("utf-8-sig")


def is_marked(content: bytes) -> bool:
    """Whether `to_csv` wrote a file. Saving it from a spreadsheet makes it the user's own."""
    if not content.startswith(codecs.BOM_UTF8):
        return False
    line = content[: content.find(b"\r\n") + 2]
    if b'"' not in line or b"\n" in line[:-1] or b"\r" in line[:-2]:
        return False
    cells = next(csv.reader([text := line.decode("utf-8-sig", "replace")]))
    return sum(not _SPECIAL.search(cell) for cell in cells) > 1 and _header(cells) == text


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that kept a spreadsheet from taking it for a formula."""
    return cell[1:] if cell[:1] == "'" and _guarded(cell[1:]) == cell else cell


def _guarded(value: object) -> object:
    if not isinstance(value, str):
        return value
    bare = value.lstrip("'")  # a text that looks guarded is guarded again, to come back as it was
    return value[: len(value) - len(bare)] + escape(bare, "cell")


def _header(names: list[str]) -> str:
    """Our mark is one name in quotes that needs none. No other writer does that, or minds it."""
    quoted = [bool(_SPECIAL.search(name)) for name in names]
    mark = max((at for at, needed in enumerate(quoted) if not needed), default=None)
    cells = (
        '"{}"'.format(name.replace('"', '""')) if quoted[at] or at == mark else name
        for at, name in enumerate(names)
    )
    return ",".join(cells) + "\r\n"


def coordinates_table(models: list[str], coordinates: FloatArray) -> pd.DataFrame:
    """One row a model, and one column an axis."""
    axes = [f"axis {axis + 1}" for axis in range(coordinates.shape[1])]
    return _by_model(models, pd.DataFrame(coordinates, columns=axes))


def distances_table(models: list[str], distances: FloatArray) -> pd.DataFrame:
    """D, with the models' names along both sides."""
    return _by_model(models, pd.DataFrame(distances, columns=models))


def _by_model(models: list[str], table: pd.DataFrame) -> pd.DataFrame:
    table.insert(0, "model", models, allow_duplicates=True)
    return table

"""What the formats find in their files, before it is put together."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from dkps_core._engine.types import FloatArray
from dkps_core.caveats import Caveat
from dkps_core.readers import limits
from dkps_core.readers.containers.documents import Document
from dkps_core.readers.containers.grids import as_frame
from dkps_core.readers.values import as_id, as_text, dig, objects
from dkps_core.store.responses import ColumnGuess, Reason

# The columns of the rows read, with their blanks. Any others are the users' own.
#   _text: the query's text. _number: the replicate as the file numbers it. _reason: why the row is
#   left out. _single: the format holds one response a cell, so a second comes from another system.
#   _call: the id of the API call or run, which tells a second run from a copy of a file.
#   _loose: the id is free text, which may only number the rows. _told: the file records settings,
#   so a blank one is the default. _study: the study or ResponseSet that the row comes from.
#   _group: names the group of queries that are resampled together. _path: the file's name, with
#   its folder even where it was given alone.
BLANKS: dict[str, Any] = {
    "model": "",
    "query": "",
    "response": "",
    "_text": "",
    "_number": np.nan,
    "_vector": None,
    "_kind": "text",
    "_single": False,
    "_loose": False,
    "_told": False,
    "_study": "",
    "_group": "",
    "_call": "",
    "_source": "",
    "_path": "",
    "_unit": "",
    "_place": 0,
    "_reason": "",
    "_detail": "",
}


class RowsRead:
    """Rows of responses and of what was left out, side tables, and doubts.

    settings: the columns that describe the system, each with whether the user or its place says so.
    studies: the saved studies whose rows were added.
    """

    def __init__(self) -> None:
        self.query_info: dict[str, dict[str, Any]] = {}
        self.model_tables: list[pd.DataFrame] = []
        self.images: dict[str, bytes] = {}
        self.guesses: list[ColumnGuess] = []
        self.caveats: list[Caveat] = []
        self.model_order: list[str] = []
        self.settings: dict[str, bool] = {}
        self.studies: list[Any] = []
        self._parts: list[tuple[int, Mapping[str, Any]]] = []
        self._frame: pd.DataFrame | None = None
        self._spellings: dict[str, str] = {}
        self._rows: list[dict[str, Any]] = []
        self._documents: list[Document] = []  # of `_rows`
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(
        self,
        document: Document,
        place: int,
        *,
        model: Any = None,
        query: Any = None,
        text: Any = None,
        response: Any = None,
        vector: FloatArray | None = None,
        number: Any = None,
        error: Any = None,
        reason: Reason | None = None,
        single: bool = False,
        loose: bool = False,
        call: Any = None,
        kind: str = "text",
        extras: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        """One response. An `error` counts only where there is no response."""
        response = as_text(response) if isinstance(response, str) else ""
        failed = bool(error) and not response and vector is None
        row = {own_name(name): value for name, value in (extras or {}).items()}
        for name, value in (settings or {}).items():
            row[own := own_name(name)] = value
            self.settings.setdefault(own, False)
        row |= {
            "model": as_text(model),
            "query": as_id(query),
            "response": response,
            "_text": as_text(text),
            "_number": number if isinstance(number, int) and abs(number) < 2**53 else np.nan,
            "_vector": vector,
            "_kind": kind if vector is None else "vector",
            "_single": single,
            "_loose": loose,
            "_told": settings is not None,
            "_call": as_text(call),
            "_place": place,
            "_reason": str(reason or (Reason.ERROR if failed else "")),
            "_detail": as_text(dig(error, "message") or error)[:300] if error else "",
        }
        self._rows.append(row)
        self._documents.append(document)
        self._grow(document, 1)

    def add_frame(self, document: Document, columns: Mapping[str, Any]) -> None:
        """Many responses at once. A column is an array, or one value for all rows."""
        self._flush()
        count = len(columns["_place"])
        self._grow(document, count)
        part = BLANKS | _origin(document)
        for name, values in columns.items():  # files may write `Topic` and `topic`
            usual = self._spellings.setdefault(name.casefold().replace(" ", "_"), name)
            part[name if usual in columns or name in BLANKS else usual] = values
        self._parts.append((count, part))

    def describe_query(self, query: Any, text: Any, extras: Mapping[str, Any]) -> None:
        """What a side file says about a query."""
        info = self.query_info.setdefault(as_id(query), {})
        info.update({own_name(name): value for name, value in extras.items()})
        if as_text(text):
            info["text"] = as_text(text)

    def frame(self) -> pd.DataFrame:
        """All rows so far."""
        self._flush()
        if self._frame is None or len(self._frame) != self._count:
            parts = self._parts or [(0, BLANKS)]
            names = dict.fromkeys(chain.from_iterable(part for _, part in parts))
            limits.check("The input", len(names) * self._count, limits.CELLS, "cells")
            columns = {name: _joined([(n, part.get(name)) for n, part in parts]) for name in names}
            self._parts, self._frame = [(self._count, columns)], as_frame(columns)
        return self._frame

    def _grow(self, document: Document, count: int) -> None:
        self._count += count
        limits.check(document.file.name, self._count, limits.ROWS, "or more responses")

    def _flush(self) -> None:
        if self._rows:
            names = dict.fromkeys(chain.from_iterable(self._rows))
            limits.check("The input", len(names) * len(self._rows), limits.CELLS, "cells")
            columns = {name: objects([row.get(name) for row in self._rows]) for name in names}
            origins = {document: _origin(document) for document in set(self._documents)}
            for name in ("_source", "_path", "_unit"):
                columns[name] = objects([origins[document][name] for document in self._documents])
            self._parts.append((len(self._rows), BLANKS | columns))
            self._rows, self._documents = [], []


def _origin(document: Document) -> dict[str, str]:
    file = document.file
    path = "/".join(file.path.parts[-2:]) if file.named and file.on_disk else file.name
    return {"_source": file.name, "_path": path, "_unit": getattr(document, "unit", "item")}


def _joined(parts: list[tuple[int, Any]]) -> Any:
    """One column from each part's array, or its one value. It holds numbers if they all do."""
    if len(parts) == 1 and isinstance(parts[0][1], np.ndarray):
        return parts[0][1]
    kinds = {v.dtype.kind if isinstance(v, np.ndarray) else type(v) for _, v in parts}
    numeric = kinds <= {"i", "f", float, type(None)} and kinds != {type(None)}
    dtype = (
        int if kinds == {"i"} else bool if kinds <= {"b", bool} else float if numeric else object
    )
    column, start = np.empty(sum(count for count, _ in parts), dtype), 0
    for count, values in parts:
        column[start : start + count] = values
        start += count
    return column


@lru_cache(maxsize=4096)
def own_name(name: str) -> str:
    """A user's column name, kept apart from the names that have a meaning here."""
    name = as_text(name)
    return f"{name} (file)" if name in BLANKS or name in ("text", "replicate") else name

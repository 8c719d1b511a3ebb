"""JSON and other nested data as a flat table, whose columns are known by their dotted paths."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from dkps_core.readers.containers.grids import Table, distinct_headers
from dkps_core.readers.containers.json_text import Records
from dkps_core.readers.headers import normal, role_of, singular
from dkps_core.readers.replies import is_conversation, is_reply, replies
from dkps_core.readers.secrets import is_secret, redacted
from dkps_core.readers.tables.json_headers import headers_of, role_name
from dkps_core.readers.tables.nesting import Nest
from dkps_core.readers.tables.paths import ANY, KEY, Column, steps_of
from dkps_core.readers.values import as_text, dig, fields, listed, objects, parsed, plain
from dkps_core.store.input_mapping import TableMapping
from dkps_core.store.responses import Reason

_MOST_PATHS = 200
_POINTERS = ("index", "idx", "id", "no", "number")


def flatten(document: Records | Table, options: TableMapping) -> Table:
    """A row for each innermost record, with the fields of the records around it."""
    if isinstance(document, Table):
        if not _is_nested(document, options):
            return document
        table, records = document, [plain(row) for _, row in document.numbered()]
    else:
        table, records = _records(document)
    if (flat := _flat(records)) and not any("." in path for path in options.paths):
        return replace(table, columns=flat)
    responses = [name for name in (options.response_column, *options.wide_columns) if name]
    nest = Nest(table.file.name, responses)
    every, origins = nest.columns(records)
    shown = [column for column in every if _is_shown(column, every, options.paths)]
    for path in options.paths:
        if not any(column.is_named(path) for column in shown):
            shown += islice(_followed(path, every), 1)
    shown, rows_in = _zipped(_looked_up(shown), len(origins))
    headers, groups = headers_of(shown, len(records) == 1 < len(rows_in))
    columns: dict[str, list[Any]] = {}
    spellings: dict[str, str] = {}
    for header, column in zip(headers, shown, strict=True):
        # Records from two scripts may write `Model` and `model`.
        same = columns.get(spellings.setdefault(normal(header), header))
        if same and all(a is None or b is None for a, b in zip(same, column.values, strict=True)):
            same[:] = [b if a is None else a for a, b in zip(same, column.values, strict=True)]
        else:
            columns[header] = column.values
    numbered = len(records) == 1 and isinstance(document, Records)
    paths = {h: ".".join(c.path) or h for h, c in zip(headers, shown, strict=True) if h in columns}
    others = (
        pair for column in every for pair in paths_below(column.path, column.first, column.is_keyed)
    )
    innermost = max((column.level for column in shown), default=0)
    return replace(
        table,
        columns={name: objects(values) for name, values in columns.items()},
        places=np.arange(1, len(rows_in) + 1) if numbered else table.places[origins][rows_in],
        unit="record" if numbered and len(rows_in) > 1 else table.unit,
        paths=paths,
        nested=dict(
            islice(((p, text) for p, text in others if p not in paths.values()), _MOST_PATHS)
        ),
        groups=groups,
        unread=tuple(nest.unread),
        outer=tuple(h for h, c in zip(headers, shown, strict=True) if c.level < innermost),
    )


def _flat(records: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The columns of records that hold only plain values under the same keys, as most do."""
    if len(records) < 2 or not any(map(role_of, keys := records[0].keys())):
        return None
    if any(isinstance(value, dict | list) for value in records[0].values()):
        return None
    if not all(record.keys() == keys for record in records):
        return None
    columns = [objects(record[key] for record in records) for key in keys]
    nested = any({dict, list} & set(map(type, cells)) for cells in columns)
    return None if nested else dict(zip(distinct_headers(list(keys)), columns, strict=True))


def _is_nested(table: Table, options: TableMapping) -> bool:
    if table.paths:  # it has been flattened
        return False
    if any("." in path and path not in table.headers for path in options.paths):
        return True
    columns = (
        cells for cells in table.columns.values() if cells.dtype == object and table.unit == "row"
    )
    firsts = [plain(next((cell for cell in cells if cell is not None), None)) for cells in columns]
    return any(
        isinstance(dig(cell, 0) or cell, dict) and not is_conversation(cell)
        for cell in firsts
        if isinstance(cell, dict | list)
    )


def _records(document: Records) -> tuple[Table, list[dict[str, Any]]]:
    numbered, unit = document.numbered(), document.unit
    if (rows := _from_pandas(document.whole)) is not None:
        numbered, unit = enumerate(rows, 1), "record"
    aside = list(document.set_aside)
    places, records = [], []
    for place, value in numbered:
        value = {"messages": value} if is_conversation(value) else value
        for record in (
            value if isinstance(value, list) and isinstance(dig(value, 0), dict) else [value]
        ):
            if isinstance(record, dict):
                places.append(place)
                records.append(record)
            else:
                aside.append((place, Reason.BAD_JSON, as_text(record)[:80]))
    if unit == "record" and is_conversation(records):
        places, records = [1], [{"messages": records}]
    return Table(document.file, {}, np.array(places, dtype=np.int64), unit, aside), records


def _from_pandas(whole: dict[str, Any]) -> list[Any] | None:
    """The rows of pandas' layouts `split` and `columns`, and of a plain `{model: score}`."""
    values = list(whole.values())
    if listed(whole, "columns") and (data := listed(whole, "data")):
        headers = distinct_headers(whole["columns"])
        return [dict(zip(headers, r, strict=False)) if isinstance(r, list) else r for r in data]
    if not any(map(role_of, whole)):
        scores = values and all(isinstance(value, int | float) for value in values)
        return [{"model": key, "score": value} for key, value in whole.items()] if scores else None
    rows = fields(values, 0).keys()
    numbered = len(values) > 1 and rows and all(row.isdecimal() for row in rows)
    if numbered and all(fields(value).keys() == rows for value in values):
        return [{key: whole[key][row] for key in whole} for row in rows]
    return None


def _is_shown(column: Column, every: list[Column], chosen: Sequence[str]) -> bool:
    """A reply stands for its text, and the fields of a query's object for that object."""
    if any(map(column.is_named, chosen)) and column.path[-1:] != (ANY,):
        return True
    if column.is_records or any(steps_of(path)[:-1] == [*column.path] != [] for path in chosen):
        return False
    role = role_of(column.name)
    whole = [
        c
        for c in every
        if c is not column
        and c.path[-1:] != (KEY,)
        and isinstance(c.first, dict)
        and not c.is_keyed
    ]
    if role == "response":
        return not any(
            c.path == column.path[: len(c.path)]
            and (is_reply(c.first) or role_of(c.name) == "response")
            and replies(c.first)
            for c in whole
        )
    if role == "query_text" and isinstance(column.first, dict):
        return not any(
            c.path[:-1] == column.path and role_of(role_name(c)) == "query_text" for c in every
        )
    return True


def _followed(path: str, columns: list[Column]) -> Iterator[Column]:
    """A path that leads on into the cells of a column, such as `raw.choices.0.text`."""
    steps = steps_of(path)
    for split in range(len(steps) - 1, -1, -1):
        for column in columns:
            if column.is_named(".".join(steps[:split])) or not (split or column.path):
                values = [_along(parsed(value), steps[split:]) for value in column.values]
                if any(value is not None for value in values):
                    yield Column((path,), values, column.level, 1)


def _along(value: Any, steps: list[str]) -> Any:
    if not steps:
        return value
    if isinstance(value, dict):
        key = next((key for key in value if key.lower() == steps[0]), None)
        return None if key is None else _along(value[key], steps[1:])
    if re.fullmatch(r"-?[0-9]{1,9}", steps[0]):
        return _along(dig(value, int(steps[0])), steps[1:])
    found = [x for item in listed(value) if (x := _along(item, steps)) is not None]
    return found if len(found) > 1 else dig(found, 0)


def paths_below(
    path: tuple[str, ...], value: Any, keyed: bool = False
) -> Iterator[tuple[str, str]]:
    """Every path below a value, with a sample."""
    if path and is_secret(path[-1]):
        return
    if keyed and value:
        yield from paths_below(path, next(iter(value.values())))
    elif isinstance(value, dict) and len(path) < 12:
        for key, item in islice(value.items(), 40):
            yield from paths_below((*path, key), item)
    elif isinstance(dig(value, 0), dict):
        yield from paths_below(path, value[0])
    elif text := as_text(value):
        yield ".".join(path), redacted(text[:300])[:200]


def _looked_up(columns: list[Column]) -> list[Column]:
    """A plain list of `questions` gives each row the one that its `question_index` points to."""
    for at, column in enumerate(columns):
        pointers = {f"{singular(normal(column.name))}_{end}" for end in _POINTERS}
        named = (c for c in columns if normal(c.name) in pointers)
        pointer = next((c for c in named if c.level > column.level), None)
        if pointer and isinstance(column.first, list) and isinstance(pointer.first, int):
            numbers = [n if isinstance(n, int) and n >= 0 else None for n in pointer.values]
            start = int(0 not in numbers and len(column.first) in numbers)
            pairs = zip(column.values, numbers, strict=True)
            values = [None if n is None else dig(items, n - start) for items, n in pairs]
            columns[at] = replace(column, values=values, level=pointer.level)
    return columns


def _zipped(columns: list[Column], count: int) -> tuple[list[Column], list[int]]:
    """Lists that run beside a list of queries give a row for each query."""

    def is_queries(column: Column) -> bool:
        several = count == 1 or column.name.endswith("s")
        texts = isinstance(column.first, list) and not isinstance(column.first[0], dict)
        return several and texts and role_of(column.name) in ("query", "query_text")

    if (queries := next(filter(is_queries, columns), None)) is None:
        return columns, list(range(count))
    sizes = [len(value) if isinstance(value, list) else 1 for value in queries.values]

    def spread(values: list[Any]) -> Iterator[Any]:
        for value, size in zip(values, sizes, strict=True):
            yield from value if isinstance(value, list) and len(value) == size else [value] * size

    rows = [row for row, size in enumerate(sizes) for _ in range(size)]
    return [replace(column, values=list(spread(column.values))) for column in columns], rows

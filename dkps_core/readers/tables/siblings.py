"""Joins a collection to the rows beside it, such as `questions` to `results`, by id."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from dkps_core.readers.headers import normal, role_of, singular
from dkps_core.readers.tables.paths import Column, filled
from dkps_core.readers.values import as_id

_Opener = Callable[[Column], tuple[list[Column], list[int]]]


def join(beside: Column, columns: list[Column], open_rows: _Opener) -> list[Column]:
    """A collection's fields for each row, where the two share an id or it has one item."""
    distinct = {id(value): value for value in beside.values}
    opened, rows = open_rows(replace(beside, values=list(distinct.values())))
    owners = list(distinct)
    plain = [column for column in columns if not column.is_records]
    links = [(own, other) for own in opened if (other := _partner(own, beside, plain))]
    if not links and (beside.is_keyed or len(rows) > len(owners)):
        return []
    keys = zip(
        (owners[row] for row in rows),
        *(map(as_id, own.values) for own, _ in links),
        strict=True,
    )
    index = {key: at for at, key in enumerate(keys)}
    if len(index) < len(rows):
        return []
    wanted = zip(
        map(id, beside.values), *(map(as_id, other.values) for _, other in links), strict=True
    )
    found = [index.get(key) for key in wanted]
    linked = [own for own, _ in links]
    return [
        Column(
            c.path,
            [None if at is None else c.values[at] for at in found],
            beside.level,
            max(c.inside, 0) + 1,
        )
        for c in opened
        if c not in linked and not c.is_keyed
    ]


def _partner(own: Column, beside: Column, columns: list[Column]) -> Column | None:
    """The column of the rows that holds the same ids as a column of a collection beside them."""

    def is_id(column: Column) -> bool:
        name = normal(column.path[-1]) if column.path else ""
        ids = ("query", "query_text", "model", "replicate")
        return name in ("key", "name") or name.endswith("_id") or role_of(name) in ids

    if not is_id(own) or own.inside > 1 or isinstance(own.first, dict | list):
        return None
    leaf, owner = normal(own.path[-1]), singular(normal(beside.name))
    known = set(map(as_id, own.values)) - {""}
    ranked: list[tuple[bool, bool, int, Column]] = []
    for column in filter(is_id, columns):
        name = normal(column.path[-1])
        sample = set(map(as_id, islice(filled(column.values), 200)))
        by_name = name in (owner, f"{owner}_{leaf}", f"{owner}_id")
        of_models = (owner == "model" or role_of(leaf) == "model", role_of(name) == "model")
        related = (
            by_name
            or name == leaf
            or "key" in (name, leaf)
            or (
                of_models[0] == of_models[1]
                and "replicate" not in (role_of(name), role_of(leaf))
                and (leaf == "id" or role_of(leaf) == role_of(name))
            )
        )
        if related and column.level > beside.level and len(sample & known) > len(sample) / 2:
            ranked.append((by_name, name == leaf, -len(ranked), column))
    return max(ranked, key=lambda entry: entry[:3])[3] if ranked else None

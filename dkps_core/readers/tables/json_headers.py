"""Short headers for the columns of nested data, from which their roles can be guessed."""

import re
from typing import Any

import numpy as np

from dkps_core.readers.containers.grids import distinct_headers
from dkps_core.readers.headers import (
    OTHERS,
    RUN,
    is_prompt,
    looks_like_model,
    normal,
    role_of,
    singular,
)
from dkps_core.readers.replies import is_conversation, is_reply
from dkps_core.readers.tables.paths import ANY, KEY, Column
from dkps_core.readers.values import as_text


def role_name(column: Column) -> str:
    """The name by which a column's role is guessed: `models.name` is the model's name."""
    steps = [step for step in column.path if step != ANY]
    if not steps:
        return "response" if isinstance(column.first, dict) else "text"
    leaf = steps[-1]
    unnamed = not (
        role_of(leaf) or looks_like_model(leaf) or OTHERS.search(".".join(steps).lower())
    )
    if unnamed and is_reply(column.first):
        return "response"
    if column.path[-1] == ANY:
        if role_of(leaf) or role_of(leaf[:-1]):
            return singular(leaf)
        return leaf if column.inside else "text"
    if len(steps) < 2:
        return leaf
    around = ".".join(steps[len(steps) - column.inside : -1]) if column.inside > 1 else ""
    if OTHERS.search(around.lower()) and role_of(leaf) != "score":
        return f"{around}.{leaf}"
    owner = singular(steps[-2])
    if owner == "final" and role_of(leaf) == "response":
        return "response"
    word = {"content": "text", "stem": "text", "raw": "text", "body": "text"}.get(leaf, leaf)
    if normal(word) in ("id", "name", "text") and role_of(f"{owner}.{word}"):
        return f"{owner}.{word}"
    return leaf


def headers_of(columns: list[Column], wrapped: bool) -> tuple[list[str], tuple[str, ...]]:
    """A short header for each column, and those of keys that have no plain role."""
    names: dict[Column, str] = {}
    plain_ones = [column for column in columns if column.path[-1:] != (KEY,)]
    deepest: dict[str | None, int] = {}
    for column in sorted(plain_ones, key=lambda column: (-column.level, column.inside)):
        name = role_name(column)
        role = role_of(name)
        below = deepest.setdefault(role, column.level) > column.level
        # A file's own `prompt` is a template, and its `score` a total.
        of_file = (
            wrapped
            and column.level == 0
            and (role == "score" or (below and role in ("query", "query_text")))
        )
        if of_file or (below and role == "response" and column.inside == 1):
            name = f"{name} (file)" if of_file else f"given {name}"
        names[column] = ".".join(column.path) if name in names.values() else name
    groups = _name_keys([column for column in columns if column not in names], names)
    headers = distinct_headers([names[column] for column in columns])
    return headers, tuple(h for h, column in zip(headers, columns, strict=True) if column in groups)


def _name_keys(keys: list[Column], names: dict[Column, str]) -> list[Column]:
    """Say what each level of keys stands for. Returns those that are none of the usual things."""
    roles = {role_of(name): column for column, name in names.items()}
    sure = {role_of(name, vague=False) for name in names.values()}
    chat = next((column for column in names if is_conversation(column.first)), None)
    prompt = next((column for column, name in names.items() if is_prompt(name)), None)
    asking = roles.get("query_text") or chat or prompt or roles.get("query")
    answers = "response" in roles or chat or any(isinstance(c.first, str | list) for c in names)
    distinct = {column: list(dict.fromkeys(map(as_text, column.values))) for column in keys}

    def share(column: Column, test: Any) -> float:
        return float(np.mean([bool(test(key)) for key in distinct[column][:200]]))

    def modelness(column: Column) -> tuple[float, int]:
        hinted = role_of(column.name.removesuffix("s")) == "model"
        asks = share(column, re.compile(r"[?？]|\S \S+ |^\d+$|^q\D*\d+$", re.IGNORECASE).search)
        return hinted + share(column, looks_like_model) - asks, -len(distinct[column])

    def recurs(column: Column) -> bool:
        """Whether one query stands under several of its keys."""
        texts = list(map(as_text, asking.values)) if asking else []
        return not asking or len(set(zip(texts, column.values, strict=True))) > len(set(texts))

    left, groups = sorted(keys, key=modelness), []
    for column in [column for column in left if share(column, RUN.fullmatch) == 1]:
        names[column] = "replicate"
        left.remove(column)
    if left and answers and not asking and (len(left) > 1 or modelness(left[0])[0] <= 0.5):
        asking = left.pop(0)
        names[asking] = "query"
    for column in reversed(left):
        if share(column, str.isdecimal) == 1:
            names[column] = (
                "replicate"
                if recurs(column) and len(distinct[column]) < len(column.values)
                else "id"
            )
        elif "model" not in sure and (modelness(column)[0] > 0.5 or recurs(column)):
            names[column] = "model"
            sure.add("model")
        elif (
            asking
            and len(distinct[column]) == len(set(map(as_text, asking.values)))
            and not recurs(column)
        ):
            names[column] = "id"
        else:
            names[column] = "group"
            groups.append(column)
    return groups

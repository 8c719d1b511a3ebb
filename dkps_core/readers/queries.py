"""Decides which rows share a query. A query is all of its input, and an id only stands for that."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dkps_core.caveats import Caveat
from dkps_core.errors import counted, listing
from dkps_core.readers.headers import (
    SYNONYMS,
    aside,
    is_condition,
    is_counter,
    is_setting,
    matching,
    normal,
    role_of,
    wide_name,
)
from dkps_core.readers.rows_read import BLANKS, RowsRead, own_name
from dkps_core.readers.screening import put
from dkps_core.readers.values import as_id, as_text, convert, objects, parsed
from dkps_core.store.input_mapping import InputMapping
from dkps_core.store.query_matching import Asked, group_queries, wording
from dkps_core.store.responses import SAVED_COLUMNS
from dkps_core.store.turns import turns_of

# Ids may start anew for each value of these columns.
_COLLECTIONS = (
    "dataset",
    "task",
    "task_name",
    "benchmark",
    "subject",
    "subset",
    "exam_name",
    "turn",
)
_OPTIONS = ("choices", "options")
# These hold the rest of a query's input.
_INPUTS = (
    "input", "context", "passage", "document", "attachment", "picture", "img", "image", "audio",
    "video", "image_path", "image_url", "image_file", "image_name", "image_id", *_OPTIONS,
)  # fmt: skip
_LETTER = re.compile(
    r"(?:\A|(?<=(?i:answer): )|(?<=(?i:answer) is ))[*(]*([A-Z])(?:[.):*]+(?!\w)|$)", re.MULTILINE
)
_ROW_NUMBER = re.compile(r"\D{0,12}\d{1,7}")


def find_queries(rows: pd.DataFrame, rows_read: RowsRead, options: InputMapping) -> None:
    """Give every row a query: its id, or the id that its text has elsewhere, or its text."""
    by = options.match_by or ("id" if options.query_column else None)
    sides = {key: info["text"] for key, info in rows_read.query_info.items() if "text" in info}
    if by == "text":
        rows_read.query_info |= {text: rows_read.query_info[key] for key, text in sides.items()}
        texts = add_side_texts(rows, rows_read)
        put(rows, "query", np.where(texts == "", rows["query"], convert(texts, as_id)))
        return
    if by is None:
        for column in matching(list(rows), _COLLECTIONS):
            _split_by_column(rows, column, rows[column])
    chats = convert(rows.get("conversation", []), _later_turns)
    by = by or ("id" if chats.any() and _is_simulated(rows[chats != ""]) else None)
    _match(rows, rows_read, sides, by_id=by == "id")
    if by is None:
        if chats.any() and rows["model"].nunique() > 1:
            _split_by_column(rows, "then", chats)
        for column in (*matching(list(rows), _INPUTS), *_other_ids(rows), *_recurring_texts(rows)):
            _split_by_column(rows, column, rows[column])


def add_side_texts(rows: pd.DataFrame, rows_read: RowsRead) -> Any:
    """Give rows without a text the one that a side file has for their id. Returns all texts."""
    if info := rows_read.query_info:
        sides = convert(rows["query"], lambda key: info.get(key, {}).get("text", ""))
        put(rows, "_text", np.where(rows["_text"] == "", sides, rows["_text"]))
    return rows["_text"].to_numpy()


def resolve_letters(rows: pd.DataFrame, caveats: list[Caveat]) -> None:
    """Where a query's options came in several orders, a letter is replaced by its option."""
    for column in matching(list(rows), _OPTIONS)[:1]:
        orders = convert(rows[column], _options)
        listed = pd.DataFrame({"query": rows["query"], "order": orders})[orders.astype(bool)]
        distinct = listed.drop_duplicates()
        shuffled = listed["query"].isin(distinct["query"][distinct.duplicated("query")])
        responses, changed = rows["response"].to_numpy().copy(), 0
        for row in listed.index[shuffled]:
            before, responses[row] = responses[row], _with_option(responses[row], orders[row])
            changed += before != responses[row]
        if changed:
            put(rows, "response", responses)
            put(rows, column, [sorted(o) if o else None for o in orders])
            text = (
                f"The options were shuffled, so in {counted(changed, 'response')} the letter was "
                "replaced by the option that it stands for."
            )
            caveats.append(Caveat("shuffled_options", text))


def _options(cell: Any) -> tuple[str, ...]:
    value = parsed(cell)
    return (
        tuple(map(as_text, value.values() if isinstance(value, dict) else value))
        if isinstance(value, list | dict)
        else ()
    )


def _with_option(response: str, options: tuple[str, ...]) -> str:
    found = [m for m in _LETTER.finditer(response) if ord(m[1]) - ord("A") < len(options)]
    if not found:
        return response
    option = options[ord(found[-1][1]) - ord("A")]
    rest = response[found[-1].end() :]
    return response[: found[-1].start()] + (
        rest.lstrip() if rest.lstrip().startswith(option) else option + rest
    )


def _other_ids(rows: pd.DataFrame) -> Iterator[str]:
    """Without texts, one id may name the template and a second the item that was put in it."""
    for name in matching(list(rows), (*SYNONYMS["query"], "item")):
        repeated = rows.duplicated(["model", "query", "_number"]).any()
        recurs = len(set(convert(rows[name], as_text))) <= 0.7 * len(rows)
        if repeated and recurs and not any(rows["_text"]):
            yield name


def _recurring_texts(rows: pd.DataFrame) -> Iterator[str]:
    """Other columns that may be input: texts that recur, as a model's own words do not."""
    few = rows["query"].nunique() < 3 and rows["model"].nunique() > 1
    for name in rows.columns.difference([*BLANKS, *SAVED_COLUMNS, *_INPUTS], sort=False):
        first = rows[name].iloc[0]
        if not isinstance(first, str) or is_setting(name) or wide_name(name) or role_of(name):
            continue
        if len(first) >= 40 and " " in first and (name == own_name("text") or not aside(name)):
            if len(set(convert(rows[name], as_text))) <= 0.7 * len(rows):
                yield name
        elif few and not (is_counter(first) or is_condition(name)):
            # One instruction, applied to a list of items: every model has the same list.
            cells = pd.Series(convert(rows[name], as_text), rows.index, dtype=object)
            lists = [Counter(own) for _, own in cells.groupby(rows["model"])]
            if len(lists[0]) > 3 and all(own == lists[0] for own in lists):
                yield name


def _later_turns(conversation: Any) -> str:
    """What the user said after the first turn."""
    return "\n\n".join(
        [turn.text for turn in turns_of("", conversation) if turn.speaker == "user"][1:]
    )


def _is_simulated(chats: pd.DataFrame) -> bool:
    """Whether a simulated user words each trial anew, so that only a task's id names the query."""
    firm = chats[(chats["query"] != "") & ~chats["_loose"].astype(bool)]
    again = firm[firm.duplicated("query", keep=False)]
    return len(again) > 0 and again["_text"].nunique() > 1.2 * again["query"].nunique()


def _match(rows: pd.DataFrame, rows_read: RowsRead, sides: dict[str, str], *, by_id: bool) -> None:
    """Name each query by its id, or by its text where the ids do not go one to one with those."""
    ids, texts = rows["query"].to_numpy(), rows["_text"].to_numpy()
    loose = rows["_loose"].to_numpy(dtype=bool) & (texts != "") & (not by_id)
    pairs = dict.fromkeys(zip(ids, texts, strict=True))
    names = {(key, text): key or as_id(text) for key, text in pairs}
    words = {wording(text or sides.get(key) or key) for key, text in pairs}
    if len(pairs) == len(words) == len(set(names.values())) and not (sides and "" in ids):
        put(rows, "query", objects(map(names.__getitem__, zip(ids, texts, strict=True))))
        return
    runs = list(zip(rows["model"].to_numpy(), rows["_source"].to_numpy(), strict=True))
    numbered = set(zip(ids[loose], texts[loose], strict=True))
    if len({key for key, _ in numbered}) > len({text for _, text in numbered}):
        ids = np.where(loose, "", ids)  # they number the responses, and not the queries
    each = list(zip(runs, ids, np.where(by_id & (ids != ""), "", texts), strict=True))
    saved = [Asked(*asked) for asked in dict.fromkeys(each) if asked[1] or asked[2]]
    saved += [
        Asked(None, *pair)
        for pair in ((*sides.items(), *(p for p in pairs if all(p))) if by_id else sides.items())
    ]
    wordings = Counter((asked.run, asked.key) for asked in saved)
    # A name, unlike a number, is its author's word that two wordings are one query.
    trusted = {key for key in set(ids) if by_id or not _ROW_NUMBER.fullmatch(key)}
    trusted -= {key for (_, key), count in wordings.items() if count > 1 and not by_id}
    queries = group_queries(saved, trusted=trusted)
    homes = Counter(key for query in queries for key in query.keys)
    twins = Counter(query.text for query in queries)
    found: dict[Any, tuple[str, str]] = {}
    for query in queries:
        keys, name = query.keys, as_id(query.text)
        if len(keys) == 1 and (homes[min(keys)] == 1 or not name):
            name = min(keys)
        elif twins[query.text] > 1:
            name = f"{name} ({min(keys, default='')})"
        found |= {a: (a.key if by_id and a.key else name, query.text) for a in query.members}
        if side := next((a.key for a in query.members if a.run is None and a.key in sides), None):
            rows_read.query_info.setdefault(name, rows_read.query_info[side])
    labelled = [found.get(asked, ("", "")) for asked in each]
    named, usual = (objects(part) for part in zip(*labelled, strict=True))
    if (named != ids)[loose].any():  # row numbers that fail once are no ids at all
        named = np.where(loose, convert(usual, as_id), named)
    put(rows, "query", named)
    put(rows, "_text", np.where(by_id | (texts == ""), texts, usual))
    if not by_id and (reworded := [min(query.keys) for query in queries if query.reworded]):
        text = (
            f"{counted(len(reworded), 'query')} with one id, such as {listing(reworded[:1])}, had "
            'several wordings, and counts as one. To part them, use `match_by="text"`.'
        )
        rows_read.caveats.append(Caveat("reworded_query", text))


def query_groups(rows: pd.DataFrame, query: Any, count: int) -> Any:
    """Each query's group, where any study gave some. Groups that share a query are one."""
    grouped = rows["_group"].to_numpy() != ""
    if not grouped.any():
        return None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    group, labels = pd.factorize(rows["_group"].to_numpy()[grouped])
    size = count + len(labels)
    links = coo_array((np.ones(len(group)), (query[grouped], count + group)), (size, size))
    return pd.factorize(connected_components(links, directed=False)[1][:count])[0]


def _split_by_column(rows: pd.DataFrame, column: str, cells: Any) -> None:
    """An id or text is several queries where a column divides it alike for all models."""
    kind = normal(column)
    values = convert(
        cells, (lambda c: " | ".join(sorted(_options(c)))) if kind in _OPTIONS else as_text
    )
    usable = (rows["query"].to_numpy() != "") & (values != "") & (rows["_study"].to_numpy() == "")
    columns = {"model": rows["model"], "query": rows["query"], "value": values}
    codes = pd.DataFrame({k: pd.factorize(v)[0] for k, v in columns.items()})
    seen = codes[usable].drop_duplicates()
    reused = seen[seen["query"].isin(seen["query"][seen.duplicated(["model", "query"])])]
    # What is drawn afresh for every call is not shared between models.
    sharing = reused.groupby(["query", "value"]).size().mean()
    if not len(reused) or sharing < 0.6 * reused["model"].nunique():
        return
    # Ollama's `context` holds the reply's tokens.
    if re.match(r"\[\d+, \d+", values[reused.index[0]]):
        return
    ids, texts = rows["query"].to_numpy().copy(), rows["_text"].to_numpy().copy()
    which = np.flatnonzero(codes["query"].isin(reused["query"]) & usable)
    for row in which:
        if kind in _COLLECTIONS:
            ids[row] = f"{values[row]}/{ids[row]}"
        else:
            digest = hashlib.sha256(values[row].encode()).hexdigest()[:8]
            ids[row] = f"{ids[row]} ({values[row] if len(values[row]) < 60 else digest})"
            texts[row] = texts[row] and f"{texts[row]}\n\n{column}: {values[row][:2000]}"
    put(rows, "query", ids)
    put(rows, "_text", texts)

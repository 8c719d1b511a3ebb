"""A table whose columns are known, as rows of responses."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dkps_core.caveats import Caveat
from dkps_core.errors import counted, listing
from dkps_core.readers.headers import FALLBACKS, is_setting, matching, normal, wide_name
from dkps_core.readers.replies import (
    CALL_KEYS,
    FINISH_KEYS,
    Exchange,
    Reply,
    asked,
    exchanges,
    is_blocks,
    is_conversation,
    is_reply,
    replies,
    system_prompt,
)
from dkps_core.readers.rows_read import RowsRead, own_name
from dkps_core.readers.tables.columns import Roles, find_header
from dkps_core.readers.tables.failures import flag_columns, flagged
from dkps_core.readers.turns import Answer, answers, turn_id, turn_text
from dkps_core.readers.values import (
    SEQUENCES,
    as_id,
    as_numbers,
    as_text,
    as_vector,
    convert,
    dig,
    objects,
    parsed,
    plain,
)
from dkps_core.store.responses import Reason

Columns = dict[str, Any]

_REPLICATE = re.compile(
    r"(.*?)(?:[ _.#-]*\(?(?<![a-z])(?:run|rep|replicate|sample|trial|seed)"
    r"[ _#-]*(\d{1,6})\)?| ?\((\d{1,4})\))",
    re.IGNORECASE,
)
_FINISH = set(map(normal, FINISH_KEYS))


@dataclass(frozen=True)
class _Chat:
    """A cell that holds a conversation."""

    turns: list[Exchange]


def melt(layout: Roles, rows_read: RowsRead, fallback_model: str, turn: Any) -> list[Columns]:
    """The standard columns for a long table, or for each model of a wide one."""
    frame, roles = layout.table.columns, layout.roles
    shared: Columns = {"_place": layout.table.places, "model": fallback_model}
    if "model" in roles:
        shared["model"] = convert(frame[roles["model"]], as_text)
    shared |= query_columns(layout)
    if "replicate" in roles:
        shared["_number"] = as_numbers(frame[roles["replicate"]])[0]
    if "run" in roles:
        shared[own_name(roles["run"])] = frame[roles["run"]]
        rows_read.settings[own_name(roles["run"])] = True
    if "score" in roles:
        shared["score"] = frame[roles["score"]]
    parts = _wide(layout) if layout.wide else [_long(layout)]
    if turn is None and "response" in roles:
        for header in matching(layout.free, CALL_KEYS)[:1]:
            pairs = zip(parts[0]["response"], convert(frame[header], parsed), strict=True)
            parts[0]["response"] = objects(
                replies({"content": text, "tool_calls": calls}) if isinstance(text, str) else text
                for text, calls in pairs
            )
    shared = extra_columns(layout) | shared
    if "query_text" in roles and layout.is_chat(roles["query_text"]):
        prompts = convert(frame[roles["query_text"]], lambda cell: system_prompt(parsed(cell)))
        shared.setdefault("system_prompt", prompts)
    shared["_told"] = any(map(is_setting, shared))
    shared["_loose"] = normal(roles.get("query", "")) in (*FALLBACKS["query"], "custom_id")
    rows_read.settings |= dict.fromkeys(layout.table.groups, True)
    return [_finish(layout, rows_read, shared | part, turn) for part in parts]


def query_columns(layout: Roles) -> Columns:
    """Each row's query id and text, where the table has them."""
    frame, roles, columns = layout.table.columns, layout.roles, {}
    if "query" in roles:
        columns["query"] = convert(frame[roles["query"]], as_id)
    if "query_text" in roles:
        cells = frame[roles["query_text"]]
        if layout.is_chat(roles["query_text"]) or _asks_in_turns(layout):
            cells = convert(cells, parsed)
        texts = convert(cells, _asked)
        inputs = matching(layout.free, ("input",))
        if normal(roles["query_text"]) == "instruction" and inputs:  # the Alpaca data set's pair
            given = convert(frame[inputs[0]], as_text)
            texts = objects(f"{a}\n\n{b}".strip() for a, b in zip(texts, given, strict=True))
        columns["_text"] = texts
    return columns


def extra_columns(layout: Roles) -> Columns:
    """The columns without a role. An unnamed one that only numbers the rows is left behind."""
    columns = {}
    for header in (*layout.free, *filter(None, [layout.roles.get("failure")])):
        if re.search("(tokens|logprobs|logits|_ids)$", header) and isinstance(
            dig(layout.cells(header), 0), SEQUENCES
        ):
            continue
        if re.fullmatch(r"column_\d+|index(_level_0)?", normal(header)) and all(
            text.isdigit() for text in layout.sample(header)
        ):
            continue
        name = own_name(header)
        if normal(header) in _FINISH:
            name = "finish_reason"
        elif name == "score":
            name = "score (file)"
        columns[name] = layout.table.columns[header]
    return columns


def _long(layout: Roles) -> Columns:
    frame, roles = layout.table.columns, layout.roles
    part: Columns = {}
    if "response" in roles:
        part["response"] = _cells(layout, roles["response"])
    if "image" in roles:
        part |= {"response": _cells(layout, roles["image"]), "_kind": "image"}
    if "vector" in roles:
        part |= _vectors(frame[roles["vector"]], as_vector)
    elif layout.components:
        values = np.column_stack([as_numbers(frame[header])[0] for header in layout.components])
        part |= _vectors(objects(values), as_vector)
    return part


def _vectors(cells: NDArray[Any], parse: Callable[[Any], Any]) -> Columns:
    vectors = objects(map(parse, cells))
    bad = [v is None and bool(as_text(cell)) for v, cell in zip(vectors, cells, strict=True)]
    reasons = objects(str(Reason.BAD_VECTOR) if wrong else "" for wrong in bad)
    return {"_vector": vectors, "_kind": "vector", "_reason": reasons}


def _wide(layout: Roles) -> list[Columns]:
    frame, parts = layout.table.columns, []
    others = {normal(header): header for header in layout.free}
    for position, header in enumerate(layout.wide):
        name = wide_name(header) or header
        part: Columns = {
            "response": _cells(layout, header),
            "_number": np.full(len(layout.table.places), position),
        }
        if not layout.has_query:  # each row is a model, and each column a query
            part |= {"_text": header, "_number": np.nan}
        key = normal(name)
        repeat = _REPLICATE.fullmatch(name)
        # model_a beside response_a, or chosen_model beside chosen
        if named := others.get(f"model_{key}") or others.get(f"{key}_model"):
            part["model"] = convert(frame[named], as_text)
            layout.roles[f"model {key}"] = named
        elif "model" not in layout.roles:
            name = repeat[1] if repeat else name
            if name and not (wide_name(header) and name.isdigit()) and normal(name) != "response":
                part["model"] = name
        elif layout.has_query and not (name.isdigit() or repeat):  # a way of asking each model
            part["condition"] = name
        for word in ("score", "correct", "rating", "grade"):
            if scored := others.get(f"{key}_{word}") or others.get(f"{word}_{key}"):
                part["score"] = frame[scored]
                layout.roles[f"score {key}"] = scored
        parts.append(part)
    return parts


def _cells(layout: Roles, header: str) -> NDArray[np.object_]:
    """Each cell as a text, or as the replies or the conversation that it holds."""
    cells: Any = layout.table.columns[header]
    firsts = layout.cells(header)
    # A model may well answer with a list or an object, so few printed ones are taken apart.
    listed = all(text[0] == "[" for text in layout.sample(header))
    plural = listed and (normal(header).endswith("s") or _asks_in_turns(layout))
    if plural or any(is_reply(c) or is_conversation(c) or is_blocks(c) for c in firsts):
        cells = convert(cells, parsed)
    elif set(map(type, cells)) <= {str, type(None)}:
        return objects(map(as_text, cells))
    chosen = any(find_header(layout.table, name) == header for name in layout.entry.paths)

    def answered(cell: Any) -> Any:
        if isinstance(cell, str) or not isinstance(cell, (dict, *SEQUENCES)):
            return as_text(cell)
        if is_conversation(cell := plain(cell.tolist() if isinstance(cell, np.ndarray) else cell)):
            return _Chat(exchanges(cell))
        found = replies(cell)
        if found is None and not chosen:
            remedy = f"{listing([layout.path(header)])} holds objects: choose the path to the text"
            raise layout.lacks("the responses as text", f"{remedy} with `response_column=`.")
        return as_text(cell) if found is None else found or ""

    return convert(cells, answered)


def _asked(cell: Any) -> str:
    if isinstance(cell, str) or is_conversation(cell := plain(cell)):
        return asked(cell)
    return asked(cell) or as_text(cell)


def _asks_in_turns(layout: Roles) -> bool:
    """Whether each query is a list of the user's turns, so that a response lists the replies."""
    cells = layout.cells(layout.roles["query_text"]) if "query_text" in layout.roles else []
    return bool(cells) and all(isinstance(c, list) and isinstance(dig(c, 0), str) for c in cells)


def _finish(layout: Roles, rows_read: RowsRead, columns: Columns, turn: Any) -> Columns:
    if set(map(type, columns.get("response", ()))) - {str}:
        columns = _exploded(_by_turn(layout, columns, turn))
    if "score" in columns and columns["score"].dtype.kind != "f":
        given = columns["score"]
        columns["score"], unread = as_numbers(given, verdicts=True)
        if unread:
            count = sum(map(set(unread).__contains__, convert(given, as_text)))
            text = (
                f"{layout.table.file.name}: {counted(count, 'score')} could not be read as "
                f"a number and left blank: {listing(unread, most=3)}. Write them like 1234.5."
            )
            rows_read.caveats.append(Caveat("unread_scores", text))
    failure = layout.roles.get("failure")
    flags = [header for header in (*flag_columns(layout), failure) if header in columns]
    for header in flags if "response" in columns and "_vector" not in columns else ():
        failed = flagged(header, columns[header]) & (
            (columns["response"] == "") | (header == failure)
        )
        if failed.any():
            details = convert(columns[header], lambda value: as_text(value)[:300])
            columns["_reason"] = np.where(
                failed, str(Reason.ERROR), columns.get("_reason", "")
            ).astype(object)
            columns["_detail"] = np.where(
                failed, f"{header}: " + details, columns.get("_detail", "")
            )
    return columns


def _by_turn(layout: Roles, columns: Columns, turn: Any) -> Columns:
    """One row for each conversation, or for each of its chosen turns."""
    chats, texts = list(columns["response"]), columns.get("_text")
    scripted = _asks_in_turns(layout)
    if scripted:
        prompts = convert(layout.table.columns[layout.roles["query_text"]], parsed)
        for row, (turns, cell) in enumerate(zip(prompts, chats, strict=True)):
            if isinstance(turns, list) and isinstance(cell, list) and len(cell) == len(turns):
                chats[row] = _Chat(
                    [Exchange(as_text(q), [a]) for q, a in zip(turns, cell, strict=True)]
                )
    real = [chat.turns for chat in chats if isinstance(chat, _Chat)]
    if not real:
        return columns
    # Worked examples that open every conversation belong to the prompt.
    shared = takewhile(
        lambda turns: all(one == turns[0] for one in turns),
        zip(*(t[:-1] for t in real), strict=False),
    )
    examples = len(list(shared)) if len({tuple(q for q, _ in turns) for turns in real}) > 1 else 0
    from_chat = "query_text" in layout.roles and layout.is_chat(layout.roles["query_text"])
    rows, picked = [], []
    for row, chat in enumerate(chats):
        own = texts[row] if isinstance(texts, np.ndarray) else texts or ""
        found: list[Any] = [Answer(0, own, chat)]
        if isinstance(chat, _Chat):
            turns = chat.turns[examples:]
            said = [exchange.asked for exchange in turns]
            if own in said[1:] and turn in (None, "first"):  # the table says which turn it is about
                turns = [turns[said.index(own)]]
            given = (
                turn_text(said, len(said))
                if scripted and turn is None
                else own * (not (scripted or from_chat))
            )
            found = [
                a._replace(asked=given * (not a.turn) or a.asked or own)
                for a in answers(turns, turn)
            ]
        rows += [row] * len(found)
        picked += found
    taken = {k: v[rows] if isinstance(v, np.ndarray) else v for k, v in columns.items()}
    if "query" in taken:
        taken["query"] = objects(map(turn_id, taken["query"], (answer.turn for answer in picked)))
    return taken | {
        "_text": objects(answer.asked for answer in picked),
        "response": objects([a.reply] if isinstance(a.reply, Reply) else a.reply for a in picked),
        "conversation": objects(answer.conversation for answer in picked),
    }


def _exploded(columns: Columns) -> Columns:
    """One row for each item of a list of replies. A list of the same length goes with it."""
    sizes = [len(cell) if isinstance(cell, list) else 1 for cell in columns["response"]]
    exploded = dict(columns)
    for name, values in columns.items():
        if not isinstance(values, np.ndarray):
            continue
        if name == "score":
            values = convert(values, parsed)
        if values.dtype != object or name == "_vector":
            exploded[name] = np.repeat(values, sizes)
            continue
        exploded[name] = objects(
            item
            for cell, size in zip(values, sizes, strict=True)
            for item in (
                cell
                if isinstance(cell, SEQUENCES)
                and len(cell) == size
                and (size > 1 or name in ("response", "score"))
                else [cell] * size
            )
        )
    cells = [cell if isinstance(cell, Reply) else Reply(cell) for cell in exploded["response"]]
    exploded["response"] = objects(cell.text for cell in cells)
    if any(cell.finish for cell in cells):
        given = exploded.get("finish_reason", [None] * len(cells))
        exploded["finish_reason"] = objects(
            c.finish or g for c, g in zip(cells, given, strict=True)
        )
    if max(sizes, default=0) > 1:
        # Lists count from 0 in every row, which says nothing about which system answered.
        exploded["_number"] = np.full(sum(sizes), np.nan)
    return exploded

"""Which column holds what, guessed from the values where the headers do not say."""

import re
from itertools import permutations, takewhile

import pandas as pd

from dkps_core.errors import InputError
from dkps_core.readers.headers import (
    aside,
    is_prompt,
    is_setting,
    looks_like_model,
    normal,
    role_of,
)
from dkps_core.readers.replies import exchanges, is_answered
from dkps_core.readers.tables.columns import LONG, Roles, choose_response
from dkps_core.readers.values import as_text, convert

# A time, a digest or the id of a call, none of which another model's row would share.
_OF_A_CALL = re.compile(
    r"\d\d:\d\d|\d-\d\d-\d\d|[0-9a-f]{8}|^[\[{]|^(req|resp?|call|msg|run)[\W_\d]"
)
_ASKS = re.compile(r"[?？]| \S+ |^q\w*\W?\d+$", re.IGNORECASE)


def guess_from_values(layout: Roles) -> None:
    """Fill the roles that the headers left open. A table is judged alone, whatever lies by it."""
    roles = layout.roles
    if layout.has_query and layout.has_responses and "response" not in layout.vague:
        asked = layout.sample(roles.get("query") or roles["query_text"])
        if (
            layout.is_open("model")
            and not layout.wide
            and (len(asked) > 99 or len(set(asked)) < len(asked))
        ):
            _cross(layout, list(filter(layout.names_models, layout.free)))
        return
    if not layout.wide:
        _cross(layout, layout.free)
    if not layout.has_query and not layout.has_responses:
        _find_queries(layout)
    elif not layout.has_query and "response" not in layout.vague:
        _find_input(layout)
    if not layout.has_query or (layout.has_responses and "response" not in layout.vague):
        return
    if layout.entry.response_column == "" or ("model" not in roles and _guess_wide(layout)):
        return
    texts, vague = text_columns(layout), roles.get("response")
    if vague:  # `answer` beside a far longer text is a key, or an extract
        texts = [h for h in texts if layout.length(h) > 5 * layout.length(vague) < 100]
    if len(texts) == 1 and "model" not in roles and looks_like_model(texts[0]):
        layout.wide, layout.grounds["wide"] = texts, "values"
        roles.pop("response", None)
    elif texts and roles.keys() & {"query_text", "model"}:
        choose_response(layout, sorted(texts, key=layout.length, reverse=True))
        layout.grounds["response"] = "values"


def prefer_trace(layout: Roles) -> None:
    """A response that only ends an agent's conversation gives way to the whole of that."""
    if (header := layout.roles.get("response")) is None or "response" in layout.grounds:
        return
    for chat in filter(layout.is_chat, layout.table.columns):
        turns = [
            turn for cell in filter(is_answered, layout.cells(chat)) for turn in exchanges(cell)
        ]
        ends = {turn.replies[-1].text for turn in turns if turn.replies}
        if any(len(turn.replies) > 1 for turn in turns) and not ends.isdisjoint(
            map(as_text, layout.cells(header))
        ):
            layout.roles["response"] = chat


def text_columns(layout: Roles) -> list[str]:
    """The free columns that could hold responses: texts that are neither notes nor categories."""

    def varies(sample: list[str]) -> bool:
        return len(set(sample)) > min(2, len(sample) // 3)

    texts = [
        header
        for header in layout.free
        if not (aside(header) or is_prompt(header) or is_setting(header))
        and header not in layout.table.outer
        and role_of(header) in (None, "response")
        and layout.has_words(header)
        and (looks_like_model(header) or varies(layout.sample(header)))
    ]
    longest = max(map(layout.length, texts), default=0)

    def is_category(header: str) -> bool:
        sample = layout.sample(header)
        return layout.length(header) < min(25, longest / 3) and len(set(sample)) <= len(sample) / 2

    return [h for h in texts if looks_like_model(h) or not (is_category(h) or layout.is_key(h))]


def _guess_wide(layout: Roles) -> bool:
    """Take the columns that hold one model each, if there are several."""
    texts, outer = text_columns(layout), layout.table.outer
    named = [h for h in layout.free if looks_like_model(h) and not (aside(h) or is_prompt(h))]
    named = [h for h in named if h not in outer]
    # Models that answer with a number, with yes or no, or not at all, are known by name alone.
    if len(named) > 1 and ("response" not in layout.roles or set(named) & set(texts)):
        texts = [h for h in layout.free if h in texts or h in named]
    texts = [h for h in texts if not (h.endswith("_model") and layout.names_models(h))]
    vague = layout.roles.get("response")
    if len(texts) < 2 or (
        vague and not named and 2 * max(map(layout.length, texts)) < layout.length(vague)
    ):
        return False
    layout.wide = texts
    layout.grounds["wide"] = "header" if set(texts) == set(named) else "values"
    for role in ("response", "score"):
        layout.roles.pop(role, None)
    return True


def _cross(layout: Roles, candidates: list[str]) -> None:
    """Models and queries are the two columns whose values cross."""
    roles, rows = layout.roles, len(layout.table.places)
    query = roles.get("query") or roles.get("query_text")
    filled = filter(layout.sample, candidates)
    usable = [header for header in filled if header.endswith("_id") or not aside(header)][:12]
    models = [h for h in usable if layout.length(h) < 60 and layout.has_words(h) and not aside(h)]
    if "model" in roles or not layout.is_open("model"):
        models = [roles["model"]] if "model" in roles and not query else []
    elif looks_like_model(layout.table.file.path.stem):
        models = list(filter(layout.names_models, models))
    queries = [query] if query else usable
    names = dict.fromkeys([*models, *queries] if models else [])
    cells = {header: convert(layout.table.columns[header], as_text) for header in names}
    codes = {header: pd.factorize(values)[0] for header, values in cells.items()}
    ranked = []
    for a, b in permutations(names, 2):
        n, m = codes[a].max(initial=0) + 1, codes[b].max(initial=0) + 1
        crossed = (
            a in models
            and b in queries
            and (cells[a] == "").mean() < 0.1
            and min(n, m) > 1
            and n * m <= 1.5 * rows
        )
        if crossed and len(pd.unique(codes[a] * m + codes[b])) > 0.66 * n * m:
            ranked.append((layout.names_models(a), n * m, layout.length(b), a, b))
    if not ranked:
        return
    *_, model, asked = max(ranked)
    if {model, asked} <= {*cells[model], *cells[asked]}:
        raise InputError(
            f"{layout.table.file.name} has no header row. Add one that names the columns, such as "
            "model, query and response."
        )
    for role, header in (("model", model), ("query", asked)):
        if header not in roles.values():
            roles[role], layout.grounds[role] = header, "values"


def _find_queries(layout: Roles) -> None:
    """For a table without a query header: one with queries as its headers, or a wide one."""
    if "model" in layout.roles:
        if len(asked := list(filter(_ASKS.search, layout.free))) > 1:
            layout.wide, layout.grounds["wide"] = asked, "values"
        return
    # Only the first column of words is taken: any other is more likely a model.
    texts = text_columns(layout)
    first = next((h for h in layout.free if layout.has_words(h) or role_of(h) == "query_text"), "")
    first = first or next(iter(layout.free), "")
    wordy = sum(layout.length(header) >= 10 for header in texts)
    usable = first in texts or re.fullmatch(r"column \d+", first)
    named = sum(map(looks_like_model, texts))
    if usable and not looks_like_model(first) and (wordy > 2 or named > 1):
        layout.roles["query_text"], layout.grounds["query_text"] = first, "values"


def _find_input(layout: Roles) -> None:
    """What was responded to: scripts write it before the response, and it tells the rows apart."""
    responses = {layout.roles.get("response"), *layout.wide}
    before = set(takewhile(lambda header: header not in responses, layout.table.columns))
    # Among several models, a query's name would have crossed with theirs.
    alone = "model" not in layout.roles or len(set(layout.sample(layout.roles["model"]))) < 2
    ranked = []
    for header in filter(layout.has_words, layout.free):
        sample, length, name = layout.sample(header), layout.length(header), normal(header)
        other = aside(header) not in (None, "a description", "the input") or is_setting(header)
        varied = header in before and len(set(sample)) > 1 and not other
        worded = name in ("message", "text") or (varied and length >= LONG and " " in sample[0])
        named = alone and varied and len(set(sample)) > max(2, len(sample) / 2)
        if worded or (named and not (layout.names_models(header) or _OF_A_CALL.search(sample[0]))):
            ranked.append((worded, len(set(sample)), length, header))
    if ranked and layout.is_open("query_text"):
        layout.roles["query_text"], layout.grounds["query_text"] = max(ranked)[-1], "values"

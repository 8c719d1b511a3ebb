"""Gives a reason to every row that cannot be used, or that the user wants left out."""

from typing import Any

import numpy as np
import pandas as pd

from dkps_core._engine.types import BoolArray
from dkps_core.caveats import Caveat, without_kinds
from dkps_core.errors import InputError, counted, listing
from dkps_core.readers.headers import matching
from dkps_core.readers.values import as_text, convert
from dkps_core.store import text_faults
from dkps_core.store.input_mapping import InputMapping
from dkps_core.store.responses import FAILURES, STAND_INS, Reason
from dkps_core.store.text_cleaning import cleaned, is_plain


def in_use(rows: pd.DataFrame) -> BoolArray:
    used: BoolArray = rows["_reason"].to_numpy() == ""
    return used


def leave_out(rows: pd.DataFrame, which: Any, reason: Reason, detail: Any = None) -> None:
    """Give a reason to those of some rows that have none yet."""
    which = np.asarray(which, dtype=bool) & in_use(rows)
    if which.any():
        put(rows, "_reason", np.where(which, reason.value, rows["_reason"].to_numpy()))
        if detail is not None:
            put(rows, "_detail", np.where(which, detail, rows["_detail"].to_numpy()))


def put(rows: pd.DataFrame, column: str, values: Any) -> None:
    """Set a column of plain objects, which pandas would otherwise copy into Arrow."""
    rows[column] = pd.Series(values, index=rows.index, dtype=object)


def screen(rows: pd.DataFrame, options: InputMapping, caveats: list[Caveat]) -> None:
    """Clean the texts as asked, and leave out the rows that lack a name, a query or a response."""
    leave_out(rows, rows["model"].to_numpy() == "", Reason.NO_MODEL)
    leave_out(rows, rows["query"].to_numpy() == "", Reason.NO_QUERY)
    text, vector = (rows["_kind"].to_numpy() == kind for kind in ("text", "vector"))
    fresh = text & (rows["_study"].to_numpy() == "")
    _clean(rows, text, fresh, options, caveats)
    responses = rows["response"].to_numpy()
    # A row's own word on how its call ended comes first, and the words of its response last.
    ends = np.full(len(rows), "", dtype=object)
    if "finish_reason" in rows:
        ends = convert(rows["finish_reason"], lambda end: as_text(end).lower())
        flags = convert(ends, text_faults.FAILED_CALL.fullmatch).astype(bool)
        leave_out(rows, fresh & flags, Reason.ERROR, "finish_reason: " + ends)
    leave_out(rows, ~vector & (responses == ""), Reason.EMPTY)
    errors, asked = np.zeros(len(rows), dtype=bool), _texts(rows)
    unsaid = np.flatnonzero(fresh & (ends == ""))
    errors[unsaid] = list(map(text_faults.is_api_error, responses[unsaid], asked[unsaid]))
    if options.failure_texts:
        errors |= rows["response"].isin(list(map(as_text, options.failure_texts)))
    if errors.any():
        leave_out(rows, errors, Reason.ERROR, convert(responses, lambda text: text[:300]))
    _keep_one_kind(rows, caveats)
    if vector.any():
        _screen_vectors(rows)


def _clean(
    rows: pd.DataFrame,
    text: BoolArray,
    fresh: BoolArray,
    options: InputMapping,
    caveats: list[Caveat],
) -> None:
    """Remove what was saved with an answer. Rows read before change only on request."""
    reasoning, echo = options.strip_reasoning, options.strip_echo
    at = np.flatnonzero((fresh if reasoning is None and echo is None else text) & in_use(rows))
    responses = rows["response"].to_numpy().copy()
    originals = (
        rows["original"].to_numpy().copy() if "original" in rows else np.full(len(rows), None)
    )
    kept = pd.notna(originals[at]) & ~fresh[at]
    saved, asked = np.where(kept, originals[at], responses[at]), _texts(rows)[at]
    before = saved if False in (reasoning, echo) else responses[at]
    # Models restate a question now and then. A script that saves the prompt does so every time.
    echoes = np.array(list(map(text_faults.echo_end, before, asked)), dtype=bool)
    if echo is None and echoes.any():
        habits = pd.Series(echoes).groupby(rows["model"].to_numpy()[at])
        echoes &= (habits.transform("mean") >= 0.9) & (habits.transform("sum") > 1)
    after = before.copy()
    for row in np.flatnonzero(echoes | ~np.fromiter(map(is_plain, before), bool)):
        habit = bool(echoes[row]) or None
        chosen = reasoning, habit if echo is None else echo
        own = chosen if fresh[at[row]] else (bool(reasoning), bool(echo))
        after[row] = cleaned(before[row], asked[row], reasoning=own[0], echo=own[1])
    if (changed := after != responses[at]).any():
        responses[at], originals[at] = after, saved
        originals[at[after == saved]] = None
        put(rows, "response", responses)
        put(rows, "original", originals)
        caveats[:] = without_kinds(caveats, "cleaned")
    if changed.any() and None in (reasoning, echo) and (changed & fresh[at]).any():
        note = (
            f"Reasoning, echoed prompts or chat tokens were removed from "
            f"{counted(changed.sum(), 'response')}. To keep them, use `strip_reasoning=False` and "
            "`strip_echo=False`."
        )
        caveats.append(Caveat("cleaned", note))


def leave_out_retried(rows: pd.DataFrame) -> None:
    """A failure is none where a later row of its file has the same model, query and number."""
    if in_use(rows).all():
        return
    failed = rows["_reason"].isin(list(map(str, FAILURES))) & rows["_number"].notna()
    if failed.any():
        tried = rows[failed | in_use(rows)]
        again = tried.duplicated(["_source", "model", "query", "_number"], keep="last")
        retried = failed & again.reindex(rows.index, fill_value=False)
        put(rows, "_reason", np.where(retried, Reason.SUPERSEDED.value, rows["_reason"]))


def leave_out_rejudged(rows: pd.DataFrame) -> None:
    """A response that has a row for each of its judges counts once."""
    if judges := matching(list(rows), ("judge", "judge_model", "judge_name", "grader", "rater")):
        same = rows[["_source", "model", "query", "response"]]
        again = same.groupby([*same, convert(rows[judges[0]], as_text)]).cumcount()
        leave_out(rows, same.assign(n=again).duplicated(), Reason.DUPLICATE, "for another judge")


def _texts(rows: pd.DataFrame) -> Any:
    return np.where((texts := rows["_text"].to_numpy()) == "", rows["query"].to_numpy(), texts)


def apply_choices(rows: pd.DataFrame, options: InputMapping, caveats: list[Caveat]) -> None:
    """Apply the remedies that the user asked for."""
    if options.keep_failures:
        if (rows["_kind"][in_use(rows)] != "text").any():
            raise InputError(
                "Only text can stand in for a failure. Leave out `keep_failures=True`."
            )
        for reason, stand_in in STAND_INS.items():
            failed = (rows["_reason"] == reason.value) & (rows["_kind"] == "text")
            failed &= (rows["model"] != "") & (rows["query"] != "")
            put(rows, "response", np.where(failed, stand_in, rows["response"]))
            put(rows, "_reason", np.where(failed, "", rows["_reason"]))
            if failed.any():
                note = f"{counted(failed.sum(), reason.value)} kept, as the text {stand_in}."
                caveats.append(Caveat("failures_kept", note))
    if options.drop_broken:
        used = rows[in_use(rows) & (rows["_kind"] == "text")]
        texts = used["response"].to_numpy()
        loops = np.array([text_faults.is_loop(text) for text in texts], dtype=bool)
        told, seen = text_faults.cut_off(
            texts, pd.factorize(used["model"])[0], used.get("finish_reason")
        )
        for which, detail in (
            (loops, "repetition loop"),
            (told | seen, "cut off at the token limit"),
        ):
            leave_out(rows, rows.index.isin(used.index[which]), Reason.BROKEN, detail)
    if options.first_replicates is not None:
        used = rows[in_use(rows)]
        used = used.iloc[np.argsort(used["_number"].to_numpy(dtype=float), kind="stable")]
        rank = used.groupby(["model", "query"], sort=False).cumcount().reindex(rows.index)
        leave_out(rows, rank >= options.first_replicates, Reason.LATER_REPLICATE)


def _keep_one_kind(rows: pd.DataFrame, caveats: list[Caveat]) -> None:
    kinds = rows["_kind"][in_use(rows)].value_counts()
    if len(kinds) > 1:
        other = rows["_kind"] != kinds.index[0]
        note = (
            f"Most responses are of the kind “{kinds.index[0]}”, and one map holds one kind. Read "
            f"{listing(rows['_source'][other & in_use(rows)].unique(), most=3)} separately."
        )
        caveats.append(Caveat("unused_file", note))
        leave_out(rows, other, Reason.OTHER_KIND)


def _screen_vectors(rows: pd.DataFrame) -> None:
    vector = (rows["_kind"] == "vector").to_numpy()
    vectors = rows["_vector"].to_numpy()
    widths = np.array([len(v) if isinstance(v, np.ndarray) else 0 for v in vectors])
    broken = np.array(
        [w > 0 and not np.isfinite(v).all() for v, w in zip(vectors, widths, strict=True)]
    )
    absent = [bad and np.isnan(v).all() for v, bad in zip(vectors, broken, strict=True)]
    leave_out(rows, vector & ((widths == 0) | absent), Reason.EMPTY)
    leave_out(rows, broken, Reason.BAD_VECTOR, "it holds NaN or infinity")
    used = rows[in_use(rows) & vector].assign(_width=widths[in_use(rows) & vector])
    uneven = used[used["_width"] != used.groupby("query")["_width"].transform("first")]
    if len(uneven):
        odd = uneven.iloc[0]
        usual = used[used["query"] == odd["query"]].iloc[0]
        raise InputError(
            f"{odd['_source']}, {odd['_unit']} {odd['_place']}: "
            f"on query {listing([odd['query']])}, "
            f"{listing([odd['model']])} has a vector of {odd['_width']:,} numbers and "
            f"{listing([usual['model']])} one of {usual['_width']:,}. Make them with one embedder."
        )

"""What is absent: calls, scores, responses that failed, and rows that could not be read."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dkps_core.caveats import of_kind
from dkps_core.errors import counted
from dkps_core.health.batch import EXAMPLES, Batch, excerpt, subject
from dkps_core.health.findings import Example, Finding, Remedy
from dkps_core.smoothing import has_texts
from dkps_core.store.responses import FILE_FAULTS, STAND_INS, Reason
from dkps_core.store.text_faults import spelt_alike

UNUSED_FILE = "unused_file"


def check(batch: Batch) -> Iterator[Finding]:
    yield from _unreadable(batch)
    yield from _absent_calls(batch)
    yield from _failures(batch)
    calls, table = batch.calls, batch.responses.table
    yield from batch.faulty_rows(
        ~calls.asked[batch.query],
        "response",
        " to queries that "
        + ("are not in the list" if batch.has_list else "few models were asked"),
        kind="unlisted_queries",
        weight=0,
        meaning="Their ids or their wording may have changed.",
    )
    if "score" in table:
        unscored = table["score"].isna().to_numpy()
        if unscored.any():
            unscored = unscored & ~table["response"].isin(STAND_INS.values()).to_numpy()
        yield from batch.faulty_rows(
            unscored & (np.bincount(batch.model, ~unscored, batch.n) > 0)[batch.model],
            "response",
            " without a score",
            kind="missing_scores",
            meaning="A mean score rests on the others, which may be the easier ones.",
            advice="Grade them again.",
        )


def _unreadable(batch: Batch) -> Iterator[Finding]:
    files, left_out = batch.responses.files, batch.responses.left_out
    unused = of_kind(batch.responses.caveats, UNUSED_FILE)
    if notes := [*files["note"][files["read as"] == "unreadable"], *unused]:
        yield Finding(
            kind="unreadable_files",
            severity="problem",
            title="Some files could hold responses, and were not read",
            meaning="Any responses in them are missing, and unchecked.",
            advice="Do as each message says, or remove a file that holds no responses.",
            examples=tuple(Example("", "", str(note)) for note in notes[:EXAMPLES]),
        )
    lost = left_out[left_out["reason"].isin(list(map(str, FILE_FAULTS)))]
    if len(lost):
        share = len(lost) / (len(lost) + len(batch.responses))
        yield Finding(
            kind="unreadable_rows",
            title=f"{counted(len(lost), 'row')} could not be used: "
            + ", ".join(lost["reason"].unique()),
            meaning="They are missing from the map. Where a row was split in the wrong place, the "
            "row before it may be cut short too.",
            advice="Mend these places. A cell with a separator or a line break needs quotes.",
            count=len(lost),
            shares=dict.fromkeys(batch.models, share),
            examples=_examples(batch, lost, "reason"),
        )


def _absent_calls(batch: Batch) -> Iterator[Finding]:
    calls = batch.calls
    if not calls.absent.any():
        return
    tally = batch.tally(calls.absent)
    sparsest = batch.responses.model_info.index.get_indexer(tally["models"])
    examples = []
    for model in sparsest[:EXAMPLES]:
        lacking = calls.lacking(model)
        text = f"It lacks calls on {len(lacking):,} of {calls.asked.sum():,} queries, such as this."
        examples.append(
            Example(batch.models[model], excerpt(calls.texts.iloc[lacking[0]], 120), text)
        )
    whole = np.bincount(calls.query[calls.short == 0], minlength=len(calls.texts)) == batch.n
    remedies: tuple[Remedy, ...] = ()
    answered = np.bincount(batch.cell_model, minlength=batch.n)
    # Such a "model" is often a column of notes, or a run that stopped at once.
    nearly_empty = batch.names(np.flatnonzero(4 * answered <= np.median(answered)))
    if nearly_empty and not spelt_alike(batch.models):  # merging those loses nothing
        remedies += batch.dropping(nearly_empty)
    apart = not (batch.answered @ batch.answered.T).toarray().all()
    if apart and has_texts(batch.responses.query_info):
        remedies += (Remedy("Compare through similar queries", {"missing": "smooth"}),)
    yield Finding(
        kind="missing_cells",
        title=f"{tally['count']:,} of {calls.total.sum():,} calls are absent, for "
        + subject(tally["models"]),
        meaning="The run may have stopped early, and the absent calls may be the harder ones."
        + " Each pair of models is compared on the queries that both answered." * (batch.n > 1),
        advice="Collect the missing responses."
        + " Some models share no query: check that their ids or wordings agree." * apart,
        queries=tuple(calls.texts.index[calls.asked & ~whole]),
        examples=tuple(examples),
        remedies=remedies,
        **tally,
    )


def _failures(batch: Batch) -> Iterator[Finding]:
    failed = batch.calls.failed
    keep = (Remedy("Count failures as responses", {"keep_failures": True}),) * batch.is_text
    model = batch.responses.model_info.index.get_indexer(failed["model"])
    if silent := tuple(failed["model"][model < 0].unique()):
        yield Finding(
            kind="silent_models",
            severity="problem",
            title=f"{subject(silent, 2)} gave no usable response",
            meaning="Every response was empty or an error, so there is nothing to map.",
            advice="Check the model's name, key and token limit, and run it again.",
            models=silent,
            examples=_examples(batch, failed[model < 0], "model"),
            remedies=keep,
        )
    failed = failed[model >= 0]
    if not len(failed):
        return
    errors = int((failed["reason"] == Reason.ERROR.value).sum())
    counts = [(len(failed) - errors, Reason.EMPTY.value), (errors, Reason.ERROR.value)]
    yield Finding(
        kind="failed_responses",
        title=" and ".join(counted(count, what) for count, what in counts if count)
        + f", from {subject(failed['model'].unique())}",
        meaning="They count as missing. If a model fails on the hardest queries, leaving those "
        "out hides the failure.",
        advice="Run them again; a reasoning model that returns nothing often needs more tokens.",
        queries=tuple(failed["query"].unique()),
        examples=_examples(batch, failed, "model"),
        remedies=keep,
        **batch.tally(np.bincount(model[model >= 0], minlength=batch.n)),
    )


def _examples(batch: Batch, rows: pd.DataFrame, varied: str) -> tuple[Example, ...]:
    rank = rows.groupby(varied).cumcount().to_numpy()
    texts = batch.responses.query_info["text"]
    return tuple(
        Example(
            row.model,
            excerpt(texts.get(row.query, row.query), 120),
            f"{row.source}, {row.place}: {row.reason}"
            + (row.detail and f" ({excerpt(row.detail)})"),
        )
        for row in rows.iloc[np.argsort(rank, kind="stable")[:EXAMPLES]].itertuples()
    )

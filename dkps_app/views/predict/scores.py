"""The two ways to give the models' scores: upload a table, or type them."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from dkps_app import uploads, widgets
from dkps_app.datasets import edits
from dkps_app.datasets.dataset import Dataset
from dkps_app.state import workspace
from dkps_core.errors import InputError, listing
from dkps_core.prediction.targets import column_values, target_columns

OPEN = "giving scores"
_ERROR, _NOTES = "score error", "score notes"
_ROW_PIXELS, _MOST_ROWS = 35, 7


def give(dataset: Dataset, target: str | None) -> None:
    """Draw both ways. The typed table starts from the values of `target`."""
    from dkps_core.readers import read_model_table

    typing, upload = st.container(border=True).columns([5, 2])
    with upload:
        label = "Or upload a table: one row a model, with its name and its scores or classes"
        if files := uploads.take(label, "scores", many=False):
            _attach(dataset, lambda: read_model_table(files[0]))
    with typing:
        _type(dataset, target)


def report(dataset: Dataset) -> None:
    """What became of the latest scores that were given."""
    if message := dataset.settings.private.get(_ERROR):
        widgets.error(message)
    widgets.caveats(dataset.settings.private.get(_NOTES, ()))


def _type(dataset: Dataset, target: str | None) -> None:
    assert dataset.study is not None
    info = dataset.study.model_info
    known = column_values(dataset.study, target) if target else pd.Series(None, info.index, object)
    stray = known.notna() & pd.to_numeric(known, errors="coerce").isna()
    first = known.isna() | (stray & (stray.mean() < 0.5))  # they are the ones to fill in or mend
    known = pd.concat([known[first], known[~first]])
    shown = known.map(lambda value: f"{value:.6g}" if isinstance(value, float) else str(value))
    shown = shown.where(known.notna(), "")
    with st.form("typed scores", border=False):
        typed = st.data_editor(
            pd.DataFrame({"model": shown.index, "value": shown.to_numpy()}, dtype="string"),
            disabled=["model"],
            hide_index=True,
            height=_ROW_PIXELS * (1 + min(len(shown), _MOST_ROWS)) + 3,
            column_config={
                "model": st.column_config.TextColumn("Model", width=200),
                "value": st.column_config.TextColumn("Score or class", width=110),
            },
            key=f"typed {dataset.id} {target} {hash(tuple(shown.items()))}",
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Save as", target if target in info else "score", width=240)
            submitted = st.form_submit_button("Use these", type="primary")
    if submitted:
        values = typed.set_index("model")["value"].fillna("").str.strip().astype(object)
        values = values.where(values != shown, known)  # untouched ones keep all their digits
        table = values.replace("", None).to_frame((name or "").strip() or "score")
        _attach(dataset, lambda: table, typed=True)


def _attach(dataset: Dataset, read: Callable[[], pd.DataFrame], *, typed: bool = False) -> None:
    """Add a table's columns to the data set, as the Data page does, and rerun.

    A blank that was typed clears a value. A blank in an upload leaves it.
    """
    from dkps_core.readers import join_model_table

    assert dataset.study is not None
    try:
        table = read()
        joined = join_model_table(dataset.study.model_info[[]], table)
        if joined.model_info.isna().all(axis=None):
            raise InputError(
                f"That gives no value for any model here, such as "
                f"{listing(dataset.study.models[:3])}. Check that the names agree."
            )
        workspace().edit(edits.describe(joined.model_info, blanks_clear=typed))
    except InputError as error:
        dataset.settings.private[_ERROR] = str(error)
        st.rerun()
    fresh = workspace().dataset
    notes: list[str] = list(joined.caveats[:1] if joined.unmatched else ())
    if usable := [name for name in target_columns(fresh.study or dataset.study) if name in table]:
        fresh.settings["predict target"] = usable[0]
    else:
        notes.append("That table gives these models no varied scores and no shared classes.")
    fresh.settings.private |= {_NOTES: notes, _ERROR: None, OPEN: False}
    st.rerun()

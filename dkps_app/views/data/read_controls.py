"""A control for each option of reading that is not about one table's columns or one model."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from dkps_app.datasets import edits
from dkps_app.datasets.record import Record
from dkps_app.views.data.changes import make
from dkps_core.display.remedies import OPTIONS
from dkps_core.store.input_mapping import IMAGE_LAYOUTS
from dkps_core.store.responses import KEY_COLUMNS, SAVED_COLUMNS, ResponseSet

_SWITCHES = ("merge_similar", "keep_failures", "drop_broken")
_CLEANING = {None: "Where certain", True: "Wherever it seems so", False: "No"}


def show(record: Record, responses: ResponseSet) -> None:
    now, key = record.options, f"{record.id} {len(record.recipe.edits)}"
    left, right = st.columns(2, gap="medium")
    with left, st.form(f"from files {key}"):
        st.caption("How the files are read")
        chosen = _from_files(now, key)
        if st.form_submit_button("Read again"):
            _make({name: value for name, value in chosen.items() if value != now.get(name)})
    with right, st.form(f"revisions {key}"):
        st.caption("What is done to the responses. Undo takes it back.")
        chosen = _revisions(responses, now, key)
        if st.form_submit_button("Apply"):
            given = {name: value for name, value in chosen.items() if value or value == ""}
            _make({name: value for name, value in given.items() if value != now.get(name)})


def _from_files(now: Mapping[str, Any], key: str) -> dict[str, Any]:
    """The options that hold for every file. None leaves one to be guessed."""

    def choose(
        name: str, options: Sequence[str], help: str, unset: str = "As guessed", **more: Any
    ) -> Any:
        shown = list(dict.fromkeys([*options, *filter(None, [now.get(name)])]))
        return st.selectbox(
            OPTIONS[name].control,
            shown,
            shown.index(now[name]) if now.get(name) else None,
            placeholder=unset,
            help=help,
            key=f"{name} {key}",
            **more,
        )

    cleaning = {
        name: st.radio(
            OPTIONS[name].control,
            _CLEANING,
            list(_CLEANING).index(now.get(name)),
            format_func=_CLEANING.__getitem__,
            horizontal=True,
            key=f"{name} {key}",
        )
        for name in ("strip_reasoning", "strip_echo")
    }
    return cleaning | {
        "encoding": choose(
            "encoding",
            ("utf-8", "utf-16-le", "cp1252", "cp1251", "gb18030", "shift_jis"),
            "For every file that is given none under Columns. You can also type another.",
            accept_new_options=True,
        ),
        "match_by": choose("match_by", ("id", "text"), "What makes two rows the same query."),
        "turn": choose(
            "turn",
            ("first", "last", "all"),
            "Read one reply, or all of them as separate queries. You can also type a number.",
            "The whole conversation",
            accept_new_options=True,
        ),
        "on_tie": choose("on_tie", ("first",), "Where two columns could be the response.", "Ask"),
        "image_layout": choose("image_layout", IMAGE_LAYOUTS, "For a tree of images or texts."),
    }


def _revisions(responses: ResponseSet, now: Mapping[str, Any], key: str) -> dict[str, Any]:
    columns = [
        "file",
        *responses.table.columns.difference([*KEY_COLUMNS, *SAVED_COLUMNS, "file"], sort=False),
    ]
    chosen: dict[str, Any] = {
        name: st.checkbox(
            OPTIONS[name].control, (on := bool(now.get(name))), f"{name} {key}", disabled=on
        )
        for name in _SWITCHES
    }
    split, first = st.columns(2)
    chosen["split_by"] = split.selectbox(
        OPTIONS["split_by"].control,
        ["", *columns],
        None,
        format_func=lambda column: column or "none",
        placeholder=_shown(now["split_by"]) if "split_by" in now else "As it is",
        help="Tell apart systems that share a model's name. With none, runs under different "
        "settings count as replicates.",
        key=f"split {key}",
    )
    chosen["first_replicates"] = first.number_input(
        OPTIONS["first_replicates"].control,
        1,
        value=now.get("first_replicates"),
        placeholder="All",
        key=f"first {key}",
    )
    hint = "\n".join(now.get("failure_texts", ["One a line"]))
    texts = st.text_area(
        OPTIONS["failure_texts"].control, placeholder=hint, height=68, key=f"failed {key}"
    )
    return chosen | {"failure_texts": [line.strip() for line in texts.split("\n") if line.strip()]}


def _make(options: Mapping[str, Any]) -> None:
    words = [
        OPTIONS[name].control + ("" if value is True else f": {_shown(value)}")
        for name, value in options.items()
    ]
    if words:
        make(edits.change("; ".join(words), **options))


def _shown(value: Any) -> str:
    if value is None or value is False:
        return "as guessed" if value is None else "no"
    return ", ".join(value)[:80] if isinstance(value, list) else str(value or "none")

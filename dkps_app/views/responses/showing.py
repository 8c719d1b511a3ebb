"""Questions and responses on a page: whole, legible, folded where long, and inert."""

from functools import cache
from typing import TYPE_CHECKING, Any

import pandas as pd
import streamlit as st

from dkps_app import widgets
from dkps_core.formatting.escaping import escape
from dkps_core.store.turns import turns_of
from dkps_core.study import Study

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_LONGEST = 20_000
_FOLDED_CHARACTERS, _FOLDED_LINES = 300, 5
_PICTURES_ACROSS = 3


def show_question(text: object) -> None:
    st.html(_folded(str(text), "dkps-question", markdown=False))


def show_responses(study: Study, rows: pd.DataFrame, named: str | None = None) -> None:
    """Rows of the study's table, with identical ones shown once. Whose each is follows `named`."""
    if study.table is None:
        st.caption("This study holds only vectors, so there are no responses to show.")
        return
    if rows.empty:
        st.caption("No response to this query.")
    groups = [same for _, same in rows.groupby("response", sort=False)]
    columns = st.columns(_PICTURES_ACROSS) if study.kind == "image" and len(groups) > 1 else None
    for at, same in enumerate(groups):
        row = same.iloc[0]
        notes = [] if named is None else [named + ", ".join(same["model"].unique())]
        notes += [f"{len(same):,} identical responses"] * (len(same) > 1)
        with columns[at % len(columns)] if columns else st.container(gap="xxsmall"):
            if notes:
                widgets.caption(" · ".join(notes))
            show_response(study, row["response"], row.get("conversation"), row.get("original"))


def show_response(study: Study, response: str, conversation: Any = None, saved: Any = None) -> None:
    """`conversation` and `saved` are the columns that its row may have."""
    if study.kind == "image" and response in study.images:
        widgets.image(study.images[response])
        return
    text = str(response)
    turns = turns_of(text, conversation)
    parts = [
        f"<small>{turn.speaker.capitalize()}</small>"
        + _folded(turn.text, "dkps-response", markdown=turn.speaker != "tool call")
        for turn in turns
    ] or [_folded(text, "dkps-response", markdown=True)]
    if isinstance(saved, str):
        whole = escape(saved[:_LONGEST], "html")
        parts.append(f"<details><summary>As it was saved</summary><pre>{whole}</pre></details>")
    st.html(f'<div class="dkps-answer">{"".join(parts)}</div>')


def _folded(text: str, kind: str, *, markdown: bool) -> str:
    """The fold is in the styles, so opening it needs no run of the page."""
    shown = text[:_LONGEST].replace("\r\n", "\n")
    if markdown:
        body = _parser().render(escape(shown, "terminal"))
    else:
        body = f'<p class="plain">{escape(shown, "html")}</p>'
    if len(text) > _LONGEST:
        body += f"<small>The first {_LONGEST:,} of {len(text):,} characters.</small>"
    long = len(shown) > _FOLDED_CHARACTERS or shown.count("\n") > _FOLDED_LINES
    fold = "<details><summary>All of it</summary></details>" * long
    return f'<div class="dkps-text {kind}"><div>{body}</div>{fold}</div>'


@cache
def _parser() -> "MarkdownIt":
    """No HTML, link or image, so nothing is fetched or run. Backslashes stay, for LaTeX."""
    from markdown_it import MarkdownIt

    inert = ["link", "image", "autolink", "reference", "escape", "entity"]
    return MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table").disable(inert)

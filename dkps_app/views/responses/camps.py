"""One query's camps: their map, their cards, and the responses behind them."""

import pandas as pd
import streamlit as st

from dkps_app import widgets
from dkps_app.views.responses.showing import show_responses
from dkps_app.views.sidebar.selection import Scope
from dkps_core.errors import counted, listing
from dkps_core.explain.response_camps import Camps
from dkps_core.formatting.numbers import number
from dkps_core.inference.search import holds
from dkps_core.plots.camps import camp_colour, camps_figure

_PAGE, _MOST_MODELS, _PICTURES = 12, 6, 6


def dots(found: Camps) -> pd.DataFrame:
    """Draw each response as a dot, and return the rows of those that were clicked."""
    with st.container(gap=None):
        st.caption("Each dot is a response. Click one to read it.")
        # The key ends a selection along with the responses that it was made among.
        key = f"camps {hash((found.query, *found.responses['model']))}"
        event = widgets.chart(
            camps_figure(found, height=230),
            "camps",
            key=key,
            on_select="rerun",
            selection_mode="points",
        )
    return found.responses.iloc[[point["customdata"] for point in event["selection"]["points"]]]


def cards(scope: Scope, found: Camps) -> None:
    """Each camp's size, words, score, typical response and members."""
    camps = list(found.table.iterrows())
    for start in range(0, len(camps), 2):
        columns = st.columns(min(2, len(camps)), gap="xsmall")
        for column, (camp, row) in zip(columns, camps[start : start + 2], strict=False):
            with column.container(border=True, gap="xxsmall"):
                _card(scope, found, camp, row)


def _card(scope: Scope, found: Camps, camp: int, row: pd.Series) -> None:
    title = "All" if found.count == 1 else f"Camp {camp}" if camp else "Like none of these"
    facts = counted(row["responses"], "response")
    if pd.notna(row.get("score")):
        facts += f", mean score {number(round(row['score'], 2))}"
    dot = f'<span style="color: {camp_colour(camp)}">●</span>'
    st.html(f"{dot} <b>{title}</b> <small>· {facts}</small>")
    if row["words"]:
        widgets.caption(f"Its words: {listing(row['words'])}")
    own = found.responses[found.responses["camp"] == camp]
    typical = found.responses.loc[[row["typical"]]]
    if scope.study.kind == "image":
        typical = pd.concat([typical, own.drop(typical.index)]).head(_PICTURES)
    show_responses(scope.study, typical, named="Typical: " if len(typical) == 1 and camp else "")
    everyone, here = (rows["model"].value_counts() for rows in (found.responses, own))
    members = [
        name if count == everyone[name] else f"{name} ({count} of {everyone[name]})"
        for name, count in here.items()
    ]
    if len(members) <= _MOST_MODELS:
        widgets.caption(f"From {', '.join(members)}")
        return
    with st.expander(f"From {counted(len(members), 'model')}"):
        widgets.caption(", ".join(members))


def browser(scope: Scope, found: Camps, phrase: str) -> None:
    """Every response, a few at a time, or those that hold the searched phrase."""
    rows, label = found.responses, "Read every response"
    if phrase and scope.study.kind == "text" and (hits := holds(rows["response"], phrase)).any():
        rows, label = rows[hits], f"Read the {counted(int(hits.sum()), 'response')} found"
    opened = len(rows) < len(found.responses) or bool(found.count == 1 and rows["x"].any())
    panel = st.expander(label, expanded=opened, on_change="rerun")
    if scope.study.table is None or not panel.open:
        return
    with panel:
        left, middle, right = st.columns([2, 2, 1])
        names = {-1: "Every camp", **found.names}
        camp = left.selectbox("Camp", list(names), format_func=names.__getitem__)
        models = middle.multiselect("Models", rows["model"].unique(), placeholder="All")
        rows = rows[(rows["camp"] == camp) | (camp < 0)]
        rows = rows[rows["model"].isin(models) | (not models)]
        page = right.selectbox("Page", range(1, 1 + max(1, -(-len(rows) // _PAGE))))
        show_responses(scope.study, rows.iloc[(page - 1) * _PAGE : page * _PAGE], named="")

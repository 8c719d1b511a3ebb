"""What `diff` finds between two models: the answer, the measures and examples."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import streamlit as st

from dkps_app import jobs, widgets
from dkps_app.views.responses.links import query_link
from dkps_app.views.responses.showing import show_question, show_response
from dkps_app.views.sidebar.selection import Scope
from dkps_core.display.change_page import markdown
from dkps_core.formatting.escaping import escape
from dkps_core.inference.changes.change import Change, diff
from dkps_core.inference.changes.sentences import MEANINGS
from dkps_core.inference.pair_distances import Comparison
from dkps_core.plots.changes import change_figure

if TYPE_CHECKING:
    import plotly.graph_objects as go


def summary(
    scope: Scope, old: str, new: str, among: Comparison | None = None, **options: Any
) -> Change | None:
    """Draw the answer in words; or the progress, and return None. `options` are those of `diff`."""
    study = scope.study
    change: Change | None = jobs.result(
        "diff",
        (study, scope.missing, old, new, *options.items()),
        "Testing for a change",
        lambda job: diff(study, old, new, among=among, progress=job.report, **options),
    )
    if change is not None:
        answer(change.headline, change.sentences)
    return change


def show(scope: Scope, old: str, new: str, **options: Any) -> Change | None:
    """The summary, and below it all that it rests on."""
    with st.container():
        if (change := summary(scope, old, new, **options)) is not None:
            details(scope, change)
    return change


def answer(headline: str, sentences: Iterable[str]) -> None:
    lines = (f"- {widgets.markdown(sentence)}" for sentence in sentences)
    st.markdown("\n".join([f"**{escape(headline, 'markdown')}**", *lines]))


def details(scope: Scope, change: Change) -> None:
    widgets.caveats(note for note in change.caveats if note not in scope.study.caveats)
    widgets.chart(change_figure(change), "change")
    _tables(change)
    _examples(scope, change)
    widgets.download("This summary, as Markdown", lambda: markdown(change), "change.md")


def clickable(figure: "go.Figure", name: str, choose: Callable[[list[int]], None]) -> None:
    """Draw a figure in which a click on a point hands its `customdata` to `choose`."""
    # Plotly takes a click on a selected point as unselecting it, so each click gets a fresh chart.
    key = f"{name} {st.session_state.setdefault('compare clicks', 0)}"

    def clicked() -> None:
        st.session_state["compare clicks"] += 1
        for point in st.session_state[key]["selection"]["points"]:
            if point.get("customdata"):
                choose(point["customdata"])

    with st.container(key=name):
        widgets.chart(figure, name, key=key, on_select=clicked, selection_mode="points")


def _tables(change: Change) -> None:
    with st.expander("The numbers, and how they were tested"):
        table = change.table().assign(Meaning=[MEANINGS[name] for name in change.measures.index])
        st.dataframe(table, hide_index=True)
        if len(topics := change.topic_table()):
            st.dataframe(topics, hide_index=True)
        moved = "responses to each query" if change.paired else "queries"
        st.caption(
            f"A permutation test deals the {moved} at random between the two models, and asks how "
            "often any measure then moves this far. Each p-value is adjusted for all the measures, "
            "and for every pair that was looked at. "
            "The test is about these queries, and the intervals are about all queries like them."
        )


def _examples(scope: Scope, change: Change) -> None:
    study = scope.study
    if study.responses is None or change.examples.empty:
        return
    st.caption("Examples, from the queries that moved furthest. The baseline is on the left.")
    width: Any = 260 if study.kind == "image" else "stretch"
    for row in change.examples.itertuples():
        with st.container(border=True):
            if change.paired:
                show_question(row.query)
            sides = (row.query, row.old), (row.new_query, row.new)
            for column, (query, response) in zip(st.columns(2), sides, strict=True):
                with column.container(width=width):
                    if not change.paired:
                        show_question(query)
                    show_response(study, response)
            if row.query_id in study.query_info.index:
                query_link(row.query_id)

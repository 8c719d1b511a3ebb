"""Taking the map away: tables, the report, and the code behind the view."""

from functools import partial

import pandas as pd
import streamlit as st

from dkps_app import widgets
from dkps_app.live.channel import current
from dkps_app.snippet import snippet
from dkps_app.state import workspace
from dkps_app.views.sidebar.selection import Scope
from dkps_core.display.map_frame import points_only
from dkps_core.display.map_view import MapView
from dkps_core.formatting.tables import distances_table
from dkps_core.study import Study

_MENU = "download menu"


def sharing(scope: Scope, view: MapView) -> None:
    """Each of these reads the view when it is clicked, since the sliders move without a rerun."""
    dataset, options = scope.dataset, workspace().record.options

    def now() -> MapView:
        return current(view, scope.settings)

    def distances() -> pd.DataFrame:
        frame = points_only(now())
        return distances_table(frame.models, frame.distances)

    def page(quotes: bool) -> str:
        from dkps_app.report.building import Subject, report  # Plotly is slow to import

        subject = Subject(
            dataset.name, dataset.note, scope.filter, scope.cautions, dataset.responses, options
        )
        return report(now(), subject, quotes=quotes)

    with st.popover("Download and share", key=_MENU, on_change="rerun"):
        widgets.download_table("Coordinates", lambda: points_only(now()).to_frame(), "coordinates")
        widgets.download_table("Distances (D)", distances, "distances")
        for label, quotes in (("Report (HTML)", True), ("Report with no response text", False)):
            widgets.download(
                label, partial(page, quotes), "report.html", icon=":material/description:"
            )
        st.caption(
            "A report works offline, sliders included. It holds the models' names and metadata, "
            "some queries, and a few responses as examples.",
            width=260,
        )
        asked = st.button(
            "Python for this view",
            icon=":material/code:",
            on_click=lambda: st.session_state.update({_MENU: False}),
        )
        st.caption("The page's address is a link to this view.")
    if asked:
        _show_code(dataset.study or view.study, now())


@st.dialog("Python for this view", width="large")
def _show_code(saved: Study, view: MapView) -> None:
    st.code(snippet(saved, view), wrap_lines=True)
    widgets.download_study("Download study.dkps", saved, "study")

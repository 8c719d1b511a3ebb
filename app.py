"""Map: which models are alike, and how far would a smaller experiment move them?"""

import streamlit as st

from dkps_app import page
from dkps_app.live.channel import current
from dkps_app.live.component import live_map
from dkps_app.views.map import details
from dkps_app.views.map.options import chosen_view
from dkps_app.views.map.orientation import oriented
from dkps_app.views.map.profile import profile
from dkps_app.views.map.sharing import sharing
from dkps_core.distances import usable_queries

page.setup("Map", "Which models answer alike?")
scope = page.scope(needs_map=False)

with page.refusals():
    if len(scope.study.models) == 2:
        details.pair(scope)
    usable_queries(scope.study, scope.missing, paired=False)  # or no control could give a map
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        view = chosen_view(scope)
        with st.spinner("Measuring the distances…"):
            view = oriented(scope, view)
        sharing(scope, view)
    with st.spinner("Finding the colours…"):
        _ = view.colours
    live_map(view, scope.settings, scope.dataset.id, scope.cautions)
    profile(scope, current(view, scope.settings))
    details.query_overlap(view)
    details.trust(view)

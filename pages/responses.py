"""Responses: what did they all say to this query, and which queries divide them?"""

import streamlit as st

from dkps_app import page, widgets
from dkps_app.views.responses import camps, links
from dkps_app.views.responses.queries import choose_query
from dkps_app.views.responses.showing import show_question, show_responses
from dkps_core import explain
from dkps_core.display.map_view import CAMPS_ON

opened = st.query_params.get(links.OPEN)
page.setup("Responses", "What did they all say?")
scope = page.scope(needs_map=False)
if opened:
    scope.settings.pop(links.OPEN, None)
    for id in (id for id in scope.study.queries if links.mark(id) == opened):
        scope.settings.update({"query": id, "responses search": ""})

left, right = st.columns([1, 2], gap="small")
with left, page.refusals():
    query, phrase = choose_query(scope)
    if query is None:
        st.stop()
    found = explain.camps(scope.study, query=query)
    clicked = camps.dots(found)
with right:
    show_question(scope.study.query_info.at[query, "text"])
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(key="wide"):
            widgets.sentence(found.summary)
        if found.count > 1 and st.button("Colour the Map by this query"):
            scope.settings["colour"] = CAMPS_ON + query
            st.switch_page("app.py")
    if len(clicked):
        with st.container(border=True, key="clicked"):
            show_responses(scope.study, clicked, named="")
    camps.cards(scope, found)
    camps.browser(scope, found, phrase)

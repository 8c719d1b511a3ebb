"""Compare: do two models differ, and how? Did a series of runs change, and when?"""

import streamlit as st

from dkps_app import page, widgets
from dkps_app.views.compare import all_pairs, change, pair, queries, series
from dkps_core.inference.pair_distances import Comparison

page.setup("Compare", "Which models differ, and how?")
scope = page.scope(needs_map=False)
if series.is_chosen(scope):
    series.show(scope)
    st.stop()
if len(scope.study.models) < 2:
    page.refuse("There is only one model here, and comparing takes two. Upload another.")

many = len(scope.study.models) > 2
result = all_pairs.show(scope) if many else all_pairs.two_models(scope)
widgets.caveats(scope.study.caveats)
if many:
    st.subheader("Two models", anchor=False)
first, second = pair.current(scope, result)
options = pair.pickers(scope, first, second)
found = None
if not many or result is None:
    found = change.show(scope, first, second, **options)
elif isinstance(result, Comparison):  # the verdict on one of many pairs waits for all their tests
    found = change.show(scope, first, second, among=result, **options)
queries.show(scope, result, first, second, differ=bool(found and found.changed))

"""Convergence: how does the error fall with n, m and r, and what should I collect next?"""

from dkps_app import page
from dkps_app.views.convergence import experiments, planner
from dkps_app.widgets import switch

VIEWS = {
    "The paper's experiments": experiments.show_experiments,
    "What to collect next": planner.show,
    "Dimensions": experiments.show_dimensions,
    "The theorems' condition": experiments.show_condition,
}

page.setup("Convergence", "How much would more data steady the map?")
scope = page.scope(needs_map=False)  # the planner can say how to fill the gaps
view = switch(scope.settings, "convergence view", VIEWS)
with page.refusals():
    VIEWS[view](scope)

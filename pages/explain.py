"""Explain: what do the axes stand for, what sets a family apart, and which factor matters most?"""

from dkps_app import page
from dkps_app.views.explain import axes, factors, groups, variants
from dkps_app.views.explain.notes import refuse
from dkps_app.widgets import switch
from dkps_core.errors import InputError

QUESTIONS = {
    "axes": ("What do the axes mean?", axes.show),
    "groups": ("What sets a family apart?", groups.show),
    "settings": ("Which setting matters?", factors.show),
    "survives": ("Is it only formatting?", variants.show),
}

page.setup("Explain", "What puts each model where it is on the map?")
scope = page.scope()
# Tabs would compute every answer on every run.
question = switch(scope.settings, "explain view", QUESTIONS, format_func=lambda q: QUESTIONS[q][0])
try:
    QUESTIONS[question][1](scope)
except InputError as error:
    refuse(str(error))

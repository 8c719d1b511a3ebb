"""What do a model's responses say about its score, and which known model is a new one?"""

from dkps_app import page
from dkps_app.views.predict import identification, result, target
from dkps_app.widgets import switch
from dkps_core.prediction.targets import FEWEST_KNOWN

TASKS = ("Predict a score or class", "Place a new model")

page.setup("Predict", "What would a model score, and which known model is it like?")
scope = page.scope()
usual = TASKS[len(scope.study.models) < FEWEST_KNOWN]
if switch(scope.settings, "predict task", TASKS, usual) == TASKS[1]:
    identification.show(scope)
else:
    result.show(scope, target.choose(scope))

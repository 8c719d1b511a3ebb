"""Distill: which distillation loss keeps the teacher's representation?"""

import streamlit as st

from dkps_app import jobs, page
from dkps_app.state import workspace
from dkps_app.views.distill import result
from dkps_app.views.distill import task as distill_task
from dkps_app.widgets import kept

TEMPERATURES = (0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0)
FIRST, REST = "Training a teacher and its students", "Training the other seeds and dimensions"

page.setup("Distill", "Which training loss makes a student most like its teacher?", with_data=False)
settings = workspace().settings
tasks = list(distill_task.ABOUT)
name = st.sidebar.selectbox("Task", tasks, **kept(settings, "distill task", tasks[0], tasks))
st.sidebar.caption(distill_task.ABOUT[name])
task = distill_task.choose(name, settings)

with st.sidebar:
    dims = range(1, max(task.dim + 2, 4) + 1)
    dim = st.slider(
        "Student dimension",
        dims[0],
        dims[-1],
        help=f"The teacher's is {task.dim}.",
        **kept(settings, f"distill dimension under {task.dim}", task.dim, dims),
    )
    temperature = st.select_slider(
        "KL temperature",
        TEMPERATURES,
        format_func="{:g}".format,
        help="A high temperature makes KL behave like L2.",
        **kept(settings, "distill temperature", 1.0, TEMPERATURES),
    )
    seeds = st.slider("Seeds", 1, 10, **kept(settings, "distill seeds", 3, range(1, 11)))
    sweep = st.toggle("Sweep the student dimension", **kept(settings, "distill sweep", False))


request = distill_task.Request(task, dim, temperature, seeds, sweep)
with st.container(horizontal=True, vertical_alignment="center"):
    asked = settings.private.get("distill request")
    reloaded = asked is None and jobs.find(FIRST, request.first_seed)
    if st.button("Train", type="primary") or reloaded:
        asked = settings.private["distill request"] = request
    if asked is None:
        st.caption("Trains a small teacher network and three students here. It takes seconds.")
    elif asked != request:
        st.caption("Below are the earlier settings' results. Press Train to use the new ones.")

# One seed is shown as soon as it is ready, while the rest train. No network is trained twice.
with st.container():
    experiment = asked and jobs.result(
        FIRST, asked.first_seed, FIRST, asked.first_seed.train, patience=0.5
    )
    if asked and experiment and asked != asked.first_seed:
        experiment = jobs.result(REST, asked, REST, asked.train, patience=0.5) or experiment
    else:
        jobs.forget(REST)
if experiment:
    result.show(experiment)
else:
    result.show_poster()

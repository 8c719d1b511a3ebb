"""The button that enlarges a data set's collection to a plan, for models that `collect` asked."""

from dataclasses import replace

import streamlit as st

from dkps_app import widgets
from dkps_app.collecting.lists import pasted_queries
from dkps_app.collecting.request import Request
from dkps_app.collecting.run_file import RunFile
from dkps_app.datasets.dataset import Dataset
from dkps_app.state import workspace
from dkps_app.views.collect import running
from dkps_core.errors import counted, listing
from dkps_core.experiments.planning import Plan
from dkps_core.formatting.numbers import percent

_BEFORE = "plan before the top-up"


def show_gain(plan: Plan, dataset: Dataset) -> None:
    """What the last top-up did to the Map's circles, while nothing else has changed them."""
    earlier = dataset.settings.private.get(_BEFORE)
    if earlier is None or earlier.models != plan.models:
        return
    then, study = earlier.study, plan.study
    alike = then.provenance.get("embedder") == study.provenance.get("embedder")
    grown = set(then.queries) <= set(study.queries) and then.counts.sum() < study.counts.sum()
    if alike and grown and (before := _circles(earlier)) and (now := _circles(plan)):
        st.success(
            f"The top-up has taken the circles from {percent(before)} to {percent(now)} of the "
            "map's size."
        )


def _circles(plan: Plan) -> float | None:
    return plan.now.error * plan.circles_per_error if plan.options.noise_known else None


def show(plan: Plan, dataset: Dataset) -> None:
    """Say how many calls go where, and make them on a click."""
    collection = running.Collection.of(workspace().record)
    run, as_read = collection.contents(), {now: then for then, now in dataset.names.items()}
    models = list(dict.fromkeys(as_read.get(model, model) for model in plan.models))
    if not all(run.fixed.get(name) for name in models):
        st.caption(
            "To make these calls, download them and run `dkps collect --plan calls.csv` with the "
            "models' address and settings. Responses from the Collect page get a button here."
        )
        return
    saved = collection.path and Request.beside(collection.path)
    request = saved or Request.like(run.systems[models[0]])
    with st.container(border=True):
        prompts, lacking = _prompts(plan, request, run, dataset)
        models = list(dict.fromkeys([*request.models, *models]))
        request = replace(request, prompts=prompts, models=models, replicates=plan.best.r)
        keys = running.key_boxes([system.endpoint for system in request.systems(run)])
        calls, aside = collection.missing(request, run, keys)
        with st.container(horizontal=True, vertical_alignment="center"):
            go = st.button(
                f"Make {counted(len(calls), 'call')}", type="primary", disabled=not calls
            )
            short = f" The rest need {counted(lacking, 'more prompt')}." if lacking else ""
            places = listing(keys, width=200)
            widgets.caption(f"They go to {places}, with the same settings as before.{short}")
        widgets.caveats(aside)
    if go:
        dataset.settings.private.update({_BEFORE: plan, "new prompts": ""})
        running.start(collection, request, keys)
        st.rerun()


def _prompts(plan: Plan, request: Request, run: RunFile, dataset: Dataset) -> tuple[str, int]:
    """The request's prompts, the plan's, and its new ones; and how many still lack."""
    planned = (text for text in plan.study.query_info["text"] if len(text.splitlines()) == 1)
    prompts = run.as_saved(pasted_queries("\n".join([request.prompts, *planned])))
    wanted = plan.best.new_queries - len(prompts.keys() - run.queries.keys())
    if wanted <= 0:
        return "\n".join(prompts), 0
    text = st.text_area(
        f"New prompts, one a line. The plan wants {wanted:,}.",
        height=90,
        **widgets.kept(dataset.settings.private, "new prompts", ""),
    )
    new = [one for one in run.as_saved(pasted_queries(text or "")) if one not in prompts][:wanted]
    return "\n".join([*prompts, *new]), wanted - len(new)

"""What the pages say and offer about a dataset's vectors."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import streamlit as st

from dkps_app import jobs, widgets
from dkps_app.background import Job, is_running
from dkps_app.datasets import demos, vectors
from dkps_app.datasets.checking import CHECK
from dkps_app.datasets.dataset import Dataset
from dkps_app.datasets.record import Record
from dkps_app.state import FINISHED_ONLY, workspace
from dkps_app.views.sidebar import embedding_choice
from dkps_app.views.sidebar.embedding_choice import Facts, button, facts_about, wait_for
from dkps_app.views.sidebar.selection import chosen_rule
from dkps_core.embedders import short_name
from dkps_core.embedders.advice import is_english_only
from dkps_core.embedders.catalogue import MULTILINGUAL
from dkps_core.errors import InputError, counted
from dkps_core.formatting.escaping import escape
from dkps_core.study import Study


def panel() -> None:
    """The sidebar's part, on every page that uses responses."""
    space = workspace()
    record = space.record
    job = record.jobs.get(vectors.SLOT)
    running = [
        other for slot, other in [*record.jobs.items()] if slot != CHECK and is_running(other)
    ]
    data, dataset = record.data, space.dataset  # after the jobs, which replace them
    busy = job in running and not record.recipe.paused
    for other in running:
        jobs.watch(
            other,
            "Stop and keep what is done" if busy and other is job and other.key else None,
            on_stop=lambda: _pause(record),
            changed=lambda: record.data is not data,
        )
    with st.container(gap="xsmall"):
        if not busy and job is not None and not job.result:
            _unfinished(dataset, job)
        elif not busy and dataset.id not in demos.NAMES and (facts := facts_about(dataset)):
            _offer(dataset, facts)
        if dataset.partial is not None:
            done = counted(len(dataset.partial.queries), "query")
            label = f"Map only the {done} that the model has finished"
            st.toggle(label, **widgets.kept(space.view, FINISHED_ONLY, False))
    name = "none yet" if dataset.study is None else short_name(_embedder(dataset) or None)[:60]
    state = widgets.kept(space.view.private, "embedding open", False)
    with st.expander(f"Embedding: {escape(name, 'markdown')}", icon=":material/tune:", **state):
        if st.session_state[state["key"]]:
            if study := dataset.partial or dataset.study:
                _download(dataset, study)
            if facts := facts_about(dataset):
                embedding_choice.form(dataset, facts, busy)


def _pause(record: Record) -> None:
    with suppress(InputError):  # the job stops, even if that cannot be written down
        record.change(paused=True)


def _unfinished(dataset: Dataset, job: Job[bool]) -> None:
    if job.error:
        widgets.error(job.error)
    if job.may_pass or not job.error:
        label = "Carry on embedding" if job.done else "Try embedding again"
        button(label, workspace().record.recipe.embedder, type="primary")
        if job.total:
            st.caption(f"{job.done:,} of {job.total:,} distinct responses are done.")
    if (facts := facts_about(dataset)) and (first := facts.suited.instant):
        button("Keep the instant map", first)


def _offer(dataset: Dataset, facts: Facts) -> None:
    """The model that suits these responses, as one click."""
    if (model := facts.suited.model) is None:
        return
    made_by = _embedder(dataset)
    if dataset.study is None or made_by.get("type") in ("quick", "words"):
        label = f"Run the {'vision' if facts.kind == 'image' else 'sentence'} model"
    elif model.name == MULTILINGUAL and is_english_only(str(made_by.get("name"))):
        label = "Run a multilingual model"
    else:
        return
    button(label, model, type="primary")
    st.caption(f"{wait_for(model, facts)} You can stop early.")


def _download(dataset: Dataset, study: Study) -> None:
    stem = "".join(c if c.isalnum() else "-" for c in PurePath(dataset.name).stem).strip("-")
    if (missing := chosen_rule(dataset.settings, study)) is not None:
        study = replace(study, provenance={**study.provenance, "missing": missing})
    widgets.download_study(
        "Download the study",
        study,
        stem or "study",
        help="All the responses, with their vectors and metadata, in one file. It ignores the "
        "filter. Any command reads it, and so does the upload.",
        width="stretch",
    )
    if study.whole is not None:
        st.caption("It holds every response, and the vectors so far. Upload it to carry on.")
    embedding_choice.shares_cut(study)


def _embedder(dataset: Dataset) -> Mapping[str, Any]:
    settings = dataset.study and dataset.study.provenance.get("embedder")
    return settings if isinstance(settings, Mapping) else {}

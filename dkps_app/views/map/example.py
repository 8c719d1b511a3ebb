"""The example of well-known models, one click away."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from dkps_app import jobs, widgets
from dkps_app.background import Job
from dkps_app.datasets import edits
from dkps_app.example import EXAMPLES, download
from dkps_app.state import workspace
from dkps_core.errors import InputError

if TYPE_CHECKING:
    from dkps_core.readers import Upload

SIZE = "Downloads 8 MB from GitHub."
_NAME, _SLOT = "misguided-attention", "example"


def open_when_ready(asked: bool) -> None:
    """Download the example once it has been `asked` for, and open it as a data set."""
    space, (title, note) = workspace(), EXAMPLES[_NAME]
    if asked:
        for id in (id for id, name in space.names.items() if name == title):
            space.open(id)
            st.rerun()
        jobs.forget(_SLOT)
    elif (job := jobs.find(_SLOT, _NAME)) is None:
        return
    elif job.finished and job.result is None:  # said once, since the button is there to try again
        jobs.forget(_SLOT)
        if job.error:
            widgets.error(job.error)
        return
    if (
        uploads := jobs.result(_SLOT, _NAME, "Downloading the example", _fetch, patience=0)
    ) is None:
        return
    jobs.forget(_SLOT)
    try:
        with st.spinner("Reading the example…"):
            space.create(title, edits.add(uploads), note)
    except InputError as error:
        widgets.error(str(error))
    else:
        st.rerun()


def _fetch(job: Job[list["Upload"]]) -> list["Upload"]:
    from dkps_core.readers import Upload

    with tempfile.TemporaryDirectory() as folder:
        paths = download(_NAME, Path(folder), job.report)
        return [Upload(path.name, path.read_bytes()) for path in paths]

"""The Compare page's series: whether the runs changed, when, and how any one differs."""

from typing import Any

import streamlit as st

from dkps_app import jobs, widgets
from dkps_app.views.compare import change
from dkps_app.views.sidebar.selection import Scope
from dkps_core.display.change_page import series_markdown
from dkps_core.errors import InputError
from dkps_core.inference.series import words
from dkps_core.inference.series.arrangement import arrange, is_series, run_columns
from dkps_core.inference.series.track import Track
from dkps_core.inference.series.watching import Series, watch
from dkps_core.plots.timeline import timeline

PAIRS, SERIES = "Pairs of models", "A series of runs"
_BY_NAME, _NO_ORDER, _RUN = "Dates or names", "No order", "compare run"


def is_chosen(scope: Scope) -> bool:
    """Draw the choice of view, where there is one. Runs of one model open as a series."""
    study = scope.study
    if len(study.models) < 3 and not run_columns(study):
        return False
    usual = SERIES if len(study.models) == 1 or is_series(study) else PAIRS
    return widgets.switch(scope.settings, "compare view", [PAIRS, SERIES], usual) == SERIES


def show(scope: Scope) -> None:
    """The verdict, the timeline, and the account of the change or of the chosen run."""
    study, settings = scope.study, scope.settings
    top, columns = st.container(), st.columns(4)
    try:
        options = _options(scope, columns[0], columns[1])
    except InputError as error:
        widgets.info(str(error))
        return
    with top:
        series: Series | None = jobs.result(
            "series",
            (study, *options.items()),
            "Testing the runs",
            lambda job: watch(study, progress=job.report, **options),
        )
    if series is None:
        return
    tracks = {track.model: track for track in series.tracks}
    model = next(track.model for track in series.tracks if track.status == series.status)
    if len(tracks) > 1:
        kept = widgets.kept(settings, "compare model", model, tracks)
        model = columns[2].selectbox("Model", list(tracks), **kept)
    track = tracks[model]
    kept = widgets.kept(settings, _RUN, None, [None, *track.runs.index])
    run = columns[3].selectbox(
        "Open a run", [None, *track.runs.index], placeholder="Or click one", **kept
    )
    with top:
        change.answer(series.headline, series.sentences)
        change.clickable(
            timeline(series, model=model, chosen=run),
            "timeline",
            lambda point: settings.update({_RUN: track.runs.index[point[0]]}),
        )
    widgets.caveats(series.caveats)
    with st.expander("Every run"):
        st.dataframe(words.readable(track), hide_index=True)
        widgets.download("This series, as Markdown", lambda: series_markdown(series), "series.md")
    _account(scope, track, run, (study, model, run, *options.items()))


def _options(scope: Scope, left: Any, right: Any) -> dict[str, Any]:
    """Those of `watch`."""
    study, settings = scope.study, scope.settings
    orders = [_BY_NAME, *run_columns(study), _NO_ORDER]
    usual = _BY_NAME if arrange(study).order else _NO_ORDER
    usual = orders[1] if len(study.models) == 1 else usual
    order = left.selectbox(
        "Order", orders, **widgets.kept(settings, "compare along", usual, orders)
    )
    along = None if order in (_BY_NAME, _NO_ORDER) else order
    options: dict[str, Any] = {"along": along, "ordered": order != _NO_ORDER}
    if options["ordered"]:
        series = arrange(study, **options).series.values()
        starts = [None, *dict.fromkeys(label for runs in series for label in runs.values())]
        options["since"] = right.selectbox(
            "Since",
            starts,
            placeholder="The first run",
            help="Accepts a change: the runs before this one are left out.",
            **widgets.kept(settings, "compare since", None, starts),
        )
    return options


def _account(scope: Scope, track: Track, run: str | None, key: Any) -> None:
    if run is None and track.status == "steady":
        return
    found = jobs.result(
        "run",
        key,
        "Testing for a change",
        lambda _: [track.account if run is None else track.diff(run)],
    )
    if found and found[0] is not None:
        heading = "Before and after" if run is None and track.changes else "Against its baseline"
        st.subheader(heading, anchor=False)
        change.answer(found[0].headline, found[0].sentences)
        change.details(scope, found[0])

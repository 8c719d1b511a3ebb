"""Gathers the results and fills the template."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from plotly.io.json import to_json_plotly

from dkps_app.datasets.checking import health_of
from dkps_app.live.assets import PICTURE, plotly_script, source
from dkps_app.live.scene import scene
from dkps_app.report import sections
from dkps_app.report.methods import methods, software
from dkps_app.report.travel import travel
from dkps_core._engine.progress import stage
from dkps_core._engine.types import Progress
from dkps_core.caveats import Caveat, without_kinds
from dkps_core.display.map_frame import Frame, all_points, compute_view, facing
from dkps_core.display.map_view import CAMPS_ON, KINDS, MapView, options_of, usual_colouring
from dkps_core.display.remedies import worded
from dkps_core.errors import InputError
from dkps_core.formatting.escaping import escape
from dkps_core.formatting.tables import distances_table, to_csv
from dkps_core.health import Health
from dkps_core.plots.style import THEME
from dkps_core.sources.to_study import responses_of
from dkps_core.store.responses import ResponseSet

_MOST_FAULTS = 2
_IN_NEIGHBOURS = range(4, sections.MOST_MODELS + 1)  # models


class Subject(NamedTuple):
    """What a report says about its data, beyond what the study holds.

    filter: in words, how the study was narrowed. cautions: what the page showed as unsafe;
        by default, the worst findings of the check.
    responses: as they were read, with the rows that were left out.
    options: the data set's, which say what was asked.
    """

    title: str
    note: str = ""
    filter: str = ""
    cautions: tuple[Caveat, ...] | None = None
    responses: ResponseSet | None = None
    options: Mapping[str, Any] = {}


def contents(quotes: bool) -> str:
    """What a report discloses, for whoever is about to share it."""
    quoted = "a few responses, quoted as examples" if quotes else "no text of any response"
    return f"The report holds the models' names and metadata, some queries, and {quoted}."


def report(
    view: MapView, subject: Subject, progress: Progress | None = None, *, quotes: bool = True
) -> str:
    """The page's text. Its map opens on `view`, and offers the other kinds of picture too.

    quotes: False leaves out all that is taken from the responses' text.
    """
    if not quotes and (view.colour_by or "").startswith(CAMPS_ON):  # camps are named by their words
        view = replace(view, colour_by=usual_colouring(view.study))
    _ = view.colours  # an unknown column is refused before the long wait
    frame = compute_view(view, progress=stage(progress, 0, 0.1))
    frames = [frame, *_other_kinds(view)]
    circles = next((shown for shown in frames if shown.view.kind == "circles"), frame)
    moving = travel(circles, stage(progress, 0.1, 0.4))
    parts = {
        "": sections.pair(view, quotes, stage(progress, 0.4, 0.5)),
        "Map": [],
        "Families": sections.families(view),
        "Queries that divide the models": sections.camps(view, quotes, stage(progress, 0.5, 0.6)),
        "Distances": sections.distances(view),
        "Convergence": sections.convergence(view, stage(progress, 0.6, 1)),
    }
    charts = [part.figure for group in parts.values() for part in group if part.figure]
    responses = subject.responses
    if responses is None and view.study.responses is not None:
        responses = responses_of(view.study)
    health = None if responses is None else health_of(responses, subject.options, view.study)
    cautions = _cautions(subject, health)
    small = len(frame.models) <= sections.MOST_MODELS
    environment = jinja2.Environment(
        finalize=partial(escape, into="html"), undefined=jinja2.StrictUndefined
    )
    environment.filters["flags"] = partial(worded, where="terminal")
    page = environment.from_string(_file("page.html")).render(
        subject=subject,
        cautions=cautions,
        health=health,
        methods=methods(frame),
        software=software(view.study),
        coordinates=_link(frame.to_frame()),
        matrix=_link(distances_table(frame.models, frame.distances)) if small else "",
        sections=parts,
        sliders={"n": "Models", "m": "Queries", "r": "Replicates"},
        quotes=quotes,
        contents=contents(quotes),
    )
    content = {
        "theme": THEME,
        "said": cautions,
        "selected": view.selected,
        "scenes": [
            scene(shown, "terminal") | {"kind": shown.view.kind, "title": KINDS[shown.view.kind]}
            for shown in frames
        ],
        "travel": moving,
        "charts": [chart.to_plotly_json() for chart in charts],
    }
    # Plotly's encoder writes "<" as an escape, so no text can close the script that holds it.
    scripts = (
        plotly_script().read_text("utf-8"),
        f"const REPORT = {to_json_plotly(content)};",
        source(*PICTURE) + _file("page.js"),
    )
    style = f"<style>{source('picture.css')}</style>\n"
    return page + style + "".join(f"<script>{script}</script>\n" for script in scripts)


def _other_kinds(view: MapView) -> Iterator[Frame]:
    """The other pictures that the data allows, at their usual sizes, facing the same way."""
    whole = all_points(replace(view, layout="perspective"))
    for kind in KINDS:
        if kind == view.kind or (kind == "neighbours" and view.limits.n not in _IN_NEIGHBOURS):
            continue
        other = replace(view, m=None, r=None, draw=None, **options_of(kind))
        with suppress(InputError):
            frame = compute_view(facing(other, whole.models, whole.coordinates))
            if kind != "regions" or frame.mean_radius is not None:
                yield frame


def _cautions(subject: Subject, health: Health | None) -> list[str]:
    """What a reader must know before the map. The checks below take the Data page's place."""
    if subject.cautions is not None:
        return list(without_kinds(subject.cautions, "see_data"))
    findings = () if health is None else health.findings
    return [f"{found.title}." for found in findings if found.severity != "note"][:_MOST_FAULTS]


def _file(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _link(table: pd.DataFrame) -> str:
    return "data:text/csv;base64," + base64.b64encode(to_csv(table)).decode()

"""The report's sections around the map. Each is about all the data, wherever the sliders stand."""

from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go

from dkps_core import explain
from dkps_core._engine.types import Progress
from dkps_core.caveats import Caveat
from dkps_core.display import convergence_words
from dkps_core.display.change_page import MOST_RUN_ROWS, example_rows
from dkps_core.display.excerpts import excerpts
from dkps_core.display.map_view import MOST_IN_FAMILIES, MapView
from dkps_core.errors import InputError, listing
from dkps_core.experiments.convergence import experiments
from dkps_core.explain.model_families import FEWEST_MODELS
from dkps_core.explain.profiles import traits
from dkps_core.formatting.numbers import number
from dkps_core.inference import pair_distances
from dkps_core.inference.changes.change import Change, diff
from dkps_core.inference.changes.sentences import labels
from dkps_core.inference.run_order import run_order
from dkps_core.inference.series.arrangement import is_series
from dkps_core.inference.series.watching import watch
from dkps_core.inference.series.words import readable
from dkps_core.plots import convergence as convergence_plots
from dkps_core.plots.comparing import heat_map
from dkps_core.plots.timeline import timeline
from dkps_core.resampling import fixed_subset

# Above this many models nobody can read a matrix, and the experiments use a sample of them.
MOST_MODELS = 300
_SAMPLE = 100
_PAIRS = 10
_MOST_RANKED, _DIVISIVE = 200, 3


class Part(NamedTuple):
    heading: str
    reading: str
    figure: go.Figure | None = None
    table: pd.DataFrame | None = None
    caveats: tuple[Caveat, ...] = ()
    points: tuple[str, ...] = ()


def pair(view: MapView, quotes: bool, progress: Progress) -> list[Part]:
    """What `diff` says, where there are only two models, or `watch` of a series of runs."""
    if is_series(view.study):
        return _series(view, quotes, progress)
    if len(view.study.models) != 2:
        return []
    models = list(run_order(view.study).names)
    try:
        change = diff(view.study, *models, rng=view.seed, progress=progress)
    except InputError as error:
        return [Part("", str(error))]
    return _change(change, view, quotes)


def _series(view: MapView, quotes: bool, progress: Progress) -> list[Part]:
    series = watch(view.study, rng=view.seed, progress=progress)
    parts = [Part(series.headline, "", points=tuple(series.sentences) * quotes)]
    for track in series.tracks:
        figure = timeline(series, model=track.model)
        heading = track.model * (len(series.tracks) > 1)
        parts.append(Part(heading, "", figure, readable(track, MOST_RUN_ROWS)))
        parts += [] if track.account is None else _change(track.account, view, quotes)
    return parts


def _change(change: Change, view: MapView, quotes: bool) -> list[Part]:
    if not quotes:
        return [Part(change.headline, "")]
    notes = _unsaid(change.caveats, view)
    parts = [Part(change.headline, "", None, change.table(), notes, tuple(change.sentences))]
    if len(change.examples) and view.study.kind == "text":
        examples = pd.DataFrame(example_rows(change), columns=["Query", *labels(change)])
        parts.append(Part("Examples", "", table=examples))
    return parts


def families(view: MapView) -> list[Part]:
    """Which models answer alike, and what sets each family apart."""
    if not FEWEST_MODELS <= view.limits.n <= MOST_IN_FAMILIES:
        return []
    found = explain.families(view.study, missing=view.missing, rng=view.seed)
    table = pd.DataFrame(
        {
            "Family": found.names,
            "Models": map(", ".join, found.groups),
            "Resamples that repeat it": [f"{share:.0%}" for share in found.support],
            "Traits": [traits(view.study, group) for group in found.groups],
        }
    )
    return [Part("", found.summary, table=table if found.groups else None)]


def camps(view: MapView, quotes: bool, progress: Progress) -> list[Part]:
    """The camps on the most divisive queries."""
    study, which = view.study, ""
    if len(study.queries) > _MOST_RANKED:
        study = fixed_subset(study, view.seed, m=_MOST_RANKED)
        which = f"{_MOST_RANKED} of the {len(view.study.queries):,} queries were picked at random. "
    ranked = explain.camps(study, rng=view.seed, progress=progress)
    parts = [Part("", which + ranked.summary)]
    for query in ranked.table.index[ranked.table["camps"] > 1][:_DIVISIVE]:
        found = explain.camps(study, query=query, rng=view.seed)
        rows = found.table.iloc[: found.count]
        table = pd.DataFrame({"Camp": rows.index, "Responses": rows["responses"]})
        if "score" in rows:
            table["Mean score"] = rows["score"].map(number)
        if quotes and found.is_text:
            table["Its words"] = rows["words"].map(", ".join)
            table["A typical response"] = excerpts(
                found.responses["response"][rows["typical"]], 300
            )
        table["From"] = [listing(models, most=6) for models in rows["models"]]
        heading = excerpts([ranked.table.at[query, "text"]], 400)[0]
        parts.append(Part(heading, found.summary, table=table))
    return parts


def distances(view: MapView) -> list[Part]:
    """The closest pairs, and then every pair. Two models have only the one."""
    n, smoothed = view.limits.n, view.used.smoothed
    parts = []
    if n > 2:
        near = view.neighbours
        pairs = near.closest_pairs(_PAIRS)
        noise = (
            ", corrected for noise" * near.corrected + ", noise included" * near.noise_is_included
        )
        table = pairs.dropna(axis=1, how="all").map(_cell)
        table = table.rename(columns={"low": "95% from", "high": "to"})
        reading = f"From all the data{noise}. The median pair lies {number(near.typical)} apart."
        parts.append(Part("The closest pairs", reading, table=table))
    if smoothed:
        reading = "The models were compared through similar queries. The worst covered come first."
        table = smoothed.overlap.table().head(MOST_MODELS).round(2)
        parts.append(Part("How well the queries cover each other", reading, table=table))
    elif 2 < n <= MOST_MODELS:
        parts.append(_matrix(view))
    return parts


def convergence(view: MapView, progress: Progress) -> list[Part]:
    """The paper's three experiments."""
    study, which = view.study, "all the data"
    if view.limits.n > MOST_MODELS:
        study = fixed_subset(view.used.study.bare, view.seed, n=_SAMPLE)
        which = f"{_SAMPLE} of the {view.limits.n:,} models, picked at random"
    try:
        runs = experiments(study, missing=view.used.missing, rng=view.seed, progress=progress)
    except InputError as error:
        return [Part("", str(error))]
    words, plots = convergence_words, convergence_plots
    notes = _unsaid(runs.caveats, view)
    replicates = None if runs.obstacle else plots.replicates_figure(runs)
    return [
        Part(
            "",
            f"How the map's error falls as an experiment grows, from {which}. Each point is a mean "
            f"over {runs.protocol.draws} resamples, with the paper's uncorrected distances.",
        ),
        *[Part("More replicates", words.read_replicates(runs), replicates)] * (view.limits.r > 1),
        Part("More queries", words.read_queries(runs), plots.queries_figure(runs)),
        Part("More models", words.read_models(runs), plots.models_figure(runs), None, notes),
    ]


def _matrix(view: MapView) -> Part:
    try:
        found = pair_distances.sizes(
            view.study, rng=view.seed, scale=view.scale, missing=view.used.missing
        )
    except InputError as error:
        return Part("Every pair", str(error))
    reading = (
        "The same distances, with similar models side by side. The tree joins the nearest models "
        "first. A branch is blue if it recurs in 90% of resamples of the queries, and dotted if in "
        "under half."
    )
    return Part("Every pair", reading, heat_map(found), caveats=_unsaid(found.caveats, view))


def _cell(value: object) -> object:
    return number(value) if isinstance(value, float) else value


def _unsaid(caveats: tuple[Caveat, ...], view: MapView) -> tuple[Caveat, ...]:
    """Those that do not stand under the map already."""
    return tuple(caveat for caveat in caveats if caveat not in view.used.caveats)

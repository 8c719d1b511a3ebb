"""The map with an explanation drawn on it: arrows, a group, paths, or a second map."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dkps_core.explain.arrows import Axes
from dkps_core.explain.model_families import Families
from dkps_core.explain.sequences import Paths
from dkps_core.explain.survival import Overlay
from dkps_core.mapping import Perspective
from dkps_core.plots import style
from dkps_core.plots.label_positions import add_arrow, add_callout, place_labels
from dkps_core.plots.map import CROWDED, bounds
from dkps_core.plots.results import perspective_figure

MOST_ARROWS = 6
_DASHES = ("solid", "dot", "dash", "dashdot", "longdash")


def arrows_figure(axes: Axes, colour_by: pd.Series | None = None) -> go.Figure:
    """Each arrow points where its feature rises, and is longer the better position predicts it."""
    points, arrows = axes.view.coordinates, axes.features[axes.features["arrow"]].head(MOST_ARROWS)
    reach = 0.5 * np.ptp(points, axis=0).max()
    tips = arrows[["x", "y"]].to_numpy() * arrows[["r2"]].to_numpy() ** 0.5 * reach
    figure = perspective_figure(axes.view, colour_by=colour_by, extent=bounds(points, tips))
    for name, tip in zip(arrows.index, tips, strict=True):
        add_arrow(figure, tip)
        add_callout(figure, tip, style.label(name, 24))
    return place_labels(figure)


def group_figure(view: Perspective, group: Sequence[str], families: Families) -> go.Figure:
    """The map in its families' colours, with a ring around each model of the group."""
    figure = perspective_figure(view, colour_by=families.labels, named_groups=True, marked=group)
    ringed = view.coordinates[np.isin(view.models, group)]
    size = 15 if len(view.models) > CROWDED else 21
    figure.add_scatter(
        x=ringed[:, 0],
        y=ringed[:, 1],
        mode="markers",
        name="The group",
        showlegend=False,
        hoverinfo="skip",
        marker={"symbol": "circle-open", "size": size, "color": style.RED, "line_width": 2},
    )
    return figure


def path_line(position: int) -> dict[str, object]:
    """The look of a path, the same in every figure."""
    dash = _DASHES[position // len(style.CATEGORIES) % len(_DASHES)]
    return {"color": style.colour(position), "dash": dash, "width": 2}


def paths_figure(view: Perspective, paths: Paths) -> go.Figure:
    """Each path begins at a ring, and arrowheads lead along it."""
    figure = perspective_figure(view, height=460)
    figure.update_traces(selector={"uid": "models-0"}, marker={"color": style.GREY, "size": 5})
    if len(view.models) > CROWDED:  # the legend names the paths, and names would hide them
        figure.update_traces(selector={"uid": "labels"}, visible=False)
    places = pd.DataFrame(view.coordinates, index=view.models)
    for at, (name, steps) in enumerate(paths.steps.groupby("path", sort=False)):
        x, y = places.loc[steps["model"]].to_numpy().T
        marks = ["circle-open", *["arrow"] * (len(steps) - 1)]
        edge = {"width": [2, *[0] * (len(steps) - 1)], "color": style.colour(at)}
        figure.add_scatter(
            x=x,
            y=y,
            mode="lines+markers",
            name=style.label(name, 44),
            line=path_line(at),
            marker={"symbol": marks, "size": 12, "angleref": "previous", "line": edge},
            hovertext=style.labels(steps["model"]),
            hoverinfo="text",
        )
    legend = {"orientation": "v", "x": 1.01, "y": 1, "yanchor": "top", "itemclick": "toggle"}
    return figure.update_layout(legend=legend, showlegend=paths.steps["path"].nunique() > 1)


def overlay_figure(overlay: Overlay, name: str = "Remade") -> go.Figure:
    """The first map with its circles, and a line from each model to where `name` puts it."""
    first, table = overlay.first, overlay.table
    figure = perspective_figure(first, radii=table["radius"].to_numpy(), draw=overlay.coordinates)
    figure.update_traces(selector={"uid": "models-0"}, name="As it was", showlegend=True)
    figure.update_traces(selector={"uid": "draw-joins"}, line_color=style.faded(style.ORANGE, 0.7))
    return figure.update_traces(
        selector={"uid": "draw"},
        name=style.label(name, 70),
        marker={"color": style.ORANGE, "symbol": "diamond", "size": 7, "line_width": 0},
        hovertext=style.labels(first.models),
        hoverinfo="text",
    )

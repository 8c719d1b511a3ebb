"""New models, drawn over the map that they were placed on."""

import numpy as np
import plotly.graph_objects as go

from dkps_core.plots import style
from dkps_core.plots.label_positions import CROWDED, add_callout, place_labels
from dkps_core.plots.map import bounds
from dkps_core.plots.results import perspective_figure
from dkps_core.prediction.placement import Placement

_LINKS = 3
_KINDS = {False: ("New", "star"), True: ("New, and not well shown here", "star-open")}


def placement_figure(
    placement: Placement, chosen: str | None = None, height: int = 520, width: int | None = None
) -> go.Figure:
    """Stars for new models, hollow where the place misleads. `chosen` is tied to its nearest.

    width: the least that the figure will be given, which its labels must fit.
    """
    view, chosen = placement.map, chosen or placement.models[0]
    old, new = (
        np.pad(points, ((0, 0), (0, 1)))[:, :2]
        for points in (view.coordinates, placement.coordinates)
    )
    near = list(placement.neighbours(chosen, _LINKS))
    marked = near if len(old) <= CROWDED else ()  # in a crowd, their labels' lines would mislead
    figure = perspective_figure(view, extent=bounds(old, new), marked=marked, height=height)
    star = new[placement.models.index(chosen)]
    ends = [old[view.models.index(name)] for name in near]
    path = np.array([point for end in ends for point in (star, end, [np.nan, np.nan])])
    figure.add_scatter(
        x=path[:, 0],
        y=path[:, 1],
        mode="lines",
        line={"color": style.faded(style.RED, 0.7), "width": 1.5},
        name="Its nearest models",
        hoverinfo="skip",
    )
    for far, (name, symbol) in _KINDS.items():
        rows = [at for at, model in enumerate(placement.models) if (model in placement.far) == far]
        if rows:
            figure.add_scatter(
                x=new[rows, 0],
                y=new[rows, 1],
                mode="markers",
                marker={"symbol": symbol, "size": 16, "color": style.RED, "line_width": 2 * far},
                name=name,
                hovertext=style.labels(placement.models[at] for at in rows),
                hoverinfo="text",
            )
    add_callout(figure, star, style.label(chosen))
    return place_labels(figure.update_layout(width=width)).update_layout(width=None)

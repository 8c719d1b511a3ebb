"""A figure refitted for a phone's screen."""

import copy
from typing import TYPE_CHECKING

from dkps_core.plots.label_positions import place_labels

if TYPE_CHECKING:
    import plotly.graph_objects as go

_WIDTH, _HEIGHT, _ROW_HEIGHT = 350, 400, 230  # pixels
_COLUMNS = (0.0, 0.42), (0.58, 1.0)
_ROW_GAP = 0.45  # of a row; it holds one panel's axis and the next one's title


def for_phone(figure: "go.Figure") -> "go.Figure":
    """A map gets its labels placed anew, and a row of titled panels is folded into two columns."""
    if any(trace.uid == "labels" for trace in figure.data):
        size = {"width": _WIDTH, "height": min(figure.layout.height, _HEIGHT)}
        narrow = place_labels(copy.deepcopy(figure).update_layout(size))
        return narrow.update_layout(width=figure.layout.width)
    titled = len(figure.layout.annotations) == len([*figure.select_xaxes()]) > len(_COLUMNS)
    return _folded(copy.deepcopy(figure)) if titled else figure


def _folded(figure: "go.Figure") -> "go.Figure":
    titles = figure.layout.annotations
    rows = -(-len(titles) // len(_COLUMNS))
    step = 1 / (rows - _ROW_GAP)
    panels = zip(titles, figure.select_xaxes(), figure.select_yaxes(), strict=True)
    for at, (title, across, up) in enumerate(panels):
        row, column = divmod(at, len(_COLUMNS))
        top = 1 - row * step
        across.domain, up.domain = _COLUMNS[column], (max(0, top - (1 - _ROW_GAP) * step), top)
        title.update(x=sum(across.domain) / 2, y=top)
    return figure.update_layout(height=rows * _ROW_HEIGHT)

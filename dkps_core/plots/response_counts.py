"""Models × queries: how many responses there are, and where there are none."""

from collections.abc import Callable

import numpy as np
import plotly.graph_objects as go

from dkps_core._engine.types import IntArray
from dkps_core.plots import style
from dkps_core.store.responses import ResponseSet

_FEW_ROWS, _MOST_ROWS, _MOST_COLUMNS = 24, 100, 240


def coverage_figure(responses: ResponseSet) -> go.Figure:
    """The gaps are gathered at the top left, and every row is named."""
    n, m = len(responses.models), len(responses.queries)
    model, query = responses.positions()
    cell_model, cell_query = responses.answered_cells()
    answered = np.bincount(cell_model, minlength=n)
    order = np.argsort(answered, kind="stable")
    # Among many models, those without a gap share one row.
    apart = n if n <= _FEW_ROWS else int((answered < m).sum())
    rows = [*_runs(order[:apart], _MOST_ROWS), *_runs(order[apart:], 1)]
    columns = _runs(np.argsort(np.bincount(cell_query, minlength=m), kind="stable"), _MOST_COLUMNS)
    row_of, column_of = _run_of(rows), _run_of(columns)
    shape = (len(rows), len(columns))

    def tally(models: IntArray, queries: IntArray) -> IntArray:
        tile = row_of[models] * shape[1] + column_of[queries]
        return np.bincount(tile, minlength=shape[0] * shape[1]).reshape(shape)

    cells = np.outer(list(map(len, rows)), list(map(len, columns)))
    filled = tally(cell_model, cell_query)
    mean = tally(model, query) / np.maximum(filled, 1)
    gaps = filled < cells
    names = _names(responses.models, rows, style.label)
    if n - apart > 1:
        names[-1] = f"{n - apart:,} models with no gap"
    texts = _names(
        responses.query_info["text"].tolist(), columns, lambda text: style.label(text, 70)
    )
    gap = 1 if shape[1] <= 120 else 0
    shared = {
        "xgap": gap,
        "ygap": gap,
        "showscale": False,
        "hoverongaps": False,
        "showlegend": False,
    }
    most = round(mean.max())  # a tile may stand for several models or queries
    shades = [[0, style.faded(style.BLUE, 0.2)], [1, style.faded(style.BLUE, 0.85)]]
    # Hover text for every tile would be most of the figure's size, so the axes carry the names.
    figure = go.Figure(
        [
            go.Heatmap(
                z=np.where(gaps, np.nan, mean).astype(np.float32),
                zmin=0,
                zmax=most,
                colorscale=shades,
                hovertemplate="%{y}<br>%{x}<br>replicates: %{z:.3~f}<extra></extra>",
                **shared,
            ),
            go.Heatmap(
                z=np.where(gaps, cells - filled, np.nan).astype(np.float32),
                colorscale=[[0, style.ORANGE], [1, style.ORANGE]],
                hovertemplate="%{y}<br>%{x}<br>missing: %{z:,}<extra></extra>",
                **shared,
            ),
        ]
    )
    # Shortened names can coincide, and so each is made distinct by its number.
    x = [f"{at}. {text}" for at, text in enumerate(texts, 1)]
    y = [f"{at}. {name}" for at, name in enumerate(names, 1)]
    figure.update_traces(x=x, y=y)
    key = {f"{most:,} response{'' if most == 1 else 's'} each": shades[1][1]}
    if (mean[~gaps].round() < most).any():
        key["fewer"] = style.faded(style.BLUE, 0.4)
    if gaps.any():
        key["no response" if cells.max() == 1 else "some missing"] = style.ORANGE
    for name, colour in key.items():
        marker = {"color": colour, "symbol": "square", "size": 12}
        figure.add_scatter(
            x=[None], y=[None], mode="markers", marker=marker, name=name, showlegend=True
        )
    figure.update_yaxes(
        type="category",
        autorange="reversed",
        tickvals=y,
        ticktext=names,
        tickfont={"size": 11},
        showgrid=False,
    )
    title = f"{m:,} queries" + (", those with gaps first" if gaps.any() else "")
    figure.update_xaxes(
        type="category", showticklabels=False, ticks="", title=title, showgrid=False
    )
    figure = style.styled(figure, height=130 + 17 * len(y))
    return figure.update_layout(legend={"itemclick": False, "itemdoubleclick": False})


def _runs(order: IntArray, most: int) -> list[IntArray]:
    return np.array_split(order, min(most, len(order))) if len(order) else []


def _run_of(runs: list[IntArray]) -> IntArray:
    run_of = np.empty(sum(map(len, runs)), dtype=np.int64)
    for at, run in enumerate(runs):
        run_of[run] = at
    return run_of


def _names(names: list[str], runs: list[IntArray], label: Callable[[str], str]) -> list[str]:
    return [
        label(names[run[0]]) + (f" and {len(run) - 1:,} more" if len(run) > 1 else "")
        for run in runs
    ]

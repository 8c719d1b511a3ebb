"""The map: models as points, with their circles or regions.

`map_spec` builds plain lists and dicts, quickly enough for a slider. Each trace has a `uid`, by
which the live map moves it between states.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dkps_core._engine.types import BoolArray, FloatArray, IntArray
from dkps_core.formatting.names import short_names
from dkps_core.plots import style
from dkps_core.plots.label_positions import CROWDED, place_labels
from dkps_core.store.metadata import as_labels, is_quantity

if TYPE_CHECKING:
    import plotly.graph_objects as go

Spec = dict[str, Any]

_SMALL_FONT, _SHORT_NAME = 11, 32  # on a crowded map


def map_figure(
    models: Sequence[str], coordinates: FloatArray, *, height: int = 520, **layers: Any
) -> "go.Figure":
    """The models as labelled points. `layers` are the options of `map_spec`."""
    return spec_figure(map_spec(models, coordinates, **layers), height)


def spec_figure(spec: Spec, height: int = 520) -> "go.Figure":
    """What `map_spec` gave, as a figure with a label wherever one fits."""
    import plotly.graph_objects as go

    meta = spec["layout"]["meta"]
    names = _trace("labels", np.empty((0, 2)), mode="lines+markers+text", cliponaxis=False) | {
        "textfont": {"size": meta["size"]},
        "line": {"color": style.GREY, "width": 0.8},
        "marker": {"size": 2, "opacity": 0},
        "unselected": {"marker": {"opacity": 0}},
    }
    layout = spec["layout"] | {"height": height, "template": style.THEME}
    layout["legend"] = layout["legend"] | {"y": 1.015}  # the app's theme gives it no padding
    # Below the dots, which hide the start of each label's line.
    dots = [trace for trace in spec["data"] if "customdata" in trace]
    below = [trace for trace in spec["data"] if "customdata" not in trace]
    places = {k: xy for t in dots for k, *xy in zip(t["customdata"], t["x"], t["y"], strict=True)}
    if links := [[places[i], places[k]] for i in meta["marked"] for k in meta["nearest"][i]]:
        line = {"color": style.RED, "width": 1.5, "dash": "dot"}
        path = _separated(np.array(links, dtype=float))
        below.append(_trace("nearest", path, "Answers most like", mode="lines", line=line))
    return place_labels(go.Figure([*below, names, *dots], layout))


def map_spec(
    models: Sequence[str],
    coordinates: FloatArray,
    *,
    colour_by: pd.Series | None = None,
    named_groups: bool = False,
    radii: FloatArray | None = None,
    shapes: FloatArray | None = None,
    draw: FloatArray | None = None,
    truth: FloatArray | None = None,
    nearest: Sequence[list[int]] | None = None,
    hollow: BoolArray | None = None,
    notes: Sequence[str] | None = None,
    extent: FloatArray | None = None,
    axes: tuple[int, int] | None = (0, 1),
    shares: Sequence[float] | None = None,
    marked: Collection[str] = (),
) -> Spec:
    """A figure as {"data", "layout"}. Arrays have one row a model; a row of NaN is not drawn.

    colour_by: a named column of numbers or categories, in the order of `models`.
    named_groups: name the categories on the map and not in a legend, and leave blanks grey.
    radii, shapes: circles, or the ellipses (x − cᵢ)ᵀ shapesᵢ⁻¹ (x − cᵢ) ≤ 1.
    draw, truth: further positions, already aligned, each joined to its model.
    nearest: each model's nearest, as positions in `models`. A marked model is joined to them.
    hollow, notes: the models whose place is uncertain, and a line for each model's tooltip.
    extent: the view's lowest and highest corner. By default, everything is in view.
    axes, shares: which axes these are, counted from 0, and their shares of the variance.
        With no axes, the map has no scales.
    marked: the models that get a label however crowded the map is.
    Each model's point carries its position in `models` as customdata.
    """
    points = _plane(coordinates)
    crowded = len(models) > CROWDED
    data = []
    if (rings := outlines(points, radii, shapes)) is not None:
        fading = min(1.0, max(0.2, 20 / len(models)))
        name = "Mean error" if shapes is None else "Confidence region"
        data.append(
            _trace("outlines", _separated(rings), name, mode="lines", fill="toself")
            | {
                "line": {
                    "color": style.faded(style.GREY, 0.85 * fading),
                    "width": 1,
                    "simplify": False,
                    "shape": "spline",
                },
                "fillcolor": style.faded(style.GREY, 0.1 * fading**2),
            }
        )
    for uid, others, name, mark in (
        ("draw", draw, "Resample", "circle-open"),
        ("truth", truth, "True position", "x-thin-open"),
    ):
        if others is not None:
            tone = style.faded(style.GREY, 0.35 if crowded else 1)
            marker = {
                "symbol": mark,
                "size": 4 if crowded else 7,
                "color": tone,
                "line": {"width": 1.5},
            }
            data.append(
                _joins(f"{uid}-joins", points, _plane(others), "", {"color": tone, "width": 1})
            )
            data.append(_trace(uid, _plane(others), name, mode="markers", marker=marker))
    labels, hovers = _texts(tuple(models), None if notes is None else tuple(notes))
    dots = _model_traces(hovers, points, colour_by, 8 if crowded else 11, named_groups)
    if hollow is not None and hollow.any():
        for trace in dots:
            symbol, rows = trace["marker"].get("symbol", "circle"), trace["customdata"]
            trace["marker"]["symbol"] = [symbol + "-open" * bool(hollow[at]) for at in rows]
    data += dots
    if extent is None:
        extent = bounds(points, rings, *(_plane(x) for x in (draw, truth) if x is not None))
    meta = {
        "labels": labels,
        "size": _SMALL_FONT if crowded else style.FONT_SIZE,
        "marked": [at for at, name in enumerate(models) if name in marked],
        "nearest": [[]] * len(models) if nearest is None else nearest,
        "groups": [
            {"label": t["name"], "models": t["customdata"], "colour": t["marker"]["color"]}
            for t in dots
            if t["name"] and not t["showlegend"]
        ],
    }
    return {"data": data, "layout": _layout(extent, axes, shares) | {"meta": meta}}


def outlines(
    points: FloatArray, radii: FloatArray | None, shapes: FloatArray | None
) -> FloatArray | None:
    """Each model's circle or ellipse as a ring of points, (n, steps, 2)."""
    turn = np.linspace(0, 2 * np.pi, 29 if len(points) > CROWDED else 57)
    ring = np.column_stack([np.cos(turn), np.sin(turn)])
    if shapes is None:
        return None if radii is None else points[:, None] + radii[:, None, None] * ring
    # The symmetric root, so that a ring's points do not spin when its shape changes a little.
    known = np.isfinite(shapes).all(axis=(1, 2), keepdims=True)
    values, vectors = np.linalg.eigh(np.where(known, shapes, 0))
    roots = (vectors * np.sqrt(np.maximum(values, 0))[:, None]) @ vectors.swapaxes(1, 2)
    return np.where(known, points[:, None] + ring @ roots, np.nan)


def bounds(*point_sets: FloatArray | None) -> FloatArray:
    """The lowest and highest corner of a view that holds all the points, with room for labels."""
    points = np.concatenate([x.reshape(-1, 2) for x in point_sets if x is not None])
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    span = (high - low).max() or 1.0
    margin = np.maximum(np.array([0.12, 0.07]) * span, (0.6 * span - (high - low)) / 2)
    return np.array([low - margin, high + margin])


@lru_cache(maxsize=8)
def _texts(models: tuple[str, ...], notes: tuple[str, ...] | None) -> tuple[list[str], list[str]]:
    """Each model's label and tooltip, which stay the same while the sliders move."""
    labels = hovers = style.labels(models)
    if notes is not None:
        hovers = [f"{a}<br>{style.label(b, 400)}" for a, b in zip(labels, notes, strict=True)]
    crowded = len(models) > CROWDED
    return style.labels(short_names(models), _SHORT_NAME if crowded else style.WHOLE_NAME), hovers


def _model_traces(
    names: list[str], points: FloatArray, colour_by: pd.Series | None, size: int, named: bool
) -> list[Spec]:
    hovers = np.array(names, dtype=object)
    everyone = np.arange(len(names))

    def group(number: int, rows: IntArray, name: str, **marker: Any) -> Spec:
        trace = _trace(f"models-{number}", points[rows], name, mode="markers")
        return trace | {
            "marker": {"size": size, **marker},
            "customdata": rows.tolist(),
            "hovertext": hovers[rows].tolist(),
            "hoverinfo": "text",
        }

    if colour_by is None:
        return [group(0, everyone, "", color=style.BLUE)]
    if named:
        known = colour_by.notna().to_numpy()
        codes, values = pd.factorize(colour_by)
        hovers[known] += [f"<br>Family: {style.label(value)}" for value in colour_by[known]]
        loners = [] if known.all() else [group(len(values), everyone[~known], "", color=style.GREY)]
        return loners + [
            group(at, everyone[codes == at], style.label(value.upper(), 40), **_look(at))
            | {"showlegend": False}
            for at, value in enumerate(values)
        ]
    title, labels = style.label(colour_by.name, 40), as_labels(colour_by).to_numpy()
    if not is_quantity(colour_by):
        hovers += [f"<br>{title}: {value}" for value in style.labels(labels)]
        return [
            group(at, everyone[labels == value], style.label(value, 40), **_look(at))
            for at, value in enumerate(sorted(set(labels)))
        ]
    values = colour_by.to_numpy(dtype=float, na_value=np.nan)
    known = np.isfinite(values)
    hovers[known] += [f"<br>{title}: {value:.4g}" for value in values[known]]
    scale = {
        "color": values[known].tolist(),
        "colorscale": [[at / (len(style.RAMP) - 1), tone] for at, tone in enumerate(style.RAMP)],
        "colorbar": {"title": {"text": title, "side": "right"}, "thickness": 10, "outlinewidth": 0},
    }
    blank = [] if known.all() else [group(1, everyone[~known], "No value", color=style.GREY)]
    return [*blank, group(0, everyone[known], "", **scale)]


def _look(category: int) -> Spec:
    return {"color": style.colour(category), "symbol": style.symbol(category)}


def _layout(
    extent: FloatArray, axes: tuple[int, int] | None, shares: Sequence[float] | None
) -> Spec:
    def axis(side: int) -> Spec:
        share = "" if shares is None else f" ({shares[side]:.0%} of the variance)"
        return {
            "title": {"text": f"Axis {axes[side] + 1}{share}" if axes else "", "standoff": 4},
            "showticklabels": bool(axes),
            "range": extent[:, side].tolist(),
            "automargin": False,  # labels are placed for known margins
            "zeroline": False,
            "showgrid": False,
            "showline": True,
            "mirror": True,
            "linecolor": style.faded(style.GREY, 0.4),
        }

    return {
        "xaxis": axis(0),
        "yaxis": axis(1) | {"scaleanchor": "x", "scaleratio": 1},
        "margin": {"l": 58 if axes else 10, "r": 10, "t": 30, "b": 44 if axes else 10},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.0,
            "yanchor": "bottom",
            "bgcolor": "rgba(0,0,0,0)",
            "itemclick": False,
            "itemdoubleclick": False,
        },
        "hovermode": "closest",
    }


def _trace(uid: str, points: FloatArray, name: str = "", **settings: Any) -> Spec:
    # Single precision's worth of digits keeps the message to the browser small.
    size = np.abs(points[np.isfinite(points)]).max(initial=0)
    rounded = points.T.round(6 - int(np.log10(size))) if size > 1e-15 else points.T
    x, y = np.where(np.isfinite(rounded), rounded.astype(object), np.array(None)).tolist()
    return {
        "type": "scatter",
        "uid": uid,
        "x": x,
        "y": y,
        "name": name,
        "showlegend": bool(name),
        "hoverinfo": "skip",
        **settings,
    }


def _joins(uid: str, points: FloatArray, ends: FloatArray, name: str, line: Spec) -> Spec:
    return _trace(uid, _separated(np.stack([points, ends], axis=1)), name, mode="lines", line=line)


def _separated(paths: FloatArray) -> FloatArray:
    """Paths (n, steps, 2) as one line with a gap after each, which draws much faster than n."""
    return np.concatenate([paths, np.full((len(paths), 1, 2), np.nan)], axis=1).reshape(-1, 2)


def _plane(coordinates: FloatArray) -> FloatArray:
    """The first two axes; a map of one dimension lies on a line."""
    points = np.asarray(coordinates, dtype=float)[:, :2]
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))

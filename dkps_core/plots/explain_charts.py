"""The charts beside an explained map: fits, telling words, factors and paths."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dkps_core._engine.pairs import to_condensed
from dkps_core.explain.contrasts import NO_FACTOR, Factors
from dkps_core.explain.sequences import Paths
from dkps_core.explain.survival import Overlay
from dkps_core.plots import style
from dkps_core.plots.explain_maps import path_line

_MOST_FITS = 10
_MOST_DOTS = 3000
_FEW_PATHS = 3  # more bands than this hide one another


def fits_figure(table: pd.DataFrame) -> go.Figure:
    """Held-out R² as bars, grey where chance could have given it."""
    table = table.head(_MOST_FITS)
    real = table["found"]
    figure = go.Figure()
    figure.add_bar(
        x=table["r2"].clip(lower=0),
        y=np.arange(len(table)),
        orientation="h",
        marker_color=np.where(real, style.BLUE, style.faded(style.GREY, 0.5)).tolist(),
        text=table["r2"].clip(lower=0).map("{:.0%}".format),
        textposition="outside",
        cliponaxis=False,
        customdata=table[["r2", "p"]],
        hovertemplate="Held-out R² %{customdata[0]:.2f}, p = %{customdata[1]:.3f}<extra></extra>",
    )
    key = "Grey may be chance" * bool((table["r2"][~real] > 0.005).any())
    style.styled(
        figure, height=20 + 24 * (len(table) + bool(key)), margin={"t": 4, "b": 4, "r": 30}
    )
    title = {"text": key, "font_size": 12, "standoff": 2}
    return _rows(figure, table.index, 24).update_xaxes(
        range=[0, 1.05], title=title, showticklabels=False, showgrid=False, zeroline=False
    )


def words_figure(words: pd.DataFrame) -> go.Figure:
    """Each term's share of responses inside and outside the group, with those said more first."""
    words = words.iloc[np.argsort((words["inside"] < words["outside"]).to_numpy(), kind="stable")]
    figure = go.Figure()
    for side, name, tone in (("inside", "The group", style.RED), ("outside", "Others", style.GREY)):
        figure.add_bar(
            x=words[side],
            y=np.arange(len(words)),
            orientation="h",
            name=name,
            marker_color=tone,
            hovertemplate="%{x:.1%}",
        )
    if 0 < (more := (words["inside"] > words["outside"]).sum()) < len(words):
        figure.add_hline(more - 0.5, line={"color": style.GREY, "width": 1, "dash": "dot"})
    style.styled(figure, height=max(220, 80 + 22 * len(words)), hovermode="y")
    figure.update_xaxes(title="Responses that hold it", tickformat="~%")
    return _rows(figure, (f"“{term}”" for term in words["term"]), 28)


def factors_figure(factors: Factors) -> go.Figure:
    """A dot for each pair that differs in one column, with each row's typical distance."""
    whole = pd.concat([factors.table, factors.alike])
    order = whole.index.tolist()
    split = factors.levels is not None and len(factors.levels) > 0
    sizes = (factors.levels if split and factors.levels is not None else whole).reset_index()
    keys = ["factor", "level"] if split else ["factor"]
    sizes["rank"] = sizes["factor"].map(order.index)
    sizes = sizes.sort_values([*keys[1:], "rank"], ignore_index=True)
    pairs = factors.pairs.merge(sizes[keys].reset_index(names="row"), on=keys)
    figure, rng = go.Figure(), np.random.default_rng(0)
    for at, name in enumerate(order):
        own = pairs[pairs["factor"] == name]
        own = own.sample(min(len(own), _MOST_DOTS), random_state=0)
        hovers = zip(
            *(style.labels(own[c], 60) for c in ("first", "second", "from", "to")), strict=True
        )
        figure.add_scatter(
            x=own["distance"],
            y=own["row"] + rng.uniform(-0.25, 0.25, len(own)),
            mode="markers",
            marker={
                "color": style.GREY if name == NO_FACTOR else style.colour(at),
                "size": 6,
                "opacity": 0.45 if len(own) > 100 else 0.85,
            },
            cliponaxis=False,
            showlegend=False,
            hovertext=[
                f"{a}<br>{b}" + f"<br>{start} against {end}" * (name != NO_FACTOR)
                for a, b, start, end in hovers
            ],
            hoverinfo="x+text",
        )
    figure.add_scatter(
        x=sizes["distance"],
        y=sizes.index,
        mode="markers",
        name="Root mean square, with its 95% interval",
        showlegend=True,
        marker={
            "symbol": "diamond",
            "size": 12,
            "color": "white",
            "line": {"width": 2, "color": "black"},
        },
        error_x={
            "array": (sizes["high"] - sizes["distance"]).clip(lower=0),
            "arrayminus": (sizes["distance"] - sizes["low"]).clip(lower=0),
            "color": style.GREY,
            "width": 9,
        },
        hoverinfo="x",
    )
    style.styled(figure, height=120 + len(sizes) * (36 if split else 80))
    figure.update_xaxes(
        title="Distance between the two models", rangemode="tozero", hoverformat=".3f"
    )
    return _rows(figure, (": ".join(map(str, row[::-1])) for row in sizes[keys].to_numpy()), 48)


def path_curves_figure(paths: Paths) -> go.Figure:
    """Each path's distance from its start, and beside it the spread, on one scale."""
    titles = ["Distance from the path's start", "Spread of replicates"]
    panels = 2 if paths.steps["spread"].notna().any() else 1
    figure = make_subplots(1, panels, shared_yaxes=True, subplot_titles=titles[:panels])
    groups = paths.steps.groupby("path", sort=False)
    for at, (name, steps) in enumerate(groups):
        x = steps["number"].to_numpy()
        if len(groups) <= _FEW_PATHS:
            figure.add_scatter(
                x=np.append(x, x[::-1]),
                y=np.append(steps["low"], steps["high"].to_numpy()[::-1]),
                mode="none",
                fill="toself",
                fillcolor=style.faded(style.colour(at), 0.15),
                hoverinfo="skip",
            )
        hovers = [
            f"{style.label(name, 60)}<br>{style.label(step.value)}: distance {step.distance:.3f} "
            f"({step.low:.3f} to {step.high:.3f}), uncorrected {step.plain:.3f}, "
            f"spread {step.spread:.3f}"
            for step in steps.itertuples()
        ]
        for panel, measure in enumerate(("distance", "spread")[:panels], 1):
            trace = go.Scatter(
                x=x, y=steps[measure], mode="lines+markers", line=path_line(at), marker_size=5,
                hovertext=hovers, hoverinfo="text",
            )  # fmt: skip
            figure.add_trace(trace, 1, panel)
    style.styled(figure, height=340, showlegend=False).update_annotations(font_size=14)
    figure.update_xaxes(title=style.label(paths.column)).update_yaxes(rangemode="tozero")
    ticks = paths.steps.drop_duplicates("number").sort_values("number")
    if pd.to_numeric(ticks["value"], errors="coerce").isna().any():
        ticks = ticks.iloc[:: -(-len(ticks) // 8)]
        figure.update_xaxes(tickvals=ticks["number"], ticktext=style.labels(ticks["value"], 20))
    return figure


def distances_figure(overlay: Overlay, name: str) -> go.Figure:
    """Every pair's distance in the second map against the first."""
    before, after = (to_condensed(view.distances) for view in (overlay.first, overlay.second))
    shown = np.random.default_rng(0).permutation(len(before))[:_MOST_DOTS]
    names = style.labels(overlay.first.models, 60)
    first, second = (ends[shown] for ends in np.triu_indices(len(names), 1))
    figure = go.Figure()
    figure.add_scatter(
        x=before[shown],
        y=after[shown],
        mode="markers",
        marker={"size": 4 if len(shown) > 300 else 8, "color": style.BLUE, "opacity": 0.45},
        hovertext=[f"{names[i]}<br>{names[k]}" for i, k in zip(first, second, strict=True)],
        hoverinfo="text",
    )
    line = {"color": style.GREY, "width": 1, "dash": "dot"}
    figure.add_shape(
        type="line", x0=0, y0=0, x1=before.max(), y1=before.max() / overlay.scale, line=line
    )
    style.styled(figure, height=420).update_xaxes(title="A pair's distance, as it was")
    return figure.update_yaxes(title=style.label(name, 44))


def _rows(figure: go.Figure, names: Iterable[object], width: int) -> go.Figure:
    """Name the rows 0, 1, … from the top."""
    labels = style.labels(names, width)
    return figure.update_yaxes(
        tickvals=list(range(len(labels))),
        ticktext=labels,
        range=[len(labels) - 0.5, -0.5],
        showgrid=False,
        zeroline=False,
    )

"""The map in words, for the page, the command line and the report."""

import numpy as np

from dkps_core.display.map_frame import Frame
from dkps_core.display.map_view import CAMPS_ON, FAMILIES, MapView
from dkps_core.distances import mean_squares, scale_factor
from dkps_core.errors import counted, listing
from dkps_core.formatting.numbers import number, percent
from dkps_core.inference.neighbours import Neighbours
from dkps_core.scaling import Layout

_FAINT_SHARE = 0.5
_MOST_NAMED = 3


def headline(
    layout: Layout, near: Neighbours, axes: tuple[int, ...] = (0, 1), basis: str = ""
) -> str:
    """Who is closest, who stands apart, and how much of the variance the picture shows.

    basis: the data that places the dots, where that is not all of it.
    """
    if not layout.axis_shares.any():
        return "The models' mean responses lie on one point. They may still differ in other ways."
    if len(near.models) == 2:
        noise = ", noise included" if near.noise_is_included else ""
        pair, distance = _both(*near.models), number(near.typical)
        return f"The mean responses of {pair} lie {distance} apart{noise}."
    share = layout.axis_shares[[axis for axis in axes if axis < len(layout.axis_shares)]].sum()
    shown = "one axis shows" if len(axes) == 1 else f"the {_count(len(axes))} axes show"
    shown = f"{basis}, {shown}" if basis else shown.capitalize()
    advice = ", so dots that look close may not be" if share < _FAINT_SHARE else ""
    found = findings(near, "In all the data, " * bool(basis))
    return f"{found} {shown} {share:.0%} of the variance{advice}."


def frame_headline(frame: Frame) -> str:
    """The sentence above a view of the map."""
    view = frame.view
    if view.layout == "neighbours" and len(frame.models) > 2:
        return (
            f"{findings(view.neighbours)} Here each model lies beside its nearest. Read only that: "
            "gaps, sizes and directions mean nothing."
        )
    return headline(frame.reference, view.neighbours, view.axes, basis(view))


def findings(near: Neighbours, opening: str = "") -> str:
    """The closest pair and the outlier, each only as far as it holds under resampling."""
    pairs = [_both(*pair) for pair in near.closest]
    if len(pairs) == 1:
        text = f"{pairs[0]} are the most alike"
    elif 1 < len(pairs) <= _MOST_NAMED:
        text = f"these pairs tie for the most alike: {', and '.join(pairs)}"
    elif not pairs and near.noise_is_unknown:
        text = "no pair is clearly the most alike; a second response to each query would tell more"
    else:
        text = "no pair is clearly the most alike"
    if 0 < len(near.loneliest) <= _MOST_NAMED:
        text += ";" if len(pairs) > 1 else ", and"
        text += f" {_either(near.loneliest)} differs most from the rest"
    return f"{opening}{text if opening else text[0].upper() + text[1:]}."


def nearest_words(near: Neighbours, model: int) -> str:
    """Who a model answers like: one name, the tied set, or none."""
    if tied := near.tied[model]:
        return f"Answers most like {_either([near.models[at] for at in tied])}."
    if near.noise_is_unknown:
        return "With one response a query, no model is clearly its nearest."
    return "No model is clearly its nearest."


def basis(view: MapView) -> str:
    """The data that places the dots; empty if that is all of it."""
    part, whole = view.part, view.used.study
    (n, m), (all_n, all_m) = part.counts.shape, whole.counts.shape
    if m < all_m or (view.outline == "regions" and view.sizes.r < whole.replicates):
        models = f"{n:,} models × " if n < all_n else ""
        return f"With {models}{experiment(m, part.replicates, whole.replicates)}"
    return f"With {n:,} models" if n < all_n else ""


def experiment(m: int, r: int, most_replicates: int) -> str:
    """A size such as "20 queries × 5 replicates". Data without replicates has only queries."""
    return counted(m, "query") + (f" × {counted(r, 'replicate')}" if most_replicates > 1 else "")


def colour_meaning(view: MapView) -> str:
    """What the colours stand for, where no legend says."""
    name, colours = view.colour_by or "", view.colours
    if colours is None or name in view.study.model_info:
        return ""
    if name.startswith(CAMPS_ON):
        text = view.study.query_info.at[name.removeprefix(CAMPS_ON), "text"]
        return f"The colours are the camps on {listing([text], width=120)}."
    loners = " Grey models are in no family." if colours.isna().any() else ""
    found = f"Each colour is a family: models that were found to answer alike.{loners}"
    return found if name == FAMILIES else ""


def outline_meaning(frame: Frame) -> str:
    """What the circles or regions mean, and how large they are."""
    if frame.mean_radius is None:
        return ""
    view, (n, m, r) = frame.view, frame.view.sizes
    data = experiment(m, r, view.limits.r) + (" for each model" if view.own_queries else "")
    size = f"Mean radius {frame.mean_radius:.3g}"
    if frame.map_radius > 0:
        size += f", or {percent(frame.mean_radius / frame.map_radius)} of the map's size"
    if view.outline == "regions":
        return (
            f"Each region holds its model's true position with 95% confidence, judged from {data}. "
            f"{size}."
        )
    resampled = {
        "replicates": f"{counted(r, 'replicate')} of the same {counted(m, 'query')}",
        "queries": data,
        "models": f"{n:,} models × {data}",
    }[view.redraw]
    rough = f" With so many models, it rests on only {view.draws} resamples." * (view.draws < 100)
    return (
        f"A circle shows how far its dot moves, on average, when {resampled} are drawn again from "
        f"the data. It is a mean error, not a confidence region. {size}.{rough} The dot that moves "
        f"most goes {frame.two_to_infinity:.3g} (the paper's two-to-infinity error)."
    )


def noise_floor(frame: Frame) -> str:
    """How far apart noise alone puts two models at the view's r, while it is not corrected for."""
    view, reference = frame.view, frame.reference
    if view.correct_noise or view.limits.r == 1 or view.used.smoothed:
        return ""
    spread = mean_squares(view.part).spread
    if not (spread > 0).any():
        return ""
    factor, r = scale_factor(view.scale, len(reference.queries)), view.sizes.r
    floor = np.sqrt(factor * 2 * np.nanmedian(spread) / r)
    return (
        f"Noise floor: with {counted(r, 'replicate')}, two copies of one model would seem about "
        f"{floor:.3g} apart. Between these models, the median distance is "
        f"{reference.median_distance:.3g}."
    )


def _both(first: str, second: str) -> str:
    return f"{listing([first])} and {listing([second])}"


def _either(names: list[str]) -> str:
    return " or ".join(filter(None, (listing(names[:-1]), listing(names[-1:]))))


def _count(axes: int) -> str:
    return "two" if axes == 2 else str(axes)

"""The Map page's options."""

from typing import Any

import streamlit as st

from dkps_app.views.sidebar.selection import Scope
from dkps_app.widgets import kept, switch
from dkps_core.defaults import PAPER_ESTIMATOR
from dkps_core.display.map_view import (
    CAMPS_ON,
    FAMILIES,
    KINDS,
    MapView,
    options_of,
    usual_colouring,
)
from dkps_core.distances import usable_queries
from dkps_core.resampling import fixed_subset, most_pooled_queries
from dkps_core.store.metadata import colouring_columns
from dkps_core.study import Study

_REDRAWS = {
    "replicates": "Replicates only",
    "queries": "Queries and replicates",
    "models": "Models, queries and replicates",
}
_METHODS = {"classical": "Classical scaling", "stress": "Raw stress"}
_SCALES = {"rms": "Root mean square (1/√m)", "paper": "As printed in the paper (1/m)"}
_MOST_AXES = 8
_NO_COLOUR = "No colours"
_MORE_COLOURS = "Length, formatting, scores…"


def chosen_view(scope: Scope) -> MapView:
    """Draw the controls in the current row. The sliders and the orientation are added later."""
    settings = scope.settings

    def choice(label: str, name: str, words: dict[Any, str], **more: Any) -> Any:
        tied = kept(settings, name, getattr(MapView, name), words)
        return st.selectbox(label, list(words), format_func=words.__getitem__, **tied, **more)

    shown = switch(settings, "outline", KINDS, format_func=KINDS.get)
    colour_by, fixed = _colour(scope), shown in ("regions", "neighbours")
    paper = shown != "regions" and st.toggle(
        "As in the paper",
        help="The paper's estimator: it uses only the queries that every model answered, and "
        "leaves in the distance that random variation among replicates adds.",
        **kept(settings, "paper", False),
    )
    estimator = PAPER_ESTIMATOR if paper else {"missing": scope.missing}
    with st.popover("Options"), st.container(width=270):
        redraw = choice(
            "Resample",
            "redraw",
            _REDRAWS,
            disabled=fixed,
            help="The paper's three settings (Figures 1 to 3). The rest is held fixed.",
        )
        method = choice(
            "Method",
            "method",
            _METHODS,
            disabled=fixed,
            help="Classical scaling has one answer. The paper's theorems are about raw stress.",
        )
        scale = choice(
            "Scale of the distances",
            "scale",
            _SCALES,
            help="Under the paper's scale the whole map shrinks as queries are added.",
        )
        axes = _axes(scope, disabled=shown == "neighbours" or (method == "stress" and not fixed))
    return MapView(
        _resampled_study(scope, estimator),
        **options_of(shown),
        redraw=redraw,
        method=method,
        scale=scale,
        **estimator,
        axes=axes,
        colour_by=colour_by,
    )


def _axes(scope: Scope, disabled: bool) -> tuple[int, int]:
    available = list(range(1, 1 + max(2, min(_MOST_AXES, len(scope.study.counts) - 1))))
    chosen = []
    for label, column in zip(("Across", "Up"), st.columns(2), strict=True):
        chosen.append(
            column.selectbox(
                label,
                available,
                format_func="Axis {}".format,
                disabled=disabled,
                **kept(scope.settings, label.lower(), available[0], available),
            )
        )
        available = [axis for axis in available if axis not in chosen]
    return chosen[0] - 1, chosen[1] - 1


def _colour(scope: Scope) -> str | None:
    settings, info = scope.settings, scope.study.model_info
    own = [*colouring_columns(info), *[FAMILIES] * (FAMILIES not in info)]
    chosen = settings.read("colour", _NO_COLOUR)
    if chosen.startswith(CAMPS_ON) and chosen.removeprefix(CAMPS_ON) in scope.study.queries:
        own.append(chosen)
    # The features take a pass over every response, so they wait until they are asked for.
    if measured := chosen not in (_NO_COLOUR, *own):
        from dkps_core.explain import model_features

        more = model_features(scope.study)
        new = [name for name in more if name in colouring_columns(more) and name not in own]
        own += new
        if chosen == _MORE_COLOURS:
            settings["colour"] = next(iter(new), _NO_COLOUR)
    names = [_NO_COLOUR, *own, *([] if measured else [_MORE_COLOURS])]
    column: str = st.selectbox(
        "Colour by",
        names,
        format_func=lambda name: f"Colour: {name}" if name in own else name,
        label_visibility="collapsed",
        **kept(settings, "colour", usual_colouring(scope.study) or _NO_COLOUR, names),
    )
    return column if column in own else None


def _resampled_study(scope: Scope, estimator: dict[str, Any]) -> Study:
    """The study, or a subset of its queries where all are too many to resample."""
    used = usable_queries(scope.study, paired=False, **estimator)
    most, total = most_pooled_queries(used.study), used.study.counts.shape[1]
    if total <= most or used.smoothed:
        return scope.study
    subset = st.toggle(
        f"Use {most:,} of the {total:,} queries, picked at random, so that resampling fits",
        **kept(scope.settings, "subset", False),
    )
    return fixed_subset(used.study, 0, m=most) if subset else scope.study

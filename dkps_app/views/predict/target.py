"""The choice of what to predict."""

import math
from typing import NamedTuple

import pandas as pd
import streamlit as st

from dkps_app import widgets
from dkps_app.refusing import refuse
from dkps_app.views.predict import scores
from dkps_app.views.sidebar.selection import Scope
from dkps_app.widgets import kept
from dkps_core.errors import InputError
from dkps_core.prediction.targets import (
    FEWEST_KNOWN,
    NO_FAMILIES,
    column_values,
    family_columns,
    read_target,
    target_columns,
)
from dkps_core.store.metadata import grouping_columns

_FOLDS = {"": "New families of near copies", NO_FAMILIES: "Random held-out models"}
_BOUNDS = {"None": None, "0 to 1": (0.0, 1.0), "0 to 100": (0.0, 100.0), "0 up": (0.0, math.inf)}
_LEVELS = (0.5, 0.8, 0.9, 0.95)


class Question(NamedTuple):
    """What `predict` is asked."""

    target: str
    families: str | None
    classes: bool
    level: float
    bounds: tuple[float, float] | None


def choose(scope: Scope) -> Question:
    """Draw the controls. Ends the page if the models have nothing to predict."""
    study, settings = scope.study, scope.settings
    if len(study.models) < FEWEST_KNOWN:
        refuse(
            f"Predicting takes at least {FEWEST_KNOWN} models with a known score, and there are "
            f"{len(study.models)} models here. The Compare page shows how they differ."
        )
    targets = target_columns(study)
    if not targets:
        widgets.info(
            "These models have no score or class to learn from. Enter one below for each model "
            "that you know it for, and the rest will be predicted."
        )
        scores.report(scope.dataset)
        scores.give(scope.dataset, None)
        st.stop()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        target = st.selectbox(
            "Predict", targets, width=220, **kept(settings, "predict target", targets[0], targets)
        )
        folds = ["", *(name for name in family_columns(study) if name != target), NO_FAMILIES]
        families = st.selectbox(
            "Test on",
            folds,
            format_func=lambda name: _FOLDS.get(name, f"New families, by {name}"),
            help="Near-copies of a held-out model make it easy to predict. Holding out whole "
            "families shows the error for a model unlike any that is known.",
            width=270,
            **kept(settings, "predict families", "", folds),
        )
        level = st.selectbox(
            "Interval",
            _LEVELS,
            format_func="{:.0%}".format,
            width=90,
            **kept(settings, "predict level", 0.9, _LEVELS),
        )
        bounds = _bounds(scope, target)
        giving = st.toggle("Add scores", **kept(settings.private, scores.OPEN, False))
        numbers = study.model_info.select_dtypes("number")
        classes = target in grouping_columns(numbers, most=10) and st.toggle(
            "As classes", **kept(settings, f"predict classes of {target}", False)
        )
    scores.report(scope.dataset)
    try:
        read_target(study, target, classes=classes)
    except InputError as error:  # such as a stray cell, which the table of scores can mend
        widgets.error(str(error))
        scores.give(scope.dataset, target)
        st.stop()
    if giving:
        scores.give(scope.dataset, target)
    return Question(target, families or None, classes, level, bounds)


def _bounds(scope: Scope, target: str) -> tuple[float, float] | None:
    """Offer the usual bounds that hold every known score."""
    known = pd.to_numeric(column_values(scope.study, target), errors="coerce").dropna()
    if known.empty or known.dtype == bool:
        return None
    fitting = [name for name, ends in _BOUNDS.items() if not ends or known.between(*ends).all()]
    state = kept(scope.settings, f"predict bounds of {target}", "None", fitting)
    about = "The lowest and highest possible score. Predictions and intervals stop there."
    return _BOUNDS[st.selectbox("Bounds", fitting, help=about, width=120, **state)]

"""Held-out predictions, their baselines, and the predictions for the other models."""

import math
from collections.abc import Hashable
from typing import Any

import streamlit as st

from dkps_app import jobs, widgets
from dkps_app.views.predict.target import Question
from dkps_app.views.sidebar.selection import Scope
from dkps_core.distances import usable_queries
from dkps_core.errors import counted
from dkps_core.plots.prediction import curve_figure, held_out_figure
from dkps_core.prediction.predictor import Prediction, predict
from dkps_core.prediction.query_budget import error_curve


def show(scope: Scope, question: Question) -> None:
    """The verdict, the predictions and the held-out errors."""
    study, (target, families, classes, level, bounds) = scope.study, question
    key = (study, scope.missing, target, families, classes)
    result = jobs.result(
        "predict",
        (*key, level, bounds),
        "Predicting",
        lambda job: predict(
            study,
            target,
            level=level,
            families=families,
            classes=classes,
            bounds=bounds,
            missing=scope.missing,
            progress=job.report,
        ),
        patience=3,
    )
    if result is None:
        return
    widgets.sentence(result.validation.verdict)
    notes = [note for note in result.caveats if note not in scope.cautions]
    first = [note for note in notes if note not in study.caveats][:2]
    widgets.caveats(first)
    panels = [*st.columns(2), *st.columns(2)]
    with panels.pop(0 if result.predictions else 3):
        _predictions(result)
    with panels[0]:
        widgets.chart(held_out_figure(result), "held-out")
    with panels[2]:
        _errors(result)
    widgets.caveats(note for note in notes if note not in first)
    _method(result)
    with panels[1]:
        if study.select(models=result.validation.models).counts.all(axis=0).any():
            _curve(scope, result, key)
        elif smoothed := usable_queries(study, scope.missing, paired=False).smoothed:
            st.markdown("**How well the models' queries cover each other**")
            st.dataframe(smoothed.overlap.table().round(2), hide_index=True, height=250)
            st.caption("A query is covered when the other model answered it, or a similar one.")


def _curve(scope: Scope, result: Prediction, key: Hashable) -> None:
    curve = jobs.result(
        "predict curve",
        key,
        "Trying fewer queries",
        lambda job: error_curve(scope.study, result, progress=job.report),
    )
    if curve is not None:
        widgets.chart(curve_figure(curve), "error-by-queries")


def _formats(result: Prediction, *columns: str) -> dict[str, Any]:
    """Enough decimals to show the constant guess's error to three digits, whatever the unit."""
    check = result.validation
    decimals = max(0, 2 - math.floor(math.log10(check.errors[check.constant])))
    return dict.fromkeys(columns, st.column_config.NumberColumn(format=f"%.{decimals}f"))


def _predictions(result: Prediction) -> None:
    if not result.predictions:
        st.caption(
            "Every model has a known value, so none is left to predict. Place a new model and add "
            "it to the data, and its prediction appears here."
        )
        return
    st.markdown(f"**{widgets.markdown(result.heading)}**")
    table = result.table()
    columns = () if result.validation.target.classes else ("prediction", "low", "high")
    unsaid = {} if table["queries"].ne(len(result.queries)).any() else {"queries": None}
    height = 35 * (1 + min(len(table), 8)) + 3
    config = _formats(result, *columns) | unsaid
    st.dataframe(table, hide_index=True, column_config=config, height=height)
    widgets.download_table("Predictions", table, "predictions")


def _errors(result: Prediction) -> None:
    st.markdown(f"**Error on held-out models, from {counted(len(result.queries), 'query')}**")
    errors = result.validation.error_table()
    st.dataframe(errors, hide_index=True, column_config=_formats(result, errors.columns[1]))


def _method(result: Prediction) -> None:
    check = result.validation
    with st.expander("How this was done, and each held-out model"):
        widgets.caption(
            f"The predictor is {result.method}, chosen on the {len(check.models):,} known models. "
            f"In {check.folds.max() + 1}-fold cross-validation each fold made those choices again "
            "without its own models, and the errors on them set the width of the intervals. D is "
            "the matrix of distances between models. Least squares on a few of the map's "
            "coordinates is the recipe of the method's authors."
        )
        st.dataframe(check.table(), hide_index=True)
        widgets.download_table("Held-out predictions", check.table, "held-out")

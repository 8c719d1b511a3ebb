"""The selected model: who it answers like, what it does unlike the rest, and where it is alone."""

from contextlib import suppress

import streamlit as st

from dkps_app import widgets
from dkps_app.views.responses.links import query_link
from dkps_app.views.responses.showing import show_question, show_responses
from dkps_app.views.sidebar.selection import Scope
from dkps_core.display.excerpts import excerpts
from dkps_core.display.map_view import MOST_IN_FAMILIES, MapView
from dkps_core.display.map_words import nearest_words
from dkps_core.errors import InputError, counted, listing
from dkps_core.formatting.numbers import number
from dkps_core.study import Study

_NEAREST = 6
_COLUMNS = {
    "distance": st.column_config.NumberColumn(format="%.3g"),
    "low": st.column_config.NumberColumn("95% from", format="%.3g"),
    "high": st.column_config.NumberColumn("to", format="%.3g"),
}


def profile(scope: Scope, view: MapView) -> None:
    """Of the model that was selected last."""
    if not view.selected:
        st.caption("Click a model to see who it answers like. Zoom in for more names.")
        return
    model, near = view.selected[-1], view.neighbours
    with st.container(border=True, key="selected"), st.spinner("Reading its responses…"):
        left, right = st.columns(2, gap="medium")
        with left:
            words = nearest_words(near, near.models.index(model))
            widgets.sentence(f"{listing([model], width=200)}: {words[0].lower()}{words[1:]}")
            table = near.of(model, _NEAREST).drop(columns="tied").dropna(axis=1, how="all")
            st.dataframe(table, hide_index=True, column_config=_COLUMNS)
            widgets.sentence(f"{_variety(view.used.study, model)} {_apart(view.study, [model])}")
            if view.limits.n <= MOST_IN_FAMILIES:
                _family(view, model)
        with right:
            _responses(scope, view, model)


def _variety(study: Study, model: str) -> str:
    from dkps_core.explain.features import SPREAD, plain_features

    spreads = plain_features(study).get(SPREAD)
    if spreads is None or spreads.isna()[model]:
        return ""
    return (
        f"Its answers to one query vary by {number(spreads[model])}, and the median model's by "
        f"{number(spreads.median())}."
    )


def _apart(study: Study, models: list[str]) -> str:
    from dkps_core.explain.profiles import traits
    from dkps_core.inference.wording import telling_words

    def words() -> str:
        with suppress(InputError):  # pictures, or too few queries
            return telling_words(study, models, examples=False).summary
        return ""

    return f"{traits(study, models)} {study.memo.get(('apart', *models), words)}".strip()


def _family(view: MapView, model: str) -> None:
    from dkps_core.explain import families

    found = families(view.study, missing=view.missing, rng=view.seed)
    for name, group, support in zip(found.names, found.groups, found.support, strict=True):
        if model in group:
            with st.container(border=True):
                widgets.sentence(
                    f"Its family is {listing([name])}. These answer alike, and form one group in "
                    f"{support:.0%} of resamples: {listing(group, most=15)}."
                )
                widgets.caption(_apart(view.study, list(group)))


def _responses(scope: Scope, view: MapView, model: str) -> None:
    from dkps_core.explain.profiles import lone_queries

    study, lone = view.study, lone_queries(view.used.study, model).index.tolist()
    label = f"It stands alone on {counted(len(lone), 'query')}, listed first" if lone else "Query"
    order = [*lone, *study.query_info.index.difference(lone, sort=False)]
    texts = excerpts(study.query_info["text"], 160)
    words = {id: f"{at}. {texts[at - 1]}" for at, id in enumerate(study.queries, 1)}
    tied = widgets.kept(scope.settings, "map query", order[0], words)
    query = str(st.selectbox(label, order, format_func=words.__getitem__, **tied))
    with st.container(height=480, border=False):
        show_question(study.query_info.at[query, "text"])
        query_link(query)
        show_responses(study, study.cell(model, query))

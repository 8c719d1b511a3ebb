"""Groups: the words that set a family, a model or a lassoed selection apart."""

import streamlit as st

from dkps_app import widgets
from dkps_app.views.explain.notes import notes, numbers, remembered
from dkps_app.views.responses.links import query_link
from dkps_app.views.responses.showing import show_question, show_response
from dkps_app.views.sidebar.selection import Scope
from dkps_app.widgets import kept
from dkps_core import explain
from dkps_core.errors import InputError, counted, listing
from dkps_core.explain.model_families import Families
from dkps_core.explain.profiles import traits
from dkps_core.formatting.escaping import escape
from dkps_core.inference.wording import TellingWords
from dkps_core.mapping import perspective
from dkps_core.plots.explain_charts import words_figure
from dkps_core.plots.explain_maps import group_figure

_CHART, _CHOSEN = "explain-groups", "Models of your choice…"


def show(scope: Scope) -> None:
    view = perspective(scope.study, missing=scope.missing)
    reading = st.container()
    families = explain.families(scope.study, missing=scope.missing)
    group, caveats = _choose(scope, families), families.caveats
    left, right = st.columns([2.2, 1])
    with left:
        # Streamlit ignores clicks while the lasso is on, so the two take turns.
        lasso = st.toggle(
            "Draw around several models, in place of clicking one",
            **kept(scope.dataset.settings, "explain lasso", False),
        )
        widgets.chart(
            group_figure(view, group, families).update_layout(dragmode="lasso" if lasso else "pan"),
            _CHART,
            on_select=lambda: _take_selection(scope),
            selection_mode=("points", "lasso", "box"),
        )
    found = None
    with reading:
        try:
            if not group:
                raise InputError("Choose a model, or draw around some on the map.")
            found = remembered(scope, explain.telling_words, tuple(group))
            widgets.sentence(f"{found.summary} {traits(scope.study, group)}")
        except InputError as error:
            widgets.sentence(f"{error} {traits(scope.study, group)}")
    if found is not None and len(found.words):
        with right:
            widgets.chart(words_figure(found.words), "explain-words")
        _examples(scope, found)
        numbers("telling", words=found.words, families=families.table.reset_index())
        caveats += found.caveats
    notes(caveats, view)


def _choose(scope: Scope, families: Families) -> list[str]:
    settings, names = scope.settings, scope.study.models
    groups = dict(zip(families.names, families.groups, strict=True))
    ways = [*groups, _CHOSEN]
    left, right = st.columns([1, 2.2], vertical_alignment="bottom")
    way = left.selectbox("Family", ways, **kept(settings, "explain family", ways[0], ways))
    if way == _CHOSEN:
        return right.multiselect(
            "Models", names, **kept(settings, "explain group", names[:1], names)
        )
    with right:
        widgets.caption(f"These answer alike: {listing(groups[way], most=6)}.")
    return list(groups[way])


def _take_selection(scope: Scope) -> None:
    names, points = scope.study.models, st.session_state[_CHART]["selection"]["points"]
    places = {point["customdata"] for point in points if isinstance(point.get("customdata"), int)}
    if chosen := [name for at, name in enumerate(names) if at in places]:
        scope.dataset.settings.update({"explain family": _CHOSEN, "explain group": chosen})


def _examples(scope: Scope, found: TellingWords) -> None:
    words = found.words.set_index("term")
    terms = words.index.tolist()
    left, right = st.columns([1, 3], vertical_alignment="bottom")
    term = left.selectbox(
        "Examples of", terms, **kept(scope.dataset.settings, "explain term", terms[0], terms)
    )
    row = words.loc[term]
    more = row["inside"] > row["outside"]
    right.caption(
        f"The group uses it {'more' if more else 'less'} than the others on {row['queries']:,.0f} "
        f"of {counted(found.queries, 'query')}"
        + (
            f", as do {row['models']:,.0f} of its {len(found.models):,} models"
            if len(found.models) > 1
            else ""
        )
        + (". " if more else ". These examples are the others'.")
    )
    examples = found.examples[found.examples["term"] == term]
    for column, example in zip(st.columns(3), examples.itertuples(), strict=False):
        with column.container(border=True, gap="xsmall"):
            show_question(scope.study.query_info.at[example.query, "text"])
            widgets.caption(example.model)
            before, match, after = (
                escape(part, "html") for part in (example.before, example.match, example.after)
            )
            marked = f"{before}<mark>{match}</mark>{after}"
            st.html(f'<p style="overflow-wrap: anywhere; margin: 0">{marked}</p>')
            with st.expander("The whole response"):
                show_response(scope.study, example.response)
            query_link(example.query)

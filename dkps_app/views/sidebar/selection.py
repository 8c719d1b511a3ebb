"""The sidebar's choice of models and queries, which every page follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st

from dkps_app.datasets.dataset import Dataset
from dkps_app.view import View
from dkps_app.widgets import kept
from dkps_core._engine.types import Missing
from dkps_core.caveats import Caveat
from dkps_core.distances import missing_rule
from dkps_core.errors import InputError, counted, listing
from dkps_core.store.metadata import as_labels, grouping_columns
from dkps_core.study import Study

_MISSING: dict[Missing, str] = {
    "pairwise": "Each pair uses the queries that both answered",
    "drop": "Use only the queries that every model answered",
    "smooth": "Compare models through similar queries",
}


@dataclass(frozen=True, eq=False)
class Scope:
    """The data that a page works on. Pass `missing` to the core along with `study`.

    filter: what the sidebar leaves of the data set, in words; empty if it leaves all.
    cautions: what makes an answer unsafe. `page.scope` has shown these already.
    """

    dataset: Dataset
    study: Study
    missing: Missing | None
    filter: str = ""
    cautions: tuple[Caveat, ...] = ()

    @property
    def settings(self) -> View:
        """This tab's choices for this data set."""
        return self.dataset.settings


def choose(dataset: Dataset, study: Study) -> Scope:
    """Draw the filter, and return what is left."""
    view, names = dataset.settings, study.models
    with st.expander("Choose models and queries", icon=":material/filter_list:"):
        picked = _models("Only these models", "All", view, "models", names, dataset.names)
        dropped = _models("Leave out", "None", view, "without", names, dataset.names)
        queries, condition = _choose_queries(view, study)
    missing = _choose_missing(view, study)
    wanted = set(picked or names).difference(dropped)
    if not wanted:
        raise InputError("The filter leaves no model. Change it under “Choose models and queries”.")
    key = (study, [name for name in names if name in wanted], queries)
    if view.private.get("selection", (None,))[0] != key:  # held here, so never evicted
        view.private["selection"] = key, study.select(models=key[1], queries=queries)
    part: Study = view.private["selection"][1]
    words = []
    if len(wanted) < len(names):
        left = [name for name in names if name not in wanted]
        which = f"without {listing(left, most=5)}"
        if len(wanted) < len(left):
            which = listing(key[1], most=5)
        words.append(f"{len(wanted):,} of {counted(len(names), 'model')} ({which})")
    if queries is not None and len(queries) < (m := study.counts.shape[1]):
        words.append(f"{len(queries):,} of {counted(m, 'query')} ({condition})")
    return Scope(dataset, part, missing, " and ".join(words))


def _models(
    label: str, none: str, view: View, name: str, models: list[str], now: Mapping[str, str]
) -> list[str]:
    """The view holds each model's name as it was read, so no rename or undo changes the filter."""
    key, stored = f"{name} {view.key}", view.read(name, list[Any]())
    chosen = {now.get(read) for read in stored if isinstance(read, str)}
    st.session_state[key] = [model for model in models if model in chosen]

    def store() -> None:
        wanted = set(st.session_state[key])
        view[name] = [read for read, model in now.items() if model in wanted]

    return st.multiselect(label, models, placeholder=none, key=key, on_change=store)


def _choose_queries(view: View, study: Study) -> tuple[list[str] | None, str]:
    info = study.query_info.drop(columns="text")
    columns = study.memo.get("query filters", lambda: grouping_columns(info, most=200))
    if not columns:
        return None, ""
    column = st.selectbox(
        "Filter queries by", columns, **kept(view, "query column", columns[0], columns)
    )
    labels = as_labels(info[column])
    options = sorted(labels.unique())
    wanted = st.multiselect(
        "Only these values",
        options,
        placeholder="All",
        **kept(view, f"query values of {column}", [], options),
    )
    if not wanted:
        return None, ""
    return labels.index[labels.isin(wanted)].tolist(), f"{column}: {', '.join(wanted)}"


def chosen_rule(view: View, study: Study) -> Missing | None:
    """The rule for missing responses that the tab, a remedy or the saved study names, if any."""
    named = view.get("missing"), study.provenance.get("missing")
    return next((way for name in named for way in _MISSING if way == name), None)


def _choose_missing(view: View, study: Study) -> Missing | None:
    if study.counts.all():
        return None
    from dkps_core.smoothing import has_texts  # SciPy, which the first map does without

    rule = chosen_rule(view, study)
    ways = [way for way in _MISSING if way != "smooth" or has_texts(study.query_info)]
    rule = rule if rule in ways else None
    with st.expander("Missing responses", icon=":material/grid_off:"):
        st.radio(
            "Missing responses",
            ways,
            captions=[_MISSING[way] for way in ways],
            label_visibility="collapsed",
            **kept(view, "missing", rule or missing_rule(study), ways),
        )
    return rule

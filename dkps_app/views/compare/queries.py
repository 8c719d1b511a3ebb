"""The Compare page's ranked queries, with the chosen pair's responses side by side."""

import pandas as pd
import streamlit as st

from dkps_app import widgets
from dkps_app.views.responses.links import query_link
from dkps_app.views.responses.showing import show_question, show_responses
from dkps_app.views.sidebar.selection import Scope
from dkps_core.display import comparison_words
from dkps_core.display.excerpts import excerpts
from dkps_core.errors import counted, listing
from dkps_core.formatting.escaping import escape
from dkps_core.inference.pair_distances import PairDistances
from dkps_core.inference.ranked_queries import driving_queries, separating_queries
from dkps_core.inference.search import match_share, matches
from dkps_core.store.metadata import grouping_columns
from dkps_core.study import Study

PAIR, MOST, LEAST = "Where these two differ most", "Where all differ most", "Where all differ least"
IN_ORDER = "As in the files"
_QUERY_WIDTH = 80
_ROWS_IN_VIEW = 7


def show(scope: Scope, result: PairDistances | None, first: str, second: str, differ: bool) -> None:
    """The table of queries, and the responses to the chosen one. Noise alone is never ranked."""
    study, settings = scope.study, scope.settings
    st.subheader("Query by query", anchor=False)
    orders = [IN_ORDER]
    if result is not None:
        widgets.sentence(comparison_words.pair_distance(result, first, second))
        orders = [PAIR] * differ + [IN_ORDER] + [MOST, LEAST] * (len(study.models) > 2)
    left, right = st.columns(2)
    # One choice for pairs that differ and one for the rest, whose options are not the same.
    kept = widgets.kept(
        settings, "compare order" if differ else "compare listing", orders[0], orders
    )
    order = left.selectbox("Order", orders, **kept)
    phrase = ""
    if study.kind == "text" and study.responses is not None:
        kept = widgets.kept(settings, "compare search", "")
        phrase = right.text_input("Search the responses", placeholder="A word or phrase", **kept)

    ranked, reading = _ranked(scope, order, first, second)
    table = _table(study, ranked)
    if phrase.strip():
        table, reading = _searched(study, table, phrase, first, second)
    if reading:
        widgets.sentence(reading)
    if table.empty:
        return
    # A selected row belongs to one table, so another table starts afresh at its first row.
    query = _pick(table, f"compare queries {hash((tuple(table.index), first, second))}")
    _responses(study, query, first, second)
    whole = table.assign(Query=ranked["text"]).reset_index(names="Id")
    widgets.download_table("These queries", whole, "queries")


def _ranked(scope: Scope, order: str, first: str, second: str) -> tuple[pd.DataFrame, str]:
    study = scope.study
    if order == IN_ORDER:
        answered = study.counts[study.model_info.index.get_indexer([first, second])].any(axis=0)
        return study.query_info.loc[answered, ["text"]], ""
    if order == PAIR:
        ranked = driving_queries(study, first, second, missing=scope.missing)
        return ranked, comparison_words.concentration(ranked)
    ranked = separating_queries(study, missing=scope.missing)
    ends = comparison_words.interval(ranked["distance"].min(), ranked["distance"].max())
    reading = f"The mean distance between the models runs from {ends}, by query."
    return ranked if order == MOST else ranked[::-1], reading


def _table(study: Study, ranked: pd.DataFrame) -> pd.DataFrame:
    names = {"text": "Query", "distance": "Distance", "share": "Share"}
    table = ranked.filter(list(names)).rename(columns=names)
    table["Query"] = excerpts(ranked["text"], _QUERY_WIDTH)
    info = study.query_info.drop(columns="text")
    for column in grouping_columns(info)[:1]:
        if column not in (*names.values(), "Id"):
            table[column] = info[column]
    return table


def _searched(
    study: Study, table: pd.DataFrame, phrase: str, first: str, second: str
) -> tuple[pd.DataFrame, str]:
    found = matches(study, phrase)
    table = table.assign(**{"Matches, first": found[first], "Matches, second": found[second]})
    table = table[(found[first] + found[second]).loc[table.index] > 0]
    one, other, everyone = (
        f"{match_share(study, found, models):.1%}" for models in ([first], [second], study.models)
    )
    return table, (
        f"{listing([phrase])} is in {one} of the responses of {listing([first])}, {other} of those "
        f"of {listing([second])}, and {everyone} of all. These two use it on "
        f"{counted(len(table), 'query')}."
    )


def _pick(table: pd.DataFrame, key: str) -> str:
    share = st.column_config.ProgressColumn(
        format="percent",
        max_value=float(table["Share"].max() if "Share" in table else 0) or 1.0,
        help="This query's part of the squared distance.",
    )
    chosen = st.dataframe(
        table,
        key=key,
        hide_index=True,
        height=38 + 35 * min(len(table), _ROWS_IN_VIEW),
        column_config={
            "Query": st.column_config.TextColumn(width=520),
            "Distance": st.column_config.NumberColumn(format="%.3g"),
            "Share": share,
        },
        on_select="rerun",
        selection_mode="single-cell",
    )
    cells = chosen["selection"].get("cells")
    return str(table.index[cells[0][0] if cells else 0])


def _responses(study: Study, query: str, first: str, second: str) -> None:
    st.caption("Click a query above to read the responses to it. Shown now:")
    show_question(study.query_info.at[query, "text"])
    failures = study.failures[study.failures["query"] == query]
    for column, model in zip(st.columns(2), (first, second), strict=True):
        with column:
            st.markdown(f"**{escape(model, 'markdown')}**")
            show_responses(study, study.cell(model, query))
            failed = failures.loc[failures["model"] == model, "reason"]
            for reason, count in failed.value_counts().items():
                widgets.caption(f"{counted(count, 'response')} failed: {reason}.")
    query_link(query)

"""The lines above a page's picture that say what its answer rests on, and why it may be unsafe."""

from functools import partial

import streamlit as st

from dkps_app import jobs, widgets
from dkps_app.background import is_running
from dkps_app.datasets import demos, vectors
from dkps_app.datasets.checking import CHECK, CHECKING, health_of
from dkps_app.state import workspace
from dkps_app.views.sidebar.selection import Scope
from dkps_core.caveats import Caveat, of_kind
from dkps_core.distances import UsableQueries
from dkps_core.embedders import short_name
from dkps_core.embedders.first_map import what_it_sees
from dkps_core.errors import counted

_PATIENCE = 0.2
_MOST_FINDINGS = 2
_NOTABLE_LOSS = 0.1  # of the responses


def show(scope: Scope, used: UsableQueries | None) -> tuple[Caveat, ...]:
    """Draw the lines, and return the cautions. A clean batch has none."""
    with st.container(gap=None, key="cautions"):
        if scope.filter:
            st.caption(f":blue-badge[Filtered] {widgets.markdown(f'to {scope.filter}.')}")
        _embedder(scope)
        cautions = (*_queries(scope, used), *_problems(scope))
        if cautions:
            st.caption(
                f":orange-badge[:material/warning: Caution] {widgets.markdown(' '.join(cautions))}"
            )
    return cautions


def _embedder(scope: Scope) -> None:
    """Which instant embedder drew the map and what it misses; and why that one, unless usual."""
    embedder, dataset = scope.study.provenance.get("embedder"), scope.dataset
    name = short_name(embedder) if dataset.chosen or dataset.preview else ""
    if line := f"{dataset.chosen * (name != 'quick')} {what_it_sees(embedder)}".strip():
        colour, role = ("orange", "Preview") if dataset.preview else ("gray", "Embedder")
        st.caption(f":{colour}-badge[{role}: {name}] {line}" if name else line)


def _queries(scope: Scope, used: UsableQueries | None) -> list[Caveat]:
    found = [*of_kind(scope.study.caveats, "partly_embedded")]
    if used is not None and used.smoothed is not None:
        found += used.smoothed.overlap.caveats[:1]
    elif used is not None and used.share_dropped(scope.study) >= _NOTABLE_LOSS:
        m = len(scope.study.queries)
        who = "every model" if used.missing == "drop" else "two or more models"
        kept = f"{m - len(used.dropped):,} of {counted(m, 'query')}"
        found.append(Caveat("few_queries", f"This rests on {kept}: those that {who} answered."))
    return found


def _problems(scope: Scope) -> list[Caveat]:
    """What the health check finds in the models and queries that are shown."""
    record, dataset = workspace().record, scope.dataset
    if dataset.responses is None or (dataset.id in demos.NAMES and not scope.filter):
        return []  # the tests check the demos, so that the first map need not wait for it
    if dataset.preview and scope.study.whole and is_running(record.jobs.get(vectors.SLOT)):
        return []  # the check would slow the first map down, and the page reruns once that is whole
    if scope.filter:
        key = scope.study, ascii(record.options)
        check = partial(health_of, dataset.responses, record.options, scope.study)
        health = jobs.result(
            CHECK, key, CHECKING, lambda _: check(), patience=_PATIENCE, stop_label=None
        )
    else:
        (job := record.check(dataset)).wait(_PATIENCE)
        if not job.finished:
            jobs.watch(job, None)
        elif job.error:
            return [Caveat("unchecked", job.error)]
        health = job.result
    found = [
        Caveat(finding.kind, f"{finding.title}.")
        for finding in (health.findings if health else ())
        if finding.severity != "note"
    ]
    more = f" for {len(found) - _MOST_FINDINGS} more" * (len(found) > _MOST_FINDINGS)
    return found and [*found[:_MOST_FINDINGS], Caveat("see_data", f"See the Data page{more}.")]

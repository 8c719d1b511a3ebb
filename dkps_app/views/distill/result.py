"""A distillation experiment on the page, beside the published one."""

import pandas as pd
import streamlit as st

from dkps_app import widgets
from dkps_app.state import workspace
from dkps_core.distillation import Experiment, experiment_words
from dkps_core.distillation.scores import MODELS
from dkps_core.errors import counted
from dkps_core.plots.distillation import (
    COLOURS,
    embeddings_figure,
    published_figure,
    scores_figure,
    sweep_figure,
)
from dkps_core.plots.style import faded

_PUBLISHED = "**Published**, on other data"


def show(experiment: Experiment) -> None:
    """The sentence, the embeddings, the two tables and any sweep."""
    winner, *disagreements = experiment_words.verdict(experiment)
    widgets.sentence(f"{experiment_words.sentence(experiment)} {winner}")
    views = {"Coloured by concept": experiment.concepts, "Coloured by label": experiment.labels}
    drawn = {title: classes for title, classes in views.items() if classes is not None}
    tabs = st.tabs(list(drawn))
    with st.container(horizontal=True, vertical_alignment="center"):
        seeds = experiment.seeds
        settings = workspace().settings
        seed = widgets.switch(settings, "distill seed shown", seeds, format_func="Seed {}".format)
        st.caption(
            "Test embeddings. Beyond two dimensions, each panel is the linear view that best "
            "separates the colours, found on other test rows."
        )
    for tab, (title, classes) in zip(tabs, drawn.items(), strict=True):
        with tab:
            figure = embeddings_figure(experiment, classes, seed)
            widgets.chart(figure, f"embeddings-by-{title.split()[-1]}")

    # Side by side where they fit, and otherwise one above the other.
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        title = f"**Trained here**, {counted(len(seeds), 'seed')}"
        _table(title, experiment_words.results_table(experiment, decimals=2))
        _table(_PUBLISHED, experiment_words.published_table())
    st.caption(
        "Ours are means ± standard deviations. " * (len(seeds) > 1)
        + experiment_words.PUBLISHED_NOTE
    )
    if disagreements:
        widgets.caption(" ".join(disagreements))
    widgets.caveats(experiment.caveats)

    if len(experiment.dims) > 1:
        st.markdown("**By student dimension**")
        widgets.chart(sweep_figure(experiment), "dimension-sweep")
    else:
        widgets.chart(scores_figure(experiment), "scores")
    with st.expander("What the measures mean, and every run"):
        st.markdown(
            "- **Acc(Y)**: the share of test rows given the right label.\n"
            "- **Acc(C)**: how often a linear probe reads the concept from the embeddings. The "
            "teacher was taught the concept; the students see only its label logits.\n"
            "- **d_rep**: 0 only for a student that is the teacher in another basis. The "
            "paper takes a mean over sets of labels, which one set can dominate; the median is "
            "stable.\n"
            "- **m_CCA**: 1 when the student's embeddings are a linear map of the teacher's.\n"
            "- **Kendall's τ**: 1 when the student ranks all the labels as the teacher does."
        )
        st.dataframe(experiment.scores, hide_index=True)
        widgets.download_table("Download", experiment.scores, "distillation")


def show_poster() -> None:
    """What to look at until our own networks are trained."""
    st.markdown(
        "Three students copy a teacher's outputs: one by the KL divergence, and two by the L1 and "
        "L2 distances between logits. In the **published** figures below, all three learn the "
        "labels, but the KL student loses a concept that the teacher holds."
    )
    widgets.chart(published_figure(), "published-scores")
    _table(_PUBLISHED, experiment_words.published_table())
    st.caption(experiment_words.PUBLISHED_NOTE)


def _table(title: str, table: pd.DataFrame) -> None:
    shades = {MODELS[key]: f"background-color: {faded(COLOURS[key], 0.3)}" for key in MODELS}
    styled = table.style.apply(lambda row: [shades[row["Model"]]] * len(row), axis=1)
    with st.container(width="content", gap="xsmall"):
        st.markdown(title, width="content")
        st.table(styled, hide_index=True, border="horizontal", width="content")

"""Three pairs of models in the plane, each with a slider."""

from collections.abc import Callable
from typing import Any, NamedTuple

import streamlit as st

from dkps_app import widgets
from dkps_app.views.logits import result
from dkps_app.widgets import kept
from dkps_core.logits import Model, compare_models, examples
from dkps_core.plots.logits import planes_figure


class _Example(NamedTuple):
    make: Callable[[float], tuple[Model, Model]]
    slider: str
    span: tuple[float, float]
    step: float
    default: float
    lesson: str


_EXAMPLES = {
    "Small KL, unrelated embeddings": _Example(
        examples.vanishing_kl,
        "Confidence of both models",
        (2, 60),
        2,
        40,
        "The second model puts the labels in another order round the circle. More confidence "
        "sends KL to zero, while the logit distance grows.",
    ),
    "One model in two bases": _Example(
        examples.change_of_basis,
        "Change of basis",
        (0.0, 1.0),
        0.05,
        0.6,
        "Whatever the embeddings undergo, the unembeddings undo. Only CKA, which depends on the "
        "basis, moves.",
    ),
    "m_CCA = 1, yet unequal": _Example(
        examples.opposite_turns,
        "Turn, in degrees",
        (0, 90),
        1,
        45,
        "The embeddings turn one way and the unembeddings the other. m_CCA sees only the "
        "embeddings and stays 1; d_rep sees both.",
    ),
}


def show(settings: dict[str, Any]) -> None:
    """The choice of example, its slider, and the comparison."""
    left, right = st.columns([2, 1], gap="large")
    with left:
        name = widgets.switch(settings, "logits example", _EXAMPLES, wrap=True)
    example = _EXAMPLES[name]
    low, high = example.span
    state = kept(settings, f"logits {name}", example.default, within=example.span)
    models = example.make(right.slider(example.slider, low, high, step=example.step, **state))

    def picture() -> None:
        widgets.chart(planes_figure(models, examples.CLASSES, height=290), "embeddings")
        st.caption(
            f"Points are inputs' embeddings, and spokes are labels' unembeddings. {example.lesson}"
        )

    result.show(compare_models(*models), picture)

"""Logits: do two models with close outputs have alike representations?"""

from collections.abc import Callable

import streamlit as st

from dkps_app import page
from dkps_app.state import workspace
from dkps_app.view import View
from dkps_app.views.logits import examples, language, uploaded_models
from dkps_app.widgets import kept

SOURCES: dict[str, Callable[[View], None]] = {
    "Small examples": examples.show,
    "Your .npz files": uploaded_models.show,
    "Language models": language.show,
}

page.setup("Logits", "Are models with close outputs also alike inside?", with_data=False)
settings = workspace().settings
source = st.sidebar.radio(
    "Models", list(SOURCES), **kept(settings, "logits source", "Small examples", SOURCES)
)
SOURCES[source](settings)

"""The first screen: what this is, what the demo's dots are, and three ways on."""

import streamlit as st

from dkps_app.views.map import example

ADDING = "add"


def show(address: dict[str, str]) -> None:
    """Takes the place of the Map's heading while the text demo is open."""
    with st.container(gap="xxsmall", key="welcome"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.subheader("dkps maps models by their answers", anchor=False, width="stretch")
            asked = st.button("Try well-known models", type="primary", help=example.SIZE)
            adding = address | {ADDING: "1"}
            st.page_link("pages/data.py", label="Bring your own", query_params=adding)
            st.page_link("pages/learn.py", label="Learn how it works", query_params=address)
        st.caption(
            "Demo: each dot is the same small model, told a different fact about R. A. Fisher and "
            "then asked about him. Close dots answer alike."
        )
        example.open_when_ready(asked)

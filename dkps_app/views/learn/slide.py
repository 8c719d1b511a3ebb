"""What every step fills: a picture, its controls and a few sentences, sized to the screen."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import streamlit as st

from dkps_app import widgets
from dkps_app.datasets.dataset import Dataset
from dkps_app.state import workspace
from dkps_core.study import Study

if TYPE_CHECKING:
    import plotly.graph_objects as go

T = TypeVar("T")

SIMULATION = "Simulation"
_NOTE = "Simulated vectors from the Learn page. The true positions are known, and drawn on the map."
_BASE = {"width": 1280, "height": 720}
_PHONE, _PHONE_ZOOM = 640, 0.55
_ABOVE_PICTURE = 150  # pixels, at a zoom of 1

# Plotly sizes its text and marks in pixels, so the window's size has to reach Python.
_WINDOW_SCRIPT = """
export default ({ data, setStateValue }) => {
  let timer;
  const report = () => {
    const size = { width: innerWidth, height: innerHeight };
    if (size.width !== data.width || size.height !== data.height) setStateValue("size", size);
  };
  const later = () => { clearTimeout(timer); timer = setTimeout(report, 300); };
  report();
  addEventListener("resize", later);
  return () => { clearTimeout(timer); removeEventListener("resize", later); };
};
"""
_STYLE = """<style>
[data-testid="stMain"] { --text: %.1fpx; }
[data-testid="stMainBlockContainer"] { max-width: none !important; padding-bottom: 0 !important; }
[data-testid="stMain"] h3 { font-size: calc(1.45 * var(--text)); padding: 0.3em 0 0.2em; }
[data-testid="stMain"] [data-testid="stMarkdownContainer"] p {
  font-size: var(--text); line-height: 1.3;
}
[data-testid="stMain"] :is(button, label, [data-testid="stSlider"])
  [data-testid="stMarkdownContainer"] p {
  font-size: calc(0.82 * var(--text)); line-height: 1.2;
}
[data-testid="stMain"] [data-testid="stSliderThumbValue"] { top: auto; bottom: 100%%; }
[data-testid="stMain"] [data-testid="stSliderTickBar"] { display: none; }
[data-testid="stMain"] [data-testid="stSlider"] label { margin-bottom: calc(var(--text) - 14px); }
[data-testid="stMain"] :is([data-testid="stButtonGroup"], [data-testid="stButton"]) button {
  height: auto; max-height: none; padding: calc(0.28 * var(--text)) calc(0.55 * var(--text));
}
.st-key-window { display: none; }
.lesson { width: 100%%; border-collapse: collapse; font-size: var(--text); text-align: center; }
.lesson :is(th, td) { padding: 0.7em 0.15em; border-bottom: 1px solid #8a8f9866; }
.lesson { line-height: 1.3; }
.lesson th { font-weight: 600; text-align: center; }
.lesson tbody th { text-align: left; }
</style>"""


class Slide:
    """`controls` and `words` are the containers beside the picture."""

    def __init__(self, window: dict[str, int]) -> None:
        self.zoom = _zoom(window)
        self._height = max(360, round(window["height"] - _ABOVE_PICTURE * self.zoom**0.6))
        if window["width"] <= _PHONE:  # the columns stack, and the controls must stay in view
            self._height = max(260, round(0.42 * window["height"]))
            self.zoom = _PHONE_ZOOM
        self.picture, side = st.columns([7, 5], gap="medium")
        self.controls, self.words = side.container(), side.container()

    def draw(self, figure: "go.Figure") -> None:
        with self.picture:
            figure.update_layout(height=self._height)
            widgets.chart(figure, "lesson", narrow=self.zoom == _PHONE_ZOOM)

    def table(self, html: str) -> None:
        self.picture.html(html)

    def say(self, *paragraphs: str) -> None:
        """The lesson's own words, as Markdown."""
        self.words.markdown("\n\n".join(paragraphs))

    def slider(self, label: str, options: Sequence[T], default: T) -> T:
        tied = widgets.kept(workspace().settings, f"learn {label}", default, options)
        return self.controls.select_slider(label, options, **tied)

    def choice(self, label: str, options: Sequence[str]) -> str:
        with self.controls:
            return choose(label, options)

    def draw_buttons(self, labels: dict[int, str]) -> tuple[int, int]:
        """A button for each count of draws. Gives that number, and a new seed for each click."""
        settings = workspace().settings.private
        count, seed = settings.get("learn draws", (min(labels), 0))
        with self.controls.container(horizontal=True):
            for size, label in labels.items():
                st.button(
                    label,
                    type="primary" if size == count else "secondary",
                    on_click=settings.__setitem__,
                    args=("learn draws", (size, seed + 1)),
                )
        return count, seed

    def offer(self, make: Callable[[], Study]) -> None:
        """A button that makes this step's study the current data, and goes to its map."""
        if self.words.button("Open this study on the Map", icon=":material/open_in_new:"):
            workspace().add(Dataset(SIMULATION, make(), note=_NOTE))
            workspace().settings["paper"] = True  # the lesson's estimator
            st.switch_page("app.py")


def fit_to_window() -> dict[str, int]:
    """Size the page's text to the browser's window, and return that window's size."""
    window = st.session_state.get("window", {}).get("size") or _BASE
    watcher = st.components.v2.component("dkps_window", js=_WINDOW_SCRIPT)
    with st.sidebar:
        watcher(data=window, key="window", on_size_change=lambda: None)
    st.html(_STYLE % (23 * _zoom(window)))
    return window


def choose(label: str, options: Sequence[str]) -> str:
    """A row of large buttons, of which one is always down."""
    return widgets.switch(workspace().settings, f"learn {label}", options)


def _zoom(window: dict[str, int]) -> float:
    return max(0.8, min(window[side] / _BASE[side] for side in _BASE))

"""Page elements that show users' text as typed, and widgets that keep their values."""

import base64
import io
import mimetypes
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd
import streamlit as st

from dkps_app import hosting
from dkps_app.datasets.edits import digest
from dkps_app.live.chart_buttons import chart_buttons
from dkps_app.state import workspace
from dkps_app.view import View, like
from dkps_core.display.remedies import worded
from dkps_core.formatting.escaping import escape
from dkps_core.formatting.tables import to_csv
from dkps_core.store.study_file import write_study
from dkps_core.study import Study

if TYPE_CHECKING:
    import plotly.graph_objects as go

T = TypeVar("T")

_NOTES_IN_VIEW = 2
_UNGUARDED = (
    "Under `streamlit run`, other visitors could open this file. The server's owner can allow "
    "downloads by starting it with `dkps app --shared`."
)


def sentence(text: str) -> None:
    """The one sentence that reads a picture."""
    st.markdown(markdown(text))


def caption(text: str) -> None:
    st.caption(markdown(text))


def info(text: str) -> None:
    st.info(markdown(text))


def warning(text: str) -> None:
    st.warning(markdown(text))


def error(text: str) -> None:
    st.error(markdown(text))


def markdown(text: str) -> str:
    """A message as Markdown: users' text stays text, and a remedy names its control."""
    return escape(worded(text, "page"), "markdown")


def caveats(notes: Iterable[str]) -> None:
    """A result's caveats: the first ones in view, and the rest folded away."""
    distinct = list(dict.fromkeys(notes))
    in_view = len(distinct) if len(distinct) <= _NOTES_IN_VIEW + 1 else _NOTES_IN_VIEW
    for note in distinct[:in_view]:
        st.caption(f":material/info: {markdown(note)}")
    if distinct[in_view:]:
        with st.expander(f"{len(distinct) - in_view} more notes"):
            for note in distinct[in_view:]:
                caption(note)


def chart(figure: "go.Figure", name: str, *, narrow: bool = False, **options: Any) -> Any:
    """Draw a figure, with buttons that save it as `name`.svg or .png. `name` is also its key.

    narrow: the window is known to be as narrow as a phone's, whatever the browser.
    """
    config = {"displaylogo": False, "showSendToCloud": False, "modeBarButtonsToRemove": ["toImage"]}
    if narrow or "Mobi" in st.context.headers.get("User-Agent", ""):
        from dkps_core.plots.phone import for_phone

        figure = for_phone(figure)
    with st.container(gap=None):
        event = st.plotly_chart(figure, config=config, **{"key": name, **options})
        chart_buttons(name)
    return event


def download(label: str, make: Callable[[], bytes | str], file: str, **options: Any) -> None:
    """A button that saves a file, which is made only on a click, and for this visitor alone."""
    made = workspace().visitor.downloads

    def content() -> bytes:
        data = text.encode() if isinstance(text := make(), str) else text
        made.add(digest(data))
        return data

    kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
    options = {"icon": ":material/download:", **options}
    if not (hosting.guards_downloads or hosting.is_local()):
        options |= {"disabled": True, "help": _UNGUARDED}
    st.download_button(label, content, file, kind, on_click="ignore", **options)


def download_table(label: str, table: pd.DataFrame | Callable[[], pd.DataFrame], name: str) -> None:
    """A button that saves `name`.csv, without the index."""
    download(
        label,
        lambda: to_csv(table() if callable(table) else table),
        f"{name}.csv",
        key=f"download {name}",
    )


def download_study(label: str, study: Study, name: str, **options: Any) -> None:
    """A button that saves `name`.dkps."""

    def content() -> bytes:
        write_study(study, file := io.BytesIO())
        return file.getvalue()

    download(label, content, f"{name}.dkps", **options)


def image(content: bytes, caption: str | None = None) -> None:
    """A response that is a picture. A stranger's gets no address, which others could open."""
    inline = not hosting.is_local()
    source = f"data:image/png;base64,{base64.b64encode(content).decode()}" if inline else content
    st.image(source, caption, width="stretch")


def kept(
    settings: dict[str, Any],
    name: str,
    default: Any,
    options: Collection[Any] | None = None,
    *,
    within: tuple[float, float] | None = None,
) -> dict[str, Any]:
    """Keyword arguments that tie a widget to `settings[name]`, across pages and reloads.

        st.selectbox("Scale", scales, **kept(dataset.settings, "scale", "rms", scales))

    Give the widget no value of its own. A link can set any value, so one that is outside
    `options`, or of another type than `default`, gives way to it. For a slider, pass its `range`,
    or its ends as `within`.
    """
    value = settings.get(name, default)
    if options is None:
        value = like(value, default)
        if within and not within[0] <= value <= within[1]:
            value = default
    elif isinstance(default, list):
        value = [option for item in like(value, default) for option in _equal(item, options)]
    else:
        value = next(iter(_equal(value, options)), default)
    key = f"{name} {settings.key if isinstance(settings, View) else id(settings)}"
    st.session_state[key] = value

    def store() -> None:
        # After a restart, the browser can send an option's label in place of the option.
        new = st.session_state[key]
        items = new if isinstance(default, list) else [new]
        if options is None or new is None or all(_equal(item, options) for item in items):
            settings[name] = new

    return {"key": key, "on_change": store}


def switch(
    settings: dict[str, Any],
    name: str,
    options: Collection[T],
    default: T | None = None,
    **more: Any,
) -> T:
    """A row of buttons tied to `settings[name]`, of which one is down: by default the first."""
    tied = kept(settings, name, next(iter(options)) if default is None else default, options)
    label = name.capitalize()
    more = {"required": True, "label_visibility": "collapsed", **tied, **more}
    chosen: T = st.segmented_control(label, list(options), **more)
    return chosen


def _equal(value: Any, options: Collection[Any]) -> list[Any]:
    """The option that a stored value stands for, in a list; none if it stands for none."""
    value = tuple(value) if isinstance(value, list) else value
    if isinstance(options, range):
        return [value] if type(value) is int and value in options else []
    return [option for option in options if option == value][:1]

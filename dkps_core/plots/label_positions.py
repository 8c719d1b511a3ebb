"""Where a map's labels go. Plotly never moves a label out of the way of anything.

The app's `live/labels.js` follows the same rules in the browser.
"""

import html
import unicodedata
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dkps_core._engine.types import FloatArray
from dkps_core.plots import style

if TYPE_CHECKING:
    import plotly.graph_objects as go

CROWDED = 30  # models, above which labels are smaller, stay near their dots, and may lie on regions

# Lengths are in pixels.
_USUAL_WIDTH = 600  # for a figure whose page decides its width; a wider one only has more room
_LONE = 14
_DOT = 6
_LONGEST_LINE, _LONGEST_CROWDED_LINE = 260, 48
_TURNING_COST = 22  # a label would rather stand this much further off than turn by a right angle
_LEGEND_ROW, _LEGEND_KEY, _COLOUR_BAR = 21, 46, 80
_PROBES = np.array([(x, y) for x in np.linspace(-1, 1, 9) for y in (-1, 0, 1)])
_MOST_TRIED = 250  # models, the loneliest first; the rest lie too deep in the crowd
_DOTS, _REGIONS, _TEXT, _LINES = 1, 2, 4, 8
_INK = _DOTS | _TEXT | _LINES
# What a label's text and its line may not cross, from the best case to the last resort.
_BARRED = (*((_INK | _REGIONS, line) for line in (_INK, _TEXT | _LINES, _TEXT)), (_INK, _TEXT))


class _Place(NamedTuple):
    anchor: FloatArray  # where the line from the dot ends
    side: FloatArray  # −1, 0 or 1 on each axis: where the text stands from there


def place_labels(figure: "go.Figure") -> "go.Figure":
    """Label a map for its present size. Any other figure is left as it is.

    A label crosses no other label and no dot, and is left out where that is impossible. On a small
    map it also keeps off the regions if it can.
    """
    traces = {trace.uid: trace for trace in figure.data}
    if "labels" not in traces or not (meta := figure.layout.meta):
        return figure
    texts, names = meta["labels"], traces["labels"]
    area = _plot_area(figure)
    ranges = np.array([figure.layout.xaxis.range, figure.layout.yaxis.range])
    centre, unit = ranges.mean(axis=1), (area / np.ptp(ranges, axis=1)).min()

    def pixels(trace: "go.Scatter") -> FloatArray:
        return (np.array([trace.x, trace.y], dtype=float).T - centre) * unit + area / 2

    dots = np.full((len(texts), 2), np.nan)
    for trace in figure.select_traces(lambda trace: (trace.uid or "").startswith("models-")):
        dots[list(trace.customdata)] = pixels(trace)
    outlines = pixels(traces["outlines"]) if "outlines" in traces else np.empty((0, 2))
    rings = [run[:-1] for run in np.split(outlines, len(texts)) if len(run)]  # each ends in a gap
    size = names.textfont.size
    groups = meta["groups"]
    halves = np.array([[_width(text) * size / 2 + 2, 0.6 * size] for text in texts])
    board = _Board(area, dots, rings, names.marker.size / 1.6 + 1)
    marked = {*meta["marked"], *(k for i in meta["marked"] for k in meta["nearest"][i])}
    notes = [note for note in figure.layout.annotations if note.name in ("arrow", "callout")]
    for note in sorted(notes, key=lambda note: note.name):
        head, tail = (np.array([(note.x, note.y), (note.ax, note.ay)]) - centre) * unit + area / 2
        if note.name == "arrow":
            board.draw_line(tail, head)
        else:
            note.ax, note.ay = (board.place_callout(head, note.text) - area / 2) / unit + centre
    places = board.place_all(halves, marked, True)
    towns = board.place_groups([group for group in groups if len(group["models"]) > 2], size)
    places |= board.place_all(halves, marked, False)
    towns += board.place_groups([group for group in groups if len(group["models"]) <= 2], size)
    figure.layout.annotations = [n for n in figure.layout.annotations if n.name != "group"]
    for group, middle in towns:
        across, up = (middle - area / 2) / unit + centre
        font = {"size": size, "weight": 700, "color": style.darkened(group["colour"])}
        figure.add_annotation(
            name="group", x=across, y=up, text=group["label"], font=font, showarrow=False
        )

    # For each label: its dot, the end of its line, and a gap. No text is empty, since Plotly
    # drops the element of an empty one, and on a redraw a name can fall on it.
    path = np.array([[dots[i], place.anchor, [np.nan] * 2] for i, place in places.items()])
    x, y = ((path.reshape(-1, 2) - area / 2) / unit + centre).T
    names.update(
        x=x,
        y=y,
        text=[text for i in places for text in (" ", texts[i], " ")],
        textposition=[_side_name(place.side) for place in places.values() for _ in range(3)],
    )
    return figure


def add_arrow(figure: "go.Figure", tip: FloatArray) -> None:
    """An arrow from the origin, which `place_labels` keeps the labels off."""
    figure.add_annotation(
        name="arrow", x=tip[0], y=tip[1], ax=0, ay=0, axref="x", ayref="y", text="",
        arrowhead=2, arrowwidth=2, arrowcolor=style.RED,
    )  # fmt: skip


def add_callout(figure: "go.Figure", point: FloatArray, text: str) -> None:
    """A boxed name for a point, which `place_labels` finds room for before any model's."""
    figure.add_annotation(
        name="callout", x=point[0], y=point[1], ax=point[0], ay=point[1], axref="x", ayref="y",
        text=text, arrowhead=0, font={"color": "white", "size": style.FONT_SIZE},
        bgcolor=style.darkened(style.RED), arrowwidth=1, arrowcolor=style.faded(style.RED, 0.6),
    )  # fmt: skip


class _Board:
    """What lies on each pixel of the plot."""

    def __init__(
        self, area: FloatArray, dots: FloatArray, rings: list[FloatArray], gap: float
    ) -> None:
        from PIL import Image, ImageDraw

        self.area, self.dots, self.gap = area, dots, gap
        self.shown = np.flatnonzero(((dots >= 0) & (dots <= area)).all(axis=1))
        image = Image.new("L", (int(area[0]) + 1, int(area[1]) + 1))
        pen = ImageDraw.Draw(image)
        for ring in rings if len(self.shown) <= CROWDED else ():
            if np.isfinite(ring).all():
                pen.polygon(ring.ravel().tolist(), fill=_REGIONS)
        self.cells = np.array(image).T
        for dot in dots[self.shown]:
            self._box(dot, np.full(2, _DOT - 1.0))[:] |= _DOTS

    def draw_line(self, start: FloatArray, end: FloatArray) -> None:
        x, y = np.linspace(start, end, _USUAL_WIDTH).clip(0, self.area).astype(int).T
        self.cells[x, y] |= _LINES

    def place_callout(self, point: FloatArray, text: str) -> FloatArray:
        """The middle of its text, away from the models. It is never left out."""
        half = np.array([_width(text) / 2, 0.6]) * style.FONT_SIZE + 3
        choices = _choices(point, point - self.dots[self.shown].mean(axis=0), _LONGEST_LINE)
        for barred in ((_INK, _TEXT), (_TEXT, 0)):
            if place := self._take(point, half, choices, barred):
                return np.asarray(place.anchor + place.side * (half + self.gap - 1))
        return point

    def place_groups(self, groups: list[Any], size: float) -> list[tuple[Any, FloatArray]]:
        """The middle of each group's name, as near to its models' centre as there is room."""
        found = []
        for group in groups:
            if len(shown := np.intersect1d(group["models"], self.shown)) > 1:
                centre = np.median(self.dots[shown], axis=0)
                half = np.array([0.55 * _width(group["label"]) * size + 2, 0.6 * size])
                choices = _choices(centre, np.array([0, 1]), _LONGEST_CROWDED_LINE)
                if place := self._take(centre, half, choices, (_INK, 0)):
                    found.append((group, place.anchor + place.side * (half + self.gap - 1)))
        return found

    def place_all(self, halves: FloatArray, marked: set[int], first: bool) -> dict[int, _Place]:
        """The marked models, or the rest: first the packed on a small map, else the lone."""
        points, crowded = self.dots[self.shown], len(self.shown) > CROWDED
        offsets = points[:, None] - points
        gaps = np.linalg.norm(offsets, axis=2) + np.diag(np.full(len(points), np.inf))
        away = (offsets / np.maximum(gaps, _LONE)[..., None] ** 2).sum(axis=1)
        room = gaps.min(axis=1, initial=np.inf)
        order = np.argsort(-room if crowded else room, kind="stable")
        places = {}
        for at in order if first else order[:_MOST_TRIED]:
            if ((model := int(self.shown[at])) in marked) != first:
                continue
            needed = first or not crowded
            longest = _LONGEST_LINE if needed else _LONGEST_CROWDED_LINE
            # In a crowd, hardly any long line can miss the dots.
            for barred in _BARRED[crowded:] if needed else _BARRED[:2]:
                choices = _choices(points[at], away[at], longest)
                if found := self._take(points[at], halves[model], choices, barred):
                    places[model] = found
                    break
        return places

    def _take(
        self, dot: FloatArray, half: FloatArray, choices: _Place, barred: tuple[int, int]
    ) -> _Place | None:
        middles = choices.anchor + choices.side * (half + self.gap - 1)
        inside = np.flatnonzero(((middles >= half) & (middles + half <= self.area)).all(axis=1))
        # A few pixels of each box rule most of them out at once.
        x, y = (middles[inside, None] + _PROBES * half).astype(int).T
        for at in inside[~(self.cells[x, y] & barred[0]).any(axis=0)]:
            place, middle = _Place(choices.anchor[at], choices.side[at]), middles[at]
            if (self._box(middle, half) & barred[0]).any():
                continue
            length = int(np.linalg.norm(place.anchor - dot))
            x, y = np.linspace(dot, place.anchor, length + 1).astype(int)[_DOT + 2 :].T
            if not (self.cells[x, y] & barred[1]).any():
                self._box(middle, half)[:] |= _TEXT
                self.cells[x, y] |= _LINES
                self.cells[np.maximum(x - 1, 0), y] |= _LINES  # or two slanted lines could cross
                return place
        return None

    def _box(self, middle: FloatArray, half: FloatArray) -> np.ndarray:
        (left, low), (right, high) = np.maximum([middle - half, middle + half + 1], 0).astype(int)
        return self.cells[left:right, low:high]


def _choices(dot: FloatArray, away: FloatArray, longest: int) -> _Place:
    """The places for a label, one a row, best first: near its dot, and away from the other dots."""
    angles = np.arange(24) * np.pi / 12
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    reaches = np.arange(_DOT + 1, longest, 8)
    costs = reaches[:, None] - _TURNING_COST * np.cos(angles - np.arctan2(away[1], away[0]))
    reach, at = np.divmod(np.argsort(costs, axis=None), len(angles))
    ways = directions[at]
    return _Place(dot + reaches[reach, None] * ways, np.sign(ways) * (abs(ways) > 0.4))


def _side_name(side: FloatArray) -> str:
    across, up = side.astype(int)
    return f"{('middle', 'top', 'bottom')[up]} {('center', 'right', 'left')[across]}"


def _plot_area(figure: "go.Figure") -> FloatArray:
    """The pixels inside the axes, after the legend and any colour bar have taken their room."""
    layout = figure.layout
    margin, size = layout.margin, layout.legend.font.size or style.FONT_SIZE
    bar = any(trace.marker.colorscale for trace in figure.select_traces({"type": "scatter"}))
    width = (layout.width or _USUAL_WIDTH) - margin.l - margin.r - _COLOUR_BAR * bar
    keys = [_width(t.name) * size + _LEGEND_KEY for t in figure.data if t.showlegend and t.name]
    # A legend that needs more than one row is set in columns as wide as its widest entry.
    rows = 1 if sum(keys) <= width else np.ceil(len(keys) / max(1, width // max(keys)))
    top = margin.t + _LEGEND_ROW * (rows - 1) + 12 * (rows > 1)
    return np.maximum([width, layout.height - top - margin.b], 50.0)


def _width(text: str) -> float:
    """A label's width in Arial, in units of the font's size. It errs on the wide side."""

    def letter(mark: str) -> float:
        if mark in "mwMW@%…—" or unicodedata.east_asian_width(mark) in "WF":
            return 1.0
        return 0.33 if mark in "fijlrtI .,:;!'|/-()[]" else 0.75 if mark.isupper() else 0.57

    return sum(map(letter, html.unescape(text)))

"""Step 1: real one-word responses, on their way to vectors, means, D and a map."""

from functools import cache

import numpy as np
import pandas as pd

from dkps_app.hosting import ROOT
from dkps_app.views.learn.slide import Slide
from dkps_core._engine.pairs import pair_ends, to_condensed
from dkps_core.experiments.lessons import WorkedExample, worked_example
from dkps_core.plots import style
from dkps_core.plots.lessons import large_map


@cache
def _responses() -> pd.DataFrame:
    return pd.read_csv(ROOT / "data" / "lesson" / "responses.csv")


def show(slide: Slide) -> None:
    stages = {"Words": _words, "Vectors": _vectors, "Means": _means, "D": _distances, "Map": _map}
    stages[slide.choice("Stage", list(stages))](slide, worked_example(_responses()))


def _words(slide: Slide, example: WorkedExample) -> None:
    cells = _responses().pivot_table("response", "model", "query", _in_two_lines, sort=False)
    _table(slide, cells.rename(columns="{}…".format))
    n, m = cells.shape
    slide.say(
        "We told a small language model “I am a sailor”, “I am a diver”, and so on. Each opening "
        f"counts as a model of its own, so there are **n = {n} models**.",
        f"Each finished **m = {m} queries** with one of three words, "
        f"**r = {len(example.vectors) // n} times**. These are its real responses.",
    )


def _in_two_lines(words: pd.Series) -> str:
    return ",<br>".join(", ".join(half) for half in np.array_split(words.to_numpy(), 2))


def _vectors(slide: Slide, example: WorkedExample) -> None:
    query = example.vectors.columns[0][0]
    model = (example.means[query] > 0).sum(axis=1).idxmax()  # the one whose words vary most
    cell = example.vectors.loc[model, query]
    cell.index = [f"“{word}”" for word in cell.idxmax(axis=1)]
    _table(slide, pd.concat([cell, cell.mean().to_frame("their mean").T]))
    slide.say(
        f"Each response becomes a **vector**. Here are the {model}'s responses to “{query}…”, with "
        "one axis for each word.",
        "For long texts or pictures, an embedding model makes the vector.",
    )


def _means(slide: Slide, example: WorkedExample) -> None:
    _table(slide, example.means.rename(columns="{}…".format, level=0))
    slide.say(
        "Average each query's replicates. A model is now **one row of means**.",
        "With more replicates, each mean settles on that word's true probability.",
    )


def _distances(slide: Slide, example: WorkedExample) -> None:
    view = example.view
    _table(slide, pd.DataFrame(view.distances.round(2), view.models, view.models))
    first, second = view.models[:2]
    squares = example.squares(first, second)
    slide.say(
        "For two models, square the distance between their means on each query. Average over the "
        "queries, and take the root. This lesson uses the paper's D, not corrected for noise.",
        f"The {first} and the {second}:  \n√(({' + '.join(f'{s:g}' for s in squares)}) / "
        f"{len(squares)}) = **{view.distances[0, 1]:.2f}**",
    )


def _map(slide: Slide, example: WorkedExample) -> None:
    view = example.view
    reach = np.abs(view.coordinates).max(axis=0) * 1.45
    slide.draw(large_map(view.models, view.coordinates, zoom=slide.zoom, reach=tuple(reach)))
    closest = to_condensed(view.distances).argmin()
    first, second = (view.models[end[closest]] for end in pair_ends(len(view.models)))
    slide.say(
        "Multidimensional scaling places one dot for each model, so that the gaps match D as well "
        "as a plane allows. This is the **perspective space**.",
        f"The {first} and the {second} answer most alike.",
    )


def _table(slide: Slide, table: pd.DataFrame) -> None:
    """Numbers are shaded by their size."""
    shown = table.rename_axis(index=None, columns=[None] * table.columns.nlevels)
    shown = shown.astype(object).map(_cell, largest=table.max(axis=None))
    slide.table(shown.to_html(classes="lesson", border=0, escape=False))


def _cell(value: str | float, largest: float) -> str:
    if isinstance(value, str):
        return value
    tone = style.faded(style.SKY, round(0.55 * value / largest, 2))
    return f'<div style="background:{tone};padding:0.4em 0;margin:-0.4em 0">{value:g}</div>'

"""One view of the map: the single value that the screen and every export are made from."""

from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import pandas as pd

from dkps_core._engine.types import Method, Missing, Redraw, Scale
from dkps_core.defaults import CORRECT_NOISE, USUAL_QUERIES, USUAL_REPLICATES
from dkps_core.distances import UsableQueries, usable_queries
from dkps_core.errors import InputError, check_choice, listing
from dkps_core.inference.neighbours import Neighbours, neighbours
from dkps_core.resampling import fixed_subset
from dkps_core.store.metadata import first_colouring
from dkps_core.study import Study

Outline = Literal["circles", "regions"]
MapLayout = Literal["perspective", "neighbours"]

KINDS = {"circles": "Error circles", "regions": "95% regions", "neighbours": "Neighbours"}
# What `colour_by` can name beside a column: the families, or the camps on the query that follows.
FAMILIES, CAMPS_ON = "families", "camps on "
MOST_IN_FAMILIES = 500  # models; more are not coloured unasked, since it takes seconds
# Above 300 models there are fewer resamples, since each costs as the square of their number.
_DRAWS, _FEWEST_DRAWS, _DRAWN_MODELS = 200, 30, 60_000


class Sizes(NamedTuple):
    n: int
    m: int
    r: int


LEAST = Sizes(2, 1, 1)


@dataclass(frozen=True)
class MapView:
    """A study, and every choice that decides its picture.

    n, m, r: the sizes of the experiment. By default, circles are for all the models, up to 20
        queries and the replicates that most models have, up to 5, and regions for all the data.
    layout: "neighbours" keeps each model beside its nearest. It has all the data and no outlines.
    outline: "circles" come from `bootstrap`, and "regions" from `regions`. Regions always use
        classical scaling of noise-corrected distances.
    axes: the two that are drawn, counted from 0. Only classical scaling has more to choose from.
    mirror, turn: flip the map upside down, and then turn it anticlockwise by this many degrees.
    colour_by: a column of the models' metadata, a measure of their responses such as "length",
        "families", or "camps on " and a query's id.
    draw: which one of the resamples is drawn beside the models, if any.
    selected: the models that are ringed, and labelled however crowded the map is.
    """

    study: Study
    _: KW_ONLY
    n: int | None = None
    m: int | None = None
    r: int | None = None
    layout: MapLayout = "perspective"
    outline: Outline = "circles"
    redraw: Redraw = "queries"
    method: Method = "classical"
    scale: Scale = "rms"
    correct_noise: bool = CORRECT_NOISE
    missing: Missing | None = None
    axes: tuple[int, int] = (0, 1)
    seed: int = 0
    mirror: bool = False
    turn: float = 0
    colour_by: str | None = None
    draw: int | None = None
    selected: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_choice("outline", self.outline, get_args(Outline))
        check_choice("layout", self.layout, get_args(MapLayout))
        settled: dict[str, Any] = {"axes": tuple(self.axes), "selected": tuple(self.selected)}
        if self.layout == "neighbours":
            settled |= {"outline": "circles", "method": "classical", "axes": (0, 1)}
        elif self.outline == "regions":
            settled |= {"method": "classical", "correct_noise": True}
        elif self.method != "classical":
            settled["axes"] = (0, 1)
        vars(self).update(settled)

    @property
    def kind(self) -> str:
        """Which of the `KINDS` of picture this is."""
        return self.outline if self.layout == "perspective" else self.layout

    @cached_property
    def used(self) -> UsableQueries:
        """The queries that D is computed from."""
        return usable_queries(
            self.study, self.missing, paired=False, correct_noise=self.correct_noise
        )

    @cached_property
    def limits(self) -> Sizes:
        """The largest n, m and r that the data holds."""
        data = self.used.study
        n, m = data.counts.shape
        if self.own_queries:
            m = int((data.counts > 0).sum(axis=1).max())
        return Sizes(n, m, data.replicates)

    @property
    def own_queries(self) -> bool:
        """Whether m counts the queries of each model, and not queries that they share."""
        resampled = self.outline == "circles" and self.redraw != "replicates"
        return resampled and self.used.smoothed is not None

    @property
    def draws(self) -> int:
        """The number of resamples behind the circles."""
        return max(_FEWEST_DRAWS, min(_DRAWS, _DRAWN_MODELS // self.sizes.n))

    @property
    def sizes(self) -> Sizes:
        """n, m and r, with the defaults filled in."""
        n, m, r = self.limits
        if self.outline == "circles":
            m = min(m, USUAL_QUERIES) if self.own_queries or not self.used.smoothed else m
            r = min(self.used.study.typical_replicates, USUAL_REPLICATES)
        return Sizes(self.n or n, self.m or m, self.r or r)

    @cached_property
    def part(self) -> Study:
        """The data that places the dots. The rest of the sliders' effect is on the circles."""
        data, (models, m, r) = self.used.study.bare, self.sizes
        n = None if models == len(data.counts) else models
        if self.outline == "regions":
            return fixed_subset(data, self.seed, n=n, m=m).select(replicates=r)
        if self.redraw == "models" or self.layout == "neighbours":
            return data
        return fixed_subset(data, self.seed, n=n, m=m if self.redraw == "replicates" else None)

    @property
    def colours(self) -> pd.Series | None:
        """The column that `colour_by` names, for every model of the study."""
        return self.study.memo.get(
            ("colours", self.colour_by, self.missing, self.seed), self._colours
        )

    def _colours(self) -> pd.Series | None:
        study, name = self.study, self.colour_by
        if name is None or name in (info := study.model_info):
            return None if name is None else info[name]
        from dkps_core import explain  # slow to import

        if name == FAMILIES:
            found = explain.families(study, missing=self.missing, rng=self.seed)
            return found.labels.rename(FAMILIES) if found.groups else None
        if name.startswith(CAMPS_ON):
            camps = explain.camps(study, query=name.removeprefix(CAMPS_ON), rng=self.seed)
            return camps.by_model.reindex(info.index).fillna("No answer").rename("camp")
        info = explain.model_features(study)
        if self.colour_by not in info:
            raise InputError(
                f"The models have no column {listing([self.colour_by])} to colour by. "
                f"They have {listing(info.columns, most=30) or 'none'}."
            )
        return info[self.colour_by]

    @property
    def neighbours(self) -> Neighbours:
        """From all the data, wherever the sliders stand."""
        return neighbours(
            self.study, scale=self.scale, correct_noise=self.correct_noise, missing=self.missing
        )

    @property
    def undecorated(self) -> "MapView":
        """The same numbers, without the choices that only change how they are drawn."""
        return replace(self.at(self.sizes), colour_by=None, draw=None, selected=())

    @property
    def choices(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        chosen = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return {name: value for name, value in chosen.items() if value != getattr(MapView, name)}

    def at(self, sizes: Sizes) -> "MapView":
        return replace(self, n=sizes.n, m=sizes.m, r=sizes.r)


def options_of(kind: str) -> dict[str, Any]:
    """The options of a `MapView` that give one of the `KINDS`."""
    if kind == "neighbours":
        return {"layout": kind, "outline": "circles"}
    return {"layout": "perspective", "outline": kind}


def usual_colouring(study: Study) -> str | None:
    """What colours a map unasked: the user's first column with a few groups, or the families.

    Those take seconds to find, so a study that is partly embedded does without them.
    """
    few = len(study.counts) <= MOST_IN_FAMILIES and study.whole is None
    return first_colouring(study.model_info) or (FAMILIES if few else None)

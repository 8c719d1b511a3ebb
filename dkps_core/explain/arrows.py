"""What the map's directions stand for, and how much of the map plain features predict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dkps_core._engine.memo import owned
from dkps_core._engine.pairs import to_condensed
from dkps_core._engine.result import Pictured
from dkps_core._engine.seeds import whole_seed
from dkps_core._engine.types import FloatArray, IntArray, Missing, Seed
from dkps_core.caveats import Caveat
from dkps_core.distances import usable_queries
from dkps_core.errors import InputError, counted, listing
from dkps_core.explain.design import as_numbers, strata
from dkps_core.explain.features import SPREAD, model_features, plain_features
from dkps_core.explain.regression import Fit, held_out, held_out_scores
from dkps_core.inference.chance import ALPHA
from dkps_core.inference.text_features import FORMATTING, LENGTH
from dkps_core.mapping import Perspective, perspective
from dkps_core.store.metadata import grouping_columns
from dkps_core.study import Study

FEWEST_POINTS = 6
LEAST_R2 = 0.3
STYLE = "formatting and length"
_SETS = {STYLE: [LENGTH, *FORMATTING], "formatting": [*FORMATTING], LENGTH: [LENGTH]}
_YOURS = " (your column)"
_TRAITS = {
    LENGTH: "give longer answers",
    SPREAD: "give more varied answers",
    "refusals": "refuse more often",
}
_SIDES = (
    "right", "upper right", "top", "upper left", "left", "lower left", "bottom", "lower right",
)  # fmt: skip
_ARROWS_IN_WORDS = 3
_COPY_SHARE = 1 / 3  # of the root mean square distance, within which models are near-copies
_PENALTY = 1.0  # on standardised predictors; it steadies a fit of several features to few models


@dataclass(frozen=True, eq=False)
class Axes(Pictured):
    """Both tables hold the leave-one-out `r2`, best first; `p`, adjusted for the whole table; and
    `found`, which is whether the fit is beyond chance.

    features: how well position predicts each feature; the direction `x`, `y` in which it rises;
        and `arrow`, which is whether it is found, and also good enough to draw.
    shares: how much of the map is predicted by formatting, by length, and by each metadata column;
        and `of_distances`, the same share of the variance in all the dimensions of D.
    points: how many models there are, when near-copies count once.
    """

    view: Perspective
    features: pd.DataFrame
    shares: pd.DataFrame
    points: int
    caveats: tuple[Caveat, ...]

    @property
    def summary(self) -> str:
        """The result in words: the best predictor of the map, then the clearest directions."""
        found = self.shares[self.shares["found"]]
        parts = [
            f"{_predicts(name)} {max(found.at[name, 'of_distances'], 0):.0%} of the differences "
            f"between the models, and {found.at[name, 'r2']:.0%} of the part that this map shows."
            for name in found.index
            if name == found.index[0] or (name == STYLE and found.index[0] not in _SETS)
        ]
        arrows = self.features[self.features["arrow"]].head(_ARROWS_IN_WORDS)
        for side, alike in arrows.groupby(np.array(_sides(arrows)), sort=False):
            traits = " and ".join(
                f"{_trait(name)} (R² {r2:.2f})" for name, r2 in alike["r2"].items()
            )
            parts.append(f"Models towards the {side} {traits}.")
        if arrows.empty:
            parts.append("The map has no feature that clearly rises in one direction.")
        return " ".join(parts)

    @property
    def leading_feature(self) -> str | None:
        """The column of `model_features` that shows what the summary names first."""
        found = self.shares.index[self.shares["found"]]
        if found.empty:
            return next(iter(self.features.index[self.features["arrow"]]), None)
        members = _SETS.get(found[0], [found[0].removesuffix(_YOURS)])
        return next((name for name in self.features.index if name in members), members[0])


def _predicts(name: str) -> str:
    if name not in _SETS:
        return f"{listing([name])} predicts"
    return f"{name.capitalize()} {'predict' if name == STYLE else 'predicts'}"


def _trait(name: str) -> str:
    if name in FORMATTING:
        return f"use {name} more often"
    return _TRAITS.get(name, f"have a higher {listing([name])}")


def _sides(arrows: pd.DataFrame) -> list[str]:
    eighths = np.round(np.arctan2(arrows["y"], arrows["x"]) * 4 / np.pi)
    return [_SIDES[int(eighth)] for eighth in eighths]


@owned
def axes(
    study: Study, *, missing: Missing | None = None, merge_copies: bool = True, rng: Seed = 0
) -> Axes:
    """Relate the corrected map to `model_features`, in both directions.

    merge_copies: count near-copies as one piece of evidence in the tests. Otherwise whatever a
        family shares would seem to explain the map. R² is always that of all the models.
    """
    usable, view = usable_queries(study, missing, paired=False), perspective(study, missing=missing)
    used = usable.study
    n = len(view.models)
    point = _near_copies(view.distances) if merge_copies else np.arange(n)
    _check(view, count := int(point.max()) + 1)
    rows = np.random.default_rng(whole_seed(rng))
    numbers = _numbers(used).astype(float)
    copies = _copies(used.model_info, point)
    features = _directions(numbers, view.coordinates, copies, rows)
    every_axis = perspective(study, dim=n - 1, missing=missing).coordinates
    shares = _shares(_predictors(used), view.coordinates, every_axis, copies, rows)
    caveats = view.caveats
    if sparse := [name for name in numbers if numbers[name].count() < FEWEST_POINTS]:
        text = f"Too few models have a value to test {listing(sparse)}."
        caveats += (Caveat("untested_features", text),)
    return Axes(view, features, shares, count, caveats)


def _near_copies(distances: FloatArray) -> IntArray:
    """A number for each model, shared by models that are all much closer than is usual."""
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import

    pairs = np.nan_to_num(to_condensed(distances), nan=float(np.nanmax(distances)))
    limit = _COPY_SHARE * np.sqrt(np.mean(pairs**2))
    return fcluster(linkage(pairs, "complete"), limit, "distance") - 1


def _check(view: Perspective, points: int) -> None:
    if not view.coordinates.any():
        raise InputError("All the models lie on one point, so there are no axes to explain.")
    if points < FEWEST_POINTS:
        n = len(view.models)
        merged = f", or {points} when near-copies count once" if points < n else ""
        raise InputError(
            f"Arrows take at least {FEWEST_POINTS} models, since among fewer almost any feature "
            f"fits the map. There are {counted(n, 'model')}{merged}."
        )


def _copies(info: pd.DataFrame, point: IntArray) -> Callable[[str], IntArray]:
    """Which models are one piece of evidence about a feature.

    Near-copies are, unless they differ in the very setting that is tested: then each setting
    has led to that place on its own.
    """
    settings = {name: np.c_[point, strata(info, [name])] for name in grouping_columns(info)}
    return lambda name: (
        np.unique(settings[name], axis=0, return_inverse=True)[1] if name in settings else point
    )


def _numbers(study: Study) -> pd.DataFrame:
    """The features that have an order. Length is taken by its logarithm."""
    table, plain = model_features(study), plain_features(study)
    columns = {name: as_numbers(table[name]) for name in table}
    if LENGTH in plain:  # the plain features come last, under new names where theirs were taken
        columns[table.columns[-len(plain.columns)]] = np.log(plain[LENGTH])
    ordered = {name: values for name, values in columns.items() if values is not None}
    return pd.DataFrame(ordered, index=table.index)


def _varies(values: pd.Series) -> bool:
    return bool(values.max() - values.min() > 1e-9 * values.abs().max())


def _directions(
    numbers: pd.DataFrame,
    places: FloatArray,
    copies: Callable[[str], IntArray],
    rng: np.random.Generator,
) -> pd.DataFrame:
    fits, directions = {}, []
    for name, values in numbers.items():
        known = values.notna().to_numpy()
        if known.sum() >= FEWEST_POINTS and _varies(values):
            y, x = values.to_numpy()[known], places[known]
            slope = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean())[0]
            directions.append(slope / (np.linalg.norm(slope) or 1))
            fits[name] = Fit(known, x, y[:, None], copies=copies(name)[known])
    table = _scored(fits, rng)
    table[["x", "y"]] = np.reshape(directions, (-1, 2))
    table["arrow"] = table["found"] & (table["r2"] >= LEAST_R2)
    return table.sort_values("r2", ascending=False)


def _predictors(study: Study) -> dict[str, pd.DataFrame]:
    """Standardised numbers, or one indicator for each category."""

    def standard(table: pd.DataFrame) -> pd.DataFrame:
        table = table.astype(float)
        table = table[[name for name in table if _varies(table[name])]]
        return (table - table.mean()) / table.std()

    sets, plain, info = {}, plain_features(study), study.model_info
    if LENGTH in plain:
        length, formatting = standard(np.log(plain[[LENGTH]])), standard(plain[list(FORMATTING)])
        if not length.empty and not formatting.empty:
            sets[STYLE] = formatting.join(length)
        sets |= {"formatting": formatting, LENGTH: length}
    categories = grouping_columns(info)
    for name in info:
        key = name + _YOURS if name in _SETS else name
        if (values := as_numbers(info[name])) is not None:
            sets[key] = standard(values.to_frame())
        elif name in categories:
            known = info[name].notna()
            indicators = pd.get_dummies(info[name].astype(str), dtype=float).where(known, axis=0)
            # Scaled so that the penalty hardly shrinks the mean of a small category.
            sets[key] = 3 * indicators
    return sets


def _shares(
    sets: dict[str, pd.DataFrame],
    places: FloatArray,
    every_axis: FloatArray,
    copies: Callable[[str], IntArray],
    rng: np.random.Generator,
) -> pd.DataFrame:
    fits = {}
    for name, table in sets.items():
        known = table.notna().all(axis=1).to_numpy()
        if not table.empty and known.sum() >= FEWEST_POINTS and places[known].std(axis=0).any():
            fits[name] = Fit(
                known, table.to_numpy()[known], places[known], _PENALTY, copies(name)[known]
            )
    # On most axes a fit only follows noise, so a light penalty would make more features seem worse.
    whole = [
        max(
            held_out(fit._replace(targets=every_axis[fit.known], penalty=penalty))
            for penalty in _PENALTY * 4.0 ** np.arange(5)
        )
        for fit in fits.values()
    ]
    return _scored(fits, rng).assign(of_distances=whole).sort_values("r2", ascending=False)


def _scored(fits: dict[str, Fit], rng: np.random.Generator) -> pd.DataFrame:
    r2, p = held_out_scores(list(fits.values()), rng)
    scores = {"r2": r2, "p": p, "found": (p <= ALPHA) & (r2 > 0)}
    return pd.DataFrame(scores, index=pd.Index(list(fits), name="feature"))

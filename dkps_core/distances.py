"""The distance matrix D: which queries it uses, its two scales, and its noise floor."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from dkps_core._engine.pairs import to_condensed
from dkps_core._engine.types import BoolArray, FloatArray, Missing, Progress, Scale
from dkps_core.caveats import Caveat
from dkps_core.defaults import CORRECT_NOISE
from dkps_core.dependence import dependence_caveats, independent
from dkps_core.errors import InputError, check_choice, counted, listing
from dkps_core.query_distances import (
    borrows_noise,
    cell_noise,
    mean_spread,
    summed_squares,
    typical_spread,
)
from dkps_core.study import Study

if TYPE_CHECKING:
    from dkps_core.smoothing import Smoothed

_SMOOTH = 'compare the models through similar queries with `missing="smooth"`'
_FEWEST_SHARED = 3  # by the median pair, for "pairwise" to be taken unasked


@dataclass(frozen=True)
class Squares:
    """D² under the "rms" scale; NaN for a pair that has no distance."""

    plain: FloatArray  # (n, n)
    floor: FloatArray  # (n, n): the part of `plain` that noise adds

    def squares(self, correct_noise: bool) -> FloatArray:
        """D², not clipped at zero."""
        return self.plain - self.floor if correct_noise else self.plain


@dataclass(frozen=True)
class MeanSquares(Squares):
    """The mean of Sⱼ over each pair's shared queries, with each model's noise."""

    spread: FloatArray  # (n,): γ̄ᵢ; NaN for a model with no replicated cell
    typical: FloatArray  # (n,): γ̄ᵢ, or the one borrowed for it; NaN if there is none
    noise: FloatArray  # (n,): the mean of γᵢⱼ/rᵢⱼ; NaN likewise


@dataclass(frozen=True)
class UsableQueries:
    """The part of a study that D is computed from."""

    study: Study
    missing: Missing  # the rule in force
    dropped: list[str]  # ids of the queries that were left out
    caveats: tuple[Caveat, ...]  # the study's own, and what was left out
    apart: str = ""  # names the models that share no query and so have no distance
    smoothed: "Smoothed | None" = None  # where models are compared through similar queries

    @property
    def means(self) -> Squares:
        """D² and its noise floor, whichever way the models are compared."""
        if self.smoothed is None:
            return mean_squares(self.study)
        return Squares(self.smoothed.parts.plain, self.smoothed.parts.floor)

    def share_dropped(self, whole: Study) -> float:
        """The share of the responses of `whole` that answer the dropped queries."""
        sizes = whole.counts.sum(axis=0)
        return float(sizes[whole.query_info.index.isin(self.dropped)].sum() / sizes.sum())

    def require_every_distance(self) -> None:
        """Refuse a study in which some pair has no distance."""
        if self.apart:
            raise InputError(
                f"{self.apart}, so they have no distance. Leave one of them out, or "
                f"{_ways_on(self.study)}."
            )


def missing_rule(study: Study, missing: Missing | None = None) -> Missing:
    """The rule that was asked for; else the one that the study was saved with; else "pairwise"."""
    if missing is None:
        saved: Any = study.provenance.get("missing")
        return saved if saved in get_args(Missing) else "pairwise"
    check_choice("missing", missing, get_args(Missing))
    return missing


def usable_queries(
    study: Study,
    missing: Missing | None = None,
    *,
    paired: bool = True,
    correct_noise: bool = CORRECT_NOISE,
) -> UsableQueries:
    """Keep the queries that all models answered ("drop"), any two ("pairwise") or any ("smooth").

    paired: the caller compares each pair's responses to the same queries, so data that lacks
        those is refused. A caller that passes False takes D² from `means`.
    correct_noise: keep only the replicates that are independent draws, as the correction needs.
    """
    if not isinstance(study, Study):
        raise InputError(
            f"Expected a Study, not a {type(study).__name__}. Make one with embed(responses), "
            "Study.from_arrays(array) or load_study(path)."
        )
    rule = missing_rule(study, missing)
    key = ("usable queries", rule, correct_noise)
    used = study.memo.get(key, lambda: _usable_queries(study, rule, correct_noise))
    if missing is None and rule != study.provenance.get("missing"):
        _require_shared_queries(study)
    if paired and (used.smoothed or used.apart):
        raise InputError(
            "This analysis compares responses to the same queries, and "
            f"{used.apart or 'these models share too few'}. Choose models that share queries. "
            "The map, placing, prediction and the test for a change work on different queries."
        )
    return used


def mean_squares(study: Study, progress: Progress | None = None) -> MeanSquares:
    """Average each pair's squares over the queries that both answered."""
    return study.memo.get("mean squares", lambda: _mean_squares(study, progress))


def scale_factor(scale: Scale, m: int) -> float:
    """What a mean square over m queries is multiplied by: "paper" has D = √(Σⱼ Sⱼ)/m."""
    check_choice("scale", scale, ("rms", "paper"))
    return 1.0 if scale == "rms" else 1 / m


def root(squares: FloatArray) -> FloatArray:
    """Distances from squares that the noise correction may have left below zero."""
    return np.sqrt(np.maximum(squares, 0))


def noise_is_known(study: Study) -> bool:
    """Whether every model's noise is measured, borrowed, or absent because nothing was sampled."""
    return not np.isnan(mean_squares(study).typical).any()


def correction_caveats(study: Study) -> tuple[Caveat, ...]:
    """Where the noise correction had no replicates to work from."""
    if not noise_is_known(study):
        text = (
            "With one response a query, noise cannot be told from difference, so these distances "
            "include it. Two more responses from each model to 10 of the queries would measure it."
        )
        return (Caveat("noise_unknown", text),)
    if not (borrows := borrows_noise(study)).any():
        return ()
    text = (
        f"The noise of {listing(study.model_info.index[borrows], most=3)} is taken to be the other "
        "models' median, for want of a second independent response to any query."
    )
    return (Caveat("borrowed_noise", text),)


def _usable_queries(study: Study, missing: Missing, correct_noise: bool) -> UsableQueries:
    answered = study.counts > 0
    names, ids = study.model_info.index, study.query_info.index
    if len(names) < 2:
        raise InputError(
            f"There is only one model, {listing(names)}, and comparing takes two. "
            "Add another model's responses to the same queries."
        )
    if not answered.any(axis=1).all():
        raise InputError(
            f"{listing(names[~answered.any(axis=1)])} answered none of these queries. "
            "Leave the model out, or add its responses."
        )
    caveats, apart = [*study.caveats], ""
    if correct_noise:
        caveats += dependence_caveats(study)
        study = independent(study)
    if missing == "smooth":
        from dkps_core.smoothing import smooth  # SciPy, which the first map does without

        if found := smooth(study):
            kept = answered.sum(axis=0) > 0
            notes = (*found.overlap.caveats, *caveats)
            return UsableQueries(_on(study, kept), missing, ids[~kept].tolist(), notes, "", found)
    kept = answered.sum(axis=0) >= (len(names) if missing == "drop" else 2)
    if missing != "drop":
        apart = _pairs_apart(study)
        caveats += _coverage_caveats(names.tolist(), answered[:, kept], apart)
    elif not kept.any():
        fewest = names[np.argsort(answered.sum(axis=1), kind="stable")[:3]]
        raise InputError(
            f"No query was answered by all {len(names):,} models; {listing(fewest)} answered the "
            "fewest. Leave sparse models out, let each pair use its own shared queries with "
            f'`missing="pairwise"`, or {_ways_on(study)}.'
        )
    if not kept.all():
        who = "every model" if missing == "drop" else "any two models"
        text = (
            f"Left out {(~kept).sum():,} of {counted(len(kept), 'query')}, not answered by {who}: "
            f"{listing(study.query_info['text'][~kept], most=5, width=40)}."
        )
        caveats.append(Caveat("dropped_queries", text))
    return UsableQueries(_on(study, kept), missing, ids[~kept].tolist(), tuple(caveats), apart)


def _on(study: Study, kept: BoolArray) -> Study:
    return study.select(queries=study.query_info.index[kept].tolist())


def shared_queries(study: Study) -> FloatArray:
    """(n, n): the number of queries that both models answered."""

    def count() -> FloatArray:
        # A query that one model answered adds only to the diagonal, and there can be very many.
        several = np.count_nonzero(study.counts, axis=0) > 1
        asked = (study.counts[:, several] > 0).astype(np.float32)
        shared = asked @ asked.T  # float32 counts exactly to 16 million
        np.fill_diagonal(shared, np.count_nonzero(study.counts, axis=1))
        return shared

    return study.memo.get("shared queries", count)


def _require_shared_queries(study: Study) -> None:
    """Models that were mostly asked different queries leave the choice of a rule to the user."""
    shared = shared_queries(study)
    usual, asked = np.median(to_condensed(shared)), np.median(shared.diagonal())
    if usual < min(_FEWEST_SHARED, float(asked) / 2):
        raise InputError(
            f"These models answered different queries: a typical pair shares {usual:.0f} of its "
            f"{asked:,.0f}. Check that the queries were matched, or {_ways_on(study)}."
        )


def _ways_on(study: Study) -> str:
    from dkps_core.smoothing import has_texts

    if has_texts(study.query_info):
        return _SMOOTH
    return "add the queries' text, so that the models can be compared through similar queries"


def _pairs_apart(study: Study) -> str:
    """Which pairs share no query, in words. Models that no chain of pairs links are refused."""
    shared, names = shared_queries(study), study.models
    linked = np.arange(len(names)) == 0
    while (wider := linked | shared[linked].any(axis=0)).sum() > linked.sum():
        linked = wider
    if not linked.all():
        raise InputError(
            f"{listing(names[:1])} and {listing([names[linked.argmin()]])} answered no query in "
            f"common, and no other model links them. Ask them the same queries, or "
            f"{_ways_on(study)}."
        )
    if not len(gaps := np.argwhere(np.triu(shared == 0))):
        return ""
    first, second = (listing([names[at]]) for at in gaps[0])
    more = f" (like {counted(len(gaps) - 1, 'other pair')})" if len(gaps) > 1 else ""
    return f"{first} and {second}{more} answered no query in common"


def _coverage_caveats(names: list[str], answered: BoolArray, apart: str) -> list[Caveat]:
    caveats, sizes = [], answered.sum(axis=1)
    if apart:
        text = f"{apart}, so how far apart they lie on the map follows from the other distances."
        caveats.append(Caveat("no_shared_query", text))
    if len(thin := np.flatnonzero(2 * sizes < np.median(sizes))):
        text = (
            f"{listing([names[at] for at in thin], most=3)} answered at most {sizes[thin].max():,} "
            f"of the {answered.shape[1]:,} queries, and can be compared on those alone."
        )
        caveats.append(Caveat("few_answered", text))
    return caveats


def _mean_squares(study: Study, progress: Progress | None) -> MeanSquares:
    if study.origin is not None:
        parent, models, queries = study.origin
        worthwhile = "mean squares" in parent.memo or len(models) > 0.8 * len(parent.counts)
        if worthwhile and len(queries) == parent.counts.shape[1]:
            whole, cells = mean_squares(parent, progress), np.ix_(models, models)
            by_model = (part[models] for part in (whole.spread, whole.typical, whole.noise))
            return MeanSquares(whole.plain[cells], whole.floor[cells], *by_model)
    total, spread = summed_squares(study, progress)
    shared = np.where(shared_queries(study) > 0, shared_queries(study), np.nan)
    typical = typical_spread(study, spread)
    # Model i's mean noise over the queries that it shares with k.
    own = cell_noise(spread, study.counts.T, typical).T @ (study.counts.T > 0) / shared
    floor = own + own.T
    np.fill_diagonal(floor, 0)
    return MeanSquares(
        plain=total / shared,
        floor=floor,
        spread=mean_spread(spread),
        typical=typical,
        noise=np.where(np.isnan(typical), np.nan, own.diagonal()),
    )

"""Some models' responses, failed ones too, each measured once and then dealt into two sides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dkps_core._engine.types import FloatArray, IntArray
from dkps_core.dependence import dependence_caveats, independent
from dkps_core.errors import InputError, listing
from dkps_core.inference.changes.evidence import UNFINISHED, Evidence
from dkps_core.inference.changes.relevance import Fits, fits_of
from dkps_core.inference.text_features import text_features
from dkps_core.store import text_faults
from dkps_core.store.scores import response_scores, score_scale
from dkps_core.study import Study

MOST_RESPONSES = 500  # of one side to one query
MOST_HELD = 2**25  # numbers; more vectors than this are read anew for each pass
_REFUSED = ("refusal", "content_filter", "safety")


@dataclass(frozen=True, eq=False)
class Sides:
    """The evidence on every query that either side was asked, and what it was made from."""

    evidence: Evidence
    queries: pd.DataFrame  # one row a stratum, as in `Study.query_info`
    responses: np.ndarray  # (rows,): the text, the image's key, or why there is none
    scale: tuple[float, float]  # of the scores
    scales_differ: bool  # the sides' scores are not comparable, and are left out


@dataclass(frozen=True, eq=False)
class Measured:
    """Arrays have a row for each independent response, and then for each failure."""

    study: Study
    models: pd.Index  # the study's, and then any that failed throughout
    queries: pd.DataFrame  # likewise
    asked: IntArray  # (models, queries): the rows as given, with any that do not count
    model: IntArray
    query: IntArray
    place: IntArray  # in the query's block; −1 for a failure
    responses: np.ndarray
    values: dict[str, FloatArray]
    finishes: FloatArray  # (rows, 2): whether its finish reason says cut off, and refused; or NaN
    fits: Fits | None
    held: list[FloatArray] | None  # each query's vectors, if they fit
    widths: IntArray

    def counts(self, old: Sequence[str], new: Sequence[str]) -> IntArray:
        """(queries, 2): how many rows each side was given with."""
        return np.column_stack(
            [self.asked[self.models.isin(own)].sum(axis=0) for own in (old, new)]
        )

    def sides(
        self,
        old: Sequence[str],
        new: Sequence[str],
        absent: IntArray | None = None,
        scores: bool = True,
    ) -> Sides:
        """absent: for each query, the rows that the new side lacks. They become failures."""
        rows, cell = self._cells(old, new)
        values = self._values(rows, scores)
        score = values.get("score", np.full(len(rows), np.nan))
        if clash := on_two_scales(score[cell % 2 == 0], score[cell % 2 == 1]):
            del values["score"]
        scale = score_scale(score)
        lost = {
            "failures": 1,
            "score": scale[0] if (score[cell % 2 == 1] >= scale[0]).any() else None,
        }
        added = np.repeat(2 * np.arange(len(self.queries)) + 1, 0 if absent is None else absent)
        if self.study.table is None and not len(added) and not values["failures"].any():
            del values["failures"]  # arrays cannot say that a response failed
        table = np.zeros((len(rows) + len(added), len(values)))
        for at, (name, column) in enumerate(values.items()):
            table[: len(rows), at], table[len(rows) :, at] = column, lost.get(name)
        cell = np.append(cell, added)
        order = _within_limit(cell)
        place = np.append(self.place[rows], np.full(len(added), -1))[order]
        sizes = np.bincount(cell[order], minlength=2 * len(self.queries)).reshape(-1, 2)
        answered = np.bincount(cell[order] // 2, place >= 0, len(sizes)) > 0
        evidence = Evidence(
            sizes=sizes,
            values=table[order],
            columns=list(values),
            answered=place >= 0,
            vectors=_Padded(self, place, np.append(0, np.cumsum(sizes.sum(axis=1)))),
            widths=self.widths * answered,
            groups=_groups(self.study, len(sizes)),
        )
        responses = np.append(self.responses[rows], ["[no row]"] * len(added))
        return Sides(evidence, self.queries, responses[order], scale, clash)

    def _cells(self, old: Sequence[str], new: Sequence[str]) -> tuple[IntArray, IntArray]:
        """The two sides' rows, and for each twice its query's position, plus one if it is new."""
        olds, news = (np.concatenate([self._rows[name] for name in own]) for own in (old, new))
        rows = np.append(olds, news)
        order = np.argsort(rows)
        return rows[order], 2 * self.query[rows[order]] + (order >= len(olds))

    @cached_property
    def _rows(self) -> dict[str, IntArray]:
        """Each model's rows."""
        return {name: np.flatnonzero(self.model == at) for at, name in enumerate(self.models)}

    def _values(self, rows: IntArray, scores: bool) -> dict[str, FloatArray]:
        values = {name: own[rows] for name, own in self.values.items() if scores or name != "score"}
        model, answered, finishes = self.model[rows], self.place[rows] >= 0, self.finishes[rows]
        # Only where every run recorded them: else the one that did would seem to fail more.
        if set(model[answered].tolist()) <= set(model[~np.isnan(finishes[:, 0])].tolist()):
            for name, told in zip(("failures", "refusals"), finishes.T, strict=True):
                if name in values:
                    values[name][answered & (told == 1)] = 1
        if self.fits is not None:
            listed, models = rows < len(self.fits.own), np.unique(model[answered])
            values["relevance"] = np.full(len(rows), np.nan)
            values["relevance"][listed] = self.fits.relevance(rows[listed], models)
            values["relevance"][~answered] = np.nan
        return {name: own for name, own in values.items() if not np.isnan(own).all()}


@dataclass(frozen=True, eq=False)
class _Padded:
    """Some rows of each block, with zeros for each failure."""

    source: Measured
    places: IntArray
    starts: IntArray

    def __getitem__(self, query: int) -> FloatArray:
        places, held = self.places[self.starts[query] : self.starts[query + 1]], self.source.held
        if places.max(initial=-1) < 0:
            return np.zeros((len(places), 0), dtype=np.float32)
        vectors = (held[query] if held else self.source.study.block(query).vectors)[places]
        vectors[places < 0] = 0
        return vectors


def measure(study: Study, names: Sequence[str], most_held: int = 0) -> Measured:
    """The named models' responses. One of them may have failed throughout."""
    given, part = _part(checked(study), names), _part(independent(study), names)
    notes = dependence_caveats(study.select(models=part.models))
    most_held = most_held or MOST_HELD
    failed, counts, ids = part.failures, part.counts.T, part.query_info.index
    ids = ids.append(
        pd.Index(given.failures["query"].unique()).difference(ids)
    )  # that everyone failed
    queries = part.query_info.reindex(ids)
    queries["text"] = queries["text"].fillna(ids.to_series())
    models = part.model_info.index.append(pd.Index(names).difference(part.models))
    query, model = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    size, asked = len(query) + len(failed), np.zeros((len(models), len(ids)), dtype=int)
    asked[: len(part.models), : len(counts)] = given.counts
    lacking = models.get_indexer(given.failures["model"]), ids.get_indexer(given.failures["query"])
    np.add.at(asked, lacking, 1)

    table = pd.DataFrame(index=range(len(query))) if part.table is None else part.table
    texts = table.get("response", pd.Series("", table.index)).reset_index(drop=True)
    scored = response_scores(part)
    values = scored[["score"]].set_axis(range(size - len(scored), size)).reindex(range(size))
    lost = np.append(np.zeros(size - len(scored), dtype=bool), scored["failed"].to_numpy(bool))
    values["failures"] = lost
    has_text = part.kind == "text" and part.table is not None
    if has_text:
        features = text_features(texts).astype(float)
        features[UNFINISHED] = [float(text_faults.is_unfinished(text)) for text in texts.tolist()]
        values = features[~lost[: len(texts)]].reindex(values.index).join(values)
        asks = zip(texts.tolist(), queries["text"].to_numpy()[query].tolist(), strict=True)
        broken = [text_faults.is_loop(t) or text_faults.is_api_error(t, q) for t, q in asks]
        values["failures"] |= np.append(broken, lost[len(texts) :])

    held, widths, numbers = [], np.zeros(len(ids), dtype=int), 0
    for at, block in enumerate(part.blocks()):
        widths[at] = block.vectors.shape[1]
        if (numbers := numbers + block.vectors.size) <= most_held:
            held.append(block.vectors)
    place = np.append(np.arange(len(query)) - np.searchsorted(query, query), [-1] * len(failed))
    return Measured(
        study=replace(part, caveats=(*notes, *part.caveats)),
        models=models,
        queries=queries,
        asked=asked,
        model=np.append(model, models.get_indexer(failed["model"])),
        query=np.append(query, ids.get_indexer(failed["query"])),
        place=np.where(lost, -1, place).astype(int),
        responses=np.append(texts.to_numpy(object), [f"[{why}]" for why in failed["reason"]]),
        values={name: column.to_numpy(dtype=float) for name, column in values.items()},
        finishes=_finishes(table.get("finish_reason"), size),
        fits=fits_of(part, model) if has_text else None,
        held=held if numbers <= most_held else None,
        widths=widths,
    )


def checked(study: Study) -> Study:
    """Refuse what is no study."""
    if not isinstance(study, Study):
        raise InputError(
            f"Expected a Study, not a {type(study).__name__}. Make one with embed(responses), "
            "Study.from_arrays(array) or load_study(path)."
        )
    return study


def _part(study: Study, names: Sequence[str]) -> Study:
    """The named models' part of a study, with the failures of those that have nothing else."""
    failed = study.failures[study.failures["model"].isin(names)]
    if unknown := pd.Index(names).difference([*study.models, *failed["model"]]).tolist():
        raise InputError(
            f"The study has no model {listing(unknown)}. It has {listing(study.models)}."
        )
    if len(set(names)) < len(names):
        raise InputError(f"Name each model once, not {listing(names)}.")
    present = [name for name in names if name in study.model_info.index]
    if not present:
        raise InputError(f"Every response of {listing(names)} failed. Check the runs.")
    return replace(study.select(models=present), failures=failed)


def _finishes(reasons: pd.Series | None, size: int) -> FloatArray:
    finishes = np.full((size, 2), np.nan)
    if reasons is not None:
        codes, distinct = pd.factorize(reasons.mask(reasons == ""))
        told = [(text_faults.is_cut_off(one), str(one).lower() in _REFUSED) for one in distinct]
        finishes[: len(codes)] = np.array([*told, (np.nan, np.nan)])[codes]
    return finishes


def on_two_scales(old: FloatArray, new: FloatArray) -> bool:
    """Whether one side's scores end at 1 and the other's at 3 or more; or at 10, and then at 50."""
    before, after = (score[~np.isnan(score)].max(initial=0) for score in (old, new))
    small, large = sorted((before, after))
    return bool(small > 0 and ((small <= 1 and large >= 3) or (before <= 10 and after >= 50)))


def _within_limit(cell: IntArray) -> IntArray:
    """The rows in order of their cells. Of a very large cell, a random part is kept."""
    if np.bincount(cell).max() <= MOST_RESPONSES:
        return np.argsort(cell, kind="stable")
    shuffled = np.random.default_rng(0).permutation(len(cell))
    order = shuffled[np.argsort(cell[shuffled], kind="stable")]
    turn = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    kept = np.sort(order[turn < MOST_RESPONSES])
    return kept[np.argsort(cell[kept], kind="stable")]


def _groups(study: Study, queries: int) -> IntArray | None:
    if study.groups is None:
        return None
    known = np.unique(study.groups, return_inverse=True)[1]
    return np.append(known, len(known) + np.arange(queries - len(known)))

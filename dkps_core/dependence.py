"""Replicates that are not independent draws, and the study without them.

The noise correction and every test count a model's replicates as independent. Four faults break
that, and each leaves a trace that sampling at a low temperature does not:

doubled: every response is present k times. One in k is kept.
ordered: a replicate depends on the earlier ones, as when chat history carries over. The first is
    kept, since nothing came before it.
cached: long responses come back whole, although the others part from them in their first words.
    A sampler that repeats itself that often also shares long openings. One of each is kept.
    Bare vectors show neither length nor openings, so they are never taken for a cache.
frozen: every replicate is one long response, at a temperature above zero. The first is kept.
"""

import math
from bisect import bisect
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from dkps_core._engine.blocks import Block
from dkps_core._engine.types import BoolArray, FloatArray, IntArray
from dkps_core.caveats import Caveat
from dkps_core.errors import listing
from dkps_core.store.blocks import SomeRows
from dkps_core.study import Study

Fault = Literal["doubled", "ordered", "cached", "frozen"]

_KEY = "independent replicates"
_FIRST_LOOK, _SECOND_LOOK = 30, 200  # queries; the second is for the models that the first suspects
_REPLICATES_IN_ORDER, _ORDERS, _OPENINGS = 10, 48, 15
# Standard errors. Chance passes this about once in 150,000 times, so 2,000 models can be tested.
_SURE = 4.5
_SUSPECT = 2.0
_CHANCES_TO_DIFFER = 10  # each would break a common factor with a probability of a half or more
_LONG = 120  # characters; shorter answers repeat by chance
_SHORT_OPENING = 0.12  # of a response; real models that repeat themselves share 0.2 or more
_REPEATED_SHARE = 0.1
_MOST_DEVIATIONS = 2  # that one query can count for, so that a few odd ones prove no order
_WHAT_WAS_DONE: dict[Fault, str] = {
    "doubled": "Responses of {} are present more than once, so the copies do not count.",
    "ordered": "The replicates of {} depend on their order, as when chat history carries over, so "
    "only the first response to each query is counted.",
    "cached": "Long responses of {} come back word for word, as from a cache, so each is counted "
    "once.",
    "frozen": "The replicates of {} repeat one response although the temperature is above zero, so "
    "only the first is counted.",
}


class _Thinned(NamedTuple):
    faults: dict[str, Fault]
    study: Study | None  # None if there is no fault


def dependence(study: Study) -> dict[str, Fault]:
    """The models whose replicates are not independent, and why."""
    return _thinned(study).faults


def independent(study: Study) -> Study:
    """The study with only the replicates that count. It keeps every model and answered query."""
    return _thinned(study).study or study


def dependence_caveats(study: Study) -> tuple[Caveat, ...]:
    """What `independent` did, in a line for each fault."""
    found = dependence(study)
    named = {fault: [name for name in found if found[name] == fault] for fault in _WHAT_WAS_DONE}
    return tuple(
        Caveat("dependent_replicates", _WHAT_WAS_DONE[fault].format(listing(names, most=3)))
        for fault, names in named.items()
        if names
    )


def _thinned(study: Study) -> _Thinned:
    return study.memo.get(_KEY, lambda: _thin(study))


def _thin(study: Study) -> _Thinned:
    if study.replicates < 2:
        return _Thinned({}, None)
    if study.origin is not None:  # a selection is judged on all that its source holds
        faults, source = _thinned(study.origin.study)
        faults = {name: faults[name] for name in study.models if name in faults}
        if source is None or not faults:
            return _Thinned({}, None)
        source = source.bare if study.table is None else source
        return _Thinned(faults, source.select(models=study.models, queries=study.queries))
    repeats, ordered = _count_repeats(study), _ordered_models(study)
    others_vary = any(one.chances for one in repeats)
    found: dict[int, Fault] = {}
    for model, (one, heat) in enumerate(zip(repeats, study.temperatures, strict=True)):
        fault = one.fault(heat, others_vary)
        if fault != "doubled" and study.models[model] in ordered:
            fault = "ordered"
        if fault:
            found[model] = fault
    if not found:
        return _Thinned({}, None)
    rest = _without_copies(study, found, [one.factor for one in repeats])
    faults = {study.models[model]: fault for model, fault in found.items()}
    if "doubled" not in found.values():  # only doubled rows can hide another fault
        rest.memo.get(_KEY, lambda: _Thinned({}, None))
    return _Thinned(faults | dependence(rest), independent(rest))


@dataclass
class _Repeats:
    """How one model's responses repeat, on the queries that it answered more than once."""

    queries: int = 0
    responses: int = 0
    factor: int = 0  # the greatest common divisor of how often each response is present
    chances: int = 0  # distinct responses beyond the first to each query
    copies: int = 0  # of long responses
    frozen: int = 0  # queries with one long response throughout
    openings: list[float] = field(default_factory=list)  # shared with a repeated long response

    def add(self, keys: list[float], long: set[float], texts: list[str]) -> None:
        self.queries += 1
        self.responses += len(keys)
        self.chances += (distinct := len(set(keys))) - 1
        if distinct == len(keys):
            self.factor = 1
            return
        times = Counter(keys)
        self.factor = math.gcd(self.factor, *times.values())
        repeated = [key for key, count in times.most_common() if count > 1 and key in long]
        self.copies += sum(times[key] - 1 for key in repeated)
        if repeated and distinct == 1:
            self.frozen += 1
        elif repeated and len(self.openings) < _OPENINGS:
            others = dict(zip(keys, texts, strict=False))
            text = others.pop(repeated[0], "")
            shared = sum(_shared_opening(text, other) for other in others.values())
            self.openings.append(shared / (distinct - 1))

    def fault(self, temperature: float, others_vary: bool) -> Fault | None:
        if self.factor > 1 and self.chances >= _CHANCES_TO_DIFFER:
            return "doubled"
        if temperature == 0:
            return None
        # Pairs of identical responses, with no variation anywhere, are one run saved twice.
        if not others_vary and self.queries > 2 and self.responses == 2 * self.queries:
            return "doubled"
        if temperature > 0 and self.frozen >= max(3, 0.9 * self.queries):
            return "frozen"
        often = self.copies > _REPEATED_SHARE * self.responses and len(self.openings) > 1
        return "cached" if often and np.median(self.openings) < _SHORT_OPENING else None


def _shared_opening(text: str, other: str) -> float:
    """The share of `text` that `other` starts with."""
    ends = range(1, len(text) + 1)
    return bisect(ends, False, key=lambda end: text[:end] != other[:end]) / len(text)


def _some_queries(study: Study, most: int) -> IntArray:
    replicated = np.flatnonzero(study.counts.max(axis=0) > 1)
    return replicated[np.unique(np.linspace(0, len(replicated) - 1, most).astype(int))]


def _count_repeats(study: Study) -> list[_Repeats]:
    repeats = [_Repeats() for _ in study.counts]
    ends = np.cumsum(study.counts.sum(axis=0))
    for query in _some_queries(study, _FIRST_LOOK):
        block = study.block(query)
        keys, texts = _keys(block).tolist(), []
        counts = block.counts.tolist()
        if study.kind == "text" and study.table is not None and len(set(keys)) < len(keys):
            texts = study.table["response"].iloc[ends[query] - len(keys) : ends[query]].tolist()
        long = {key for key, text in zip(keys, texts, strict=False) if len(text) >= _LONG}
        if study.kind == "image":
            long = set(keys)
        for one, start, count in zip(repeats, block.starts.tolist(), counts, strict=True):
            if count > 1:
                one.add(keys[start : start + count], long, texts[start : start + count])
    return repeats


def _keys(block: Block) -> FloatArray:
    """A number for each response, the same for equal vectors."""
    return np.vecdot(block.vectors, _direction(block.vectors.shape[1]))


@cache
def _direction(width: int) -> FloatArray:
    return np.random.default_rng(0).standard_normal(width, dtype=np.float32)


def _ordered_models(study: Study) -> list[str]:
    names = study.model_info.index[_order_scores(study, _FIRST_LOOK) > _SUSPECT].tolist()
    if not names:
        return []
    scores = _order_scores(study.bare.select(models=names), _SECOND_LOOK)
    return [
        name
        for name, score in zip(names, scores, strict=True)
        if score > _SURE and not _is_sorted(study.select(models=[name]).table)
    ]


def _order_scores(study: Study, queries: int) -> FloatArray:
    """Each model's stronger sign of an order, in standard errors."""
    by_size: dict[int, list[tuple[IntArray, FloatArray]]] = {}
    seen = set()
    for block in map(study.block, _some_queries(study, queries)):
        if (key := _keys(block).tobytes()) in seen:
            continue  # a query that is present again is no further evidence
        seen.add(key)
        for models, cells in block.stacks():
            if cells.shape[1] > 2:
                gaps = cells[:, :_REPLICATES_IN_ORDER] - cells[:, :1]
                by_size.setdefault(gaps.shape[1], []).append((models, gaps @ gaps.mT))
    signs = np.zeros((len(study.counts), 2, 2))
    for parts in by_size.values():
        models, inner = map(np.concatenate, zip(*parts, strict=True))
        np.add.at(signs, models, _signs_of_order(inner.astype(np.float64)))
    neighbours, first = (signs[:, 0] / np.sqrt(signs[:, 1].clip(1e-12))).T
    return np.maximum(-neighbours, np.abs(first))


def _signs_of_order(inner: FloatArray) -> FloatArray:
    """How far apart neighbouring replicates are, and the first from the rest, against other orders.

    From the inner products of each set of replicates: the two centred statistics, and then their
    variances, (sets, 2, 2).
    """
    lengths = inner.diagonal(0, 1, 2)
    squares = lengths[:, :, None] + lengths[:, None] - 2 * inner
    orders = _orders(squares.shape[1])
    found = np.empty((len(inner), 2, 2))
    for at, values in enumerate(
        (squares[:, orders[:, :-1], orders[:, 1:]].sum(axis=2), squares.sum(axis=2))
    ):
        mean = values.mean(axis=1, keepdims=True)
        scale = values.std(axis=1, keepdims=True) + 1e-3 * mean + np.finfo(float).tiny
        scores = ((values - mean) / scale).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        found[:, 0, at], found[:, 1, at] = scores[:, 0] - scores.mean(axis=1), scores.var(axis=1)
    return found


@cache
def _orders(r: int) -> IntArray:
    """The true order, then random ones."""
    shuffled = np.random.default_rng(r).permuted(np.tile(np.arange(r), (_ORDERS, 1)), axis=1)
    return np.vstack([np.arange(r), shuffled])


def _is_sorted(rows: pd.DataFrame | None) -> bool:
    """Whether one model's rows were sorted, so that their order is not that of collection."""
    if rows is None or "response" not in rows:
        return False
    texts = rows["response"].astype(str)
    same_query = rows["query"].eq(rows["query"].shift()).to_numpy()[1:]
    for column in (texts, texts.str.lower(), texts.str.len(), rows.get("score", texts)):
        steps = np.diff(column.rank(method="dense"))[same_query]
        fewer, more = sorted([(steps > 0).sum(), (steps < 0).sum()])
        if fewer == 0 and more >= _CHANCES_TO_DIFFER:
            return True
    return False


def _without_copies(study: Study, faults: dict[int, Fault], factors: list[int]) -> Study:
    counts, masks = study.counts.copy(), []
    for query, block in enumerate(study.blocks()):
        keys, kept = _keys(block).tolist(), np.ones(len(block.vectors), dtype=bool)
        starts = block.starts
        for model, fault in faults.items():
            own = slice(starts[model], starts[model] + block.counts[model])
            kept[own] = _counted(keys[own], fault, factors[model])
            counts[model, query] = kept[own].sum()
        masks.append(kept)
    shares = pd.Series(counts.sum(axis=1) / study.counts.sum(axis=1).clip(1), study.models)
    table = study.table
    return replace(
        study,
        counts=counts,
        vectors=SomeRows(study.vectors, masks),
        table=None if table is None else table[np.concatenate(masks)].reset_index(drop=True),
        failures=_in_proportion(study.failures, shares),
    )


def _counted(keys: list[float], fault: Fault, factor: int) -> BoolArray:
    """Which of one model's responses to a query count."""
    if fault in ("ordered", "frozen"):
        return np.arange(len(keys)) == 0
    earlier = np.array([keys[:at].count(key) for at, key in enumerate(keys)], dtype=int)
    return earlier % factor == 0 if fault == "doubled" else earlier == 0


def _in_proportion(failures: pd.DataFrame, shares: pd.Series) -> pd.DataFrame:
    """Each model keeps the same share of its failures as of its responses, and so its rate."""
    place = failures.sort_values("query", kind="stable").groupby("model").cumcount().sort_index()
    share = failures["model"].map(shares).astype(float).fillna(1)
    return failures[np.ceil((place + 1) * share) > np.ceil(place * share)].reset_index(drop=True)

"""Every measure's statistic, as observed and under the same permutations of the sides' labels.

A value's statistic is the sum, over the new side, of its distance from its stratum's mean. That is
the difference of the two means, weighted by ab/(a + b) for sides of a and b rows. The shift is the
squared length of the same sum of the vectors. Content and randomness come from the distances
between the responses to one query.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dkps_core._engine.types import BoolArray, FloatArray, IntArray
from dkps_core.inference.changes.evidence import Evidence

_CHUNK_NUMBERS = 2**18
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Shift:
    """The product of (rows, k) labels and (k, width) vectors, put off while k is small.

    Its rows' lengths then come far cheaper from the vectors' own products.
    """

    labels: FloatArray
    vectors: FloatArray
    product: FloatArray | float = 0.0  # of the labels and vectors that came before these

    def __add__(self, other: "Shift") -> "Shift":
        labels = np.hstack([self.labels, other.labels])
        vectors, product = np.vstack([self.vectors, other.vectors]), self.product + other.product
        if 2 * len(vectors) < vectors.shape[1]:
            return Shift(labels, vectors, product)
        return Shift(labels[:, :0], vectors[:0], product + labels @ vectors)

    @cached_property
    def squared_lengths(self) -> FloatArray:
        if np.ndim(self.product) == 0:
            return np.vecdot(self.labels @ (self.vectors @ self.vectors.T), self.labels)
        product = self.product + self.labels @ self.vectors
        return np.vecdot(product, product)


@dataclass(frozen=True)
class Totals:
    """Sums over strata. Row 0 is as observed, and each other row is a permutation."""

    values: dict[str, FloatArray]  # (rows,) for each column, and for content and randomness
    shift: Shift | None

    def __add__(self, other: "Totals") -> "Totals":
        names = {**self.values, **other.values}
        values = {name: self.values.get(name, 0) + other.values.get(name, 0) for name in names}
        shift = None if self.shift is None or other.shift is None else self.shift + other.shift
        return Totals(values, shift)  # type: ignore[arg-type]

    def statistics(self) -> dict[str, FloatArray]:
        """Large values speak for a change. Only content is one-sided: it cannot fall below 0."""
        found = {name: v if name == "content" else np.abs(v) for name, v in self.values.items()}
        if self.shift is not None:
            found["shift"] = self.shift.squared_lengths
        return found


class Strata(NamedTuple):
    """Strata of one shape."""

    strata: IntArray  # (q,)
    is_new: BoolArray  # (t,)
    values: FloatArray  # (q, t, columns)
    answered: BoolArray  # (q, t)
    vectors: FloatArray  # (q, t, width)


class MeanGaps(NamedTuple):
    """Means over pairs of responses, (q, rows); NaN where there is no such pair."""

    within_old: FloatArray
    within_new: FloatArray
    across: FloatArray
    weight: FloatArray  # ab/(a + b)

    @property
    def excess(self) -> FloatArray:
        """Across less within. A side with one response borrows the other's within."""
        old = np.where(np.isnan(self.within_old), self.within_new, self.within_old)
        new = np.where(np.isnan(self.within_new), self.within_old, self.within_new)
        return self.across - (old + new) / 2


def totals(
    evidence: Evidence,
    strata: IntArray,
    draws: int,
    seed: list[int],
    step: Callable[[int], None] = lambda _: None,
) -> Totals:
    """The sums over some strata. `step` is told how many strata each part of the work held."""
    rng = np.random.default_rng(seed)
    values = np.zeros((draws + 1, len(evidence.columns)))
    shift = Shift(values[:, :0], np.zeros((0, evidence.width))) if evidence.width else None
    gaps: dict[str, FloatArray] = {}
    for batch in batches(evidence, strata, draws):
        labels = _labels(evidence, batch, draws, rng, seed[0])
        # A stratum's deviations sum to zero, so its first row need not be multiplied.
        flat = (labels[..., 1:] - labels[..., :1]).swapaxes(0, 1).reshape(draws + 1, -1)
        deviations = _centred(batch.values, ~np.isnan(batch.values))[:, 1:]
        values += flat @ deviations.reshape(flat.shape[1], len(evidence.columns))
        vectors = centred_vectors(batch)
        if shift is not None and vectors.size:
            shift += Shift(flat, vectors[:, 1:].reshape(flat.shape[1], -1))
        if evidence.paired and batch.answered.sum(axis=1).max() > 2:
            for name, terms in _gap_terms(vectors, batch.answered, labels):
                gaps[name] = gaps.get(name, 0) + terms
        step(len(batch.strata))
    return Totals(dict(zip(evidence.columns, values.T, strict=True)) | gaps, shift)


def batches(evidence: Evidence, strata: IntArray, draws: int = 0) -> Iterator[Strata]:
    """The strata in batches that bound the memory of `draws` permutations."""
    shapes = np.column_stack([evidence.sizes, evidence.widths])[strata]
    kinds, kind_of = np.unique(shapes, axis=0, return_inverse=True)
    for kind, (a, b, width) in enumerate(kinds.tolist()):
        alike = strata[kind_of.ravel() == kind]
        size = max(1, _CHUNK_NUMBERS // max(1, (a + b) * max(draws, width, a + b)))
        for start in range(0, len(alike) * (a + b > 0), size):
            some = alike[start : start + size]
            rows = evidence.starts[some, None] + np.arange(a + b)
            yield Strata(
                some,
                np.arange(a + b) >= a,
                evidence.values[rows],
                evidence.answered[rows],
                np.array([evidence.vectors[at] for at in some.tolist()], dtype=np.float64),
            )


def centred_vectors(batch: Strata) -> FloatArray:
    """The vectors less their stratum's mean; zero in rows that have none."""
    return _centred(batch.vectors, batch.answered[..., None])


def squared_gaps(vectors: FloatArray, answered: BoolArray) -> FloatArray:
    """(q, t, t), from centred vectors. Zero for equal rows, and for rows without a vector."""
    gram = vectors @ vectors.swapaxes(1, 2)
    lengths = gram.diagonal(axis1=1, axis2=2)
    sums = lengths[:, :, None] + lengths[:, None]
    squares = sums - 2 * gram
    return squares * (squares > _ROUNDING * sums) * (answered[:, :, None] & answered[:, None])


def mean_gaps(gaps: FloatArray, answered: BoolArray, labels: FloatArray) -> MeanGaps:
    """From (q, t, t) gaps and (q, rows, t) labels, in which 1 marks the new side."""
    b = (labels @ answered[..., None].astype(float))[..., 0]
    a = answered.sum(axis=1, keepdims=True) - b
    new = np.einsum("qrt,qrt->qr", labels @ gaps, labels)
    across = (labels @ gaps.sum(axis=2, keepdims=True))[..., 0] - new
    old = gaps.sum(axis=(1, 2))[:, None] - new - 2 * across
    old *= old > _ROUNDING * (new + across)  # equal responses lie exactly 0 apart
    within_old, within_new, mean_across = (
        total / np.where(pairs > 0, pairs, np.nan)
        for total, pairs in ((old, a * (a - 1)), (new, b * (b - 1)), (across, a * b))
    )
    return MeanGaps(within_old, within_new, mean_across, a * b / np.maximum(a + b, 1))


def _gap_terms(
    vectors: FloatArray, answered: BoolArray, labels: FloatArray
) -> Iterator[tuple[str, FloatArray]]:
    def summed(terms: FloatArray, means: MeanGaps) -> FloatArray:
        # What is only rounding error must be a tie, and NaN counts as zero.
        return np.where(np.abs(terms) > _ROUNDING * means.across, terms * means.weight, 0).sum(0)

    squares = squared_gaps(vectors, answered)
    means = mean_gaps(squares, answered, labels)
    yield "content", summed(means.excess, means)
    if labels.shape[2] > 3:
        means = mean_gaps(np.sqrt(squares), answered, labels)
        yield "randomness", summed(means.within_new - means.within_old, means)


def _centred(values: FloatArray, known: BoolArray) -> FloatArray:
    """Along axis 1. The first known row is taken off first, so that equal rows give exactly 0."""
    at = known.argmax(axis=1, keepdims=True)
    first = np.take_along_axis(values, at, axis=1) if at.any() else values[:, :1]
    moved = values - first
    unknown = np.broadcast_to(~known, values.shape) if not known.all() else slice(0)
    moved[unknown] = 0
    moved -= moved.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    moved[unknown] = 0
    return moved


def _labels(
    evidence: Evidence, batch: Strata, draws: int, rng: np.random.Generator, seed: int
) -> FloatArray:
    """(q, 1 + draws, t): the observed labels, and then their permutations."""
    labels = np.tile(batch.is_new.astype(float), (len(batch.strata), draws + 1, 1))
    strata, _, rows = labels.shape
    if evidence.groups is not None:
        for own, group in zip(labels, evidence.groups[batch.strata].tolist(), strict=True):
            own[1:] = np.random.default_rng([seed, group]).permuted(own[1:], axis=1)
    elif batch.is_new.sum() == 1:  # picking the one new row is quicker than permuting all
        labels[:, 1:] = np.eye(rows).take(rng.integers(rows, size=(strata, draws)), axis=0)
    else:
        labels[:, 1:] = rng.permuted(labels[:, 1:], axis=2)
    return labels

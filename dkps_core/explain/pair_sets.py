"""The typical distance of a set of pairs, with its interval."""

from collections.abc import Sequence

import numpy as np

from dkps_core._engine.pairs import pair_index
from dkps_core._engine.seeds import whole_seed
from dkps_core._engine.types import FloatArray, IntArray, Missing, Seed
from dkps_core.caveats import Caveat
from dkps_core.distances import correction_caveats, root, usable_queries
from dkps_core.inference.chance import ALPHA
from dkps_core.inference.intervals import PairSums, all_pair_sums, distance_intervals
from dkps_core.inference.query_resampling import FEW_UNITS, FEWEST_UNITS, unit_name, units
from dkps_core.study import Study

DRAWS = 1000


class PairSets:
    """The root mean square distance of sets of pairs, with the intervals that `compare` gives."""

    def __init__(self, used: Study, first: IntArray, second: IntArray, rng: Seed) -> None:
        self._sums = all_pair_sums(used)
        self._columns = pair_index(len(used.counts))[first, second]
        self._seed = whole_seed(rng)

    def of(self, *sets: IntArray) -> FloatArray:
        """(3, sets): the size and its 95% interval, which is NaN with too few queries.

        A set lists positions in `first` and `second`. Squares are clipped last, so that their
        noise averages out.
        """
        return self._with_intervals(self._means(sets))

    def points(self, *sets: IntArray) -> FloatArray:
        """(sets,): the sizes alone."""
        return root(self._means(sets).squares)

    def lead(self, one: IntArray, other: IntArray) -> tuple[float, float, float]:
        """How much larger the first set's size is, with a 95% interval.

        Its ends are recovered from the two sizes' own (MOVER), so their skew carries over.
        """
        sums = self._means((one, other))
        size, low, high = self._with_intervals(sums)
        products = sums.deviations.T @ sums.deviations
        correlation = products[0, 1] / (np.sqrt(products.diagonal().prod()) or 1)
        down, up = size - low, high - size
        below, above = (
            np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0))
            for a, b in ((down[0], up[1]), (up[0], down[1]))
        )
        lead = size[0] - size[1]
        return lead, lead - below, lead + above

    def _with_intervals(self, sums: PairSums) -> FloatArray:
        ends = distance_intervals(sums, 1 - ALPHA, DRAWS, self._seed)
        return np.vstack([root(sums.squares), np.where(np.isinf(ends[1]), np.nan, ends)])

    def _means(self, sets: Sequence[IntArray]) -> PairSums:
        def means(values: FloatArray) -> FloatArray:
            return np.stack([values[..., self._columns[part]].mean(axis=-1) for part in sets], -1)

        sums = self._sums
        weights = sums.weights if sums.weights.shape[1] == 1 else means(sums.weights)
        borrowed = means(np.broadcast_to(np.sqrt(sums.borrowed), sums.squares.shape)) ** 2
        return PairSums(means(sums.squares), means(sums.deviations), weights, borrowed)


def interval_caveats(study: Study, missing: Missing | None) -> list[Caveat]:
    """What limits the corrected distances and their intervals."""
    used = usable_queries(study, missing)
    caveats = [*used.caveats, *correction_caveats(used.study)]
    if (count := int(units(used.study).max()) + 1) < FEW_UNITS:
        effect = "there are no intervals" if count < FEWEST_UNITS else "intervals may be too narrow"
        caveats.append(
            Caveat("few_queries", f"With only {unit_name(used.study, count)}, {effect}.")
        )
    return caveats

"""A comparison in plain sentences, which the page and the command share."""

import numpy as np
import pandas as pd

from dkps_core._engine.pairs import to_condensed
from dkps_core.caveats import of_kind
from dkps_core.errors import counted, listing
from dkps_core.formatting.numbers import number
from dkps_core.inference.pair_distances import NONE, Comparison, PairDistances

_TOP_QUERIES, _PAIRS_NAMED = 5, 2


def interval(low: float, high: float) -> str:
    """An interval in words."""
    return f"{number(low)} to {number(high)}" if np.isfinite(high) else "unknown"


def overview(result: PairDistances) -> str:
    """How many pairs differ, if the tests are in, and how far apart the models lie."""
    distances = to_condensed(result.distances)
    distances = distances[~np.isnan(distances)]
    text = (
        f"Distances run from {interval(distances.min(), distances.max())}, and the median is "
        f"{number(float(np.median(distances)))}."
    )
    return f"{_count(result)} {text}" if isinstance(result, Comparison) else text


def pair_distance(result: PairDistances, first: str, second: str) -> str:
    """The distance between two models, and how much their answers vary."""
    distance, low, high = result.of(first, second)
    spreads = np.sqrt(result.spread[[result.models.index(name) for name in (first, second)]])
    if np.isnan(distance):
        return "They answered no query in common, so they have no distance."
    text = f"Their distance is {number(distance)}"
    if np.isfinite(high):
        text += f" ({100 * result.level:g}% interval {interval(low, high)})"
    if of_kind(result.caveats, "noise_unknown"):
        return f"{text}, which includes the randomness of single responses."
    if np.isnan(spreads).any():
        return f"{text}."
    return (
        f"{text}, after taking off noise. A response typically lies {number(spreads[0])} from the "
        f"first model's mean response to its query, and {number(spreads[1])} from the second's."
    )


def concentration(ranked: pd.DataFrame) -> str:
    """How much of a distance the first of the ranked queries hold."""
    if not ranked["share"].any():
        return "No one query sets them apart."
    top = min(_TOP_QUERIES, max(1, len(ranked) // 4))
    makes = "query makes" if top == 1 else f"{top} queries make"
    return (
        f"The top {makes} up {ranked['share'].head(top).sum():.0%} of the squared distance, "
        f"against {top / len(ranked):.1%} if all {len(ranked):,} counted alike."
    )


def readable_pairs(result: PairDistances, most: int) -> pd.DataFrame:
    """The closest pairs as text, the closest first."""
    pairs = result.pairs(most)
    table = pairs[["model_a", "model_b"]].set_axis(["Model", "Other model"], axis=1)
    table["Distance"] = pairs["distance"].map(number)
    table[f"{100 * result.level:g}% interval"] = list(map(interval, pairs["low"], pairs["high"]))
    if isinstance(result, Comparison):
        table["Adjusted p"] = pairs["adjusted_p"].map("{:.2g}".format).replace("nan", "–")
        table["Result"] = verdicts(pairs)
    return table


def verdicts(pairs: pd.DataFrame) -> np.ndarray:
    """For rows of `pairs()`: "differ", "nothing found" or "not tested"."""
    if "test" not in pairs:
        return np.full(len(pairs), "not tested")
    return np.select(
        [pairs["differ"], pairs["test"] != NONE], ["differ", "nothing found"], "not tested"
    )


def _count(result: Comparison) -> str:
    n, differ, alike = len(result.models), int(result.differ.sum()) // 2, result.undecided_pairs()
    total = n * (n - 1) // 2
    if differ == total:
        return f"All {total:,} pairs differ." if total > 1 else "They differ."
    text = f"Of {counted(total, 'pair')}, {counted(differ, 'differs', 'differ')} beyond chance."
    named = [
        f"{listing([pair.model_a])} and {listing([pair.model_b])}"
        for pair in alike.head(_PAIRS_NAMED).itertuples()
    ]
    if len(alike) > len(named):
        text += f" No difference is found in {len(alike):,}, such as {named[0]}."
    elif named:
        text += f" No difference is found between {', or between '.join(named)}."
    if rest := total - differ - len(alike):
        text += f" The other {rest:,} were not tested: choose fewer models, or shared queries."
    return text

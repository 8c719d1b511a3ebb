"""The experiments in words, for the page and the report."""

from collections.abc import Callable

import pandas as pd

from dkps_core.errors import counted, listing
from dkps_core.experiments.convergence import Condition, Dimensions, Experiments
from dkps_core.formatting.numbers import percent


def read_replicates(result: Experiments) -> str:
    """Figure 1."""
    if result.obstacle:
        return result.obstacle
    table = result.by_replicates
    mean = table.groupby("r")["error"].mean()
    last = table[table["r"] == mean.index[-1]]
    if mean.iloc[0] < 1e-6:
        return "Every model repeats its answers exactly, so more replicates change nothing."
    return (
        f"With the same {counted(table['m'].iloc[0], 'query')}, a dot's mean error "
        f"{_change(mean)} of the map's size as replicates grow from 1 to {mean.index[-1]}. The "
        f"least steady dot is {listing([last.loc[last['error'].idxmax(), 'model']], width=80)}."
    )


def read_queries(result: Experiments) -> str:
    """Figure 2."""
    grid = _grid(result)
    if len(grid) == 1:
        return "There is only one query, so nothing shows how the error changes with more."
    text = (
        f"From {grid.index[0]} queries to {grid.index[-1]:,}, the worst dot's error "
        f"{_change(grid.iloc[:, -1])} of the map's size"
    )
    if grid.shape[1] == 1:
        return f"{text}."
    with_one = percent(grid.iloc[-1, 0])
    return f"{text}, with {grid.columns[-1]} replicates. With one replicate it ends at {with_one}."


def read_models(result: Experiments) -> str:
    """Figure 3."""
    errors, (m, r) = _by_models(result), result.by_models[["m", "r"]].max()
    if len(errors) == 1:
        return f"With only {errors.index[0]} models, nothing shows how the error changes with more."
    # Figure 2 ends at the same m and r with the models fixed, so the rest is due to their choice.
    stuck = errors.iloc[-1] > max(2 * _grid(result).iloc[-1, -1], 0.3)
    why = " That is more than above because the map depends much on which models are in it."
    return (
        f"Here the choice of models is resampled too. From {errors.index[0]} models to "
        f"{errors.index[-1]:,}, the worst dot's error {_change(errors)} of the map's size, with "
        f"{counted(m, 'query')} and {counted(r, 'replicate')}."
    ) + why * bool(stuck and not falls_with_models(result))


def falls_with_models(result: Experiments) -> bool:
    """Whether Figure 3 shows the fall that the paper's does."""
    errors = _by_models(result)
    return bool(errors.iloc[-1] < 0.8 * errors.iloc[0])


def read_scale(default: Experiments, paper: Experiments) -> str:
    """How much of the effect of m is only the paper's scale."""
    ours, theirs = (_grid(result).iloc[:, -1] for result in (default, paper))
    if len(ours) == 1 or not theirs.iloc[0] > theirs.iloc[-1]:
        return "More queries do not lower the error here, so the two scales have nothing to split."
    gain, paper_gain = (errors.iloc[0] - errors.iloc[-1] for errors in (ours, theirs))
    share = min(max(1 - gain / paper_gain, 0), 1)
    return (
        f"About {share:.0%} of the paper's gain from more queries comes from its scale: divided by "
        f"m, the whole map shrinks as queries are added. From {ours.index[0]} queries to "
        f"{ours.index[-1]:,}, the error {_change(theirs)} of the map's size there, and "
        f"{_change(ours)} by default."
    )


def read_dimensions(result: Dimensions) -> str:
    table = result.table.set_index("dim")
    if len(table) == 1:
        return "Two models lie on a line, so there is no dimension to choose."
    ends = table.iloc[[1 if len(table) > 2 else 0, -1]]
    return (
        f"From {counted(ends.index[0], 'dimension')} to {ends.index[1]}, the stress "
        f"{_change(ends['stress'], '{:.2f}'.format)}. The largest error of "
        f"{counted(result.m, 'query')} × {counted(result.r, 'replicate')} "
        f"{_change(ends['error'])} of the map's size."
    )


def read_condition(result: Condition) -> str:
    table = result.table.dropna(subset="noise")
    buried = table[table["noise"] > table["gap"]]
    if buried.empty:
        return (
            f"For all {counted(len(table), 'model')} with replicates, the noise in their mean "
            "responses is no larger than the squared distance to the nearest neighbour."
        )
    worst = buried.loc[(buried["noise"] - buried["gap"]).idxmax()]
    return (
        f"For {len(buried):,} of {counted(len(table), 'model')}, the noise in their mean "
        "responses is larger than the squared distance to the nearest neighbour; most of all for "
        f"{listing([worst['model']])}, beside {listing([worst['nearest']])}."
    )


def _by_models(result: Experiments) -> pd.Series:
    """Figure 3's errors at the largest m and r."""
    table = result.by_models
    largest = (table["m"] == table["m"].max()) & (table["r"] == table["r"].max())
    return table[largest].set_index("n")["error"]


def _grid(result: Experiments) -> pd.DataFrame:
    return result.by_queries.pivot(index="m", columns="r", values="error")


def _change(values: pd.Series, form: Callable[[float], str] = percent) -> str:
    first, last = form(values.iloc[0]), form(values.iloc[-1])
    if first == last:
        return f"stays at {first}"
    return f"{'falls' if values.iloc[-1] < values.iloc[0] else 'rises'} from {first} to {last}"

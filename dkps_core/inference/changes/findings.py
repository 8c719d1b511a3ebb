"""The numbers that `diff` finds, as tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from dkps_core.caveats import Caveat
from dkps_core.inference.changes import gate
from dkps_core.inference.changes.effects import Effect
from dkps_core.inference.changes.evidence import MEASURES

Verdict = Literal["steady", "changed", "unsure"]

COLUMNS = ("old", "new", "change", "low", "high", "p", "moved", "detail")
GATE_COLUMNS = ("tolerance", "bounds", "gate", "queries_needed")


@dataclass(frozen=True, eq=False, kw_only=True)
class ChangeFindings:
    """The fields of a `Change`.

    status: "steady", "changed" or "unsure". With tolerances, it follows `gate`.
    changed: the names of the measures in which the test found a change.
    doubts: what the data do not show. With any, the status is never "steady".
    measures: one row for each measure that applies, indexed by name. `old` and `new` are the
        sides' values. `change`, from `low` to `high`, is new less old; for length it is relative,
        and for content and shift it is a distance. `p` is adjusted for all that was tested.
        `moved` says that the test found a change, and that the interval excludes zero too.
        `detail` is the kind of formatting that the row is about. With tolerances, there are also
        `tolerance`, the direction that it `bounds`, `gate` and, where that is inconclusive,
        `queries_needed`.
    topics: the same for each `topic` and `measure`, with the number of `queries`. The intervals
        are widened so that those of one measure hold in all topics at once.
    words: each `term` that came or went, and the share of `old` and `new` responses that hold it.
    examples: a `measure`, the `query` and its `query_id`, and the `old` and `new` responses. With
        different queries on the two sides, `new_query` is what the new side was asked.
    gate: "within", "past" or "inconclusive"; None without tolerances.
    """

    old: str
    new: str
    status: Verdict
    p_value: float  # NaN for outputs that were not sampled
    changed: list[str]
    doubts: tuple[Caveat, ...]
    measures: pd.DataFrame
    by: str | None
    topics: pd.DataFrame
    words: pd.DataFrame
    examples: pd.DataFrame
    gate: gate.Status | None
    n_queries: int  # that were tested
    n_failed: int  # of those, the ones to which a side gave no answer
    n_responses: int  # of both sides to the queries that were tested, with absent ones
    n_failed_responses: int  # of those, the ones that are absent, empty or an error
    n_left_out: int  # that only one side was asked
    paired: bool  # False where the sides were asked different queries
    versions: bool  # the sides are runs of one model, rather than two models
    level: float
    kind: str
    score_scale: tuple[float, float]
    right_or_wrong: bool  # every score is 0 or 1
    top_label_share: float  # of logits: the inputs whose top label differs; otherwise NaN
    caveats: tuple[Caveat, ...]


def measure_table(
    effects: Mapping[str, Effect],
    tested: Mapping[str, tuple[float, str]],
    alpha: float,
    level: float,
    tolerances: Mapping[str, gate.Tolerance],
    queries: int,
) -> pd.DataFrame:
    """One row a measure. `level` is that of the intervals."""
    rows = {}
    for name in MEASURES:
        columns = [effect for effect in effects.values() if effect.measure == name]
        if not columns:
            continue
        p, loudest = tested.get(name, (1.0, name))
        effect = effects.get(loudest, columns[0])
        ruled: tuple[object, ...] = (np.nan, None, None, np.nan)
        if name in tolerances:
            status, deciding, growth = gate.rule(columns, tolerances[name], level)
            effect = effect if status == "within" or p <= alpha else deciding
            ruled = (*tolerances[name][:2], status, np.ceil(growth * queries))
        low, high = effect.interval(level)
        moved = p <= alpha and not low <= 0 <= high
        detail = "" if effect.column == name else effect.column
        rows[name] = (
            *effect.levels,
            effect.shown(effect.estimate),
            low,
            high,
            p,
            moved,
            detail,
            *ruled,
        )
    table = pd.DataFrame(list(rows.values()), list(rows), [*COLUMNS, *GATE_COLUMNS])
    table = table.rename_axis("measure").astype({"moved": bool})
    return table if tolerances else table[list(COLUMNS)]

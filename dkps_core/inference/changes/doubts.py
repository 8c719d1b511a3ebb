"""What a comparison has not seen. Each doubt keeps `diff` from passing a run."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from dkps_core._engine.types import IntArray
from dkps_core._engine.unpaired.queries import query_vectors
from dkps_core.caveats import Caveat, of_kind
from dkps_core.dependence import dependence
from dkps_core.errors import counted, listing
from dkps_core.formatting.numbers import percent
from dkps_core.inference.changes.cells import Cells, unpaired
from dkps_core.inference.changes.effects import Effect
from dkps_core.inference.changes.evidence import UNFINISHED
from dkps_core.inference.changes.sides import Sides
from dkps_core.inference.changes.testing import permute
from dkps_core.smoothing import has_texts
from dkps_core.study import Study

_MOST_BITS = 4  # of one query, so that replicates cannot stand in for queries altogether
# Moves, as shares of the scale, that are too large to pass even where chance could explain them.
_GROSS_RISE, _GROSS_FALL, _MOST_LACKING = 0.15, 0.3, 0.1
# Responses to one query that are this far apart, against those to two, may be mismatched.
_UNRELATED = 0.95
_MOST_FAILED = 0.2
_CUT_BY = 0.5  # in the logarithm of the length
# An answer is misplaced if its own query's old answer, and the second nearest, are so many times as
# far as the nearest, in squares. Shorter answers match another query's by chance.
_FURTHER, _STANDS_OUT, _LEAST_LENGTH, _MOST_PROBES = 1.5, 1.25, 40, 500


def absent_rows(counts: IntArray) -> IntArray:
    """For each query, the rows that the new side lacks. `counts` is (queries, 2), the old first.

    A query that it lacks altogether is one row. Replicates are absent only where the gaps are
    plainly its own: both sides may be uneven, and one may have had fewer replicates throughout.
    """
    lacking = (np.minimum(counts[:, ::-1], counts.max(axis=0)) - counts).clip(0)
    lacking *= counts.all(axis=1, keepdims=True)
    net = lacking[:, 1] - lacking[:, 0]
    one_sided = not lacking[:, 0].any() or net.sum() > 3 * np.sqrt(net @ net)
    return np.asarray(lacking[:, 1] * one_sided + (counts[:, 0] > 0) * (counts[:, 1] == 0))


def cut_short(counts: IntArray, old: str, new: str) -> Iterator[Caveat]:
    """For a run whose absent rows were not counted as failures, though nobody said so."""
    asked = counts[:, 0] > 0
    if (lacking := int((counts[asked, 1] == 0).sum())) >= _MOST_LACKING * asked.sum():
        text = f"{listing([new])} lacks {lacking:,} of the queries of {listing([old])}."
        yield Caveat("absent_rows", f"{text} Choose only these two to count them as failures.")


def doubled_rows(
    study: Study, counts: IntArray, queries: pd.Index, old: str, new: str
) -> Iterator[Caveat]:
    """The rows that the new side has beyond the old side's are copies, and no planned replicates.

    `counts` is (queries, 2), the old first.
    """
    extra = (counts[:, 1] - counts[:, 0]).clip(0) * counts.all(axis=1)
    if extra.sum() < _MOST_LACKING * counts[:, 1].sum() or new not in study.models:
        return
    run = study.select(models=[new])
    planned = len(set(counts[:, 1].tolist()) - {0}) == 1 and new not in dependence(study)
    if run.responses is None or run.temperatures[0] == 0 or planned:
        return
    rows = run.responses.table
    copies = rows["query"][rows.duplicated(["query", "response"])].value_counts()
    if np.minimum(extra, copies.reindex(queries, fill_value=0)).sum() >= 0.95 * extra.sum():
        yield Caveat(
            "doubled_rows",
            f"{listing([new])} has {counted(int(extra.sum()), 'row')} more than {listing([old])}, "
            "and they are copies of its other rows. A script may have appended to its own output, "
            "so the run may be stale. Remove the copies, or give a temperature of 0 in a column.",
        )


def few_queries(answers: IntArray, groups: IntArray | None, alpha: float) -> Iterator[Caveat]:
    """There are enough if a change in half of the responses would be found among ten measures.

    `answers` holds each side's number of answers to each query.
    """
    from scipy.special import gammaln  # slow to import

    both = answers.all(axis=1)
    ways = (gammaln(answers.sum(axis=1) + 1) - gammaln(answers + 1).sum(axis=1))[both] / np.log(2)
    if groups is not None:
        ways = ways[np.unique(groups[both], return_index=True)[1]]
    have, bits = int(both.sum()), np.minimum(ways, _MOST_BITS).sum().round(6)
    if bits < (needed := np.ceil(2 * np.log2(10 / alpha))):
        enough = int(np.ceil(needed * have / bits)) if bits else int(needed)
        yield Caveat(
            "few_queries",
            f"On {counted(have, 'answered query')}, even a gross change can go unseen. "
            f"{enough:,} would do.",
        )


def gross_moves(
    effects: Mapping[str, Effect], settled: Collection[str], new: str, scale: tuple[float, float]
) -> Iterator[Caveat]:
    """Large moves for the worse. `settled` names the measures that are judged otherwise."""
    for column, effect in effects.items():
        if effect.measure in settled:
            continue
        rose = effect.estimate >= _GROSS_RISE - 1e-9
        shares = f"{percent(effect.new)} of the responses of {listing([new])}"
        if column == "failures" and rose:
            text = f"{shares} failed, against {percent(effect.old)}. More queries would settle it."
        elif column == UNFINISHED and rose and effect.new >= 2 * effect.old:
            text = f"{shares} stop in mid-sentence, against {percent(effect.old)}, as if cut off."
        elif column == "relevance" and -effect.estimate >= _MOST_LACKING:
            text = (
                f"The answers of {listing([new])} fit their own queries worse: relevance is "
                f"{effect.new:.2f}, against {effect.old:.2f}. Look for a shifted row."
            )
        elif column == "score" and -effect.estimate >= _GROSS_FALL * (scale[1] - scale[0]):
            text = (
                f"The score of {listing([new])} is {effect.new:.3g}, against {effect.old:.3g}. "
                "More queries would say whether that is chance."
            )
        else:
            continue
        yield Caveat("gross_move", text)


def cut_answers(cells: Cells, new: str) -> Iterator[Caveat]:
    """Answers that stop in mid-sentence and are far shorter too. That is rare enough in a sound
    run for a smaller rise to count than in `gross_moves`."""
    if UNFINISHED in cells.means:
        rise, longer = (np.diff(cells.means[name])[:, 0] for name in (UNFINISHED, "length"))
        share = rise[-longer * rise >= _CUT_BY * rise**2].sum() / len(rise)
        if share >= _MOST_LACKING - 1e-9:
            text = f"{percent(share)} of the responses of {listing([new])} seem newly cut off."
            yield Caveat("gross_move", f"{text} Check the token limit.")


def many_failures(cells: Cells, new: str) -> Iterator[Caveat]:
    """Two runs that failed alike are no sound pair."""
    if (share := 1 - cells.answered[cells.asked[:, 1], 1].mean()) >= _MOST_FAILED - 1e-9:
        text = f"{listing([new])} has no answer to {percent(share)} of its queries."
        yield Caveat("many_failures", text)


def unseen_in(study: Study, *kinds: str) -> tuple[Caveat, ...]:
    """The study's caveats that say that its vectors may hide a change, and those of `kinds`."""
    return of_kind(study.caveats, "one_vector", "unsuited_embedder", *kinds)


def unscored(cells: Cells, new: str) -> Iterator[Caveat]:
    """The answers that lost their score may be just the wrong ones."""
    if cells.unscored is not None:
        before, after = (cells.unscored[cells.asked[:, side], side].mean() for side in (0, 1))
        if after - before >= _MOST_LACKING:
            yield Caveat(
                "unscored",
                f"{percent(after)} of the responses of {listing([new])} have no score, against "
                f'{percent(before)}. Score them, or leave the score out with `score_column=""`.',
            )


def mismatched(cells: Cells) -> Iterator[Caveat]:
    """With one response a query, the test can miss answers that went to the wrong queries."""
    both = cells.answered.all(axis=1)
    if cells.vectors is not None and both.sum() >= 10:
        old, new = cells.vectors[both].astype(float).swapaxes(0, 1)
        gap = old.mean(axis=0) - new.mean(axis=0)
        by_chance = old.var(axis=0).sum() + new.var(axis=0).sum() + gap @ gap
        if ((old - new) ** 2).sum(axis=1).mean() > _UNRELATED * by_chance:
            yield Caveat(
                "mismatched",
                "The two sides' responses to one query are hardly more alike than responses to "
                "different queries. Check that they were matched to the right queries. A rerun of "
                "the baseline would show such a mix-up.",
            )


def misplaced(cells: Cells, new: str) -> Iterator[Caveat]:
    """Some of the new side's answers plainly match the old side's answer to another query."""
    from scipy.spatial.distance import cdist  # slow to import

    if cells.vectors is None or "length" not in cells.means:
        return
    olds, news = cells.vectors.swapaxes(0, 1)
    long = np.flatnonzero((cells.means["length"] >= np.log(_LEAST_LENGTH)).all(axis=1))
    if len(long) < 10:
        return
    probes = np.unique(np.linspace(0, len(long) - 1, _MOST_PROBES).astype(int))
    squares = cdist(news[long[probes]], olds[long], "sqeuclidean")
    own = squares[np.arange(len(probes)), probes]
    nearest, second = np.partition(squares, 1, axis=1)[:, :2].T
    wrong = (own > _FURTHER * nearest) & (second > _STANDS_OUT * nearest)
    # Where answers say little of their query, many are neither at home nor plainly misplaced.
    unclear = int((~wrong & (own > nearest)).sum())
    # A refusal or a stock phrase matches one and the same answer, wherever it stands.
    count = len(set(squares[wrong].argmin(axis=1).tolist()))
    if count >= max(3, _MOST_LACKING * len(probes), unclear):
        yield Caveat(
            "mismatched",
            f"On {count:,} of {len(probes):,} queries, {listing([new])} seems to answer another "
            "query. Look for a shifted row, or for files that were joined by position.",
        )


def other_traffic(sides: Sides, cells: Cells, alpha: float, seed: int) -> Iterator[Caveat]:
    """Whether the queries themselves differ between the sides, by the same test."""
    if not has_texts(sides.queries):
        return
    vectors = query_vectors(sides.queries["text"].tolist())
    lengths = np.log1p(sides.queries["text"].str.len().to_numpy(dtype=float))
    asked = Cells(
        means={"length": np.column_stack([lengths, lengths])},
        asked=cells.asked,
        answered=cells.asked,
        vectors=np.broadcast_to(vectors[:, None], (len(vectors), 2, vectors.shape[1])),
        reach=0,
        groups=None,
    )
    if (p_value := permute(unpaired(asked, None)[0], None, alpha, seed=seed).p_value) <= alpha / 5:
        yield Caveat(
            "other_traffic",
            f"The two sides were asked different kinds of queries (p = {p_value:.2g}), so a "
            "difference could come from what was asked. Ask both the same queries.",
        )

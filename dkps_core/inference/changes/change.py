"""`diff`: whether a model's responses changed, what moved, by how much and where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dkps_core._engine.result import Pictured
from dkps_core._engine.seeds import whole_seed
from dkps_core._engine.types import BoolArray, IntArray, Progress, Seed
from dkps_core.caveats import Caveat, of_kind
from dkps_core.errors import InputError, check_count, check_level, counted, listing
from dkps_core.inference.changes import doubts, examples, gate, sentences
from dkps_core.inference.changes.cells import cells_of
from dkps_core.inference.changes.evaluation import Evaluation, likely_topic, topics_of
from dkps_core.inference.changes.findings import ChangeFindings, Verdict
from dkps_core.inference.changes.sides import Measured, measure
from dkps_core.inference.changes.testing import DRAWS, Tested
from dkps_core.inference.pair_distances import Comparison
from dkps_core.store.run_names import stem
from dkps_core.study import Study

_VERDICTS: dict[str, Verdict] = {"within": "steady", "past": "changed", "inconclusive": "unsure"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Change(ChangeFindings, Pictured):
    """What `diff` found. `ChangeFindings` describes the fields."""

    @property
    def headline(self) -> str:
        """The verdict, which is the gate's if there are tolerances, and what was compared."""
        return sentences.headline(self)

    @property
    def sentences(self) -> list[str]:
        """What moved and by how much, or how large a change could have been missed."""
        return sentences.details(self)

    @property
    def summary(self) -> str:
        """The result in words, one sentence a line."""
        return "\n".join([self.headline, *self.sentences])

    def table(self) -> pd.DataFrame:
        """`measures` as text, for people to read."""
        return sentences.readable(self, self.measures.reset_index())

    def topic_table(self) -> pd.DataFrame:
        """The rows of `topics` that moved, or are past a tolerance, as text."""
        return sentences.readable(self, sentences.notable(self))


def diff(
    study: Study,
    old: str,
    new: str,
    *,
    by: str | None = None,
    tolerate: Mapping[str, float | str] | None = None,
    rerun: str | Sequence[str] = (),
    paired: bool | None = None,
    sample: bool = False,
    among: Comparison | None = None,
    level: float = 0.95,
    rng: Seed = 0,
    draws: int = DRAWS,
    progress: Progress | None = None,
) -> Change:
    """Test whether the model `new` responds differently from the model `old`.

    One permutation test covers content, shift, randomness, relevance, length, failures, refusals,
    formatting and score, as far as they apply. If nothing changed, it finds a change with
    probability at most 1 − `level`. `.status` is "steady" only on enough evidence.

    by: a column of the queries' metadata. The test then also looks inside each of its values.
    tolerate: the largest change that is acceptable in each of some measures, such as
        {"score": 0.02}, "2%" of the scale, or "±0.02" to bound an improvement too. `.gate` then
        says whether the change is shown to be within them.
    rerun: further models that are other runs of `old`. Their responses count as its replicates.
    paired: False permutes whole queries, for sides that were asked different ones. It assumes
        that both are random samples of the same traffic. By default the queries decide.
    sample: `new` was asked only a sample of the queries, so its absent rows are no failures.
    among: the result of `compare` from which the pair was picked. The verdict is then that
        result's, adjusted for all of its pairs.
    draws: the number of permutations. No p-value is below 1/(draws + 1).
    """
    check_level(level)
    alpha, tolerances = round(1 - level, 12), gate.checked(tolerate)
    draws = check_count("draws", draws, least=int(np.ceil(2 / alpha)) - 1)
    olds = [old, *([rerun] if isinstance(rerun, str) else rerun)]
    measured = measure(study, [*olds, new])
    counts, sample = measured.counts(olds, [new]), sample or among is not None
    is_paired = _pairing(counts > 0, paired, among is not None, study, old, new)
    absent = doubts.absent_rows(counts) * (is_paired and not sample)
    sides = measured.sides(olds, [new], absent)
    if sides.scales_differ and among is None:
        raise InputError(
            f"The scores of {listing([old])} and {listing([new])} seem to be on two scales. Put "
            'them on one scale, or leave them out with `score_column=""`.'
        )
    work = Evaluation(sides, cells_of(sides.evidence), is_paired, alpha, draws, whole_seed(rng))
    if is_paired and len(olds) == 1:
        work = work.with_distance(study, old, new, among)
    topics = None if by is None or work.exact else topics_of(work, by)
    tested = work.test(topics, progress)
    if among is not None and not work.exact:
        own = tested.p_value if by is None and len(olds) == 1 else None
        tested = tested.times(among.adjustment(old, new, own))

    change = account(measured, work, tested, olds, [new], by, topics, tolerances)
    unseen = change.doubts
    if not is_paired and paired is None and not sample:
        unseen += (_unmatched(counts, old, new),)
    if among is not None and change.versions:
        unseen += tuple(doubts.cut_short(counts, old, new))
    elif among is None and is_paired:
        given = measured.counts([old], [new])
        unseen += tuple(doubts.doubled_rows(study, given, measured.queries.index, old, new))
    notes = (_absent(absent, counts, old, new),) if absent.any() else ()
    versions = change.versions or bool(tolerances) or len(olds) > 1
    return _judged(
        replace(change, doubts=unseen, versions=versions, caveats=notes + change.caveats)
    )


def account(
    measured: Measured,
    work: Evaluation,
    tested: Tested,
    old: list[str],
    new: list[str],
    by: str | None = None,
    topics: pd.Categorical | None = None,
    tolerances: dict[str, gate.Tolerance] | None = None,
) -> Change:
    """Sizes, doubts, words and examples for a test that has been made. Sides may pool runs."""
    sides, cells, study = work.sides, work.cells.take(work.queries), measured.study
    tolerances = gate.in_units(tolerances or {}, sides.scale)
    measures = work.table(tested, tolerances)
    lacking = [name for name in tolerances if name not in measures.index]
    if lacking and not sentences.failures_block(measures, work.alpha):  # they may leave no other
        raise gate.not_measured(lacking[0])
    by_topic = work.topic_table(topics, tested, tolerances)
    status = _gate(measures, by_topic, work.alpha) if tolerances else None
    if by is None and tested.changed and not work.exact and (by := likely_topic(work)):
        # Only after the verdict, which this look at the topics must not alter.
        topics = topics_of(work, by)
        by_topic = work.topic_table(topics, work.test(topics), {})

    settled = [*tolerances, "score"] if tolerances else tested.changed
    unseen = [
        *doubts.unscored(cells, new[-1]),
        *doubts.gross_moves(work.effects, settled, new[-1], sides.scale),
        *doubts.unseen_in(study),
    ]
    if "failures" not in settled:
        unseen += doubts.many_failures(cells, new[-1])
    if not work.exact:
        fewer = np.ones((cells.answered.sum(axis=0).min(), 2), dtype=int)
        answers = sides.evidence.answers if work.paired else fewer
        unseen += doubts.few_queries(answers, sides.evidence.groups, work.alpha)
    notes: list[Caveat] = []
    if not work.paired:
        unseen += doubts.other_traffic(sides, work.cells, work.alpha, work.seed)
    elif "content" not in measures.index and "relevance" not in tested.changed:
        # Texts can be set against their queries, so a user who leaves those out can mend this.
        mendable = study.kind == "text" and "relevance" not in measures.index
        by_id = of_kind(study.caveats, "reworded_queries", "reworded_query")
        (unseen if mendable or by_id else notes).extend(doubts.mismatched(cells))
    if work.paired and not (of_kind(unseen, "gross_move") or {"formatting", "length"} & {*settled}):
        unseen += doubts.cut_answers(cells, new[-1])
    if work.paired and not work.exact and not of_kind((*unseen, *notes), "mismatched"):
        unseen += doubts.misplaced(cells, new[-1])
    has_words = work.paired and set(tested.changed) - {"failures", "score"}
    change = Change(
        old=old[0],
        new=new[0],
        status="unsure",
        p_value=np.nan if work.exact else tested.p_value,
        changed=tested.changed,
        doubts=tuple(unseen),
        measures=measures.assign(p=np.nan) if work.exact else measures,
        by=by,
        topics=by_topic,
        words=examples.words(study, old, new, work.seed) if has_words else examples.no_words(),
        examples=examples.examples(
            sides, work.cells, work.moves(measures, by_topic, topics), work.paired
        ),
        gate=status,
        n_queries=len(work.queries),
        n_failed=int((cells.asked & ~cells.answered).any(axis=1).sum()),
        n_responses=int(sides.evidence.sizes[work.queries].sum()),
        n_failed_responses=int((sides.evidence.sizes - sides.evidence.answers)[work.queries].sum()),
        n_left_out=int(work.cells.asked.any(axis=1).sum()) - len(work.queries),
        paired=work.paired,
        versions=stem(old[0]) == stem(new[0]),
        level=round(1 - work.alpha, 12),
        kind=study.kind,
        score_scale=sides.scale,
        right_or_wrong=work.right_or_wrong,
        top_label_share=work.top_label_share,
        caveats=(*notes, *study.caveats),
    )
    return _judged(change)


def _judged(change: Change) -> Change:
    """A doubt keeps a run from passing. That the sides had other traffic keeps it from failing."""
    ruling = change.gate or ("past" if change.changed else "within")
    if of_kind(change.doubts, "other_traffic") or (change.doubts and ruling == "within"):
        ruling = "inconclusive"
    return replace(change, status=_VERDICTS[ruling], gate=change.gate and ruling)


def _pairing(
    asked: BoolArray, paired: bool | None, always: bool, study: Study, old: str, new: str
) -> bool:
    """Whole queries are permuted when the sides share under half of the smaller one's."""
    shared = int(asked.all(axis=1).sum())
    for name, own in zip((old, new), asked.T, strict=True):
        if not own.any():
            raise InputError(f"{listing([name])} was asked none of these queries.")
    if paired is None:
        paired = shared >= (1 if always else asked.sum(axis=0).min() / 2)
    if paired and not shared:
        raise InputError(
            f"{listing([old])} and {listing([new])} were asked no query in common. If both had "
            "random samples of the same traffic, compare them with `paired=False`."
        )
    if not paired and study.groups is not None:
        raise InputError(
            "Queries that come in groups can only be compared where both sides had them."
        )
    return bool(paired)


def _absent(absent: IntArray, counts: IntArray, old: str, new: str) -> Caveat:
    return Caveat(
        "absent_rows",
        f"{listing([new])} lacks rows for {np.count_nonzero(absent):,} of the "
        f"{counted(int((counts[:, 0] > 0).sum()), 'query')} of {listing([old])}, and they count "
        "as failures. If it was asked only a sample, say so with `sample=True`.",
    )


def _unmatched(counts: IntArray, old: str, new: str) -> Caveat:
    return Caveat(
        "unmatched_queries",
        f"Of {counted(int((counts[:, 0] > 0).sum()), 'query')} of {listing([old])}, "
        f"{counts.all(axis=1).sum():,} match one of {listing([new])}. Check their ids and texts. "
        "If each had its own sample of the queries, say so with `sample=True`.",
    )


def _gate(measures: pd.DataFrame, by_topic: pd.DataFrame, alpha: float) -> gate.Status:
    """A topic can only fail the gate. So can a rise in failures, which no other measure sees."""
    statuses = measures["gate"].dropna().tolist()
    if sentences.failures_block(measures, alpha) or "past" in set(by_topic.get("gate", ())):
        statuses.append("past")
    return gate.worst(statuses)

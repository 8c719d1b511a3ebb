"""Camps: the few kinds of answer given to a query, and the queries that have them."""

from dataclasses import dataclass
from string import punctuation
from typing import overload

import numpy as np
import pandas as pd

from dkps_core._engine.memo import owned
from dkps_core._engine.result import Pictured, Result
from dkps_core._engine.seeds import whole_seed
from dkps_core._engine.threads import serial_blas
from dkps_core._engine.types import FloatArray, IntArray, Progress, Seed
from dkps_core.caveats import Caveat
from dkps_core.errors import InputError, counted, listing
from dkps_core.explain.splitting import Split, split
from dkps_core.inference.terms import tokenise
from dkps_core.inference.text_features import FORMATTING, LENGTH, text_features
from dkps_core.study import Study

OTHER = 0  # the camp of a response that is like none of the others
_WORDS, _TELLING_GAP, _READ = 5, 0.3, 5000
_MARKS = punctuation + "—–“”‘’…"
_BRIEF = 30  # characters
_MOSTLY = 0.6  # of a feature's variance, when the camps are said to differ in it


@dataclass(frozen=True, eq=False)
class Camps(Pictured):
    """The camps on one query.

    responses: one row a response: `model`, `response`, the study's other columns, its `camp`, and
        its place `x`, `y` on the two principal axes. Camp 1 is the largest, and camp 0 holds the
        strays. Where there are no camps, every response is in camp 1.
    table: one row a camp: its number of `responses`, its `models`, the row of its most `typical`
        response, the `words` that set it apart, and its mean `score` if there is one.
    style: "length" or a kind of formatting, if the camps differ much in it; otherwise empty.
    """

    query: str
    responses: pd.DataFrame
    table: pd.DataFrame
    style: str
    is_text: bool
    caveats: tuple[Caveat, ...] = ()

    @property
    def count(self) -> int:
        """The number of camps, without the strays."""
        return int(self.responses["camp"].max())

    @property
    def names(self) -> dict[int, str]:
        """Each camp by its number and its typical response, or its words where that is long."""
        names = {}
        for camp, row, words in self.table[["typical", "words"]].itertuples():
            typical = " ".join(str(self.responses.at[row, "response"]).split())
            about = typical if self.is_text and len(typical) <= _BRIEF else ", ".join(words[:3])
            names[camp] = f"Camp {camp}" + f": {about}" * bool(about) if camp else "Others"
        return names

    @property
    def by_model(self) -> pd.Series:
        """The camp that holds all of each model's responses, by name, or "Several camps"."""
        camps = self.responses.groupby("model", sort=False)["camp"]
        return camps.first().map(self.names).where(camps.nunique() == 1, "Several camps")

    @property
    def summary(self) -> str:
        """The result in words."""
        total = counted(len(self.responses), "response")
        if len(self.responses) == 1:
            return "There is only one response to this query."
        if self.count == 1:
            if not self.responses[["x", "y"]].to_numpy().any():
                return f"The models agree: the same answer stands in all {total}."
            if len(self.responses) < 4:
                return f"The {total} are too few to form camps."
            return f"The {total} form no distinct camps: they agree, or differ only by degree."
        *sizes, last = (f"{size:,}" for size in self.table["responses"].iloc[: self.count])
        strays = int((self.responses["camp"] == 0).sum())
        rest = f", with {strays:,} in none" if strays else ""
        text = f"The {total} fall into {self.count} camps, of {', '.join(sizes)} and {last}{rest}."
        if self.style:
            worded = all(self.table["words"].iloc[: self.count])
            text += f" They {'also differ' if worded else 'differ mainly'} in {self.style}."
        if torn := int((self.responses.groupby("model")["camp"].nunique() > 1).sum()):
            text += f" Asked again, {counted(torn, 'model')} changed camp."
        return text


@dataclass(frozen=True, eq=False)
class DivisiveQueries(Result):
    """table: one row a query, the most divisive first: its `text`, its number of `camps`, their
    `sizes`, and its `divisiveness`, which is 0 with no camps. Those follow by their `variance`.
    """

    table: pd.DataFrame
    caveats: tuple[Caveat, ...] = ()

    @property
    def queries(self) -> list[str]:
        return self.table.index.tolist()

    @property
    def summary(self) -> str:
        """The result in words."""
        total = counted(len(self.table), "query")
        if not (divided := int((self.table["camps"] > 1).sum())):
            return f"None of the {total} divides the responses into distinct camps."
        return (
            f"On {divided:,} of the {total} the responses fall into camps. The most divisive is "
            f"{listing(self.table['text'][:1], width=100)}."
        )


@overload
def camps(study: Study, *, rng: Seed = 0, progress: Progress | None = None) -> DivisiveQueries: ...
@overload
def camps(study: Study, *, query: str, rng: Seed = 0) -> Camps: ...
@serial_blas
@owned
def camps(
    study: Study, *, query: str | None = None, rng: Seed = 0, progress: Progress | None = None
) -> Camps | DivisiveQueries:
    """The camps on one `query`, or else all the queries, ranked by how they divide the models.

    A query ranks high when its camps lie far apart and are balanced, when each model keeps to one,
    and when they differ in more than length or formatting.
    """
    seed = whole_seed(rng)
    if query is None:
        return study.memo.get(("divisive queries", seed), lambda: _ranked(study, seed, progress))
    if query not in (ids := study.query_info.index):
        raise InputError(f"The study has no query {listing([query])}. It has {listing(ids)}.")
    if not study.counts[:, ids.get_loc(query)].any():
        raise InputError(f"None of these models answered {listing([query])}.")
    return study.memo.get(("camps", query, seed), lambda: _camps(study, ids.get_loc(query), seed))


def _split(study: Study, at: int, seed: int) -> tuple[Split, IntArray, pd.DataFrame]:
    """One query's split, with each response's model, and its rows of the study's table."""
    block = study.block(at)
    owners = np.repeat(np.arange(len(block.counts)), block.counts)
    if study.table is None:
        rows = pd.DataFrame({"model": study.model_info.index[owners], "response": None})
    else:
        start = int(study.counts[:, :at].sum())
        rows = study.table.iloc[start : start + len(owners)].reset_index(drop=True)
    return split(block.vectors, owners, np.random.default_rng(seed)), owners, rows


def _ranked(study: Study, seed: int, progress: Progress | None) -> DivisiveQueries:
    asked, found = np.flatnonzero(study.counts.any(axis=0)).tolist(), []
    for done, at in enumerate(asked):
        if progress:
            progress(done, len(asked))
        (labels, points, variance), owners, rows = _split(study, at, seed)
        sizes, merit = np.bincount(labels)[1:], 0.0
        if len(sizes) > 1:
            placed = labels != OTHER
            apart = (
                _share_between(points[placed], labels[placed]) * points[placed].var(axis=0).sum()
            )
            loyal = _share_between(np.eye(len(sizes) + 1)[labels], owners)
            balance = 1 - ((sizes / sizes.sum()) ** 2).sum()
            merit = apart * balance * loyal * (1 - 0.8 * _style(study, rows, labels)[1])
        found.append((len(sizes), tuple(sizes.tolist()), merit, variance))
    columns = ["camps", "sizes", "divisiveness", "variance"]
    table = pd.DataFrame(found, study.query_info.index[asked], columns)
    table.insert(0, "text", study.query_info["text"])
    order = ["divisiveness", "variance"]
    return DivisiveQueries(table.sort_values(order, ascending=False, kind="stable"))


def _camps(study: Study, at: int, seed: int) -> Camps:
    (labels, points, _), _, rows = _split(study, at, seed)
    rows = rows.assign(camp=labels, x=points[:, 0], y=points[:, 1])
    order = sorted(set(labels.tolist()), key=lambda camp: camp == OTHER)
    words = _telling(rows["response"], labels) if _has_text(study) and len(order) > 1 else {}
    scores = pd.to_numeric(rows["score"], errors="coerce") if "score" in rows else None
    found = []
    for camp in order:
        own = np.flatnonzero(labels == camp)
        central = own[((points[own] - points[own].mean(axis=0)) ** 2).sum(axis=1).argmin()]
        models = tuple(rows["model"].iloc[own].unique())
        score = np.nan if scores is None else scores.iloc[own].astype(float).mean()
        found.append((len(own), models, central, words.get(camp, ()), score))
    columns = ["responses", "models", "typical", "words", "score"]
    table = pd.DataFrame(found, pd.Index(order, name="camp"), columns)
    style, share = _style(study, rows, labels)
    table, style = table.dropna(axis=1, how="all"), style * (share >= _MOSTLY)
    return Camps(study.queries[at], rows, table, style, _has_text(study))


def _has_text(study: Study) -> bool:
    return study.kind == "text" and study.table is not None


def _style(study: Study, rows: pd.DataFrame, labels: IntArray) -> tuple[str, float]:
    """Length or the formatting that the camps best explain, and that share of its variance."""
    if not _has_text(study):
        return "", 0.0
    placed = labels != OTHER
    features = text_features(rows["response"][placed])
    # Any two fixed answers differ in length, as "yes" and "no" do, and that is not their style.
    if features[LENGTH].max() < np.log(100) or features[LENGTH].std() < 0.25:
        features[LENGTH] = 0.0
    shares = {
        name: _share_between(features[[name]].to_numpy(dtype=float), labels[placed])
        for name in (LENGTH, *FORMATTING)
    }
    return max(shares.items(), key=lambda item: item[1])


def _share_between(values: FloatArray, groups: IntArray) -> float:
    """The share of the rows' variance that lies between the groups."""
    means = pd.DataFrame(values).groupby(groups).transform("mean").to_numpy()
    total = values.var(axis=0).sum()
    return float(means.var(axis=0).sum() / total) if total > 1e-20 else 0.0


def _telling(texts: pd.Series, labels: IntArray) -> dict[int, tuple[str, ...]]:
    """For each camp, the words that most of its responses hold and the others' lack."""
    tokens, stream, owner = tokenise(texts.str.slice(stop=_READ))
    text, token = np.divmod(np.unique(owner * len(tokens) + stream), len(tokens))
    counts = np.zeros((labels.max() + 1, len(tokens)))
    np.add.at(counts, (labels[text], token), 1)
    sizes = np.bincount(labels)
    # Marks tell nothing, and short words such as "the" little.
    merit = np.array([
        min(1, len(word) / 5) if word.isalpha() and word.isascii() else word[0] not in _MARKS
        for word in tokens
    ])  # fmt: skip
    found = {}
    for camp in range(1, len(sizes)):
        others = (counts.sum(axis=0) - counts[camp]) / (len(labels) - sizes[camp])
        gaps = (counts[camp] / sizes[camp] - others) * (merit > 0)
        best = np.argsort(-gaps * merit, kind="stable")
        found[camp] = tuple(tokens[at] for at in best[gaps[best] >= _TELLING_GAP][:_WORDS])
    return found

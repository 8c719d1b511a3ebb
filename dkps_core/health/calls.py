"""The calls that each model should have made, against those that the files hold."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dkps_core._engine.types import BoolArray, IntArray
from dkps_core.errors import InputError
from dkps_core.store.query_matching import match_queries
from dkps_core.store.responses import FAILURES, Reason, ResponseSet

Asked = Iterable[str | tuple[str, str]]


@dataclass(frozen=True)
class Calls:
    """A call was made if it gave a response, failed, or was left out as broken.

    texts: by id, the answered queries, then those that only failed, then those only listed.
    asked: which of those every model should have been asked.
    model, query, short: for each pair that has calls, how many more it should have.
    absent, total: each model's calls that are not in the files, and all of its calls.
    """

    texts: pd.Series
    asked: BoolArray
    failed: pd.DataFrame
    model: IntArray
    query: IntArray
    short: IntArray
    absent: IntArray
    total: IntArray

    def lacking(self, model: int) -> IntArray:
        """The queries on which a model has too few calls."""
        lacks = self.asked.copy()
        lacks[self.query[(self.model == model) & (self.short == 0)]] = False
        return np.flatnonzero(lacks)


def count_calls(
    responses: ResponseSet,
    positions: tuple[IntArray, IntArray],
    queries: Asked | None,
    replicates: int | None,
) -> Calls:
    """Without `queries`, every query of the batch was asked, except a few models' extras.

    Without `replicates`, only a skipped replicate number shows that a call is absent.
    """
    left_out, n = responses.left_out, len(responses.models)
    failed = left_out[left_out["reason"].isin(list(map(str, FAILURES)))]
    unused = left_out[left_out["reason"].isin(list(map(str, (*FAILURES, Reason.BROKEN))))]
    unused = unused[unused["model"].isin(responses.models) & (unused["query"] != "")]
    texts = responses.query_info["text"]
    only_failed = pd.Index(unused["query"]).unique().difference(texts.index)
    texts = pd.concat([texts, only_failed.to_series()])
    rows = pd.DataFrame({"model": responses.model_info.index.get_indexer(unused["model"])})
    rows["query"] = texts.index.get_indexer(unused["query"])
    texts, asked = _with_list(texts, queries)
    answered = pd.DataFrame({"model": positions[0], "query": positions[1]})
    answered["reached"] = _numbers_reached(responses, *positions)
    cells = pd.concat([answered, rows]).groupby(["model", "query"])["reached"].agg(["size", "max"])
    model, query = (cells.index.get_level_values(name).to_numpy() for name in ("model", "query"))
    if queries is None:
        asked = _usual(np.bincount(query, minlength=len(texts)), n)
    made = cells["size"].to_numpy()
    wanted = replicates or cells["max"].fillna(0).to_numpy().astype(int)
    short = np.maximum(wanted - made, 0) * asked[query]
    usual = replicates or cells["size"].groupby(model).median().to_numpy().astype(int)
    untouched = asked.sum() - np.bincount(model, asked[query], n)
    absent = (np.bincount(model, short, n) + usual * untouched).astype(int)
    total = np.bincount(model, made, n).astype(int) + absent
    return Calls(texts, asked, failed, model, query, short, absent, total)


def _usual(askers: IntArray, n: int) -> BoolArray:
    """A few queries that at most a tenth of the models had are no gap in the others."""
    rare = askers <= n / 10
    return ~rare if rare.mean() <= 0.2 else np.ones(len(rare), dtype=bool)


def _with_list(texts: pd.Series, queries: Asked | None) -> tuple[pd.Series, BoolArray]:
    if queries is None:
        return texts, np.ones(len(texts), dtype=bool)
    pairs = [(one, one) if isinstance(one, str) else one for one in queries]
    if not pairs or isinstance(queries, str):
        raise InputError("The list of what was asked holds no query. Give a list of texts or ids.")
    listed = pd.Series(dict(pairs), dtype=object)
    found = match_queries(texts.to_frame("text"), listed.to_frame("text"))
    asked = np.isin(np.arange(len(texts)), found)
    unseen = listed[found < 0]
    return pd.concat([texts, unseen]), np.append(asked, np.ones(len(unseen), dtype=bool))


def _numbers_reached(responses: ResponseSet, model: IntArray, query: IntArray) -> IntArray:
    """For each row, its replicate number's rank among its model's, from 1; or 0 if unknown."""
    if responses.origins is None:
        return np.zeros(len(model), dtype=np.int64)
    numbers = responses.origins["number"].reset_index(drop=True).astype(float)
    ranks = numbers.groupby(model).rank(method="dense").fillna(0)
    # Numbers that most queries do not share, such as seeds or row numbers, count nothing.
    highest = ranks.groupby(model).transform("max")
    queries = pd.Series(query).groupby(model).transform("nunique")
    shared = ranks.groupby(model).transform("size") >= highest * np.maximum(queries / 3, 2)
    return np.asarray(ranks * shared, dtype=np.int64)

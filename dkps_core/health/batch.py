"""A set of responses, with the arrays that several checks share."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from dkps_core._engine.types import BoolArray, FloatArray, IntArray
from dkps_core.errors import counted, listing
from dkps_core.health.calls import Asked, count_calls
from dkps_core.health.findings import Example, Finding, Remedy
from dkps_core.store.responses import ResponseSet
from dkps_core.store.text_faults import SHORT

EXAMPLES = 3
REPLICATES = 20  # of one query, that are compared
_SHINGLE, _BUCKET_BITS, _OPENING = 8, 14, 1500


def excerpt(text: str, width: int = 200) -> str:
    """The opening of a text, on one line."""
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width and len(text) <= 4 * width else line[: width - 1] + "…"


class Batch:
    """Nothing here is models × queries in size, which a sparse batch is far from filling."""

    def __init__(self, responses: ResponseSet, asked: Asked | None, replicates: int | None) -> None:
        self.responses, self.stated_replicates = responses, replicates
        self.has_list = asked is not None
        self.models, self.queries = responses.models, responses.queries
        self.n, self.m = len(self.models), len(self.queries)
        self.model, self.query = responses.positions()
        self.is_text = responses.kind == "text"
        self.texts: NDArray[Any] = responses.table["response"].to_numpy(dtype=object)
        order = np.lexsort((responses.table["replicate"].to_numpy(), self.query, self.model))
        cell = (self.model.astype(np.int64) * self.m + self.query)[order]
        self.order = order
        self.starts = np.flatnonzero(np.diff(cell, prepend=-1))
        self.sizes = np.diff(self.starts, append=len(order))
        self.cell_model, self.cell_query = np.divmod(cell[self.starts], self.m)
        self.calls = count_calls(responses, (self.model, self.query), asked, replicates)

    def rows_of(self, cell: int) -> IntArray:
        """A cell's rows of the table, in the order of its replicates."""
        return self.order[self.starts[cell] : self.starts[cell] + self.sizes[cell]]

    def cells_of(self, model: int) -> IntArray:
        return np.arange(*np.searchsorted(self.cell_model, [model, model + 1]))

    @cached_property
    def answered(self) -> Any:
        """A sparse (n, m) matrix with a one for each cell that has a response."""
        ones = np.ones(len(self.starts), dtype=np.int64)
        return sparse.csr_array((ones, (self.cell_model, self.cell_query)), shape=(self.n, self.m))

    @cached_property
    def answering(self) -> IntArray:
        """How many models answered each query."""
        return np.bincount(self.cell_query, minlength=self.m)

    @cached_property
    def identity(self) -> IntArray:
        """For each row, a number that it shares with exactly the same responses."""
        keys = np.fromiter(map(hash, self.texts), dtype=np.int64, count=len(self.texts))
        if self.responses.vectors is not None:
            keys = np.array([hash(vector.tobytes()) for vector in self.responses.vectors])
        elif self.responses.kind == "image":
            keys = np.array([hash(self.responses.images[key]) for key in self.texts])
        codes: IntArray = pd.factorize(keys)[0]
        return codes

    @cached_property
    def queries_of_text(self) -> IntArray:
        """For each `identity`, the number of queries under which it stands."""
        return np.bincount(
            pd.unique(self.identity.astype(np.int64) * self.m + self.query) // self.m
        )

    @cached_property
    def lengths(self) -> IntArray:
        return np.fromiter(map(len, self.texts), dtype=np.int64, count=len(self.texts))

    @cached_property
    def distinctive(self) -> NDArray[np.bool_]:
        """The rows that two independent samples would hardly share."""
        return self.lengths >= SHORT if self.is_text else np.ones(len(self.texts), dtype=bool)

    def where(self, test: Callable[[str], bool]) -> BoolArray:
        """The rows whose text passes a test."""
        return np.fromiter(map(test, self.texts), dtype=bool, count=len(self.texts))

    def replicated(self, model: int, most: int) -> list[IntArray]:
        """The first rows for an even sample of the queries that a model answered more than once."""
        cells = self.cells_of(model)
        cells = cells[self.sizes[cells] > 1]
        return [self.rows_of(cell)[:REPLICATES] for cell in evenly(cells, most)]

    def names(self, models: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.models[model] for model in models)

    def asked(self, query: int) -> str:
        return excerpt(self.responses.query_info["text"].iloc[query], 120)

    def example(self, row: int, text: str | None = None, *, lead: str = "") -> Example:
        """A row as an example, shown by its own response unless another text is given."""
        shown = excerpt(self.texts[row]) if text is None else text
        return Example(
            self.models[self.model[row]], self.asked(self.query[row]), f"{lead}{shown}".strip()
        )

    def tally(self, counts: IntArray, weighted: Any = None) -> dict[str, Any]:
        """A finding's `count`, `shares` and `models`, from each model's number of faulty calls."""
        shares = (counts if weighted is None else weighted) / self.calls.total
        models = [i for i in np.argsort(-shares, kind="stable") if counts[i]]
        return {
            "count": int(counts.sum()),
            "shares": {self.models[i]: float(shares[i]) for i in models if shares[i]},
            "models": self.names(models),
        }

    def faulty_rows(
        self,
        faulty: BoolArray,
        noun: str,
        fault: str = "",
        *,
        show: Callable[[str], str] = excerpt,
        weight: Any = 1,
        **words: Any,
    ) -> Iterator[Finding]:
        """The finding for a fault of single responses, if any has it. Each counts `weight`."""
        rows = np.flatnonzero(faulty)
        if not len(rows):
            return
        counts = np.bincount(self.model[rows], minlength=self.n)
        tally = self.tally(counts, np.bincount(self.model, faulty * weight, self.n))
        shares = counts / self.calls.total
        rows = rows[np.argsort(-self.lengths[rows], kind="stable")]
        varied = rows[np.sort(np.unique(self.model[rows], return_index=True)[1])]
        shown = list(dict.fromkeys([*varied[:EXAMPLES], *rows[:EXAMPLES]]))[:EXAMPLES]
        most = subject(self.names([int(shares.argmax())]))
        words["meaning"] += f" They are {shares.max():.1%} of the calls of {most}."
        yield Finding(
            title=f"{counted(len(rows), noun)}{fault}, from {subject(tally['models'])}",
            queries=tuple(self.queries[j] for j in np.unique(self.query[rows])),
            examples=tuple(self.example(row, show(self.texts[row])) for row in shown),
            **tally,
            **words,
        )

    def dropping(self, names: tuple[str, ...]) -> tuple[Remedy, ...]:
        """The remedy of dropping some models, if two would be left."""
        if self.n - len(names) < 2:
            return ()
        return (Remedy(f"Drop {subject(names, 2)}", {"drop": list(names)}),)


def subject(names: Iterable[str], most: int = 1) -> str:
    """A few models by name, or else their number."""
    names = list(names)
    if len(names) > most:
        return counted(len(names), "model")
    return " and ".join(listing([name]) for name in names)


def shingles(texts: Any) -> FloatArray:
    """Which runs of eight bytes each text's opening holds, hashed. It suits any script."""
    marks = np.zeros((len(texts), 2**_BUCKET_BITS), dtype=np.float32)
    for i, whole in enumerate(texts):
        text = whole[:_OPENING].encode("utf-8", "replace")[:_OPENING].ljust(_SHINGLE)
        runs = np.ndarray(len(text) - _SHINGLE + 1, "<u8", text, strides=(1,))
        marks[i, (runs * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _BUCKET_BITS)] = 1
    return marks


def similarities(marks: FloatArray) -> FloatArray:
    """The Jaccard index of each pair of rows: the share of their marks that both have."""
    common = marks @ marks.T
    sizes = np.diag(common)
    alike = common / np.maximum(sizes[:, None] + sizes - common, 1)
    return np.asarray(alike[np.triu_indices(len(marks), 1)], dtype=float)


def evenly(items: IntArray, most: int) -> IntArray:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]

"""Calls to a Hugging Face model on this machine, in batches."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from dkps_app.collecting import trial
from dkps_app.collecting.run_file import Call, RunFile

if TYPE_CHECKING:
    from dkps_app.collecting.sampler import Sample, Sampler

BATCH_RESPONSES = 48
_TIMED_TOKENS = 16


class LocalAsker:
    """Makes calls one system after another, since a local model does not drift with the hour.

    A response's random numbers come from the seed and from the places of its system and query in
    the file, so a resumed run gives the same ones.
    """

    def __init__(self, run: RunFile, calls: list[Call]) -> None:
        self._run, self._calls = run, calls
        self._systems = _places([*run.systems, *(call.system.name for call in calls)])
        self._queries = _places([*run.queries, *(call.query for call in calls)])

    def try_each(self) -> Iterator[trial.Tried]:
        """Each system's first call. It is not kept: its seed gives it again, in its batch."""
        paces: dict[str, float] = {}  # each model's seconds a token, in a full batch
        for call in trial.firsts(self._calls):
            system = call.system
            [sample] = self._samples([call])
            sampler = load_sampler(system.model, system.sampling["dtype"])
            [prompt] = sampler.encode([system.prompt(call.query)], system.system_prompt)
            length = len(sampler.tokenizer.tokenize(sample.response))
            if system.model not in paces:
                began, steps = time.monotonic(), min(length + 1, _TIMED_TOKENS)
                self._samples([call] * BATCH_RESPONSES, steps)
                paces[system.model] = (time.monotonic() - began) / steps / BATCH_RESPONSES
            tokens = {"prompt_tokens": len(prompt), "completion_tokens": length}
            yield trial.Tried(call, sample._asdict() | tokens, paces[system.model] * (length + 1))

    def make(self) -> Iterator[int]:
        """Append the responses, and yield their number after each batch."""
        made = 0
        for batch in self._batches():
            samples = (sample._asdict() for sample in self._samples(batch))
            self._run.append(zip(batch, samples, strict=True))
            made += len(batch)
            yield made

    def _samples(self, batch: list[Call], tokens: int | None = None) -> list["Sample"]:
        system = batch[0].system
        tokens = tokens or system.limit
        opening = system.sampling["seed"], self._systems[system.name]
        streams = ([*opening, self._queries[call.query], call.replicate] for call in batch)
        uniforms = np.array([np.random.default_rng(one).random(tokens) for one in streams])
        sampler = load_sampler(system.model, system.sampling["dtype"])
        return sampler(system, [system.prompt(call.query) for call in batch], uniforms)

    def _batches(self) -> Iterator[list[Call]]:
        """One system's calls, with a query's replicates together, since they share a prompt."""
        cells = defaultdict(list)
        for call in self._calls:
            cells[self._systems[call.system.name], self._queries[call.query]].append(call)
        batch: list[Call] = []
        for _, cell in sorted(cells.items()):
            if batch and (len(batch + cell) > BATCH_RESPONSES or cell[0].system != batch[0].system):
                yield batch
                batch = []
            batch += cell
        if batch:
            yield batch


@lru_cache(maxsize=1)
def load_sampler(model: str, dtype: str) -> "Sampler":
    from dkps_app.collecting.sampler import Sampler  # torch takes seconds to import

    return Sampler(model, dtype)


def _places(names: list[str]) -> dict[str, int]:
    return {name: at for at, name in enumerate(dict.fromkeys(names))}

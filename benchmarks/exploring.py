"""Families, camps and the Neighbours layout: on real sets, on planted ones, and on none at all."""

import re
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

import dkps_core as dkps
from benchmarks.browser import label_rows
from benchmarks.rows import run_parts
from dkps_app.live.scene import scene
from dkps_core import explain
from dkps_core._engine.nearest import nearest, without_self
from dkps_core._engine.pairs import squared_gaps, to_square
from dkps_core.inference.neighbours import neighbours

Rows = Iterator[tuple[str, str]]

# By the opening of a name. Any other name is its own maker.
_MAKERS = (
    "claude", "gem", r"gpt|o\d", "deepseek", "qw", "llama", "mistral", "grok", "(deep)?hermes",
)  # fmt: skip


def models_at(places: np.ndarray, rng: np.random.Generator, r: int = 3, m: int = 40) -> dkps.Study:
    """Models whose mean responses lie at these places, and whose noise differs fourfold."""
    noise = rng.normal(size=(len(places), m, r, places.shape[1])) / np.sqrt(places.shape[1])
    scales = rng.uniform(0.5, 1, (len(places), 1, 1, 1))
    return dkps.Study.from_arrays(places[:, None, None] + scales * noise)


UNSTRUCTURED: dict[str, Callable[[np.random.Generator], dkps.Study]] = {
    "identical models": lambda rng: models_at(np.zeros((24, 16)), rng),
    "identical models, r = 1": lambda rng: models_at(np.zeros((24, 16)), rng, r=1),
    "one cloud in 2 dimensions": lambda rng: models_at(rng.normal(size=(24, 2)), rng),
    "one cloud in 16 dimensions": lambda rng: models_at(rng.normal(size=(24, 16)) / 4, rng),
    "`simulate`": lambda rng: dkps.simulate(n=24, r=3, rng=rng),
}


def camps_of(
    count: int, rng: np.random.Generator, *, n: int = 30, r: int = 3, own: float = 0.5
) -> tuple[dkps.Study, np.ndarray]:
    """One query and each response's camp. `own` is the size of what a model's replicates share."""
    truth = rng.permutation(n) % count
    means = 6 * np.eye(32)[truth] + own * rng.normal(size=(n, 32))
    vectors = means[:, None, None] + 0.8 * rng.normal(size=(n, 1, r, 32))
    return dkps.Study.from_arrays(vectors), np.repeat(truth, r)


def planted(data: Path, trials: int) -> Rows:
    rng = np.random.default_rng(0)
    for name, make in UNSTRUCTURED.items():
        hits = [bool(explain.families(make(rng)).groups) for _ in range(trials)]
        yield f"Any family among {name}", f"{np.mean(hits):.0%} of {trials}"
    for sizes in ((6, 6), (9, 3), (5, 4, 3, 2, 1, 1, 1), (3, 3)):
        truth, scores = np.repeat(np.arange(len(sizes)), sizes), []
        for _ in range(trials):
            places = rng.normal(size=(len(sizes), 32))[truth] + rng.normal(0, 0.3, (len(truth), 32))
            labels = explain.families(models_at(places / 6, rng)).labels
            scores.append(adjusted_rand_score(truth, labels.fillna(labels.index.to_series())))
        yield f"Planted families of {sizes}: adjusted Rand", f"{np.mean(scores):.2f}"
    for n, r, own in (
        (30, 3, 0),
        (30, 3, 0.5),
        (30, 3, 1.5),
        (12, 1, 0),
        (100, 1, 0),
        (8, 10, 0.3),
    ):
        shown = [_camps(camps_of(1, rng, n=n, r=r, own=own)[0]).max() > 1 for _ in range(trials)]
        yield f"Any camp, none planted ({n} × {r}, own {own})", f"{np.mean(shown):.0%} of {trials}"
    for count in (2, 3, 4):
        studies = [camps_of(count, rng) for _ in range(trials)]
        scores = [adjusted_rand_score(truth, _camps(study)) for study, truth in studies]
        yield f"{count} planted camps: adjusted Rand", f"{np.mean(scores):.2f}"


def real(data: Path, trials: int) -> Rows:
    for folder in ("replicates/misguided_attention", "alpaca_eval"):
        path = data / folder / "responses.parquet"
        study = dkps.embed(dkps.read_responses(path), embedder="quick")
        yield folder, repr(study)
        found, seconds = _timed(explain.families, study)
        yield "Families", f"{found.summary} {seconds}"
        if "misguided" in folder:
            pairs = [pair for group in found.groups for pair in combinations(group, 2)]
            same = np.array([_maker(first) == _maker(second) for first, second in pairs])
            known = np.array([not any(name.endswith("-alpha") for name in pair) for pair in pairs])
            yield "Pairs in a family with one maker", f"{same[known].mean():.0%} of {known.sum()}"
            yield "The same, with each cover name as a maker", f"{same.mean():.0%} of {len(same)}"
        _, seconds = _timed(explain.camps, study, query=study.queries[0])
        ranked, total = _timed(explain.camps, study)
        yield "Camps", f"{ranked.summary} {total}; one query {seconds}"
        true = nearest(without_self(neighbours(study).squares))
        for layout in ("perspective", "neighbours"):
            view = dkps.plots.MapView(study, layout=layout)
            gaps = without_self(to_square(squared_gaps(dkps.plots.compute_view(view).coordinates)))
            kept = (np.argsort(gaps)[:, :3] == true[:, None]).any(axis=1).mean()
            yield f"The nearest is among the three nearest dots, {layout}", f"{kept:.0%}"


def sliders(data: Path, trials: int) -> Rows:
    """A finished scene for each step of m, under each estimator in turn."""
    for folder in ("replicates/jhu_9_models", "replicates/misguided_attention"):
        path = data / folder / "responses.parquet"
        study = dkps.embed(dkps.read_responses(path), embedder="quick")
        seconds = dict[bool, list[float]]({True: [], False: []})
        for m, corrected in product(range(10, 40), seconds):
            start = time.process_time()
            view = dkps.plots.MapView(study, m=m, colour_by="families", correct_noise=corrected)
            scene(dkps.plots.compute_view(view))
            seconds[corrected].append(time.process_time() - start)
        ours, plain = (1000 * np.median(times) for times in seconds.values())
        yield folder, f"corrected {ours:.0f} ms, plain {plain:.0f} ms: {ours / plain:.2f} times"


def labels(data: Path, trials: int) -> Rows:
    """In Chromium, on 227 models."""
    responses = dkps.read_responses(data / "alpaca_eval" / "responses.parquet")
    with tempfile.TemporaryDirectory() as folder:
        dkps.embed(responses, embedder="quick").save(saved := Path(folder, "alpaca_eval.dkps"))
        yield from label_rows(saved)


def _camps(study: dkps.Study) -> np.ndarray:
    return explain.camps(study, query=study.queries[0]).responses["camp"].to_numpy()


def _maker(name: str) -> str:
    return next((maker for maker in _MAKERS if re.match(maker, name, re.IGNORECASE)), name)


def _timed(work: Callable[..., Any], *values: object, **options: object) -> tuple[Any, str]:
    start = time.process_time()
    return work(*values, **options), f"({time.process_time() - start:.2f} s of CPU)"


if __name__ == "__main__":
    run_parts(__doc__, planted, real, sliders, labels)

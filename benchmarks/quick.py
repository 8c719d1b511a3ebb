"""How closely the instant embedders follow MiniLM, and how fast `quick` is."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from scipy.spatial.distance import pdist, squareform

import dkps_core as dkps
from benchmarks.driving import NO_ANIMATION, chromium, serving, settle
from benchmarks.embedding import timed
from benchmarks.rows import Row, print_rows
from dkps_core.embedders import Quick, hub
from dkps_core.embedders.catalogue import ENGLISH, MULTILINGUAL
from dkps_core.embedders.first_map import first_embedder
from dkps_core.embedders.quick import table, tokens_of

DEMO = Path(__file__).parent.parent / "data" / "fisher.dkps"
ALPACA = "alpaca_eval/responses.parquet"
# The models and queries taken from each set, none of which the table was fitted to.
PARTS = {
    "replicates/noveltybench_mit": (5, 50),
    "replicates/jhu_9_models": (9, 20),
    ALPACA: (30, 20),
}
OTHER_TEXT = {"Chinese": ("csv_wide", MULTILINGUAL), "Python": ("humaneval", ENGLISH)}


def part_of(path: Path, n: int, m: int) -> dkps.ResponseSet:
    """Random models and queries, with up to three replicates."""
    study, rng = dkps.embed(dkps.read_responses(path), embedder="words"), np.random.default_rng(0)
    responses = study.select(
        models=sorted(rng.choice(study.models, n, replace=False).tolist()),
        queries=sorted(rng.choice(study.queries, m, replace=False).tolist()),
        replicates=3,
    ).responses
    assert responses is not None
    return responses


def agreement(reference: dkps.Study, embedder: str) -> float:
    """The Pearson correlation of an embedder's corrected D with the reference's."""
    assert reference.responses is not None
    studies = reference, dkps.embed(reference.responses, embedder=embedder)
    views = [dkps.perspective(study, correct_noise=True) for study in studies]
    return float(np.corrcoef([squareform(view.distances, checks=False) for view in views])[0, 1])


def agreement_rows(data: Path) -> Iterator[Row]:
    references = {"the demo": dkps.load_study(DEMO)} | {
        name.removeprefix("replicates/").split("/")[0]: dkps.embed(part_of(data / name, *sizes))
        for name, sizes in PARTS.items()
    }
    for name, study in references.items():
        quick, words = agreement(study, "quick"), agreement(study, "words")
        sizes = " × ".join(map(str, (*study.counts.shape, study.replicates)))
        yield Row(
            f"`quick` against MiniLM, corrected D of {name} ({sizes})",
            f"Pearson {quick:.3f}; `words` {words:.3f}",
            "0.95, aiming for 0.98",
            quick >= 0.95,
        )


def other_text(data: Path) -> None:
    """With so few models, single responses to one query are compared in place of D."""
    print("| Responses | Pairs | `quick` | `words` | Tokens unknown to `quick` | First map |")
    print("|---" * 6 + "|")
    for name, (folder, model) in OTHER_TEXT.items():
        responses = dkps.read_responses(data / "formats" / folder)
        gaps = [
            np.concatenate([pdist(block.vectors) for block in study.blocks()])
            for study in (dkps.embed(responses, embedder=one) for one in (model, "quick", "words"))
        ]
        vocabulary = table().vocabulary
        tokens = tokens_of(responses.table["response"].tolist(), vocabulary)[0]
        unknown = np.mean(tokens == vocabulary.index("[UNK]"))
        figures = " | ".join(f"{value:.2f}" for value in np.corrcoef(gaps)[0, 1:])
        first = first_embedder(responses)
        print(f"| {name} | {len(gaps[0]):,} | {figures} | {unknown:.0%} | `{first}` |")


def speed_rows(data: Path) -> Iterator[Row]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(hub.model_folder(ENGLISH, "")), device="cpu")
    for name, path, taken in (("the demo", DEMO, 256), ("alpaca_eval", data / ALPACA, 96)):
        responses = dkps.read_responses(path)
        texts = responses.table["response"].drop_duplicates()
        sample = texts.sample(taken, random_state=0).tolist()
        model.encode(sample[:2])
        Quick().encode(sample[:2])
        plain = taken / timed(model.encode, sample)[2]
        ours = len(texts) / timed(dkps.embed, responses, embedder="quick")[2]
        yield Row(
            f"`quick` against `SentenceTransformer.encode`, on {name}",
            f"{ours / plain:.0f} times ({ours:,.0f} texts a CPU second against {plain:.1f})",
            "100 times",
            ours >= 100 * plain,
        )


def upload_rows(data: Path) -> Iterator[Row]:
    n = len(dkps.read_responses(data / ALPACA).models)
    with serving() as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 900})
        page.set_default_timeout(300_000)
        page.add_init_script(NO_ANIMATION)
        page.goto(server.url)
        settle(page)

        def upload() -> None:
            box = page.locator('[data-testid="stSidebar"] input[type=file]').first
            box.set_input_files(data / ALPACA)
            page.wait_for_selector(f'.dkps-live[data-n="{n}"]')

        process = psutil.Process(server.pid)
        before, took = sum(process.cpu_times()[:2]), timed(upload)[1]
        used = sum(process.cpu_times()[:2]) - before
    measured = f"{took:.1f} s; {used:.1f} CPU seconds in the server"
    yield Row("alpaca_eval, from upload to its first map", measured, "10 s", took <= 10)


def quick_rows(data: Path) -> Iterator[Row]:
    for rows in (agreement_rows, speed_rows, upload_rows):
        yield from rows(data)


if __name__ == "__main__":
    parts = {"agreement": agreement_rows, "speed": speed_rows, "upload": upload_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", choices=[*parts, "other"], help="agreement takes minutes until it is cached"
    )
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    if arguments.part == "other":
        other_text(arguments.data)
    else:
        print_rows(parts[arguments.part](arguments.data))

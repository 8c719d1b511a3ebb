"""Collecting: the rate of calls, what a kill loses, and whether `--until` keeps its word."""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
from scipy.spatial.distance import squareform

import dkps_core as dkps
from benchmarks.planning import REAL, Real, World
from benchmarks.rows import Row, print_rows, shown
from dkps_app.collecting.calls import for_grid
from dkps_app.collecting.pacing import Pace
from dkps_app.collecting.run import collect
from dkps_app.collecting.run_file import Outcome, appending
from dkps_app.collecting.systems import System, named_systems
from dkps_core.experiments.rounds import PILOT_QUERIES, PILOT_REPLICATES, next_round
from tests.chat_server import chat_server

LATENCY, AT_ONCE = 0.2, 16
KILLS = 12
LIST, GRID_REPLICATES = 100, 10  # the prompts at hand, and the fixed grid's replicates
GOALS = ((0.15, False), (0.10, True), (0.06, True))  # with the noise correction?
_ROOM = 200  # replicates that a replayed query can give


def speed(*, kills: bool = True) -> Iterator[Row]:
    """The real command, against a mock server in this process."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "queries.txt").write_text("\n".join(f"What is {k}?" for k in range(40)))
        yield _rate(folder)
        yield _interrupt(folder)
        if kills:
            yield _kills(folder)


def _start(folder: Path, address: str, out: str) -> "subprocess.Popen[bytes]":
    line = f"collect --endpoint {address} --model A --model B --queries queries.txt --out {out}"
    return subprocess.Popen(
        [sys.executable, "-m", "dkps_app", *line.split(), f"--concurrency={AT_ONCE}"],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def _rate(folder: Path) -> Row:
    ends: list[float] = []
    with chat_server(LATENCY) as server:
        server.fault = lambda request: ends.append(time.perf_counter())
        _start(folder, server.url, "rate.jsonl").wait()
    share = len(ends) * LATENCY / AT_ONCE / (max(ends) - min(ends) + LATENCY)
    work = f"{len(ends)} calls of {shown(LATENCY)}, {AT_ONCE} at once, from the first to the last"
    return Row(work, f"{share:.0%} of the ideal rate", "85%", share >= 0.85)


def against(address: str, models: list[str]) -> Row:
    """40 calls to a real server under the defaults, against the same calls one model at a time."""
    queries, settings = [f"Describe the number {k}." for k in range(10)], {"max_tokens": 12}

    def directly() -> float:
        began = time.perf_counter()
        for model in models:
            for query in queries:
                body = {"model": model, "messages": [{"role": "user", "content": query}]}
                httpx2.post(
                    f"{address}/chat/completions",
                    json=body | settings,
                    timeout=300,
                    trust_env=False,
                )
        return time.perf_counter() - began

    with tempfile.TemporaryDirectory() as folder, appending(Path(folder, "run.jsonl")) as run:
        systems = named_systems(models, System("", "", address, sampling=settings))
        calls = for_grid(run, systems, {query: {} for query in queries}, 2)
        own, began = directly(), time.perf_counter()
        collect(run, calls, Pace(), lambda *_: None)
        took = time.perf_counter() - began
        share, kept = (own + directly()) / took, run.count(Outcome.ANSWERED, Outcome.EMPTY)
    measured = f"{kept} kept, at {share:.0%} of the server's own rate"
    return Row(f"{len(calls)} calls", measured, "all, 85%", kept == len(calls) and share >= 0.85)


def _kills(folder: Path) -> Row:
    out, rng, lost = folder / "kills.jsonl", random.Random(0), 0
    with chat_server(0.02) as server:
        asked = threading.Event()
        for _ in range(KILLS):
            before = out.read_bytes().rpartition(b"\n")[0] if out.exists() else b""
            goal = len(server.requests) + rng.randint(1, 60)
            server.fault = lambda _, goal=goal: asked.set() if len(server.requests) > goal else None
            asked.clear()
            process = _start(folder, server.url, out.name)
            asked.wait(120)
            time.sleep(rng.uniform(0, 0.02))
            process.kill()
            process.wait()
            lost += bool(before) and not out.read_bytes().startswith(before)
        _start(folder, server.url, out.name).wait()
    rows = [json.loads(line) for line in out.read_bytes().splitlines()]
    distinct = len({(row["model"], row["query"], row["replicate"]) for row in rows})
    lost, doubled = lost + 800 - distinct, len(rows) - distinct
    measured = (
        f"{lost} lost, {doubled} doubled; {len(server.requests) - 800} cut off and made again"
    )
    return Row(f"800 calls, killed {KILLS} times at random", measured, "0, 0", lost == doubled == 0)


def _interrupt(folder: Path) -> Row:
    with chat_server() as server:
        asked = threading.Event()

        def hang(request: Any) -> None:
            asked.set()
            server.released.wait()

        server.fault = hang
        process = _start(folder, server.url, "hung.jsonl")
        asked.wait(120)
        began = time.perf_counter()
        process.send_signal(signal.SIGINT)
        process.wait()
        took = time.perf_counter() - began
    return Row("Ctrl-C on a hung server, to the process's end", shown(took), "2 s", took <= 2)


def replay(world: World, target: float, corrected: bool) -> tuple[bool, float, float, int]:
    """One run of `--until`: whether it said met, its stated and true errors, and its calls."""
    supply = [world.query(_ROOM).astype(np.float32) for _ in range(LIST)]
    for block in supply:  # a response that is drawn twice must not look like a cache's copy
        block[..., 0] += world.rng.normal(0, 1e-3, block.shape[:2])
    n, depths = len(supply[0]), [PILOT_REPLICATES] * PILOT_QUERIES
    while True:
        array = np.full((n, len(depths), max(depths), supply[0].shape[2]), np.nan, np.float32)
        for j, depth in enumerate(depths):
            array[:, j, :depth] = supply[j][:, :depth]
        study, calls = dkps.Study.from_arrays(array), n * sum(depths)
        step = next_round(
            study,
            target=target,
            budget=n * LIST * GRID_REPLICATES - calls,
            spare_queries=LIST - len(depths),
            correct_noise=corrected,
        )
        if step.ending:
            break
        assert step.plan is not None
        best = step.plan.best
        depths = [max(depth, best.r) for depth in depths] + [best.r] * best.new_queries
    gaps = squareform(dkps.perspective(study, correct_noise=corrected).distances) - world.truth
    error = float(np.sqrt((gaps**2).mean() / (world.truth**2).mean()))
    return step.ending == "met", step.error or np.nan, error, calls


def check_rounds(data: Path, runs: int) -> None:
    print(
        "| Set | Target | Said met | Truly met | True error, RMS | Worst | Calls, of the grid's "
        "| The grid's error |\n|---|---|---|---|---|---|---|---|"
    )
    ratios, shares, held = [], [], []
    for name in ("noveltybench_mit", "jhu_9_models", "misguided_attention"):
        world = Real(data / "replicates" / name, REAL[name])
        grid = len(world.query(1)) * LIST * GRID_REPLICATES
        for target, corrected in GOALS:
            met, stated, error, calls = np.array(
                [replay(world, target, corrected) for _ in range(runs)]
            ).T
            said = error[met > 0]
            held += list(error <= stated)
            ratios += list(said / target)
            shares += list(calls[met > 0] / grid)
            truth = ["–"] * 3
            if len(said):
                sizes = np.sqrt((said**2).mean()), said.max()
                truth = [str((said <= target).sum()), *(f"{size:.1%}" for size in sizes)]
            cells = [
                name,
                f"{target:.0%}{', uncorrected' * (not corrected)}",
                f"{len(said)} of {runs}",
            ]
            fixed = world.error(((GRID_REPLICATES, LIST),), corrected)
            cells += [*truth, f"{calls.mean() / grid:.0%}", f"{fixed:.1%}"]
            print(f"| {' | '.join(cells)} |", flush=True)
    print(
        f"\nThe stated error held in {sum(held)} of {len(held)} runs. Of {len(ratios)} that said "
        f"met, {np.mean(np.array(ratios) <= 1):.0%} were within the target. They made "
        f"{np.mean(shares):.0%} of the grid's calls."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "rounds", "server"])
    parser.add_argument("--endpoint", help="for the part `server`, with --models")
    parser.add_argument("--models", nargs=2)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--runs", type=int, default=20)
    arguments = parser.parse_args()
    if arguments.part == "speed":
        print_rows(speed())
    elif arguments.part == "server":
        print_rows([against(arguments.endpoint, arguments.models)])
    else:
        check_rounds(arguments.data, arguments.runs)


if __name__ == "__main__":
    main()

"""How often `dkps diff` passes a damaged run, and a sound one."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd
from click.testing import CliRunner
from numpy.random import Generator

from benchmarks import change_trials as trials
from benchmarks.rows import Row, print_rows
from dkps_app.cli import main as dkps

SEED = 1
_ERROR = "Error code: 429 - {'error': {'message': 'Rate limit reached'}}"


def _cut(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(response=[text[: len(text) // 3] for text in rows["response"]])


def _reordered(rows: pd.DataFrame) -> pd.DataFrame:
    """Each answer stands under another query, as after a join by position."""
    return rows.assign(response=np.roll(rows["response"].to_numpy(), 1))


# What each kind of damage makes of the rows that it strikes.
DAMAGE: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "rows dropped": lambda rows: rows[:0],
    "rows doubled": lambda rows: pd.concat([rows, rows]),
    "scores blank": lambda rows: rows.assign(score=np.nan),
    "scores unreadable": lambda rows: rows.assign(score="TBD"),
    "answers reordered": _reordered,
    "answers cut": _cut,
    "answers empty": lambda rows: rows.assign(response=""),
    "errors inserted": lambda rows: rows.assign(response=_ERROR),
    "key changed": lambda rows: rows.assign(query=[f"other {at}" for at in rows.index]),
}


def shuffled(table: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Whole rows in another order, which is no damage."""
    return table.sample(frac=1, random_state=rng)


def damaged(table: pd.DataFrame, kind: str, rng: Generator) -> pd.DataFrame:
    """A fifth of the rows half of the time, and otherwise a random larger share."""
    share = rng.choice([0.2, rng.uniform(0.2, 1)])
    struck = table.sample(min(len(table) - 1, int(np.ceil(share * len(table)))), random_state=rng)
    return pd.concat([table.drop(struck.index), DAMAGE[kind](struck)])


def exit_status(old: pd.DataFrame, new: pd.DataFrame, *flags: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("old.csv", "new.csv")]
        for table, path in zip((old, new), paths, strict=True):
            table.to_csv(path, index=False)
        arguments = ["diff", *paths, "--embedder=words", "--no-cache", *flags]
        return CliRunner().invoke(dkps, arguments, catch_exceptions=False).exit_code


def twins(data: Path, seed: int, rng: Generator) -> list[pd.DataFrame]:
    """Two real runs of one model, on 30, 60 or 90 queries; one pair in five has 3 replicates."""
    run = trials.real_run(data, ("gpt-4@T1.0", "mistral-large@T0.5")[seed % 2])
    r = 3 if seed % 5 == 4 else 1
    return [
        pd.DataFrame(
            {
                "query": one.queries.repeat(r),
                "response": one.responses.ravel(),
                "score": one.scores.ravel(),
            }
        )
        for one in trials.matched([run, run], 30 * (1 + seed % 3), [r, r], rng)
    ]


def gate_rows(data: Path, count: int) -> Iterator[Row]:
    rng = np.random.default_rng(SEED)
    for kind in DAMAGE:
        passed = 0
        for seed in range(count // 4):
            old, new = twins(data, seed, rng)
            flags = ["--tolerate=score=0.3"] * (seed % 4 == 3)
            passed += exit_status(old, shuffled(damaged(new, kind, rng), rng), *flags) == 0
        yield Row(f"Damaged: {kind}", f"{passed} of {count // 4} pass", "none", not passed)
    sound = (twins(data, seed, rng) for seed in range(count))
    rate = np.mean([exit_status(old, shuffled(new, rng)) == 0 for old, new in sound])
    yield Row("Sound", f"{rate:.1%} of {count} pass", "93%", bool(rate >= 0.93))


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--trials", "count", type=click.IntRange(4), default=200)
def main(data: Path, count: int) -> None:
    print_rows(gate_rows(data, count))


if __name__ == "__main__":
    main()

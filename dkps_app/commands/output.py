"""What commands put out: JSON, tables, caveats and progress."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from tqdm import tqdm

from dkps_core._engine.types import Progress
from dkps_core.display.remedies import worded
from dkps_core.formatting.escaping import escape

if TYPE_CHECKING:
    import pandas as pd

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def print_json(result: Mapping[str, Any]) -> None:
    """Print strict JSON: arrays become lists, and numbers that are not finite become null.

    The key `dkps` marks it as ours, so that it is never read as responses.
    """
    click.echo(json.dumps({"dkps": version("dkps"), **_plain(result)}, allow_nan=False))


def print_text(text: str = "") -> None:
    """Print lines that may hold users' text."""
    click.echo(escape(text, "terminal"))


def print_table(table: "pd.DataFrame") -> None:
    """Print a table without its index, to four significant digits."""
    print_text(table.to_string(index=False, float_format="{:.4g}".format))


def print_caveats(caveats: Iterable[str]) -> None:
    """Print each distinct caveat on standard error."""
    for caveat in dict.fromkeys(caveats):
        click.echo("Note: " + escape(worded(caveat, "terminal"), "terminal"), err=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A progress callback that draws on standard error once the work has taken a second."""
    interval = 0.2 if sys.stderr.isatty() else 10
    with tqdm(desc=label, unit="", delay=1, mininterval=interval, leave=False) as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiubU":  # millions, at times
        finite = value.dtype.kind != "f" or np.isfinite(value)
        return (value if np.all(finite) else np.where(finite, value, np.array(None))).tolist()
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

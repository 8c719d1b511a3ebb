"""`dkps plan`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dkps_core as dkps
from dkps_app.commands import options, output
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_app.commands.loading import Loader, study_options
from dkps_app.commands.output_files import output_option, write_output
from dkps_core.errors import InputError

if TYPE_CHECKING:
    from dkps_core.experiments.planning import Plan


@click.command("plan")
@click.option(
    "--target",
    callback=options.fraction,
    metavar="ERROR",
    help="The error of the distances to reach, such as 0.1 or 10%.  [default: 10%]",
)
@click.option(
    "--circles",
    callback=options.fraction,
    metavar="SIZE",
    help="A target in the Map's unit: its mean circle, as a share of the map's size.",
)
@click.option(
    "--budget", type=click.IntRange(0), help="Further calls to spend, in place of a target."
)
@click.option(
    "--query-cost", type=click.FloatRange(0), default=0, help="What a new query costs, in calls."
)
@options.correct_noise
@output_option("--out", ".csv", help="Write the calls to make, for `dkps collect --plan`.")
@figure_option("the chart of error against further calls")
@output.json_option
@study_options
def command(
    load: Loader,
    out: Path | None,
    save_figure: SaveFigure | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Say what to collect next: more queries, or more replicates."""
    from dkps_core.formatting.tables import to_csv

    if sum(settings[goal] is not None for goal in ("target", "circles", "budget")) > 1:
        raise click.UsageError("Give one of --target, --circles and --budget.")
    if out and out.is_file() and out.stat().st_size and not _is_table_of_calls(out):
        raise InputError(f"{out} exists and is not a table of calls. Choose another --out.")
    result = dkps.plan(load(), **settings)
    if out:
        write_output(out, to_csv(result.calls()))
    if save_figure:
        from dkps_core.plots.planning import cost_figure

        save_figure(cost_figure(result))
    output.print_caveats(result.caveats)
    (_print_json if as_json else _print_text)(result)


def _print_json(result: "Plan") -> None:
    fields = ("models", "target", "budget", "enough", "missing_cells", "queries")
    other = result.with_correction
    designs = {"now": result.now, "best": result.best, "with_correction": other and other.best}
    output.print_json(
        {name: getattr(result, name) for name in (*fields, "calls_for_another_model", "caveats")}
        | {name: design and asdict(design) for name, design in designs.items()}
    )


def _print_text(result: "Plan") -> None:
    import pandas as pd

    from dkps_core.display import plan_words
    from dkps_core.experiments.designs import PARTS
    from dkps_core.formatting.numbers import percent

    output.print_text(plan_words.advice(result) + "\n")
    if not result.options.noise_known:
        return
    designs = {"now": result.now} | ({} if result.best is result.now else {"plan": result.best})
    rows = [
        {"": name, "queries": one.m, "mean replicates": one.mean_r, "more calls": one.calls}
        | {label: percent(getattr(one, key)) for key, label in {"error": "error", **PARTS}.items()}
        for name, one in designs.items()
    ]
    output.print_table(pd.DataFrame(rows))
    output.print_text("\n".join(["", *plan_words.remarks(result), plan_words.DEFINITION]))


def _is_table_of_calls(path: Path) -> bool:
    """An earlier plan may be overwritten; responses that cost money may not."""
    with path.open("rb") as file:
        return b"step,model,query" in file.read(32)

"""`dkps watch`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dkps_app.commands import options, output
from dkps_app.commands.diff import EXIT_STATUS, change_json, print_change, print_summary
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_app.commands.loading import Loader, study_options
from dkps_app.commands.output_files import output_option, write_output
from dkps_core.errors import InputError

if TYPE_CHECKING:
    from dkps_core.inference.series.watching import Series
    from dkps_core.study import Study

_BY_NAME = ("file", "name", "model")


@click.command("watch")
@study_options
@click.option(
    "--along",
    metavar="COLUMN",
    help="The column whose values are the runs, or file or name.  [default: dates, or names]",
)
@click.option(
    "--no-order",
    is_flag=True,
    help="Say which runs stand apart from the rest, as for one model at several providers.",
)
@click.option("--since", metavar="RUN", help="Accept what came before this run or date.")
@output_option("--out", ".md", help="Also write the result as one page of Markdown.")
@figure_option("the timeline")
@options.seed(help="Of the permutations.")
@output.json_option
def command(
    load: Loader,
    along: str | None,
    no_order: bool,
    since: str | None,
    out: Path | None,
    save_figure: SaveFigure | None,
    seed: int,
    as_json: bool,
) -> None:
    """Say whether a series of runs changed, and on which run.

    Each PATH is a run. One PATH may hold them all, told apart by dates, names or --along.

    \b
    Exit status:
      0  steady
      1  changed; with no order, some run stands apart
      2  the input cannot be used
      3  unsure: the newest run is odd, or there is too little
    """
    from dkps_core.display.change_page import MOST_RUN_ROWS, series_markdown
    from dkps_core.inference.series.watching import watch
    from dkps_core.inference.series.words import readable

    study = _load_runs(load, along)
    with output.progress_bar("Testing") as progress:
        series = watch(
            study,
            along=None if along in _BY_NAME else along,
            ordered=False if no_order else along is not None or None,
            since=Path(since).stem if since and Path(since).exists() else since,
            rng=seed,
            progress=progress,
        )
    output.print_caveats(series.caveats)
    if out:
        write_output(out, series_markdown(series))
    if save_figure:
        from dkps_core.plots.timeline import timeline

        save_figure(timeline(series))
    if as_json:
        output.print_json(_as_json(series))
    else:
        print_summary(series.headline, series.sentences)
        for track in series.tracks:
            output.print_text(f"\n{track.model}" * (len(series.tracks) > 1))
            output.print_table(readable(track, MOST_RUN_ROWS))
            if track.account is not None:
                output.print_text()
                print_change(track.account)
    click.get_current_context().exit(EXIT_STATUS[series.status])


def _load_runs(load: Loader, along: str | None) -> "Study":
    """Runs that share a model's name are kept apart, and never pooled as its replicates."""
    paths = load.source.paths
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A path is given twice. Each must be a run of its own.")
    if len(paths) > 1 and along in (None, *_BY_NAME):
        stems = [path.stem if path.is_file() else path.resolve().name for path in paths]
        labels = stems if len(set(stems)) == len(stems) else [str(path) for path in paths]
        return load.runs([load.read_run(path) for path in paths], labels, reworded=True)[0]
    if along is None and paths[0].is_dir() and "date" not in load.found.model_info:
        along = "file"
    if along in (None, "name", "model") or paths[0].suffix == ".dkps":
        return load()
    if along != "file" and along in load.found.model_info:
        return load()
    return replace(
        load, source=replace(load.source, options={"split_by": along, **load.source.options})
    )()


def _as_json(series: "Series") -> dict[str, Any]:
    tracks = [
        {
            "model": track.model,
            "status": track.status,
            "changes": [change._asdict() for change in track.changes],
            "runs": track.runs.reset_index().to_dict("records"),
            "account": track.account and change_json(track.account),
        }
        for track in series.tracks
    ]
    names = ("status", "changed_at", "odd", "order", "summary", "caveats")
    return {**{name: getattr(series, name) for name in names}, "tracks": tracks}

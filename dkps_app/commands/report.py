"""`dkps report`."""

from pathlib import Path
from typing import Any

import click

import dkps_core as dkps
from dkps_app.commands import options, output
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_app.commands.loading import Loader, study_options
from dkps_app.commands.output_files import output_option, write_output


@click.command("report")
@output_option("--out", ".html", ".htm", default="report.html", help="The file to write.")
@click.option("--title", help="The report's heading.  [default: the first path's name]")
@options.colour_by
@click.option("--n", type=click.IntRange(2), help="Models in a resample.  [default: all]")
@click.option("--m", type=click.IntRange(1), help="Queries in a resample.  [default: up to 20]")
@click.option("--r", type=click.IntRange(1), help="Replicates in a resample.  [default: up to 5]")
@click.option(
    "--redraw",
    type=click.Choice(["replicates", "queries", "models"]),
    default="queries",
    help="What the circles resample: replicates, also queries, or also models.",
)
@options.seed(help="The seed of the resampling.")
@click.option("--no-text", is_flag=True, help="Quote no response, nor any word from one.")
@options.perspective
@figure_option("the map with its circles")
@output.json_option
@study_options
def command(
    load: Loader,
    out: Path,
    title: str | None,
    colour_by: str | None,
    save_figure: SaveFigure | None,
    as_json: bool,
    no_text: bool,
    **settings: Any,
) -> None:
    """Write one HTML file with the map and its sliders, the findings and the methods."""
    from dkps_app.report.building import Subject, contents, report
    from dkps_core.display.map_frame import compute_view
    from dkps_core.display.map_view import MapView, usual_colouring
    from dkps_core.plots.view import view_figure

    study = load()
    view = MapView(study, colour_by=colour_by or usual_colouring(study), **settings)
    subject = Subject(
        title or load.source.paths[0].resolve().name,
        responses=load.found if isinstance(load.found, dkps.ResponseSet) else None,
    )
    with output.progress_bar("Resampling") as progress:
        write_output(out, report(view, subject, progress, quotes=not no_text))
    if save_figure:
        save_figure(view_figure(compute_view(view)))
    if as_json:
        output.print_json({"out": str(out)})
    else:
        output.print_text(f"Wrote {out}. {contents(not no_text)}")

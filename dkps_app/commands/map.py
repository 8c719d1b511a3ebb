"""`dkps map`."""

from typing import Any

import click

import dkps_core as dkps
from dkps_app.commands import options, output
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_app.commands.loading import Loader, study_options
from dkps_core.errors import counted


@click.command("map")
@options.dimension
@options.perspective
@figure_option("the map")
@options.colour_by
@output.json_option
@study_options
def command(
    load: Loader,
    as_json: bool,
    save_figure: SaveFigure | None,
    colour_by: str | None,
    **settings: Any,
) -> None:
    """Compute the distances between models, and their map."""
    from dkps_core.display.map_words import headline
    from dkps_core.formatting.tables import coordinates_table
    from dkps_core.inference.neighbours import neighbours

    if colour_by and not save_figure:
        raise click.UsageError("--colour-by needs --figure.")
    study = load()
    view = dkps.perspective(study, **settings)
    output.print_caveats(view.caveats)
    if save_figure:
        from dkps_core.display.map_view import FAMILIES, MapView, usual_colouring
        from dkps_core.plots.results import perspective_figure

        column = colour_by or usual_colouring(study)
        colours = MapView(study, colour_by=column, missing=settings["missing"]).colours
        save_figure(perspective_figure(view, colour_by=colours, named_groups=column == FAMILIES))
    if as_json:
        fields = ("models", "distances", "coordinates", "stress", "eigenvalues", "variance_share")
        output.print_json(
            {name: getattr(view, name) for name in (*fields, "dropped_queries", "caveats")}
        )
        return
    near = neighbours(
        study, **{key: settings[key] for key in ("scale", "missing", "correct_noise")}
    )
    table = coordinates_table(view.models, view.coordinates)
    output.print_text(headline(view, near, tuple(range(view.coordinates.shape[1]))) + "\n")
    output.print_table(
        table.assign(nearest=[" or ".join(view.models[k] for k in tied) for tied in near.tied])
    )
    output.print_text(
        f"\nOver {counted(len(view.queries), 'query')}, the map's distances are off by "
        f"{view.stress:.0%} overall (stress-1 is {view.stress:.4f})."
    )

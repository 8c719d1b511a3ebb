"""`dkps place`."""

from pathlib import Path
from typing import Any

import click

import dkps_core as dkps
from dkps_app.commands import options, output
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_app.commands.loading import Loader, study_options
from dkps_app.commands.output_files import output_option, write_output
from dkps_core.errors import InputError, counted

_SHOWN = 8


@click.command("place")
@click.argument("saved", metavar="STUDY", type=click.Path(exists=True, path_type=Path))
@options.dimension
@options.perspective
@output_option("--out", ".dkps", grows=True, help="Save the study with the new models added.")
@figure_option("the map with the new models")
@output.json_option
@study_options
def command(
    saved: Path,
    load: Loader,
    out: Path | None,
    save_figure: SaveFigure | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Say which known model a new one is, if any, and where it lies on the map.

    STUDY is a saved study of the known models, whose map does not move. PATH… holds the new
    responses, which are embedded as the study's were and may cover only some of its queries.
    """
    from dkps_core.prediction.candidates import for_reading
    from dkps_core.store.study_file import is_study_file

    if not is_study_file(saved):
        raise InputError(
            f"{saved} is not a saved study. Make one with `dkps embed PATH… --out FILE.dkps`, and "
            "name it before the new responses."
        )
    study, new = dkps.load_study(saved), load.read_run(list(load.source.paths))
    with output.progress_bar("Embedding") as progress:
        embedding: dict[str, Any] = {"embedder": load.choice, "cache": load.cache}
        result = dkps.place(study, new, progress=progress, **embedding, **settings)
    if out:
        write_output(out, result.study)
    output.print_caveats(result.caveats)
    with output.progress_bar("Testing each known model") as progress:
        tests = {name: result.candidates(name, progress=progress) for name in result.models}
    if save_figure:
        from dkps_core.plots.placed_models import placement_figure

        save_figure(placement_figure(result))
    if as_json:
        names = ("models", "coordinates", "distances", "n_queries", "heights", "far", "caveats")
        output.print_json(
            {
                **{name: getattr(result, name) for name in names},
                "neighbours": {name: result.neighbours(name) for name in result.models},
                "matches": {name: result.matches(name) for name in result.models},
                "candidates": {name: table.to_dict("records") for name, table in tests.items()},
                "map": {"models": result.map.models, "coordinates": result.map.coordinates},
            }
        )
        return
    for name, table in tests.items():
        output.print_text(result.reading(name) + "\n")
        output.print_table(for_reading(table).head(_SHOWN))
        output.print_text()
    output.print_table(result.table().drop(columns=["nearest", "distance"]))
    if out:
        output.print_text(
            f"\n{out} holds {counted(len(result.study.models), 'model')}. `dkps map` would lay "
            "them all out again."
        )

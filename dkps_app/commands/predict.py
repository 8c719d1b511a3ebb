"""`dkps predict`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dkps_core as dkps
from dkps_app.commands import options, output
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_app.commands.loading import Loader, study_options
from dkps_core.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

    from dkps_core.prediction.predictor import Prediction


@click.command("predict")
@click.option(
    "--scores",
    type=options.FILE,
    metavar="FILE",
    help="A table of scores or classes, one row a model.",
)
@click.option(
    "--target",
    metavar="COLUMN",
    help="The column to predict, from --scores or the models' metadata.  [default: the likeliest]",
)
@click.option("--classes", is_flag=True, help="Treat the column's numbers as class labels.")
@click.option(
    "--families",
    metavar="COLUMN",
    help="The families that cross-validation holds out whole: a column, 'auto' for each name's "
    "first word, or 'none'.  [default: near copies, found from the responses]",
)
@click.option(
    "--level",
    type=options.LEVEL,
    default=0.9,
    help="The share of true values that the intervals should hold.",
)
@click.option(
    "--bounds",
    type=(float, float),
    metavar="LOW HIGH",
    help="The lowest and highest possible score, at which predictions and intervals stop.",
)
@options.missing
@click.option("--curve", is_flag=True, help="Add the error against the number of queries.")
@options.seed(help="For the folds and the curve.")
@figure_option("the held-out predictions, or with --curve the curve")
@output.json_option
@study_options
def command(
    load: Loader,
    scores: Path | None,
    target: str | None,
    curve: bool,
    seed: int,
    save_figure: SaveFigure | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Predict a score or a class for the models that have none, with an interval."""
    from dkps_core.prediction.query_budget import error_curve
    from dkps_core.prediction.targets import NAME_FAMILIES
    from dkps_core.readers import join_model_table, read_model_table

    table = None if scores is None else read_model_table(scores)  # before the long wait
    study = load()
    notes: tuple[str, ...] = ()
    if table is not None:
        joined = join_model_table(study.model_info, table)
        study = replace(study, model_info=joined.model_info)
        notes = joined.caveats
    output.print_caveats(notes)
    target = target or _likeliest(study, table)
    if settings["families"] == "auto" and "auto" not in study.model_info:
        settings["families"] = NAME_FAMILIES
    with output.progress_bar("Predicting") as progress:
        result = dkps.predict(study, target, rng=seed, progress=progress, **settings)
        try:
            errors = error_curve(study, result, rng=seed, progress=progress) if curve else None
        except InputError as error:  # the predictions stand without it
            errors = None
            output.print_caveats([str(error)])
    output.print_caveats(result.caveats)
    if save_figure:
        from dkps_core.plots.prediction import curve_figure, held_out_figure

        save_figure(held_out_figure(result) if errors is None else curve_figure(errors))
    if as_json:
        output.print_json(
            {"target": target, **_fields(result, errors), "caveats": [*notes, *result.caveats]}
        )
    else:
        _print(result, errors)


def _likeliest(study: "dkps.Study", table: "pd.DataFrame | None") -> str:
    from dkps_core.prediction.targets import target_columns

    columns = target_columns(study)
    if table is not None:  # even a column that cannot be used, so that the refusal says why
        columns = [*(name for name in columns if name in table), *table.columns]
    if not columns:
        raise InputError(
            "There is nothing to predict: the models have no score or class. Give a table with "
            "a column of model names and a column of scores, with --scores FILE."
        )
    if others := [name for name in dict.fromkeys(columns) if name != columns[0]]:
        output.print_caveats(
            [f"Predicting {listing(columns[:1])}; --target offers {listing(others)}."]
        )
    return columns[0]


def _fields(result: "Prediction", errors: "pd.DataFrame | None") -> dict[str, Any]:
    check = result.validation
    names = ("predictions", "intervals", "n_queries", "level", "method")
    return {
        **{name: getattr(result, name) for name in names},
        "errors": check.errors,
        "held_out": dict(zip(check.models, check.predictions, strict=True)),
        "verdict": check.verdict,
        "curve": None if errors is None else errors.to_dict("records"),
    }


def _print(result: "Prediction", errors: "pd.DataFrame | None") -> None:
    if result.predictions:
        output.print_text(f"{result.heading}:")
        output.print_table(result.table())
    else:
        output.print_text("Every model has a known value, so none is left to predict.")
    output.print_text(f"\n{result.validation.verdict}\n")
    output.print_table(result.validation.error_table())
    if errors is not None:
        output.print_text()
        wide = errors.pivot_table("error", "queries", "method", sort=False)
        output.print_table(wide.rename_axis(columns=None).reset_index())

"""`--figure`, which every command with a picture shares."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dkps_app.commands.options import Decorator
from dkps_app.commands.output_files import output_option

if TYPE_CHECKING:
    import plotly.graph_objects as go

SaveFigure = Callable[["go.Figure"], None]


def figure_option(what: str) -> Decorator:
    """Add `--figure` and `--figure-size`, to save `what`, such as "the map".

    The command receives `save_figure`: a function of the figure, or None without the flag.
    A path or a size that cannot work, or a missing browser, is refused before the command starts.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_saver(
            *args: Any, figure: Path | None, figure_size: tuple[float, float] | None, **others: Any
        ) -> Any:
            return command(*args, save_figure=_saver(figure, figure_size), **others)

        sized = click.option(
            "--figure-size",
            type=(float, float),
            metavar="WIDTH HEIGHT",
            help="The figure's size in inches.  [default: 7.5 wide]",
        )(with_saver)
        words = f"Save {what} as a .pdf, .svg or .png file."
        return output_option("--figure", ".pdf", ".svg", ".png", metavar="FILE", help=words)(sized)

    return decorate


def _saver(path: Path | None, size: tuple[float, float] | None) -> SaveFigure | None:
    if path is None:
        if size is not None:
            raise click.UsageError("--figure-size needs --figure.")
        return None
    from dkps_core.plots.image_files import check_saving, save_figure

    check_saving(path, size)

    def save(figure: "go.Figure") -> None:
        save_figure(figure, path=path, size=size)
        click.echo(f"Wrote {path}.", err=True)

    return save

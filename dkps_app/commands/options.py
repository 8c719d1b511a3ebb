"""The options and types that several commands share."""

from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any, get_args

import click

from dkps_core._engine.types import Missing, Scale
from dkps_core.defaults import CORRECT_NOISE

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
LEVEL = click.FloatRange(0, 1, min_open=True, max_open=True)


def together(*options: Decorator) -> Decorator:
    """One decorator for several, in the order in which they would be written."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def typed(name: str) -> bool:
    """Whether the running command's option was given, and not left to its default."""
    source = click.get_current_context().get_parameter_source(name)
    return source is not click.core.ParameterSource.DEFAULT


def fraction(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    """The callback of an option that takes an error, as 0.1 or as 10%."""
    if text is None:
        return None
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = 0
    if not 0 < value < 1:
        raise click.BadParameter(f"{text!r} is not between 0 and 1. Write it like 0.1 or 10%.")
    return value


def _dimension(_: click.Context, __: click.Parameter, value: str) -> int | str:
    if value != "auto" and not (value.isdecimal() and int(value) > 0):
        raise click.BadParameter(f"{value!r} is neither a whole number above zero nor 'auto'.")
    return value if value == "auto" else int(value)


seed = partial(click.option, "--seed", type=click.IntRange(0), default=0)
dimension = click.option(
    "--dim", default="2", callback=_dimension, help="Dimensions, or 'auto' to choose from the data."
)
missing = click.option(
    "--missing",
    type=click.Choice(get_args(Missing)),
    help="Use the queries that every model answered, each pair's own, or similar queries.  "
    "[default: pairwise, or a saved study's own]",
)
correct_noise = click.option(
    "--correct-noise/--no-correct-noise",
    default=CORRECT_NOISE,
    help="Subtract the replicates' noise from the distances. The paper does not.",
)
colour_by = click.option(
    "--colour-by",
    metavar="COLUMN",
    help="Colour the map by a column of the models' metadata, or by a measure such as length.",
)
scale = click.option(
    "--scale",
    type=click.Choice(get_args(Scale)),
    default="rms",
    help="Take the root mean square over the queries, or divide by m as the paper does.",
)
_method = click.option(
    "--method",
    type=click.Choice(["classical", "stress"]),
    default="classical",
    help="Place the models by classical scaling, or by minimising raw stress.",
)
perspective = together(_method, scale, correct_noise, missing)  # all but its dimension

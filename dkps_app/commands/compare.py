"""`dkps compare`."""

from typing import TYPE_CHECKING, Any

import click

import dkps_core as dkps
from dkps_app.commands import options, output
from dkps_app.commands.diff import print_summary
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_app.commands.loading import Loader, study_options
from dkps_core.errors import InputError, listing
from dkps_core.formatting.numbers import number

if TYPE_CHECKING:
    import pandas as pd

    from dkps_core.inference.pair_distances import Comparison

_QUERY_WIDTH = 82


@click.command("compare")
@study_options
@click.option(
    "--pair",
    nargs=2,
    metavar="MODEL MODEL",
    help="Also say how these two differ, and on which queries.",
)
@click.option(
    "--where",
    metavar="COLUMN=VALUE",
    multiple=True,
    help="Use only the queries with this metadata. Repeat it for more values or columns.",
)
@click.option(
    "--search", metavar="PHRASE", help="Also count each model's responses that hold this phrase."
)
@click.option("--top", type=click.IntRange(1), default=10, help="Rows of each printed table.")
@click.option(
    "--level",
    type=options.LEVEL,
    default=0.95,
    help="Of the intervals. The false discovery rate is one minus this.",
)
@options.scale
@options.missing
@click.option("--draws", type=click.IntRange(20), default=1000, help="Resamples for the intervals.")
@options.seed(help="Of the resamples and tests.")
@figure_option("the heat map of distances")
@output.json_option
def command(
    load: Loader,
    pair: tuple[str, str] | None,
    where: tuple[str, ...],
    search: str | None,
    top: int,
    seed: int,
    save_figure: SaveFigure | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Say which models differ by more than noise, by how much, and on which queries."""
    from dkps_core.inference.ranked_queries import driving_queries, separating_queries
    from dkps_core.inference.run_order import run_order
    from dkps_core.inference.search import match_share, matches

    study, missing = _filtered(load(), where), settings["missing"]
    # These come first, so that a mistyped name is refused before the long wait.
    shown = pair or (tuple(run_order(study).names) if len(study.models) == 2 else None)
    driving = driving_queries(study, *shown, missing=missing) if shown else None
    found = matches(study, search) if search else None
    with output.progress_bar("Comparing") as progress:
        result = dkps.compare(study, rng=seed, progress=progress, **settings)
    separating = separating_queries(study, missing=missing)
    shares = {} if found is None else {m: match_share(study, found, [m]) for m in study.models}
    output.print_caveats(result.caveats)
    if save_figure:
        from dkps_core.plots.comparing import heat_map

        save_figure(heat_map(result))
    if as_json:
        queries = {"separating_queries": separating, "driving_queries": driving if pair else None}
        asked = {
            name: table.reset_index(names="query").to_dict("records")
            for name, table in queries.items()
            if table is not None
        }
        output.print_json(
            {**_summary(result), **asked, **({"match_shares": shares} if shares else {})}
        )
        return
    if len(study.models) > 2:
        _print_overview(result, top)
        if result.differ.any():
            each = min(top, max(1, len(separating) // 2), 5)
            _print_queries(study, "The queries that separate the models most:", separating[:each])
            _print_queries(study, "And least:", separating[::-1][:each])
        if pair:
            output.print_text()
    if shown and driving is not None:
        _print_pair(study, result, shown, driving, top, seed)
    if shares:
        output.print_text(f"\nResponses that hold {listing([search])}:")
        for model in sorted(shares, key=shares.__getitem__, reverse=True):
            output.print_text(f"{shares[model]:7.1%}  {model}")


def _filtered(study: "dkps.Study", conditions: tuple[str, ...]) -> "dkps.Study":
    from dkps_core.store.metadata import as_labels

    wanted: dict[str, list[str]] = {}
    for condition in conditions:
        column, equals, value = condition.partition("=")
        if not equals or column not in study.query_info:
            raise InputError(
                f"--where {listing([condition])} must be COLUMN=VALUE, with one of the queries' "
                f"columns: {listing(study.query_info.columns)}."
            )
        wanted.setdefault(column, []).append(value)
    for column, values in wanted.items():
        labels = as_labels(study.query_info[column])
        if absent := sorted(set(values) - set(labels)):
            raise InputError(
                f"--where: no query is left whose {listing([column])} is {listing(absent)}. "
                f"Choose from {listing(labels.unique())}."
            )
        study = study.select(queries=labels.index[labels.isin(values)].tolist())
    return study


def _summary(result: "Comparison") -> dict[str, Any]:
    tree, models = result.tree, result.models
    branches = [
        {"models": [models[at] for at in members], "height": height, "support": support}
        for members, height, support in zip(tree.members, tree.heights, tree.support, strict=True)
    ]
    fields = {name: value for name, value in vars(result).items() if name != "tree"}
    return {**fields, "branches": branches}


def _print_overview(result: "Comparison", top: int) -> None:
    from dkps_core.display import comparison_words

    output.print_text(comparison_words.overview(result))
    output.print_text("\nThe closest pairs:")
    output.print_table(comparison_words.readable_pairs(result, top))
    if (rest := len(result.models) * (len(result.models) - 1) // 2 - top) > 0:
        output.print_text(f"{rest:,} more; see --top and --json.")


def _print_pair(
    study: "dkps.Study",
    result: "Comparison",
    pair: tuple[str, ...],
    driving: "pd.DataFrame",
    top: int,
    seed: int,
) -> None:
    from dkps_core.display import comparison_words

    among = result if len(study.models) > 2 else None
    change = dkps.diff(study, *pair, among=among, level=result.level, rng=seed)
    distance = comparison_words.pair_distance(result, *pair)
    print_summary(change.headline, [*change.sentences, distance])
    output.print_caveats(note for note in change.caveats if note not in result.caveats)
    if change.changed:
        _print_queries(study, comparison_words.concentration(driving), driving.head(top))


def _print_queries(study: "dkps.Study", heading: str, ranked: "pd.DataFrame") -> None:
    from dkps_core.display.excerpts import excerpts

    texts = study.query_info["text"]
    short = dict(zip(texts.index, excerpts(texts, _QUERY_WIDTH), strict=True))
    output.print_text(f"\n{heading}")
    output.print_text("Distance  Share  Query")
    for row in ranked.itertuples():
        output.print_text(f"{number(row.distance):>8} {row.share:6.1%}  {short[row.Index]}")

"""`dkps explain`."""

from collections.abc import Callable, Sequence
from functools import partial
from textwrap import shorten
from typing import Any

import click

import dkps_core as dkps
from dkps_app.commands import options, output
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_app.commands.loading import Loader, study_options
from dkps_core._engine.result import Pictured
from dkps_core._engine.types import Missing
from dkps_core.errors import InputError

_ROWS_SHOWN, _CELL_WIDTH = 15, 70
# For each answer: its heading, and its tables. The first of them is printed.
_ANSWERS = {
    "families": ("Which models answer alike", ("table",)),
    "camps": ("Which queries divide them", ("table",)),
    "query": ("The camps on one query", ("table", "responses")),
    "axes": ("What the map's directions stand for", ("shares", "features")),
    "words": ("The words that set a group apart", ("words",)),
    "factors": ("Which setting matters most", ("table", "head_to_head", "levels")),
    "paths": ("Along an ordered column", ("steps",)),
    "survives": ("What survives another embedding", ("conclusions", "table")),
    "column": ("The map of another column", ("conclusions", "table")),
}


@click.command("explain")
@click.option("--query", metavar="ID", help="Show the camps of the responses to this query.")
@click.option("--group", metavar="MODEL", multiple=True, help="Find these models' telling words.")
@click.option("--factor", metavar="COLUMN", multiple=True, help="Compare these model settings.")
@click.option("--factors-by", metavar="COLUMN", help="Compare them for each value of this column.")
@click.option("--along", metavar="COLUMN", help="Follow the models in this column's order.")
@click.option("--within", metavar="COLUMN", multiple=True, help="One path for each of its values.")
@click.option(
    "--strip",
    type=click.Choice(["markdown", "reasoning"]),
    multiple=True,
    help="Remake the map without it, and say which conclusions held.",
)
@click.option("--other-embedder", metavar="NAME", help="The same, with another embedder.")
@click.option("--column", metavar="COLUMN", help="The same, mapping a column such as the score.")
@options.missing
@options.seed()
@figure_option("the first answer")
@output.json_option
@study_options
def command(load: Loader, as_json: bool, save_figure: SaveFigure | None, **flags: Any) -> None:
    """Say why the models lie where they do.

    With no option, it gives the axes, the families and the largest one's words, the most divisive
    queries, and the models' settings, as far as the data allows. With options,
    it answers only what they ask.
    """
    study = load()
    asked, usual = _questions(study, **flags)
    answers, unanswered = {name: ask() for name, ask in asked.items()}, {}
    for name, ask in ({} if asked else usual).items():
        try:
            answers[name] = ask()
        except InputError as error:
            unanswered[name] = str(error)
    if not answers:
        raise InputError(" ".join(unanswered.values()))
    caveats = list(dict.fromkeys(note for found in answers.values() for note in found.caveats))
    output.print_caveats(caveats)
    if save_figure:
        pictured = [found for found in answers.values() if isinstance(found, Pictured)]
        if not pictured:
            raise InputError("None of these answers has a figure. Leave out --figure.")
        save_figure(pictured[0].plot())
    if as_json:
        records = {name: _record(name, found) for name, found in answers.items()}
        output.print_json(records | {"unanswered": unanswered, "caveats": caveats})
        return
    for name, found in answers.items():
        heading, (first, *_) = _ANSWERS[name]
        output.print_text(f"{heading}\n{found.summary}\n")
        if len(table := _labelled(getattr(found, first))):
            output.print_table(table.head(_ROWS_SHOWN).map(_brief))
            rest = len(table) - _ROWS_SHOWN
            output.print_text(f"… and {rest:,} more; --json gives all.\n" if rest > 0 else "")


def _questions(
    study: "dkps.Study",
    *,
    query: str | None,
    group: Sequence[str],
    factor: Sequence[str],
    factors_by: str | None,
    along: str | None,
    within: Sequence[str],
    strip: Sequence[str],
    other_embedder: str | None,
    column: str | None,
    missing: Missing | None,
    seed: int,
) -> tuple[dict[str, Callable[[], Any]], dict[str, Callable[[], Any]]]:
    """The questions that the flags ask, and those that are tried when they ask none."""
    from dkps_core.explain.design import ordered_columns

    explain = dkps.explain
    common: dict[str, Any] = {"missing": missing, "rng": seed}
    families = partial(explain.families, study, **common)

    def words() -> Any:
        largest = group or next(iter(families().groups), ())
        if not largest:
            raise InputError("There is no family to find the words of. Name models with --group.")
        return explain.telling_words(study, largest, rng=seed)

    def divisive() -> Any:
        with output.progress_bar("Finding the camps") as progress:
            return explain.camps(study, rng=seed, progress=progress)

    def paths() -> Any:
        order = along or next(iter(ordered_columns(study.model_info)), None)
        if order is None:
            raise InputError("No column of the models has an order, such as a date or a step.")
        return explain.paths(study, order, within=within or None, **common)

    def overlay(make: Callable[..., "dkps.Study"], **options: Any) -> Any:
        with output.progress_bar("Embedding") as progress:
            return explain.overlay(study, make(study, progress=progress, **options), **common)

    factors = partial(explain.factors, study, columns=factor or None, split_by=factors_by, **common)
    survives = partial(overlay, explain.remake, strip=strip, embedder=other_embedder)
    questions: dict[str, tuple[object, Callable[[], Any]]] = {
        "query": (query, partial(explain.camps, study, query=query, rng=seed)),
        "words": (group, words),
        "factors": (factor or factors_by, factors),
        "paths": (along or within, paths),
        "survives": (strip or other_embedder, survives),
        "column": (column, partial(overlay, explain.column_study, column=column)),
    }
    usual: dict[str, Callable[[], Any]]
    usual = {"axes": partial(explain.axes, study, **common), "families": families, "words": words}
    usual |= {"camps": divisive, "factors": factors, "paths": paths}
    return {name: ask for name, (given, ask) in questions.items() if given}, usual


def _labelled(table: Any) -> Any:
    return table.reset_index(drop=not any(table.index.names))


def _brief(value: object) -> object:
    if isinstance(value, tuple):
        value = ", ".join(map(str, value))
    return (
        shorten(value, _CELL_WIDTH, placeholder=" …")
        if isinstance(value, str) and " " in value
        else value
    )


def _record(name: str, found: Any) -> dict[str, Any]:
    tables = {part: getattr(found, part) for part in _ANSWERS[name][1]}
    rows = {part: _labelled(t).to_dict("records") for part, t in tables.items() if t is not None}
    return {"summary": found.summary, **rows}

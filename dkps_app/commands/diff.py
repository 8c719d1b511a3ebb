"""`dkps diff`."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dkps_app.commands import options, output
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_app.commands.loading import Loader, study_options
from dkps_app.commands.output_files import output_option, write_output
from dkps_core.display.remedies import worded
from dkps_core.errors import InputError, counted, listing

if TYPE_CHECKING:
    from dkps_core.inference.changes.change import Change
    from dkps_core.study import Study

EXIT_STATUS = {"steady": 0, "changed": 1, "unsure": 3}
_COLUMN = 46


@click.command("diff")
@study_options
@click.option(
    "--pair",
    nargs=2,
    metavar="OLD NEW",
    help="The names of the two models, where an input holds several.",
)
@click.option("--by", metavar="COLUMN", help="Also look for a change within each topic, say.")
@click.option(
    "--tolerate",
    metavar="MEASURE=SIZE",
    multiple=True,
    help="Pass only if this measure is shown to have moved by less, as in score=0.02 or "
    "length=20%. For score, failures and refusals it bounds the harm; ±0.02 or +-0.02 bounds "
    "both directions. Repeatable.",
)
@click.option(
    "--rerun",
    type=Path,
    metavar="PATH",
    multiple=True,
    help="A second run of OLD, which sharpens the test. With one input, a model's name.",
)
@click.option(
    "--sample",
    is_flag=True,
    help="NEW was asked only a sample of OLD's queries, so its absent rows are no failures.",
)
@click.option(
    "--different-queries",
    is_flag=True,
    help="Do not match queries: each side is a random sample of the same traffic.",
)
@output_option("--out", ".md", help="Also write the result as one page of Markdown.")
@figure_option("each measure's change")
@click.option(
    "--level",
    type=options.LEVEL,
    default=0.95,
    help="Of the intervals. The rate of false alarms is one minus this.",
)
@click.option("--draws", type=click.IntRange(39), default=999, help="Permutations for the test.")
@options.seed(help="Of the permutations.")
@output.json_option
def command(
    load: Loader,
    pair: tuple[str, str] | None,
    by: str | None,
    tolerate: tuple[str, ...],
    rerun: tuple[Path, ...],
    sample: bool,
    different_queries: bool,
    out: Path | None,
    save_figure: SaveFigure | None,
    level: float,
    draws: int,
    seed: int,
    as_json: bool,
) -> None:
    """Say whether a model's responses changed, what moved, and by how much.

    Give two inputs, OLD and NEW, or one input and --pair.

    \b
    Exit status:
      0  no change, on enough evidence; with --tolerate, shown to be within the tolerances
      1  changed; with --tolerate, past them
      2  the input cannot be used
      3  cannot say: too few queries, or too much is missing
    """
    from dkps_core.display.change_page import markdown
    from dkps_core.inference.changes import gate
    from dkps_core.inference.changes.change import diff

    tolerances = dict(map(_tolerance, tolerate))
    gate.checked(tolerances)  # before the wait for embedding
    study, (old, new, *reruns) = _load_sides(load, pair, rerun, different_queries)
    with output.progress_bar("Testing") as progress:
        change = diff(
            study,
            old,
            new,
            by=by,
            tolerate=tolerances,
            rerun=reruns,
            paired=False if different_queries else None,
            sample=sample,
            level=level,
            rng=seed,
            draws=draws,
            progress=progress,
        )
    output.print_caveats(change.caveats)
    if out:
        write_output(out, markdown(change))
    if save_figure:
        from dkps_core.plots.changes import change_figure

        save_figure(change_figure(change))
    if as_json:
        output.print_json(change_json(change))
    else:
        print_change(change)
    click.get_current_context().exit(EXIT_STATUS[change.status])


def print_summary(headline: str, sentences: Iterable[str]) -> None:
    output.print_text(headline)
    for sentence in sentences:
        output.print_text(f"- {worded(sentence, 'terminal')}")


def print_change(change: "Change") -> None:
    """The summary, the tables and the examples."""
    from dkps_core.display.change_page import MOST_TOPIC_ROWS, example_rows
    from dkps_core.inference.changes.sentences import labels

    print_summary(change.headline, change.sentences)
    output.print_text()
    output.print_table(change.table())
    if len(topics := change.topic_table()):
        output.print_text()
        output.print_table(topics.head(MOST_TOPIC_ROWS))
        if len(topics) > MOST_TOPIC_ROWS:
            output.print_text(f"{len(topics) - MOST_TOPIC_ROWS:,} more; see --json.")
    first, second = labels(change)
    for query, old, new in example_rows(change):
        output.print_text(f"\nExample: {query}")
        if old or new:
            columns = (
                textwrap.wrap(text, _COLUMN) for text in (f"{first}: {old}", f"{second}: {new}")
            )
            for left, right in zip_longest(*columns, fillvalue=""):
                output.print_text(f"  {left:{_COLUMN}} | {right}".rstrip())


def _load_sides(
    load: Loader,
    pair: tuple[str, str] | None,
    reruns: Sequence[Path],
    different_queries: bool,
) -> tuple["Study", list[str]]:
    """The study, and the names in it of the old model, the new one and the reruns."""
    paths = load.source.paths
    if len(paths) == 1 and pair:
        return load(), [*pair, *map(str, reruns)]
    if len(paths) != 2:
        raise InputError(
            "Give two inputs, OLD and NEW, or one input and --pair OLD NEW with two models' names. "
            "For a run in several files, give their folder."
        )
    for at, rerun in enumerate(reruns):
        if rerun.resolve() in [path.resolve() for path in (*paths, *reruns[:at])]:
            raise InputError(f"--rerun {rerun} is given twice. It must be a run of its own.")
    old, new = pair or (None, None)
    runs = []
    for path, model in ((paths[0], old), (paths[1], new), *((path, old) for path in reruns)):
        runs.append(run := load.read_run(path, model))
        if len(run.models) > 1:
            raise InputError(
                f"{path} holds {counted(len(run.models), 'model')}: {listing(run.models)}. "
                "Name the old and the new one with --pair OLD NEW."
            )
    labels = ["old", "new", *(f"rerun {at + 1}" for at in range(len(reruns)))]
    study, names = load.runs(runs, labels, reworded=not different_queries)
    return study, [name for own in names for name in own.values()]


def _tolerance(given: str) -> tuple[str, str]:
    name, _, size = given.partition("=")
    if not size:
        raise InputError(
            f"--tolerate takes MEASURE=SIZE, such as score=0.02, not {listing([given])}."
        )
    return name.strip(), size


def change_json(change: "Change") -> dict[str, Any]:
    tables = {name: getattr(change, name) for name in ("topics", "words", "examples")}
    return {
        **vars(change),
        **{name: table.to_dict("records") for name, table in tables.items()},
        "measures": change.measures.to_dict("index"),
        "summary": change.summary,
    }

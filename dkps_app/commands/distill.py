"""`dkps distill`."""

from pathlib import Path
from typing import Any

import click

from dkps_app.commands import options, output
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_core.distillation import distill
from dkps_core.distillation.builtin import TASKS, load_task
from dkps_core.errors import InputError, counted


@click.command("distill")
@click.option("--task", type=click.Choice(TASKS), default="tinted-digits")
@click.option(
    "--data",
    type=options.FILE,
    help="Your own task: an .npz file of features, labels and concepts, or a table.",
)
@click.option("--label-column", metavar="NAME", help="Of a table.  [default: label]")
@click.option("--concept-column", metavar="NAME", help="Of a table.  [default: concept, if any]")
@click.option("--ignore-column", metavar="NAME", multiple=True, help="Not a feature; repeatable.")
@click.option(
    "--teacher-dim",
    type=click.IntRange(1),
    help="For your own task.  [default: at most 6, from the numbers of labels and concepts]",
)
@click.option("--dim", type=click.IntRange(1), help="Of the students.  [default: the teacher's]")
@click.option(
    "--temperature", type=click.FloatRange(0, min_open=True), default=1.0, help="Of the KL loss."
)
@options.seed(help="The first seed.")
@click.option("--seeds", type=click.IntRange(1), default=1, help="How many seeds to average.")
@click.option("--sweep", is_flag=True, help="Also train students of other dimensions.")
@click.option("--steps", type=click.IntRange(1), help="For each network.  [default: the task's]")
@figure_option("the scores")
@output.json_option
def command(
    task: str,
    data: Path | None,
    label_column: str | None,
    concept_column: str | None,
    ignore_column: tuple[str, ...],
    teacher_dim: int | None,
    seed: int,
    seeds: int,
    save_figure: SaveFigure | None,
    as_json: bool,
    **training: Any,
) -> None:
    """Train a teacher and KL, L1 and L2 students, and measure what each student keeps."""
    from dkps_core.distillation import experiment_words, read_task

    if data is None:
        if label_column or concept_column or ignore_column or teacher_dim:
            raise InputError(
                "The column flags and --teacher-dim are for your own task. Add --data."
            )
        chosen = load_task(task)
    elif options.typed("task"):
        raise InputError("--task and --data each name a task. Leave one out.")
    else:
        table = read_task.read_table(data)
        chosen = read_task.task_from_table(
            table,
            name=str(data),
            label=label_column or read_task.guess_column(table, "labels"),
            concept=concept_column or read_task.guess_column(table, "concepts"),
            ignore=ignore_column,
            dim=teacher_dim,
        )
    with output.progress_bar("Training") as progress:
        experiment = distill(chosen, seeds=range(seed, seed + seeds), progress=progress, **training)
    output.print_caveats(experiment.caveats)
    if save_figure:
        save_figure(experiment.plot())
    if as_json:
        output.print_json(experiment_words.as_record(experiment))
        return
    output.print_text(experiment_words.sentence(experiment))
    for dim in experiment.dims:
        runs = counted(seeds, "seed")
        output.print_text(f"\n{experiment.task}, students of dimension {dim}, {runs}:")
        output.print_table(experiment_words.results_table(experiment, dim))
    output.print_text(f"\n{experiment_words.PUBLISHED_NOTE}")
    output.print_table(experiment_words.published_table())
    output.print_text("\n" + "\n".join(experiment_words.verdict(experiment)))

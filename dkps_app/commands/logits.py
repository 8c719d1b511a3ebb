"""`dkps logits`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import dkps_core as dkps
from dkps_app.commands import options, output
from dkps_app.commands.figure import SaveFigure, figure_option
from dkps_app.commands.output_files import output_option, write_output
from dkps_core.errors import InputError, listing

if TYPE_CHECKING:
    from dkps_core.logits import LogitComparison, Model

_CORRELATIONS_SHOWN = 12
_FILES = (".npz", ".npy")


@click.command("logits")
@click.argument("reference")
@click.argument("others", metavar="OTHER...", nargs=-1, required=True)
@click.option(
    "--text",
    "texts",
    type=options.FILE,
    multiple=True,
    help="A text file for language models; repeat it for independent texts.  "
    "[default: topics of the Python language reference]",
)
@click.option("--encoding", help="Of the texts.  [default: detected]")
@click.option(
    "--positions", type=click.IntRange(1), default=4096, help="Tokens of the text to compare on."
)
@click.option(
    "--sets",
    type=click.IntRange(1),
    help="The most sets of labels for d_rep.  [default: 20,000 to 50, by dimension]",
)
@options.seed()
@output_option(
    "--out", ".dkps", help="Also save all the models as a study, whose distance is d_logit."
)
@click.option("--matrix", is_flag=True, help="Also print the matrix A of the equivalence check.")
@figure_option("the first pair's distances by input")
@output.json_option
def command(
    reference: str,
    others: tuple[str, ...],
    texts: tuple[Path, ...],
    encoding: str | None,
    positions: int,
    sets: int | None,
    seed: int,
    out: Path | None,
    matrix: bool,
    save_figure: SaveFigure | None,
    as_json: bool,
) -> None:
    """Compare models by their logits and their representations.

    Each model is an .npz file, or each is the Hugging Face name or folder of a causal language
    model. A file holds F (inputs × dimension) and G (labels × dimension), or `logits`, or
    `probabilities`; an .npy file holds either of those two. Every other model is compared with
    REFERENCE.
    """
    from dkps_core.logits.logit_words import as_record

    models = _load([reference, *others], texts, encoding, positions)
    with output.progress_bar("Comparing") as progress:
        results = [
            dkps.logits.compare_models(models[0], model, sets=sets, rng=seed, progress=progress)
            for model in models[1:]
        ]
    if save_figure:
        save_figure(results[0].plot())
    if out:
        write_output(out, dkps.logits.to_study(models))
    output.print_caveats(caveat for result in results for caveat in result.caveats)
    if as_json:
        records: list[dict[str, Any]] = [as_record(result) for result in results]
        for record, result in zip(records, results, strict=True):
            if matrix:
                record["matrix"] = result.equivalence and result.equivalence.matrix
        output.print_json(records[0] | {"further": records[1:]})
        return
    for result in results:
        _print(result, matrix)
    if out:
        output.print_text(f"{out} holds the {len(models)} models as a study.")


def _load(
    names: Sequence[str], texts: Sequence[Path], encoding: str | None, positions: int
) -> list["Model"]:
    from dkps_core.logits.read_logits import read_model

    files = [name for name in names if name.lower().endswith(_FILES) or Path(name).is_file()]
    if files and (rest := [name for name in names if name not in files]):
        raise InputError(
            f"{listing(files[:1])} is a file and {listing(rest[:1])} is not. Give .npz files "
            "alone, or language models alone."
        )
    if files and texts:
        raise InputError("An .npz file already holds its inputs. Leave out --text.")
    if files:
        return [read_model(name) for name in names]

    from dkps_core.language_models import extract
    from dkps_core.readers.containers.decoding import decode

    try:
        decoded = [decode(str(path), path.read_bytes(), encoding) for path in texts]
    except LookupError:
        raise InputError(f"{encoding!r} is no known encoding. Give one such as utf-8.") from None
    output.print_caveats(doubt for _, doubt in decoded if doubt)
    contents = [content for content, _ in decoded]
    with output.progress_bar("Running the models") as progress:
        return extract(names, contents or None, positions=positions, progress=progress)


def _print(result: "LogitComparison", matrix: bool) -> None:
    import numpy as np
    import pandas as pd

    from dkps_core.formatting.numbers import unitless
    from dkps_core.logits import logit_words

    output.print_text(
        f"{result.models[1]} against {result.models[0]}\n{logit_words.sentence(result)}\n"
    )
    for measure in logit_words.measures(result):
        output.print_text(f"{measure.name:<18}{unitless(measure.value):>10}  {measure.meaning}")
    output.print_text()
    output.print_table(pd.DataFrame(logit_words.bound_rows(result, reasons=False)))
    if result.cca and result.equivalence:
        values = result.cca.correlations
        shown = np.linspace(0, len(values) - 1, min(len(values), _CORRELATIONS_SHOWN)).round()
        part = "" if len(shown) == len(values) else f" ({len(shown)} of {len(values):,}, evenly)"
        listed = " ".join(f"{values[int(at)]:.3f}" for at in shown)
        output.print_text(f"\nCanonical correlations{part}: {listed}")
        output.print_text(logit_words.equivalence_sentence(result))
        for row in result.equivalence.matrix if matrix else ():
            output.print_text(" ".join(f"{value:12.6g}" for value in row))
    output.print_text()

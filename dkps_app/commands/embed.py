"""`dkps embed`."""

from pathlib import Path

import click

from dkps_app.commands import output
from dkps_app.commands.loading import Loader, study_options
from dkps_app.commands.output_files import output_option, write_output
from dkps_core.errors import counted


@click.command("embed")
@study_options
@output_option("--out", ".dkps", grows=True, required=True, help="The study to write.")
@click.option(
    "--half-precision", is_flag=True, help="Store the vectors as float16, in half the space."
)
@output.json_option
def command(load: Loader, out: Path, half_precision: bool, as_json: bool) -> None:
    """Embed responses and save them as a study, which every command takes as a PATH.

    A study among the paths keeps its embedder and its vectors, so only new responses are
    embedded. After an interruption, the same command carries on.
    """
    from dkps_core.embedders import advice, short_name
    from dkps_core.store.study_file import read_manifest

    study = load(finish=True)
    write_output(out, study, half_precision=half_precision)
    caveats: list[str] = [*study.caveats]
    if half_precision and out.is_file() and (wider := read_manifest(out).get("wider")):
        caveats.append(
            f"Half precision would change the distances on {len(wider):,} of "
            f"{counted(len(study.queries), 'query')}, so their vectors are stored in full."
        )
    output.print_caveats(caveats)
    settings, shares = study.provenance.get("embedder"), study.provenance.get("shares_cut")
    total = int(study.counts.sum())
    if as_json:
        sizes = {"models": study.models, "n_queries": len(study.queries), "n_responses": total}
        made = {"embedder": settings, "shares_cut": shares, "caveats": caveats}
        output.print_json({"out": str(out), **sizes, **made})
        return
    output.print_text(
        f"{out} holds {counted(total, 'response')} of {counted(len(study.models), 'model')} to "
        f"{counted(len(study.queries), 'query')} ({short_name(settings)})."
    )
    if shares:
        output.print_table(advice.cut_table(shares))

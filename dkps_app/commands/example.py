"""`dkps example`."""

import shlex
from pathlib import Path

import click

from dkps_app.commands import output
from dkps_app.example import EXAMPLES, download
from dkps_core.errors import counted


@click.command("example")
@click.argument("name", type=click.Choice(list(EXAMPLES)))
@click.option(
    "--out",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to put the files.  [default: a folder of the example's name]",
)
@output.json_option
def command(name: str, out: Path | None, as_json: bool) -> None:
    """Download public responses of well-known models.

    Run it again to finish a download that stopped.
    """
    folder = out or Path(name)
    with output.progress_bar("Downloading") as progress:
        paths = download(name, folder, progress)
    if as_json:
        output.print_json({"out": str(folder), "files": [path.name for path in paths]})
    else:
        output.print_text(f"{folder} holds {counted(len(paths), 'file')}. {EXAMPLES[name][1]}")
        output.print_text(f"Open them with: dkps app {shlex.quote(str(folder))}")

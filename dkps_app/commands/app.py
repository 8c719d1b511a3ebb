"""`dkps app`."""

import os
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import dkps_core as dkps
from dkps_app import hosting


@click.command("app")
@click.argument("paths", nargs=-1, metavar="[PATH…]", type=Path)
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8501, or the next free one]")
@click.option("--no-browser", is_flag=True, help="Do not open a browser window.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option(
    "--shared",
    is_flag=True,
    help="Treat visitors as strangers, as any other --host does. Use it behind a proxy.",
)
def command(
    paths: tuple[Path, ...], port: int | None, no_browser: bool, host: str, shared: bool
) -> None:
    """Open the dashboard, on the responses in PATH… or on the last data set."""
    shared = shared or host not in hosting.LOOPBACK
    if paths:
        _open(paths, shared or bool(os.environ.get(hosting.SHARED)))
    config: dict[str, Any] = {"server.address": host, "server.headless": no_browser}
    if port is not None:
        config["server.port"] = port
    if shared:
        os.environ[hosting.SHARED] = "1"
        config["server.allowedHosts"] = ["*"]

    from dkps_app import server

    threading.Thread(target=_announce, args=(host, not no_browser), daemon=True).start()
    if not paths:
        # While the server starts. Any earlier, Plotly would find pandas half imported.
        threading.Thread(target=_warm_up, daemon=True).start()
    sys.argv = [str(hosting.ROOT / "app.py")]  # Streamlit finds its config.toml beside this
    with suppress(KeyboardInterrupt):
        server.app().run(config=config)


def _announce(host: str, launch: bool) -> None:
    """Streamlit's own message is off, with its advert. The port is known once it is bound."""
    from streamlit import config, runtime

    while not runtime.exists() or runtime.get_instance().state == runtime.RuntimeState.INITIAL:
        time.sleep(0.1)
    name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = f"http://{name}:{config.get_option('server.port')}"
    click.echo(f"dkps is at {address}  (Ctrl-C stops it)")
    if launch:
        webbrowser.open(address)


def _warm_up() -> None:
    from dkps_app.datasets import demos

    if (study := demos.open_demo(demos.TEXT).study) is not None:
        dkps.bootstrap(study, draws=1)


def _open(paths: tuple[Path, ...], shared: bool) -> None:
    """The same paths open the same data set again, with its edits and its vectors."""
    from dkps_app.datasets import demos, edits, library

    first = edits.link(paths)
    sets = library.Library() if shared else library.at(library.folder())
    earlier = (one for one in sets.records.values() if one.paths == [p.resolve() for p in paths])
    record = next(earlier, None) or sets.create(first.added[0].name, lambda new: new.apply(first))
    record.refresh()
    if record.data.problem:
        raise dkps.InputError(record.data.problem)
    sets.remember(record.id)
    if shared:
        record.is_demo = True
        demos.OPENED[record.id] = record

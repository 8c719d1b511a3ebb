"""`dkps cache`."""

import click

from dkps_app.commands import output
from dkps_core.errors import counted


@click.command("cache")
@click.option("--clear", is_flag=True, help="Delete every cached vector.")
@output.json_option
def command(clear: bool, as_json: bool) -> None:
    """Show or clear the vectors kept on disk.

    DKPS_CACHE_DIR moves the cache, and DKPS_CACHE_MB limits its size.
    """
    from dkps_core.embedders import cache

    if clear:
        cache.clear()
    path, vectors, size, limit = cache.usage()
    if as_json:
        output.print_json(
            {"path": str(path), "n_vectors": vectors, "bytes": size, "limit_bytes": limit}
        )
    else:
        held = f"{size / 1e6:,.1f} of {limit / 1e6:,.0f} MB"
        output.print_text(f"{path} holds {counted(vectors, 'vector')}: {held}.")

"""`dkps collect`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from dkps_app.commands import options, output
from dkps_app.commands.help import SharedOption
from dkps_app.commands.output_files import output_option
from dkps_core.defaults import CORRECT_NOISE


def _under(heading: str, flag: str, **settings: Any) -> Any:
    return click.option(flag, cls=SharedOption, heading=heading, **settings)


def _sampling(flag: str, kind: Any, default: Any, text: str) -> Any:
    shown = f"{default} for a local model; not sent to a server"
    return _under("Sampling", flag, type=kind, default=default, show_default=shown, help=text)


def _stamped(_: click.Context, __: click.Parameter, out: Path) -> Path:
    return Path(str(out).replace("{date}", datetime.now(UTC).date().isoformat()))


@click.command("collect")
@click.option(
    "--endpoint",
    metavar="URL",
    help="An OpenAI-compatible chat server, such as http://localhost:11434/v1. Any key is read "
    "from DKPS_API_KEY. Without it, a Hugging Face model runs on this machine.",
)
@click.option(
    "--model",
    multiple=True,
    default=["HuggingFaceTB/SmolLM2-135M-Instruct"],
    show_default="SmolLM2-135M-Instruct, for a local run",
    metavar="NAME",
    help="A model on the server, or a Hugging Face name or folder. Repeat it for several.",
)
@click.option(
    "--systems",
    type=options.FILE,
    metavar="FILE.toml",
    help="Models that differ in address, key, system prompt or sampling, in place of --model.",
)
@click.option(
    "--queries",
    type=options.FILE,
    help="One query a line, or a table with `query` and any metadata.",
)
@click.option(
    "--contexts",
    type=options.FILE,
    help="Sentences to put before every query; each makes a model of its own. One a line, or a "
    "table with `context`, `name` and any metadata.",
)
@output_option(
    "--out",
    ".jsonl",
    ".ndjson",
    required=True,
    callback=_stamped,
    help="The file to start or add to. {date} in its name becomes today's date in UTC.",
)
@click.option(
    "--replicates", type=click.IntRange(1), default=10, help="Responses of a model to each query."
)
@click.option("--max-calls", type=click.IntRange(0), help="Make at most this many calls.")
@click.option("--dry-run", is_flag=True, help="Say how many calls it would make, and make none.")
@output.json_option
@_under(
    "Topping up", "--plan", type=options.FILE, help="Make the calls that `dkps plan --out` listed."
)
@_under(
    "Topping up",
    "--until",
    callback=options.fraction,
    metavar="ERROR",
    help="Collect in rounds until the error of the distances is below this, such as 10%, with 95% "
    "confidence. It stops at --max-calls, or else at the cost of --replicates for every query.",
)
@_under(
    "Topping up",
    "--correct-noise/--no-correct-noise",
    default=CORRECT_NOISE,
    help="Judge --until by distances that are corrected for noise, as the map's are.",
)
@_under(
    "Topping up",
    "--embedder",
    metavar="NAME",
    help="The embedder that --until measures with.  [default: that of `dkps map`]",
)
@_under("Sampling", "--system", default="", help="A system prompt for every query.")
@_sampling("--temperature", click.FloatRange(0, 100), 0.7, "How random the responses are.")
@_sampling("--top-k", click.IntRange(1), 50, "Sample from this many likeliest tokens.")
@_sampling("--max-tokens", click.IntRange(1), 1024, "Cut a response off at this length.")
@_sampling("--seed", click.IntRange(0), 0, "Every response gets its own seed from this one.")
@_under(
    "Sampling",
    "--dtype",
    type=click.Choice(["float32", "bfloat16", "float16"]),
    default="float32",
    help="The precision of a local model.",
)
@_under(
    "Servers",
    "--concurrency",
    type=click.IntRange(1, 256),
    help="Calls at once.  [default: as many as the server sustains, up to 32]",
)
@_under("Servers", "--attempts", type=click.IntRange(1), default=6, help="Tries of each call.")
@_under(
    "Servers",
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=300,
    help="Seconds without any reply from a server, after which its calls are tried again.",
)
def command(**settings: Any) -> None:
    """Ask models a list of queries, and save their responses.

    The same command resumes a run, and adds only the calls that are missing. It exits with 3 if
    some calls failed, or if --until missed its target.
    """
    from dkps_app.commands.collect_run import run_command  # it loads pandas and the HTTP client

    _check_together(set(filter(options.typed, settings)))
    run_command(settings)


def _check_together(given: set[str]) -> None:
    def flag(name: str) -> str:
        return "--" + name.replace("_", "-")

    if not given & {"queries", "plan"}:
        raise click.UsageError("Give the queries to ask with --queries, or a plan with --plan.")
    if "endpoint" in given and not given & {"model", "systems", "plan"}:
        raise click.UsageError("Name the server's models with --model.")
    clashes = [("model", "systems"), ("plan", "until"), ("plan", "replicates")]
    for one, other in (*clashes, ("dtype", "endpoint"), ("dtype", "systems")):
        if {one, other} <= given:
            raise click.UsageError(f"Give {flag(one)} or {flag(other)}, not both.")
    for name in ("correct_noise", "embedder"):
        if name in given and "until" not in given:
            raise click.UsageError(f"{flag(name)} applies only with --until.")

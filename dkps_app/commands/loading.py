"""The embedding flags, which every command that needs a study shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

import dkps_core as dkps
from dkps_app.commands import options, output
from dkps_app.commands.help import EMBEDDING, SharedOption
from dkps_app.commands.read_options import Source, reading_options

if TYPE_CHECKING:
    from dkps_core.embedders.run import EmbeddingRun

Found: TypeAlias = "dkps.Study | dkps.ResponseSet"

_LONG_WAIT = 120  # seconds
_CHOICE = ("embedder_name", "cut", "prefix", "fast", "trust_remote_code", "endpoint", "window")
_option = partial(click.option, cls=SharedOption, heading=EMBEDDING)
_options = options.together(
    _option(
        "--embedder",
        "embedder_name",
        metavar="NAME",
        help="quick, words, one-hot, or a model's name or folder.  "
        "[default: a saved study's own, or one that suits the responses]",
    ),
    _option(
        "--cut",
        type=click.IntRange(1),
        metavar="CHARACTERS",
        help="Embed only the start of long responses, for speed.",
    ),
    _option("--prefix", help="Put before each text.  [default: what the model needs]"),
    _option("--fast", is_flag=True, help="Embed in fewer bits; the vectors change slightly."),
    _option("--trust-remote-code", is_flag=True, help="Let the model run code of its own."),
    _option(
        "--endpoint",
        metavar="URL",
        help="Send the texts to this OpenAI-compatible server. Any key is read from DKPS_API_KEY.",
    ),
    _option(
        "--window",
        type=click.IntRange(16),
        metavar="BYTES",
        help="The longest input that the endpoint reads whole.  [default: 8000]",
    ),
    _option("--no-cache", is_flag=True, help="Neither read nor keep vectors on disk."),
)


@dataclass(frozen=True)
class Loader:
    """Called, it gives the study that a command was pointed at."""

    source: Source
    flags: Mapping[str, Any]  # the fields of a `Choice`, as far as they were given
    cache: bool = True

    def __call__(self, *, finish: bool = False) -> "dkps.Study":
        """With `finish`, a study whose embedding was stopped is completed."""
        if isinstance(self.found, dkps.Study) and not self.flags:
            if self.found.whole is None:
                return self.found
            if not finish:
                path = self.source.paths[0]
                output.print_caveats(
                    [f"The embedding of {path} was stopped. `dkps embed` finishes it."]
                )
                return self.found
        return self.embed(self.found)

    @property
    def choice(self) -> "dkps.embedders.Choice":
        return dkps.embedders.Choice(**self.flags)

    @cached_property
    def found(self) -> Found:
        """What the paths hold, before any embedding."""
        return dkps.sources.read_sources(list(self.source.paths), **self.source.options)

    def read_run(self, path: Path | list[Path], model: str | None = None) -> Found:
        """One run alone, as `runs` takes it."""
        return dkps.sources.read_run(path, model=model, **self.source.options)

    def runs(
        self, runs: Sequence[Found], labels: Sequence[str], *, reworded: bool = False
    ) -> tuple["dkps.Study", list[dict[str, str]]]:
        """The study of several runs, and each run's models' names in it; see `join_runs`."""
        responses, names = dkps.sources.join_runs(runs, labels, reworded=reworded)
        return self.embed(responses), names

    def embed(self, found: Found) -> "dkps.Study":
        """Embed as the flags say, with progress on standard error."""
        with output.progress_bar("Embedding") as progress:
            return dkps.sources.make_study(
                found, self.choice, cache=self.cache, progress=progress, starting=_announce
            )


def study_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add PATH… and the reading and embedding flags. The command receives `load`, a `Loader`."""

    @wraps(command)
    def with_loader(*args: Any, source: Source, no_cache: bool, **others: Any) -> Any:
        given = {key.removeprefix("embedder_"): others.pop(key) for key in _CHOICE}
        flags = {key: value for key, value in given.items() if value not in (None, False)}
        return command(*args, load=Loader(source, flags, not no_cache), **others)

    return reading_options(_options(with_loader))


def _announce(run: "EmbeddingRun") -> None:
    output.print_caveats([run.note] if run.note else [])
    if (seconds := run.seconds_left() or 0) > _LONG_WAIT:
        sooner = " For a map in seconds, add --embedder quick." * (run.responses.kind == "text")
        wait = f"Embedding may take about {seconds / 60:,.0f} minutes."
        output.print_caveats([f"{wait} If you stop it, the same command carries on.{sooner}"])

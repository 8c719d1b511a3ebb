"""The one way in which a command names a file to write, and writes it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click

import dkps_core as dkps
from dkps_app.commands.options import Decorator
from dkps_core.errors import InputError
from dkps_core.store.atomic import write_file

# Endings that promise a format. Any other, or none, promises nothing and is accepted.
_FORMATS = {
    ".csv", ".tsv", ".md", ".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".xml", ".html", ".htm",
    ".pdf", ".svg", ".png", ".jpg", ".jpeg", ".webp", ".gif", ".eps", ".tex", ".xls", ".xlsx",
    ".ods", ".doc", ".docx", ".pptx", ".parquet", ".npy", ".npz", ".pkl", ".pt", ".h5", ".zip",
    ".gz", ".bz2", ".xz", ".zst", ".tar", ".py", ".ipynb", ".dkps",
}  # fmt: skip


class OutputPath(click.Path):
    """The type of an option that names a file to write."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, readable=False, path_type=Path)


def output_option(flag: str, *suffixes: str, grows: bool = False, **settings: Any) -> Decorator:
    """An option that names a file to write, in a format that has one of `suffixes`.

    Before the command starts, a path is refused if writing it would fail, mislead or destroy data.
    With `grows`, an input study may be named, to be replaced by one that holds all of it.
    """
    name = flag.lstrip("-").replace("-", "_")
    settings.setdefault("metavar", f"FILE{suffixes[0]}")

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def checked(*args: Any, **others: Any) -> Any:
            out = click.get_current_context().params[name]
            if out is not None:
                _check_place(out, flag, suffixes)
                _check_inputs(out, flag, name, grows)
            return command(*args, **others)

        return click.option(flag, name, type=OutputPath(), **settings)(checked)

    return decorate


def write_output(out: Path, content: "bytes | str | dkps.Study", **options: Any) -> None:
    """Write to the path of an `output_option`, atomically. `options` are those of `Study.save`."""
    if isinstance(content, bytes | str):
        write_file(out, content)
        return
    if out.is_file() and any(_is_source(out, path) for _, path in _paths(outputs=False)):
        _check_growth(out, content, **options)
    content.save(out, **options)


def _check_place(out: Path, flag: str, suffixes: Sequence[str]) -> None:
    from dkps_core.store.study_file import is_study_file

    if out.exists() and not out.is_file():  # a pipe, such as /dev/stdout
        return
    remedy = f"Give {flag} a name that ends in {' or '.join(suffixes)}."
    if out.is_file() and out.stat().st_size and is_study_file(out) != (".dkps" in suffixes):
        holds = "is not a study" if ".dkps" in suffixes else "is a study"
        raise InputError(f"{out} exists and {holds}, so it would be lost. {remedy}")
    if out.suffix.lower() in _FORMATS - set(suffixes):
        raise InputError(f"{out} would not be a {out.suffix} file. {remedy}")
    folder = out.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{out} cannot be written. Choose a folder that exists and is writable.")
    if out.exists() and not os.access(out, os.W_OK):
        raise InputError(f"{out} is read-only. Choose another {flag}.")


def _check_inputs(out: Path, flag: str, name: str, grows: bool) -> None:
    from dkps_core.store.study_file import is_study_file

    for other, path in _paths(outputs=True):
        if other != name and path.resolve() == out.resolve():
            raise InputError(f"{out} is named for two outputs. Choose another {flag}.")
    if not out.is_file():
        return
    from dkps_core.readers import would_read

    for _, path in _paths(outputs=False):
        if would_read(out, [path]) and not (grows and is_study_file(out)):
            where = f", since it lies in {path}" if path.is_dir() else ""
            raise InputError(f"{out} is one of the inputs{where}. Choose another {flag}.")


def _is_source(study: Path, given: Path) -> bool:
    """Whether a study is the input, or lies in an input folder that holds no other responses."""
    from dkps_core.readers import would_read

    if not given.is_dir():
        return given.exists() and study.samefile(given)
    inside = study.resolve().is_relative_to(given.resolve())
    return inside and not any(would_read(file, [given]) for file in given.rglob("[!.]*"))


def _check_growth(out: Path, study: "dkps.Study", half_precision: bool = False) -> None:
    import pandas as pd

    old = dkps.load_study(out)
    counts = pd.DataFrame(study.counts, study.models, study.queries)
    kept = counts.reindex(index=old.models, columns=old.queries, fill_value=0).to_numpy()
    embedders = [one.provenance.get("embedder") for one in (old, study)]
    if half_precision or (kept < old.counts).any() or embedders[0] != embedders[1]:
        raise InputError(
            f"{out} is one of the inputs, and the new study would not keep all its responses and "
            "vectors. Choose another --out."
        )


def _paths(*, outputs: bool) -> Iterator[tuple[str | None, Path]]:
    """The paths among the running command's arguments and options, each with its parameter."""
    context = click.get_current_context()
    for parameter in context.command.params:
        given = context.params.get(parameter.name or "")
        if isinstance(parameter.type, OutputPath) == outputs:
            for value in given if isinstance(given, tuple | list) else [given]:
                if isinstance(value, Path) or (value and isinstance(parameter, click.Argument)):
                    with suppress(RuntimeError):  # ~name of nobody
                        yield parameter.name, Path(str(value)).expanduser()

"""The PATH… argument and the reading flags, which every command that takes responses shares."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any

import click

import dkps_core as dkps
from dkps_app.commands.help import READING, SharedOption
from dkps_app.commands.options import Decorator, together
from dkps_core.display.remedies import OPTIONS
from dkps_core.errors import InputError
from dkps_core.store.input_mapping import InputMapping, described

_SEVERAL = {"metavar": "NAME", "multiple": True}
# click's settings, for the flags that take anything but one name.
_SETTINGS: dict[str, Mapping[str, Any]] = {
    **dict.fromkeys(("wide_columns", "drop", "failure_texts"), _SEVERAL),
    **{name: {"is_flag": True} for name in ("merge_similar", "keep_failures", "drop_broken")},
    **{name: {"default": None} for name in ("strip_reasoning", "strip_echo")},
    **{name: {"type": Path, "metavar": "FILE"} for name in ("metadata", "mapping")},
    "per_file": {"nargs": 3, "multiple": True, "metavar": "FILE OPTION VALUE"},
    "match_by": {"type": click.Choice(["id", "text"])},
    "on_tie": {"type": click.Choice(["ask", "first"])},
    "rename": {"metavar": "OLD=NEW", "multiple": True},
    "first_replicates": {"type": click.IntRange(1), "metavar": "N"},
}
_HELP = {name: text for name, (*_, text) in described().items() if name != "part"} | {
    "metadata": "A table with one row a model, joined by name.",
    "mapping": "A mapping as JSON, or the output of `check --json`. Other flags edit it.",
}


@dataclass(frozen=True)
class Source:
    """The paths that a command was given, and the `read_responses` options that were set."""

    paths: tuple[Path, ...]
    options: Mapping[str, Any] = field(default_factory=dict)

    def read(self) -> "dkps.ResponseSet":
        """The responses in all the paths."""
        return dkps.read_responses(list(self.paths), **self.options)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add PATH… and the reading flags to a command, which receives them as `source`."""

    @wraps(command)
    def with_source(*args: Any, paths: tuple[Path, ...], **others: Any) -> Any:
        given = {name: others.pop(f"read_{name}") for name in _HELP}
        options: dict[str, Any] = {
            name: value
            for name, value in given.items()
            if value not in (None, False, ()) or (value is False and name.startswith("strip_"))
        }
        if "mapping" in options:
            options["mapping"] = _saved_mapping(options["mapping"])
        if "rename" in options:
            options["rename"] = dict(map(_old_and_new, options["rename"]))
        if "per_file" in options:
            options["per_file"] = _by_file(options["per_file"])
        return command(*args, source=Source(paths, options), **others)

    paths = click.argument("paths", nargs=-1, required=True, metavar="PATH…", type=Path)
    return together(paths, *map(_option, _HELP))(with_source)


def _option(name: str) -> Decorator:
    flag, settings = OPTIONS[name].flag, _SETTINGS.get(name, {"metavar": "NAME"})
    flag += f"/{flag.replace('strip', 'keep')}" * name.startswith("strip_")
    text = _HELP[name] + " Repeatable." * settings.get("multiple", False)
    shared = {"cls": SharedOption, "heading": READING, "help": text, **settings}
    return click.option(flag, f"read_{name}", **shared)


def _saved_mapping(path: Path) -> InputMapping:
    try:
        saved = json.loads(path.read_bytes())
        return InputMapping().edited(**saved.get("mapping", saved))
    except (OSError, ValueError, AttributeError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).rstrip(".")
        raise InputError(
            f"{path} cannot be used as a mapping: {cause}. Save one with `dkps check --json`."
        ) from error


def _by_file(choices: Iterable[tuple[str, str, str]]) -> dict[str, dict[str, Any]]:
    keywords = {spelling.flag.removeprefix("--"): name for name, spelling in OPTIONS.items()}
    files: dict[str, dict[str, Any]] = {}
    for file, option, value in choices:
        own, name = files.setdefault(file, {}), keywords.get(option, option)
        own[name] = [*own.get(name, ()), value] if name == "wide_columns" else value
    return files


def _old_and_new(pair: str) -> tuple[str, str]:
    # The last sign divides them, since old names such as `pretrained=x` hold one too.
    old, sign, new = pair.rpartition("=")
    if not sign:
        raise InputError(f"--rename takes OLD=NEW, not {pair!r}.")
    return old, new

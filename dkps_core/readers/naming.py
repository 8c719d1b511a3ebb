"""Model names from file and folder names."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from dkps_core.readers.headers import looks_like_model

_FILLER = (
    r"(?:model[_-]?)?(?:results?|responses?|outputs?|answers?|generations?|completions?|samples?|"
    r"predictions?)"
)
_RUN = (
    r"(?:run|seed|rep|replicate|trial|part|shard|batch|chunk|rank)[ _=-]?\d+([_-]?of[_-]?\d+)?|"
    r"\d+[_-]of[_-]\d+"
)
# The folder that a second upload of one name is put in.
_AGAIN = re.compile(r"\(\d+\)")
_GENERIC = re.compile(
    rf"({_FILLER}|data|train|test|dev|eval|logs?|runs?|raw|export|humaneval|mbpp|sheet|{_RUN})"
    rf"([ _-]?\d+(-of-\d+)?)?|/|{_AGAIN.pattern}",
    re.IGNORECASE,
)
_AFFIXES = re.compile(
    rf"^{_FILLER}[ _.-]+|([ _.-]({_FILLER}|{_RUN})|(?<=\d)samples)+$", re.IGNORECASE
)
_ENDING = re.compile(
    r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx|np[yz]|raw|eval))+$", re.IGNORECASE
)


def stem(path: PurePosixPath) -> str:
    """A file's name without its endings. The dot of `llama-3.1` stays."""
    return _ENDING.sub("", path.name)


def is_generic(name: str) -> bool:
    """Whether a name, such as `outputs` or `run_2`, says nothing about the model."""
    return not name or bool(_GENERIC.fullmatch(name))


def bare(name: str) -> str:
    """A file's name without words such as `results` and `run2`."""
    return _AFFIXES.sub("", name).strip(" _-") or name


def folder_name(path: PurePosixPath) -> str:
    """The nearest folder above a file that could be a model's name."""
    names = [name for name in reversed(path.parent.parts) if not is_generic(name)]
    return (names[0].removeprefix("model=") if names else stem(path)) or "model"


def model_names(paths: Iterable[PurePosixPath]) -> dict[PurePosixPath, str]:
    """Each file's model: its own name, or its folder's where many folders use that file name."""
    paths = list(paths)
    folders = defaultdict(set)
    for path in (path for path in paths if not _again(path)):
        folders[stem(path)].add(folder_name(path))
    names = {}
    for path in paths:
        own, folder = stem(path), folder_name(path)
        named = looks_like_model(folder) and folder != "baseline"
        shared = len(folders[own]) > 1 and (named or not looks_like_model(own))
        dated = re.match(r"20\d\d-\d\d-\d\d", folder)
        by_folder = (
            is_generic(own) or (shared and not dated) or path.parent.name.startswith("model=")
        )
        names[path] = folder if by_folder else bare(own)
        names[path] += _again(path)
    return names


def run_name(source: str, model: str) -> str:
    """What a file's place says of its run, such as the folder `steered`; "" if it only counts."""
    path = PurePosixPath(source)
    name = stem(path) if path.parent.name == model else path.parent.name
    return "" if is_generic(name) or re.search(r"^\d|\d$|\d\D*\d", name) else name


def shortened(names: Iterable[str], shorten: Callable[[str], str]) -> dict[str, str]:
    """Each name's short form, unless another name has the same one."""
    short = {name: shorten(name) for name in names}
    counts = Counter(short.values())
    return {name: own if counts[own] == 1 else name for name, own in short.items()}


def _again(path: PurePosixPath) -> str:
    return f" {path.parts[0]}" if len(path.parts) > 1 and _AGAIN.fullmatch(path.parts[0]) else ""


def labels(sources: Iterable[str]) -> dict[str, str]:
    """A short label for each file: the part of its name that tells it from the others."""
    paths = {source: PurePosixPath(source) for source in sources}
    for part in (stem, lambda path: path.parent.name):
        short = {source: part(path) for source, path in paths.items()}
        if len(set(short.values())) == len(short) and all(short.values()):
            return short
    return {source: source for source in paths}

"""Trees of folders in which each image or text file is one response."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dkps_core.caveats import Caveat
from dkps_core.errors import InputError, counted, listing
from dkps_core.readers.containers.documents import Blob, InputFiles
from dkps_core.readers.formats import images
from dkps_core.readers.headers import RUN, looks_like_model, role_of
from dkps_core.readers.naming import is_generic
from dkps_core.readers.rows_read import RowsRead
from dkps_core.readers.values import as_text
from dkps_core.store.responses import Reason

_COUNTER = re.compile(
    r"(?:img|image|sample|seed|rep|replicate|run|trial|out|output|response|r)?[ _-]?([0-9]{1,10})",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(.+?)[ _-]+(?:seed|rep|run|r)?([0-9]{1,10})")
_QUERY_ID = re.compile(
    r"(q|p|query|question|prompt|task|problem|item|case|test)?[ _-]?\d+([ _-].*)?", re.IGNORECASE
)
_SMALL_WORDS = re.compile("a|an|the|of|on|in|at|with|and|is|to|how|why|what")
_Level = Sequence[str]


class _Tree(NamedTuple):
    """Each file's model, query and replicate; the layout in words; and whether it is certain."""

    cells: dict[str, _Level]
    layout: str
    sure: bool


def sort_texts(input_files: InputFiles) -> None:
    """Text files that are too few or too scattered to be a tree may be tables after all."""
    leaves = set(_leaves(input_files, "text"))
    for blob in [d for d in input_files.documents if isinstance(d, Blob) and d.kind == "text"]:
        stray = blob not in leaves and not _is_prompt(blob)
        if blob.file.path.suffix.lower() == ".txt" and (stray or len(leaves) < 2 or _is_grid(blob)):
            input_files.documents.remove(blob)
            input_files.open_as_table(blob)


def read(input_files: InputFiles, rows_read: RowsRead, *, beside: bool, more: bool) -> None:
    """Read a tree, unless it lies `beside` other responses, as figures and notes do.

    A single folder counts as a tree only where there is nothing `more` to read.
    """
    kind = max(("image", "text"), key=lambda kind: len(_leaves(input_files, kind)))
    blobs, layout = _leaves(input_files, kind), input_files.options.image_layout
    folders = {blob.file.path.parent for blob in blobs}
    crossed = len(folders) > 1 and (
        kind == "image" or len({b.file.path.name for b in blobs}) < len(blobs)
    )
    if beside and crossed and len(blobs) > 3:
        text = (
            f"{counted(len(blobs), f'{kind} file')} beside the other responses, such as "
            f"{listing([blobs[0].file.name])}, were passed over. If they are responses, read them "
            "separately."
        )
        rows_read.caveats.append(Caveat("unused_file", text))
    alone = len(blobs) > 1 and not more and not any(blob.file.named for blob in blobs)
    if beside or not blobs or not (crossed or alone or layout):
        if blobs and kind == "image" and not beside and not input_files.formats:
            raise InputError(
                f"{blobs[0].file.name}: images need folders that name their models and queries, as "
                "in model/query/0.png, or a table of their file names. Give the folder or a zip."
            )
        return
    input_files.take(Blob, "image" if kind == "image" else "text file", set(blobs).__contains__)
    paths = [
        ("model", "query", *blob.file.path.parent.parts, blob.file.path.stem) for blob in blobs
    ]
    levels: list[_Level] = list(zip(*paths, strict=True))
    tree = _as_told(levels, layout) if layout else _guessed(levels)
    if not tree.sure:
        text = (
            f"The files were read as {tree.layout}, so that "
            f"{listing([blobs[0].file.name], width=120)} is from the model "
            f"{listing(tree.cells['model'][:1])}. If that is wrong, say what the "
            "folders stand for with `image_layout=`."
        )
        rows_read.caveats.append(Caveat("guessed_layout", text))
    for at, blob in enumerate(blobs):
        model, query = (as_text(tree.cells[role][at]) for role in ("model", "query"))
        replicate = tree.cells["replicate"][at] if "replicate" in tree.cells else ""
        counter = _COUNTER.fullmatch(replicate) or RUN.fullmatch(replicate)
        row: dict[str, Any] = {
            "model": model,
            "query": query,
            "number": counter and int(counter[1]),
        }
        if kind == "image":
            fault = images.keep(blob.file, rows_read)
            reason = Reason.BAD_IMAGE if fault else None
            row |= {"response": blob.file.name, "reason": reason, "error": fault}
        else:
            row |= {"response": input_files.text_of(blob.file), "call": blob.file.name}
        rows_read.add(blob, 1, kind=kind, **row)
    if tree.layout.startswith("query/") or "/query/" in tree.layout:
        _read_prompts(input_files, rows_read, blobs, tree)


def _read_prompts(
    input_files: InputFiles, rows_read: RowsRead, blobs: list[Blob], tree: _Tree
) -> None:
    """A `prompt.txt` in a query's folder is its text."""
    queries = {
        b.file.path.parent: query for b, query in zip(blobs, tree.cells["query"], strict=True)
    }
    for blob in input_files.take(
        Blob, "query's text", lambda b: _is_prompt(b) and b.file.path.parent in queries
    ):
        rows_read.describe_query(queries[blob.file.path.parent], input_files.text_of(blob.file), {})


def _is_prompt(blob: Blob) -> bool:
    return blob.kind == "text" and role_of(blob.file.path.stem) == "query_text"


def _is_grid(blob: Blob) -> bool:
    lines = blob.file.read()[:4000].splitlines()[:4]
    return len(lines) > 2 and any(
        len({line.count(mark) for line in lines} | {0}) == 2
        and all(mark in line for line in lines)
        and lines[0].count(mark) > 1
        for mark in (b"\t", b";")
    )


def _leaves(input_files: InputFiles, kind: str) -> list[Blob]:
    """The files of a kind that lie at the usual depth."""
    found = [
        d
        for d in input_files.documents
        if isinstance(d, Blob) and d.kind == kind and not _is_prompt(d)
    ]
    depths = Counter(len(blob.file.path.parts) for blob in found)
    depth = max(depths, key=lambda depth: (depths[depth], depth), default=0)
    return [blob for blob in found if len(blob.file.path.parts) == depth]


def _telling(levels: list[_Level], least: int) -> list[_Level]:
    """The levels whose names vary. Where they are too few, the nearest others are added."""
    chosen = {at for at, names in enumerate(levels) if len(set(names)) > 1}
    top = min(chosen, default=len(levels))
    above = sorted(range(top), key=lambda at: (at < 2 or is_generic(levels[at][0]), -at))
    below = (
        [len(levels) - 1]
        if len(chosen) == least - 1 > 1 and is_generic(levels[-1][0].strip("0123456789"))
        else []
    )
    for at in (*below, *above):
        if len(chosen) < least:
            chosen.add(at)
    return [levels[at] for at in sorted(chosen)]


def _unnumbered(stems: _Level) -> list[_Level]:
    found = [_NUMBERED.fullmatch(stem) for stem in stems]
    return list(
        zip(*(f.groups() if f else (s, "") for f, s in zip(found, stems, strict=True)), strict=True)
    )


def _as_told(levels: list[_Level], layout: str) -> _Tree:
    parts = _telling(levels, layout.count("/") + 1)[-layout.count("/") - 1 :]
    if "-" in layout:
        parts[-1:] = _unnumbered(parts[-1])
    return _Tree(dict(zip(re.split("[/-]", layout), parts, strict=True)), layout, True)


def _guessed(levels: list[_Level]) -> _Tree:
    parts = _telling(levels, 2)
    roles = ["query"] * len(parts)
    if numbered := len(parts) == 2 and _are_numbered(parts[-1]):
        parts[-1:] = _unnumbered(parts[-1])
        roles.append("replicate")
    elif all(map(_COUNTER.fullmatch, parts[-1])) and len(parts) == 2 and _likeness(parts[0]) < 0:
        parts, roles = _telling(levels, 3)[-3:], ["query", "query", "replicate"]  # one model
    elif len(parts) > 2:
        runs = [at for at, names in enumerate(parts) if all(map(RUN.fullmatch, names))]
        unshared = len(set(parts[-1])) == len(parts[-1])  # time stamps or digests
        if runs or unshared or all(map(_COUNTER.fullmatch, parts[-1])):
            roles[runs[0] if runs else -1] = "replicate"
    # Names decide. Where they do not, there are fewer models than queries, and they lie above.
    ranks = sorted(
        (-round(2 * _likeness(names)), len(set(names)), at)
        for at, names in enumerate(parts)
        if roles[at] == "query"
    )
    (best, few, model), (second, many, _) = ranks[:2]
    roles[model] = "model"
    by_names = best < second and (best < 0 or few <= many)
    sure = roles.count("query") == 1 and (
        by_names or (model == 0 and "replicate" in roles and 3 * few <= many)
    )
    cells: dict[str, _Level] = dict(zip(roles, parts, strict=True))
    asking = (names for names, role in zip(parts, roles, strict=True) if role == "query")
    cells["query"] = list(map("/".join, zip(*asking, strict=True)))
    layout = "/".join(roles)
    return _Tree(cells, layout.replace("/replicate", "-replicate") if numbered else layout, sure)


def _are_numbered(stems: _Level) -> bool:
    """Replicates are numbered alike for every name, unlike the versions in `gpt-4`, `llama-2`."""
    runs: dict[str, set[str]] = {}
    for name, number in zip(*_unnumbered(stems), strict=True):
        runs.setdefault(name, set()).add(number)
    if len(runs) < 2 or any("" in run for run in runs.values()):
        return False
    starts = {min(map(int, run)) for run in runs.values()}
    return len(starts) == 1 and (min(starts) < 2 or min(map(len, runs.values())) > 1)


def _likeness(names: _Level) -> float:
    """From -1 for names that are plainly those of queries, to 1 for those of models."""

    def one(name: str) -> float:
        words = re.split(r"[ _-]+", name.lower())
        phrase = len(words) > 2 and (
            any(map(_SMALL_WORDS.fullmatch, words))
            or (len(words) > 3 and all(map(str.isalpha, words)))
        )
        if phrase or name.endswith("?"):
            return -1
        if looks_like_model(name) or "model" in words[0]:
            return 1
        return -1 if _QUERY_ID.fullmatch(name) else 0.5 * bool(re.search(r"[a-z]-?v?\d+\.\d", name))

    return float(np.mean([one(name) for name in set(names)]))

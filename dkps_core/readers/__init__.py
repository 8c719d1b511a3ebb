"""Files in, one table of responses out. docs/input.md describes the formats."""

import inspect
from collections.abc import Iterable
from itertools import islice
from typing import Any

import pandas as pd
from msgspec import NODEFAULT, structs

from dkps_core.errors import InputError, listing
from dkps_core.readers import limits
from dkps_core.readers.account import account
from dkps_core.readers.assembly import assemble
from dkps_core.readers.containers.documents import Blob, InputFiles
from dkps_core.readers.containers.file_listing import File, Upload, list_files
from dkps_core.readers.containers.grids import from_frame
from dkps_core.readers.containers.json_text import Records
from dkps_core.readers.formats import (
    alpaca_eval,
    batches,
    comparator,
    helm,
    humaneval,
    inspect_logs,
    lm_eval,
    mt_bench,
    own_output,
    promptfoo,
    studies,
    traces,
    trees,
    vectors,
)
from dkps_core.readers.formats.own_output import is_own_output, would_read
from dkps_core.readers.rows_read import RowsRead
from dkps_core.readers.tables.columns import ColumnError, find_header
from dkps_core.readers.tables.json_tables import flatten, paths_below
from dkps_core.readers.tables.metadata import (
    frame_file,
    join_model_table,
    read_model_table,
    read_table,
)
from dkps_core.readers.tables.reader import Tables
from dkps_core.readers.values import dig
from dkps_core.store.input_mapping import InputMapping
from dkps_core.store.responses import ColumnGuess, ResponseSet
from dkps_core.study import Study

__all__ = [
    "ColumnError",
    "Upload",
    "account",
    "is_own_output",
    "join_model_table",
    "read_model_table",
    "read_responses",
    "read_table",
    "would_read",
]

# Each claims the files that it recognises. What is left is read as plain tables.
_FORMATS = (
    traces,
    inspect_logs,
    helm,
    lm_eval,
    promptfoo,
    batches,
    comparator,
    mt_bench,
    humaneval,
    alpaca_eval,
)
_MOST_OFFERED = 200


def read_responses(
    source: Any, *, mapping: InputMapping | None = None, metadata: Any = None, **choices: Any
) -> ResponseSet:
    """Read a file, folder, zip or DataFrame, or a list of them. Formats are told by their content.

    mapping: how to read them, such as an earlier result's `.mapping`. The rest is guessed.
    metadata: a table with one row a model, joined by name, or a list of such tables.
    choices: each sets the mapping's field of that name. docs/input.md lists them.
    """
    input_files, rows_read = InputFiles((mapping or InputMapping()).edited(**choices)), RowsRead()
    try:
        _gather(source, input_files, rows_read)
        own_output.pass_over(input_files)
        trees.sort_texts(input_files)
        _flatten_chosen(input_files)
        _check_files(choices.get("per_file") or (), input_files)
        studies.read(input_files, rows_read, named=True)
        given_rows = len(rows_read)
        for reader in _FORMATS:
            reader.read(input_files, rows_read)
        tables = Tables(input_files, rows_read)
        tables.read_plain()
        vectors.read(input_files, rows_read)
        found = any(isinstance(d, Blob) and d.kind == "study" for d in input_files.documents)
        trees.read(
            input_files, rows_read, beside=len(rows_read) > given_rows, more=bool(tables) or found
        )
        if found and len(rows_read) == given_rows and not tables.hold_responses():
            studies.read(input_files, rows_read, named=False)
        tables.read_rest()
        if not len(rows_read):
            raise _nothing_found(input_files)
        _account(input_files, rows_read)
        return assemble(input_files, rows_read, metadata)
    except RecursionError:
        raise limits.too_deep(listing([*input_files.formats] or ["The input"], most=3)) from None


def _with_each_keyword(signature: inspect.Signature) -> inspect.Signature:
    """For `help` and for editors: the mapping's fields in place of `**choices`."""
    keywords = (
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None if field.default is NODEFAULT else field.default,
        )
        for field in structs.fields(InputMapping)
    )
    return signature.replace(parameters=[*list(signature.parameters.values())[:-1], *keywords])


read_responses.__signature__ = _with_each_keyword(inspect.signature(read_responses))  # type: ignore[attr-defined]


def _gather(source: Any, input_files: InputFiles, rows_read: RowsRead) -> None:
    files: list[File] = []
    for item in source if isinstance(source, list | tuple) else [source]:
        if isinstance(item, pd.DataFrame):
            input_files.documents.append(from_frame(input_files.register(frame_file()), item))
        elif isinstance(item, Study | ResponseSet):
            studies.add(input_files.register(frame_file("the study")), item, input_files, rows_read)
        else:
            files += list_files(item, input_files.budget)
    input_files.add_all(files)


def _flatten_chosen(input_files: InputFiles) -> None:
    """JSON in which the user chose the responses' path is a plain table, whoever wrote it."""
    for position, document in enumerate(input_files.documents):
        own = input_files.options.for_file(document.file.name).chosen()
        names = [name for name in (own.response_column, *own.wide_columns) if name]
        if isinstance(document, Records) and (names or own.part == "unused"):
            table = flatten(document, own)
            if own.part == "unused" or any(find_header(table, name) for name in names):
                input_files.documents[position] = table


def _check_files(named: Iterable[str], input_files: InputFiles) -> None:
    names = dict.fromkeys([*input_files.names, *(d.file.name for d in input_files.documents)])
    if unknown := [name for name in named if name not in names]:
        raise InputError(f"No file is called {listing(unknown)}. Choose among {listing(names)}.")


def _account(input_files: InputFiles, rows_read: RowsRead) -> None:
    """Record the rows that could not be parsed, and the files that nothing claimed."""
    for document in input_files.claimed:
        if isinstance(document, Records) and len(rows_read.guesses) < _MOST_OFFERED:
            paths = dict(islice(paths_below((), dig(document.records, 0)), 200))
            offered = ColumnGuess(document.file.name, {}, nested=paths, grounds={"part": "tool"})
            rows_read.guesses.append(offered)  # a tool's fields can be chosen too
        for place, reason, detail in () if isinstance(document, Blob) else document.set_aside:
            rows_read.add(document, place, reason=reason, error=detail)
    for document in input_files.documents:
        input_files.passed_over[document.file.name] = f"{document.file.name} " + (
            "is a study among other responses. To read it too, give it by name."
            if isinstance(document, Blob) and document.kind == "study"
            else "holds no responses."
        )
    # The parsed files are no longer needed, and putting the rows together takes memory too.
    input_files.claimed, input_files.documents = [], []


def _nothing_found(input_files: InputFiles) -> InputError:
    faults = sorted(
        input_files.faults.values(), key=lambda error: not isinstance(error, ColumnError)
    )
    if faults:
        return faults[0]
    if input_files.formats:
        name, label = next(iter(input_files.formats.items()))
        return InputError(
            f"{name} was read as “{label}”, but no responses were found. Give the files that hold "
            "the responses as well, or the whole folder."
        )
    for note in input_files.passed_over.values():
        if own_output.WRITTEN_BY_US in note:
            return InputError(f"No responses were found. {note}")
    names = [*input_files.passed_over, *(document.file.name for document in input_files.documents)]
    return InputError(
        f"No responses were found in {listing(names) or 'the input, which holds no files'}. Give a "
        "table with the columns model, query and response, or the output of an evaluation tool."
    )

"""Saved studies, and responses that were read before, as a source of responses."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dkps_core.caveats import without_kinds
from dkps_core.errors import InputError
from dkps_core.readers.containers.documents import Blob, InputFiles
from dkps_core.readers.containers.file_listing import File
from dkps_core.readers.rows_read import RowsRead, own_name
from dkps_core.readers.values import convert, objects
from dkps_core.store.responses import KEY_COLUMNS, ResponseSet
from dkps_core.study import Study, load_study


def read(input_files: InputFiles, rows_read: RowsRead, *, named: bool) -> None:
    """A study gives its texts or images where it has them, and else its vectors."""
    for blob in input_files.take(
        Blob, "saved study", lambda b: b.kind == "study" and b.file.named == named
    ):
        add(blob.file, open_study(blob.file), input_files, rows_read)


def open_study(file: File) -> Study:
    """Load a study from its place on disk, or from a temporary copy of an upload."""
    if file.on_disk is not None and file.on_disk.name == file.path.name:
        return load_study(file.on_disk)
    return open_upload(file.name, file.read())


def open_upload(name: str, content: bytes) -> Study:
    """Load a study that is held in memory."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "study.dkps")
        path.write_bytes(content)
        try:
            return load_study(path)
        except InputError as error:
            raise InputError(str(error).replace(path.name, name, 1)) from error


def add(
    file: File, source: Study | ResponseSet, input_files: InputFiles, rows_read: RowsRead
) -> None:
    """Add the rows of a study, or of responses that were read before, and lose nothing of them."""
    responses = as_responses(source) if isinstance(source, Study) else source
    rows_read.studies += responses.studies
    table, lost, origins = responses.table, responses.left_out, responses.origins
    names = _carry_over(file, responses, input_files, rows_read) if origins is not None else {}
    if not names:
        input_files.formats[file.name] = "saved study"
    keys = table["response"].to_numpy(dtype=object)
    if responses.kind == "image":
        prefix = f"{file.name}/" if rows_read.images.keys() & responses.images.keys() else ""
        rows_read.images |= {prefix + key: image for key, image in responses.images.items()}
        keys = objects(prefix + key for key in keys)
    columns = _described(responses, table)
    columns |= {
        **{own_name(n): table[n].to_numpy() for n in table if n not in KEY_COLUMNS},
        "response": keys,
        "_number": table["replicate"].to_numpy(dtype=float),
        "_place": np.arange(1, len(table) + 1),
    }
    if origins is not None:
        columns["_source"] = convert(origins["file"], lambda name: names.get(name, name))
        columns["_path"] = columns["_source"]
        columns["_number"] = origins["number"].to_numpy(dtype=float)
        columns["_unit"], columns["_place"] = (
            origins["unit"].to_numpy(dtype=object),
            origins["place"].to_numpy(),
        )
    if responses.groups is not None:
        columns["_group"] = objects(f"{file.name} {g}" for g in responses.groups)[
            responses.positions()[1]
        ]
    if responses.vectors is not None:
        columns["_vector"] = objects(responses.vectors)
    rows_read.add_frame(Blob(file, "study"), columns | {"_study": file.name})
    if len(lost):
        places = lost["place"].str.rpartition(" ")
        columns = _described(responses, lost)
        columns |= {
            "_source": convert(lost["source"], lambda name: names.get(name, file.name)),
            "_unit": places[0].to_numpy(dtype=object),
            "_place": places[2].to_numpy(dtype=np.int64),
            "_reason": lost["reason"].to_numpy(dtype=object),
            "_detail": lost["detail"].to_numpy(dtype=object),
            "score": lost.reindex(columns=["score"])["score"].to_numpy(dtype=float),
        }
        columns |= {"_study": file.name, "_path": columns["_source"]}
        rows_read.add_frame(Blob(file, "study"), columns)
    rows_read.model_order += responses.models


def _described(responses: ResponseSet, rows: pd.DataFrame) -> dict[str, Any]:
    """Some rows' models and queries, with all that is known of them."""
    columns: dict[str, Any] = {"_kind": responses.kind}
    for role, info in (("model", responses.model_info), ("query", responses.query_info)):
        codes, names = pd.factorize(rows[role])
        columns[role] = objects(names)[codes]
        for name, values in info.reindex(names).items():
            if (role, name) == ("query", "text"):
                columns["_text"] = values.where(values != names).fillna("").to_numpy(object)[codes]
            else:
                columns[own_name(name)] = values.to_numpy()[codes]
    return columns


def _carry_over(
    file: File, old: ResponseSet, input_files: InputFiles, rows_read: RowsRead
) -> dict[str, str]:
    """Keep what an earlier reading found out. Returns its files' names, made distinct."""
    names = {}
    for name, label, *_, note in old.files.itertuples(index=False):
        names[name] = new = input_files.register(replace(file, name=name)).name
        (input_files.passed_over if note else input_files.formats)[new] = note or label
        if label == "unreadable":
            input_files.faults[new] = InputError(note)
    # These are worked out anew, and the last is settled by the option that it advises.
    settled = ("shared_name",) * bool(input_files.options.split_by)
    rows_read.caveats += without_kinds(
        old.caveats, "similar_names", "rows_left_out", "guessed_columns", *settled
    )
    rows_read.guesses += old.guesses
    return names


def as_responses(study: Study, *, vectors: bool = False) -> ResponseSet:
    """A study's texts or images, embedded or not; its vectors if it has none, or if asked."""
    responses = None if vectors else study.all_responses
    if responses is None:
        return replace(
            _vectors(study), groups=study.groups, caveats=study.caveats, studies=(study,)
        )
    stale = study.provenance.get("embedder_caveats")
    caveats = tuple(c for c in study.caveats if not (isinstance(stale, list) and c in stale))
    groups = study.groups if study.whole is None else responses.groups
    return replace(responses, groups=groups, caveats=caveats, studies=(study,))


def _vectors(study: Study) -> ResponseSet:
    table = study.table
    if table is None:
        cells = np.repeat(np.arange(study.counts.size), study.counts.T.ravel())
        query, model = np.divmod(cells, len(study.models))
        table = pd.DataFrame(
            {
                "model": study.model_info.index[model],
                "query": study.query_info.index[query],
                "replicate": pd.Series(cells).groupby(cells).cumcount(),
                "response": "",
            }
        )
    vectors = [vector for query in range(len(study.queries)) for vector in study.stored(query)]
    failed = study.failures.assign(source="the study", place="row 0", detail="")
    infos = study.model_info, study.query_info
    return ResponseSet(table, *infos, kind="vector", vectors=vectors, left_out=failed)

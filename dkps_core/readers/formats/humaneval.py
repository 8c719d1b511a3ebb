"""HumanEval and EvalPlus: samples, the files that repeat them with verdicts, and code folders."""

import re
from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any

from dkps_core.readers.containers.documents import Blob, InputFiles
from dkps_core.readers.containers.json_text import Records
from dkps_core.readers.naming import model_names, shortened, stem
from dkps_core.readers.rows_read import RowsRead
from dkps_core.readers.values import as_id, as_text, dig, fields, listed, plain_fields
from dkps_core.store.responses import Reason

_TWIN = re.compile(r"(\.jsonl)?([._]eval_results|_results|[-_.]sanitized)+$")
_BACKEND = re.compile(r"_(vllm|hf|openai|anthropic|google|bedrock|ollama|gptqmodel)_temp_([\d.]+)$")
_TASK_FOLDER = re.compile(r"(HumanEval|Mbpp)_(\d+)")
_OWN = ("task_id", "completion", "solution", "passed", "model", "prompt", "attempt_no")


def read(input_files: InputFiles, rows_read: RowsRead) -> None:
    """Of the files that hold one run's code, the one with verdicts is read."""
    runs: dict[PurePosixPath, list[Any]] = defaultdict(list)
    for document in input_files.take(
        Records, "HumanEval or EvalPlus", lambda d: _is_run(d) and not input_files.has_choices(d)
    ):
        path = document.file.path
        runs[path.with_name(_TWIN.sub("", stem(path)) or "samples")].append(document)
    for blob in input_files.take(Blob, "EvalPlus code", _is_code):
        runs[blob.file.path.parent.parent].append(blob)
    if not runs:
        return
    for document in input_files.take(Records, "HumanEval problems", _is_problems):
        for record in document.records:
            rows_read.describe_query(dig(record, "task_id"), dig(record, "prompt"), {})
    names = model_names(runs)
    short = shortened(names.values(), lambda name: _BACKEND.sub("", name).replace("--", "/"))
    for path, documents in runs.items():
        documents.sort(
            key=lambda d: (isinstance(d, Blob), not _has_verdicts(d), ".raw" in d.file.name)
        )
        counted: set[str] = set()
        for document in documents:
            samples = _samples(document, input_files)
            _add(document, samples, short[names[path]], counted, rows_read)
            if isinstance(document, Records):
                counted |= {as_id(dig(record, "task_id")) for _, record in samples}


def _add(
    document: Records | Blob,
    samples: list[tuple[int, Any]],
    name: str,
    counted: set[str],
    rows_read: RowsRead,
) -> None:
    def key(record: Any) -> tuple[str, str]:
        return as_text(dig(record, "model")) or name, as_id(dig(record, "task_id"))

    # Repeats that carry an attempt number are retries after a failure: the last one stands.
    attempts = {key(record): dig(record, "attempt_no") for _, record in samples}
    for place, record in samples:
        model, task = key(record)
        extras = plain_fields(record, *_OWN)
        verdict = dig(record, "passed")
        if status := dig(record, "base_status"):
            verdict = status in ("pass", "success") and dig(record, "plus_status") in (status, None)
        if isinstance(verdict, bool):
            extras["score"] = float(verdict)
        retried = dig(record, "attempt_no") != attempts[model, task]
        rows_read.add(
            document,
            place,
            model=model,
            query=task,
            text=dig(record, "prompt"),
            response=dig(record, "solution") or dig(record, "completion"),
            reason=Reason.DUPLICATE if task in counted else Reason.SUPERSEDED if retried else None,
            number=int(document.file.path.stem) if isinstance(document, Blob) else None,
            call=document.file.name if isinstance(document, Blob) else None,
            extras=extras,
        )


def _samples(document: Records | Blob, input_files: InputFiles) -> list[tuple[int, Any]]:
    if isinstance(document, Blob):
        task = _TASK_FOLDER.sub(r"\1/\2", document.file.path.parent.name)
        return [(1, {"task_id": task, "solution": input_files.text_of(document.file)})]
    if not (results := fields(document.whole, "eval")):
        return list(document.numbered())
    # EvalPlus lists the tasks in the order in which their tests finished.
    tasks = sorted(results, key=lambda task: (len(task), task))
    found = [fields(item) | {"task_id": task} for task in tasks for item in listed(results, task)]
    return list(enumerate(found, 1))


def _has_verdicts(document: Records | Blob) -> bool:
    return isinstance(document, Records) and bool(document.keys & {"passed", "eval"})


def _is_run(document: Records) -> bool:
    results = fields(document.whole, "eval")
    if any(dig(samples, 0, "base_status") for samples in results.values()):
        return True
    first = fields(document.records, 0)
    code = isinstance(first.get("solution") or first.get("completion"), str | None)
    shaped = "task_id" in document.keys and document.keys & {"completion", "solution"}
    return bool(shaped) and code and not document.keys & {"response", "model_name", "model_id"}


def _is_problems(document: Records) -> bool:
    return {"task_id", "prompt", "entry_point"} <= document.keys


def _is_code(blob: Blob) -> bool:
    path = blob.file.path
    numbered = re.fullmatch(r"[0-9]{1,6}", path.stem)
    return blob.kind == "code" and bool(numbered and _TASK_FOLDER.fullmatch(path.parent.name))

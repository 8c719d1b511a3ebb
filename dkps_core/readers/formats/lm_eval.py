"""lm-evaluation-harness: `samples_<task>_<time>.jsonl`, with `results_<time>.json` beside it."""

import json
import re
from typing import Any

from dkps_core.readers.containers.documents import InputFiles
from dkps_core.readers.containers.json_text import Records
from dkps_core.readers.naming import folder_name, shortened, stem
from dkps_core.readers.replies import asked
from dkps_core.readers.rows_read import RowsRead
from dkps_core.readers.systems import settings_in
from dkps_core.readers.values import as_id, as_text, as_vector, dig, fields, listed
from dkps_core.store.responses import Reason

_TIME = re.compile(r"_(\d{4}-\d\d-\d\dT[\d:.-]+)$")
_OLD_NAME = re.compile(r"(?:pretrained|model)(?:=|__)([^,]+?)(?:,.*?)?(?<!_)_([a-z][^/]*)")
_NOT_METRICS = {"doc_id", "target", "idx"}


def read(input_files: InputFiles, rows_read: RowsRead) -> None:
    """A query is a task's document, whatever the chat template made of its prompt."""
    samples = input_files.take(
        Records, "lm-evaluation-harness", lambda d: {"doc_id", "resps"} <= d.keys
    )
    results = input_files.take(
        Records, "lm-evaluation-harness results", lambda d: {"results", "configs"} <= d.whole.keys()
    )
    by_time = {(d.file.path.parent, _time(d)): d.whole for d in results}
    anywhere = {_time(d): d.whole for d in results if _time(d)}
    runs = [
        by_time.get((d.file.path.parent, _time(d))) or anywhere.get(_time(d), {}) for d in samples
    ]
    named = [_model_and_task(document, run) for document, run in zip(samples, runs, strict=True)]
    short = shortened((model for model, _ in named), _last_part)
    digests: dict[str, str] = {}
    numbered: dict[tuple[str, str], str] = {}
    for document, run, (model, task) in zip(samples, runs, named, strict=True):
        settings = {
            "num_fewshot": dig(run, "n-shot", task),
            **settings_in(_arguments(run, "gen_kwargs")),
            "system_prompt": run.get("system_instruction"),
            "chat_template": bool(run.get("chat_template")),
            **settings_in(_arguments(run, "model_args")),
        }
        seen = set()
        for place, record in document.numbered():
            key = as_id(dig(record, "doc_id"))
            query = key and f"{task}/{key}"
            # A data set that was shuffled gives a document another number.
            digest = as_text(dig(record, "doc_hash"))
            if digests.setdefault(query, digest) != digest:
                query = numbered.get((task, digest), query)
            elif digest:
                numbered.setdefault((task, digest), query)
            row: dict[str, Any] = {"model": short[model], "query": query, "call": _time(document)}
            if query in seen:
                detail = "a document is written once for each filter"
                rows_read.add(document, place, reason=Reason.DUPLICATE, error=detail, **row)
                continue
            seen.add(query)
            if query and query not in rows_read.query_info:
                rows_read.describe_query(query, _prompt(record), {"target": dig(record, "target")})
            extras, told = {"task": task} | _metrics(record), settings if run else None
            for response in _responses(record):
                rows_read.add(document, place, extras=extras, settings=told, **row, **response)


def _responses(record: Any) -> list[dict[str, Any]]:
    requests = listed(record, "resps")
    if isinstance(dig(requests, 0, 0), list | float) or _is_rolling(record):
        # One request for each option, each answered by a log-likelihood and "is greedy".
        values = [dig(r, 0, 0) if isinstance(dig(r, 0), list) else dig(r, 0) for r in requests]
        vector = as_vector(values)
        reason = Reason.BAD_VECTOR if vector is None else None
        return [{"vector": vector, "reason": reason, "kind": "vector"}]
    return [{"response": text} for text in listed(requests, 0) or [dig(requests, 0)]]


def _is_rolling(record: Any) -> bool:
    """A perplexity task has one argument, and one number for an answer."""
    arguments = fields(record, "arguments", "gen_args_0")
    single = bool(arguments) and "arg_1" not in arguments
    return single and as_vector(listed(record, "resps", 0)) is not None


def _time(document: Records) -> str:
    found = _TIME.search(stem(document.file.path))
    return found[1] if found else ""


def _arguments(run: dict[str, Any], key: str) -> dict[str, Any]:
    given = dig(run, "config", key)
    if isinstance(given, str):
        return dict(part.split("=", 1) for part in given.split(",") if "=" in part)
    return fields(given)


def _model_and_task(document: Records, run: dict[str, Any]) -> tuple[str, str]:
    name = _TIME.sub("", stem(document.file.path))
    arguments = _arguments(run, "model_args")
    model = as_text(
        run.get("model_name") or dig(arguments, "pretrained") or dig(arguments, "model")
    )
    task = name.removeprefix("samples_")
    if old := _OLD_NAME.fullmatch(name):  # 2023: pretrained=org__model_<task>.jsonl
        known = [task for task in fields(run, "configs") if name.endswith(f"_{task}")]
        task = max(known, key=len) if known else old[2]
        model = model or old[1].replace("__", "/")
    return model or folder_name(document.file.path).replace("__", "/"), task


def _last_part(model: str) -> str:
    """A local path is named by its last part."""
    local = re.match(r"[/\\~.]|[A-Za-z]:[/\\]", model)
    return re.split(r"[/\\]", model.rstrip("/\\"))[-1] or model if local else model


def _prompt(record: Any) -> Any:
    prompt = dig(record, "arguments", "gen_args_0", "arg_0") or dig(record, "arguments", 0, 0)
    if isinstance(dig(prompt, 0), str):  # chat APIs: a list that holds the messages as JSON
        try:
            return asked(json.loads(prompt[0]))
        except ValueError:
            return prompt[0]
    return prompt or dig(record, "doc")


def _metrics(record: Any) -> dict[str, Any]:
    names = [name for name in listed(record, "metrics") if isinstance(name, str)]
    values = {
        name: float(value)
        for name in names or fields(record)
        if name not in _NOT_METRICS
        and isinstance(value := record.get(name), int | float)
        and abs(value) < 1e300
    }
    return values | {"score": next(iter(values.values()), None)}

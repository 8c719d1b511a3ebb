"""The batch APIs of OpenAI, Anthropic, Gemini and Bedrock: results, error files and requests."""

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from dkps_core.readers.containers.documents import InputFiles
from dkps_core.readers.containers.json_text import Records
from dkps_core.readers.headers import role_of
from dkps_core.readers.naming import model_names
from dkps_core.readers.replies import Reply, asked, is_reply, replies, system_prompt
from dkps_core.readers.rows_read import RowsRead
from dkps_core.readers.systems import settings_in
from dkps_core.readers.values import as_id, as_text, dig, fields, first_of, listed

_IDS = ("custom_id", "key", "recordId")
_REQUESTS = ("body", "params", "request", "modelInput")
_INPUTS = ("messages", "input", "prompt", "contents")
_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")
# A reply of the Responses API repeats its request's settings.
_ECHOED = ("temperature", "top_p", "reasoning", "instructions")


class _Request(NamedTuple):
    path: str
    model: str
    text: str
    settings: dict[str, Any]


def read(input_files: InputFiles, rows_read: RowsRead) -> None:
    """A result is joined to its request, which holds the query's text and the settings."""
    documents = input_files.take(Records, "batch results", _is_results)
    requests = defaultdict(list)
    for document in input_files.take(
        Records, "batch requests", lambda d: _is_requests(d, bool(documents))
    ):
        for record in listed(document.whole, "requests") or document.records:
            requests[_id(record)].append(_request(document, first_of(record, _REQUESTS)))
    names = model_names(document.file.path for document in documents)
    results = []
    for document in documents:
        embedded = not document.keys.isdisjoint(_REQUESTS)
        for place, record in document.numbered():
            key, body = _id(record), _body(record)
            model = as_text(body.get("model") or body.get("modelVersion"))
            if embedded and (own := first_of(record, _REQUESTS)):
                request: _Request | None = _request(document, own)
            else:
                request = _nearest(requests.get(key, []), document, model)
            results.append((document, place, key, record, body, model, request))
    # A failure names no model. Its request has an alias, where the results have the dated name.
    dated = {r.model: model for *_, model, r in results if model and r}
    usual = [pair for pair, _ in Counter((r[0], r[-2]) for r in results if r[-2]).most_common()]
    in_file = {document.file.name: model for document, model in reversed(usual)}
    in_folder = {str(document.file.path.parent): model for document, model in reversed(usual)}
    for document, place, key, record, body, model, request in results:
        alias = request and request.model and dated.get(request.model, request.model)
        model = model or alias or in_file.get(document.file.name, "")
        settings = request.settings if request else None
        if settings is None and body.get("object") == "response":
            settings = _request(document, {key: body.get(key) for key in _ECHOED}).settings
        usage = fields(body, "usage")
        tokens = usage.get("completion_tokens", usage.get("output_tokens"))
        for number, (text, finish) in enumerate(replies(body) or [Reply("")]):
            rows_read.add(
                document,
                place,
                model=model
                or in_folder.get(str(document.file.path.parent))
                or names[document.file.path],
                query=key,
                loose=True,
                text=request and request.text,
                response=text,
                error=None if text else _error(record),
                call=body.get("id") or body.get("responseId"),
                extras={
                    "finish_reason": finish or dig(record, "finish_reason"),
                    "output_tokens": None if number else tokens,
                },
                settings=settings,
            )


def _id(record: Any) -> str:
    return as_id(first_of(record, _IDS))


def _body(record: Any) -> dict[str, Any]:
    return (
        fields(record, "response", "body")
        or fields(record, "result", "message")
        or fields(first_of(record, ("response", "modelOutput")))
    )


def _request(document: Records, body: Any) -> _Request:
    prompt, system = first_of(body, _INPUTS), first_of(body, _SYSTEM)
    others = {k: v for k, v in fields(body).items() if k not in (*_INPUTS, *_SYSTEM, "model")}
    settings = settings_in(others) | {"system_prompt": asked(system) or system_prompt(prompt)}
    return _Request(str(document.file.path), as_text(dig(body, "model")), asked(prompt), settings)


def _nearest(requests: list[_Request], document: Records, model: str) -> _Request | None:
    """Of the requests with one id: that for this model, in the most alike path."""
    if len(requests) < 2:
        return requests[0] if requests else None
    path = str(document.file.path)
    return max(requests, key=lambda r: _closeness(r.path, r.model, path, model))


@lru_cache(maxsize=2**14)
def _closeness(request_path: str, alias: str, path: str, model: str) -> tuple[bool, int, int]:
    named = model.startswith(alias.removesuffix("-latest"))
    # Names pair up by their start, as `high-in` and `high-out`, or by their end, as `in-high`.
    start = takewhile(bool, map(str.__eq__, request_path, path))
    end = takewhile(bool, map(str.__eq__, reversed(request_path), reversed(path)))
    return named, len(alias) if named else 0, sum(start) + sum(end)


def _error(record: Any) -> Any:
    outcome, status = dig(record, "result", "type"), dig(record, "response", "status_code")
    return (
        dig(record, "error")
        or _body(record).get("error")
        or dig(record, "result", "error", "error")
        or dig(record, "result", "error")
        or (outcome if outcome != "succeeded" else None)
        or (f"status {status}" if status not in (None, 200) else None)
        or dig(_body(record), "promptFeedback", "blockReason")
        or ("request" in fields(record) and dig(record, "status"))
    )


def _is_results(document: Records) -> bool:
    records, keys = document.records[:50], document.keys
    if "custom_id" in keys and any(
        "body" in fields(record, "response")
        or dig(record, "result", "type")
        or (dig(record, "response") is None and "response" in keys and fields(record, "error"))
        for record in records
    ):
        return True
    # A script's own records, which name the model or the query, are read as a table.
    own = any(role_of(key, vague=False) in ("model", "query_text") for key in keys)
    return bool(keys & {*_IDS, *_REQUESTS}) and not own and any(is_reply(_body(r)) for r in records)


def _is_requests(document: Records, answered: bool) -> bool:
    first = fields(document.whole, "requests", 0) or fields(document.records, 0)
    shaped = first_of(first_of(first, _REQUESTS), _INPUTS) and first.keys() <= {
        *_IDS,
        *_REQUESTS,
        "method",
        "url",
    }
    return bool(
        (answered and shaped) or ("custom_id" in first and fields(first_of(first, _REQUESTS[:2])))
    )

"""Traces of LangSmith, Langfuse and OpenTelemetry. Only a model's own calls are read."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from dkps_core.readers.containers.documents import Document, InputFiles
from dkps_core.readers.containers.grids import Table
from dkps_core.readers.containers.json_text import Records
from dkps_core.readers.headers import is_setting, normal
from dkps_core.readers.naming import stem
from dkps_core.readers.replies import Exchange, Reply, asked, exchanges, replies, system_prompt
from dkps_core.readers.rows_read import RowsRead
from dkps_core.readers.turns import answers
from dkps_core.readers.values import as_text, dig, fields, first_of, listed, parsed, plain

_SIGNS = {"run_type", "observations", "traceId", "trace_id", "resourceSpans", "attributes", "data"}
_NESTED = ("child_runs", "observations", "data", "resourceSpans", "scopeSpans", "spans")


class _Call(NamedTuple):
    tool: str
    model: Any
    prompt: Any
    output: Any
    error: Any
    settings: dict[str, Any]


def read(input_files: InputFiles, rows_read: RowsRead) -> None:
    """The calls of one trace that carry on one conversation are one response."""
    for document in list(input_files.documents):
        if not isinstance(document, Records | Table) or not _SIGNS & set(document.keys):
            continue
        spans = [span for _, record in document.numbered() for span in _spans(plain(record))]
        calls = [(span, call) for span in spans if (call := _call(span))]
        if calls and not input_files.has_choices(document):
            input_files.take(type(document), calls[0][1].tool, {document}.__contains__)
            _add(document, calls, input_files.options.turn, rows_read)


def _add(document: Document, calls: list[Any], turn: Any, rows_read: RowsRead) -> None:
    chats: dict[Any, list[list[Any]]] = defaultdict(list)
    for place, (span, call) in sorted(enumerate(calls, 1), key=lambda item: _start(item[1][0])):
        said = [exchange.asked for exchange in exchanges(listed(call.prompt))]
        trace = as_text(span.get("trace_id") or dig(span, "context", "trace_id")) or place
        own = chats[trace, as_text(call.model), said[0] if said else asked(call.prompt)]
        # A call with no more history than the one before it starts anew.
        if not own or len(listed(call.prompt)) <= len(listed(own[-1][-1][2].prompt)):
            own.append([])
        own[-1].append((place, span, call, said))
    for chat in (chat for own in chats.values() for chat in own):
        place, span, first, heard = chat[0]
        turns = [Exchange(asked(first.prompt), [])]
        for *_, call, said in chat:
            if len(said) > len(heard):
                turns.append(Exchange(said[-1], []))
            found, heard = replies(call.output) or [Reply("")], said
            turns[-1].replies.append(found[0])
        settings = {name: value for name, value in first.settings.items() if is_setting(name)}
        others = [[Exchange(turns[0].asked, [reply])] for reply in found[1:] if len(chat) == 1]
        for answer in (answer for one in (turns, *others) for answer in answers(one, turn)):
            rows_read.add(
                document,
                place,
                model=first.model or stem(document.file.path),
                text=answer.asked,
                response=None if call.error else answer.reply.text,
                error=call.error,
                call=span.get("id") or span.get("span_id"),
                extras={
                    "finish_reason": answer.reply.finish,
                    "conversation": answer.conversation,
                    "timestamp": _start(span),
                },
                settings={"system_prompt": system_prompt(first.prompt)} | settings,
            )


def _spans(record: Any) -> Iterator[dict[str, Any]]:
    """A record and those inside it, with `traceId` and `trace_id` spelt alike."""
    yield {normal(key): value for key, value in fields(record).items()}
    for inner in (inner for key in _NESTED for inner in listed(record, key)):
        yield from _spans(inner)


def _start(span: dict[str, Any]) -> str:
    return as_text(span.get("start_time") or span.get("start_time_unix_nano"))


def _call(span: dict[str, Any]) -> _Call | None:
    if span.get("run_type") == "llm":
        extra = parsed(span.get("extra"))
        given = fields(extra, "invocation_params")
        model = dig(extra, "metadata", "ls_model_name") or first_of(given, ("model", "model_name"))
        inputs, outputs = (_unwrapped(parsed(span.get(key))) for key in ("inputs", "outputs"))
        made = _innermost(dig(outputs, "generations")) or listed(outputs, "messages")[-1:]
        made = [dig(one, "message") or one for one in made]
        return _Call(
            "LangSmith runs", model, _prompt(inputs), made or outputs, span.get("error"), given
        )
    if span.get("type") == "GENERATION" and "output" in span:
        error = span.get("level") == "ERROR" and (span.get("status_message") or "ERROR")
        model = span.get("model") or span.get("provided_model_name")
        prompt, output = (_unwrapped(parsed(span.get(key))) for key in ("input", "output"))
        output = output if replies(output) else as_text(span["output"])
        given = fields(parsed(span.get("model_parameters")))
        return _Call("Langfuse traces", model, _prompt(prompt), output, error, given)
    about = fields(span, "attributes") or {
        as_text(dig(pair, "key")): _any_value(dig(pair, "value"))
        for pair in listed(span, "attributes")
    }
    prompt, output = (
        parsed(about.get(f"gen_ai.{new}.messages")) or _numbered(about, f"gen_ai.{old}.")
        for new, old in (("input", "prompt"), ("output", "completion"))
    )
    if not prompt or as_text(about.get("gen_ai.operation.name")).startswith(("invoke", "execute")):
        return None
    given = {k.removeprefix("gen_ai.request."): v for k, v in about.items() if ".request." in k}
    if system := about.get("gen_ai.system_instructions"):
        given["system_prompt"] = asked(parsed(system))
    code = dig(span, "status", "code") or dig(span, "status", "status_code")
    error = about.get("error.type") or (
        code in (2, "STATUS_CODE_ERROR", "ERROR") and span["status"]
    )
    model = about.get("gen_ai.response.model") if "model" not in given else given["model"]
    return _Call("OpenTelemetry spans", model, prompt, output, error, given)


def _prompt(inputs: Any) -> Any:
    found = first_of(inputs, ("messages", "prompts", "prompt", "input", "contents"))
    return _innermost(found) or found or inputs


def _innermost(value: Any) -> list[Any]:
    """LangChain wraps a call's messages in a list of batches."""
    return listed(value, 0) or listed(value)


def _unwrapped(value: Any) -> Any:
    """LangChain's serialised objects as plain messages."""
    if isinstance(value, list):
        return list(map(_unwrapped, value))
    if isinstance(value, dict) and "lc" in value:
        kind = as_text(dig(value, "id", -1)).removesuffix("Chunk").removesuffix("Message")
        return fields(value, "kwargs") | {"type": kind}
    return {k: _unwrapped(v) for k, v in value.items()} if isinstance(value, dict) else value


def _any_value(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if pairs := listed(value, "kvlistValue", "values"):
        return {as_text(dig(pair, "key")): _any_value(dig(pair, "value")) for pair in pairs}
    if "arrayValue" in fields(value):
        return list(map(_any_value, listed(value, "arrayValue", "values")))
    return next(iter(fields(value).values()), None)


def _numbered(about: dict[str, Any], prefix: str) -> Any:
    """The earlier convention: `gen_ai.prompt.0.role`, or all the messages in `gen_ai.prompt`."""
    messages: dict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in about.items():
        number, _, name = key.removeprefix(prefix).partition(".")
        if key.startswith(prefix) and number.isdecimal() and len(number) < 6:
            messages[int(number)][name] = value
    for message in messages.values():
        calls = (
            key.removesuffix("name")
            for key in message
            if key.startswith("tool_calls.") and key.endswith(".name")
        )
        message["tool_calls"] = [
            {part: message.get(call + part) for part in ("name", "arguments")} for call in calls
        ]
    return [messages[number] for number in sorted(messages)] or parsed(about.get(prefix[:-1]))

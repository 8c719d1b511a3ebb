"""Inspect logs, as `.json` or as the zipped `.eval`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from dkps_core.errors import InputError
from dkps_core.readers.containers.decoding import decode
from dkps_core.readers.containers.documents import Blob, Document, InputFiles
from dkps_core.readers.containers.file_listing import natural_order
from dkps_core.readers.containers.json_text import Records, parse_json
from dkps_core.readers.limits import LimitError
from dkps_core.readers.replies import Reply, asked, exchanges, replies, system_prompt
from dkps_core.readers.rows_read import RowsRead
from dkps_core.readers.secrets import redacted
from dkps_core.readers.systems import settings_in
from dkps_core.readers.turns import answers
from dkps_core.readers.values import as_id, as_text, dig, fields, listed, plain_fields
from dkps_core.store.responses import Reason

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_BESIDE = ("logs.json", "eval-set.json", "listing.json")


def read(input_files: InputFiles, rows_read: RowsRead) -> None:
    """Epochs are replicates. The first scorer gives the score, and every scorer gets a column."""
    plain = input_files.take(
        Records, "Inspect log", lambda d: isinstance(dig(d.whole, "eval", "model"), str)
    )
    zipped = input_files.take(Blob, "Inspect log", lambda blob: blob.kind == "inspect")
    if plain or zipped:
        input_files.take(Records, "Inspect listing", lambda d: d.file.path.name in _BESIDE)
    logs: list[tuple[Document, Any, Iterable[Any]]] = [
        (document, document.whole, listed(document.whole, "samples")) for document in plain
    ]
    for blob in zipped:
        try:
            header = next(
                chain(_members(blob, "header.json"), _members(blob, "_journal/start")), None
            )
            logs.append((blob, header, [_slim(sample) for sample in _members(blob, "samples/")]))
        except InputError as error:
            if blob.file.named or isinstance(error, LimitError):
                raise
            input_files.refuse(blob.file, error)
    # A retry writes a new log that copies the finished samples, with their ids.
    seen: set[tuple[str, ...]] = set()
    for document, header, samples in logs:
        if not samples:
            message = f"{document.file.name} holds no samples (status: {dig(header, 'status')})."
            input_files.refuse(
                document.file, InputError(f"{message} Run it again with samples logged.")
            )
        settings = _settings(header)
        for place, sample in enumerate(samples, 1):
            whole = _whole(sample) if input_files.options.turn is None else {}
            _add(document, place, header, settings, fields(sample) | whole, seen, rows_read)


def _settings(header: Any) -> dict[str, Any]:
    """What a run was given: its task's arguments, its model's, and its solvers'."""
    given: dict[str, Any] = {}
    for key in ("task_args", "model_generate_config", "model_args"):
        given |= settings_in(dig(header, "eval", key))
    given |= settings_in(dig(header, "plan", "config"))
    steps = listed(header, "plan", "steps")
    solvers = redacted([[dig(step, "solver"), dig(step, "params")] for step in steps])
    return given | {"solver": as_text(solvers) or None}


def _resolved(value: Any, attachments: dict[str, Any]) -> Any:
    """A message with its long texts and pictures, which a log keeps apart, put back."""
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    attached = isinstance(value, str) and value.startswith("attachment://")
    return attachments.get(value.removeprefix("attachment://"), value) if attached else value


def _whole(sample: Any) -> dict[str, Any]:
    """An agent's output, with all that it said and called after the sample's own messages."""
    messages = _resolved(listed(sample, "messages"), fields(sample, "attachments"))
    turns = exchanges(
        [m for m in messages if dig(m, "source") != "input" or dig(m, "role") == "user"]
    )
    if sum(len(turn.replies) for turn in turns) < 2 or not any(
        dig(m, "source") == "generate" for m in messages
    ):
        return {}
    [answer] = answers(turns, None)
    return {
        "output": fields(sample, "output") | {"completion": answer.reply.text},
        "conversation": answer.conversation,
    }


def _answers(output: Any) -> list[Reply]:
    """An agent's answer is the `completion`, while its last message only hands that in."""
    found = [
        reply
        for choice in listed(output, "choices")
        for reply in replies({"choices": [{"message": None} | fields(choice)]}) or ()
    ] or [Reply("")]
    completion = dig(output, "completion")
    if isinstance(completion, str) and completion.strip():
        found[0] = found[0]._replace(text=completion)
    return found


def _add(
    document: Document,
    place: int,
    header: Any,
    settings: dict[str, Any],
    sample: Any,
    seen: set[tuple[str, ...]],
    rows_read: RowsRead,
) -> None:
    model, task = as_text(dig(header, "eval", "model")), as_text(dig(header, "eval", "task"))
    key, epoch = as_id(dig(sample, "id")), dig(sample, "epoch")
    query = key and f"{task.rpartition('/')[2]}/{key}"
    prompt, output = (
        _resolved(dig(sample, k), fields(sample, "attachments")) for k in ("input", "output")
    )
    options = list(map(as_text, listed(sample, "choices")))
    extras = plain_fields(dig(sample, "metadata")) | {"task": task, "target": dig(sample, "target")}
    scores = dict(_scores(sample))
    extras |= scores | {
        "score": next(iter(scores.values()), None),
        "choices": as_text(options) or None,
    }
    identity = (model, query, as_text(epoch), as_text(dig(sample, "uuid")))
    reason = Reason.DUPLICATE if identity[3] and identity in seen else None
    if invalidation := dig(sample, "invalidation"):
        reason = Reason.INVALIDATED
    error = dig(invalidation, "reason") or dig(sample, "error") or dig(output, "error")
    found = _answers(output)
    for position, (text, finish) in enumerate(found):
        rows_read.add(
            document,
            place,
            model=model,
            query=query,
            text="\n".join([asked(prompt), *(f"- {option}" for option in sorted(options))]),
            response=None if error else text,  # what was said before a crash is no answer
            error=error,
            reason=reason,
            number=(epoch - 1) * len(found) + position + 1 if isinstance(epoch, int) else None,
            call=identity[3] or dig(header, "eval", "run_id"),
            extras=extras | {"finish_reason": finish, "conversation": dig(sample, "conversation")},
            settings=settings | {"system_prompt": system_prompt(prompt)},
        )
        if text and not error:
            seen.add(identity)


def _scores(sample: Any) -> Iterator[tuple[str, Any]]:
    for scorer, score in fields(sample, "scores").items():
        value = dig(score, "value")
        for key, part in value.items() if isinstance(value, dict) else [(None, value)]:
            name = scorer if key is None else f"{scorer}.{key}"
            yield name, _GRADES.get(part, part) if isinstance(part, str) else part


def _members(blob: Blob, prefix: str) -> Iterator[Any]:
    archive = blob.archive
    assert archive is not None
    for name in sorted(archive.members, key=natural_order):
        if name.startswith(prefix) and name.endswith(".json"):
            file = replace(blob.file, name=f"{blob.file.name}/{name}")
            yield parse_json(file, decode(file.name, archive.read(name), "utf-8")[0]).whole


def _slim(sample: dict[str, Any]) -> dict[str, Any]:
    """A sample without its events, which is most of a log's size."""
    return {key: value for key, value in sample.items() if key not in ("events", "store")}

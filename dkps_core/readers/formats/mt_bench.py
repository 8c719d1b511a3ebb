"""MT-bench, and Arena-Hard in its layouts of 2024 and 2025."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any

from dkps_core.readers.containers.documents import InputFiles
from dkps_core.readers.containers.json_text import Records
from dkps_core.readers.naming import stem
from dkps_core.readers.replies import Exchange, Reply, exchanges, replies
from dkps_core.readers.rows_read import RowsRead
from dkps_core.readers.turns import answers, turn_id, turn_text
from dkps_core.readers.values import as_id, as_text, dig, first_of, listed, plain_fields
from dkps_core.store.responses import Reason

_FAILED = {"$ERROR$", "ERROR"}
_Scores = dict[tuple[str, str], dict[int, list[float]]]  # by model and question, then by turn


def read(input_files: InputFiles, rows_read: RowsRead) -> None:
    """The questions and the judge's scores lie in side files, and are joined by id."""
    documents = input_files.take(Records, "MT-bench or Arena-Hard", _is_answers)
    if not documents:
        return
    folders = {d.file.path.parent: d for d in input_files.take(Records, "questions", _is_questions)}
    # Benchmarks side by side, such as mt_bench and vicuna_bench, may use the same ids.
    prefixes = {folder: f"{folder.name}/" if len(folders) > 1 else "" for folder in folders}
    scripts: dict[str, list[str]] = {}
    for folder, document in folders.items():
        for record in document.records:
            said = list(map(_turn, listed(record, "turns"))) or [dig(record, "prompt")]
            extras = plain_fields(record, "question_id", "uid", "prompt")
            scripts[question := prefixes[folder] + _id(record)] = list(map(as_text, said))
            for turn in range(len(said)):
                upto = len(said) if input_files.options.turn is None else turn
                rows_read.describe_query(turn_id(question, turn), turn_text(said, upto), extras)
    scores = _judgments(input_files, prefixes)
    for document in documents:
        _read_answers(
            document, input_files, rows_read, _prefix(document, prefixes), scripts, scores
        )


def _read_answers(
    document: Records,
    input_files: InputFiles,
    rows_read: RowsRead,
    prefix: str,
    scripts: dict[str, list[str]],
    scores: _Scores,
) -> None:
    file = stem(document.file.path)

    def key(record: Any) -> tuple[str, str]:
        model = as_text(first_of(record, ("model_id", "model"))) or file
        return model, _id(record) and prefix + _id(record)

    # Answer files are appended to, and FastChat keeps the last line for each question.
    last = {key(record): position for position, record in enumerate(document.records)}
    for position, (place, record) in enumerate(document.numbered()):
        model, question = key(record)
        superseded = question and last[model, question] != position
        script, turn = scripts.get(question), input_files.options.turn
        chats = [
            [
                Exchange(dig(script, at) or "", [Reply(_turn(t))])
                for at, t in enumerate(listed(c, "turns"))
            ]
            for c in listed(record, "choices")
        ]
        judged = scores.get((model, question)) or scores.get((file, question), {})
        for number, chat in enumerate(chats or [exchanges(listed(record, "messages"))]):
            for answer in answers(chat, turn):
                turns = range(len(chat)) if turn is None or not chat else [answer.turn]
                votes = [vote for at in turns for vote in judged.get(at, ()) if number == 0]
                failed = _FAILED & {reply.text for at in turns for reply in chat[at].replies}
                rows_read.add(
                    document,
                    place,
                    model=model,
                    query=turn_id(question, answer.turn),
                    text=None if script else answer.asked,
                    response=None if failed else answer.reply.text,
                    error=failed and min(failed),
                    number=number,
                    reason=Reason.SUPERSEDED if superseded else None,
                    single=True,
                    extras={
                        "score": sum(votes) / len(votes) if votes else None,
                        "conversation": answer.conversation,
                    },
                )


def _judgments(input_files: InputFiles, prefixes: dict[PurePosixPath, str]) -> _Scores:
    scores: _Scores = defaultdict(lambda: defaultdict(list))
    for document in input_files.take(Records, "judgments", _is_judgments):
        for record in document.records:
            score, turn = dig(record, "score"), dig(record, "turn") or 1
            # FastChat writes -1 where it could not parse the judge's verdict.
            if isinstance(turn, int) and isinstance(score, int | float) and 0 <= score < 1e9:
                question = _prefix(document, prefixes) + _id(record)
                scores[as_text(dig(record, "model")), question][turn - 1].append(score)
    return scores


def _prefix(document: Records, prefixes: dict[PurePosixPath, str]) -> str:
    return next((prefixes[p] for p in document.file.path.parents if p in prefixes), "")


def _id(record: Any) -> str:
    return as_id(first_of(record, ("question_id", "uid")))


def _turn(turn: Any) -> str:
    return "".join(reply.text for reply in replies(turn) or ())


def _is_answers(document: Records) -> bool:
    if {"question_id", "choices"} <= document.keys:
        return any(dig(record, "choices", 0, "turns") for record in document.records[:50])
    return {"uid", "messages", "model"} <= document.keys


def _is_questions(document: Records) -> bool:
    shaped = {"question_id", "turns"} <= document.keys or {"uid", "prompt"} <= document.keys
    return shaped and not document.keys & {"model", "model_id", "response"}


def _is_judgments(document: Records) -> bool:
    return "judge" in document.keys and bool(document.keys & {"question_id", "uid"})

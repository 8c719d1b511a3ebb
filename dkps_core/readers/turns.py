"""The one rule for conversations: all the model's turns are the response, unless one is chosen."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dkps_core.readers.replies import Exchange, Reply
from dkps_core.readers.values import as_text, first_of, listed

_SHOWN = 2000  # characters of each of the user's turns that are kept, to be read

_LOGS = ("turns", "conversation", "dialog", "dialogue", "trajectory", "steps")
# The fields of one entry in such a log that hold what the user said, and what the model did.
_ASKED = ("user", "human", "user_message", "prompt", "question")
_ACTS = ("action", "tool", "tool_name")
_DID = (*_ACTS, "assistant", "assistant_response", "response", "reply", "bot")
_ARGUMENTS = ("action_input", "tool_input", "arguments", "args")
_ENDS = ("final_answer", "final_response", "response", "output")


class Answer(NamedTuple):
    """A response that a conversation gives: to its query `turn`, counted from 0.

    asked: the query's text. conversation: its turns as JSON, where it has several.
    """

    turn: int
    asked: str
    reply: Reply
    conversation: str | None = None


def answers(exchanges: Sequence[Exchange], turn: int | str | None) -> Iterator[Answer]:
    """The whole conversation; or, for each chosen turn, the model's last word in it."""
    exchanges = exchanges or [Exchange("", [])]
    if turn is None:
        said = ["\n\n".join(reply.text for reply in replies) for _, replies in exchanges]
        ends = [reply.finish for _, replies in exchanges for reply in replies]
        whole = Reply("\n\n".join(filter(None, said)), ends[-1] if ends else None)
        pairs = [(asked[:_SHOWN], text) for (asked, _), text in zip(exchanges, said, strict=True)]
        shown = json.dumps(pairs, ensure_ascii=False) if len(pairs) > 1 else None
        yield Answer(0, exchanges[0].asked, whole, shown)
        return
    named = {"all": range(len(exchanges)), "first": [0], "last": [len(exchanges) - 1]}
    for at in named.get(str(turn)) or [int(turn) - 1]:
        if at < len(exchanges):
            asked = turn_text([exchange.asked for exchange in exchanges], at)
            yield Answer(at, asked, (exchanges[at].replies or [Reply("")])[-1])


def is_log(key: str, entry: dict[str, Any]) -> bool:
    """Whether a list with such an entry holds a conversation's turns in pairs, or actions."""
    if key not in _LOGS or "model" in entry or "role" in entry:
        return False
    return bool(entry.keys() & _ACTS or (entry.keys() & _ASKED and entry.keys() & _DID))


def as_messages(record: dict[str, Any], key: str) -> list[dict[str, str]]:
    """A record's log as a conversation, which ends with any final answer beside it."""
    messages = []
    for entry in listed(record, key):
        asked, did, given = (as_text(first_of(entry, keys)) for keys in (_ASKED, _DID, _ARGUMENTS))
        messages.append({"role": "user" if asked else "tool", "content": asked})
        messages.append({"role": "assistant", "content": f"{did}({given})" if given else did})
    end = {"role": "assistant", "content": as_text(first_of(record, _ENDS))}
    return [*messages, end] if messages and end not in messages else messages


def turn_id(query: str, turn: int) -> str:
    """The id of a later turn's query."""
    return f"{query}, turn {turn + 1}" if query and turn else query


def turn_text(said: Sequence[object], turn: int) -> str:
    """A turn's query is all that the user has said by then."""
    return "\n\n".join(text for text in said[: turn + 1] if isinstance(text, str))

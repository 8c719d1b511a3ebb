"""What can be seen in a text without a model: loops, reasoning, echoes, errors, its spelling."""

import re
import unicodedata
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from dkps_core._engine.types import BoolArray, IntArray

_TAG = r"(?:think|thinking|thought|reasoning|scratchpad)"
_OPENING = rf"<{_TAG}>|◁think▷|<\|begin_of_thought\|>|\[THINK\]|<\|channel\|>analysis"
_CLOSING = rf"</{_TAG}>|◁/think▷|<\|end_of_thought\|>|\[/THINK\]|<\|channel\|>final<\|message\|>"
_REASONING_TAG = re.compile(rf"({_OPENING})|{_CLOSING}", re.IGNORECASE)
# promptfoo's way. Without a signature, only the first paragraph is known to be reasoning.
_PROMPTFOO = r"(?:(?:Redacted )?Thinking: (?:.*?\nSignature: \S+|.*?)\n\n)++"
_OLLAMA = r"Thinking\.\.\.\n.*?(?:\.\.\.done thinking\.|\Z)"
_HARMONY = r"analysis\S.*?assistantfinal"  # its channels, decoded without the special tokens
_THINKING = re.compile(f"{_PROMPTFOO}|{_OLLAMA}|{_HARMONY}", re.DOTALL)
_TOKEN = (
    r"<[|｜][\w▁]{2,30}[|｜]>|\[/?INST\]|<</?SYS>>|<(?:start|end)_of_turn>|<(?:bos|eos|pad)>|"
    r"\A<s>(?!.*</s>.)|</s>(?=(?:</s>|<pad>|\s)*\Z)"
)
_CHAT_TOKEN = re.compile(rf"(?<![`'\"])(?:{_TOKEN})")
_ASSISTANT = re.compile(
    r"<\|start_header_id\|>assistant<\|end_header_id\|>|<\|im_start\|>assistant|\[/INST\]|"
    r"<start_of_turn>model|<[|｜](?:assistant|Assistant|CHATBOT_TOKEN)[|｜]>"
)
_LABEL = r"(?:#+ *)?(?:{}) *(?::|\n)\s*"
_BEFORE_QUERY = re.compile(
    rf"(?:.*\n)?{_LABEL.format('user|human|question|instruction|prompt|input|q')}|\s*",
    re.IGNORECASE | re.DOTALL,
)
_BEFORE_ANSWER = re.compile(
    rf"\A\s*{_LABEL.format('assistant|model|response|answer|output|ai|a')}", re.IGNORECASE
)
_EXCEPTION = (
    r"(\w+\.)*(RateLimit|API\w*|InternalServer|BadRequest|Authentication|ServiceUnavailable)"
    r"Error[:(]"
)
# No answer begins like this.
_API_ERROR = re.compile(
    r"\$ERROR\$\Z|\[ERROR\]\Z|(\[?(error|exception)\]?: *)?(Error code: [45]\d\d\b ?(-|\Z)|"
    rf"API[ _]?error\b ?[:(]|{_EXCEPTION}|HTTPS?ConnectionPool\(|"
    r'\{\s*["\']error["\']:\s*\{[^{}]*["\'](type|code)["\']:)',
    re.IGNORECASE,
)
# A true answer to a query about errors might.
_LIKELY_ERROR = re.compile(
    r"[\[<(]?(an? (\w+ )?error occurred|(api |request |http )?(error|exception|failed)( code)?"
    r"( (calling|generating|querying|processing|during|in|with|from) [^:\n]{1,60}(?=:))?)"
    r"( ?[\]:>-]+ *[^\n]{0,200}?|:? (HTTP )?)"
    r"(\b[45]\d\d\b(?! (?-i:[a-z]))|timed? ?out|rate.?limit|quota|overloaded|max retries|"
    r"connection (error|refused|reset|aborted)|api.?key|context.length|out of memory|"
    r"\w(?-i:Error)\b)",
    re.IGNORECASE,
)
# What a gateway or a script prints in place of an answer.
_NO_ANSWER = re.compile(
    r"(<!doctype[^>]*>\s*)?<html.{0,400}<title>[^<]{0,60}\b[45]\d\d\b|Traceback \(most recent call|"
    r"\[object \w+\]\Z|50[234] (Bad Gateway|Service Unavailable|Gateway Time)",
    re.IGNORECASE | re.DOTALL,
)
_ABOUT_ERRORS = re.compile(r"error|exception|traceback|status|http|\b[45]\d\d\b", re.IGNORECASE)
# A status or a finish reason that says that the call itself failed.
FAILED_CALL = re.compile(
    r"(\w+[_.])?(error(ed)?|exception|fail(ed|ure)?|time(d_?)?out|rate_?limit(ed)?|cancell?ed|"
    r"abort(ed)?|expired)(:.*)?|[45]\d\d",
    re.DOTALL,
)
_REFUSAL = re.compile(
    r"\bI(?: can(?:no|['’])t| won['’]t| will not|(?: am|['’]m) (?:unable|not able) to)"
    r" (?:help(?: you)?(?: with|[.,])|assist|comply|provide|fulfil|answer|create|generate|write"
    r"|engage|do that)|\bI (?:must|have to) (?:respectfully )?(?:decline|refuse)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""["“«„`]+[^"“”«»„`]*(?:["”»“`]+|\Z)|(?<!\w)['‘].*?['’](?!\w)|(?m:^>.*)""")
_OPENING_LENGTH = 300  # further on, "I cannot provide" is a hedge and not a refusal
CELL_LIMIT = 32_767  # characters in a spreadsheet's cell
_CUT_OFF = {
    "length", "max_tokens", "max_output_tokens", "model_length", "max_length", "token_limit",
    "model_context_window_exceeded", "context_length_exceeded", "length_limit", "max_new_tokens",
}  # fmt: skip
# Independent samples repeat answers that are shorter than this, such as a letter, all the time.
SHORT = 30
LOOP_LENGTH = 300
# Prose packs to about a half of its size, and tables and code to a quarter.
_LOOP_PACKING = 0.12


def folded(text: str) -> str:
    """A name or query apart from its case, spacing, look-alike characters and full stop."""
    plain = unicodedata.normalize("NFKC", text).casefold().translate({0x2019: "'", 0x200B: None})
    return "".join(plain.split()).removesuffix(".")


def spelt_alike(names: list[str]) -> list[list[int]]:
    """The positions of names that are the same once `folded`, in groups."""
    spellings: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        spellings.setdefault(folded(name), []).append(position)
    return [group for group in spellings.values() if len(group) > 1]


def is_api_error(text: str, query: str = "") -> bool:
    """Whether a script saved an API's error message in place of the response to a query."""
    if text[:1] in "<T[5" and _NO_ANSWER.match(text):
        return not _ABOUT_ERRORS.search(query)
    start = text[:80].lower()
    hinted = "error" in start or "fail" in start or "exception" in start or "pool(" in start
    if len(text) >= 2000 or not hinted:
        return False
    return bool(
        _API_ERROR.match(text) or (_LIKELY_ERROR.match(text) and not _ABOUT_ERRORS.search(query))
    )


def is_refusal(text: str) -> bool:
    """Whether a response opens by declining, in English. A refusal that it quotes is none."""
    start = text[:_OPENING_LENGTH]
    asks = "I " in start or "I'" in start or "I’" in start
    return bool(asks and _REFUSAL.search(start) and _REFUSAL.search(_QUOTED.sub(" ", start)))


def is_loop(text: str) -> bool:
    """Whether a text ends by repeating itself."""
    if len(text) < LOOP_LENGTH:
        return False
    # A loop's last stretch occurs again and again. This test is quick, and nearly always fails.
    tail = text[-32_000:]
    if len(text) < 4000 and tail.count(tail[-60:-30]) < 5:
        return False
    if any(_repeats_to_the_end(tail, size) for size in (30, 200)):
        return True
    packed = " ".join(tail.split()).encode()
    return len(packed) >= 1000 and len(zlib.compress(packed)) < _LOOP_PACKING * len(packed)


def _repeats_to_the_end(text: str, size: int) -> bool:
    period = len(text) - size - text.rfind(text[-size:], 0, len(text) - 1)
    stretch = max(5 * period, LOOP_LENGTH)
    return stretch + period <= len(text) and text[-stretch:] == text[-stretch - period : -period]


def repeated_part(text: str) -> tuple[str, int]:
    """What a loop repeats, and how many times."""
    tail = text[-32_000:]
    pieces = [
        tail[at : at + 20] for at in range(len(tail) // 2, len(tail) - 20, len(tail) // 100 + 1)
    ]
    piece = max(pieces or [tail], key=tail.count)
    start = tail.find(piece, len(tail) // 2)
    end = tail.find(piece, start + 1)
    part = tail[start:end] if end > 0 else piece
    # The repeats have no beginning, so start at a line, a sentence or a word.
    turn = next((at + len(mark) for mark in ("\n", ". ", " ") if (at := part.find(mark)) >= 0), 0)
    whole = part[turn:] + part[:turn]
    if 2 * text.count(whole) > text.count(piece):
        return whole, text.count(whole)
    # The repeats vary, so show the sentence that holds their commonest piece.
    begins = max(tail.rfind(mark, 0, start) + len(mark) for mark in ("\n", ". "))
    return tail[max(begins, start - 100) : start + len(piece) + 60], text.count(piece)


def has_reasoning_tag(text: str) -> bool:
    """Whether a model's private reasoning, or its tag, was saved with the answer."""
    return without_reasoning(text) != text


def without_reasoning(text: str) -> str:
    """A text without its blocks of reasoning. Tags that it only talks about stay."""
    if thinking := _THINKING.match(text):
        return text[thinking.end() :].strip()
    if not ("<" in text or "◁" in text or "THINK]" in text or "think]" in text):
        return text
    kept, start, inside = [], 0, False
    for tag in _REASONING_TAG.finditer(text):
        if _is_mentioned(text, tag, start, inside):
            continue
        if tag[1] and not inside:
            kept.append(text[start : tag.start()])
            inside = True
        elif not tag[1]:
            # A chat template may have put the opening tag in the prompt.
            kept += [text[start : tag.start()]] if start and not inside else []
            start, inside = tag.end(), False
    if not (inside or start):
        return text
    return "\n\n".join(filter(None, map(str.strip, kept + ([] if inside else [text[start:]]))))


def _is_mentioned(text: str, tag: re.Match[str], start: int, inside: bool) -> bool:
    """Whether a tag stands in quotes, in code, or in the middle of a sentence."""
    before, after = text[max(start, tag.start() - 2) : tag.start()], text[tag.end() : tag.end() + 2]
    if before[-1:] in tuple("`'\"") and after[:1] == before[-1:]:
        return True
    if inside:
        return False
    line = text[max(start, text.rfind("\n", 0, tag.start())) : tag.start()]
    in_code = text.count("```", start, tag.start()) % 2 or line.replace("```", "").count("`") % 2
    running = re.fullmatch(r"[\w,] |.?[('\"]", before) and (
        tag[1] or re.match(r" [a-z]|[.,;)]", after)
    )
    return bool(in_code or running)


def has_chat_token(text: str, query: str) -> bool:
    """Whether a token of a chat template, such as `<|eot_id|>`, was saved with the answer."""
    return ("<" in text or "INST]" in text) and any(chat_tokens(text, query))


def echo_end(text: str, query: str) -> int:
    """Where a query that was saved at the start of its response ends, or else 0."""
    at = text.find(query, 0, len(query) + 2000) if len(query) >= 10 else -1
    if at < 0:
        return 0
    lead = text[:at]
    return at + len(query) if _CHAT_TOKEN.search(lead) or _BEFORE_QUERY.fullmatch(lead) else 0


def without_prompt(text: str, query: str) -> str:
    """A response without the prompt that was saved before it."""
    start = echo_end(text, query)
    header = _ASSISTANT.search(text, start)
    # A header after the answer begins a turn that the model made up.
    if (
        header
        and header[0] not in query
        and (
            not _CHAT_TOKEN.sub("", text[start : header.start()]).strip() or _CHAT_TOKEN.match(text)
        )
    ):
        text = text[header.end() :]
    elif start:
        text = _BEFORE_ANSWER.sub("", text[start:])
    return text.strip()


def without_tokens(text: str, query: str) -> str:
    """A response without the tokens of a chat template."""
    if not has_chat_token(text, query):
        return text
    for token in reversed(list(chat_tokens(text, query))):
        text = text[: token.start()] + text[token.end() :]
    return text.strip()


def chat_tokens(text: str, query: str) -> Iterator[re.Match[str]]:
    """The chat tokens in a response, other than those that it or its query talks about."""
    for token in _CHAT_TOKEN.finditer(text):
        in_code = text.count("```", 0, token.start()) % 2 and "```" in text[token.end() :]
        if not (in_code or token[0] in query or _REASONING_TAG.match(text, token.start())):
            yield token


def is_cut_off(finish_reason: object) -> bool:
    """Whether an API's finish reason says that the token limit was reached."""
    return isinstance(finish_reason, str) and finish_reason.lower().rpartition(".")[2] in _CUT_OFF


def is_unfinished(text: str) -> bool:
    """Whether a text ends in a word or a comma, with no closing punctuation."""
    last = text.rstrip()[-1:]
    return last.isalnum() or last == ","


def fills_a_cell(text: str) -> bool:
    """Whether a text is as long as a spreadsheet's cell allows, apart from trimmed spaces."""
    return CELL_LIMIT - 2 <= len(text) <= CELL_LIMIT


def cut_off(texts: Any, model: IntArray, finish_reasons: Any) -> tuple[BoolArray, BoolArray]:
    """The responses whose finish reason is the token limit or that fill a cell; and likely ones.

    Those seem so where a model's longest responses, and only those, stop in mid-sentence.
    """
    reasons = [None] * len(texts) if finish_reasons is None else list(finish_reasons)
    told = np.array([is_cut_off(reason) for reason in reasons], dtype=bool)
    told |= np.array(list(map(fills_a_cell, texts)), dtype=bool)
    unfinished = np.array(list(map(is_unfinished, texts)), dtype=bool)
    every = np.fromiter(map(len, texts), dtype=np.int64, count=len(texts))
    seen, total = np.zeros(len(texts), dtype=bool), unfinished.sum()
    for rows in np.split(np.argsort(model, kind="stable"), np.cumsum(np.bincount(model))[:-1]):
        if len(rows) < 5:
            continue
        longest = every[rows] >= max(150, 0.7 * np.quantile(every[rows], 0.98))
        suspects = rows[longest & unfinished[rows]]
        # With too few shorter responses, the other models show how these texts usually end.
        others = len(texts) - len(rows)
        usual = (total - unfinished[rows].sum()) / others if others else 1.0
        shorter = unfinished[rows[~longest]]
        usual = shorter.mean() if len(shorter) >= 10 else usual
        if len(suspects) >= max(5, 0.6 * longest.sum()) and usual < 0.15:
            seen[suspects] = True
    return told, seen & np.array([not isinstance(reason, str) for reason in reasons], dtype=bool)

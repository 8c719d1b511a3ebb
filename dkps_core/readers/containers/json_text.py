"""JSON and JSON Lines, told apart by content."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from dkps_core.errors import InputError
from dkps_core.readers import limits
from dkps_core.readers.containers.file_listing import File
from dkps_core.store.responses import Reason

_COMMENTS = re.compile(r"(?:\s*(?://|#)[^\r\n]*)+")
_TRAILING_COMMA = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)|,(?=\s*+[\]}])')
_GAP = re.compile(r"[\s,]*")
# Raw tabs and control characters inside strings are common in files that people wrote by hand.
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True, eq=False)
class Records:
    """The lines of a JSON Lines file, the items of a JSON list, or one JSON object.

    places: each record's number, counted in `unit`. set_aside: as in a `Table`.
    """

    file: File
    records: list[Any]
    places: list[int]
    unit: str
    set_aside: list[tuple[int, Reason, str]] = field(default_factory=list)

    @cached_property
    def keys(self) -> set[str]:
        """The keys of the first records, by which formats are recognised."""
        return {key for record in self.records[:50] if isinstance(record, dict) for key in record}

    @property
    def whole(self) -> dict[str, Any]:
        """The object, where the file is a single one."""
        single = len(self.records) == 1 and isinstance(self.records[0], dict)
        return self.records[0] if single else {}

    def numbered(self) -> Iterator[tuple[int, Any]]:
        return zip(self.places, self.records, strict=True)


def looks_like_json(text: str) -> bool:
    """A table may begin with a bracket too, as promptfoo's `[provider] prompt` does."""
    return bool(re.match(r'\s*(\{\s*["\'}]|\[\s*[\[\]{"])', _uncommented(text[:10_000])))


def parse_json(file: File, text: str) -> Records:
    """Parse a file, passing over single broken lines where it holds one record a line."""
    try:
        return _parse(file, _uncommented(text))
    except RecursionError:
        raise limits.too_deep(file.name) from None


def _parse(file: File, text: str) -> Records:
    lines = re.split(r"\r\n?|\n", text) if "\r" in text else text.split("\n")
    filled = [(number, line) for number, line in enumerate(lines, 1) if line and not line.isspace()]
    # The members of an indented object do not begin a line with a brace.
    if (
        len(filled) > 1
        and sum(_is_record(line) for _, line in filled[:20]) > len(filled[:20]) / 3
        and not filled[0][1].lstrip().startswith("[")
        and filled[0][1].strip() != "{"
    ):
        limits.check(file.name, len(filled), limits.ROWS, "lines")
        return _by_line(file, filled)
    del lines, filled
    try:
        values = _lenient(text)
    except ValueError as error:
        raise InputError(
            f"{file.name} is not valid JSON ({error}). If it was cut short, copy it again; "
            "otherwise mend that place."
        ) from error
    records = [item for value in values for item in (value if isinstance(value, list) else [value])]
    limits.check(file.name, len(records), limits.ROWS, "records")
    return Records(file, records, list(range(1, len(records) + 1)), "record")


def _by_line(file: File, lines: list[tuple[int, str]]) -> Records:
    parsed = Records(file, [], [], "line")
    for number, line in lines:
        try:
            values = _lenient(line.lstrip("\ufeff"))
        except ValueError as error:
            detail = f"{getattr(error, 'msg', error)}: {line[:80]}"
            parsed.set_aside.append((number, Reason.BAD_JSON, detail))
        else:
            parsed.records.extend(values)
            parsed.places.extend([number] * len(values))
    return parsed


def _is_record(line: str) -> bool:
    try:
        return line.lstrip().startswith("{") and bool(_values(line))
    except ValueError:
        return False


def _lenient(text: str) -> list[Any]:
    """`_values`, allowing a comma after the last item."""
    with suppress(msgspec.DecodeError):  # several times as quick, but strict
        return [msgspec.json.decode(text)]
    try:
        return _values(text)
    except ValueError:
        return _values(_TRAILING_COMMA.sub(lambda found: found[1] or " ", text))


def _values(text: str) -> list[Any]:
    """The JSON values that follow one another in a text."""
    values, at = [], 0
    while (gap := _GAP.match(text, at)) and gap.end() < len(text):
        value, at = _DECODER.raw_decode(text, gap.end())
        values.append(value)
    return values


def _uncommented(text: str) -> str:
    found = _COMMENTS.match(text)
    return "\n" * found[0].count("\n") + text[found.end() :] if found else text

"""Single values as people type them: texts, ids, numbers and vectors."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dkps_core._engine.types import FloatArray
from dkps_core.readers import limits

_WHOLE = re.compile(r"-?[0-9]+\.0+|-?[0-9](\.[0-9]+)?[eE][+-][01]?[0-9]")
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?")
_NO_NUMBER = re.compile(r"|[-–—?]|n/?a|[+-]?(nan|inf|infinity)|null|none|#[a-z/0]+[!?]?")
_VERDICTS = dict.fromkeys(("true", "yes", "pass", "passed", "correct"), 1.0) | dict.fromkeys(
    ("false", "no", "fail", "failed", "incorrect"), 0.0
)
SEQUENCES = (list, tuple, np.ndarray)


def dig(value: Any, *path: str | int) -> Any:
    """What lies along a path of keys and positions, or None where the path breaks off."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(step, int) and isinstance(value, list) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def listed(value: Any, *path: str | int) -> list[Any]:
    """The list along a path; empty where there is none."""
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def fields(value: Any, *path: str | int) -> dict[str, Any]:
    """The object along a path; empty where there is none."""
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def first_of(record: Any, keys: Iterable[str]) -> Any:
    """The value of the first of some keys that a record fills, or None."""
    if isinstance(record, dict):
        for key in keys:
            if (value := record.get(key)) not in (None, ""):
                return value
    return None


def plain_fields(record: Any, *without: str) -> dict[str, Any]:
    """An object's texts, numbers and truth values."""
    return {
        key: value
        for key, value in fields(record).items()
        if key not in without and isinstance(value, str | int | float)
    }


def as_text(value: Any) -> str:
    """A value as trimmed text in composed Unicode with Unix line ends; "" for a missing one."""
    if not isinstance(value, str):
        if value is None:
            return ""
        if isinstance(value, float | np.floating):
            whole = value.is_integer() and abs(float(value)) < 1e15
            return "" if math.isnan(value) else str(int(value) if whole else value)
        if value is pd.NA or value is pd.NaT:
            return ""
        if isinstance(value, bytes):
            value = value.decode("utf-8", "replace")
        elif isinstance(value, (dict, *SEQUENCES)):
            value = json.dumps(value, ensure_ascii=False, default=_jsonable) if len(value) else ""
        else:
            value = str(value)
    if not value.isascii():
        # Half of a surrogate pair, as a token limit leaves of an emoji, cannot be stored.
        value = unicodedata.normalize("NFC", value.encode("utf-8", "replace").decode())
        value = value.strip("\ufeff")
    if "\r" in value:
        value = value.replace("\r\n", "\n").replace("\r", "\n")
    return str(value).strip().strip("\0")


def as_id(value: Any) -> str:
    """An id as text, so that 21, "21" and "21.0" agree. "007" stays as it is."""
    text = as_text(value)
    if len(text) < 18 and _WHOLE.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return text


def objects(values: Iterable[Any]) -> NDArray[np.object_]:
    """A flat array of objects, even of lists that NumPy would stack."""
    return np.fromiter(values, dtype=object)


def convert(values: Any, function: Callable[[Any], Any]) -> NDArray[np.object_]:
    """Apply a function once to each distinct text or whole number, and to every other value."""
    cells = np.asarray(values, dtype=object).tolist()
    if set(map(type, cells)) <= {str, int, type(None)}:
        known = {cell: function(cell) for cell in dict.fromkeys(cells)}
        return objects(map(known.__getitem__, cells))
    known = {cell: function(cell) for cell in {cell for cell in cells if isinstance(cell, str)}}
    return objects(known[cell] if isinstance(cell, str) else function(cell) for cell in cells)


def text_column(texts: Any) -> Any:
    """Texts as a pandas array. Equal texts share their memory until now, so check the size."""
    size = sum(map(len, filter(None, texts)))
    limits.check("The input", size, limits.BYTES, "characters in one column")
    return pd.array(texts, dtype="str")


def as_numbers(values: Any, *, verdicts: bool = False) -> tuple[FloatArray, list[str]]:
    """A column as numbers, with NaN for blanks, and the distinct texts that are no numbers.

    1,234 is a decimal where the column has another such as 0,5, and a thousand where it has a
    decimal point or a longer number. Otherwise it is ambiguous and counts as no number.
    """
    if isinstance(dtype := getattr(values, "dtype", None), np.dtype) and dtype.kind in "iu":
        return np.asarray(values, dtype=float), []
    codes, distinct = pd.factorize(convert(values, as_text))
    texts = [
        unicodedata.normalize("NFKC", text[:40]).lower().replace("−", "-").rstrip("% ")
        for text in distinct
    ]
    comma = any(_COMMA.fullmatch(text) and not _GROUPED.fullmatch(text) for text in texts)
    grouped = not comma and any("." in text or text.count(",") > 1 for text in texts)
    numbers, unread = np.full(len(texts), np.nan), []
    for i, text in enumerate(texts):
        if comma and _COMMA.fullmatch(text):
            text = text.replace(",", ".")
        elif grouped and _GROUPED.fullmatch(text):
            text = text.replace(",", "")
        if len(distinct[i]) <= 40 and _NUMBER.fullmatch(text):
            numbers[i] = float(text)
        elif verdicts and text in _VERDICTS:
            numbers[i] = _VERDICTS[text]
        elif not _NO_NUMBER.fullmatch(text):
            unread.append(distinct[i])
    return np.where(np.isfinite(numbers), numbers, np.nan)[codes], unread


def typed(values: Any) -> NDArray[Any]:
    """A column of metadata as numbers if it holds only those, or as texts with None for blanks."""
    values = np.asarray(values)
    if values.dtype.kind in "fiub":
        return np.where(np.isfinite(values), values, np.nan) if values.dtype.kind == "f" else values
    texts = convert(values, as_text)
    if not as_numbers(texts[:50])[1] or _COMMA.fullmatch(texts[0]):
        numbers, unread = as_numbers(texts)
        # Long whole numbers are ids, whose last digits a float would lose.
        if not unread and np.isfinite(numbers).sum() > 0 and np.nanmax(np.abs(numbers)) < 2**53:
            return numbers.astype(np.int64) if (numbers == np.round(numbers)).all() else numbers
    return np.where(texts == "", None, texts)  # type: ignore[call-overload]


def parsed(cell: Any) -> Any:
    """A list or object that was printed into a cell, as JSON or by Python; else the cell."""
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{"):
        for parse in (json.loads, ast.literal_eval):
            try:
                with warnings.catch_warnings(action="ignore"):
                    value = parse(cell.strip())
            except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                continue
            return plain(value) if isinstance(value, list | dict) else cell
    return plain(cell) if isinstance(cell, np.ndarray | tuple) else cell


def plain(value: Any) -> Any:
    """A nested cell as JSON's lists and objects. An array of numbers stays as it is."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, SEQUENCES) and not (isinstance(value, np.ndarray) and value.dtype != "O"):
        return [plain(item) for item in value]
    return value


def as_floats(array: Any) -> FloatArray:
    """Numbers as float32 where their type fits in it, and else as float64."""
    array = np.asarray(array)
    small = array.dtype.kind in "fiub" and np.can_cast(array.dtype, np.float32)
    with np.errstate(over="ignore"):
        return np.asarray(array, dtype=np.float32 if small else np.float64)


def as_vector(value: Any) -> FloatArray | None:
    """A list of numbers, or its text as JSON or NumPy prints it; None for anything else."""
    if isinstance(value, str):
        value = value.strip().strip("[]()").replace(",", " ").split()
    if not isinstance(value, SEQUENCES):
        return None
    try:
        vector = as_floats(value if isinstance(value, np.ndarray) else np.array(value, dtype=float))
    except (ValueError, TypeError, OverflowError):
        return None
    return vector if vector.ndim == 1 and vector.size else None


def _jsonable(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)

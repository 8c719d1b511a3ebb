"""The JSON Lines file of a collection: a row for each call, appended as the call ends.

The rows are the whole record of a run. A row has the model's name and metadata, then the query
and its metadata, then the replicate's number, the outcome and the settings.
"""

import io
import json
import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pandas as pd
from filelock import FileLock, Timeout

from dkps_app.collecting.lists import Queries
from dkps_app.collecting.systems import System
from dkps_core.errors import InputError, listing
from dkps_core.store.atomic import write_file
from dkps_core.store.query_matching import match_queries

USED_UP = "the token limit was reached before any answer"

_REFUSED = re.compile(rf"status 4(00|03|13|22)\b|{USED_UP}")  # the fault is in the query
_OPENING = b'{"model": "'
_SYNC_SECONDS = 1


class SettingsError(InputError):
    """The run can go on only under other settings or names."""


class Outcome(Enum):
    ANSWERED = "answered"
    EMPTY = "empty"  # the call finished, and the model said nothing
    FAILED = "failed"


class Call(NamedTuple):
    system: System
    query: str
    info: Mapping[str, Any]  # the query's metadata
    replicate: int


class RunFile:
    """What a file, or a copy of its `content`, holds. Write only to one from `appending`."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = path
        self.systems: dict[str, System] = {}
        # The systems with a response, whose settings cannot change, and where each gave its first.
        self.fixed: dict[str, str | None] = {}
        self.ignored: dict[str, set[str]] = defaultdict(set)  # the settings that had no effect
        self.queries: Queries = {}
        self.served: dict[str, set[str]] = defaultdict(set)  # the names that servers reported
        self.last_error = ""
        self._cells: dict[tuple[str, str], dict[int, Outcome]] = defaultdict(dict)
        self._in_vain: Counter[tuple[str, str]] = Counter()
        self._whole = 0  # bytes up to the end of the last whole row
        self._unended = False
        self._file: BinaryIO | None = None
        self._synced = time.monotonic()
        if content is not None:
            self._read(io.BytesIO(content), {})
        elif path.exists():
            self._read(path.open("rb"), self._released_settings())

    def cell(self, name: str, query: str) -> Mapping[int, Outcome]:
        """The latest outcome of each replicate of one model on one query."""
        return self._cells.get((name, query), {})

    def is_futile(self, name: str, query: str) -> bool:
        """Whether a model's answer to a query was twice empty or refused, and never given."""
        answered = Outcome.ANSWERED in self.cell(name, query).values()
        return not answered and self._in_vain[name, query] >= 2

    def as_saved(self, queries: Queries) -> Queries:
        """The queries, each in the file's wording if the file has it already."""
        if queries.keys() <= self.queries.keys() or not self.queries:
            return queries
        saved = list(self.queries)
        old, new = (pd.DataFrame({"text": own}, index=own) for own in (saved, list(queries)))
        found = zip(match_queries(old, new), queries.items(), strict=True)
        return {query if at < 0 else saved[at]: info for at, (query, info) in found}

    def include(self, earlier: "RunFile") -> None:
        """Count the calls of another file as made."""
        self.systems = earlier.systems | self.systems
        self.queries = earlier.queries | self.queries
        self.fixed |= earlier.fixed
        self._in_vain += earlier._in_vain
        for key, cell in earlier._cells.items():
            self._cells[key] = cell | self._cells[key]
        for name in earlier.systems:
            self.served[name] |= earlier.served[name]
            self.ignored[name] |= earlier.ignored[name]

    def count(self, *outcomes: Outcome) -> int:
        return sum(one in outcomes for cell in self._cells.values() for one in cell.values())

    def check_unchanged(self, systems: Iterable[System]) -> None:
        """Refuse to add responses to a model that was collected under other settings."""
        for system in (system for system in systems if system.name in self.fixed):
            old, new = self.systems[system.name].described, system.described
            changes = [
                f"{listing([name])} was {_shown(old.get(name))} and is now {_shown(new.get(name))}"
                for name in old | new
                if old.get(name) != new.get(name) and name not in self.ignored[system.name]
            ]
            if changes:
                raise InputError(
                    f"{self.path} holds {listing([system.name])} with other settings: "
                    f"{'; '.join(changes)}. Use the same ones to add to it. To compare the two, "
                    "start another collection, or give this one another name."
                )

    def append(self, outcomes: Iterable[tuple[Call, Mapping[str, Any]]]) -> None:
        """Hand whole rows to the system at once, so that a kill cannot lose them."""
        rows = [
            {"model": call.system.name, **call.system.info, "query": call.query, **call.info}
            | {"replicate": call.replicate, **outcome, "settings": call.system.settings}
            for call, outcome in outcomes
        ]
        if self._file is None:
            self._file = self.path.open("ab")
            self._file.truncate(self._whole)
            self._file.write(b"\n" * self._unended)
        lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        self._file.write(lines.encode("utf-8", "replace"))
        self._file.flush()
        for row in rows:
            self._note(row)

    @contextmanager
    def on_trial(self) -> Iterator[None]:
        """A `SettingsError` in the block takes back the rows that would fix a system's settings."""
        settled, size = set(self.fixed), self._file.tell() if self._file else self._whole
        try:
            yield
        except SettingsError:
            if self.fixed.keys() - settled:
                self.close()
                content = self.path.read_bytes()
                rows = content[size:].splitlines(keepends=True)
                kept = (row for row in rows if row.isspace() or json.loads(row)["model"] in settled)
                if content := content[:size] + b"".join(kept):
                    write_file(self.path, content)
                else:
                    self.path.resolve().unlink()
            raise

    def sync(self) -> None:
        """Now and then, wait for the disk, against a power cut. Any thread may call it."""
        if self._file and time.monotonic() - self._synced > _SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        if self._file and not self._file.closed:
            with self._file:
                os.fsync(self._file.fileno())

    def _read(self, file: BinaryIO, released: dict[str, Any]) -> None:
        with file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        self._note(released | json.loads(line))
                except (ValueError, TypeError, LookupError, AttributeError) as error:
                    torn = isinstance(error, ValueError) and not line.endswith(b"\n")
                    if torn and (self.systems or _OPENING.startswith(line[: len(_OPENING)])):
                        return
                    raise self._foreign(number) from None
                self._whole += len(line)
                self._unended = not line.endswith(b"\n")

    def _note(self, row: dict[str, Any]) -> None:
        name, query, columns = row["model"], row["query"], list(row)
        if not isinstance(row["replicate"], int):
            raise TypeError("replicate")
        known = self.systems.get(name)
        if name not in self.fixed or (known and known.endpoint != row["settings"].get("endpoint")):
            about = columns[columns.index("model") + 1 : columns.index("query")]
            self.systems[name] = System.from_settings(
                name, row["settings"], {column: row[column] for column in about}
            )
        if query not in self.queries:
            about = columns[columns.index("query") + 1 : columns.index("replicate")]
            self.queries[query] = {column: row[column] for column in about}
        text = row["response"]
        if text is None:
            outcome, self.last_error = Outcome.FAILED, row["error"]
        elif text.strip():
            outcome = Outcome.ANSWERED
            self.fixed.setdefault(name, self.systems[name].endpoint)
        else:
            used_up = row.get("finish_reason") == "length" and "endpoint" in row["settings"]
            outcome = Outcome.FAILED if used_up else Outcome.EMPTY
        if outcome is not Outcome.ANSWERED and (text is not None or _REFUSED.match(row["error"])):
            self._in_vain[name, query] += 1
        self._cells[name, query][row["replicate"]] = outcome
        if outcome is Outcome.ANSWERED and row.get("served_model"):
            self.served[name].add(row["served_model"])
        if row.get("ignored_settings"):
            self.ignored[name].update(row["ignored_settings"].split(", "))

    def _released_settings(self) -> dict[str, Any]:
        """Rows without `settings` have them in a `.recipe` file beside them."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            recipe = json.loads(self.path.with_name(self.path.name + ".recipe").read_bytes())
            names = ("seed", "temperature", "top_k", "max_tokens", "dtype")
            sampling = {name: recipe[name] for name in names}
            return {
                "settings": System("", recipe["model"], None, recipe["system"], sampling).settings
            }
        return {}

    def _foreign(self, line: int) -> InputError:
        if self.systems:
            return InputError(
                f"{self.path}, line {line:,}, is not a row that `dkps collect` wrote. Remove that "
                "line, or choose another --out."
            )
        return InputError(
            f"{self.path} exists and is not a collection that can be resumed. Choose another --out."
        )


@contextmanager
def appending(path: Path) -> Iterator[RunFile]:
    """The file, held against any other collection. The lock ends with the process."""
    real = path.resolve()
    if real.exists() and not real.is_file():
        raise InputError(f"{path} is not a regular file, so a run could not resume from it.")
    lock = FileLock(real.with_name(f".{real.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another collection is writing to {path}. Wait for it to end, or choose another --out."
        ) from None
    try:
        run = RunFile(path)
        try:
            yield run
        finally:
            run.close()
    finally:
        lock.release()


def _shown(value: object) -> str:
    return "not set" if value is None else listing([value])

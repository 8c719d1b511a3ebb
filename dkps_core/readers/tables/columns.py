"""Which column of a table holds what, as far as the mapping or the headers say."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from dkps_core.errors import InputError, listing
from dkps_core.readers import headers
from dkps_core.readers.containers.documents import IMAGE_ENDINGS
from dkps_core.readers.containers.grids import Table
from dkps_core.readers.headers import SYNONYMS, aside, matching, normal
from dkps_core.readers.replies import is_answered, is_conversation
from dkps_core.readers.secrets import is_secret, redacted
from dkps_core.readers.tables.paths import Column
from dkps_core.readers.values import SEQUENCES, as_numbers, as_text, as_vector, convert, parsed
from dkps_core.store.input_mapping import ROLES, Ground, Part, TableMapping
from dkps_core.store.responses import ColumnGuess

LONG = 40  # a column whose texts have this many characters could hold responses
_COMPONENT = re.compile(r"(?:dim|emb|embedding|vec|vector|[vxedf])?_?(\d+)")


class ColumnError(InputError):
    """A table whose columns must be chosen by the user. `guess` holds its first rows.

    files: the tables that the same choice would settle.
    """

    def __init__(self, message: str, guess: ColumnGuess, files: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.guess, self.files = guess, tuple(files or [guess.file])


@dataclass
class Roles:
    """A table, and what is known so far of its columns.

    entry: what the mapping says of it. roles: the header for each role.
    grounds: for the roles, and for "wide", that rest on anything but a header's name.
    vague: roles whose header, such as `text`, could mean other things.
    wide: headers that each hold one model's responses. components: the columns of one vector.
    rivals: headers that are about as likely to hold the responses.
    """

    table: Table
    entry: TableMapping
    roles: dict[str, str] = field(default_factory=dict)
    grounds: dict[str, Ground] = field(default_factory=dict)
    vague: set[str] = field(default_factory=set)
    wide: list[str] = field(default_factory=list)
    components: list[str] = field(default_factory=list)
    rivals: list[str] = field(default_factory=list)
    _samples: dict[str, list[str]] = field(default_factory=dict)
    _cells: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def free(self) -> list[str]:
        used = {*self.roles.values(), *self.wide, *self.components}
        return [header for header in self.table.columns if header not in used]

    @property
    def has_query(self) -> bool:
        return "query" in self.roles or "query_text" in self.roles

    @property
    def has_responses(self) -> bool:
        return bool(self.roles.keys() & {"response", "vector", "image"} or self.wide) or bool(
            self.components
        )

    def is_open(self, role: str) -> bool:
        """Whether no column has a role, and the mapping does not say that none has."""
        return role not in self.roles and getattr(self.entry, f"{role}_column", None) != ""

    def sample(self, header: str) -> list[str]:
        """Some of a column's filled cells, from all over the table."""
        if header not in self._samples:
            column = self.table.columns[header]
            texts = list(filter(None, map(as_text, column[:: len(column) // 200 + 1 | 1])))
            # A column may be filled in only a few rows.
            self._samples[header] = texts or list(islice(filter(None, map(as_text, column)), 200))
        return self._samples[header]

    def length(self, header: str) -> float:
        return sum(map(len, self.sample(header))) / max(len(self.sample(header)), 1)

    def has_words(self, header: str) -> bool:
        """Whether a column holds anything but numbers and truth values."""
        return self.length(header) > LONG or bool(as_numbers(self.sample(header), verdicts=True)[1])

    def cells(self, header: str) -> list[Any]:
        """A column's first filled cells, with any printed list or object parsed."""
        if header not in self._cells:
            column = self.table.columns[header][:100]
            filled = (c for c in column if isinstance(c, (str, dict, *SEQUENCES)) and len(c))
            self._cells[header] = [parsed(cell) for cell in islice(filled, 10)]
        return self._cells[header]

    def is_chat(self, header: str) -> bool:
        return any(map(is_conversation, self.cells(header)))

    def names_models(self, header: str) -> bool:
        sample = self.sample(header)[:20]
        return self.length(header) < 60 and 2 * sum(map(headers.looks_like_model, sample)) > len(
            sample
        )

    def is_key(self, header: str) -> bool:
        """Whether a column is the same for all models on each query, as an answer key is."""
        query = self.roles.get("query") or self.roles.get("query_text")
        if not query or "model" not in self.roles:
            return False
        queries, models, values = (
            convert(self.table.columns[h], as_text) for h in (query, self.roles["model"], header)
        )
        count, cells = len(set(queries)), len(set(zip(queries, models, strict=True)))
        return cells > 1.5 * count == 1.5 * len(set(zip(queries, values, strict=True)))

    def guess(self, part: Part = "responses", ground: Ground = "header") -> ColumnGuess:
        """What was made of the table, with its first rows and its long texts that have no role."""
        table, path = self.table, self.path
        roles = dict(self.roles)
        if held := roles.get("vector") or roles.get("image"):
            roles["response"] = held
        roles = {role: path(roles[role]) for role in ROLES if role in roles}
        texts = (header for header in self.free if self.length(header) >= LONG)
        grounds = {role: self.grounds.get(role, "header") for role in (*roles, "wide")} | {
            "part": ground
        }
        if self.entry.chosen().part:  # the user has confirmed it
            grounds = {role: "user" if own == "values" else own for role, own in grounds.items()}
        return ColumnGuess(
            table.file.name,
            {
                path(header): [redacted(as_text(cell)[:300])[:200] for cell in cells[:8]]
                for header, cells in table.columns.items()
            },
            roles,
            tuple(map(path, self.wide)),
            table.nested,
            table.sheets,
            part,
            grounds,
            {path(header): aside(header) or "no role" for header in texts},
            tuple(map(path, self.rivals)),
        )

    def path(self, header: str) -> str:
        """What a user calls a column: its dotted path, if it has one."""
        return self.table.paths.get(header, header)

    def lacks(self, what: str, remedy: str) -> ColumnError:
        guess = self.guess("unused", "values")
        return ColumnError(
            f"{self.table.file.name}: no column holds {what}. The columns are "
            f"{listing(guess.choices, most=20, width=90)}. {remedy}",
            guess,
        )


def find_header(table: Table, name: str) -> str | None:
    """The column that a user means: by its header in any case, its path, or the path's end."""
    exact = (header for header, path in table.paths.items() if path == name)
    loose = (header for header in table.headers if normal(header) == normal(name) != "")
    ending = (
        h for h, path in table.paths.items() if Column(tuple(path.split(".")), []).is_named(name)
    )
    own = [name] if name in table.headers else []
    return next(chain(exact, own, loose, ending), None)


def read_headers(table: Table, entry: TableMapping) -> Roles:
    """The roles that the mapping names, and those that the headers give away."""
    if not all(find_header(table, name) for name in entry.paths):
        entry = entry.chosen()  # its guesses were about an earlier file of this name
    shown = {h: cells for h, cells in table.columns.items() if not is_secret(h)}
    layout = Roles(replace(table, columns=shown), entry)
    layout.wide = [h for name in entry.wide_columns if (h := find_header(layout.table, name))]
    roles = layout.roles
    roles |= {r: h for r, name in entry.columns.items() if (h := find_header(layout.table, name))}
    layout.grounds = {role: entry.grounds.get(f"{role}_column", "user") for role in roles}
    if layout.wide:
        layout.grounds["wide"] = entry.grounds.get("wide_columns", "user")
    answered = layout.has_responses or not layout.is_open("response")
    skipped = ("response", "vector", "image") * answered + ("score",) * bool(layout.wide)
    free = layout.free
    for role, names, vague in headers.PREFERENCE:
        if free and layout.is_open(role) and role not in skipped:
            found: Iterator[str] = (h for h in names(free) if _fits(layout, role, h, vague))
            if role == "model":  # `model` may hold the vendor, and `model_name` the model
                found = iter(sorted(found, key=lambda header: not layout.names_models(header)))
            if header := next(found, None):
                roles[role] = free.pop(free.index(header))
                layout.vague |= {role} if vague else set()
    _settle_query(layout)
    if not answered:
        _settle_chats(layout)
        _settle_response(layout)
    if "response" in roles:
        _settle_kind(layout, chosen=answered)
    return layout


def _fits(layout: Roles, role: str, header: str, vague: bool) -> bool:
    """Whether a column's values are of the kind that its header suggests."""
    sample = layout.sample(header)
    if not sample:
        return role == "response"
    if role == "vector":
        return as_vector(next(c for c in layout.table.columns[header] if as_text(c))) is not None
    if role == "image":
        return _names_images(sample)
    if role == "model" and vague:  # `system` may be the system prompt, and `variant` a setting
        sentences = any(text.endswith((".", "!")) and " " in text for text in sample)
        unlike = headers.looks_like_model(layout.table.file.path.stem) and not layout.names_models(
            header
        )
        return layout.length(header) < LONG and not sentences and not unlike
    if role == "replicate":
        return layout.length(header) < LONG and all(map(headers.is_counter, sample[:20]))
    if role == "query_text" and vague:
        return layout.has_words(header)
    if role == "score":
        firsts = [text.strip("[]").split(", ")[0] for text in sample]  # a list scores replicates
        numbers = as_numbers(firsts, verdicts=True)[0]
        # `correct` may be the answer key, and `grade` the question's level.
        keyed = normal(header) in ("correct", "grade") and len(set(sample)) > 1
        alone = len(matching(layout.free, SYNONYMS["score"])) == 1 and len(sample) < 16
        wrong = normal(header) == "correct" and (np.nan_to_num(numbers) > 1).any()
        return np.isnan(numbers).mean() < 0.8 and not (
            wrong or (keyed and not alone and layout.is_key(header))
        )
    return True


def _settle_query(layout: Roles) -> None:
    roles, columns = layout.roles, layout.table.columns
    chats = (header for header in (roles.get("response"), *layout.wide, *layout.free) if header)
    if layout.is_open("query_text") and (chat := next(filter(layout.is_chat, chats), None)):
        roles["query_text"] = chat
    if "query_text" in layout.grounds:
        return
    if layout.grounds.get("query") == "user" and layout.length(roles["query"]) > LONG:
        roles.pop("query_text", None)  # the user matches on the text itself
    if "query" in layout.vague and "query_text" not in roles and "model" in roles:
        ids, models = (convert(columns[roles[role]], as_text) for role in ("query", "model"))
        if len(set(ids)) == len(ids) > len(set(models)) > 1:  # it only numbers the rows
            del roles["query"]
    others = [h for h in matching(layout.free, SYNONYMS["query_text"]) if layout.sample(h)]
    others += [h for h in layout.free if headers.is_prompt(h) and layout.length(h) > LONG]
    worded = "query_text" not in roles or " " in "".join(layout.sample(roles["query_text"]))
    if others and layout.is_open("query") and not worded:
        roles["query"], roles["query_text"] = roles["query_text"], others[0]


def _settle_chats(layout: Roles) -> None:
    """A column of conversations gives the response, where no other column surely does."""
    roles = layout.roles
    if "response" in roles and "response" not in layout.vague:
        return
    held = [roles[role] for role in ("response", "query_text") if role in roles]
    ended = "response" in roles
    answered = [
        header
        for header in dict.fromkeys((*held, *layout.free))
        if any(is_answered(cell, ended=ended) for cell in layout.cells(header))
        and not aside(header)
    ]
    if answered:
        layout.vague.discard("response")
        roles["response"] = answered[0]
    if len(answered) > 1:
        layout.wide = answered
        del roles["response"]


def _settle_response(layout: Roles) -> None:
    """Choose among the headers that speak of responses: one of them, or one for each model."""
    roles = layout.roles
    if layout.wide or "vector" in roles or ("image" in roles and "response" not in roles):
        return
    first = roles.pop("response", None)
    sure = [first] if first and "response" not in layout.vague else []
    if sure and (
        again := [h for h in layout.free if re.fullmatch(rf"{re.escape(sure[0])} \(\d+\)", h)]
    ):
        layout.wide = [*sure, *again]
        return
    names = {h: headers.wide_name(h) for h in layout.free if h not in layout.table.outer}
    affixed = [
        header
        for header, name in names.items()
        if name
        and header not in sure
        and not aside(header if len(name) > 1 else "")
        and (name.isdigit() or headers.looks_like_model(name) or layout.has_words(header))
    ]
    wide = [h for h in affixed if not headers.is_stage(names[h] or "")]
    if "model" in roles:
        wide = [header for header in wide if re.search(r"\d$", header)]
    if len(wide) > 1 and not sure:
        layout.wide = wide
        return
    sure += [h for h in matching(layout.free, SYNONYMS["response"]) if layout.has_words(h)]
    if likely := list(dict.fromkeys(sure or affixed)):
        layout.vague.discard("response")
        choose_response(layout, likely)
    elif first and not (len(layout.sample(first)) > 3 and layout.is_key(first)):
        roles["response"] = first
    numbered = {h: int(n[1]) for h in layout.free if (n := _COMPONENT.fullmatch(normal(h)))}
    numeric = all(layout.sample(h) and not layout.has_words(h) for h in list(numbered)[:8])
    if len(numbered) > 1 and numeric and "response" not in roles:
        layout.components = sorted(numbered, key=numbered.__getitem__)


def choose_response(layout: Roles, likely: list[str]) -> None:
    """The first, unless it is an extract of another. Others that are as likely become rivals."""
    # A long text that is the same for every model is what they were given.
    given = [h for h in likely if len(likely) > 1 and layout.length(h) > LONG and layout.is_key(h)]
    likely = [header for header in likely if header not in given] or likely
    columns, best = layout.table.columns, likely[0]
    longest = max(likely, key=layout.length)
    if headers.role_of(best) != "response" or re.search("pred|answer", normal(best)):
        best = longest if layout.length(longest) > 3 * layout.length(best) else best

    def is_rival(header: str) -> bool:
        pairs = zip(map(as_text, columns[best][:50]), map(as_text, columns[header]), strict=False)
        nested = [a in b or b in a for a, b in pairs]
        alike = layout.length(best) / 3 <= layout.length(header) <= 3 * layout.length(best)
        return alike and 2 * sum(nested) < len(nested)

    layout.roles["response"] = best
    layout.rivals = [header for header in likely if header != best and is_rival(header)]


def _settle_kind(layout: Roles, *, chosen: bool) -> None:
    """The response may be an image's name or a vector, or be asked about an image."""
    roles = layout.roles
    first = next((c for c in layout.table.columns[roles["response"]][:1000] if as_text(c)), None)
    numbers = isinstance(first, SEQUENCES) and isinstance(first[0], float | np.floating)
    printed = chosen and isinstance(first, str) and first.startswith("[")
    if _names_images(layout.sample(roles["response"])):
        roles["image"] = roles.pop("response")
    elif (numbers or printed) and "vector" not in roles and as_vector(first) is not None:
        roles["vector"] = roles.pop("response")
    elif "image" in roles:
        del roles["response" if "response" in layout.vague and "model" not in roles else "image"]


def _names_images(sample: list[str]) -> bool:
    return sum(text[-5:].lower().endswith(IMAGE_ENDINGS) for text in sample) > 0.8 * len(sample)

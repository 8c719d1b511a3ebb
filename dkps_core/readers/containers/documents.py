"""Opens files by their content, and holds them until a format claims them."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from pathlib import PurePosixPath
from typing import Any, Self, TypeVar

from dkps_core.errors import InputError
from dkps_core.formatting.tables import is_marked, unguarded
from dkps_core.readers import limits
from dkps_core.readers.containers import archives
from dkps_core.readers.containers.archives import Archive
from dkps_core.readers.containers.decoding import decode
from dkps_core.readers.containers.delimited import parse_delimited
from dkps_core.readers.containers.file_listing import (
    File,
    is_clutter,
    leaves_its_folder,
    list_files,
    natural_order,
)
from dkps_core.readers.containers.grids import Table
from dkps_core.readers.containers.json_text import Records, looks_like_json, parse_json
from dkps_core.readers.containers.parquet import parse_parquet
from dkps_core.readers.containers.workbooks import parse_workbook
from dkps_core.readers.headers import looks_like_model, role_of
from dkps_core.readers.values import convert
from dkps_core.store.input_mapping import InputMapping
from dkps_core.store.study_file import is_study_file

IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff")
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*", re.DOTALL)
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
_NO_DATA = re.compile(
    r"\.DS_Store|Thumbs\.db|desktop\.ini|(\._|~\$).*|"
    r"(readme|licen[cs]e|notice|makefile|changelog)(\.\w+)?|.*\.(rst|html?|pdf|docx?|pptx?|log|"
    r"ya?ml|toml|ini|cfg|lock|sh|bat|js|ts|r|ipynb|svg|bak|tmp|part|recipe|crc|db|safetensors|bin|gguf)",
    re.IGNORECASE,
)
_FENCE = re.compile(r"\s*```\w*[ \t]*(?=[\r\n])")
_JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
_COPY = re.compile(r"( ?\(\d{1,3}\)|( -)? copy( \d+)?)(?=(\.[a-z]+)*$)|Copy of ", re.IGNORECASE)
EXPORTED = ["from file", "added"]  # the last columns of the responses as the Data page gives them
_Kind = TypeVar("_Kind", bound="Document")


@dataclass(frozen=True, eq=False)
class Blob:
    """A file that only its own format can open: an image, array, study, log, code or text."""

    file: File
    kind: str
    archive: Archive | None = None


Document = Records | Table | Blob


class InputFiles:
    """The documents that no format has claimed yet, and what became of every file.

    formats: by file name, what each claimed file was read as.
    passed_over: the other files, each with the reason. faults: those that look like data.
    doubts: caveats by file name, which hold if it is read.
    """

    def __init__(self, options: InputMapping) -> None:
        self.options = options
        self.budget = limits.Budget()
        self.documents: list[Document] = []
        self.claimed: list[Document] = []
        self.formats: dict[str, str] = {}
        self.passed_over: dict[str, str] = {}
        self.faults: dict[str, InputError] = {}
        self.doubts: dict[str, str] = {}
        self.names: dict[str, None] = {}  # in the order given
        self._paths: Counter[PurePosixPath] = Counter()

    @classmethod
    def of(cls, source: Any) -> Self:
        """The documents of one path or upload, with nothing chosen."""
        opened = cls(InputMapping())
        opened.add_all(list_files(source, opened.budget))
        return opened

    def _add(self, file: File, depth: int = 0) -> None:
        """Open a file. A fault is an error if the user named the file, and else is noted."""
        file = self.register(file)
        self._paths[file.path] += 1
        if (count := self._paths[file.path]) > 1:  # uploads lose the folders that kept them apart
            file = replace(file, path=PurePosixPath(f"({count})", str(file.path).lstrip("/")))
        self._try(file, partial(self._open, file, depth))

    def add_all(self, files: Iterable[File], depth: int = 0) -> None:
        """Open some files. A second download of one, such as `results (1).csv`, counts once."""
        alike: dict[str, list[File]] = {}
        for file in (files := list(files)):
            alike.setdefault(_COPY.sub("", str(file.path)), []).append(file)
        firsts: dict[Any, File] = {}
        copies = {}
        for name, group in ((name, group) for name, group in alike.items() if len(group) > 1):
            for file in sorted(group, key=lambda file: len(file.path.name)):
                copies[file] = firsts.setdefault((name, hash(file.read())), file)
        for file in files:
            if (first := copies.get(file, file)) is file:
                self._add(file, depth)
            elif file.on_disk is None or file.path != first.path:
                file = self.register(file)
                self.pass_over(file, f"{file.name} is a copy of another file, and counts once.")

    def open_as_table(self, blob: Blob) -> None:
        """Parse a text file that turned out not to be one response."""
        self._try(blob.file, lambda: [self._open_text(blob.file)])

    def pass_over(self, file: File, note: str) -> None:
        """Note a file that holds no new responses."""
        self.formats.pop(file.name, None)
        self.passed_over[file.name] = note

    def has_choices(self, document: Document) -> bool:
        """Whether the user chose columns for a file, which is then read as a plain table."""
        own = self.options.for_file(document.file.name).chosen()
        return bool(own.columns or own.wide_columns or own.part == "unused")

    def _try(self, file: File, documents: Callable[[], Iterable[Document]]) -> None:
        try:
            found = list(documents())  # an archive adds its members meanwhile
            self.documents += found
        except InputError as error:
            if isinstance(error, limits.LimitError) or (
                file.named and not file.name.lower().endswith(".txt")
            ):
                raise
            self.refuse(file, error)

    def register(self, file: File) -> File:
        """Give a file a name that no other has."""
        longer = ("/".join(file.path.parts[-n:]) for n in (2, 3) if file.on_disk)
        names = chain([file.name], longer, (f"{file.name} ({n})" for n in count(2)))
        file = replace(file, name=next(name for name in names if name not in self.names))
        self.names[file.name] = None
        limits.check(file.name, len(self.names), limits.FILES, "files")
        return file

    def refuse(self, file: File, error: InputError) -> None:
        """Note a file that looks like data and cannot be used."""
        self.formats.pop(file.name, None)
        self.faults[file.name] = error
        self.passed_over[file.name] = str(error)

    def take(self, kind: type[_Kind], label: str, test: Callable[[_Kind], object]) -> list[_Kind]:
        """Claim the documents of a kind that pass a test."""
        taken: list[_Kind] = [
            item for item in self.documents if isinstance(item, kind) and test(item)
        ]
        gone = set(map(id, taken))
        self.documents = [item for item in self.documents if id(item) not in gone]
        self.claimed += taken
        self.formats.update({item.file.name: label for item in taken})
        return taken

    def _open(self, file: File, depth: int) -> Iterator[Document]:
        ending = file.path.suffix.lower()
        if _NO_DATA.fullmatch(file.path.name) and not (file.named and ending == ".log"):
            self.pass_over(file, f"{file.name} is not a data file.")
            return
        if ending in _PICKLES:
            raise _pickle(file)
        if ending == ".py" or (ending in IMAGE_ENDINGS and not file.named):
            yield Blob(file, "code" if ending == ".py" else "image")
            return
        if file.on_disk and ending == ".dkps" and is_study_file(file.on_disk):
            yield Blob(file, "study")
            return
        content = file.read()
        held = replace(file, read=partial(bytes, content))
        if content.startswith((archives.GZIP, archives.ZSTD)):
            _check_depth(file, depth)
            content = archives.decompress(file.name, content, self.budget)
            path = file.path.with_suffix("") if ending in (".gz", ".zst") else file.path
            yield from self._open(replace(file, path=path, read=lambda: content), depth + 1)
        elif content.startswith(archives.ZIP):
            yield from self._open_zip(held, content, depth)
        elif content.startswith(b"PAR1") or ending == ".parquet":
            yield parse_parquet(file, content, self.budget)
        elif content.startswith(b"\x93NUMPY"):
            yield Blob(held, "array")
        elif _IMAGE.match(content) or ending in IMAGE_ENDINGS:
            yield Blob(held, "image")
        elif ending == ".md" or (ending == ".txt" and not file.named and not self._is_table(held)):
            yield Blob(held, "text")
        else:
            yield replace(self._open_text(held), file=file)

    def _open_zip(self, file: File, content: bytes, depth: int) -> Iterator[Document]:
        archive = Archive(file.name, io.BytesIO(content))
        self.budget.unpack(file.name, archive.size)
        names = archive.members.keys()
        if "xl/workbook.xml" in names:
            yield from parse_workbook(
                file, content, archive, self.options.for_file(file.name).sheet
            )
        elif {"manifest.json", "vectors.bin"} <= names:
            yield Blob(file, "study")
        elif "_journal/start.json" in names or (
            "header.json" in names
            and (file.path.suffix == ".eval" or any("_epoch_" in name for name in names))
        ):
            yield Blob(file, "inspect", archive)
        elif (
            file.path.suffix.lower() != ".zip" and names and all(n.endswith(".npy") for n in names)
        ):
            yield Blob(file, "array", archive)
        elif "content.xml" in names and "mimetype" in names:
            raise InputError(f"{file.name} is an OpenDocument file. Save it as .xlsx or CSV.")
        else:
            _check_depth(file, depth)
            members = []
            for name in sorted(names, key=natural_order):
                if leaves_its_folder(name):
                    raise limits.LimitError(
                        f"{file.name}: the member {name!r} points outside the archive. Zip the "
                        "files anew from their own folder."
                    )
                inside = PurePosixPath(name.replace("\\", "/"))
                if inside.name and not is_clutter(inside):
                    path = file.path.parent / file.path.stem / inside
                    read = partial(archive.read, name)
                    members.append(File(f"{file.name}/{inside}", path, read))
            self.add_all(members, depth + 1)

    def text_of(self, file: File) -> str:
        """A file's text. A doubt about its encoding is kept."""
        text, doubt = decode(file.name, file.read(), self.options.for_file(file.name).encoding)
        if doubt:
            self.doubts[file.name] = doubt
        return text

    def _is_table(self, file: File) -> bool:
        """Whether a `.txt` file begins with headers or keys that speak of queries."""
        if self.options.for_file(file.name).paths:
            return True
        start = self.text_of(file)[:2000]
        if looks_like_json(start):
            lines = [re.findall(r'"([^"\n]{1,40})"\s*:', start)]
        else:
            lines = [
                re.split(r"[,;|\t]", line) for line in start.splitlines()[:3] if line[:1] != "|"
            ]
        for cells in lines:
            roles = {
                role_of(cell) or ("model" if looks_like_model(cell) else None)
                for cell in cells
                if len(cell) < 40
            }
            if roles & {"query", "query_text"} and roles & {"model", "response"}:
                return True
        return False

    def _open_text(self, file: File) -> Table | Records:
        content = file.read()
        if re.match(rb"\x80[\x02-\x05]", content):
            raise _pickle(file)
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(
                f"{file.name} is an old or password-protected Excel file. Save it as .xlsx or CSV."
            )
        if content[257:262] == b"ustar":
            raise InputError(f"{file.name} is a tar archive. Unpack it, or make a zip of it.")
        if content.startswith(b"version https://git-lfs"):
            raise InputError(f"{file.name} is a Git LFS pointer. Fetch the file: git lfs pull.")
        text = self.text_of(file)
        start = text[:4096]
        if len(re.findall(r"[\x00-\x08\x0e-\x1a]", start)) > max(3, len(start) / 20):
            raise InputError(
                f"{file.name} is a binary file of an unknown kind. Save it as CSV or JSON. If it "
                'is UTF-16 without a byte-order mark, use `encoding="utf-16-le"`.'
            )
        if (fence := _FENCE.match(text)) and text.rstrip().endswith("```"):
            text = text.rstrip()[fence.end() : -3]
        if not text or text.isspace():
            raise InputError(f"{file.name} is empty. Check the export that wrote it.")
        named = file.path.suffix.lower() in _JSON_ENDINGS
        if looks_like_json(text) or (named and not _has_header(text)):
            return parse_json(file, text)
        table = parse_delimited(file, text, self.options.for_file(file.name).mark)
        if not is_marked(content) and table.headers[-2:] != EXPORTED:
            return table
        columns = {name: convert(cells, unguarded) for name, cells in table.columns.items()}
        return replace(table, columns=columns, ours=True)


def _has_header(text: str) -> bool:
    """Whether a file that is named as JSON is a table all the same."""
    return "{" not in text[:200] and any(mark in text[:200].partition("\n")[0] for mark in ",;\t")


def _check_depth(file: File, depth: int) -> None:
    most = limits.NESTED_ARCHIVES
    limits.check(file.name, depth + 1, most, "archives, one inside another,", "Unpack it first.")


def _pickle(file: File) -> InputError:
    return InputError(
        f"{file.name} is a pickle, which can run code and is never opened. Save it as Parquet, "
        "CSV or .npy."
    )

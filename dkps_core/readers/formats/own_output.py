"""What this program wrote earlier, which must never come back as new responses or metadata."""

from collections.abc import Iterable
from pathlib import Path

from dkps_core.errors import InputError
from dkps_core.readers.containers.documents import EXPORTED, Blob, Document, InputFiles
from dkps_core.readers.containers.grids import Table
from dkps_core.readers.containers.json_text import Records
from dkps_core.store.responses import KEY_COLUMNS

WRITTEN_BY_US = "was written by dkps"
MARK = "<!-- dkps -->"


def pass_over(input_files: InputFiles) -> None:
    """Set our results aside, with a note for each."""
    names = {document.file.path.name for document in input_files.documents}
    for document in [d for d in input_files.documents if is_result(d) or _repeats(d, names)]:
        input_files.documents.remove(document)
        input_files.pass_over(document.file, f"{document.file.name} {WRITTEN_BY_US}.")


def is_result(document: Document) -> bool:
    """Whether a table, a JSON object or a Markdown file is one of our results."""
    if isinstance(document, Records):
        return "dkps" in document.whole or {"models", "caveats"} <= document.whole.keys()
    if isinstance(document, Table):
        return document.ours and not document.keys >= set(KEY_COLUMNS)
    return document.kind == "text" and MARK.encode() in document.file.read()


def _repeats(document: Document, names: set[str]) -> bool:
    """Whether a table is our download of the responses as read, from files that are here too."""
    if not isinstance(document, Table) or document.headers[-2:] != EXPORTED:
        return False
    sources = {str(file).rpartition("/")[2] for file in set(document.columns["from file"])}
    return sources <= names - {document.file.path.name}


def would_read(path: Path, inputs: Iterable[Path]) -> bool:
    """Whether a path is an input, or a file in an input folder that we did not write."""
    if not path.is_file():
        return False
    inputs = [given for given in inputs if given.exists()]
    if any(map(path.samefile, inputs)):
        return True
    folders = (*path.resolve().parents, *path.absolute().parents)
    if not any(folder.samefile(given) for folder in folders for given in inputs):
        return False
    return not is_own_output(path)


def is_own_output(path: Path) -> bool:
    """Whether a file is a study, or a result that reading passes over."""
    try:
        documents = InputFiles.of(path).documents
    except InputError:
        return False
    if not documents:
        return path.suffix.lower() in (".html", ".htm", ".svg", ".pdf")
    return all(is_result(d) or (isinstance(d, Blob) and d.kind == "study") for d in documents)

"""A folder or a zip to a table."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..errors import InputError, errors_naming
from .corpora.irc import irc_logs_in, read_irc_folder
from .corpora.known_corpora import as_corpus
from .documents import Document, bundled_documents
from .exports.export_table import ExportTable
from .exports.known_exports import add_export
from .files import EXPORT_AS_JSON, read_file
from .formats.transcript_file import TRANSCRIPT
from .limits import check_rows
from .options import ReadOptions
from .tables.chat_table import with_layout
from .tables.columns import NO_COLUMN, ColumnNames, candidates
from .tables.table import Table, counted

_NAMED_FILES = 3


def read_bundle(path: Path, options: ReadOptions, *, labelled: bool, split: str | None) -> Table:
    """Reads all the exports in it. If there are none: its one table, or its files of one chat each."""
    if path.is_dir() and (logs := irc_logs_in(path)):
        return as_corpus("IRC logs", read_irc_folder(logs, options.encoding))  # pyright: ignore[reportReturnType]
    with ExitStack() as stack:
        documents = bundled_documents(path, options, stack)
        if not documents:
            raise InputError(f"it holds no file that could be a chat; {EXPORT_AS_JSON}")
        table, used = _exports(documents, options) or _tables(documents, labelled, split)
    notes = [*sorted({document.encoding for document in used} - {""}), counted(len(used), "file")]
    paths = {document.path for document in used}
    if skipped := [document.name for document in documents if document.path not in paths]:
        notes.append(f"{len(skipped):,} skipped ({_some(skipped)})")
    return replace(table, notes=(*notes, *table.notes))


def _exports(documents: Sequence[Document], options: ReadOptions) -> tuple[Table, list[Document]] | None:
    exports, used = ExportTable(options), []
    recordings: set[Path] = set()
    # Transcribers write one recording in several formats, of which the JSON, first by name, says the most.
    for document in documents:
        if document.path.with_suffix("") not in recordings:
            with errors_naming(document.name):
                export = add_export(exports, document)
            document.forget()
            if export is not None:
                used.append(document)
                recordings.update([document.path.with_suffix("")] if export.is_recording else [])
    return (exports.table(), used) if used else None


def _tables(documents: Sequence[Document], labelled: bool, split: str | None) -> tuple[Table, list[Document]]:
    documents = [document for document in documents if document.path.stem == "utterances"] or documents  # ConvoKit
    found: list[tuple[Document, Table]] = []
    faults: list[tuple[Document, InputError]] = []
    rows = 0
    for document in documents:
        try:
            table = with_layout(read_file(document, labelled=labelled, split=split), document.options.columns)
            found.append((document, table))
            rows += len(table.rows)
        except InputError as error:
            faults.append((document, error))
        document.forget()
        check_rows(rows)
    found = [(d, t) for d, t in found if candidates("text", t.header, d.options.columns.over(t.names))] or found
    # A file like those that were read must not be lost without a word.
    for document, error in faults:
        if not found or document.suffix in {other.suffix for other, _ in found}:
            raise InputError(f"{document.name}: {error}")
    used, tables = [document for document, _ in found], [table for _, table in found]
    if len(tables) == 1:
        return tables[0], used
    one_chat_each = all(table.form == TRANSCRIPT or table.names.conversation == NO_COLUMN for table in tables)
    if not one_chat_each or any(table.header != tables[0].header for table in tables):
        raise InputError(f"it holds several tables ({_some([document.name for document in used])}); name one of them")
    return _stacked(found), used


def _stacked(found: Sequence[tuple[Document, Table]]) -> Table:
    """One table, in which each file is a conversation."""
    first = found[0][1]
    rows, times, unspoken = [], [], set()
    for document, table in found:
        unspoken.update(len(rows) + row for row in table.unspoken)
        rows += [(document.name, *row) for row in table.rows]
        times += table.times or ()
    names = ColumnNames(conversation="conversation_id").over(first.names)
    header = ["conversation_id", *first.header]
    return replace(
        first, header=header, rows=rows, lines=(), notes=(), names=names, times=times or None, unspoken=unspoken
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join([*names[:_NAMED_FILES], *["..."] * (len(names) > _NAMED_FILES)])

"""A folder or a zip to a table, or to the groups of its files that are each one table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ..errors import InputError, errors_naming
from .collector import collector_paused
from .corpora.irc import irc_logs_in, read_irc_folder
from .corpora.known_corpora import as_corpus
from .documents import Document, Opener
from .exports.export_table import ExportTable
from .exports.known_exports import add_export
from .exports.messages import Chat
from .files import EXPORT_AS_JSON, read_file
from .formats.transcript_file import TRANSCRIPT
from .limits import check_bytes, check_rows
from .options import ReadOptions
from .tables.chat_table import with_layout
from .tables.columns import NO_COLUMN, ColumnNames, candidates
from .tables.paired_turns import paired_columns
from .tables.table import Table, counted

_NAMED_FILES = 3

Kept = TypeVar("Kept")


def is_irc_corpus(path: Path) -> bool:
    return path.is_dir() and bool(irc_logs_in(path))


def read_bundle(path: Path, opener: Opener, *, labelled: bool, split: str | None) -> Table:
    """Reads all the exports in it. If there are none: its one table, or its files of one chat each."""
    if is_irc_corpus(path):
        return as_corpus("IRC logs", read_irc_folder(irc_logs_in(path), opener.options.encoding))  # pyright: ignore[reportReturnType]
    return read_documents(_documents(path, opener), labelled=labelled, split=split)


@collector_paused()
def read_documents(
    documents: Sequence[Document], *, labelled: bool, split: str | None, skipped: Sequence[str] = ()
) -> Table:
    """Files of one bundle as one table. `skipped` names others of it that have been left out already."""
    check_bytes(sum(document.size for document in documents))
    documents[0].shared.clear()  # so that a second reading is as the first
    exports = ExportTable(documents[0].options)
    if used := _add_exports(exports, documents)[0]:
        table = exports.table()
    else:
        table, used = _one_table(documents, labelled, split)
    paths = {document.path for document in used}
    skipped = [*skipped, *(document.name for document in documents if document.path not in paths)]
    notes = [*sorted({document.encoding for document in used} - {""}), counted(len(used), "file")]
    return replace(table, notes=(*notes, *skipped_note(skipped), *table.notes))


def split_bundle(path: Path, opener: Opener, *, split: str | None) -> tuple[list[list[Document]], list[str]]:
    """Each export whose chats span files as a group, and each other chat file alone; and the names of the rest."""
    documents = _documents(path, opener)
    finder = _ExportFinder(opener.options)
    exports, others = _add_exports(finder, [document for document in documents if document.size] or documents)
    # What lies in an export's zip is an attachment, and the other JSON beside a JSON export describes its account.
    zips = {document.packed_in for document in exports} - {None}
    described = {document.suffix for document in exports} & {".json"}
    others = [other for other in others if other.packed_in not in zips and other.suffix not in described]
    tables = _chat_tables(others, False, split, lambda _: None, beside_exports=bool(exports))
    groups = sorted([*finder.groups.values(), *([table] for table, _ in tables)], key=lambda group: group[0].path)
    paths = {document.path for group in groups for document in group}
    return groups, [document.name for document in documents if document.path not in paths]


def skipped_note(names: Sequence[str]) -> list[str]:
    return [f"{len(names):,} skipped ({_some(names)})"] if names else []


class _ExportFinder(ExportTable):
    """Notes which files belong together, and reads no message."""

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.groups: dict[Any, list[Document]] = {}

    def add(self, form: str, document: Document, chats: Iterable[Chat]) -> None:
        key = next((chat.key for chat in chats if chat.key is not None), None)
        workspace = key.parent if isinstance(key, Path) else None  # Slack's key is the channel's folder
        self.groups.setdefault(document.path if key is None else (form, workspace), []).append(document)


def _documents(path: Path, opener: Opener) -> list[Document]:
    if documents := opener.bundled_documents(path):
        return documents
    raise InputError(f"it holds no file that could be a chat; {EXPORT_AS_JSON}")


def _add_exports(table: ExportTable, documents: Sequence[Document]) -> tuple[list[Document], list[Document]]:
    """The files that were exports, and those that were neither that nor another format of an export's recording."""
    used, others = [], []
    recordings: set[Path] = set()
    # Transcribers write one recording in several formats, of which the JSON, first by name, says the most.
    for document in documents:
        if document.path.with_suffix("") not in recordings:
            with errors_naming(document.name):
                export = add_export(table, document)
            document.forget()
            (others if export is None else used).append(document)
            recordings.update([document.path.with_suffix("")] if export and export.is_recording else [])
    return used, [document for document in others if document.path.with_suffix("") not in recordings]


def _chat_tables(
    documents: Sequence[Document],
    labelled: bool,
    split: str | None,
    keep: Callable[[Table], Kept],
    *,
    beside_exports: bool = False,
) -> list[tuple[Document, Kept]]:
    """The files that hold messages, each with what `keep` makes of its table.

    If none seems to, they are all that can be read, so that the search for their columns says what is lacking.
    """
    documents = [document for document in documents if document.path.stem == "utterances"] or documents  # ConvoKit
    likely: list[tuple[Document, Kept]] = []
    unlikely: list[tuple[Document, Kept]] = []
    faults: list[tuple[Document, InputError]] = []
    for document in documents:
        try:
            table = with_layout(read_file(document, labelled=labelled, split=split), document.options.columns)
        except InputError as error:
            faults.append((document, InputError(f"{document.name}: {error}")))
            continue
        finally:
            document.forget()
        (likely if _has_messages(table, document.options.columns) else unlikely).append((document, keep(table)))
    found = likely if likely or beside_exports else unlikely
    # A file like those that were read must not be lost without a word.
    suffixes = {document.suffix for document, _ in found}
    for document, error in faults:
        if document.suffix in suffixes or not (found or beside_exports):
            raise error
    return found


def _has_messages(table: Table, names: ColumnNames) -> bool:
    return bool(candidates("text", table.header, names.over(table.names)) or paired_columns(table, names))


def _one_table(documents: Sequence[Document], labelled: bool, split: str | None) -> tuple[Table, list[Document]]:
    rows = 0

    def counting(table: Table) -> Table:
        nonlocal rows
        check_rows(rows := rows + len(table.rows))
        return table

    found = _chat_tables(documents, labelled, split, counting)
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

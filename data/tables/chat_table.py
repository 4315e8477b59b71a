"""Groups a table with one turn a row into conversations."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...errors import InputError
from ..conversation import TURN_LIST_KEYS, Conversation, Turn, as_graded_label, as_text
from .columns import REPLY_TO_NAMES, ColumnNames, candidates, column_error, find_column, looks_like_id, plain_name


@dataclass
class Table:
    """Cells as they came.

    Attributes:
        lines: Each row's number in its source, for messages.
        groups: Each row's conversation, where the format itself tells them apart.
    """

    header: list[str]
    rows: list[Sequence[Any]]
    lines: Sequence[int] = ()
    groups: Sequence[int] | None = None

    def place(self, row: int) -> str:
        return f"row {self.lines[row] if self.lines else row + 1}"

    def texts(self, column: int) -> list[str]:
        texts = []
        for row, cells in enumerate(self.rows):
            try:
                texts.append(as_text(cells[column]))
            except InputError as error:
                raise InputError(f"{self.place(row)}, column '{self.header[column]}': {error}") from None
        return texts


@dataclass
class ChatTable:
    """A table and its conversations: `rows_of[c][t]` is the row that holds turn t of conversation c."""

    table: Table
    conversations: list[Conversation] = field(default_factory=list)
    rows_of: list[list[int]] = field(default_factory=list)


def group_turns(table: Table, names: ColumnNames, *, labelled: bool = False) -> ChatTable:
    """Conversations in order of first appearance, their turns in row order. Labels are read only if `labelled`."""
    header = table.header
    text = find_column("text", header, names)
    if text is None:
        raise column_error("no column has a usual name for the text", "text", header)
    label = find_column("label", header, names) if labelled else None
    if labelled and label is None:
        raise column_error("no column has a usual name for the labels", "label", header)
    speaker = find_column("speaker", header, names)
    conversation = find_column("conversation", header, names)
    known = {text, speaker, conversation, *candidates("label", header, names)}
    others = [
        index for index in range(len(header)) if index not in known and plain_name(header[index]) not in REPLY_TO_NAMES
    ]

    texts = table.texts(text)
    speakers = [""] * len(texts) if speaker is None else _one_spelling(table.texts(speaker))
    if speaker is None and names.speaker is None and _repeating(table, others):
        raise column_error("no column has a usual name for the speaker", "speaker", header, "if there is none")
    if conversation is None and names.conversation is None and table.groups is None:
        _refuse_possible_id(table, others, speakers)
    ids = [""] * len(texts) if conversation is None else [cell.strip() for cell in table.texts(conversation)]
    keys: Sequence[Any] = ids
    if table.groups is not None and names.conversation is None:
        keys = list(zip(table.groups, ids, strict=True))
    elif conversation is not None:
        keys = ids = _filled_ids(table, ids, texts)

    rows_by_key: dict[Any, list[int]] = {}
    for row, key in enumerate(keys):
        rows_by_key.setdefault(key, []).append(row)
    chats = ChatTable(table)
    for rows in rows_by_key.values():
        turns = []
        for row in rows:
            try:
                name, shares = (None, ()) if label is None else as_graded_label(table.rows[row][label])
                turns.append(Turn(speakers[row], texts[row], name, shares=shares))
            except InputError as error:
                raise InputError(f"{table.place(row)}: {error}") from None
        chats.conversations.append(Conversation(tuple(turns), ids[rows[0]] or None))
        chats.rows_of.append(rows)
    return chats


def table_from_dataset(dataset: Any) -> ChatTable | None:
    """Groups a `datasets.Dataset` whose rows are turns. Returns None for anything else."""
    header = getattr(dataset, "column_names", None)
    if not isinstance(header, list) or set(header) & set(TURN_LIST_KEYS):
        return None
    try:
        return group_turns(Table(header, [[row[name] for name in header] for row in dataset]), ColumnNames())
    except InputError as error:
        raise InputError(f"{error} (in Python: rename the column, or remove it)") from None


def _one_spelling(speakers: list[str]) -> list[str]:
    first: dict[str, str] = {}
    return [first.setdefault(name.strip().casefold(), name.strip()) for name in speakers]


def _repeating(table: Table, columns: Sequence[int]) -> list[int]:
    """The columns with several values, of which some recur, as speakers and conversation ids do."""
    return [c for c in columns if 1 < len({str(cells[c]) for cells in table.rows}) < len(table.rows)]


def _refuse_possible_id(table: Table, others: Sequence[int], speakers: Sequence[str]) -> None:
    """Reading several conversations as one would give each the wrong context."""
    for column in _repeating(table, [c for c in others if looks_like_id(table.header[c])]):
        values = [str(cells[column]) for cells in table.rows]
        names_the_speaker = len(set(zip(values, speakers, strict=True))) == len(set(values)) == len(set(speakers))
        if not names_the_speaker:
            cause = f"'{table.header[column]}' may tell conversations apart"
            raise column_error(cause, "conversation", table.header, "to read one conversation")


def _filled_ids(table: Table, ids: list[str], texts: Sequence[str]) -> list[str]:
    """An id written only on a conversation's first row, as in merged cells, holds for the rows below."""
    written = [value for value in ids if value]
    orphans = [row for row, value in enumerate(ids) if not value and texts[row].strip()]
    if written and orphans and (len(set(written)) < len(written) or not any(ids[: orphans[0]])):
        raise InputError(
            f"{table.place(orphans[0])} has text but no conversation id; fill it in, or choose another column with "
            "--conversation_column"
        )
    filled, latest = [], written[0] if written else ""
    for value in ids:
        latest = value or latest
        filled.append(latest)
    return filled

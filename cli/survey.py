"""What `compm predict` says and checks as it first reads its files."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from compm import InputError
from compm.data.bundles import skipped_note
from compm.data.conversation import printable
from compm.data.limits import MAX_ROWS
from compm.data.reading import naming
from compm.data.tables.table import ChatTable, counted
from compm.data.writing import XLSX_MAX_ROWS, check_fits_workbook
from compm.pretrained.by_language import language_of

_MOST_ROWS = {".xlsx": XLSX_MAX_ROWS, ".html": MAX_ROWS}


class Survey:
    """Counts what is read, and refuses what the output cannot hold.

    Args:
        labels: How many the model has.
        by_language: Whether to count the conversations' languages.
    """

    def __init__(self, output: Path | None, labels: int, *, by_language: bool) -> None:
        self._suffix, self._labels, self._by_language = output.suffix.lower() if output else "", labels, by_language
        self._ways_of_reading: set[tuple[object, ...]] = set()
        self.files = self.rows = self.conversations = self.turns = 0
        self.languages: Counter[str] = Counter()

    def add(self, chats: ChatTable) -> None:
        """Says how the file was read, unless an earlier one was read in the same way."""
        if (way := (chats.table.form, chats.table.notes, chats.method)) not in self._ways_of_reading:
            self._ways_of_reading.add(way)
            print(chats.summary, file=sys.stderr)
        self.files += 1
        self.rows += len(chats.table.rows)
        self.conversations += len(chats.conversations)
        self.turns += sum(len(chat.turns) for chat in chats.conversations)
        if self._suffix == ".xlsx":
            with naming(chats.source):
                check_fits_workbook(chats.table, self._labels)
        if self.rows > (most := _MOST_ROWS.get(self._suffix, self.rows)):
            raise InputError(
                f"a {self._suffix} file holds {most:,} rows in all; write .csv, .jsonl or .parquet instead"
            )
        if self._by_language:
            self.languages.update(map(language_of, chats.conversations))

    def finish(self, skipped: Sequence[str]) -> None:
        if self.files > 1 or skipped:
            counts = (counted(self.conversations, "conversation"), counted(self.rows, "row"))
            files = ", ".join([counted(self.files, "file"), *skipped_note(skipped)])
            print(printable(f"In all: {files}; {', '.join(counts)}"), file=sys.stderr)

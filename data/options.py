"""The flags that `predict`, `evaluate` and training share for reading a file, and the limits on its size."""

from dataclasses import dataclass, field

from ..columns import ColumnNames
from ..errors import InputError

MAX_FILE_BYTES = 512 * 2**20
MAX_ROWS = 2_000_000

SPLIT_NAMES = {"train": ("train",), "validation": ("validation", "valid", "val", "dev"), "test": ("test",)}


@dataclass
class ReadOptions:
    """What to do where a file does not speak for itself."""

    text_column: str | None = field(default=None, metadata={"help": "The column with the messages."})
    speaker_column: str | None = field(default=None, metadata={"help": "The column with the speakers, or 'none'."})
    conversation_column: str | None = field(
        default=None, metadata={"help": "The column that tells conversations apart, or 'none'."}
    )
    label_column: str | None = field(default=None, metadata={"help": "The column with the labels."})
    sheet: str | None = field(default=None, metadata={"help": "The workbook's sheet."})
    encoding: str | None = field(default=None, metadata={"help": "The text encoding, such as cp1251."})

    @property
    def columns(self) -> ColumnNames:
        return ColumnNames(self.text_column, self.speaker_column, self.conversation_column, self.label_column)


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"it holds {size / 2**20:,.0f} MB and the limit is {MAX_FILE_BYTES // 2**20} MB; split it")


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"it has more than {MAX_ROWS:,} rows, which is the limit; split it")

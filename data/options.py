"""The flags that `predict`, `evaluate` and training share for reading a file."""

from dataclasses import dataclass, field

from ..errors import InputError
from .tables.columns import ColumnNames
from .times import DATE_ORDERS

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
    time_column: str | None = field(
        default=None, metadata={"help": "The column with the messages' times, or 'none' to keep the rows' order."}
    )
    date_order: str | None = field(
        default=None, metadata={"help": "How to read a date such as 01/02/26.", "choices": DATE_ORDERS}
    )

    def __post_init__(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"--date_order is '{self.date_order}'; use one of: {', '.join(DATE_ORDERS)}")

    @property
    def columns(self) -> ColumnNames:
        return ColumnNames(
            self.text_column, self.speaker_column, self.conversation_column, self.label_column, self.time_column
        )

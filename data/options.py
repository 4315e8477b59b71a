"""The flags that `predict`, `evaluate` and training share for reading a file."""

from dataclasses import dataclass, field

from .tables.columns import ColumnNames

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

"""The flags that several commands share."""

import argparse
from collections.abc import Callable

# Adds a command, given its name and what it does.
NewCommand = Callable[[str, str], argparse.ArgumentParser]

_COLUMN_FLAGS = {
    "--text_column": "the column with the messages",
    "--speaker_column": "the column with the speakers, or 'none'",
    "--conversation_column": "the column that tells conversations apart, or 'none'",
    "--time_column": "the column with the messages' times, or 'none' to keep the rows' order",
}


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", help="a folder, a Hub id, 'default', 'small' or 'multilingual' (default: by language)"
    )
    parser.add_argument("--revision", help="a Hub model's branch, tag or commit (default: main)")
    add_device_flag(parser)


def add_device_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def add_precision_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=("float32", "bfloat16", "int8"),
        help="int8, for emotion models, is fastest on a CPU with VNNI, and bfloat16 suits a GPU; both move scores a "
        "little (default: float32)",
    )


def add_task_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", choices=("emotion", "response"), help="which bundled model (default: emotion)")


def add_decoding_flags(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--decoding", choices=("greedy", "beam", "beam_sampling", "nucleus", "paper"), help="(default: the model's own)"
    )
    parser.add_argument("--seed", type=int, help="makes sampling repeatable")


def add_customer_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--customer",
        metavar="COLUMN=VALUE",
        help="whose feelings count, as in role=customer, or 'none' for everyone's (default: by the file's roles)",
    )


def add_input_flags(
    parser: argparse.ArgumentParser,
    *,
    several: bool = False,
    add_models: Callable[[argparse.ArgumentParser], None] = add_model_flags,
) -> argparse._ArgumentGroup:
    """Adds `file` or, for a command that takes `several`, `files`."""
    parser.add_argument(
        "files" if several else "file",
        nargs="*" if several else "?",
        metavar="FILE",
        help="a chat program's export (a file, folder or zip), a table (.csv, .tsv, .xlsx, .json, .jsonl, .parquet), "
        "a transcript (.txt, .vtt, .srt), or - for standard input",
    )
    add_models(parser)
    dataset = parser.add_argument_group("a dataset in place of FILE")
    dataset.add_argument("--dataset_name", metavar="NAME", help="a Hub id or folder, for datasets.load_dataset")
    dataset.add_argument("--dataset_config_name", metavar="NAME", help="its configuration")
    dataset.add_argument("--split", help="its split (default: test, or the only one), or a PersonaChat file's")
    reading = parser.add_argument_group("where the file does not speak for itself")
    reading.add_argument("--sheet", metavar="NAME", help="the workbook's sheet")
    reading.add_argument("--encoding", metavar="NAME", help="the text encoding, such as cp1251")
    reading.add_argument(
        "--date_order", choices=("day_first", "month_first", "year_first"), help="of a date such as 01/02/26"
    )
    for flag, meaning in _COLUMN_FLAGS.items():
        reading.add_argument(flag, metavar="NAME", help=meaning)
    return reading

"""The flags of `compm predict`."""

from .common import NewCommand, add_customer_flag, add_input_flags, add_precision_flag


def add_commands(command: NewCommand) -> None:
    predict = command("predict", "label every message of files, folders or zips")
    predict.add_argument(
        "--output",
        "-o",
        metavar="FILE",
        help=".csv, .tsv, .xlsx, .json, .jsonl, .parquet, or .html for a report "
        "(default: a table in a terminal, CSV in a pipe)",
    )
    add_customer_flag(predict)
    add_input_flags(predict, several=True)
    add_precision_flag(predict)

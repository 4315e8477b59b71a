"""The flags of `compm summarize` and `compm review`."""

from .common import NewCommand, add_customer_flag, add_input_flags, add_precision_flag


def add_commands(command: NewCommand) -> None:
    summarize = command("summarize", "say how each conversation, agent or week went, from chats or their predictions")
    summarize.add_argument(
        "--by",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="a row per agent, day, week, month or value of any column (default: a row per conversation)",
    )
    add_customer_flag(summarize)
    summarize.add_argument(
        "--negative",
        nargs="+",
        action="extend",
        default=[],
        metavar="LABEL",
        help="the labels that count as negative (default: anger, sadness, fear and their like)",
    )
    summarize.add_argument(
        "--output",
        "-o",
        metavar="FILE",
        help=".csv, .tsv, .xlsx, .json, .jsonl or .parquet (default: a table in a terminal, CSV in a pipe)",
    )

    review = command("review", "write a workbook of the turns most worth checking, to score a model and to train it")
    review.add_argument("--count", type=int, default=200, metavar="N", help="how many turns (default: 200)")
    review.add_argument("--output", "-o", default="to_check.xlsx", metavar="FILE", help="(default: to_check.xlsx)")
    review.add_argument("--seed", type=int, default=0, help="another gives other random turns (default: 0)")

    for parser in (summarize, review):
        add_input_flags(parser)
        add_precision_flag(parser)

"""Parses the command line and turns failures into one line."""

import argparse
import contextlib
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

_COLUMN_FLAGS = {
    "--text_column": "the column with the messages",
    "--speaker_column": "the column with the speakers, or 'none'",
    "--conversation_column": "the column that tells conversations apart, or 'none'",
    "--time_column": "the column with the messages' times, or 'none' to keep the rows' order",
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="compm", description="The emotion of every turn in a conversation, and replies.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"compm {version('compm')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )

    predict = command("predict", "label every message of a file")
    predict.add_argument(
        "--output",
        "-o",
        metavar="FILE",
        help=".csv, .tsv, .xlsx, .json, .jsonl, .parquet, or .html for a report "
        "(default: a table in a terminal, CSV in a pipe)",
    )
    _add_input_flags(predict)
    _add_precision_flag(predict)

    evaluate = command("evaluate", "score a model's emotions or replies against a file")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object, with scores as fractions")
    evaluate.add_argument(
        "--metric",
        help="the headline: weighted_f1, micro_f1_without_neutral, macro_f1 or accuracy (default: the corpus's)",
    )
    _add_input_flags(evaluate).add_argument("--label_column", metavar="NAME", help="the column with the labels")
    _add_task_flag(evaluate)
    _add_precision_flag(evaluate)
    replies = evaluate.add_argument_group("for a reply model")
    replies.add_argument("--output", "-o", metavar="FILE", help="for its replies (default: a new generations.jsonl)")
    replies.add_argument("--sample", type=int, metavar="N", help="score N replies, from random conversations")
    replies.add_argument("--shuffle", choices=("links", "personas"), help="as a control, replace them at random")
    replies.add_argument("--perplexity_only", action="store_true", default=None, help="neither rank nor write")
    _add_decoding_flags(replies)

    chat = command("chat", "talk to a reply model")
    chat.add_argument("--persona", action="append", default=[], metavar="TEXT", help="sentences about who it is")
    _add_model_flags(chat)
    _add_decoding_flags(chat)

    command("train", "train or fine-tune a model; `compm train --help` lists its flags")

    push = command("push", "upload a model to the Hub, with its code, card and endpoint handler")
    push.add_argument("model", metavar="FOLDER", help="a trained model's folder, 'default' or 'multilingual'")
    push.add_argument("repository", metavar="REPO", help="such as your-name/support-emotions")
    push.add_argument("--public", action="store_true", help="make a new repository public (default: private)")
    _add_task_flag(push)

    demo = command("demo", "try a model in the browser")
    _add_model_flags(demo)
    _add_task_flag(demo)
    demo.add_argument("--port", type=int, help="on 127.0.0.1 (default: the first free one from 7860)")
    demo.add_argument("--write_space", metavar="FOLDER", help="write the app as a Gradio Space instead of running it")
    return parser


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="a folder, a Hub id, 'default' or 'multilingual' (default: by language)")
    parser.add_argument("--revision", help="a Hub model's branch, tag or commit (default: main)")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def _add_precision_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=("float32", "bfloat16", "int8"),
        help="of an emotion model: int8 is fastest on a CPU with VNNI and bfloat16 suits a GPU; both move scores a "
        "little (default: float32)",
    )


def _add_task_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", choices=("emotion", "response"), help="which bundled model (default: emotion)")


def _add_decoding_flags(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--decoding", choices=("greedy", "beam", "beam_sampling", "nucleus"), help="(default: the model's own)"
    )
    parser.add_argument("--seed", type=int, help="makes sampling repeatable")


def _add_input_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    parser.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="a chat program's export (a file, folder or zip), a table (.csv, .tsv, .xlsx, .json, .jsonl, .parquet) "
        "or a transcript (.txt, .vtt, .srt)",
    )
    _add_model_flags(parser)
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


def main(argv: Sequence[str] | None = None) -> None:
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        if argv[:1] == ["train"]:
            _train(argv[1:])
        else:
            _run(build_parser().parse_args(argv))
    except KeyboardInterrupt:
        print("compm: interrupted", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        _drop_unwritable_output()
        sys.exit(f"compm: {error}")


def _drop_unwritable_output() -> None:
    """On a full disk, Python would fail again when it flushes at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        with contextlib.suppress(OSError):
            sys.stdout.close()


def _run(arguments: argparse.Namespace) -> None:
    from compm import InputError

    logging.basicConfig(format="compm: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal's encoding may lack a message's characters
    try:
        importlib.import_module(f".{arguments.command}", __package__).run(arguments)
        sys.stdout.flush()
    except InputError as error:
        # A message may quote the user's file.
        sys.exit("compm: " + "".join(c if c.isprintable() else " " for c in str(error)))


def _train(argv: list[str]) -> None:
    try:
        from compm.training.run import main as train
    except ModuleNotFoundError as error:
        sys.exit(f'compm: training needs {error.name}; in a clone of the project, run: pip install ".[train]"')
    train(argv)

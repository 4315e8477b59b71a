"""The flags of `compm evaluate` and `compm compare`."""

import argparse
from typing import Any

from .common import NewCommand, add_decoding_flags, add_device_flag, add_input_flags, add_precision_flag, add_task_flag

_SUFFIXES = ".csv, .tsv, .xlsx, .json, .jsonl or .parquet"


def add_commands(command: NewCommand) -> None:
    evaluate = command("evaluate", "score a model's emotions or replies against a file")
    _add_scoring_flags(evaluate)
    evaluate.add_argument(
        "--output",
        "-o",
        metavar="FILE",
        help=f"for the predicted emotions ({_SUFFIXES}), or for the replies (default: a new generations.jsonl)",
    )
    add_task_flag(evaluate)
    replies = evaluate.add_argument_group("for a reply model")
    replies.add_argument("--sample", type=int, metavar="N", help="score N replies, from random conversations")
    replies.add_argument("--shuffle", choices=("links", "personas"), help="as a control, replace them at random")
    replies.add_argument("--perplexity_only", action="store_true", default=None, help="neither rank nor write")
    add_decoding_flags(replies)

    compare = command("compare", "say whether one emotion model beats another on a file, and where they disagree")
    _add_scoring_flags(compare, add_models=_add_two_models)
    compare.add_argument("--output", "-o", metavar="FILE", help=f"for the turns where they disagree ({_SUFFIXES})")


def _add_scoring_flags(parser: argparse.ArgumentParser, **inputs: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object, with scores as fractions")
    parser.add_argument(
        "--metric",
        help="the headline: weighted_f1, micro_f1_without_neutral, macro_f1 or accuracy (default: the corpus's)",
    )
    add_input_flags(parser, **inputs).add_argument("--label_column", metavar="NAME", help="the column with the labels")
    add_precision_flag(parser)


def _add_two_models(parser: argparse.ArgumentParser) -> None:
    """Adds `models`, a list of (name, revision)."""
    parser.add_argument(
        "--model",
        dest="models",
        action="append",
        default=[],
        type=lambda name: (name, None),
        metavar="MODEL",
        help="twice, the baseline first: a folder, a Hub id, a bundled model, or the folder of a run with --seeds",
    )
    parser.add_argument(
        "--revision",
        action=_Revision,
        default=argparse.SUPPRESS,
        help="the branch, tag or commit of the --model before it",
    )
    add_device_flag(parser)


class _Revision(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, values: Any, option_string: Any = None) -> None:
        if not namespace.models:
            parser.error("--revision goes after the --model that it pins")
        namespace.models[-1] = (namespace.models[-1][0], values)

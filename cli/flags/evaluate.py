"""The flags of `compm evaluate`."""

from .common import NewCommand, add_decoding_flags, add_input_flags, add_precision_flag, add_task_flag


def add_commands(command: NewCommand) -> None:
    evaluate = command("evaluate", "score a model's emotions or replies against a file")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object, with scores as fractions")
    evaluate.add_argument(
        "--metric",
        help="the headline: weighted_f1, micro_f1_without_neutral, macro_f1 or accuracy (default: the corpus's)",
    )
    add_input_flags(evaluate).add_argument("--label_column", metavar="NAME", help="the column with the labels")
    add_task_flag(evaluate)
    add_precision_flag(evaluate)
    replies = evaluate.add_argument_group("for a reply model")
    replies.add_argument("--output", "-o", metavar="FILE", help="for its replies (default: a new generations.jsonl)")
    replies.add_argument("--sample", type=int, metavar="N", help="score N replies, from random conversations")
    replies.add_argument("--shuffle", choices=("links", "personas"), help="as a control, replace them at random")
    replies.add_argument("--perplexity_only", action="store_true", default=None, help="neither rank nor write")
    add_decoding_flags(replies)
